// Expectations about futures. Like those of Probe, one that is not met fails
// the test at the caller's line, and ends it by an exception that GoogleTest
// knows.
#ifndef TROUPE_TESTKIT_EXPECT_H_
#define TROUPE_TESTKIT_EXPECT_H_

#include <source_location>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"

namespace troupe::testkit {

using Where = std::source_location;

[[noreturn]] void FailTest(const std::string& text, Where where);

// Waits for a future that must succeed.
template <class T>
T Await(Future<T> future, Where where = Where::current()) {
  absl::StatusOr<T> result = future.Wait();
  if (!result.ok()) {
    FailTest("Expected " + kTypeOf<T>.name() + ", but got the error " +
                 result.status().ToString(
                     absl::StatusToStringMode::kWithNoExtraData),
             where);
  }
  return *std::move(result);
}

// Waits for a future that must fail.
template <class T>
absl::Status AwaitError(Future<T> future, Where where = Where::current()) {
  absl::Status status = future.Wait().status();
  if (status.ok()) FailTest("Expected an error, but got a reply", where);
  return status;
}

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_EXPECT_H_
