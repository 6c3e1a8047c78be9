#include "core/src/machine.h"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <string>
#include <vector>

#include "absl/strings/str_split.h"

namespace troupe::internal {
namespace {

using std::filesystem::path;

// This process's control groups and all their ancestors, in versions 1 and 2.
std::vector<path> ControlGroups(const path& root) {
  std::vector<path> groups;
  std::ifstream membership(root / "proc/self/cgroup");
  for (std::string line; std::getline(membership, line);) {
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() < 3) continue;
    groups.push_back(root / "sys/fs/cgroup" / fields[1]);
    for (const path& part : path(fields[2]).relative_path())
      groups.push_back(groups.back() / part);
  }
  return groups;
}

// 0 for a file that is missing or says "max" or -1.
double Limit(std::istream&& file) {
  double value = 0;
  file >> value;
  return std::max(value, 0.0);
}

}  // namespace

double UsableCores(const path& root) {
  cpu_set_t allowed;
  double cores = sched_getaffinity(0, sizeof allowed, &allowed) == 0
                     ? CPU_COUNT(&allowed)
                     : CPU_SETSIZE;
  for (const path& group : ControlGroups(root)) {
    double quota = Limit(std::ifstream(group / "cpu.cfs_quota_us"));
    double period = Limit(std::ifstream(group / "cpu.cfs_period_us"));
    std::ifstream(group / "cpu.max") >> quota >> period;
    if (quota > 0 && period > 0) cores = std::min(cores, quota / period);
  }
  return cores;
}

size_t UsableMemory(const path& root) {
  double bytes =
      static_cast<double>(sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
  for (const path& group : ControlGroups(root)) {
    for (const char* file : {"memory.max", "memory.limit_in_bytes"}) {
      const double limit = Limit(std::ifstream(group / file));
      if (limit > 0) bytes = std::min(bytes, limit);
    }
  }
  return static_cast<size_t>(bytes);
}

int OnlineCores() {
  static const auto cores = static_cast<int>(sysconf(_SC_NPROCESSORS_ONLN));
  return cores;
}

void MoveToAnotherCore() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) != 0 ||
      CPU_COUNT(&allowed) != OnlineCores())
    return;
  CPU_CLR(sched_getcpu(), &allowed);
  if (sched_setaffinity(0, sizeof allowed, &allowed) != 0) return;
  // Linux remembers the mask, so it names the cores that may come later too.
  std::memset(&allowed, 0xff, sizeof allowed);
  sched_setaffinity(0, sizeof allowed, &allowed);
}

int RunnableThreads() {
  // Read every millisecond, so it stays open: "0.10 0.20 0.30 RUNNABLE/ALL
  // PID".
  static const int file = open("/proc/loadavg", O_RDONLY | O_CLOEXEC);
  char text[128] = {};
  int runnable = 0;
  if (pread(file, text, sizeof text - 1, 0) > 0)
    std::sscanf(text, "%*s %*s %*s %d", &runnable);
  return runnable;
}

}  // namespace troupe::internal
