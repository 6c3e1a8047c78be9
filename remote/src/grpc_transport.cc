#include "troupe/remote/grpc_transport.h"

#include <grpcpp/grpcpp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <utility>

#include "remote/src/grpc_credentials.h"
#include "remote/src/grpc_streams.h"
#include "remote/src/listener.h"
#include "remote/src/queue_poller.h"
#include "remote/src/resolver.h"
#include "troupe/core/system.h"
#include "troupe/remote/internal/keepalive.h"

namespace troupe {
namespace {

using remote_internal::AcceptedStream;
using remote_internal::DialedStream;
using remote_internal::Immediately;
using remote_internal::Keepalive;
using remote_internal::Listener;
using remote_internal::QueuePoller;
using remote_internal::Resolver;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// See GrpcTransport::RunControlLane.
constexpr milliseconds kDataIsBusyFor(3);
constexpr milliseconds kBusyControlInterval(2);
constexpr milliseconds kLongestControlWait(100);
constexpr milliseconds kShutdownGrace(100);
// For a caller to get through TLS and HTTP/2's preface.
constexpr int kHandshakeTimeoutMs = 5000;
// What gRPC may hold of the input from all callers: this, or 16 frames.
constexpr size_t kLeastInputQuota = 512 << 20;

// For both ends of a connection. Bandwidth probing stays on: without it, gRPC
// 1.51 keeps the connection's window at 64 KiB, whatever the stream's is.
constexpr std::pair<const char*, int> kConnectionSettings[] = {
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
};

constexpr Keepalive kControlKeepalive = {1000, 2000};
constexpr Keepalive kDataKeepalive = {2000, 5000};
constexpr int kStuckWriteTimeoutMs =
    kDataKeepalive.after_ms + kDataKeepalive.timeout_ms;

class GrpcTransport final : public Transport {
 public:
  explicit GrpcTransport(GrpcOptions options) : options_(std::move(options)) {}
  ~GrpcTransport() override { Stop(); }

  absl::StatusOr<std::string> Start(ActorSystem& system, size_t max_frame_bytes,
                                    Acceptor accept) override;
  std::shared_ptr<Stream> Dial(const std::string& address, Lane lane,
                               std::shared_ptr<StreamHandler> handler) override;
  void Stop() override;

 private:
  grpc::ServerCompletionQueue& queue(Lane lane) {
    return lane == Lane::kData ? *data_queue_ : *control_queue_;
  }
  QueuePoller* poller(Lane lane) {
    return lane == Lane::kData ? &*data_poller_ : nullptr;
  }
  absl::Status Serve(const Logger& log);
  std::shared_ptr<grpc::Channel> MakeChannel(const std::string& target,
                                             Lane lane);
  void AwaitPeer(Lane lane);
  void RunControlLane();
  void NoteDataEvent();

  const GrpcOptions options_;
  ActorSystem* system_ = nullptr;  // Set while it runs.
  int max_frame_bytes_ = 0;
  Acceptor accept_;
  std::shared_ptr<Renewed<TlsPems>> pems_;  // Null for plain text.
  remote_internal::RawService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> control_queue_;
  std::unique_ptr<grpc::ServerCompletionQueue> data_queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Listener> listener_;
  const std::shared_ptr<Resolver> resolver_ = std::make_shared<Resolver>();
  remote_internal::StreamSet streams_;
  std::thread control_thread_;
  std::optional<QueuePoller> data_poller_;

  std::atomic<Instant> last_data_event_ = Instant();
  std::atomic<bool> control_lane_blocks_ = false;
  std::optional<remote_internal::QueueBell> control_bell_;
};

absl::StatusOr<std::string> GrpcTransport::Start(ActorSystem& system,
                                                 size_t max_frame_bytes,
                                                 Acceptor accept) {
  absl::StatusOr<HostPort> address = HostPort::Parse(options_.listen);
  if (!address.ok()) return address.status();
  if (!options_.tls.empty()) {
    auto pems = Renewed<TlsPems>::Open(
        "the node's certificate",
        [this] { return ReadTls(options_.tls, TlsRole::kMember); },
        system.log());
    if (!pems.ok()) return pems.status();
    pems_ = *std::move(pems);
  }
  auto listener = Listener::Bind(*address, !pems_ && !options_.insecure);
  if (!listener.ok()) return listener.status();
  listener_ = *std::move(listener);
  max_frame_bytes_ = static_cast<int>(max_frame_bytes);
  accept_ = std::move(accept);
  if (absl::Status serving = Serve(system.log()); !serving.ok()) return serving;

  system_ = &system;
  control_bell_.emplace(*control_queue_);
  data_poller_.emplace(*data_queue_, [this] { NoteDataEvent(); });
  AwaitPeer(Lane::kControl);
  AwaitPeer(Lane::kData);
  if (options_.on_serving) options_.on_serving(*data_queue_);
  control_thread_ = std::thread([this] { RunControlLane(); });
  system.SetPoller(&*data_poller_);
  return listener_->address().ToString();
}

absl::Status GrpcTransport::Serve(const Logger& log) {
  using Entrance = grpc::experimental::ExternalConnectionAcceptor;
  grpc::ServerBuilder builder;
  const std::shared_ptr<Entrance> entrance =
      builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::
              FROM_FD,
          pems_ ? std::make_shared<remote_internal::RenewedServerCredentials>(
                      pems_)
                : grpc::InsecureServerCredentials());
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             kHandshakeTimeoutMs);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(
      std::max(kLeastInputQuota, size_t{16} * max_frame_bytes_)));
  for (const auto& [name, value] : kConnectionSettings)
    builder.AddChannelArgument(name, value);
  for (const auto& [name, value] : kDataKeepalive.Arguments())
    builder.AddChannelArgument(name, value);
  builder.SetMaxReceiveMessageSize(max_frame_bytes_);
  builder.RegisterService(&service_);
  for (grpc::Service* service : options_.services)
    builder.RegisterService(service);
  control_queue_ = builder.AddCompletionQueue();
  data_queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_)
    return absl::UnavailableError("cannot listen on " + options_.listen);
  listener_->Start(
      options_.max_connections, log, [entrance](int listener, int socket) {
        // No ping gets past a write that is stuck. gRPC bounds
        // that wait only on the sockets that it opens.
        setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &kStuckWriteTimeoutMs,
                   sizeof kStuckWriteTimeoutMs);
        Entrance::NewConnectionParameters connection;
        connection.listener_fd = listener;
        connection.fd = socket;
        entrance->HandleNewConnection(&connection);
      });
  return {};
}

void GrpcTransport::AwaitPeer(Lane lane) {
  const auto stream = std::make_shared<AcceptedStream>(
      streams_, poller(lane), [this, lane](const grpc::ServerContext& call) {
        AwaitPeer(lane);
        return !pems_ || remote_internal::IsFromMember(call) ? accept_(lane)
                                                             : nullptr;
      });
  streams_.Add(stream, [&] { stream->Await(service_, lane, queue(lane)); });
}

// Each dial has a channel of its own. So it shares no connection with the other
// lane, and meets none of gRPC's own backoff.
std::shared_ptr<grpc::Channel> GrpcTransport::MakeChannel(
    const std::string& target, Lane lane) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kConnectionSettings)
    arguments.SetInt(name, value);
  const Keepalive keepalive =
      lane == Lane::kData ? kDataKeepalive : kControlKeepalive;
  for (const auto& [name, value] : keepalive.Arguments())
    arguments.SetInt(name, value);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(max_frame_bytes_);
  const auto credentials =
      pems_ ? remote_internal::MemberCredentials(*pems_->Get(), arguments)
            : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(target, credentials, arguments);
}

std::shared_ptr<Stream> GrpcTransport::Dial(
    const std::string& address, Lane lane,
    std::shared_ptr<StreamHandler> handler) {
  const auto stream = std::make_shared<DialedStream>(
      streams_, poller(lane), std::move(handler),
      std::string("/") + v1::Transport::service_full_name() +
          (lane == Lane::kData ? "/Data" : "/Control"));
  // The queues are there only while the set is open.
  if (!streams_.Add(stream, [&] { stream->UseQueue(queue(lane)); }))
    return nullptr;
  resolver_->Resolve(address, [this, lane, weak = std::weak_ptr(stream)](
                                  const absl::StatusOr<std::string>& found) {
    if (const auto dialed = weak.lock()) {
      dialed->Start(found, [&](const std::string& target) {
        return MakeChannel(target, lane);
      });
    }
  });
  return stream;
}

// All of a process's sockets share one epoll set, and whichever thread blocks
// in gRPC reads them all. While data flows, this thread therefore only looks in
// now and then, and leaves the sockets to the worker that will run the actors.
void GrpcTransport::RunControlLane() {
  pthread_setname_np(pthread_self(), "troupe-control");
  while (true) {
    const bool busy =
        steady_clock::now() - last_data_event_.load(std::memory_order_relaxed) <
        kDataIsBusyFor;
    control_lane_blocks_.store(!busy, std::memory_order_relaxed);
    const gpr_timespec deadline =
        busy ? Immediately()
             : gpr_time_from_millis(kLongestControlWait.count(), GPR_TIMESPAN);
    remote_internal::QueueEvent event;
    switch (control_queue_->AsyncNext(&event.tag, &event.ok, deadline)) {
      case grpc::CompletionQueue::GOT_EVENT:
        event.Handle();
        break;
      case grpc::CompletionQueue::TIMEOUT:
        if (busy) std::this_thread::sleep_for(kBusyControlInterval);
        break;
      case grpc::CompletionQueue::SHUTDOWN:
        return;
    }
  }
}

void GrpcTransport::NoteDataEvent() {
  last_data_event_.store(steady_clock::now(), std::memory_order_relaxed);
  if (control_lane_blocks_.load(std::memory_order_relaxed))
    control_bell_->Ring();
}

void GrpcTransport::Stop() {
  if (system_ == nullptr) return;
  std::exchange(system_, nullptr)->SetPoller(nullptr);
  std::thread data_thread([this] { data_poller_->Drain(); });
  listener_ = nullptr;
  streams_.CloseAll();
  server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  streams_.AwaitEmpty();
  if (options_.on_stopping) options_.on_stopping();
  control_queue_->Shutdown();
  data_queue_->Shutdown();
  control_thread_.join();
  data_thread.join();
  // References may keep this object long after the services have gone.
  control_bell_.reset();
  data_poller_.reset();
  server_ = nullptr;
  control_queue_ = nullptr;
  data_queue_ = nullptr;
}

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(GrpcOptions options) {
  return std::make_unique<GrpcTransport>(std::move(options));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>>
MakeChannelCredentials(const TlsFiles& files,
                       grpc::ChannelArguments& arguments) {
  if (files.empty()) return grpc::InsecureChannelCredentials();
  // gRPC itself would only log what is wrong with the files.
  const absl::StatusOr<TlsPems> pems = ReadTls(files, TlsRole::kClient);
  if (!pems.ok()) return pems.status();
  arguments.SetSslTargetNameOverride(kMemberName);
  return remote_internal::WatchedCredentials(files);
}

}  // namespace troupe
