#ifndef TROUPE_TESTKIT_TEST_SYSTEM_H_
#define TROUPE_TESTKIT_TEST_SYSTEM_H_

#include <memory>
#include <string>
#include <vector>

#include "troupe/core/system.h"

namespace troupe::testkit {

enum class Clock {
  // One thread, the test's. Actors run and time passes only while the test
  // waits, or calls RunUntilIdle or AdvanceTime, always in the same order.
  kVirtual,
  kReal,  // Real threads too.
};

// An ActorSystem that keeps its log, and prints it if the test has failed.
class TestSystem : public ActorSystem {
 public:
  explicit TestSystem(SystemOptions options = {},
                      Clock clock = Clock::kVirtual);
  ~TestSystem();

  // "SOURCE: TEXT" for each record so far. Thread-safe.
  std::vector<std::string> Logs() const;

 private:
  class Recorder;

  TestSystem(SystemOptions& options, Clock clock,
             std::shared_ptr<Recorder> recorder);

  const std::shared_ptr<Recorder> recorder_;
};

}  // namespace troupe::testkit

#endif  // TROUPE_TESTKIT_TEST_SYSTEM_H_
