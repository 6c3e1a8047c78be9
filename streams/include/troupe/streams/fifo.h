#ifndef TROUPE_STREAMS_FIFO_H_
#define TROUPE_STREAMS_FIFO_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <new>
#include <utility>

namespace troupe::streams {

// A queue in one block of memory, in which stages hand elements on. T need only
// be move-constructible.
template <class T>
class Fifo {
 public:
  // Pushes up to `most` elements with no check for room, so that a loop keeps
  // its place in a register. Nothing else may use the queue meanwhile.
  class Appender {
   public:
    Appender(Fifo& fifo, size_t most) : fifo_(fifo) {
      fifo.Reserve(most);
      tail_ = fifo.tail_;
    }
    Appender(const Appender&) = delete;
    ~Appender() { fifo_.tail_ = tail_; }

    template <class U>
    void Push(U&& element) {
      ::new (static_cast<void*>(tail_)) T(std::forward<U>(element));
      ++tail_;
    }

    // Spares the element a move.
    template <class Make>
    void PushResultOf(Make&& make) {
      ::new (static_cast<void*>(tail_)) T(make());
      ++tail_;
    }

   private:
    Fifo& fifo_;
    T* tail_;
  };

  Fifo() = default;
  Fifo(Fifo&& other) noexcept { Swap(other); }
  ~Fifo() {
    Clear();
    if (block_ != nullptr) std::allocator<T>().deallocate(block_, capacity_);
  }

  size_t size() const { return static_cast<size_t>(tail_ - head_); }
  bool empty() const { return head_ == tail_; }
  T& operator[](size_t index) { return head_[index]; }

  void Push(T element) { Appender(*this, 1).Push(std::move(element)); }
  T Pop() {
    T element(std::move(*head_));
    std::destroy_at(head_++);
    return element;
  }
  void DropNewest() { std::destroy_at(--tail_); }
  void Clear() {
    std::destroy(head_, tail_);
    head_ = tail_ = block_;
  }

  // Removes the oldest `count` elements, and calls `each(T&&)` on them until it
  // returns false. One for which it throws is gone too.
  template <class Each>
  bool Consume(size_t count, Each&& each) {
    struct Cursor {
      ~Cursor() { home = at; }
      T*& home;
      T* at;
    } cursor{head_, head_};
    struct Used {
      ~Used() { std::destroy_at(element); }
      T* element;
    };
    for (T* const end = head_ + count; cursor.at != end;) {
      const Used used{cursor.at++};
      if (!each(std::move(*used.element))) return false;
    }
    return true;
  }

  // Moves the oldest `most` elements, or all that there are.
  void MoveTo(Fifo& other, size_t most) {
    if (most >= size() && other.empty()) return Swap(other);
    const size_t count = std::min(most, size());
    other.Reserve(count);
    Relocate(count, other);
  }

 private:
  void Reserve(size_t more) {
    if (static_cast<size_t>(block_ + capacity_ - tail_) < more) Grow(more);
  }

  [[gnu::noinline]] void Grow(size_t more) {
    if (empty() && more <= capacity_) return Clear();
    Fifo larger;
    larger.capacity_ = std::max<size_t>(2 * size() + more, 4);
    larger.block_ = std::allocator<T>().allocate(larger.capacity_);
    larger.head_ = larger.tail_ = larger.block_;
    Relocate(size(), larger);
    Swap(larger);
  }

  void Relocate(size_t count, Fifo& other) {
    other.tail_ = std::uninitialized_move(head_, head_ + count, other.tail_);
    head_ = std::destroy_n(head_, count);
  }

  void Swap(Fifo& other) {
    std::swap(block_, other.block_);
    std::swap(capacity_, other.capacity_);
    std::swap(head_, other.head_);
    std::swap(tail_, other.tail_);
  }

  T* block_ = nullptr;
  size_t capacity_ = 0;
  T* head_ = nullptr;
  T* tail_ = nullptr;
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_FIFO_H_
