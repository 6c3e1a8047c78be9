#include "core/src/shared_mailbox.h"

#include <utility>

#include "core/src/cell.h"
#include "core/src/fan_out.h"

namespace troupe::internal {

Receipt SharedMailbox::Push(Message message) {
  const size_t depth = size();
  if (router_.OverBudget(message, depth))
    return router_.RefuseOverBudget(std::move(message), depth);
  const int priority =
      options_.priority ? router_.PriorityOf(message, options_) : 0;
  bool full = false;
  bool any_idle = false;
  {
    Lock lock(lock_);
    full = options_.capacity > 0 && size() >= options_.capacity &&
           message.refusable();
    any_idle = !idle_.empty();
    if (!full) {
      queue_.Push(priority, std::exchange(message, Message()));
      size_.store(size() + 1, std::memory_order_relaxed);
    }
  }
  if (full) return router_.RefuseFull(std::move(message), options_.capacity);
  if (any_idle) PromptOne();
  return Receipt::Congested(depth / Cell::kCongestedDepth);
}

// An idle routee may since have got mail of its own, so this goes on until it
// has prompted one that is free.
void SharedMailbox::PromptOne() {
  for (bool found_free = false; !found_free;) {
    AnyRef routee;
    {
      Lock lock(lock_);
      if (idle_.empty() || size() == 0) return;
      routee = std::move(idle_.front());
      idle_.pop_front();
    }
    Cell& cell = Cell::Of(routee);
    found_free = !cell.activity().busy;
    Prompt(cell);
  }
}

void SharedMailbox::PromptAll() {
  std::deque<AnyRef> idle;
  {
    Lock lock(lock_);
    idle.swap(idle_);
  }
  for (const AnyRef& routee : idle) Prompt(Cell::Of(routee));
}

void SharedMailbox::AddRoutee(const AnyRef& routee) {
  Prompt(Cell::Of(routee));
}

void SharedMailbox::Prompt(Cell& routee) {
  routee.Post([this](Cell& self) { Pull(self); });
}

void SharedMailbox::Pull(Cell& routee) {
  Message next;
  {
    Lock lock(lock_);
    next = queue_.Pop();
    if (next) {
      size_.store(size() - 1, std::memory_order_relaxed);
    } else if (!draining_) {
      return idle_.push_back(routee.self());
    }
  }
  if (!next) return routee.DispatchAsMail(Message::Of(PoisonPill{}));
  routee.DispatchAsMail(std::move(next));
  Prompt(routee);
}

void SharedMailbox::Drain() {
  {
    Lock lock(lock_);
    draining_ = true;
  }
  PromptAll();
}

void SharedMailbox::Close() {
  PriorityQueue left;
  std::deque<AnyRef> idle;  // Released outside the lock.
  {
    Lock lock(lock_);
    std::swap(left, queue_);
    idle.swap(idle_);
    size_.store(0, std::memory_order_relaxed);
  }
  while (Message message = left.Pop()) {
    RefuseAt(router_, std::move(message), DeadLetterReason::kStopped,
             "the pool has stopped");
  }
}

}  // namespace troupe::internal
