#include "sharding/src/shard.h"

#include <algorithm>
#include <charconv>
#include <utility>

#include "absl/strings/str_cat.h"

namespace troupe::sharding {
namespace {

// A key is "ID~VIEW": text, because remoting's errors show it.
constexpr char kViewMark = '~';
constexpr size_t kMostViewDigits = 10;
// A full buffer slows its senders as much as a queue this many times too long.
constexpr size_t kLoadWhenFull = 32;

// When to give up an ask that is buffered now: a little before its asker does,
// and on a grid, so that one pass over a buffer takes many.
Instant ExpiryOf(const Message& message, const ActorSystem& system) {
  constexpr Duration kLongestGrid = std::chrono::milliseconds(50);
  if (!message.is_ask()) return Instant::max();
  const Duration timeout =
      static_cast<const Asker*>(message.sender().recipient())->timeout();
  if (timeout > std::chrono::hours(24)) return Instant::max();
  const Duration grid = std::clamp(timeout / 10, Duration(1), kLongestGrid);
  const Instant latest = system.Now() + timeout - grid;
  return latest - latest.time_since_epoch() % grid;
}

}  // namespace

std::optional<Shard::Key> Shard::Key::Parse(std::string_view bytes) {
  const size_t mark = bytes.rfind(kViewMark);
  if (mark == bytes.npos) return std::nullopt;
  Key key = {0, bytes.substr(0, mark)};
  const char* const end = bytes.data() + bytes.size();
  const auto parsed = std::from_chars(bytes.data() + mark + 1, end, key.view);
  if (parsed.ec != std::errc() || parsed.ptr != end) return std::nullopt;
  if (!CheckEntityId(key.id).ok()) return std::nullopt;
  return key;
}

Receipt Shard::Send(std::string_view id, Message message) {
  const Guard guard(*this);
  if (narrow_ || route() == Route::kClosed) [[unlikely]] {
    if (Residents::Current() == nullptr) return Hold(id, std::move(message));
    context_->entity_asks.fetch_add(message.is_ask(),
                                    std::memory_order_relaxed);
    if (senders_in_buffer_.contains(CurrentActor().recipient())) {
      return Hold(id, std::move(message));
    }
  }
  return Pass(id, std::move(message));
}

Receipt Shard::Receive(const Key& key, Message message) {
  const Guard guard(*this);
  if (residents_ && key.view >= start_view_) {
    return residents_->Deliver(key.id, std::move(message));
  }
  return context_->Refuse(key.id, std::move(message),
                          DeadLetterReason::kUnreachable,
                          "its shard changed owner while it was under way");
}

Receipt Shard::Pass(std::string_view id, Message message) {
  switch (route()) {
    case Route::kLocal:
      if (!residents_) break;
      return residents_->Deliver(id, std::move(message));
    case Route::kRemote:
      return Forward(id, std::move(message));
    case Route::kClosed:
      return Hold(id, std::move(message));
    case Route::kRefused:
      break;
  }
  return context_->Refuse(
      id, std::move(message), DeadLetterReason::kUnreachable,
      "this node is shutting down, and the entity's shard has no home");
}

Receipt Shard::Forward(std::string_view id, Message message) {
  char key[kMaxEntityIdBytes + 1 + kMostViewDigits];
  char* end = key + id.copy(key, kMaxEntityIdBytes);
  *end++ = kViewMark;
  end = std::to_chars(end, std::end(key), route_view_).ptr;
  used_ = true;
  return channel_.Send({key, end}, std::move(message));
}

Receipt Shard::Hold(std::string_view id, Message message) {
  const Residents* home = Residents::Current();
  // An entity's tell may also come on another thread, as through a topic.
  const Recipient* const sender = home != nullptr ? CurrentActor().recipient()
                                  : message.is_ask()
                                      ? nullptr
                                      : message.sender().recipient();
  // An entity whose own shard is moving cannot finish while its ask waits
  // here. So the ask goes in, unless it would overtake that entity's mail.
  if (home != nullptr && residents_ && message.is_ask() &&
      home->shard().route() == Route::kClosed &&
      !senders_in_buffer_.contains(sender)) {
    return residents_->Deliver(id, std::move(message));
  }

  const size_t limit = context_->type.options.buffer_limit;
  const size_t ahead =
      context_->buffered.fetch_add(1, std::memory_order_relaxed);
  if (message.refusable() &&
      (ahead >= limit ||
       context_->system->OverBudget(
           ahead * message.type().weight(message.envelope())))) {
    context_->buffered.fetch_sub(1, std::memory_order_relaxed);
    return context_->Refuse(
        id, std::move(message), DeadLetterReason::kOverflow,
        absl::StrCat("its shard is moving or has no home, and ", ahead,
                     " messages already wait on this node"));
  }
  const Instant expiry = ExpiryOf(message, *context_->system);
  if (expiry < next_expiry_) context_->ExpireBy(next_expiry_ = expiry);
  senders_in_buffer_.insert(sender);
  buffer_.push_back(
      {std::string(id), std::move(message), expiry, home != nullptr, sender});
  return Receipt::Congested(ahead * kLoadWhenFull / limit);
}

void Shard::ExpireAsks(Instant now) {
  const Guard guard(*this);
  if (now >= next_expiry_) {
    next_expiry_ = Instant::max();
    for (auto& [id, message, expiry, from_entity, sender] : buffer_) {
      if (expiry > now) {
        next_expiry_ = std::min(next_expiry_, expiry);
      } else {
        context_->Refuse(id, std::move(message), DeadLetterReason::kUnreachable,
                         "its shard had no home within reach, or was held for "
                         "a move, for as long as the ask could wait");
      }
    }
    context_->buffered -= std::erase_if(
        buffer_, [](const Waiting& waiting) { return !waiting.message; });
  }
  context_->ExpireBy(next_expiry_);
}

void Shard::Redefine(const EntityType& type) {
  const Guard guard(*this);
  context_->type.props = type.props;
  context_->type.options.buffer_limit = type.options.buffer_limit;
  context_->type.options.stored_as = type.options.stored_as;
}

void Shard::Requeue(const std::string& id, std::vector<Message> mail) {
  if (mail.empty()) return;
  context_->buffered.fetch_add(mail.size(), std::memory_order_relaxed);
  for (Message& message : mail) requeued_.push_back({id, std::move(message)});
}

void Shard::Open(Route route) {
  route_.store(route, std::memory_order_relaxed);
  const size_t before = requeued_.size() + buffer_.size();
  const auto flush = [&](Waiting& waiting) {
    // It was accepted, so the burst must not overflow the connection.
    if (route == Route::kRemote) waiting.message.MarkEssential();
    Pass(waiting.id, std::move(waiting.message));
  };
  for (Waiting& waiting : std::exchange(requeued_, {})) flush(waiting);
  senders_in_buffer_.clear();
  for (Waiting& waiting : std::exchange(buffer_, {})) {
    if (narrow_ &&
        (!waiting.from_entity || senders_in_buffer_.contains(waiting.sender))) {
      senders_in_buffer_.insert(waiting.sender);
      buffer_.push_back(std::move(waiting));
    } else {
      flush(waiting);
    }
  }
  context_->buffered.fetch_sub(before - buffer_.size(),
                               std::memory_order_relaxed);
  if (buffer_.empty()) next_expiry_ = Instant::max();
}

void Shard::OpenRemote(Channel channel, uint64_t view) {
  const Guard guard(*this);
  channel_ = std::move(channel);
  route_view_ = view;
  Open(Route::kRemote);
}

void Shard::OpenLocal() {
  const Guard guard(*this);
  Open(Route::kLocal);
}

void Shard::SetNarrow(bool narrow) {
  const Guard guard(*this);
  narrow_ = narrow;
}

void Shard::Close() {
  const Guard guard(*this);
  narrow_ = false;
  route_.store(Route::kClosed, std::memory_order_relaxed);
  channel_ = {};
}

void Shard::Refuse() {
  const Guard guard(*this);
  Open(Route::kRefused);
}

bool Shard::TakeUsed() {
  const Guard guard(*this);
  return std::exchange(used_, false);
}

bool Shard::CanStart() {
  const Guard guard(*this);
  if (discarded_ && discarded_->size() == 0) discarded_ = {};
  return !discarded_;
}

void Shard::Start(RefPtr<Residents> residents, SavedStates states,
                  uint64_t view) {
  const Guard guard(*this);
  start_view_ = view;
  ++context_->hosted;
  context_->Count(Event::kShardStarted);
  residents_ = std::move(residents);
  residents_->Restore(std::move(states));
}

void Shard::Drain() {
  const Guard guard(*this);
  residents_->Drain();
}

void Shard::Resume() {
  const Guard guard(*this);
  context_->Count(Event::kMoveCalledOff);
  residents_->Resume();
}

std::optional<SavedStates> Shard::GiveUp() {
  const Guard guard(*this);
  if (!residents_->drained()) return std::nullopt;
  --context_->hosted;
  context_->Count(Event::kShardReleased);
  return std::exchange(residents_, {})->HandOver();
}

void Shard::Discard() {
  const Guard guard(*this);
  if (!residents_) return;
  --context_->hosted;
  residents_->Discard();
  discarded_ = std::exchange(residents_, {});
}

void Shard::Shutdown() {
  Close();
  Discard();
  const Guard guard(*this);
  discarded_ = {};
  Open(Route::kRefused);
}

}  // namespace troupe::sharding
