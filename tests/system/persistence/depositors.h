#ifndef TROUPE_TESTS_SYSTEM_PERSISTENCE_DEPOSITORS_H_
#define TROUPE_TESTS_SYSTEM_PERSISTENCE_DEPOSITORS_H_

#include <atomic>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <thread>
#include <vector>

#include "tests/system/persistence/bank.h"

namespace troupe::test {

// Clients that deposit through the given nodes, each to one
// entity in a shard of its own. No two deposits have one amount, so the journal
// shows what became of each. Every other client gives an idempotency key and
// retries until it has an answer; the rest never retry.
class Depositors {
 public:
  // After each deposit, a client rests for up to `longest_rest`.
  Depositors(const StoreServer& store, std::string type,
             std::vector<Daemon*> nodes, Duration timeout,
             Duration longest_rest = {});
  ~Depositors() { Stop(); }

  // Waits until each has had a deposit acknowledged that began after this call.
  [[nodiscard]] bool AwaitProgress();

  int acknowledged() const;
  int failures() const { return failures_; }
  // The text of each error.
  std::set<std::string> errors() const;

  void Stop();

  // Stops them. Checks that the journal has each acknowledged deposit once, any
  // other at most once, and none that was said not to be delivered; that each
  // reply held the sum of the events up to its own; and that `witness` now
  // gives the sum of them all.
  absl::Status Audit(Daemon& witness);

 private:
  struct Client {
    std::string id;
    bool keyed = false;
    std::atomic<int> acknowledged = 0;
    // Its thread's, until that is joined.
    std::map<int64_t, int64_t> balances;  // By the amount that was deposited.
    std::set<int64_t> doubtful;
    std::thread thread;
  };

  void Run(Client& client, int seed);
  std::string PathOf(const Client& client) const;
  absl::Status Audit(const Client& client, Daemon& witness);

  const StoreServer& store_;
  const std::string type_;
  const std::vector<Daemon*> nodes_;
  const Duration timeout_;
  const Duration longest_rest_;
  std::atomic<bool> stopping_ = false;
  std::atomic<int> failures_ = 0;
  mutable Mutex mutex_;
  std::set<std::string> errors_ ABSL_GUARDED_BY(mutex_);
  std::deque<Client> clients_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_PERSISTENCE_DEPOSITORS_H_
