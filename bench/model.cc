// What asks, timers, the stash, routers and mailboxes cost.
#include <cstdint>
#include <latch>
#include <string>
#include <utility>
#include <vector>

#include "bench/pairs.h"
#include "bench/workload.h"
#include "troupe/core/check.h"
#include "troupe/core/system.h"

namespace troupe::bench {
namespace {

using std::chrono::hours;

struct Ticket {
  int64_t n() const { return value; }
  void set_n(int64_t n) { value = n; }
  std::string HashKey() const { return std::to_string(value); }

  int64_t value = 0;
};

// Gives the rate of `count` things, which an actor does when it is asked.
template <class Doer, class... Args>
double Rate(ActorSystem& system, int64_t count, Args... args) {
  const auto doer = system.Spawn<Doer>(kAnonymous, std::move(args)...);
  const Stopwatch watch;
  TROUPE_CHECK(doer.Ask(count, kForever).Wait().ok());
  return static_cast<double>(count) / watch.Seconds();
}

class Inquirer : public Actor {
 public:
  using Accepts = Messages<int64_t>;

  Task<> On(int64_t count) {
    const auto echo = Spawn<Echo<Ticket>>();
    for (int64_t n = 0; n < count; ++n)
      TROUPE_CHECK((co_await echo.Ask(Ticket{n}))->value == n);
  }
};

double Asks() {
  ActorSystem system;
  return Rate<Inquirer>(system, 2'000'000);
}

// Starts, cancels and runs timers while a million others are pending.
double Timers() {
  constexpr int kCount = 1'000'000;
  std::latch rung(kCount / 2);
  ActorSystem system;
  for (int i = 0; i < kCount; ++i)
    system.After(hours(1) + std::chrono::milliseconds(i),
                 [] { TROUPE_CHECK(false); });
  const Stopwatch watch;
  for (int i = 0; i < kCount / 2; ++i) {
    TROUPE_CHECK(system.After(hours(1), [] {}).Cancel());
    system.After(std::chrono::milliseconds(i % 8), [&] { rung.count_down(); });
  }
  rung.wait();
  return kCount / watch.Seconds();
}

// Sends itself messages in rounds, stashes each once, and then handles it.
class Hoarder : public Actor {
 public:
  using Accepts = Messages<int64_t, Ticket>;

  void On(int64_t count) {
    count_ = count;
    asker_ = Sender();
    StartRound();
  }

  void On(Ticket ticket) {
    const bool last = (ticket.value + 1) % kRound == 0;
    if (stashing_) {
      Stash(ticket);
      stashing_ = !last;
      if (last) UnstashAll();
      return;
    }
    TROUPE_CHECK(ticket.value == next_++);
    if (last) next_ < count_ ? StartRound() : void(asker_.Tell(Done{}));
  }

 private:
  static constexpr int64_t kRound = 1000;

  void StartRound() {
    stashing_ = true;
    const AnyRef self = Self();
    for (int64_t n = 0; n < kRound; ++n) self.Tell(Ticket{next_ + n});
  }

  AnyRef asker_;
  int64_t count_ = 0;
  int64_t next_ = 0;
  bool stashing_ = false;
};

double Stash() {
  ActorSystem system;
  return Rate<Hoarder>(system, 5'000'000);
}

// `pairs`, with the echoes behind this mailbox.
double Mailbox(const MailboxOptions& mailbox) {
  ActorSystem system;
  std::vector<AnyRef> echoes;
  for (int i = 0; i < 64; ++i)
    echoes.push_back(system.Spawn<Echo<Ticket>>({.mailbox = mailbox}));
  return Play(system, echoes, {100, 50'000}, Ticket());
}

// Keeps one request in flight, and waits for all its replies.
class Caller : public Actor {
 public:
  using Accepts = Messages<int64_t, Ticket>;

  Caller(AnyRef router, int replies)
      : router_(std::move(router)), replies_(replies) {}

  void On(int64_t count) {
    count_ = count;
    asker_ = Sender();
    router_.Tell(Ticket{0});
  }

  void On(Ticket ticket) {
    TROUPE_CHECK(ticket.value == next_);
    if (++heard_ < replies_) return;
    heard_ = 0;
    ++next_ < count_ ? router_.Tell(Ticket{next_}) : asker_.Tell(Done{});
  }

 private:
  const AnyRef router_;
  const int replies_;
  AnyRef asker_;
  int64_t count_ = 0;
  int64_t next_ = 0;
  int heard_ = 0;
};

// `pingpong` with a pool of four echoes. With kNone, there is just one echo.
template <Routing strategy, int64_t trips = 2'000'000>
double Routed() {
  constexpr int kRoutees = 4;
  ActorSystem system;
  const AnyRef pool = system.Spawn<Echo<Ticket>>(
      {.router = {{.strategy = strategy, .pool = kRoutees}}});
  return Rate<Caller>(system, trips, pool,
                      strategy == Routing::kBroadcast ? kRoutees : 1);
}

int ByThousands(const Message& message) {
  return static_cast<int>(message.As<Ticket>()->value / 1000);
}

const Workload kWorkloads[] = {
    {"ask", "asks/s", Asks},
    {"timers", "timers/s", Timers},
    {"stash", "msg/s", Stash},
    {"mailbox_unbounded", "msg/s", [] { return Mailbox({}); }},
    {"mailbox_bounded", "msg/s", [] { return Mailbox({.capacity = 1000}); }},
    {"mailbox_priority", "msg/s",
     [] { return Mailbox({.priority = ByThousands}); }},
    {"router_none", "trips/s", Routed<Routing::kNone>},
    {"router_round_robin", "trips/s", Routed<Routing::kRoundRobin>},
    {"router_random", "trips/s", Routed<Routing::kRandom>},
    {"router_broadcast", "trips/s", Routed<Routing::kBroadcast, 500'000>},
    {"router_smallest_mailbox", "trips/s", Routed<Routing::kSmallestMailbox>},
    {"router_balancing", "trips/s", Routed<Routing::kBalancing>},
    {"router_consistent_hash", "trips/s", Routed<Routing::kConsistentHash>},
    {"router_scatter_gather", "trips/s",
     Routed<Routing::kScatterGather, 200'000>},
    {"router_tail_chopping", "trips/s",
     Routed<Routing::kTailChopping, 500'000>},
};

}  // namespace
}  // namespace troupe::bench
