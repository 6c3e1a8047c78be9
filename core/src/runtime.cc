#include "core/src/runtime.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/src/cell.h"
#include "core/src/machine.h"
#include "troupe/core/check.h"

namespace troupe::internal {
namespace {

constexpr int kMostSpareThreads = 256;
constexpr int kMostBlockingThreads = 64;
constexpr size_t kMostCulpritsNamed = 5;

class Guardian : public Actor {};

Cell* StartGuardian(Cell& root, std::string_view name) {
  return static_cast<Cell*>(
      root.SpawnChild(Props::Of<Guardian>(), name)->Release());
}

// An actor stops after its children, so the ones to blame are the leaves.
std::vector<std::string> FindLeaves(const AnyRef& top) {
  std::vector<std::string> paths;
  std::vector<AnyRef> stack = {top};
  while (!stack.empty() && paths.size() < kMostCulpritsNamed) {
    const AnyRef actor = std::move(stack.back());
    stack.pop_back();
    const std::vector<AnyRef> children = Cell::Of(actor).Children();
    if (children.empty()) paths.push_back(actor.Path());
    stack.insert(stack.end(), children.rbegin(), children.rend());
  }
  return paths;
}

}  // namespace

Runtime::Runtime(SystemOptions options)
    : RefCounted(kStripes),
      options_(std::move(options)),
      log_(options_.log),
      cores_(UsableCores()),
      memory_(options_.memory_budget),
      patrol_(log_),
      dead_letters_(*this),
      directory_(*this),
      deployer_(options_.deployments),
      shutdown_plan_(*this),
      timers_(options_.manual ? std::function<bool(Instant)>()
                              : [this](Instant now) { return PatrolAll(now); }),
      root_([this] {
        Lock lock(dispatchers_mutex_);
        Dispatcher::Shape shared = ShapeOf(options_.dispatcher);
        shared.spares = options_.manual ? 0 : kMostSpareThreads;
        shared_pool_ = AddDispatcher(shared);
        blocking_pool_ = AddDispatcher({.parallelism = kMostBlockingThreads,
                                        .throughput = 1,
                                        .meant_to_block = true});
        for (const auto& [name, pool] : options_.dispatchers) {
          named_pools_[name] = AddDispatcher(ShapeOf(pool));
        }
        return Cell::StartRoot(*shared_pool_, Props::Of<Guardian>());
      }()),
      user_guardian_(StartGuardian(*root_, "user")),
      remote_guardian_(StartGuardian(*root_, "remote")),
      system_guardian_(StartGuardian(*root_, "system")),
      system_(this, /*owner=*/false) {
  if (options_.manual) this_thread.manual = this;
}

Runtime::~Runtime() = default;

uint8_t Runtime::Pin() {
  const auto stripe = static_cast<uint8_t>(StripeOfThisThread());
  if (stripes_[stripe].pins.fetch_add(1, std::memory_order_relaxed) == 0) {
    Retain();
    ++pinned_stripes_;
  }
  return stripe;
}

void Runtime::Unpin(uint8_t stripe) {
  if (stripes_[stripe].pins.fetch_sub(1, std::memory_order_acq_rel) > 1) return;
  // The guardians hold the runtime too, so it lets go of them first.
  if (--pinned_stripes_ == 0 && holds_guardians_.exchange(false)) {
    for (Cell* cell :
         {system_guardian_, remote_guardian_, user_guardian_, root_})
      cell->Release();
  }
  Release();
}

void Runtime::Disown() {
  if (this_thread.manual == this) this_thread.manual = nullptr;
  for (uint8_t stripe = 0; stripe < kStripes; ++stripe) Unpin(stripe);
}

Dispatcher::Shape Runtime::ShapeOf(const DispatcherOptions& options) const {
  const int scaled =
      static_cast<int>(std::ceil(cores_ * options.parallelism_factor));
  const int threads = std::max(
      {1, options.parallelism_min, std::min(scaled, options.parallelism_max)});
  return {.parallelism = options_.manual ? 0 : threads,
          .throughput = std::max(options.throughput, 1)};
}

Dispatcher* Runtime::AddDispatcher(Dispatcher::Shape shape) {
  // A manual system has one queue.
  if (dispatchers_.empty() || !options_.manual) {
    dispatchers_.push_back(std::make_unique<Dispatcher>(*this, shape));
  }
  return dispatchers_.back().get();
}

Dispatcher& Runtime::blocking_pool() { return *blocking_pool_; }

absl::StatusOr<Dispatcher*> Runtime::TakeDispatcher(const std::string& name) {
  if (name.empty()) return shared_pool_;
  if (name == kPinned) {
    Lock lock(dispatchers_mutex_);
    if (free_pinned_.empty()) {
      free_pinned_.push_back(AddDispatcher({.parallelism = 1,
                                            .throughput = kDefaultThroughput,
                                            .meant_to_block = true}));
    }
    Dispatcher* dispatcher = free_pinned_.back();
    free_pinned_.pop_back();
    dispatcher->KeepThreads(true);
    return dispatcher;
  }
  const auto found = named_pools_.find(name);
  if (found != named_pools_.end()) return found->second;
  std::string known = kPinned;
  for (const auto& pool : named_pools_)
    absl::StrAppend(&known, ", ", pool.first);
  return absl::NotFoundError(
      absl::StrCat("there is no dispatcher '", name, "'; there are: ", known));
}

void Runtime::ReturnPinned(Dispatcher& dispatcher) {
  Lock lock(dispatchers_mutex_);
  dispatcher.KeepThreads(false);
  free_pinned_.push_back(&dispatcher);
}

std::vector<Dispatcher*> Runtime::Dispatchers() {
  Lock lock(dispatchers_mutex_);
  std::vector<Dispatcher*> all;
  for (const auto& dispatcher : dispatchers_) all.push_back(dispatcher.get());
  return all;
}

bool Runtime::PatrolAll(Instant now) {
  bool awake = false;
  for (Dispatcher* dispatcher : Dispatchers())
    awake |= patrol_.Visit(*dispatcher, now);
  memory_.Sample(now);
  return awake;
}

bool Runtime::Step(Instant limit) {
  TROUPE_CHECK(options_.manual && this_thread.running() == nullptr);
  return shared_pool_->RunOne() || timers_.RingNext(limit);
}

absl::Status Runtime::StopActors(Duration timeout) {
  const Instant deadline = Deadline(timers_.Now(), timeout);
  for (Cell* cell :
       {user_guardian_, remote_guardian_, system_guardian_, root_}) {
    const AnyRef guardian = cell->self();
    guardian.Stop();
    if (guardian.WhenStopped(deadline - timers_.Now()).Wait().ok()) continue;
    return absl::DeadlineExceededError(absl::StrCat(
        "shutdown is not done after ", FormatDuration(timeout),
        ": waiting for ", absl::StrJoin(FindLeaves(guardian), ", ")));
  }
  return absl::OkStatus();
}

absl::Status Runtime::Shutdown(Duration timeout) {
  TROUPE_CHECK(this_thread.worker == nullptr ||
               &this_thread.worker->dispatcher().runtime() != this);
  std::lock_guard lock(shutdown_mutex_);
  if (shut_down_) return absl::OkStatus();
  const absl::Cleanup restore = [outer = this_thread.manual] {
    this_thread.manual = outer;
  };
  this_thread.manual = options_.manual ? this : nullptr;
  absl::Status tasks;
  if (!std::exchange(tasks_reported_, true)) {
    tasks = shutdown_plan_.Run(kForever).Wait().status();
    if (shutdown_plan_.aborted()) return tasks;
  }
  if (const absl::Status actors = StopActors(timeout); !actors.ok()) {
    return tasks.ok()
               ? actors
               : absl::Status(actors.code(), absl::StrCat(tasks.message(), "; ",
                                                          actors.message()));
  }
  timers_.Stop();
  pollers_.ReleaseWorkers();
  for (Dispatcher* dispatcher : Dispatchers()) dispatcher->Stop();
  // These hold references, and so pins.
  events_.Clear();
  directory_.Clear();
  deployer_.SetRemote(nullptr);
  set_span_sink(nullptr);
  shut_down_ = true;
  return tasks;
}

}  // namespace troupe::internal
