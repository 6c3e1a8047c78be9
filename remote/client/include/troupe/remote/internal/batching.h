// How both ends of a session make their batches.
#ifndef TROUPE_REMOTE_INTERNAL_BATCHING_H_
#define TROUPE_REMOTE_INTERNAL_BATCHING_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <numeric>
#include <string>
#include <tuple>

#include "google/protobuf/message_lite.h"

namespace troupe::client_internal {

// Each write costs as much as a hundred calls. So while many are under way, a
// writer waits a moment for its batch to have this many, or kPlentyBytes.
inline size_t WorthWaitingFor(size_t under_way) {
  constexpr size_t kFew = 32;
  constexpr size_t kPlenty = 200;
  return under_way < kFew ? 0 : std::min(under_way / 2, kPlenty);
}
inline constexpr size_t kPlentyBytes = 256 << 10;

// `bytes` is what message.ByteSizeLong() has given, since it last changed.
inline void AppendMeasured(const google::protobuf::MessageLite& message,
                           size_t bytes, std::string& data) {
  const size_t start = data.size();
  data.resize(start + bytes);
  std::ignore = message.SerializeWithCachedSizesToArray(
      reinterpret_cast<uint8_t*>(data.data() + start));
}

template <class Column>
uint64_t Total(const Column& sizes) {
  return std::accumulate(sizes.begin(), sizes.end(), uint64_t{0});
}

template <class Column>
bool AllBelow(const Column& indexes, uint32_t end) {
  return std::ranges::all_of(indexes,
                             [end](uint32_t index) { return index < end; });
}

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_INTERNAL_BATCHING_H_
