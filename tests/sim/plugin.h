// How a module above membership runs its state machines in the simulator.
#ifndef TROUPE_TESTS_SIM_PLUGIN_H_
#define TROUPE_TESTS_SIM_PLUGIN_H_

#include <any>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/status.h"
#include "troupe/cluster/listener.h"
#include "troupe/cluster/options.h"
#include "troupe/core/time.h"

namespace troupe::sim {

enum class Lane {
  // Loses, delays, duplicates and reorders.
  kControl,
  // In order between two processes, and never duplicated. It loses only what is
  // sent to a dead process or over a cut link. Later messages may then arrive.
  kData,
};

// What the simulator offers to one process: one run of a node, up to its crash
// or exit.
class Environment {
 public:
  virtual const std::string& address() const = 0;
  // This process's clock, which drifts and has its own origin.
  virtual Instant Now() const = 0;
  // The only randomness that a replayable run may use. In [0, bound).
  virtual uint64_t Random(uint64_t bound) = 0;
  // Reaches Process::Receive of whichever process has that address.
  virtual void Send(Lane lane, std::string_view address, std::any message) = 0;
  // Waits out a pause of the process, and is forgotten at its end.
  virtual void After(Duration delay, std::function<void()> callback) = 0;

  // Ends the run as failed.
  virtual void Fail(std::string_view why) = 0;
  // Whether Trace() prints, as it does when one seed is replayed.
  virtual bool tracing() const = 0;
  virtual void Trace(std::string_view text) = 0;

 protected:
  ~Environment() = default;
};

// A plug-in's part of one process. It hears of membership exactly as it would
// from a Cluster, and is destroyed when the process crashes or exits.
class Process : public ClusterListener {
 public:
  virtual void Receive(Lane lane, const std::string& from,
                       const std::any& message) = 0;
};

// A plug-in's part of one run. It outlives its processes.
class Plugin {
 public:
  virtual ~Plugin() = default;

  // Called at each start of a node, whose roles, version, facts and terms it
  // may set. `environment` outlives the result.
  virtual std::unique_ptr<Process> Start(Environment& environment,
                                         ClusterOptions& options) = 0;

  // Checks safety after every step, so it must be quick when nothing changed.
  virtual absl::Status Check() = 0;

  // The faults have ended, and load should too.
  virtual void Calm() {}

  // Polled once the cluster is whole again. The run fails with the last error
  // unless this soon holds.
  virtual absl::Status CheckSettled() = 0;
};

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_PLUGIN_H_
