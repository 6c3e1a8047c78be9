#include "troupe/core/internal/pool.h"

#include <algorithm>
#include <utility>

#include "absl/base/config.h"

namespace troupe::internal {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr size_t kCachedBytesPerClass = 0;
#else
constexpr size_t kCachedBytesPerClass = 128 * 1024;
#endif

constexpr uint32_t kRefillBlocks = 32;

// A cache is widened only when it runs empty. Otherwise a thread that frees
// what others allocate would, over minutes, hoard the most of every class.
void Widen(size_t index) {
  const uint32_t most = kCachedBytesPerClass / ((index + 1) * kPoolStep);
  uint32_t& room = free_lists[index].room;
  room = std::min(room + kRefillBlocks, most);
}

// Opens a thread's caches at their first use, and empties them at its exit.
struct CacheLifetime {
  CacheLifetime() {
    for (size_t i = 0; i < kPoolClasses; ++i) Widen(i);
  }
  ~CacheLifetime() {
    for (FreeList& list : free_lists) {
      list.room = 0;
      while (list.first != nullptr) {
        void* next = *static_cast<void**>(list.first);
        ::operator delete(std::exchange(list.first, next));
      }
    }
  }
};

void OpenCaches() {
  constinit thread_local bool opened = false;
  if (std::exchange(opened, true)) return;
  thread_local CacheLifetime lifetime;
}

}  // namespace

constinit thread_local FreeList free_lists[kPoolClasses];

// Blocks that another core has freed must each be fetched from its cache. Here
// those fetches overlap; one at a time, each would stall its send.
void* RefillAndAllocate(size_t index) {
  OpenCaches();
  const size_t bytes = (index + 1) * kPoolStep;
  void* const wanted = ::operator new(bytes);
  FreeList& list = free_lists[index];
  if (list.room > 0) Widen(index);  // Unless it is closed.
  void** end = &list.first;
  for (uint32_t i = 0; i < kRefillBlocks && list.room > 0; ++i, --list.room) {
    *end = new (::operator new(bytes)) void*(nullptr);
    end = static_cast<void**>(*end);
  }
  return wanted;
}

void FreeWithoutRoom(void* block) {
  OpenCaches();
  ::operator delete(block);
}

}  // namespace troupe::internal
