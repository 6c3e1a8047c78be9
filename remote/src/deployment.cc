#include "remote/src/deployment.h"

#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/src/endpoint.h"
#include "remote/src/insist.h"
#include "troupe/core/host.h"
#include "troupe/core/internal/stand_in.h"
#include "troupe/remote/address.h"
#include "troupe/remote/ref_proto.h"
#include "troupe/v1/deployment.pb.h"

namespace troupe::remote_internal {
namespace {

struct OtherSideStopped {};

Future<Message> InsistOn(Endpoint& endpoint, AnyRef target, Message request) {
  const auto promise = std::make_shared<Promise<Message>>();
  Future<Message> answer = promise->GetFuture();
  Insist(endpoint, std::move(target), std::move(request),
         {.done = [promise](absl::StatusOr<Message> result) {
           promise->Set(std::move(result));
         }});
  return answer;
}

v1::DeployedFailed::Kind KindOf(const std::exception& cause) {
  if (dynamic_cast<const StartError*>(&cause) != nullptr)
    return v1::DeployedFailed::KIND_START;
  if (dynamic_cast<const KilledError*>(&cause) != nullptr)
    return v1::DeployedFailed::KIND_KILLED;
  if (dynamic_cast<const DeathPactError*>(&cause) != nullptr)
    return v1::DeployedFailed::KIND_DEATH_PACT;
  return v1::DeployedFailed::KIND_OTHER;
}

[[noreturn]] void Rethrow(const v1::DeployedFailed& failed) {
  switch (failed.kind()) {
    case v1::DeployedFailed::KIND_START:
      throw StartError(failed.cause());
    case v1::DeployedFailed::KIND_KILLED:
      throw KilledError(failed.cause());
    case v1::DeployedFailed::KIND_DEATH_PACT:
      throw DeathPactError(failed.cause());
    default:
      throw std::runtime_error(failed.cause());
  }
}

// What a stand-in keeps through its restarts.
struct Deployment {
  std::shared_ptr<Endpoint> endpoint;
  AnyRef service;
  v1::Deploy request;
  AnyRef actor;  // Empty until it has been deployed.
  uint64_t failures = 0;
  uint64_t directives = 0;
  bool undecided = false;
};

class StandIn : public Actor {
 public:
  // Sent to itself as it fails. If it is still undecided then, it was resumed.
  struct AfterFailure {};

  using Accepts = Messages<v1::DeployedFailed, AfterFailure, OtherSideStopped,
                           PoisonPill, Kill, internal::Locate>;

  explicit StandIn(std::shared_ptr<Deployment> deployment)
      : state_(std::move(deployment)) {}

  void OnAny(Message message) { Forward(state_->actor, std::move(message)); }
  void On(PoisonPill pill) { Forward(state_->actor, pill); }
  void On(Kill kill) { Forward(state_->actor, kill); }
  void On(const internal::Locate& locate) {
    locate.router.Tell(internal::Located{Self(), state_->actor});
  }
  void On(OtherSideStopped) { Stop(); }

  void On(const v1::DeployedFailed& failed) {
    Reply(Done{});
    if (failed.number() <= state_->failures) return;
    state_->failures = failed.number();
    state_->undecided = true;
    Self().Tell(AfterFailure{});
    Rethrow(failed);
  }

  void On(AfterFailure) {
    if (state_->undecided) RunTask(Direct(/*restart=*/false, ""));
  }

 private:
  void PreStart() override { RunTask(Deploy()); }

  void PostRestart(const std::exception& cause) override {
    state_->actor ? RunTask(Direct(/*restart=*/true, cause.what()))
                  : PreStart();
  }

  Task<> Deploy() {
    *state_->request.mutable_stand_in() = ToProto(Self());
    state_->request.set_name(NameOf(Self()));
    const absl::StatusOr<Message> answer = co_await InsistOn(
        *state_->endpoint, state_->service, Message::Of(state_->request));
    const auto* actor = answer.ok() ? answer->As<v1::ActorRef>() : nullptr;
    if (actor == nullptr) {
      throw StartError(absl::StrCat("it could not be deployed: ",
                                    answer.status().message()));
    }
    state_->actor = FromProto(System(), *actor);
    WatchWith(state_->actor, OtherSideStopped{});
  }

  // Mail waits for the answer, so that none overtakes a restart. If none comes,
  // the watch reports the node.
  Task<> Direct(bool restart, std::string cause) {
    state_->undecided = false;
    v1::DeployedDirective directive;
    directive.set_number(++state_->directives);
    directive.set_restart(restart);
    directive.set_cause(std::move(cause));
    (co_await InsistOn(*state_->endpoint, state_->service,
                       Message::Of(std::move(directive))))
        .IgnoreError();
  }

  const std::shared_ptr<Deployment> state_;
};

class Keeper : public Actor {
 public:
  using Accepts = Messages<v1::Deploy, v1::DeployedDirective, OtherSideStopped>;

  Keeper(const std::shared_ptr<Endpoint>& endpoint, const v1::Deploy& request,
         const Props& props) {
    const AnyRef stand_in = FromProto(System(), request.stand_in());
    SetSupervision(
        {.decide = [this, endpoint, stand_in](const std::exception& cause) {
          v1::DeployedFailed failed;
          failed.set_number(++failures_);
          failed.set_kind(KindOf(cause));
          failed.set_cause(cause.what());
          Insist(*endpoint, stand_in, Message::Of(std::move(failed)));
          return Directive::kDefer;
        }});
    actor_ = Spawn(props, request.name().starts_with('$')
                              ? PercentEncode(request.name())
                              : request.name());
    WatchWith(stand_in, OtherSideStopped{});
    WatchWith(actor_, OtherSideStopped{});
  }

  v1::ActorRef On(const v1::Deploy&) { return ToProto(actor_); }

  void On(const v1::DeployedDirective& directive) {
    if (directive.number() <= directives_) return;
    directives_ = directive.number();
    ApplyDirective(
        actor_, directive.restart() ? Directive::kRestart : Directive::kResume,
        std::make_exception_ptr(std::runtime_error(directive.cause())));
  }

  void On(OtherSideStopped) { Stop(); }

 private:
  AnyRef actor_;
  uint64_t failures_ = 0;
  uint64_t directives_ = 0;
};

absl::Status StartKeeper(Endpoint& endpoint, const Remote::PropsMaker& make,
                         const v1::Deploy& request, std::string_view name) {
  if (!make)
    return absl::FailedPreconditionError(endpoint.address() +
                                         " takes no deployments");
  const absl::StatusOr<Props> props = make(request.type(), request.settings());
  if (!props.ok()) return props.status();
  return endpoint.system()
      .SpawnRemote(
          Props::Of<Keeper>(endpoint.shared_from_this(), request, *props), name)
      .status();
}

}  // namespace

absl::StatusOr<Props> StandInFor(const std::shared_ptr<Endpoint>& endpoint,
                                 const Props& props, const std::string& node) {
  const absl::StatusOr<HostPort> address = HostPort::Parse(node);
  if (!address.ok()) return address.status();
  if (props.type_name().empty()) {
    return absl::InvalidArgumentError(
        "an actor for " + node +
        " needs a registered type: see Props::WithType");
  }
  // It names the keeper, so it must be unique among all nodes and starts.
  const std::string keeper = absl::StrCat(absl::Hex(endpoint->incarnation()),
                                          "-", endpoint->NewSerial());
  auto deployment = std::make_shared<Deployment>(Deployment{
      endpoint,
      endpoint->OpenChannel(address->ToString(), kDeployService).At(keeper)});
  deployment->request.set_type(props.type_name());
  deployment->request.set_settings(props.settings());
  return Props::Of<StandIn>(std::move(deployment))
      .With({.supervision = props.options().supervision});
}

Remote::Service DeployService(Endpoint& endpoint, Remote::PropsMaker make) {
  return [&endpoint, make = std::move(make)](
             const std::string&, std::string_view keeper, Message message) {
    if (const auto* request = message.As<v1::Deploy>()) {
      const absl::Status started =
          StartKeeper(endpoint, make, *request, keeper);
      if (!started.ok() && !absl::IsAlreadyExists(started))
        return message.sender().Deliver(Message::Of(Failure{started}));
    }
    return endpoint.system()
        .FromUri("/remote/" + std::string(keeper))
        .Deliver(std::move(message));
  };
}

}  // namespace troupe::remote_internal
