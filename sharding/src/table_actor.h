#ifndef TROUPE_SHARDING_SRC_TABLE_ACTOR_H_
#define TROUPE_SHARDING_SRC_TABLE_ACTOR_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>

#include "troupe/persistence/table.h"
#include "troupe/sharding/entity.h"

namespace troupe::sharding {

// A reentrant actor that mirrors a table in the journal. After any failure it
// opens the table again, as often as it takes, and learns anew what it holds.
class TableActor : public Entity {
 public:
  using Rows = std::map<std::string, std::string>;

  // A subclass lists it in its Accepts.
  struct Reopen {};
  virtual Task<> On(Reopen);

 protected:
  TableActor() { SetReentrant(true); }

  // Call it once. Mail waits for the first try.
  void Open(std::string name);
  // Each time that the table has been read. They replace all earlier rows.
  virtual void OnOpened(Rows rows) = 0;

  // An error while the table is not open.
  const absl::Status& health() const { return health_; }

  // Changes are stored in the order of the calls. It must be open.
  Task<absl::Status> Store(JournalTable::Changes changes);
  // For a change that may be lost.
  void StoreUnawaited(JournalTable::Changes changes);

  // Reads a table, and refuses one of a later format.
  Task<absl::StatusOr<OpenedTable>> Read(std::string name);

 private:
  void Fail(absl::Status error, Duration pause);

  std::string name_;
  std::optional<JournalTable> table_;
  absl::Status health_;
  uint64_t openings_ = 0;
  bool failing_ = false;
  bool has_format_ = false;
};

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_TABLE_ACTOR_H_
