#include "troupe/testkit/test_system.h"

#include <gtest/gtest.h>

#include <iostream>
#include <utility>

#include "troupe/core/mutex.h"

namespace troupe::testkit {

class TestSystem::Recorder {
 public:
  static SystemOptions Attach(std::shared_ptr<Recorder> recorder,
                              SystemOptions options, Clock clock) {
    options.manual = clock == Clock::kVirtual;
    options.log = [recorder = std::move(recorder),
                   next = std::move(options.log)](const LogRecord& record) {
      recorder->Add(std::string(record.source) + ": " +
                    std::string(record.text));
      if (next) next(record);
    };
    return options;
  }

  void Add(std::string line) {
    Lock lock(mutex_);
    lines_.push_back(std::move(line));
  }

  std::vector<std::string> lines() {
    Lock lock(mutex_);
    return lines_;
  }

 private:
  Mutex mutex_;
  std::vector<std::string> lines_ ABSL_GUARDED_BY(mutex_);
};

TestSystem::TestSystem(SystemOptions options, Clock clock)
    : TestSystem(options, clock, std::make_shared<Recorder>()) {}

TestSystem::TestSystem(SystemOptions& options, Clock clock,
                       std::shared_ptr<Recorder> recorder)
    : ActorSystem(Recorder::Attach(recorder, std::move(options), clock)),
      recorder_(std::move(recorder)) {}

TestSystem::~TestSystem() {
  if (!::testing::Test::HasFailure()) return;
  for (const std::string& line : Logs())
    std::cout << "[ log ] " << line << '\n';
}

std::vector<std::string> TestSystem::Logs() const { return recorder_->lines(); }

}  // namespace troupe::testkit
