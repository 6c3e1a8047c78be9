#include "troupe/core/internal/resident_memory.h"

#include <unistd.h>

#include <fstream>

namespace troupe {

size_t ResidentMemory() {
  size_t mapped = 0;
  size_t resident = 0;
  std::ifstream("/proc/self/statm") >> mapped >> resident;
  return resident * sysconf(_SC_PAGESIZE);
}

}  // namespace troupe
