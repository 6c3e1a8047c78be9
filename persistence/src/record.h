// The frame around every stored record: see journal.proto.
#ifndef TROUPE_PERSISTENCE_SRC_RECORD_H_
#define TROUPE_PERSISTENCE_SRC_RECORD_H_

#include <cstdint>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "google/protobuf/message.h"
#include "troupe/persistence/store.h"

namespace troupe::persistence {

// The types of Troupe's own streams start with this, and no query lists them.
inline constexpr char kOwnTypePrefix = '$';

// Starts the text of an error for a write that is known not to be applied.
inline constexpr char kNothingStored[] = "nothing was stored";

// "account/alice", for messages.
std::string NameOf(const StreamId& stream);

// Refuses a name that is longer than kMaxStoreNameBytes.
absl::Status CheckName(std::string_view what, std::string_view name);
// Refuses what a store may not take, which would fail all the writes of its
// commit. `whose` is as in "a table's".
absl::Status CheckEntry(const std::string& whose, std::string_view key,
                        std::string_view value);

// The same in every process and release.
uint64_t StableHash(std::string_view bytes);

int64_t UnixMicros();

// A record with a blank frame, for Seal to fill once its place is known.
std::string Framed(std::string_view body);
std::string Framed(const google::protobuf::Message& body);

// Seals and opens the records of one stream.
class Sealer {
 public:
  explicit Sealer(const StreamId& stream);

  void SealEvent(uint64_t sequence, std::string& record) const;
  void SealSnapshot(StoreRecord& snapshot) const;
  void SealEntry(StoreEntry& entry) const;

  // An error is DataLoss or, for a newer format, FailedPrecondition. It names
  // the record but not the stream.
  absl::Status OpenEvent(const StoreRecord& event,
                         google::protobuf::Message& body) const;
  absl::Status OpenSnapshot(const StoreRecord& snapshot,
                            google::protobuf::Message& body) const;
  absl::StatusOr<std::string_view> OpenEntry(const StoreEntry& entry) const;

 private:
  const uint64_t seed_;
};

// `error`, with `context` and a colon in front of its text.
absl::Status Within(std::string_view context, const absl::Status& error);

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_RECORD_H_
