#ifndef TROUPE_CORE_SRC_PUBLISHED_H_
#define TROUPE_CORE_SRC_PUBLISHED_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace troupe::internal {

// Where a thread shows what it is reading. It has one for each reading that it
// has ever had under way at once, and they pass to another thread when it ends.
struct alignas(64) ReaderSign {
  // The first that this thread is not using, or null.
  static constinit inline thread_local ReaderSign* spare = nullptr;
  static ReaderSign* Take();

  // Returns once each sign has been seen to show something else.
  static void AwaitNoneShowing(const void* subject);

  std::atomic<const void*> subject = nullptr;
  ReaderSign* next_spare = nullptr;
};

// A value that many threads read without waiting, and one thread at a time
// replaces.
//
// There are two sides. A reader puts up its sign, and then one addition tells
// it which side is current. The writer changes sides by the same word, so it
// sees the sign of every reader that has entered the old side.
template <class T>
class Published {
 public:
  // Gives `read` the value, and how many readings began before this one.
  template <class Function>
  [[gnu::always_inline]] auto Read(Function read) {
    ReaderSign* sign = ReaderSign::spare;
    if (sign == nullptr) [[unlikely]]
      sign = ReaderSign::Take();
    ReaderSign::spare = sign->next_spare;
    sign->subject.store(this, std::memory_order_release);
    const absl::Cleanup leave = [sign] {
      sign->subject.store(nullptr, std::memory_order_release);
      sign->next_spare = std::exchange(ReaderSign::spare, sign);
    };
    const uint64_t entry = entered_.fetch_add(kStep, std::memory_order_acq_rel);
    // A branch, so that loads from the side need not wait for the addition.
    if (entry % 2 == 0) return read(std::as_const(sides_[0]), entry / kStep);
    return read(std::as_const(sides_[1]), entry / kStep);
  }

  // Returns once nobody reads the old value. Not to be called while reading.
  void Replace(T value) {
    const uint64_t old = entered_.load(std::memory_order_relaxed) % 2;
    sides_[1 - old] = std::move(value);
    // Nobody can be inside if nobody has ever entered.
    if (entered_.fetch_xor(1, std::memory_order_acq_rel) >= kStep)
      ReaderSign::AwaitNoneShowing(this);
    sides_[old] = T();
  }

 private:
  static constexpr uint64_t kStep = 2;

  std::atomic<uint64_t> entered_ = 0;  // Its lowest bit is the current side.
  // Keeps what readers only read off the line that they write.
  [[maybe_unused]] char gap_[64];
  std::array<T, 2> sides_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_PUBLISHED_H_
