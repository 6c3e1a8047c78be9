#ifndef TROUPE_CORE_INTERNAL_RESIDENT_MEMORY_H_
#define TROUPE_CORE_INTERNAL_RESIDENT_MEMORY_H_

#include <cstddef>

namespace troupe {

// The size of this process in bytes, as SystemOptions::memory_budget counts it.
// Any thread may call it. It gives 0 if /proc cannot be read.
size_t ResidentMemory();

}  // namespace troupe

#endif  // TROUPE_CORE_INTERNAL_RESIDENT_MEMORY_H_
