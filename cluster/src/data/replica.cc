#include "cluster/src/data/replica.h"

#include <algorithm>
#include <chrono>

#include "absl/cleanup/cleanup.h"
#include "troupe/core/internal/random.h"
#include "troupe/core/outcome.h"
#include "troupe/core/system.h"
#include "troupe/remote/remote.h"

namespace troupe::data {
namespace {

constexpr size_t kMaxQueuedBytes = 32 << 20;
// How long a leaving node waits for the others to take what it has.
constexpr std::chrono::seconds kHandOverTimeout(10);
// The lighter replica holds less, and so needs to remember less.
constexpr size_t kLightHistory = 20'000;

constexpr char kNotRunning[] =
    "the cluster's services do not run on this system, or have stopped";

// The replica whose database this thread is using.
constinit thread_local const Replica* in_use = nullptr;

int64_t WallMicros() {
  return std::chrono::system_clock::now().time_since_epoch() /
         std::chrono::microseconds(1);
}

}  // namespace

Replica::Replica(const ActorSystem& system) : system_(system.Share()) {}

void Replica::Open(Remote& remote, Options options, Observer observer) {
  remote_ = &remote;
  options_ = std::move(options);
  observer_ = std::move(observer);
  ReplicatorOptions limits{.prune_after = options_.prune_after};
  if (options_.light) {
    limits.history_capacity = kLightHistory;
  } else {
    const size_t room = remote.options().max_message_bytes / 4;
    limits.piece_bytes = std::min(limits.piece_bytes, room);
    limits.max_entry_bytes = std::min(limits.max_entry_bytes, room);
  }
  machine_ = std::make_unique<Replicator>(limits, RandomId());
  {
    Lock lock(inbox_mutex_);
    open_ = true;
  }
  remote.ServeControl(options_.service,
                      [this](const std::string&, std::string_view bytes) {
                        Post(
                            [this, bytes = std::string(bytes)] {
                              Packet packet;
                              if (!packet.ParseFromString(bytes)) return;
                              machine_->Receive(std::move(packet), BootTime());
                            },
                            bytes.size() + sizeof(Packet));
                      });
  if (options_.light) return;
  remote.Serve(options_.service,
               [this](const std::string&, std::string_view, Message message) {
                 if (Packet* packet = message.As<Packet>()) {
                   Lock lock(mutex_);
                   TakeEvents();
                   machine_->Receive(std::move(*packet), BootTime());
                 }
                 Wake();
                 return Receipt::Accepted();
               });
}

void Replica::Close() {
  remote_->ServeControl(options_.service, nullptr);
  if (!options_.light) remote_->Serve(options_.service, nullptr);
  decltype(finished_) finished;
  {
    Lock step_lock(step_mutex_);
    observer_ = nullptr;
    timer_.Cancel();
    Lock lock(mutex_);
    machine_->FailAll(OutcomeUnknown(absl::StatusCode::kUnavailable,
                                     "this node has stopped"));
    machine_.reset();
    finished.swap(finished_);
    Lock inbox_lock(inbox_mutex_);
    open_ = false;
    events_.clear();
  }
  for (auto& [done, status] : finished) done(std::move(status));
}

absl::Status Replica::Unusable() const {
  return in_use == this
             ? absl::FailedPreconditionError(
                   "a function that reads or updates replicated data "
                   "cannot use replicated data itself")
             : NotDelivered(absl::StatusCode::kUnavailable, kNotRunning);
}

absl::Status Replica::Perform(Use use, bool write) {
  if (in_use == this) return Unusable();
  absl::Status status;
  {
    Lock lock(mutex_);
    if (machine_ == nullptr) return Unusable();
    if (write) TakeEvents();
    const absl::Cleanup reset = [outer = std::exchange(in_use, this)] {
      in_use = outer;
    };
    status = use(write ? machine_->Writable(BootTime(), WallMicros())
                       : machine_->database());
  }
  if (write) Wake();
  return status;
}

void Replica::Await(Direction direction, Quorum quorum, Duration timeout,
                    Callback done) {
  const absl::Status begun = Write([&](Database&) {
    AwaitLocked(direction, quorum, timeout, std::exchange(done, nullptr));
    return absl::OkStatus();
  });
  if (!begun.ok()) done(begun);
}

void Replica::AwaitLocked(Direction direction, Quorum quorum, Duration timeout,
                          Callback done) {
  machine_->Await(direction, quorum,
                  BootTime() + std::min(timeout, kForever / 8),
                  [this, done = std::move(done)](absl::Status status) mutable {
                    finished_.emplace_back(std::move(done), std::move(status));
                  });
}

void Replica::OnView(const std::shared_ptr<const View>& view, MemberId self) {
  PostMembership(
      [&](ClusterState& state) {
        state.view = view;
        state.self = self;
      },
      [this, view, self] { machine_->OnView(*view, self); });
}

void Replica::OnLease(Instant until) {
  Lock lock(inbox_mutex_);
  lease_until_ = until;
}

void Replica::OnUnreachable(const std::vector<MemberId>& members) {
  PostMembership([&](ClusterState& state) { state.unreachable = members; },
                 [this, members] { machine_->OnUnreachable(members); });
}

void Replica::OnLeaving(std::function<void()> done) {
  Post([this, done = std::move(done)] {
    AwaitLocked(Direction::kSpread, Quorum::kReachable, kHandOverTimeout,
                [done](const absl::Status&) { done(); });
  });
}

void Replica::OnDropped() {
  PostMembership([](ClusterState& state) { state = {}; },
                 [this] { machine_->OnDropped(); });
}

std::shared_ptr<const ClusterState> Replica::latest() {
  Lock lock(inbox_mutex_);
  return latest_;
}

void Replica::PostMembership(absl::FunctionRef<void(ClusterState&)> change,
                             Event event) {
  const auto state = std::make_shared<ClusterState>(*latest());
  change(*state);
  {
    Lock lock(inbox_mutex_);
    latest_ = state;
    ++latest_number_;
  }
  Post([this, state, event = std::move(event)]() mutable {
    event();
    membership_ = state;
  });
}

void Replica::Post(Event event, size_t weight) {
  {
    Lock lock(inbox_mutex_);
    if (!open_ || (weight > 0 && weight_ > kMaxQueuedBytes)) return;
    weight_ += weight;
    if (event) events_.push_back(std::move(event));
    woken_ = true;
    if (posted_ != nullptr) return;
    posted_ = shared_from_this();
  }
  // It runs after the actors that are ready, so their updates share a batch.
  system_->Post(this);
}

void Replica::TakeEvents() {
  std::vector<Event> events;
  {
    Lock lock(inbox_mutex_);
    events.swap(events_);
    weight_ = 0;
    machine_->OnLease(lease_until_);
  }
  for (Event& event : events) event();
}

void Replica::Run() {
  {
    Lock lock(inbox_mutex_);
    woken_ = false;
  }
  Step();
  std::shared_ptr<Replica> self;
  {
    Lock lock(inbox_mutex_);
    if (!woken_) {
      self.swap(posted_);
      return;
    }
  }
  system_->Post(this);
}

void Replica::Step() {
  Lock step_lock(step_mutex_);
  Replicator::Effects effects;
  News news;
  decltype(finished_) finished;
  Instant now;
  {
    Lock lock(mutex_);
    if (machine_ == nullptr) return;
    TakeEvents();
    now = BootTime();
    effects = machine_->Advance(now);
    news.membership = std::exchange(membership_, nullptr);
    news.caught_up = machine_->caught_up();
    entries_ = machine_->database().store().size();
    finished.swap(finished_);
  }
  news.changes = std::move(effects.changes);
  observer_(news);
  for (Outgoing& outgoing : effects.send) Send(outgoing);
  for (auto& [done, status] : finished) done(std::move(status));

  if (now >= timer_at_) timer_at_ = membership::kNever;
  if (effects.wake < timer_at_) {
    timer_.Cancel();
    timer_at_ = effects.wake;
    // A little late, in case the timer's clock runs ahead of this one.
    timer_ = system_->After(effects.wake - now + std::chrono::milliseconds(1),
                            [self = shared_from_this()] { self->Wake(); });
  }
}

void Replica::Send(Outgoing& outgoing) {
  sent_bytes_ += outgoing.packet.ByteSizeLong();
  if (options_.light || !outgoing.packet.has_piece()) {
    return remote_->SendControl(outgoing.address, options_.service,
                                outgoing.packet.SerializeAsString());
  }
  // The answer to a pull may be larger than a link's queue, and only one is
  // asked for at a time. A push that is refused is pulled later.
  const bool pulled = outgoing.packet.piece().pulled();
  Message message = Message::Of(std::move(outgoing.packet));
  if (pulled) message.MarkEssential();
  remote_->OpenChannel(outgoing.address, options_.service)
      .Send("", std::move(message));
}

}  // namespace troupe::data
