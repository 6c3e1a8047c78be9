#ifndef TROUPE_CORE_SRC_LINGER_H_
#define TROUPE_CORE_SRC_LINGER_H_

#include "troupe/core/time.h"

namespace troupe::internal {

// How an idle worker waits, without sleeping, for the answer to network
// traffic. Only that worker's thread uses it.
class Linger {
 public:
  void NoteTraffic(Instant now);
  bool ExpectsTraffic(Instant now) const { return now < until_; }

  // As Spin. While it expects traffic it seldom yields a core that it has to
  // itself, and leaves one that it must share while another is idle: Linux may
  // put a thread on the core of the one that woke it, and is slow to part two
  // that take turns.
  bool Wait(Instant now);

 private:
  Instant until_;
  Instant next_yield_;
  Instant next_move_;
  int shared_yields_ = 0;  // In a row.
};

}  // namespace troupe::internal

#endif  // TROUPE_CORE_SRC_LINGER_H_
