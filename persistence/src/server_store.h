#ifndef TROUPE_PERSISTENCE_SRC_SERVER_STORE_H_
#define TROUPE_PERSISTENCE_SRC_SERVER_STORE_H_

// What the stores that talk to a server have in common.

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/persistence/store.h"

namespace troupe::persistence {

// How long a server may be silent before the call fails.
inline constexpr std::chrono::seconds kServerTimeout(5);

// A part of a write other than its events, as a row for the server to apply.
struct Change {
  // The servers' scripts know these numbers, and apply them in this order.
  enum Kind {
    kTag = 1,              // sequence, key
    kSnapshot = 2,         // sequence, bytes
    kDeleteEvents = 3,     // sequence
    kDeleteSnapshots = 4,  // sequence
    kPutEntry = 5,         // key, bytes
    kDeleteEntry = 6,      // key
  };

  Kind kind;
  uint32_t write;  // Counts from 1.
  uint64_t sequence = 0;
  std::string_view key;
  std::string_view bytes;
};

// The result refers to `writes`.
std::vector<Change> ChangesOf(std::span<const StoreWrite> writes);

// Lets a server check each fence once for a batch.
struct BatchFences {
  explicit BatchFences(std::span<const StoreWrite> writes);

  std::vector<const Fence*> distinct;
  // For each write, its place in `distinct` from 1, or 0 if it has no fence.
  std::vector<uint32_t> places;
};

// The bytes of events, and of entries, that each of `reads` reads may get.
size_t ReadShare(size_t reads);

// Cuts a caller's limit on items to what a server handles in a moment.
size_t PageSize(size_t limit);

// Adds to a list of settings that let a server lose what it has acknowledged.
void AddUnsafeSetting(std::string& faults, std::string_view setting,
                      std::string_view value, std::string_view remedy);
// OK if that list is empty.
absl::Status RefuseUnsafe(std::string_view server, std::string_view faults);

absl::Status UnknownLayout(std::string_view server, std::string_view layout);

template <class Integer>
void AppendBigEndian(std::string& out, Integer value) {
  char bytes[sizeof(Integer)];
  for (size_t i = 0; i < sizeof(bytes); ++i) {
    bytes[i] = static_cast<char>(value >> 8 * (sizeof(bytes) - 1 - i));
  }
  out.append(bytes, sizeof(bytes));
}

// Removes it from the front of `in`. Gives 0 if that is too short.
template <class Unsigned>
Unsigned TakeBigEndian(std::string_view& in) {
  if (in.size() < sizeof(Unsigned)) return 0;
  Unsigned value = 0;
  for (size_t i = 0; i < sizeof(Unsigned); ++i) {
    value = value << 8 | static_cast<uint8_t>(in[i]);
  }
  in.remove_prefix(sizeof(Unsigned));
  return value;
}

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_SERVER_STORE_H_
