#ifndef TROUPE_PERSISTENCE_CONFORMANCE_SRC_MODEL_H_
#define TROUPE_PERSISTENCE_CONFORMANCE_SRC_MODEL_H_

#include <map>
#include <string>
#include <utility>
#include <vector>

#include "troupe/persistence/store.h"

namespace troupe::conformance {

// What store.h asks of a store, in the plainest form.
class Model {
 public:
  uint64_t Claim(const std::string& fence) { return ++epochs_[fence]; }
  uint64_t Epoch(const std::string& fence) { return epochs_[fence]; }
  uint64_t Highest(const StreamId& stream) { return Of(stream).highest; }

  WriteVerdict Apply(const StoreWrite& write);
  StoreContent Read(const StoreRead& read);
  // In order within each stream. Offsets are left at 0.
  std::vector<TaggedRecord> Tagged(const std::string& tag) const;
  std::vector<StreamId> Streams() const;

 private:
  struct Stream {
    uint64_t highest = 0;
    std::map<uint64_t, StoreWrite::Event> events;
    std::map<uint64_t, std::string> snapshots;
    std::map<std::string, std::string> entries;
  };

  Stream& Of(const StreamId& stream) {
    return streams_[{stream.type, stream.id}];
  }

  std::map<std::string, uint64_t> epochs_;
  std::map<std::pair<std::string, std::string>, Stream> streams_;
};

// Text to compare, which reads well when the comparison fails.
std::string Show(const StreamId& stream);
std::string Show(const StoreContent& content);
std::string Show(const TaggedRecord& record);  // Without its offset.

}  // namespace troupe::conformance

#endif  // TROUPE_PERSISTENCE_CONFORMANCE_SRC_MODEL_H_
