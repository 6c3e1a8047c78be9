#ifndef TROUPE_PERSISTENCE_SRC_REPLAY_H_
#define TROUPE_PERSISTENCE_SRC_REPLAY_H_

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "persistence/src/engine.h"
#include "troupe/core/task.h"

namespace troupe::persistence {

// A state to rebuild, which starts out empty.
struct ReplayTarget {
  // Null if it takes no snapshots.
  google::protobuf::Message* snapshot_state;
  uint32_t snapshot_version;
  // Whether the first event that is left may stand for all before it.
  bool events_replace;
  std::function<absl::Status(std::string_view type, const std::string& payload)>
      apply;
};

struct Replayed {
  uint64_t highest = 0;   // Of the stream.
  uint64_t snapshot = 0;  // The one that was used.
};

// Applies the newest snapshot that is usable, then every later event up to
// `through`, in constant memory. It fails rather than leave one out.
Task<absl::StatusOr<Replayed>> Replay(Engine& engine, const StreamId& stream,
                                      const ReplayTarget& target,
                                      uint64_t through);

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_REPLAY_H_
