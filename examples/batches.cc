// A master and a worker that know only the event bus. Each acts on the other's
// event, so nothing polls or loops, and either can be stopped at any moment.
#include <iostream>
#include <numeric>
#include <vector>

#include "troupe/core/system.h"

// A stop may leave some of these unread, which is not worth a warning.
struct WorkerIsFree {
  static constexpr bool kQuietDeadLetter = true;
};
struct Batch {
  static constexpr bool kQuietDeadLetter = true;
  int number;
  std::vector<int> items;
};
struct BatchDone {
  static constexpr bool kQuietDeadLetter = true;
  int number;
  int sum;
};

// Stands for a database, and never runs dry.
Batch Fetch(int number) {
  return {number, {number * 10, number * 10 + 1, number * 10 + 2}};
}

class Master : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<WorkerIsFree>;

  Master() {
    System().events().Subscribe<WorkerIsFree>(Self());
    Self().Tell(WorkerIsFree{});
  }

  troupe::Task<> On(WorkerIsFree) {
    const absl::StatusOr<Batch> batch =
        co_await RunBlocking([number = ++fetched_] { return Fetch(number); });
    batch.ok() ? void(System().events().Publish(*batch)) : Stop();
  }

 private:
  int fetched_ = 0;
};

class Worker : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Batch>;

  void On(const Batch& batch) {
    const int sum = std::reduce(batch.items.begin(), batch.items.end());
    System().events().Publish(BatchDone{batch.number, sum});
    System().events().Publish(WorkerIsFree{});
  }
};

// Prints the first three results.
class Reporter : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<BatchDone>;

  void On(const BatchDone& done) {
    std::cout << "batch " << done.number << ": " << done.sum << '\n';
    if (done.number == 3) Stop();
  }
};

int main() {
  troupe::ActorSystem system;
  const auto reporter = system.Spawn<Reporter>("reporter");
  system.events().Subscribe<BatchDone>(reporter);
  system.events().Subscribe<Batch>(system.Spawn<Worker>("worker"));
  system.Spawn<Master>("master");

  if (!reporter.WhenStopped(troupe::kForever).Wait().ok()) return 1;
  if (!system.Shutdown().ok()) return 1;
  std::cout << "stopped in mid-flow\n";
}
