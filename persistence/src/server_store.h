#ifndef TROUPE_PERSISTENCE_SRC_SERVER_STORE_H_
#define TROUPE_PERSISTENCE_SRC_SERVER_STORE_H_

// What the stores that talk to a server have in common.

#include <chrono>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "troupe/core/time.h"
#include "troupe/persistence/store.h"

namespace troupe::persistence {

// How long a server may be silent before the call fails.
inline constexpr std::chrono::seconds kServerTimeout(5);

// A server need not note the size of an event that is no larger.
inline constexpr size_t kSmallEventBytes = 1024;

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

// One commit, laid out for a server. It refers to the caller's writes.
struct Batch {
  // Only adds small events to a stream that this connection wrote last, under
  // the same fence.
  struct Sequel {
    const StoreWrite* write;
    uint64_t handle;  // As the server gave it for that stream.
  };

  // Writes that need every check, and what belongs to them.
  std::vector<const StoreWrite*> writes;
  std::vector<Change> changes;
  std::vector<const Fence*> fences;  // No two alike.
  // For each write, its place in `fences` from 1, or 0 if it has no fence.
  std::vector<uint32_t> fence_places;

  std::vector<Sequel> sequels;
  // The server counts claims and deletions of events as upsets. If this is
  // not its count, the batch is stale.
  std::optional<uint64_t> upsets;
};

struct BatchResult {
  // Nothing was applied, because the count of upsets differs or a sequel's
  // place is taken. The other fields then mean nothing.
  bool stale = false;
  uint64_t commits = 0;
  uint64_t upsets = 0;
  // One of each for each of Batch::writes.
  std::vector<WriteVerdict> verdicts;
  std::vector<uint64_t> handles;
};

// Spares a server most of the work of a commit, which is looking up fences and
// rewriting heads. While there has been no upset, a fence that held still
// holds. So for a sequel the server need only notice a rival's event and add
// the sequel's own, and heads may lag behind the events. They catch up each
// second, which lets a reader notice that a last event is gone.
class ServerStore : public JournalStore {
 public:
  absl::StatusOr<StoreMark> Mark() final;
  absl::StatusOr<CommitResult> Commit(const StoreMark& seen,
                                      std::span<const StoreWrite> writes) final;

 protected:
  // Brings the heads up to date, and forgets all streams. Call it in the
  // destructor.
  absl::Status Settle();

 private:
  struct Known {
    Fence fence;
    uint64_t highest = 0;
    uint64_t handle = 0;
    bool head_lags = false;
  };

  struct HashStream {
    size_t operator()(const StreamId& stream) const;
  };

  virtual absl::StatusOr<StoreMark> ReadMark() = 0;
  // As Commit. Each write that is applied also brings its head up to date.
  virtual absl::StatusOr<BatchResult> Send(const StoreMark& seen,
                                           const Batch& batch) = 0;

  // Null unless `write` is a sequel.
  Known* Preceding(const StoreWrite& write);
  void Learn(const StoreWrite& write, WriteVerdict verdict, uint64_t handle);

  absl::flat_hash_map<StreamId, Known, HashStream> known_;
  StoreMark seen_;
  uint64_t upsets_ = 0;
  Instant learn_from_;
  Instant settle_at_;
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
