// State that stages share with other threads, whatever their element type.
#include <algorithm>
#include <atomic>
#include <unordered_map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/streams/internal/channel.h"
#include "troupe/streams/internal/fan_in_stages.h"
#include "troupe/streams/internal/fan_out_stages.h"
#include "troupe/streams/internal/queue_state.h"
#include "troupe/streams/kill_switch.h"

namespace troupe::streams {

class KillSwitch::State {
 public:
  void Use(Ending ending) {
    Lock lock(mutex_);
    if (used_) return;
    ending_ = std::move(ending);
    used_ = true;
    for (const auto& listener : listeners_) listener.second.Wake();
  }

  const Ending* ending() const { return used_ ? &ending_ : nullptr; }

  void Add(const Listener* listener, Waker waker) {
    Lock lock(mutex_);
    listeners_.emplace(listener, std::move(waker));
  }

  void Remove(const Listener* listener) {
    Lock lock(mutex_);
    listeners_.erase(listener);
  }

 private:
  Mutex mutex_;
  std::unordered_map<const Listener*, Waker> listeners_ ABSL_GUARDED_BY(mutex_);
  std::atomic<bool> used_ = false;  // Publishes `ending_`.
  Ending ending_;
};

KillSwitch::KillSwitch() : state_(std::make_shared<State>()) {}

void KillSwitch::Shutdown() const { state_->Use({}); }

void KillSwitch::Abort(absl::Status error) const {
  if (error.ok()) error = absl::AbortedError("the kill switch was used");
  state_->Use({std::move(error), /*abrupt=*/true});
}

KillSwitch::Listener::Listener(const KillSwitch& kill_switch, Waker waker)
    : state_(kill_switch.state_) {
  state_->Add(this, std::move(waker));
}

KillSwitch::Listener::~Listener() { state_->Remove(this); }

const Ending* KillSwitch::Listener::ending() const { return state_->ending(); }

namespace internal {
namespace {

// As many as a mailbox takes before it slows its senders.
constexpr size_t kMostWaitingOffers = 65'536;

absl::Status NoLongerRead() {
  return absl::CancelledError("the queue's stream has ended");
}

}  // namespace

Ending Abandoned() {
  static const absl::Status* const status = new absl::Status(
      absl::CancelledError("the stream that fed this one was cancelled"));
  return {*status};
}

std::optional<size_t> AnyChannel::Room() {
  Lock lock(mutex_);
  if (cancelled_) return std::nullopt;
  return RoomLocked();
}

void AnyChannel::SetWriter(Waker writer) {
  Lock lock(mutex_);
  writer_ = std::move(writer);
}

void AnyChannel::Close(Ending ending) {
  Lock lock(mutex_);
  if (ending_) return;
  ending_ = std::move(ending);
  if (!cancelled_) reader_.Wake();
}

void AnyChannel::Attach(Waker reader) {
  Lock lock(mutex_);
  if (std::exchange(attached_, true)) RefuseSecondRun("a branch or a group");
  reader_ = std::move(reader);
}

void AnyChannel::Cancel() {
  Lock lock(mutex_);
  cancelled_ = true;
  if (!ending_) writer_.Wake();
}

void AnyChannel::CancelUnlessAttached() {
  {
    Lock lock(mutex_);
    if (attached_) return;
  }
  Cancel();
}

void AnyChannel::NoteWrite(size_t count) {
  if (std::exchange(size_, size_ + count) == 0) reader_.Wake();
}

const Ending* AnyChannel::NoteRead(size_t demand, size_t count) {
  const size_t room = RoomLocked();
  size_ -= count;
  window_.size = std::clamp(window_.reads_ahead ? 2 * demand : demand - count,
                            window_.least, window_.most);
  if (ending_) return size_ == 0 || ending_->abrupt ? &*ending_ : nullptr;
  if (RoomLocked() > room) writer_.Wake();
  return nullptr;
}

void Roster::Join(std::shared_ptr<AnyChannel> channel) {
  Lock lock(mutex_);
  if (ending_ || abandoned_)
    return channel->Close(ending_.value_or(Abandoned()));
  newcomers_.push_back(std::move(channel));
  if (awaited_ > 0) --awaited_;
  if (producer_) producer_->Wake();
}

void Roster::Seal() {
  Lock lock(mutex_);
  sealed_ = true;
}

std::optional<Ending> Roster::ending() {
  Lock lock(mutex_);
  return ending_;
}

void Roster::Attach(Waker producer) {
  Lock lock(mutex_);
  if (producer_) RefuseSecondRun("this hub's sink");
  producer_ = std::move(producer);
}

bool Roster::Admit(Channels& joined) {
  Lock lock(mutex_);
  if (awaited_ == 0) joined.swap(newcomers_);
  return !sealed_;
}

void Roster::End(const Ending& ending) {
  Lock lock(mutex_);
  ending_ = ending;
  for (const auto& channel : std::exchange(newcomers_, {}))
    channel->Close(ending);
}

void Roster::Abandon() {
  Lock lock(mutex_);
  abandoned_ = true;
  for (const auto& channel : std::exchange(newcomers_, {}))
    channel->Close(Abandoned());
}

absl::Status NoSuchPartition(size_t index, size_t count) {
  return absl::OutOfRangeError(absl::StrCat("there is no partition ",
                                            static_cast<ptrdiff_t>(index),
                                            " among ", count));
}

absl::Status TooManyGroups(size_t limit) {
  return absl::ResourceExhaustedError(
      absl::StrCat("there are more than ", limit, " groups"));
}

class ReadyList::Shared {
 public:
  explicit Shared(Waker parent) : parent_(std::move(parent)) {}

  void Add(size_t id) {
    {
      Lock lock(lock_);
      ids_.push_back(id);
    }
    parent_.Wake();
  }

  void Swap(std::vector<size_t>& ids) {
    Lock lock(lock_);
    ids_.swap(ids);
  }

 private:
  const Waker parent_;
  SpinLock lock_;
  std::vector<size_t> ids_ ABSL_GUARDED_BY(lock_);
};

class ReadyList::EntrySignal final : public Signal {
 public:
  EntrySignal(std::shared_ptr<Shared> list, size_t id)
      : list_(std::move(list)), id_(id) {}

  // The two exchanges pair, so a pull sees what was written before its Wake.
  void Wake() override {
    if (!listed_.exchange(true)) list_->Add(id_);
  }
  void BeginPull() { listed_.exchange(false); }

 private:
  const std::shared_ptr<Shared> list_;
  const size_t id_;
  std::atomic<bool> listed_ = false;
};

ReadyList::ReadyList(Waker parent)
    : shared_(std::make_shared<Shared>(std::move(parent))) {}

const std::vector<size_t>& ReadyList::Take() {
  taken_.clear();
  shared_->Swap(taken_);
  return taken_;
}

ReadyList::Entry::Entry(ReadyList& list, size_t id)
    : signal_(MakeRef<EntrySignal>(list.shared_, id)) {
  signal_->Wake();
}

ReadyList::Entry::~Entry() { signal_->CancelTimer(); }

void ReadyList::Entry::BeginPull() {
  static_cast<EntrySignal&>(*signal_).BeginPull();
}

void ReadyList::Entry::WakeIfMoved() {
  if (std::exchange(signal_->again, false)) signal_->Wake();
}

AnyQueueState::AnyQueueState(size_t capacity, Overflow overflow)
    : capacity_(capacity), overflow_(overflow) {
  Require(capacity > 0, "a queue must have room for an element");
}

absl::StatusOr<bool> AnyQueueState::Admit(size_t size, Promise<bool>* promise) {
  if (ending_ && ending_->abrupt) return ending_->status;
  if (detached_) return NoLongerRead();
  if (ending_) return absl::FailedPreconditionError("the queue is closed");
  if (size == 0 && reader_) reader_->Wake();
  if (size < capacity_) return true;
  switch (overflow_) {
    case Overflow::kBackpressure:
      if (promise == nullptr) return false;
      if (waiting_.size() == kMostWaitingOffers) {
        return absl::ResourceExhaustedError(absl::StrCat(
            kMostWaitingOffers, " offers are waiting for the queue already"));
      }
      waiting_.Push(std::move(*promise));
      return true;
    case Overflow::kDropNew:
      ++dropped_;
      return false;
    case Overflow::kFail:
      ending_ = {OverflowError(capacity_), /*abrupt=*/true};
      if (reader_) reader_->Wake();
      return ending_->status;
    default:
      return true;
  }
}

Fifo<Promise<bool>> AnyQueueState::Release(size_t size) {
  const size_t beyond = size > capacity_ ? size - capacity_ : 0;
  Fifo<Promise<bool>> released;
  if (waiting_.size() > beyond)
    waiting_.MoveTo(released, waiting_.size() - beyond);
  return released;
}

void AnyQueueState::Close(Ending ending) {
  Lock lock(mutex_);
  if (ending_) return;
  ending_ = std::move(ending);
  if (reader_) reader_->Wake();
}

Future<Done> AnyQueueState::WhenDone() {
  Promise<Done> promise;
  Future<Done> done = promise.GetFuture();
  Lock lock(mutex_);
  detached_ ? promise.Set(Done{}) : watchers_.push_back(std::move(promise));
  return done;
}

uint64_t AnyQueueState::dropped() {
  Lock lock(mutex_);
  return dropped_;
}

void AnyQueueState::Attach(Waker reader) {
  Lock lock(mutex_);
  if (reader_) RefuseSecondRun("a queue's source");
  if (detached_) {
    throw StreamError(absl::FailedPreconditionError(
        "the queue ended when its source was dropped without being run"));
  }
  reader_ = std::move(reader);
}

void AnyQueueState::AddSource() {
  Lock lock(mutex_);
  ++sources_;
}

bool AnyQueueState::RemoveSource() {
  Lock lock(mutex_);
  return --sources_ == 0 && !reader_;
}

void AnyQueueState::Detach() {
  Fifo<Promise<bool>> refused;
  std::vector<Promise<Done>> watchers;
  {
    Lock lock(mutex_);
    detached_ = true;
    waiting_.MoveTo(refused, kUnlimited);
    watchers.swap(watchers_);
  }
  while (!refused.empty()) refused.Pop().Set(NoLongerRead());
  for (Promise<Done>& watcher : watchers) watcher.Set(Done{});
}

QueueProducers::~QueueProducers() {
  state_->Close(
      {absl::CancelledError("the queue was destroyed before its end")});
}

}  // namespace internal
}  // namespace troupe::streams
