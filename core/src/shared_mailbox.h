#ifndef TROUPE_CORE_SRC_SHARED_MAILBOX_H_
#define TROUPE_CORE_SRC_SHARED_MAILBOX_H_

#include <atomic>
#include <cstddef>
#include <deque>
#include <utility>

#include "core/src/priority_queue.h"
#include "troupe/core/mutex.h"
#include "troupe/core/props.h"

namespace troupe::internal {

class Cell;

// The queue of a balancing pool. Thread-safe.
//
// A routee takes from it by a command in its own mailbox, which posts itself
// again after each message. So one that is busy, suspended or restarting takes
// nothing. A routee that finds the queue empty joins the idle ones, and each
// new message prompts one of those.
class SharedMailbox {
 public:
  // Routees are the router's children, so it outlives their commands.
  SharedMailbox(Cell& router, MailboxOptions options)
      : router_(router), options_(std::move(options)) {}

  Receipt Push(Message message);
  size_t size() const { return size_.load(std::memory_order_relaxed); }

  void AddRoutee(const AnyRef& routee);

  // Prompts every idle routee. One that has stopped may have taken a prompt
  // with it.
  void PromptAll();

  // From now on, a routee stops when it finds the queue empty.
  void Drain();

  // Makes dead letters of what is left, and lets go of the routees.
  void Close();

 private:
  void Prompt(Cell& routee);
  void Pull(Cell& routee);
  void PromptOne();

  Cell& router_;
  const MailboxOptions options_;

  SpinLock lock_;
  PriorityQueue queue_ ABSL_GUARDED_BY(lock_);
  std::deque<AnyRef> idle_ ABSL_GUARDED_BY(lock_);
  bool draining_ ABSL_GUARDED_BY(lock_) = false;
  std::atomic<size_t> size_ = 0;  // Written under the lock.
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_SHARED_MAILBOX_H_
