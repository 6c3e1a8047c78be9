#ifndef TROUPE_CLUSTER_SRC_DATA_DIR_H_
#define TROUPE_CLUSTER_SRC_DATA_DIR_H_

#include <memory>
#include <string>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "cluster/src/context.h"

namespace troupe::membership {

// A node's data directory, locked for as long as this object lives. The lock is
// what lets a restarted node vouch that its last incarnation is dead.
//
// Its file `membership` holds the line "troupe membership VERSION CHECKSUM",
// then a v1::StoredMembership.
class DataDir {
 public:
  // Creates the directory if it is missing.
  static absl::StatusOr<std::unique_ptr<DataDir>> Open(std::string path,
                                                       std::string cluster);
  DataDir(const DataDir&) = delete;
  DataDir& operator=(const DataDir&) = delete;
  ~DataDir();

  // A default Durable if nothing was ever stored.
  absl::StatusOr<Durable> Load() const;
  // Atomic, and synced before it returns.
  absl::Status Store(const Durable& durable) const;

 private:
  DataDir(std::string path, std::string cluster, int descriptor);

  const std::string path_;
  const std::string cluster_;
  const int descriptor_;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_DATA_DIR_H_
