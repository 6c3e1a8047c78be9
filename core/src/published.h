#ifndef TROUPE_CORE_SRC_PUBLISHED_H_
#define TROUPE_CORE_SRC_PUBLISHED_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"

namespace troupe::internal {

// A value that many threads read without waiting, and one thread at a time
// replaces.
//
// There are two sides. The one addition by which a reader enters also tells it
// which side is current, so the writer knows exactly how many entered the old
// side, and waits for as many to leave it.
template <class T>
class Published {
 public:
  // Gives `read` the value, and how many readings began before this one.
  template <class Function>
  [[gnu::always_inline]] auto Read(Function read) {
    const uint64_t entry = entered_.fetch_add(kStep, std::memory_order_acquire);
    // A branch, so that loads from the side need not wait for the addition.
    return entry % 2 == 0 ? ReadSide<0>(read, entry) : ReadSide<1>(read, entry);
  }

  // Returns once nobody reads the old value. Not to be called while reading.
  void Replace(T value) {
    const uint64_t old = entered_.load(std::memory_order_relaxed) % 2;
    sides_[1 - old] = std::move(value);
    const uint64_t entered =
        entered_.fetch_xor(1, std::memory_order_release) - old;
    due_[old] += entered - std::exchange(entered_before_, entered);
    while (left_[old].load(std::memory_order_acquire) != due_[old])
      std::this_thread::yield();
    sides_[old] = T();
  }

 private:
  static constexpr uint64_t kStep = 2;

  template <int side, class Function>
  [[gnu::always_inline]] auto ReadSide(Function& read, uint64_t entry) {
    const absl::Cleanup leave = [this] {
      left_[side].fetch_add(kStep, std::memory_order_release);
    };
    return read(std::as_const(sides_[side]), entry / kStep);
  }

  std::atomic<uint64_t> entered_ = 0;  // Its lowest bit is the current side.
  std::array<std::atomic<uint64_t>, 2> left_ = {};
  // For the writer.
  std::array<uint64_t, 2> due_ = {};
  uint64_t entered_before_ = 0;
  // Keeps what readers only read off the line that they write.
  [[maybe_unused]] char gap_[64];
  std::array<T, 2> sides_;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_PUBLISHED_H_
