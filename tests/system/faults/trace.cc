#include "tests/system/faults/trace.h"

#include <fcntl.h>
#include <unistd.h>

#include "troupe/core/check.h"

namespace troupe::test {

Trace::Trace(const std::string& path)
    : file_(open(path.c_str(), O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0600)) {
  TROUPE_CHECK(file_ >= 0);
}

Trace::~Trace() { close(file_); }

void Trace::Append(Event event) const {
  if (event.pid == 0) event.pid = getpid();
  event.thread = gettid();
  event.time = BootTime();
  TROUPE_CHECK(write(file_, &event, sizeof(event)) == sizeof(event));
}

const std::vector<Event>& Trace::Read() {
  Event block[1024];
  for (;;) {
    const ssize_t bytes =
        pread(file_, block, sizeof(block), events_.size() * sizeof(Event));
    TROUPE_CHECK(bytes >= 0);
    if (bytes == 0) return events_;
    events_.insert(events_.end(), block, block + bytes / sizeof(Event));
  }
}

}  // namespace troupe::test
