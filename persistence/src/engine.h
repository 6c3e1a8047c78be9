#ifndef TROUPE_PERSISTENCE_SRC_ENGINE_H_
#define TROUPE_PERSISTENCE_SRC_ENGINE_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "persistence/src/lane.h"
#include "persistence/src/link.h"
#include "persistence/src/turns.h"
#include "troupe/core/metrics.h"
#include "troupe/core/system.h"
#include "troupe/persistence/journal.h"

namespace troupe::persistence {

class StreamWriter;

using WriteCallback = absl::AnyInvocable<void(const absl::Status&)>;

// Sets `promise` to Done or the error.
WriteCallback Settling(Promise<Done> promise);

// Does a journal's work on two threads, each with a connection: one writes and
// one reads. Callbacks run on them, and must not block. Thread-safe.
class Engine : public std::enable_shared_from_this<Engine> {
 public:
  Engine(ActorSystem& system, const StoreConnector& connect,
         const JournalOptions& options);

  absl::Status Open();
  // Finishes what is queued. Later calls fail.
  void Close();

  void Write(StoreWrite write, WriteCallback done);
  Future<Fence> Claim(std::string name);
  Future<Fence> ClaimWhenReleased(std::string name);
  void HoldClaims();
  void ReleaseClaims(const absl::Status& verdict);
  Future<StoreContent> Read(StoreRead read);

  // Gives the result of `call(store)`, which is repeated after a lost
  // connection and believed only if the store is still the same.
  template <class T, class Call>
  Future<T> Query(Call call) {
    auto result = std::make_shared<absl::StatusOr<T>>();
    Promise<T> promise;
    Future<T> future = promise.GetFuture();
    PushRead({.call =
                  [result, call = std::move(call)](JournalStore& store) {
                    return (*result = call(store)).status();
                  },
              .called =
                  [result, promise = std::move(promise)](
                      const absl::Status& status) mutable {
                    if (!status.ok()) *result = status;
                    promise.Set(std::move(*result));
                  }});
    return future;
  }

  // An instance that ends with writes under way leaves its writer here, and the
  // next one waits for it before it reads.
  void Orphan(const std::shared_ptr<StreamWriter>& writer);
  Future<Done> AwaitOrphan(const StreamId& stream);

  // A write that ended in doubt may still be committing, unseen by readers.
  // This ends once the store has finished a later one. Its value means nothing.
  Future<Fence> AwaitDoubtfulWrites();

  Turns& recoveries() { return *recoveries_; }
  void CountRecovery(bool succeeded, Duration took);

  const Standing& standing() const { return standing_; }
  const ActorSystem& system() const { return *system_; }

 private:
  // A claim of `write.fence.name`, if it has `claimed`.
  struct WriteJob {
    StoreWrite write;
    WriteCallback done;
    std::optional<Promise<Fence>> claimed;
  };
  // A read, or else a call.
  struct ReadJob {
    StoreRead read;
    std::optional<Promise<StoreContent>> content;
    absl::AnyInvocable<absl::Status(JournalStore&)> call;
    WriteCallback called;
  };

  void PushRead(ReadJob job);
  void RunWrites(std::vector<WriteJob>& jobs);
  void RunClaims(const std::vector<WriteJob*>& jobs);
  // Leaves those for which this commit had no room.
  void RunCommit(std::vector<WriteJob*>& jobs);
  void Probe();
  void RunReads(std::vector<ReadJob>& jobs);
  void WriteMetrics(MetricWriter& out) const;

  const std::shared_ptr<ActorSystem> system_;
  const bool synchronous_;
  Standing standing_;
  Link write_link_;
  Link read_link_;
  Lane<WriteJob> writes_;
  Lane<ReadJob> reads_;
  const std::shared_ptr<Turns> recoveries_;

  Mutex mutex_;
  // Empty while claims are held.
  std::optional<absl::Status> verdict_ ABSL_GUARDED_BY(mutex_) =
      absl::OkStatus();
  std::vector<std::pair<std::string, Promise<Fence>>> held_claims_
      ABSL_GUARDED_BY(mutex_);
  std::map<std::pair<std::string, std::string>, std::shared_ptr<StreamWriter>>
      orphans_ ABSL_GUARDED_BY(mutex_);

  // Set before the doubtful write's callback, which orders it for its owner.
  std::atomic<bool> in_doubt_ = false;

  // Only counted, so they need no ordering.
  std::atomic<uint64_t> events_ = 0;
  std::atomic<uint64_t> failed_writes_ = 0;
  std::atomic<uint64_t> failed_recoveries_ = 0;
  DurationHistogram commit_times_;
  DurationHistogram recovery_times_;
  Metrics::Handle metrics_;
};

}  // namespace troupe::persistence

#endif  // TROUPE_PERSISTENCE_SRC_ENGINE_H_
