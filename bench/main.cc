// troupe-bench WORKLOAD... prints "WORKLOAD VALUE UNIT" for each.
#include <cstdio>

#include "absl/synchronization/mutex.h"
#include "bench/other_process.h"
#include "bench/workload.h"

namespace troupe::bench {

Workload::Workload(const char* name, const char* unit, double (*run)())
    : unit(unit), run(run) {
  All().emplace(name, *this);
}

std::map<std::string, Workload>& Workload::All() {
  static auto* const all = new std::map<std::string, Workload>;
  return *all;
}

}  // namespace troupe::bench

int main(int argc, char** argv) {
  // As in the daemon. A packaged Abseil has it on, which slows gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  if (argc == 4 && std::string(argv[1]) == "--serve") {
    troupe::bench::Server::All().at(argv[2])(argv[3]);
    return 0;
  }
  const auto& workloads = troupe::bench::Workload::All();
  bool known = argc > 1;
  for (int i = 1; i < argc; ++i) {
    if (workloads.contains(argv[i])) continue;
    std::fprintf(stderr, "there is no workload '%s'\n", argv[i]);
    known = false;
  }
  if (!known) {
    std::fputs("usage: troupe-bench WORKLOAD...\nworkloads:", stderr);
    for (const auto& entry : workloads)
      std::fprintf(stderr, " %s", entry.first.c_str());
    std::fputs("\n", stderr);
    return 2;
  }
  for (int i = 1; i < argc; ++i) {
    const troupe::bench::Workload& workload = workloads.at(argv[i]);
    std::printf("%s %.2f %s\n", argv[i], workload.run(), workload.unit);
    std::fflush(stdout);
  }
}
