#ifndef TROUPE_CLUSTER_SRC_NOTIFIER_H_
#define TROUPE_CLUSTER_SRC_NOTIFIER_H_

#include <functional>
#include <memory>
#include <utility>
#include <vector>

#include "troupe/cluster/listener.h"
#include "troupe/cluster/view.h"
#include "troupe/core/time.h"

namespace troupe::membership {

class Membership;

// Turns the states of a Membership into the calls that ClusterListener
// promises. Not thread-safe.
class Notifier {
 public:
  // `handed_over` runs on the thread of the last listener to finish leaving,
  // which may be after this object is gone.
  explicit Notifier(std::function<void(MemberId)> handed_over)
      : handed_over_(std::move(handed_over)) {}

  void Add(ClusterListener* listener) { listeners_.push_back(listener); }
  // Reports what has changed since the last call. `lease_until` is the
  // machine's, on the listeners' clock.
  void Publish(const Membership& membership, Instant lease_until);
  // Ends the current incarnation, if there is one.
  void Drop();

 private:
  void SetLease(Instant until);
  void BeginLeaving();

  std::function<void(MemberId)> handed_over_;
  std::vector<ClusterListener*> listeners_;
  // What the listeners were last told.
  std::shared_ptr<const View> view_;  // Null between incarnations.
  MemberId self_;
  Instant lease_until_ = Instant::min();
  std::vector<MemberId> unreachable_;
  bool leaving_ = false;
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_NOTIFIER_H_
