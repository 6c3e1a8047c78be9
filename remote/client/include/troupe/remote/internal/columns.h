// How both ends of a session check the columns of a batch.
#ifndef TROUPE_REMOTE_INTERNAL_COLUMNS_H_
#define TROUPE_REMOTE_INTERNAL_COLUMNS_H_

#include <algorithm>
#include <cstdint>
#include <numeric>

namespace troupe::client_internal {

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

#endif  // TROUPE_REMOTE_INTERNAL_COLUMNS_H_
