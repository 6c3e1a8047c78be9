// The part of a router that runs on the sender's thread.
#include "core/src/router.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/src/cell.h"
#include "core/src/fan_out.h"
#include "core/src/random.h"

namespace troupe::internal {
namespace {

// Ends the recursion of a group that is among its own routees.
constexpr int kMostNestedRouters = 8;
constinit thread_local int nested_routers = 0;

struct Nesting {
  Nesting() { ++nested_routers; }
  ~Nesting() { --nested_routers; }
};

}  // namespace

Receipt Router::Route(Envelope* envelope) {
  const Nesting nesting;
  if (envelope->type->builtin || nested_routers > kMostNestedRouters ||
      state_.load(std::memory_order_acquire) != State::kOpen) [[unlikely]] {
    return RouteUnusual(Message(envelope));
  }
  if (options_.strategy != Routing::kRoundRobin || options_.resizer)
    return Choose(Message(envelope), nullptr);
  const Reading table(table_);
  if (table->empty()) [[unlikely]]
    return Unroutable(Message(envelope));
  return SendTo(table->InTurn(table.number() -
                              skipped_turns_.load(std::memory_order_relaxed)),
                Message(envelope));
}

Receipt Router::RouteUnusual(Message message) {
  while (state_.load(std::memory_order_acquire) == State::kStarting)
    std::this_thread::yield();
  if (nested_routers > kMostNestedRouters) {
    return RefuseAt(*cell_, std::move(message), DeadLetterReason::kInvalid,
                    absl::StrCat("it has passed through ", kMostNestedRouters,
                                 " routers: is one its own routee?"));
  }
  if (state_ == State::kClosed) return Unroutable(std::move(message));
  if (!message.type().builtin) return Choose(std::move(message), nullptr);
  if (Routed* routed = message.As<Routed>()) {
    Message inner = std::move(routed->message);
    inner.set_sender(message.sender());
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
  const Reading table(table_);
  const uint32_t turn =
      table.number() - skipped_turns_.load(std::memory_order_relaxed);
  if (options_.resizer &&
      (table->empty() ||
       (turn + 1) % options_.resizer->messages_per_resize == 0)) {
    RequestReview();
  }
  if (table->empty()) return Unroutable(std::move(message));
  switch (options_.strategy) {
    case Routing::kNone:
    case Routing::kRoundRobin:
      return SendTo(table->InTurn(turn), std::move(message));
    case Routing::kRandom:
      return SendTo(table->InTurn(ThreadRandom()()), std::move(message));
    case Routing::kSmallestMailbox:
      return SendTo(table->LeastLoaded(turn), std::move(message));
    case Routing::kBalancing:
      return shared_->Push(std::move(message));
    case Routing::kConsistentHash:
      return SendByKey(*table, std::move(message), key);
    case Routing::kBroadcast:
      return SendToAll(*cell_, table->Targets(), std::move(message));
    case Routing::kScatterGather:
      return AskInTurn(*cell_, table->Targets(), std::move(message),
                       options_.within, Duration::zero());
    case Routing::kTailChopping:
      break;
  }
  std::vector<AnyRef> targets = table->Targets();
  std::ranges::shuffle(targets, ThreadRandom());
  return AskInTurn(*cell_, std::move(targets), std::move(message),
                   options_.within, options_.interval);
}

[[gnu::always_inline]] inline Receipt Router::SendTo(const Routee& routee,
                                                     Message message) {
  if (routee.is_child)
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
  if (shared_ && message.Is<PoisonPill>())
    return RouteUnusual(std::move(message));
  const Reading table(table_);
  skipped_turns_.fetch_add(1, std::memory_order_relaxed);
  if (table->empty()) return Unroutable(std::move(message));
  return SendToAll(*cell_, table->Targets(), std::move(message));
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
