// Waiting in real time for what other threads or processes bring about.
#ifndef TROUPE_TESTKIT_EVENTUALLY_H_
#define TROUPE_TESTKIT_EVENTUALLY_H_

#include <functional>

#include "troupe/core/time.h"
#include "troupe/testkit/expect.h"
#include "troupe/testkit/probe.h"

namespace troupe::testkit {

// Calls `condition` every few milliseconds until it holds. False if a call that
// began after `within` still says no.
[[nodiscard]] bool Poll(const std::function<bool()>& condition,
                        Duration within = kPatience);

// The same, but it fails the test and ends it.
void Eventually(const std::function<bool()>& condition,
                Duration within = kPatience, Where where = Where::current());

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_EVENTUALLY_H_
