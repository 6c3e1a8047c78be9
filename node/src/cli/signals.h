#ifndef TROUPE_NODE_SRC_CLI_SIGNALS_H_
#define TROUPE_NODE_SRC_CLI_SIGNALS_H_

#include <unistd.h>

#include <csignal>

#include "troupe/core/time.h"

namespace troupe::node {

// Turns requests to stop into events, for the rest of the process's life. Make
// it before any thread starts, since threads inherit the blocking.
class Signals {
 public:
  // With `hangup`, SIGHUP is an event too.
  explicit Signals(bool hangup = false) {
    std::signal(SIGPIPE, SIG_IGN);
    sigemptyset(&set_);
    for (const int signal : {SIGTERM, SIGINT, SIGCHLD})
      sigaddset(&set_, signal);
    if (hangup) sigaddset(&set_, SIGHUP);
    pthread_sigmask(SIG_BLOCK, &set_, nullptr);
  }

  // Gives SIGTERM, SIGINT or SIGHUP. Gives 0 after `timeout`, after Wake(),
  // when a child ends, and at times for no reason.
  int Wait(Duration timeout) const {
    const timespec time = {timeout.count() / 1'000'000'000,
                           timeout.count() % 1'000'000'000};
    const int signal = sigtimedwait(&set_, nullptr, &time);
    return signal > 0 && signal != SIGCHLD ? signal : 0;
  }

  // Ends the present Wait, or else the next. From any thread.
  static void Wake() { kill(getpid(), SIGCHLD); }

 private:
  sigset_t set_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_SIGNALS_H_
