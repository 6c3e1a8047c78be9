#ifndef TROUPE_CORE_INTERNAL_MESSAGE_QUEUE_H_
#define TROUPE_CORE_INTERNAL_MESSAGE_QUEUE_H_

#include <cstddef>
#include <utility>

#include "troupe/core/message.h"

namespace troupe {

// A first-in, first-out queue that links messages and allocates nothing. Not
// thread-safe.
class MessageQueue {
 public:
  MessageQueue() = default;
  MessageQueue(MessageQueue&& other) noexcept { Prepend(std::move(other)); }
  MessageQueue& operator=(MessageQueue other) noexcept {
    std::swap(first_, other.first_);
    std::swap(last_, other.last_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~MessageQueue() {
    while (Pop()) {
    }
  }

  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }

  void Push(Message message) {
    internal::Envelope* added = message.Release();
    if (size_++ == 0) {
      first_ = added;
    } else {
      last_->next.store(added, std::memory_order_relaxed);
    }
    last_ = added;
  }

  // Gives an empty message if there is none.
  Message Pop() {
    if (size_ == 0) return Message();
    --size_;
    internal::Envelope* taken = first_;
    first_ = static_cast<internal::Envelope*>(
        taken->next.load(std::memory_order_relaxed));
    taken->next.store(nullptr, std::memory_order_relaxed);
    return Message(taken);
  }

  // Moves all of `front` ahead of what is here.
  void Prepend(MessageQueue&& front) {
    if (front.empty()) return;
    if (empty()) {
      last_ = front.last_;
    } else {
      front.last_->next.store(first_, std::memory_order_relaxed);
    }
    first_ = front.first_;
    size_ += std::exchange(front.size_, 0);
  }

 private:
  internal::Envelope* first_ = nullptr;
  internal::Envelope* last_ = nullptr;
  size_t size_ = 0;
};

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_MESSAGE_QUEUE_H_
