// Per-thread caches of small blocks in front of the program's allocator. A
// block may be freed on any thread. Caches are small, so a burst's memory goes
// back to the allocator.
#ifndef TROUPE_CORE_INTERNAL_POOL_H_
#define TROUPE_CORE_INTERNAL_POOL_H_

#include <cstddef>
#include <cstdint>
#include <new>

namespace troupe::internal {

inline constexpr size_t kPoolStep = 16;
inline constexpr size_t kPoolClasses = 32;

struct FreeList {
  void* first = nullptr;
  // How many more blocks fit. Always 0 under sanitizers, which must see every
  // free.
  uint32_t room = 0;
};

extern constinit thread_local FreeList free_lists[kPoolClasses];

void* RefillAndAllocate(size_t index);
void FreeWithoutRoom(void* block);

// A base class that takes its objects from the pool.
struct Pooled {
  static void* operator new(size_t bytes) {
    const size_t index = (bytes - 1) / kPoolStep;
    if (index >= kPoolClasses) return ::operator new(bytes);
    FreeList& list = free_lists[index];
    void* block = list.first;
    if (block == nullptr) return RefillAndAllocate(index);
    list.first = *static_cast<void**>(block);
    ++list.room;
    return block;
  }

  static void operator delete(void* block, size_t bytes) {
    const size_t index = (bytes - 1) / kPoolStep;
    if (index >= kPoolClasses) return ::operator delete(block);
    FreeList& list = free_lists[index];
    if (list.room == 0) return FreeWithoutRoom(block);
    *static_cast<void**>(block) = list.first;
    list.first = block;
    --list.room;
  }

  static void* operator new(size_t bytes, std::align_val_t alignment) {
    return ::operator new(bytes, alignment);
  }
  // With a size, it would not be called when a constructor throws.
  static void operator delete(void* block, std::align_val_t alignment) {
    ::operator delete(block, alignment);
  }
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_INTERNAL_POOL_H_
