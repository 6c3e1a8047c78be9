#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <vector>

#include "troupe/core/system.h"

namespace troupe {
namespace {

using std::chrono::seconds;
using ::testing::HasSubstr;

struct Add {
  int amount;
};
struct Get {};
struct Count {
  int value;
};
struct Throw {};
struct Withdraw {
  int amount;
};
struct Ignore {};
struct Boxes {
  std::string label;
  std::vector<std::unique_ptr<int>> items;
};

class Counter : public Actor {
 public:
  using Accepts = Messages<Add, Get, Throw, Withdraw, Ignore, Boxes>;

  void On(const Add& add) { total_ += add.amount; }
  Count On(const Get&) { return {total_}; }
  void On(Throw) { throw std::runtime_error("boom"); }
  absl::StatusOr<Count> On(Withdraw withdraw) {
    if (withdraw.amount > total_)
      return absl::FailedPreconditionError("too poor");
    return Count{total_ -= withdraw.amount};
  }
  void On(Ignore) { ignored_ = Sender(); }
  Count On(Boxes boxes) { return {*boxes.items.front()}; }

 private:
  int total_ = 0;
  AnyRef ignored_;
};

class Doubler : public Actor {
 public:
  using Accepts = Messages<Get>;
  using Source = Ref<Protocol<Call<Get, Count>, Add>>;

  explicit Doubler(Source source) : source_(std::move(source)) {}

  Task<absl::StatusOr<Count>> On(const Get&) {
    co_await Sleep(seconds(1));
    const absl::StatusOr<Count> count = co_await source_.Ask(Get{});
    if (!count.ok()) co_return count.status();
    co_return co_await RunBlocking([&] { return Count{2 * count->value}; });
  }

 private:
  const Source source_;
};

class AskTest : public ::testing::Test {
 protected:
  ActorSystem system_{{.log = [](const LogRecord&) {}, .manual = true}};
  Ref<Counter> counter_ = system_.Spawn<Counter>("counter");
};

TEST_F(AskTest, ReturnValueIsTheReply) {
  EXPECT_TRUE(counter_.Tell(Add{2}));
  EXPECT_TRUE(counter_.Ask(Add{3}).Wait().ok());
  EXPECT_EQ(counter_.Ask(Get{}).Wait()->value, 5);
}

TEST_F(AskTest, ReturnedErrorReachesTheAskerWithNoRestart) {
  counter_.Tell(Add{2});
  const absl::Status status = counter_.Ask(Withdraw{3}).Wait().status();
  EXPECT_EQ(status, absl::FailedPreconditionError("too poor"));
  EXPECT_EQ(OutcomeOf(status), Outcome::kAnswered);
  EXPECT_EQ(counter_.Ask(Get{}).Wait()->value, 2);
}

TEST_F(AskTest, ThrowFailsTheAskAtOnceAndRestarts) {
  counter_.Tell(Add{2});
  const absl::Status status = counter_.Ask(Throw{}).Wait().status();
  EXPECT_THAT(std::string(status.message()),
              HasSubstr("/user/counter failed: boom"));
  EXPECT_EQ(OutcomeOf(status), Outcome::kUnknown);
  EXPECT_EQ(counter_.Ask(Get{}).Wait()->value, 0);
  EXPECT_EQ(system_.Now(), Instant());
}

TEST_F(AskTest, TimesOutAfterFiveSeconds) {
  const absl::Status status = counter_.Ask(Ignore{}).Wait().status();
  EXPECT_TRUE(absl::IsDeadlineExceeded(status));
  EXPECT_THAT(
      std::string(status.message()),
      HasSubstr("/user/counter did not answer troupe::Ignore within 5s"));
  EXPECT_EQ(system_.Now(), Instant(seconds(5)));
}

TEST_F(AskTest, StoppedActorMeansNotDelivered) {
  ASSERT_TRUE(counter_.StopGracefully().Wait().ok());
  EXPECT_EQ(OutcomeOf(counter_.Ask(Get{}).Wait().status()),
            Outcome::kNotDelivered);
  EXPECT_FALSE(counter_.Tell(Add{1}));
  EXPECT_EQ(system_.DeadLetters(DeadLetterReason::kStopped), 2);
}

TEST_F(AskTest, CarriesAStructThatOnlySeemsCopyable) {
  Boxes boxes;
  boxes.items.push_back(std::make_unique<int>(7));
  EXPECT_EQ(counter_.Ask(std::move(boxes)).Wait()->value, 7);
}

TEST_F(AskTest, HandlerAwaitsSleepAskAndBlockingWork) {
  counter_.Tell(Add{21});
  EXPECT_EQ(
      system_.Spawn<Doubler>("doubler", counter_).Ask(Get{}).Wait()->value, 42);
}

TEST(AskOnThreadsTest, ReferenceOutlivesItsSystem) {
  Ref<Counter> counter;
  AnyRef guardian;
  std::atomic<int> logged = 0;
  {
    ActorSystem system({.log = [&](const LogRecord&) { ++logged; }});
    counter = system.Spawn<Counter>();
    guardian = *system.Resolve("/user");
    counter.Tell(Add{1});
    EXPECT_EQ(counter.Ask(Get{}).Wait()->value, 1);
  }
  EXPECT_EQ(OutcomeOf(counter.Ask(Get{}).Wait().status()),
            Outcome::kNotDelivered);
  counter = {};
  EXPECT_FALSE(guardian.Tell(Get{}));
  EXPECT_EQ(logged, 0) << "what a sink uses may have gone with the system";
}

}  // namespace
}  // namespace troupe
