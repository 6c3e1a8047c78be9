#ifndef TROUPE_CLUSTER_SRC_DATA_REPLICA_H_
#define TROUPE_CLUSTER_SRC_DATA_REPLICA_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/functional/function_ref.h"
#include "cluster/src/data/replicator.h"
#include "troupe/cluster/listener.h"
#include "troupe/cluster/state.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"
#include "troupe/core/timer.h"

namespace troupe {
class ActorSystem;
class Remote;
}  // namespace troupe

namespace troupe::data {

// Runs a Replicator on the system's workers, with a real clock and network.
// Until Open() and after Close() every call fails. Thread-safe.
class Replica final : public ClusterListener,
                      private Runnable,
                      public std::enable_shared_from_this<Replica> {
 public:
  struct Options {
    std::string service;
    Duration prune_after = kForever / 8;
    // Whether its deltas are small enough for the control lane.
    bool light = false;
  };

  // What one step of the machine brought.
  struct News {
    Changes changes;
    // Only `self`, `view` and `unreachable` are set. Null if they are the same.
    std::shared_ptr<const ClusterState> membership;
    bool caught_up;
  };
  // Runs after each step, one at a time and under no lock of the machine,
  // before any peer or caller is told that the changes have arrived.
  using Observer = std::function<void(const News&)>;

  explicit Replica(const ActorSystem& system);

  void Open(Remote& remote, Options options, Observer observer);
  void Close();

  // `use` runs at once, under the lock.
  using Use = absl::FunctionRef<absl::Status(Database&)>;
  absl::Status Read(Use use) { return Perform(use, false); }
  absl::Status Write(Use use) { return Perform(use, true); }
  // `done` runs under no lock.
  void Await(Direction direction, Quorum quorum, Duration timeout,
             Callback done);
  // Brings on a step.
  void Wake() { Post(nullptr); }

  // Membership as it was last told, which may be ahead of the news, and a
  // number that grows when that changes.
  std::shared_ptr<const ClusterState> latest();
  uint64_t latest_number() const { return latest_number_; }

  size_t entries() const { return entries_; }
  uint64_t sent_bytes() const { return sent_bytes_; }

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override;
  void OnLease(Instant until) override;
  void OnUnreachable(const std::vector<MemberId>& members) override;
  void OnLeaving(std::function<void()> done) override;
  void OnDropped() override;

 private:
  using Event = absl::AnyInvocable<void()>;

  absl::Status Perform(Use use, bool write);
  absl::Status Unusable() const;
  void AwaitLocked(Direction direction, Quorum quorum, Duration timeout,
                   Callback done);
  // An event with a `weight` in bytes is a packet, and is lost if too many
  // wait.
  void Post(Event event, size_t weight = 0);
  // Applies `change` to the latest membership, and queues `event`.
  void PostMembership(absl::FunctionRef<void(ClusterState&)> change,
                      Event event);
  void TakeEvents();
  void Run() override;
  void Step();
  void Send(Outgoing& outgoing);

  const std::shared_ptr<ActorSystem> system_;
  std::atomic<uint64_t> latest_number_ = 0;
  std::atomic<size_t> entries_ = 0;
  std::atomic<uint64_t> sent_bytes_ = 0;

  // Held for a whole step. The locks are taken in the order in which they
  // stand.
  Mutex step_mutex_;
  Remote* remote_ = nullptr;
  Options options_;
  Observer observer_;
  Timer timer_;
  Instant timer_at_ = membership::kNever;

  // Events run under it.
  Mutex mutex_;
  std::unique_ptr<Replicator> machine_;
  std::shared_ptr<const ClusterState> membership_;  // For the next news.
  std::vector<std::pair<Callback, absl::Status>> finished_;

  // All that membership's and remoting's control threads ever wait for.
  Mutex inbox_mutex_;
  bool open_ ABSL_GUARDED_BY(inbox_mutex_) = false;
  std::vector<Event> events_ ABSL_GUARDED_BY(inbox_mutex_);
  size_t weight_ ABSL_GUARDED_BY(inbox_mutex_) = 0;
  Instant lease_until_ ABSL_GUARDED_BY(inbox_mutex_) = Instant::min();
  std::shared_ptr<const ClusterState> latest_ ABSL_GUARDED_BY(inbox_mutex_) =
      std::make_shared<const ClusterState>();
  bool woken_ ABSL_GUARDED_BY(inbox_mutex_) = false;
  // Set while Run is queued or running.
  std::shared_ptr<Replica> posted_ ABSL_GUARDED_BY(inbox_mutex_);
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_REPLICA_H_
