#include "troupe/core/system.h"

#include <chrono>
#include <thread>
#include <utility>

#include "core/src/cell.h"
#include "core/src/runtime.h"
#include "troupe/core/internal/pause.h"

namespace troupe {

using internal::Runtime;

ActorSystem::ActorSystem(SystemOptions options)
    : ActorSystem(new Runtime(std::move(options)), /*owner=*/true) {}

ActorSystem::ActorSystem(Runtime* runtime, bool owner)
    : Spawner(&runtime->user_guardian()), runtime_(runtime), owner_(owner) {}

ActorSystem::~ActorSystem() {
  if (!owner_) return;
  for (absl::Status status; !(status = Shutdown()).ok();) {
    log().Write(LogLevel::kWarning, "/", std::string(status.message()));
  }
  runtime_->dead_letters().StopLogging();
  runtime_->Disown();
}

const std::string& ActorSystem::name() const {
  return runtime_->options().name;
}
EventBus& ActorSystem::events() const { return runtime_->events(); }
const Logger& ActorSystem::log() const { return runtime_->log(); }
Metrics& ActorSystem::metrics() const { return runtime_->metrics(); }
Instant ActorSystem::Now() const { return runtime_->timers().Now(); }

CoordinatedShutdown& ActorSystem::coordinated_shutdown() const {
  return runtime_->shutdown_plan();
}

absl::StatusOr<AnyRef> ActorSystem::Resolve(std::string_view path) const {
  return runtime_->directory().Resolve(path);
}

std::string ActorSystem::Uri(const AnyRef& ref) const {
  return runtime_->directory().Uri(ref);
}

AnyRef ActorSystem::FromUri(std::string_view uri) const {
  return runtime_->directory().FromUri(uri);
}

uint64_t ActorSystem::DeadLetters(DeadLetterReason reason) const {
  return runtime_->dead_letters().Count(reason);
}

uint64_t ActorSystem::DeadLetters() const {
  uint64_t total = 0;
  for (int i = 0; i < kDeadLetterReasons; ++i)
    total += DeadLetters(static_cast<DeadLetterReason>(i));
  return total;
}

absl::Status ActorSystem::Shutdown(Duration timeout) {
  return runtime_->Shutdown(timeout);
}

void SetPaused(ActorSystem& system, bool paused) {
  system.runtime().paused() = paused;
  system.runtime().paused().notify_all();
  // A turn that is ending would still take the mail that the caller sends next.
  using std::chrono::steady_clock;
  const Instant give_up = steady_clock::now() + std::chrono::seconds(2);
  while (paused && !system.runtime().shared_pool().AtRest() &&
         steady_clock::now() < give_up)
    std::this_thread::sleep_for(std::chrono::microseconds(100));
}

void ActorSystem::RunUntilIdle() { AdvanceTime(Duration::zero()); }

void ActorSystem::AdvanceTime(Duration duration) {
  const Instant limit = Deadline(Now(), duration);
  while (runtime_->Step(limit)) {
  }
}

absl::StatusOr<AnyRef> ActorSystem::SpawnSystem(Props props,
                                                std::string_view name) {
  return runtime_->system_guardian().SpawnChild(std::move(props), name);
}

absl::StatusOr<AnyRef> ActorSystem::SpawnRemote(Props props,
                                                std::string_view name) {
  return runtime_->remote_guardian().SpawnChild(std::move(props), name);
}

std::shared_ptr<ActorSystem> ActorSystem::Share() const {
  return {std::make_shared<internal::RuntimePin>(*runtime_),
          &runtime_->system()};
}

Receipt ActorSystem::ReportDeadLetter(Message message,
                                      std::string_view recipient,
                                      DeadLetterReason reason,
                                      std::string_view cause) const {
  runtime_->dead_letters().Report(std::move(message), std::string(recipient),
                                  reason, std::string(cause));
  return Receipt::Refused();
}

bool ActorSystem::OverBudget(size_t queued_bytes) const {
  return runtime_->memory().Refuses(queued_bytes);
}

void ActorSystem::Mount(std::string prefix, Resolver resolve) {
  runtime_->directory().Mount(std::move(prefix), std::move(resolve));
}

void ActorSystem::SetRemoteDeployer(RemoteDeployer deploy) {
  runtime_->deployer().SetRemote(std::move(deploy));
}

void ActorSystem::SetUriPrefix(std::string prefix) {
  runtime_->directory().SetUriPrefix(std::move(prefix));
}

void ActorSystem::Post(Runnable* work) const {
  runtime_->shared_pool().Queue(work);
}

void ActorSystem::SetPoller(Poller* poller) {
  runtime_->pollers().SetOwn(poller);
}

}  // namespace troupe
