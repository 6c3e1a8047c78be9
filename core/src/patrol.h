#ifndef TROUPE_CORE_SRC_PATROL_H_
#define TROUPE_CORE_SRC_PATROL_H_

#include <atomic>
#include <string>
#include <vector>

#include "troupe/core/log.h"
#include "troupe/core/time.h"

namespace troupe::internal {

class Cell;
class Dispatcher;
class Worker;

// Finds workers that are stuck in one turn. It hands on their work, lets the
// shared pool add a thread for each one that is blocked, and logs the actor.
class Patrol {
 public:
  explicit Patrol(const Logger& log) : log_(log) {}

  // For the timer thread. Says whether any worker is awake.
  bool Visit(Dispatcher& dispatcher, Instant now);

  // Returns once the patrol is not reading a cell that has had its last turn.
  void AwaitUnseen(const Cell* cell) const;

 private:
  static void SampleCpu(Worker& worker, Instant now);
  std::string RunningPath(Worker& worker);

  const Logger& log_;
  // A hazard pointer. The patrol sets it and then checks that the cell is still
  // running; a cell stops running and then checks this.
  std::atomic<const Cell*> reading_ = nullptr;
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_PATROL_H_
