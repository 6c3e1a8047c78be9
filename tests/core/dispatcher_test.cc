// Threads. A handler here blocks on a latch, so a stranded actor hangs a test.
#include "core/src/dispatcher.h"

#include <sched.h>
#include <unistd.h>

#include <atomic>
#include <filesystem>
#include <fstream>
#include <latch>
#include <map>
#include <set>
#include <thread>

#include "core/src/machine.h"
#include "tests/core/puppet.h"
#include "troupe/core/internal/pause.h"

namespace troupe {
namespace {

using testkit::Clock;
using testkit::kPatience;

constexpr DispatcherOptions kOneThread = {.parallelism_max = 1};

std::thread::id ThreadOf(const AnyRef& actor) {
  return Await(actor.Ask<std::thread::id>(
      Do{[](Puppet& self) { self.Reply(std::this_thread::get_id()); }},
      kPatience));
}

TEST(DispatcherTest, NamedPoolsAndPinnedActorsHaveTheirOwnThreads) {
  TestSystem system({.dispatchers = {{"io", kOneThread}}}, Clock::kReal);
  const auto thread_on = [&](const char* dispatcher) {
    return ThreadOf(system.Spawn<Puppet>({.dispatcher = dispatcher}));
  };
  const std::set threads = {thread_on(""), thread_on("io"), thread_on("io"),
                            thread_on(kPinned), thread_on(kPinned)};
  EXPECT_EQ(threads.size(), 4);
  EXPECT_THAT(
      TextOf(system.TrySpawn(Props::Of<Puppet>().With({.dispatcher = "oi"}))
                 .status()),
      HasSubstr("no dispatcher 'oi'; there are: pinned, io"));
}

TEST(DispatcherTest, IdleThreadEndsUnlessItIsKept) {
  struct CountRuns final : Runnable {
    void Run() override {
      thread_local int runs = 0;
      report.Tell(++runs);
    }
    AnyRef report;
  };
  TestSystem system({}, Clock::kReal);
  Probe probe(system);
  CountRuns count;
  count.report = probe.ref();
  internal::Dispatcher dispatcher(
      system.runtime(),
      {.parallelism = 1, .throughput = 1, .idle_lifetime = 1ms});
  const auto runs_after_a_rest = [&] {
    probe.ExpectNothing(10ms);
    dispatcher.Queue(&count);
    return probe.Expect<int>();
  };
  dispatcher.KeepThreads(true);
  for (int runs : {1, 2, 3}) EXPECT_EQ(runs_after_a_rest(), runs);
  dispatcher.KeepThreads(false);
  for (int runs = 0; runs != 1;) ASSERT_LT(runs = runs_after_a_rest(), 1000);
  dispatcher.Stop();
}

TEST(DispatcherTest, NamedPoolRunsAsManyAtOnceAsItsParallelism) {
  std::latch all(5);
  TestSystem system({.dispatchers = {{"io", {.parallelism_min = 5}}}},
                    Clock::kReal);
  const auto pool =
      system.Spawn<Puppet>({.dispatcher = "io", .router = {{.pool = 5}}});
  pool.Tell(Broadcast{Do{[&](Puppet&) { all.arrive_and_wait(); }}});
  Await(pool.StopGracefully(kPatience));
}

TEST(DispatcherTest, SendThenBlockStrandsNobody) {
  for (const int threads : {1, 2}) {
    std::latch received(1);
    TestSystem system({.dispatcher = {.parallelism_min = threads,
                                      .parallelism_max = threads}},
                      Clock::kReal);
    const auto receiver = system.Spawn<Puppet>();
    Await(receiver.Ask(Get{}, kPatience));
    Await(system.Spawn<Puppet>().Ask(
        Do{[&](Puppet&) {
          receiver.Tell(Do{[&](Puppet&) { received.count_down(); }});
          received.wait();
        }},
        kPatience));
  }
}

TEST(DispatcherTest, SharedPoolGrowsPastBlockedHandlersAndNamesThem) {
  constexpr int kBlocked = 4;
  std::latch logged(kBlocked);
  const auto log = [&](const LogRecord& record) {
    if (record.source.starts_with("/user/stuck/") &&
        record.text.starts_with("has held its thread")) {
      logged.count_down();
    }
  };
  TestSystem system({.log = log, .dispatcher = kOneThread}, Clock::kReal);
  const auto pool =
      system.Spawn<Puppet>({.router = {{.pool = kBlocked}}}, "stuck");
  pool.Tell(Broadcast{Do{[&](Puppet&) { logged.wait(); }}});
  Await(pool.StopGracefully(kPatience));
}

TEST(DispatcherTest, ActorsThatNeverRestStarveNobody) {
  struct Rally {
    void operator()(Puppet& self) const { self.Sender().Tell(Do{*this}); }
  };
  TestSystem system({.dispatcher = kOneThread}, Clock::kReal);
  const auto a = system.Spawn<Puppet>();
  for (const auto& partner : {a, system.Spawn<Puppet>()})
    a.Tell(Do{[partner](Puppet&) { partner.Tell(Do{Rally()}); }});
  for (int i = 0; i < 10; ++i)
    EXPECT_EQ(Await(system.Spawn<Puppet>().Ask(Get{}, kPatience)), 0);
}

TEST(DispatcherTest, AskFromAWorkerTimesOutWhateverThatWorkerDoesNext) {
  std::latch ended(2);
  TestSystem system({}, Clock::kReal);
  const Probe silent(system);
  const auto ask = [&] {
    silent.ref().Ask(1, 1s).Then([&, start = system.Now()](auto reply) {
      EXPECT_TRUE(absl::IsDeadlineExceeded(reply.status()));
      EXPECT_GE(system.Now() - start, 1s);
      ended.count_down();
    });
  };
  system.Spawn<Puppet>({.dispatcher = kPinned}).Tell(Do{[&](Puppet&) {
    ask();
  }});
  Await(system.Spawn<Puppet>().Ask(Do{[&](Puppet&) {
                                     ask();
                                     ended.wait();
                                   }},
                                   kPatience));
}

TEST(DispatcherTest, StopWaitsForBlockingWork) {
  std::latch started(1);
  std::latch release(1);
  TestSystem system({}, Clock::kReal);
  const auto a = system.Spawn<Puppet>();
  a.Tell(DoAsync{[&](Puppet& self) -> Task<> {
    std::string in_frame;
    static_cast<void>(co_await self.RunBlocking([&] {
      started.count_down();
      release.wait();
      in_frame.assign(1000, 'x');
    }));
  }});
  started.wait();
  a.Stop();
  EXPECT_FALSE(a.WhenStopped(20ms).Wait().ok());
  release.count_down();
  Await(a.WhenStopped(kPatience));
}

TEST(DispatcherTest, ThreadThatFloodsIsSlowedAndLosesNothing) {
  constexpr int kCount = 90'000;
  std::latch release(1);
  TestSystem system({}, Clock::kReal);
  const auto a = system.Spawn<Puppet>({.dispatcher = kPinned});
  a.Tell(Do{[&](Puppet&) { release.wait(); }});
  const Instant start = system.Now();
  for (int i = 0; i < kCount; ++i) a.Tell(1);
  // A microsecond for each of those past 65,536.
  EXPECT_GE(system.Now() - start, 20ms);
  release.count_down();
  EXPECT_EQ(Await(a.Ask(Get{}, kPatience)), kCount);
}

TEST(DispatcherTest, PausingWaitsForTheTurnThatHasBegun) {
  TestSystem system({}, Clock::kReal);
  std::atomic<bool> ended = false;
  Await(AnyRef(system.Spawn<Puppet>(kAnonymous))
            .Ask<int>(Do{[&](Puppet& self) {
                        self.Reply(1);
                        std::this_thread::sleep_for(
                            std::chrono::milliseconds(20));
                        ended = true;
                      }},
                      kPatience));
  SetPaused(system, true);
  EXPECT_TRUE(ended);
  SetPaused(system, false);
}

TEST(MachineTest, MovingLeavesAThreadTheCoresThatItHad) {
  std::jthread([] {
    const double cores = internal::UsableCores();
    internal::MoveToAnotherCore();
    EXPECT_EQ(internal::UsableCores(), cores);

    const int core = sched_getcpu();
    cpu_set_t pinned = {};
    CPU_SET(core, &pinned);
    ASSERT_EQ(sched_setaffinity(0, sizeof pinned, &pinned), 0);
    internal::MoveToAnotherCore();
    EXPECT_EQ(sched_getcpu(), core);
    EXPECT_LE(internal::UsableCores(), 1);
  }).join();
}

TEST(MachineTest, RespectsTheLimitsOfItsControlGroups) {
  using Files = std::map<std::string, std::string>;
  const std::filesystem::path root =
      ::testing::TempDir() + "troupe-machine-" + std::to_string(getpid());
  const double all_cores = internal::UsableCores(root);
  const size_t all_memory = internal::UsableMemory(root);
  const struct {
    const char* membership;
    Files files;
    double cores;
    size_t memory;
  } cases[] = {
      {"0::/",
       {{"cpu.max", "50000 100000"}, {"memory.max", "4096"}},
       0.5,
       4096},
      {"0::/",
       {{"cpu.max", "max 100000"}, {"memory.max", "max"}},
       all_cores,
       all_memory},
      {"0::/pod/app",
       {{"pod/cpu.max", "25000 100000"},
        {"pod/app/cpu.max", "75000 100000"},
        {"pod/memory.max", "8192"},
        {"pod/app/memory.max", "4096"}},
       0.25,
       4096},
      {"4:cpu,cpuacct:/docker/x\n3:memory:/docker/x",
       {{"cpu,cpuacct/cpu.cfs_quota_us", "50000"},
        {"cpu,cpuacct/cpu.cfs_period_us", "100000"},
        {"memory/memory.limit_in_bytes", "4096"}},
       0.5,
       4096},
      {"4:cpu:/\n3:memory:/",
       {{"cpu/cpu.cfs_quota_us", "-1"},
        {"cpu/cpu.cfs_period_us", "100000"},
        {"memory/memory.limit_in_bytes", "9223372036854771712"}},
       all_cores,
       all_memory},
  };
  const auto write = [](const std::filesystem::path& file,
                        const std::string& text) {
    std::filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  };
  for (const auto& [membership, files, cores, memory] : cases) {
    write(root / "proc/self/cgroup", membership);
    for (const auto& [name, text] : files)
      write(root / "sys/fs/cgroup" / name, text);
    EXPECT_EQ(internal::UsableCores(root), cores) << membership;
    EXPECT_EQ(internal::UsableMemory(root), memory) << membership;
    std::filesystem::remove_all(root);
  }
}

}  // namespace
}  // namespace troupe
