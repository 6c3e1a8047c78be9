#include "core/src/published.h"

#include <thread>
#include <vector>

#include "troupe/core/mutex.h"

namespace troupe::internal {
namespace {

// Signs are never freed, so a writer may watch one without the lock.
struct Signs {
  Mutex mutex;
  std::vector<ReaderSign*> all ABSL_GUARDED_BY(mutex);
  std::vector<ReaderSign*> unowned ABSL_GUARDED_BY(mutex);
};

Signs& TheSigns() {
  static Signs* const signs = new Signs;
  return *signs;
}

void GiveUpSpareSigns() {
  Signs& signs = TheSigns();
  Lock lock(signs.mutex);
  while (ReaderSign* sign = ReaderSign::spare) {
    ReaderSign::spare = std::exchange(sign->next_spare, nullptr);
    signs.unowned.push_back(sign);
  }
}

}  // namespace

ReaderSign* ReaderSign::Take() {
  thread_local const absl::Cleanup at_thread_end = &GiveUpSpareSigns;
  Signs& signs = TheSigns();
  Lock lock(signs.mutex);
  if (signs.unowned.empty()) return signs.all.emplace_back(new ReaderSign);
  ReaderSign* const sign = signs.unowned.back();
  signs.unowned.pop_back();
  return sign;
}

void ReaderSign::AwaitNoneShowing(const void* subject) {
  Signs& signs = TheSigns();
  std::vector<const ReaderSign*> showing;
  const auto shows = [subject](const ReaderSign* sign) {
    return sign->subject.load(std::memory_order_acquire) == subject;
  };
  {
    Lock lock(signs.mutex);
    for (const ReaderSign* sign : signs.all) {
      if (shows(sign)) showing.push_back(sign);
    }
  }
  for (const ReaderSign* sign : showing) {
    while (shows(sign)) std::this_thread::yield();
  }
}

}  // namespace troupe::internal
