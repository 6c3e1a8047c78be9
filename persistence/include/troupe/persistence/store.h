// What a database must do to hold a journal. Checksums, formats, group commit,
// reconnecting and unknown outcomes are the Journal's business, not a store's.
#ifndef TROUPE_PERSISTENCE_STORE_H_
#define TROUPE_PERSISTENCE_STORE_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"

namespace troupe {

// Sequence numbers, epochs, offsets and marks never exceed this.
inline constexpr uint64_t kMaxSequence = std::numeric_limits<int64_t>::max();

// Bounds a type with its id, a fence's name, a tag, and an entry's key.
inline constexpr size_t kMaxStoreNameBytes = 2048;

// Names the history of one actor. Here and below, every string is arbitrary
// bytes, NUL included, and order is bytewise.
struct StreamId {
  std::string type;
  std::string id;

  friend bool operator==(const StreamId&, const StreamId&) = default;
};

// The right to write, until `name` is claimed again. An empty name is no fence.
struct Fence {
  std::string name;
  uint64_t epoch = 0;
};

// Which store this is, and how far it has come.
struct StoreMark {
  std::string identity;  // Random text, made when an empty store is opened.
  uint64_t commits = 0;  // Rises at least with each write applied.
};

// An event or a snapshot. A stream's events count from 1 with no gaps.
struct StoreRecord {
  uint64_t sequence = 0;
  std::string bytes;
};

// A row of the small sorted table that each stream has beside its events.
struct StoreEntry {
  std::string key;
  std::string bytes;
};

// An atomic change to one stream. Its parts apply in the order of the fields.
struct StoreWrite {
  struct Event {
    std::string bytes;
    std::vector<std::string> tags;  // No two alike.
  };

  StreamId stream;
  Fence fence;
  // The stream's highest sequence number, which is 0 before its first event.
  // Only a write with no events may leave it out, and is then not checked.
  std::optional<uint64_t> expected;

  std::vector<Event> events;
  std::optional<StoreRecord> snapshot;  // Replaces one of that number.
  // Inclusive. Events go with their tags, and the highest number stays.
  uint64_t delete_events_through = 0;
  uint64_t delete_snapshots_through = 0;
  // No key is named twice in these two.
  std::vector<StoreEntry> put_entries;
  std::vector<std::string> delete_entries;
};

enum class WriteVerdict : uint8_t {
  kApplied,
  kFenced,    // Its epoch is not the latest one issued. Checked first.
  kConflict,  // `expected` is not the highest sequence number.
};

struct CommitResult {
  std::vector<WriteVerdict> verdicts;  // One for each write.
  uint64_t commits = 0;                // StoreMark::commits, afterwards.
};

struct StoreRead {
  StreamId stream;

  // Unless 0, gets the newest snapshot that is numbered at most this.
  uint64_t snapshot_through = 0;
  // Gets the first `max_events` events that follow both `after` and the
  // snapshot that was found.
  uint64_t after = 0;
  size_t max_events = 0;
  // Gets the first `max_entries` entries whose key is at least `first_key`.
  std::string first_key;
  size_t max_entries = 0;
};

// One stream at one moment. A store may give fewer events or entries than were
// asked for, to bound their bytes, but gives at least one if there is one.
struct StoreContent {
  uint64_t highest = 0;
  std::optional<StoreRecord> snapshot;
  std::vector<StoreRecord> events;
  std::vector<StoreEntry> entries;
};

// Offsets are above 0, may have gaps, are never used twice, and rise in the
// order of commits: once a reader has seen one, no lower one ever appears.
struct ListedStream {
  uint64_t offset = 0;  // Given when the stream gets its first event.
  StreamId stream;
};

struct TaggedRecord {
  uint64_t offset = 0;
  StreamId stream;
  StoreRecord event;
};

// One connection. Its calls block, and one thread at a time makes them. After
// an error it is destroyed and another is made, so it need not reconnect. No
// call waits more than a few seconds for a silent server, and no error holds a
// password.
class JournalStore {
 public:
  virtual ~JournalStore() = default;

  // The mark as it is now. Its identity is empty if the store was wiped.
  virtual absl::StatusOr<StoreMark> Mark() = 0;

  // Durably issues the next epoch, from 1, for each of these distinct names.
  virtual absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) = 0;

  // Applies each write whose checks pass, atomically with them, and returns
  // once all are on disk. No two are for one stream.
  //
  // Two errors promise that nothing was applied: ResourceExhausted, for a full
  // store, and that of CheckMark, which is tested atomically with the writes.
  // After any other, each write may or may not have been applied.
  virtual absl::StatusOr<CommitResult> Commit(
      const StoreMark& seen, std::span<const StoreWrite> writes) = 0;

  // Answers many reads in few round trips, or fails as CheckMark does. An
  // unknown stream is empty.
  virtual absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) = 0;

  // These give up to `limit` items with offsets above `after`, in order, and at
  // least one if there is one.
  virtual absl::StatusOr<std::vector<ListedStream>> ReadStreams(
      uint64_t after, size_t limit) = 0;
  virtual absl::StatusOr<std::vector<TaggedRecord>> ReadTag(
      std::string_view tag, uint64_t after, size_t limit) = 0;

  // The types of the streams that ever had an event, sorted.
  virtual absl::StatusOr<std::vector<std::string>> ReadTypes() = 0;
};

// Makes a connection, on any thread, and sets up an empty store. It fails with
// FailedPrecondition, naming the setting, if the store could lose what it has
// acknowledged or has a newer layout, and with Unavailable if it is out of
// reach.
using StoreConnector =
    std::function<absl::StatusOr<std::unique_ptr<JournalStore>>()>;

// DataLoss if the store is not the one that was `seen`, or has gone backwards.
absl::Status CheckMark(const StoreMark& seen, const StoreMark& now);

// For StoreMark::identity.
std::string NewStoreIdentity();

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_STORE_H_
