#ifndef TROUPE_CLUSTER_SRC_BULLETIN_H_
#define TROUPE_CLUSTER_SRC_BULLETIN_H_

#include <condition_variable>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include "cluster/src/timing.h"
#include "troupe/cluster/state.h"
#include "troupe/core/log.h"
#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"
#include "troupe/core/time.h"

namespace troupe::membership {

// As in "this node is joining: waiting to be admitted".
std::string Describe(const ClusterState& state);

// Shows the membership thread's state to other threads, to subscribed actors
// and to the log. Thread-safe, with one thread posting.
class Bulletin {
 public:
  explicit Bulletin(Logger log) : log_(std::move(log)) {}

  void Post(ClusterState state, Instant lease_until, Instant now);

  // Never says `up` once the lease has run out, even if nobody has posted.
  ClusterState state() const;
  // Returns the state once `done` holds of it, or else at `deadline`.
  ClusterState Await(const std::function<bool(const ClusterState&)>& done,
                     Instant deadline) const;

  void Subscribe(const AnyRef& subscriber);
  void Unsubscribe(const AnyRef& subscriber);

 private:
  ClusterState Current() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void LogChanges(const ClusterState& before, const ClusterState& after,
                  const std::vector<MemberEvent>& events) const;
  void LogPhase(const ClusterState& before, const ClusterState& after,
                Instant now);

  const Logger log_;
  Instant next_reminder_ = kNever;  // Of the posting thread.

  mutable Mutex mutex_;
  mutable std::condition_variable_any changed_;
  ClusterState state_ ABSL_GUARDED_BY(mutex_){.reason = "not started"};
  Instant lease_until_ ABSL_GUARDED_BY(mutex_) = Instant::min();
  std::vector<AnyRef> subscribers_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_BULLETIN_H_
