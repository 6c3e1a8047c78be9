// What tests of real processes and ports need. Thread-safe.
#ifndef TROUPE_TESTS_SYSTEM_HARNESS_SUPPORT_H_
#define TROUPE_TESTS_SYSTEM_HARNESS_SUPPORT_H_

#include <string>
#include <vector>

#include "tests/common/common.h"
#include "troupe/core/time.h"

namespace troupe::test {

// The first of `count` adjacent ports that are this process's until it ends. No
// other test takes them, and they are below those that the kernel hands out, so
// a daemon can be restarted on them at any time.
int ReservePorts(int count = 1);

// "127.0.0.1:PORT".
std::string Loopback(int port);

struct Finished {
  int code = -1;  // 128 plus the signal, if one ended it. -1 if it hung.
  std::string out;
  std::string err;
};

// Runs a program to its end, or kills it after `timeout`.
Finished RunProgram(const std::vector<std::string>& command,
                    Duration timeout = kPatience);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_HARNESS_SUPPORT_H_
