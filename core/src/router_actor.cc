// The part of a router that runs in its own actor, and keeps the routees.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/router.h"
#include "core/src/runtime.h"
#include "troupe/core/internal/stand_in.h"
#include "troupe/core/system.h"

namespace troupe::internal {
namespace {

Props RouteeProps(const Props& props) {
  ActorOptions options = props.options();
  if (options.router->strategy == Routing::kBalancing) options.mailbox = {};
  options.router.reset();
  return props.With(std::move(options));
}

absl::Status TooMany() {
  return absl::OutOfRangeError(
      absl::StrCat("a router has at most ", kMostRoutees, " routees"));
}

int Share(double rate, int size) {
  // 0.1 * 30 is a little over 3.
  return static_cast<int>(std::ceil(rate * size - 1e-9));
}

}  // namespace

Routee Router::AtPath(const std::string& path) const {
  return {.ref = cell_->System()->Select(path).ref(),
          .is_path = path.find_first_of("*?") == std::string::npos};
}

void Router::RemoveIf(absl::FunctionRef<bool(const Routee&)> removed) {
  std::vector<Routee> gone;
  for (Routee& routee : std::exchange(routees_, {}))
    (removed(routee) ? gone : routees_).push_back(std::move(routee));
  if (!gone.empty()) Publish();
  for (const Routee& routee : gone) {
    routee.is_child ? void(routee.ref.Deliver(Message::Of(PoisonPill{})))
                    : cell_->Unwatch(routee.ref);
  }
}

class Router::Manager : public Actor {
 public:
  // The notice that a child has stopped, whether or not it is still a routee.
  struct ChildStopped {
    AnyRef child;
  };

  // Replaces the routees of a cluster pool that have stopped.
  struct Refill {};

  using Accepts =
      Messages<GetRoutees, AddRoutee, RemoveRoutee, AdjustPoolSize, Review,
               Refill, Located, Drain, Terminated, ChildStopped>;

  explicit Manager(Router* router) : router_(*router) {}

  Routees On(GetRoutees) {
    if (router_.unpublished_) router_.Publish();
    Routees all;
    for (const Routee& routee : router_.routees_)
      all.routees.push_back(routee.ref);
    return all;
  }

  absl::Status On(const AddRoutee& add) {
    if (router_.draining_) return Stopping();
    if (!add.routee || add.routee == Self())
      return absl::InvalidArgumentError("the routee is empty, or the router");
    if (router_.shared_) {
      return absl::FailedPreconditionError(
          "a balancing pool has only its own routees: use AdjustPoolSize");
    }
    if (Has(add.routee)) {
      if (router_.unpublished_) router_.Publish();
      return absl::OkStatus();
    }
    if (router_.routees_.size() == kMostRoutees) return TooMany();
    if (add.routee.recipient()->kind() == Recipient::Kind::kActor &&
        Cell::Of(add.routee).parent() == router_.cell_) {
      return absl::FailedPreconditionError("that routee is stopping");
    }
    Watch(add.routee);
    router_.routees_.push_back({.ref = add.routee});
    router_.unpublished_ = true;
    // A run of additions that nobody waits for rebuilds the table once.
    Asked() ? router_.Publish() : router_.RequestReview();
    return absl::OkStatus();
  }

  void On(const RemoveRoutee& remove) {
    router_.RemoveIf([&](const Routee& routee) {
      return routee.ref == remove.routee || routee.target() == remove.routee;
    });
  }

  absl::Status On(const AdjustPoolSize& adjust) {
    if (router_.draining_) return Stopping();
    if (!router_.options_.is_pool())
      return absl::FailedPreconditionError("a group has no size to adjust");
    if (router_.options_.cluster)
      return absl::FailedPreconditionError(
          "a cluster router's size follows its nodes");
    if (adjust.change > 0) return router_.Grow(adjust.change, adjust.node);
    router_.Shrink(-std::max(adjust.change, -kMostRoutees));
    return absl::OkStatus();
  }

  void On(Review) {
    router_.review_requested_ = false;
    if (router_.draining_) return;
    if (router_.options_.cluster &&
        router_.placed_on_ != router_.cell_->runtime().node_roster().Get()) {
      refill_after_ = kSoonestRefill;
      On(Refill{});
    }
    if (router_.ResolvePaths() || router_.unpublished_) router_.Publish();
    if (router_.options_.resizer) router_.Resize();
  }

  void On(const Located& located) {
    const auto routee =
        std::ranges::find(router_.routees_, located.stand_in, &Routee::ref);
    if (routee == router_.routees_.end()) return;
    routee->resolved = located.actor;
    router_.unpublished_ = true;
    router_.RequestReview();
  }

  void On(Refill) {
    if (router_.draining_) return;
    refilled_ = System().Now();
    if (const absl::Status placed = router_.FollowNodes(); !placed.ok()) {
      Log(LogLevel::kWarning,
          absl::StrCat("it cannot start a routee: ", placed.message()));
    }
  }

  void On(Drain) {
    router_.draining_ = true;
    if (router_.shared_) {
      router_.routees_.clear();
      router_.Publish();
      router_.shared_->Drain();
    } else {
      router_.RemoveIf([](const Routee&) { return true; });
    }
    if (router_.living_children_ == 0) Stop();
  }

  void On(const Terminated& terminated) { Drop(terminated.actor); }

  void On(const ChildStopped& stopped) {
    --router_.living_children_;
    if (router_.shared_) router_.shared_->PromptAll();
    Drop(stopped.child);
    if (router_.draining_ && router_.living_children_ == 0) Stop();
  }

 private:
  static constexpr Duration kSoonestRefill = std::chrono::milliseconds(200);
  static constexpr Duration kLatestRefill = std::chrono::seconds(30);

  static absl::Status Stopping() {
    return absl::UnavailableError("the router is stopping");
  }

  // The routees stay, and are restarted.
  void PreRestart(const std::exception&) override {}

  bool Asked() {
    const AnyRef sender = Sender();
    return sender && sender.recipient()->kind() == Recipient::Kind::kAsker;
  }

  bool Has(const AnyRef& actor) const {
    return std::ranges::count(router_.routees_, actor, &Routee::ref) > 0;
  }

  void Drop(const AnyRef& dead) {
    if (!Has(dead)) return;
    // Those whose notices are still to come go now, to rebuild the table once.
    std::erase_if(router_.routees_, [&](const Routee& routee) {
      return routee.ref == dead || routee.ref.recipient()->Finished();
    });
    router_.Publish();
    if (router_.options_.cluster) return RefillLater();
    if (router_.routees_.empty() && router_.options_.is_pool() &&
        !router_.options_.resizer) {
      router_.state_ = State::kClosed;
      On(Drain{});
    }
  }

  // The wait grows while routees keep stopping, as on a node without the type.
  void RefillLater() {
    if (HasTimer("refill")) return;
    if (System().Now() - refilled_ > kLatestRefill)
      refill_after_ = kSoonestRefill;
    StartTimer("refill", Refill{}, refill_after_);
    refill_after_ = std::min(2 * refill_after_, kLatestRefill);
  }

  Router& router_;
  Instant refilled_;
  Duration refill_after_ = kSoonestRefill;
};

Router::Router(const Props& props)
    : options_(*props.options().router),
      routee_props_(RouteeProps(props)),
      shared_options_(props.options().mailbox) {}

Props Router::ActorProps() { return Props::Of<Manager>(this); }

absl::Status Router::Start(Cell& cell) {
  cell_ = &cell;
  if (options_.strategy == Routing::kBalancing)
    shared_.emplace(cell, shared_options_);
  absl::Status status;
  if (options_.cluster) {
    cell.runtime().node_roster().Follow(this);
    status = FollowNodes();
  } else {
    for (const std::string& path : options_.paths)
      routees_.push_back(AtPath(path));
    ResolvePaths();
    const std::optional<Resizer>& resizer = options_.resizer;
    status =
        Grow(resizer ? std::clamp(options_.pool, resizer->min, resizer->max)
                     : options_.pool,
             "");
  }
  state_.store(status.ok() ? State::kOpen : State::kClosed,
               std::memory_order_release);
  return status;
}

absl::Status Router::Grow(int count, const std::string& node) {
  if (count > kMostRoutees - std::ssize(routees_)) return TooMany();
  absl::Status status;
  for (int i = 0; i < count && status.ok(); ++i) status = SpawnRoutee(node);
  Publish();
  return status;
}

absl::Status Router::SpawnRoutee(const std::string& node) {
  Props props = routee_props_;
  if (!node.empty() || !options_.nodes.empty()) {
    ActorOptions placed = props.options();
    placed.node = !node.empty()
                      ? node
                      : options_.nodes[next_node_++ % options_.nodes.size()];
    props = props.With(std::move(placed));
  }
  const bool is_remote = !props.options().node.empty();
  if (is_remote && shared_) {
    return absl::InvalidArgumentError(
        "a balancing pool's routees cannot be on another node");
  }
  const absl::StatusOr<AnyRef> child =
      cell_->SpawnChild(std::move(props), kAnonymous);
  if (!child.ok()) return child.status();
  ++living_children_;
  cell_->Watch(*child, Message::Of(Manager::ChildStopped{*child}));
  routees_.push_back({.ref = *child, .is_child = true, .is_remote = is_remote});
  if (shared_) shared_->AddRoutee(*child);
  if (is_remote) child->Deliver(Message::Of(Locate{cell_->self()}));
  return absl::OkStatus();
}

void Router::Shrink(int count) {
  ptrdiff_t to_keep =
      std::ranges::count(routees_, true, &Routee::is_child) - count;
  RemoveIf(
      [&](const Routee& routee) { return routee.is_child && to_keep-- <= 0; });
}

void Router::Resize() {
  const Resizer& resizer = *resizer_;
  int size = 0;
  int pressure = 0;
  for (const Routee& routee : routees_) {
    if (!routee.is_child) continue;
    const Cell::Activity activity = Cell::Of(routee.ref).activity();
    const size_t waiting = shared_ ? shared_->size() : activity.waiting;
    ++size;
    if (activity.busy &&
        std::cmp_greater_equal(waiting, resizer.pressure_threshold)) {
      ++pressure;
    }
  }
  int wanted = size;
  if (pressure == size) {
    if (met_backlog_ || resizer.pressure_threshold == 0)
      wanted += Share(resizer.rampup_rate, size);
  } else if (pressure < resizer.backoff_threshold * size) {
    wanted -= Share(resizer.backoff_rate, size);
  }
  ResizeTo(std::clamp(wanted, resizer.min, resizer.max));
}

void Router::Refit(const RouterOptions& options) {
  if (draining_ || state_ != State::kOpen) return;
  if (options_.cluster && options.cluster) {
    limits_ = *options.cluster;
    placed_on_ = {};
    RequestReview();
  } else if (resizer_ && options.resizer) {
    resizer_->min = options.resizer->min;
    resizer_->max = options.resizer->max;
    const int size = std::ranges::count(routees_, true, &Routee::is_child);
    ResizeTo(std::clamp(size, resizer_->min, resizer_->max));
  } else if (options_.is_pool() && options.pool > 0) {
    ResizeTo(options.pool);
  }
}

void Router::ResizeTo(int wanted) {
  const int size = std::ranges::count(routees_, true, &Routee::is_child);
  if (wanted < size) Shrink(size - wanted);
  if (wanted <= size) return;
  if (const absl::Status grown = Grow(wanted - size, ""); !grown.ok()) {
    cell_->System()->log().Write(
        LogLevel::kWarning, cell_->Path(),
        absl::StrCat("it cannot grow: ", grown.message()));
  }
}

bool Router::ResolvePaths() {
  bool changed = false;
  for (Routee& routee : routees_) {
    if (!routee.NeedsResolving()) continue;
    AnyRef found =
        cell_->System()->Resolve(routee.ref.Path()).value_or(AnyRef());
    changed = changed || found != routee.resolved;
    routee.resolved = std::move(found);
  }
  return changed;
}

void Router::Publish() {
  unpublished_ = false;
  table_.Replace(RouteeTable(routees_, options_));
}

void Router::Close() {
  if (options_.cluster) cell_->runtime().node_roster().Unfollow(this);
  state_ = State::kClosed;
  routees_.clear();
  Publish();
  if (shared_) shared_->Close();
}

}  // namespace troupe::internal
