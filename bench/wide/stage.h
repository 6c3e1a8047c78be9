#ifndef TROUPE_BENCH_WIDE_STAGE_H_
#define TROUPE_BENCH_WIDE_STAGE_H_

#include <optional>
#include <string>

#include "bench/member.h"
#include "tests/system/harness/daemon.h"

namespace troupe::bench {

// Ends the run if a result is wrong. The daemons die with this process.
void Must(bool right, const std::string& otherwise);
void Must(const absl::Status& status);

// "Mirror" answers a Cargo with itself, and is carried along on moves. "Diary"
// stores an event first. "Relay" first sends it down a chain of as many asks
// as its first number.
Types WideTypes();

// How a stage differs from the defaults.
struct Setup {
  int types = 1;                        // They are named t0, t1 and so on.
  std::string entity = "type: Mirror";  // The keys of each, in YAML.
  std::string more;                     // Further lines of the file.
};

// Two daemons that host the entities, and a member in this process that hosts
// none, so that each of its asks crosses the network.
class Stage {
 public:
  // Returns once every shard has its home.
  explicit Stage(const Setup& setup = {});

  test::TestCluster& daemons() { return daemons_; }
  const Member& member() const { return *member_; }

  // Of each type.
  int shards() const { return shards_; }
  // Waits until the running daemons have all the shards, in equal shares.
  void AwaitBalance();
  // A metric of sharding, over all types and running daemons.
  double Total(const std::string& metric);

 private:
  const int types_;
  const test::TempDir folder_;
  const std::string yaml_;
  test::TestCluster daemons_;
  std::optional<Member> member_;
  int shards_ = 0;
};

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_WIDE_STAGE_H_
