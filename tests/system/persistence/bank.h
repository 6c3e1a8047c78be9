#ifndef TROUPE_TESTS_SYSTEM_PERSISTENCE_BANK_H_
#define TROUPE_TESTS_SYSTEM_PERSISTENCE_BANK_H_

#include <memory>
#include <string>
#include <vector>

#include "bank.pb.h"
#include "tests/system/harness/daemon.h"
#include "tests/system/harness/store_server.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {

// Daemons on one store, with the entity types "account" and "vault". An id's
// leading number is its shard. Nothing starts yet.
class Bank {
 public:
  static constexpr int kShards = 12;

  explicit Bank(StoreServer& store, int nodes = 3);

  StoreServer& store() { return store_; }
  TestCluster& cluster() { return cluster_; }
  Daemon& operator[](size_t index) { return cluster_[index]; }
  // A file that the vaults see.
  std::string Shared(const std::string& name) { return folder_.Path(name); }

  // Gives every node KEY=VALUE from its next start.
  void Set(const std::string& assignment) { cluster_.Set(assignment); }

  // Starts the nodes that do not run, then waits as AwaitSpread().
  [[nodiscard]] bool Start();
  // Waits until the running nodes are whole, and share the vaults evenly.
  [[nodiscard]] bool AwaitSpread();
  // The vaults' shards that `owner` holds.
  std::vector<uint32_t> ShardsOf(Daemon& owner);

 private:
  StoreServer& store_;
  const TempDir folder_;
  TestCluster cluster_;
};

// Reads an entity's deposits from the store, in order.
absl::StatusOr<std::vector<int64_t>> StoredDeposits(const StoreServer& store,
                                                    const std::string& type,
                                                    const std::string& id);

demo::Deposit DepositOf(int64_t amount);

bank::Sweep SweepOf(const std::vector<uint32_t>& shards, uint32_t vaults,
                    uint32_t deposits, int64_t balance);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_PERSISTENCE_BANK_H_
