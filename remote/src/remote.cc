#include "troupe/remote/remote.h"

#include <utility>

#include "remote/src/deployment.h"
#include "remote/src/endpoint.h"
#include "remote/src/link.h"
#include "remote/src/remote_refs.h"

namespace troupe {

using remote_internal::Endpoint;
using remote_internal::RemoteRef;

Receipt Channel::Send(std::string_view key, Message message) const {
  return static_cast<RemoteRef*>(service_.recipient())
      ->Send(key, std::move(message));
}

AnyRef Channel::At(std::string_view key) const {
  return static_cast<RemoteRef*>(service_.recipient())->WithKey(key);
}

absl::StatusOr<std::unique_ptr<Remote>> Remote::Start(
    ActorSystem& system, std::unique_ptr<Transport> transport,
    RemoteOptions options) {
  auto endpoint = std::make_shared<Endpoint>(system, std::move(transport),
                                             std::move(options));
  if (absl::Status started = endpoint->Start(); !started.ok()) return started;
  return std::unique_ptr<Remote>(new Remote(std::move(endpoint)));
}

Remote::Remote(std::shared_ptr<Endpoint> endpoint)
    : endpoint_(std::move(endpoint)) {}

Remote::~Remote() { Stop(); }

const std::string& Remote::address() const { return endpoint_->address(); }

const RemoteOptions& Remote::options() const { return endpoint_->options(); }

void Remote::AcceptDeployments(PropsMaker make) {
  Serve(remote_internal::kDeployService,
        remote_internal::DeployService(*endpoint_, std::move(make)));
}

void Remote::Stop(Duration flush) { endpoint_->Stop(flush); }

void Remote::Serve(std::string_view service, Service callback) {
  endpoint_->Serve(service, std::move(callback));
}

Channel Remote::OpenChannel(const std::string& address,
                            std::string_view service) {
  return endpoint_->OpenChannel(address, service);
}

void Remote::ServeControl(std::string_view service, ControlService callback) {
  endpoint_->ServeControl(service, std::move(callback));
}

void Remote::SendControl(const std::string& address, std::string_view service,
                         std::string_view packet) {
  endpoint_->LinkTo(address, Lane::kControl)->SendPacket(service, packet);
}

void Remote::DeclareGone(const std::string& address) {
  endpoint_->watches().OnGone(address);
}

}  // namespace troupe
