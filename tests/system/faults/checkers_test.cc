// The checkers can fail: on made-up traces, and on real daemons.
#include "tests/system/faults/checkers.h"

#include <sstream>

#include "gmock/gmock.h"
#include "tests/system/faults/expect.h"
#include "tests/system/faults/trial.h"

namespace troupe::test {
namespace {

using Kind = Event::Kind;
using testing::HasSubstr;

// Process 1 sends to one ledger. Each word is a letter and digits:
//   t1 a1  told, asked message 1      h123  message 1 handled by process 2,
//   d1     dead letter                      making its tally 3
//   y1 n1 u1  answered, not delivered, outcome unknown
//   F2 E2 R2  process 2: fault, ending, resumed
//   O  recovered      W  a minute passes
std::vector<Event> Story(const std::string& words) {
  constexpr std::string_view kLetters = "tahdynuSFERO";
  std::vector<Event> events;
  Instant now;
  std::istringstream in(words);
  for (std::string word; in >> word;) {
    if (word == "W") {
      now += std::chrono::minutes(1);
      continue;
    }
    word += "000";
    const auto digit = [&](int at) -> uint8_t { return word[at] - '0'; };
    Event event = {.kind = static_cast<Kind>(kLetters.find(word[0])),
                   .pid = 1,
                   .number = digit(1),
                   .time = now};
    if (event.kind >= Kind::kFault) event.pid = digit(1);
    if (event.kind == Kind::kHandled) {
      event.instance = event.thread = event.pid = digit(2);
      event.count = digit(3);
    }
    events.push_back(event);
  }
  return events;
}

struct Case {
  const char* story;
  const char* error;  // Null if there is none.
};

void ExpectVerdicts(decltype(CheckOneOwner) check,
                    std::initializer_list<Case> cases) {
  for (const auto& [story, error] : cases) {
    EXPECT_THAT(check(Story(story)).ToString(),
                HasSubstr(error != nullptr ? error : "OK"))
        << story;
  }
}

TEST(Checkers, OneOwner) {
  ExpectVerdicts(CheckOneOwner,
                 {
                     {"h121 h222 h333 h434", nullptr},
                     {"h121 h232 h322", "with a successor"},
                     {"h121 F2 h231 h322", "with a successor"},
                     {"h121 F2 h331 R2 h222", nullptr},
                     {"h121 F2 h431 R2 h222 h323", "with a successor"},
                 });
}

TEST(Checkers, Delivery) {
  ExpectVerdicts(CheckDelivery,
                 {
                     {"t1 a2 h121 h232 y2", nullptr},
                     {"h121", "never sent"},
                     {"t1 h121 h122", "twice"},
                     {"t1 F2 h121 h131 O", "twice"},
                     {"t1 t2 h221 h122", "out of order"},
                     {"t1 t2 h221", "was lost"},
                     {"t1 d1", "was lost"},
                     {"t1 h121 d1", "reported undelivered"},
                     {"F1 a1 h121 n1", "reported undelivered"},
                     {"F1 a1 y1", "not handled"},
                     {"a1 h121", "did not end"},
                     {"a1 h121 W y1", "did not end"},
                     {"t1 h121 F2 a2 O", "did not end"},
                     {"a1 h121 y1 u1", "ended twice"},
                     {"a1 h121 u1", "failed"},
                     {"t1 h121 t2 h231", "state lost"},
                     // A fault excuses only what it could have caused.
                     {"t1 h121 t2 F2 a3 u3 t4 h431 O", nullptr},
                     {"t1 h121 a2 F1 O", nullptr},
                     {"E1 E2 t1 d1 O", nullptr},
                     {"E1 E2 t1 O", "no report"},
                     {"t1 h121 F3 t2 O", "was lost"},
                     {"t1 h121 F2 t2 h231 O t3", "was lost"},
                     {"t1 h121 t2 t3 h322 F2 O", "was lost"},
                     {"t1 h121 F1 t2 h231 O", "state lost"},
                 });
}

TEST(Checkers, CatchTwoClustersThatRunTheSameEntities) {
  Trial trial(2);
  for (Daemon& daemon : trial.cluster()) {
    daemon.options().seeds.clear();
    daemon.Start();
  }
  // The first round starts every instance, and the second runs both again.
  TROUPE_ASSERT_OK(trial.AwaitAnswers(trial.Running()));
  TROUPE_ASSERT_OK(trial.AwaitAnswers(trial.Running()));
  EXPECT_THAT(CheckOneOwner(trial.events()).ToString(),
              HasSubstr("with a successor"));
}

TEST(Checkers, CatchACrashThatTheyWereNotToldOf) {
  Trial trial;
  TROUPE_ASSERT_OK(trial.Start());
  trial[0].Kill();
  TROUPE_ASSERT_OK(trial.Start());
  EXPECT_THAT(CheckDelivery(trial.events()).ToString(),
              HasSubstr("state lost"));
}

TEST(Level, AllowsAWarmUpAndSpikesButNoGrowth) {
  EXPECT_TRUE(
      CheckLevel("x", {1, 2, 3, 9, 9, 9, 9, 50, 9, 10, 10, 70}, 1).ok());
  EXPECT_EQ(CheckLevel("x", {1, 2, 3, 4}, 1).message(), "x grew from 2 to 4");
  EXPECT_FALSE(CheckLevel("x", {1, 1, 1}, 1).ok());
}

}  // namespace
}  // namespace troupe::test
