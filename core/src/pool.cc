#include "troupe/core/internal/pool.h"

#include <utility>

#include "absl/base/config.h"

namespace troupe::internal {
namespace {

#if defined(ABSL_HAVE_ADDRESS_SANITIZER) || defined(ABSL_HAVE_THREAD_SANITIZER)
constexpr size_t kCachedBytesPerClass = 0;
#else
constexpr size_t kCachedBytesPerClass = 128 * 1024;
#endif

// Opens a thread's caches at its first free, and empties them at its exit.
struct CacheLifetime {
  CacheLifetime() {
    for (size_t i = 0; i < kPoolClasses; ++i) {
      free_lists[i].room = kCachedBytesPerClass / ((i + 1) * kPoolStep);
    }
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

}  // namespace

constinit thread_local FreeList free_lists[kPoolClasses];

void FreeWithoutRoom(void* block) {
  constinit thread_local bool opened = false;
  if (!opened) {
    opened = true;
    thread_local CacheLifetime lifetime;
  }
  ::operator delete(block);
}

}  // namespace troupe::internal
