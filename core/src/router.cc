// The part of a router that runs on the sender's thread.
#include "core/src/router.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "core/src/cell.h"
#include "core/src/fan_out.h"
#include "troupe/core/internal/random.h"

namespace troupe::internal {
namespace {

constexpr char kTooDeep[] =
    "it has passed through too many routers: is one its own routee?";

// Ends the recursion of a group that is among its own routees.
class Nesting {
 public:
  Nesting() { ++depth_; }
  ~Nesting() { --depth_; }

  bool TooDeep() const { return depth_ > kDeepest; }

 private:
  static constexpr int kDeepest = 8;
  static constinit inline thread_local int depth_ = 0;
};

}  // namespace

Receipt Router::Route(Envelope* envelope) {
  if (!plain_round_robin_ || envelope->type->builtin ||
      state_.load(std::memory_order_acquire) != State::kOpen) {
    return RouteAny(envelope);
  }
  return table_.Read([&](const RouteeTable& table,
                         uint64_t reading) __attribute__((always_inline)) {
    const uint32_t turn = TurnOf(reading);
    return table.only_children() ? table.ChildInTurn(turn).Accept(envelope)
                                 : ChooseFrom(table, turn, envelope, nullptr);
  });
}

Receipt Router::RouteAny(Envelope* envelope) {
  Message message(envelope);
  while (state_.load(std::memory_order_acquire) == State::kStarting)
    std::this_thread::yield();
  if (state_ == State::kClosed) return Unroutable(std::move(message));
  if (!message.type().builtin) return Choose(std::move(message), nullptr);
  if (Routed* routed = message.As<Routed>()) {
    Message inner = std::move(routed->message);
    inner.InheritFrom(message);
    return routed->key ? Choose(std::move(inner), &*routed->key)
                       : SendToEach(std::move(inner));
  }
  if (message.Is<PoisonPill>()) {
    state_ = State::kClosed;
    const AnyRef sender = message.sender();
    message = Message::Of(Drain{});
    message.set_sender(sender);
  }
  cell_->AcceptOwn(std::move(message));
  return Receipt::Accepted();
}

Receipt Router::Choose(Message message, const std::string* key) {
  return table_.Read([&](const RouteeTable& table, uint64_t reading) {
    return ChooseFrom(table, TurnOf(reading), message.Release(), key);
  });
}

Receipt Router::ChooseFrom(const RouteeTable& table, uint32_t turn,
                           Envelope* envelope, const std::string* key) {
  Message message(envelope);
  const Nesting nesting;
  if (nesting.TooDeep())
    return RefuseAt(*cell_, std::move(message), DeadLetterReason::kInvalid,
                    kTooDeep);

  if (options_.resizer &&
      (table.empty() ||
       (turn + 1) % options_.resizer->messages_per_resize == 0)) {
    met_backlog_.store(
        (shared_ ? shared_->size() : table.DepthOfFirstChild()) > 0,
        std::memory_order_relaxed);
    RequestReview();
  }
  if (table.empty()) return Unroutable(std::move(message));
  switch (options_.strategy) {
    case Routing::kNone:
    case Routing::kRoundRobin:
      return SendTo(table.InTurn(turn), std::move(message));
    case Routing::kRandom:
      return SendTo(table.InTurn(ThreadRandom()()), std::move(message));
    case Routing::kSmallestMailbox:
      return SendTo(table.LeastLoaded(turn), std::move(message));
    case Routing::kBalancing:
      return shared_->Push(std::move(message));
    case Routing::kConsistentHash:
      return SendByKey(table, std::move(message), key);
    case Routing::kBroadcast:
      return SendToAll(*cell_, table.Targets(), std::move(message));
    case Routing::kScatterGather:
      return AskInTurn(*cell_, table.Targets(), std::move(message),
                       options_.within, Duration::zero());
    case Routing::kTailChopping:
      break;
  }
  std::vector<AnyRef> targets = table.Targets();
  std::ranges::shuffle(targets, ThreadRandom());
  return AskInTurn(*cell_, std::move(targets), std::move(message),
                   options_.within, options_.interval);
}

[[gnu::always_inline]] inline Receipt Router::SendTo(const Routee& routee,
                                                     Message message) {
  if (routee.is_child && !routee.is_remote)
    return static_cast<Cell*>(routee.ref.recipient())
        ->Accept(message.Release());
  if (routee.NeedsResolving()) RequestReview();
  return routee.target().Deliver(std::move(message));
}

Receipt Router::SendByKey(const RouteeTable& table, Message message,
                          const std::string* key) {
  std::optional<std::string> found;
  try {
    if (options_.hash_key) found = options_.hash_key(message);
    if (!found && key == nullptr && message.type().hash_key != nullptr)
      found = message.type().hash_key(message.envelope());
  } catch (...) {
    return RefuseAt(
        *cell_, std::move(message), DeadLetterReason::kInvalid,
        "its hash key threw: " + Describe(std::current_exception()));
  }
  if (found) key = &*found;
  if (key != nullptr) return SendTo(table.ForKey(*key), std::move(message));
  return RefuseAt(*cell_, std::move(message), DeadLetterReason::kInvalid,
                  "it has no key: set the router's hash_key, send it in Keyed, "
                  "or give it a HashKey method");
}

Receipt Router::SendToEach(Message message) {
  // A pill in a routee's own mailbox would overtake the shared one.
  if (shared_ && message.Is<PoisonPill>()) return RouteAny(message.Release());
  return table_.Read([&](const RouteeTable& table, uint64_t) {
    skipped_turns_.fetch_add(1, std::memory_order_relaxed);
    return table.empty()
               ? Unroutable(std::move(message))
               : SendToAll(*cell_, table.Targets(), std::move(message));
  });
}

Receipt Router::Unroutable(Message message) {
  if (state_ == State::kClosed) {
    return RefuseAt(*cell_, std::move(message), DeadLetterReason::kStopped,
                    "the router has stopped");
  }
  return RefuseAt(*cell_, std::move(message), DeadLetterReason::kNoRecipient,
                  "the router has no routees");
}

void Router::RequestReview() {
  if (review_requested_.load(std::memory_order_relaxed) ||
      review_requested_.exchange(true)) {
    return;
  }
  cell_->Post([](Cell& self) { self.DispatchAsMail(Message::Of(Review{})); });
}

}  // namespace troupe::internal
