#ifndef TROUPE_NODE_SRC_CLI_PROCESS_H_
#define TROUPE_NODE_SRC_CLI_PROCESS_H_

#include <sys/types.h>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/time.h"

namespace troupe::node {

// A child process, in a process group of its own so that the terminal's
// signals pass it by. Not thread-safe.
class Process {
 public:
  struct Options {
    std::vector<std::string> command;  // The program is looked up in PATH.
    // Files to append to. Where empty, the parent's stream is shared.
    std::string stdout_file;
    std::string stderr_file;
    // What the child gets when the thread that started it ends.
    int orphan_signal = 0;
  };

  static absl::StatusOr<std::unique_ptr<Process>> Start(const Options& options);

  // Kills the process if it still runs.
  ~Process();

  pid_t pid() const { return pid_; }

  // Does nothing once Wait has seen the end.
  void Signal(int signal) const;

  // The exit code, or 128 plus the signal that ended it. Empty if it still
  // runs after `timeout`.
  std::optional<int> Wait(Duration timeout);

 private:
  explicit Process(pid_t pid) : pid_(pid) {}

  const pid_t pid_;
  std::optional<int> exit_code_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_PROCESS_H_
