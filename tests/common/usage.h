// What a living process holds, as the kernel counts it.
#ifndef TROUPE_TESTS_COMMON_USAGE_H_
#define TROUPE_TESTS_COMMON_USAGE_H_

#include <unistd.h>

#include <cstdint>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>

namespace troupe::test {

// The number on one line of /proc/PID/status. Throws if the process has ended.
inline int64_t ProcessStatus(pid_t pid, const std::string& label) {
  std::ifstream status("/proc/" + std::to_string(pid) + "/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with(label)) return std::stoll(line.substr(label.size()));
  }
  throw std::runtime_error("process " + std::to_string(pid) + " has ended");
}

inline int64_t ResidentBytes(pid_t pid = getpid()) {
  return ProcessStatus(pid, "VmRSS:") << 10;
}

inline int64_t PeakResidentBytes(pid_t pid = getpid()) {
  return ProcessStatus(pid, "VmHWM:") << 10;
}

inline int64_t Threads(pid_t pid = getpid()) {
  return ProcessStatus(pid, "Threads:");
}

inline int64_t Descriptors(pid_t pid = getpid()) {
  return std::distance(std::filesystem::directory_iterator(
                           "/proc/" + std::to_string(pid) + "/fd"),
                       {});
}

}  // namespace troupe::test

#endif  // TROUPE_TESTS_COMMON_USAGE_H_
