// What this process may use, within its container's limits.
#ifndef TROUPE_CORE_SRC_MACHINE_H_
#define TROUPE_CORE_SRC_MACHINE_H_

#include <cstddef>
#include <filesystem>

namespace troupe::internal {

// `root` stands for "/" when reading /proc and /sys.
double UsableCores(const std::filesystem::path& root = "/");
size_t UsableMemory(const std::filesystem::path& root = "/");

// On the whole machine, whatever the container.
int OnlineCores();
int RunnableThreads();

// Moves the calling thread, without pinning it. Does nothing unless it may use
// every core, so that it never changes what an operator has set.
void MoveToAnotherCore();

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_MACHINE_H_
