// How both ends of a session make their batches.
#ifndef TROUPE_REMOTE_CLIENT_SRC_BATCHING_H_
#define TROUPE_REMOTE_CLIENT_SRC_BATCHING_H_

#include <algorithm>
#include <chrono>
#include <cstddef>

namespace troupe::client_internal {

// Each write costs as much as dozens of calls. So while many are under way, a
// writer waits for its batch to reach this size, but no longer than LingerFor.
inline int WorthWaitingFor(size_t under_way) {
  constexpr size_t kFew = 32;
  constexpr size_t kPlenty = 400;
  return under_way < kFew ? 0
                          : static_cast<int>(std::min(under_way / 2, kPlenty));
}

inline std::chrono::microseconds LingerFor(size_t wanted) {
  return std::chrono::microseconds(4 * wanted);
}

// Empties a batch. Its memory mostly serves the next, and is freed now and then
// so that large messages do not pin it.
template <class Batch>
void Recycle(Batch& batch) {
  constexpr size_t kLargeBytes = 256 << 10;
  constexpr size_t kFreeAfterBytes = 16 << 20;
  thread_local size_t carried = 0;
  const size_t bytes = batch.ByteSizeLong();
  carried += bytes;
  if (bytes < kLargeBytes && carried < kFreeAfterBytes) return batch.Clear();
  carried = 0;
  Batch().Swap(&batch);
}

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_BATCHING_H_
