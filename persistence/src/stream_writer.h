#ifndef TROUPE_PERSISTENCE_SRC_STREAM_WRITER_H_
#define TROUPE_PERSISTENCE_SRC_STREAM_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "persistence/src/engine.h"
#include "persistence/src/record.h"

namespace troupe::persistence {

// What to do to a stream. Its records are Framed, and not yet sealed.
struct StreamChange {
  std::vector<StoreWrite::Event> events;
  std::optional<StoreRecord> snapshot;
  // The last event always stays, as the proof of who wrote it.
  uint64_t delete_events_through = 0;
  uint64_t delete_snapshots_through = 0;
  std::map<std::string, std::optional<std::string>> entries;
};

// Stores one owner's changes to one stream, in order. One write is in flight,
// and the changes that come meanwhile are merged into the next. After a failure
// it stores nothing more. Thread-safe.
class StreamWriter : public std::enable_shared_from_this<StreamWriter> {
 public:
  StreamWriter(std::shared_ptr<Engine> engine, StreamId stream, Fence fence,
               uint64_t highest);

  const StreamId& stream() const { return stream_; }
  const Fence& fence() const { return fence_; }
  const Sealer& sealer() const { return sealer_; }
  // For EventRecord::writer.
  uint64_t token() const { return token_; }

  void Add(StreamChange change);

  // Calls `done` once all that was added is stored or has failed, perhaps now.
  // Callbacks run in order.
  void WhenStored(WriteCallback done);
  Future<Done> Stored();

  // A write's error, as its command's asker should see it. Unless it was that
  // command's `only_write`, others may stand.
  absl::Status Explain(const absl::Status& error, bool only_write) const;

  struct State {
    bool busy;  // Also while callbacks run, so that nothing overtakes them.
    bool full;  // Enough waits that the owner should.
    absl::Status failure;
  };
  State state() const;

 private:
  StoreWrite Prepare(StreamChange change) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void Send(StoreWrite write);
  void OnWritten(const absl::Status& status);

  const std::shared_ptr<Engine> engine_;
  const StreamId stream_;
  const Fence fence_;
  const Sealer sealer_;
  const uint64_t token_;

  mutable Mutex mutex_;
  uint64_t highest_ ABSL_GUARDED_BY(mutex_);  // With the write in flight.
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
  absl::Status failure_ ABSL_GUARDED_BY(mutex_);
  std::vector<WriteCallback> callbacks_ ABSL_GUARDED_BY(mutex_);

  struct Next {
    StreamChange change;
    size_t bytes = 0;
    std::vector<WriteCallback> callbacks;
  };
  std::unique_ptr<Next> next_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_STREAM_WRITER_H_
