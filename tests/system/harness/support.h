// What tests of real processes and ports need. Thread-safe.
#ifndef TROUPE_TESTS_SYSTEM_HARNESS_SUPPORT_H_
#define TROUPE_TESTS_SYSTEM_HARNESS_SUPPORT_H_

#include <chrono>
#include <functional>
#include <string>
#include <vector>

#include "troupe/core/time.h"

namespace troupe::test {

// How long to wait for what should come at once. The machine may be loaded.
inline constexpr Duration kPatience = std::chrono::seconds(60);

// Polls until `condition` holds. False if it has not by `timeout`.
[[nodiscard]] bool Eventually(const std::function<bool()>& condition,
                              Duration timeout = kPatience);

// The first of `count` adjacent ports that are this process's until it ends. No
// other test takes them, and they are below those that the kernel hands out, so
// a daemon can be restarted on them at any time.
int ReservePorts(int count = 1);

// "127.0.0.1:PORT".
std::string Loopback(int port);

// Empty if there is no such file.
std::string ReadFile(const std::string& path);

// A folder that is removed with all that it holds.
class TempDir {
 public:
  // Inside `parent`, or else among the temporary files.
  explicit TempDir(const std::string& parent);
  TempDir() : TempDir("") {}
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  std::string Path(const std::string& name) const { return path_ + "/" + name; }
  // Returns the file's path.
  std::string Write(const std::string& name, const std::string& text) const;

 private:
  std::string path_;
};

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
