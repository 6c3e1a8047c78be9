#ifndef TROUPE_CORE_SYSTEM_OPTIONS_H_
#define TROUPE_CORE_SYSTEM_OPTIONS_H_

#include <cstddef>
#include <map>
#include <string>

#include "troupe/core/deployment.h"
#include "troupe/core/log.h"

namespace troupe {

inline constexpr int kDefaultThroughput = 100;

// A pool of threads that run actors. It has ceil(cores * factor) of them,
// within the two bounds; `cores` respects the container's CPU limit.
struct DispatcherOptions {
  int parallelism_min = 1;
  double parallelism_factor = 1.0;
  int parallelism_max = 64;

  // How many messages an actor handles before others get its thread. More is
  // faster, and fewer is fairer.
  int throughput = kDefaultThroughput;
};

struct SystemOptions {
  // The NAME in troupe://NAME@HOST:PORT.
  std::string name = "troupe";

  LogSink log;

  // The shared pool. It adds a thread for each handler that blocks.
  DispatcherOptions dispatcher;

  // Pools that ActorOptions::dispatcher can name. They keep their size.
  std::map<std::string, DispatcherOptions> dispatchers;

  // By path, with wildcards. ActorSystem's constructor throws
  // std::invalid_argument for a key that fails CheckDeploymentPath.
  std::map<std::string, ActorOverrides> deployments;

  // While the process is larger than this many bytes, the deepest mailboxes
  // refuse messages. 0 means half of the machine's or container's memory.
  size_t memory_budget = 0;

  // For tests: no threads, and virtual time. Actors run on the thread that made
  // the system, when it calls RunUntilIdle, AdvanceTime or Future::Wait.
  bool manual = false;
};

}  // namespace troupe

#endif  // TROUPE_CORE_SYSTEM_OPTIONS_H_
