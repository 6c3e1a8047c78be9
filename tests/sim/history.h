#ifndef TROUPE_TESTS_SIM_HISTORY_H_
#define TROUPE_TESTS_SIM_HISTORY_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/status.h"
#include "troupe/cluster/view.h"
#include "troupe/core/time.h"

namespace troupe::sim {

// Sees every view that any node stores and every lease that any node holds, and
// checks the safety of membership. Times are true ones, since the run began.
class History {
 public:
  explicit History(bool check_leases) : check_leases_(check_leases) {}

  // There is one line of views, nobody returns to it, and whoever is out of it
  // has no lease.
  absl::Status OnView(const std::shared_ptr<const View>& view, Duration now);
  // Leases go only to current members, of one lineage at a time.
  absl::Status OnLease(Lineage lineage, MemberId id, Duration until,
                       Duration now);
  void OnLeaseEnd(MemberId id) { leases_.erase(id); }

  // The view that was decided last.
  const View& latest() const { return *latest_; }
  size_t lineages() const { return heads_.size(); }

 private:
  struct Lease {
    Lineage lineage;
    Duration until;
  };

  const bool check_leases_;
  std::map<std::pair<Lineage, uint64_t>, std::shared_ptr<const View>> views_;
  std::map<Lineage, std::shared_ptr<const View>> heads_;
  std::shared_ptr<const View> latest_ = std::make_shared<const View>();
  std::map<MemberId, uint64_t> admitted_in_;
  std::map<MemberId, Lease> leases_;
};

// One line, such as "view 4: a:1 up*, b:1 leaving", with a star for a voter.
std::string Describe(const View& view);

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_HISTORY_H_
