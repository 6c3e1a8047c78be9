#include <gmock/gmock.h>
#include <gtest/gtest-spi.h>
#include <gtest/gtest.h>

#include <functional>
#include <string>

#include "troupe/testkit/testkit.h"

namespace troupe::testkit {
namespace {

using namespace std::chrono_literals;
using ::testing::HasSubstr;

struct Ping {};

class Sleeper : public Actor {
 public:
  using Accepts = Messages<Duration>;

  Task<int> On(Duration duration) {
    co_await Sleep(duration);
    Log(LogLevel::kInfo, "awake");
    co_return 42;
  }
};

class ProbeTest : public ::testing::Test {
 protected:
  // The one failure that `expectation` reports, before it ends the test.
  static std::string FailureOf(const std::function<void()>& expectation) {
    ::testing::TestPartResultArray failures;
    bool ended = false;
    try {
      const ::testing::ScopedFakeTestPartResultReporter intercept(&failures);
      expectation();
    } catch (const ::testing::AssertionException&) {
      ended = true;
    }
    if (!ended || failures.size() != 1) return "it did not fail once";
    EXPECT_THAT(failures.GetTestPartResult(0).file_name(),
                HasSubstr("probe_test.cc"));
    return failures.GetTestPartResult(0).message();
  }

  TestSystem system_;
  Probe probe_{system_};
  const Ref<Sleeper> sleeper_ = system_.Spawn<Sleeper>("sleeper");
};

TEST_F(ProbeTest, WaitsOnVirtualTimeUpToAndIncludingItsDeadline) {
  probe_.Send(sleeper_, Duration(2h));
  probe_.ExpectNothing(1h);
  EXPECT_EQ(probe_.ExpectThat<int>(::testing::Gt(41), 1h), 42);
  EXPECT_EQ(probe_.sender(), sleeper_);
  EXPECT_EQ(system_.Now(), Instant(2h));
  EXPECT_THAT(system_.Logs(), ::testing::ElementsAre("/user/sleeper: awake"));
}

TEST_F(ProbeTest, ReadsInOrderAndAnswersAsks) {
  for (int n : {1, 2, 3}) probe_.ref().Tell(n);
  EXPECT_EQ(probe_.ExpectMany<int>(2), (std::vector{1, 2}));
  EXPECT_EQ(probe_.Drain<int>(), std::vector{3});
  auto reply = probe_.ref().Ask<std::string>(Ping{});
  EXPECT_TRUE(probe_.ExpectAny().Is<Ping>());
  probe_.Reply("pong");
  EXPECT_EQ(Await(std::move(reply)), "pong");
}

TEST_F(ProbeTest, SaysWhatItExpectedAndWhatCame) {
  EXPECT_THAT(FailureOf([&] { probe_.Expect<int>(2s); }),
              HasSubstr("Expected int, but nothing came within 2s"));
  probe_.Send(sleeper_, Duration(1s));
  EXPECT_THAT(FailureOf([&] { probe_.Expect<Ping>(); }),
              HasSubstr("Expected troupe::testkit::Ping, but got int from "
                        "/user/sleeper"));
  probe_.ref().Tell(1);
  EXPECT_THAT(FailureOf([&] { probe_.ExpectThat<int>(2); }),
              HasSubstr("Expected int that is equal to 2, but got 1"));
  probe_.ref().Tell(Failure{absl::InternalError("no disk")});
  EXPECT_THAT(FailureOf([&] { probe_.ExpectNothing(); }),
              HasSubstr("Expected nothing, but got troupe::Failure 'no disk'"));
  EXPECT_THAT(FailureOf([&] { probe_.ExpectTerminated(sleeper_, 1s); }),
              HasSubstr("Expected /user/sleeper to stop, but it has not"));
  EXPECT_THAT(FailureOf([&] { Await(sleeper_.Ask(Duration(9s))); }),
              HasSubstr("/user/sleeper did not answer"));
  EXPECT_THAT(FailureOf([&] {
                AwaitError(sleeper_.Ask(Duration(), 1h)).IgnoreError();
              }),
              HasSubstr("Expected an error, but got a reply"));
}

TEST(ProbeOnThreadsTest, WorksAlike) {
  TestSystem system({}, Clock::kReal);
  Probe probe(system);
  const auto sleeper = system.Spawn<Sleeper>();
  probe.Send(sleeper, Duration(1));
  EXPECT_EQ(probe.Expect<int>(), 42);
  sleeper.Stop();
  probe.ExpectTerminated(sleeper);
  probe.ExpectNothing();
}

}  // namespace
}  // namespace troupe::testkit
