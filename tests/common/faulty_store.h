// A journal store that fails on request.
#ifndef TROUPE_TESTS_COMMON_FAULTY_STORE_H_
#define TROUPE_TESTS_COMMON_FAULTY_STORE_H_

#include <atomic>
#include <functional>
#include <span>
#include <vector>

#include "absl/status/status.h"
#include "troupe/persistence/store.h"

namespace troupe::test {

// Set the hooks only while the journal is idle. They run on its threads.
struct Faults {
  std::atomic<bool> down = false;
  std::atomic<int> dials = 0;
  std::atomic<int> commits = 0;
  // While set, a commit waits before it starts, and counts itself here.
  std::atomic<bool> paused = false;
  std::atomic<int> waiting = 0;
  // An error is the commit's. The second comes after the writes are applied.
  std::function<absl::Status(std::span<const StoreWrite>)> before_commit;
  std::function<absl::Status(std::span<const StoreWrite>)> after_commit;
  std::function<void(std::vector<StoreContent>&)> after_read;
};

// `faults` must outlive the connections.
StoreConnector Faulty(StoreConnector store, Faults& faults);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_COMMON_FAULTY_STORE_H_
