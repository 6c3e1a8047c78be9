#ifndef TROUPE_CORE_SRC_PRIORITY_QUEUE_H_
#define TROUPE_CORE_SRC_PRIORITY_QUEUE_H_

#include <map>
#include <utility>

#include "troupe/core/internal/message_queue.h"

namespace troupe::internal {

// Gives the lowest priority first, and ties in their order. Not thread-safe.
class PriorityQueue {
 public:
  void Push(int priority, Message message) {
    levels_[priority].Push(std::move(message));
  }

  // Gives an empty message if there is none.
  Message Pop() {
    while (!levels_.empty()) {
      const auto first = levels_.begin();
      if (Message next = first->second.Pop()) return next;
      // The last level stays, so a lone priority allocates only once.
      if (levels_.size() == 1) break;
      levels_.erase(first);
    }
    return Message();
  }

 private:
  std::map<int, MessageQueue> levels_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_PRIORITY_QUEUE_H_
