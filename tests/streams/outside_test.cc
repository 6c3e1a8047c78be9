// The sources and sinks that reach outside a stream, to actors and files.
#include <sys/stat.h>

#include <filesystem>
#include <fstream>
#include <functional>
#include <string>
#include <vector>

#include "tests/streams/support.h"

namespace troupe::streams::test {
namespace {

using Actors = StreamTest;

TEST_F(Actors, ASourceAcknowledgesWhatItHasRoomFor) {
  const ActorSource<int> input(system, 1, Overflow::kBackpressure);
  const Running<Done> run = Stall(input.source());
  Await(input.ref().Ask(1));
  Future<Done> second = input.ref().Ask(2);
  input.ref().Tell(3);
  input.ref().Tell(Done{});
  system.RunUntilIdle();
  EXPECT_FALSE(second.Ready());
  EXPECT_THAT(Allow(9), ElementsAre(1, 2, 3));
  Await(std::move(second));
  Await(run.Result());
  Await(input.ref().WhenStopped());
}

TEST_F(Actors, ASourceFailsWhenToldOrStopped) {
  const ActorSource<int> told(system, 1, Overflow::kDropHead);
  told.ref().Tell(Failure{Boom()});
  EXPECT_EQ(ErrorOf(told.source()), Boom());
  const ActorSource<int> stopped(system, 1, Overflow::kDropHead);
  stopped.ref().Stop();
  EXPECT_THAT(ErrorOf(stopped.source()),
              IsError(StatusCode::kCancelled, "stopped"));
}

TEST_F(Actors, ASourceThatWasNeverStartedStopsWithTheStream) {
  const ActorSource<int> input(system, 1, Overflow::kBackpressure);
  const Running<Done> run = Stall(Never<int>().Concat(input.source()));
  Await(input.ref().Ask(1));
  run.Cancel();
  Await(input.ref().WhenStopped());
}

TEST_F(Actors, ForEachAsyncBoundsWhatIsUnderWay) {
  std::vector<Promise<Done>> started;
  const auto run = Range(0, 9).Run(system, ForEachAsync(2, [&](int) {
                                     return started.emplace_back().GetFuture();
                                   }));
  system.RunUntilIdle();
  ASSERT_EQ(started.size(), 2);
  started[1].Set(Done{});
  system.RunUntilIdle();
  ASSERT_EQ(started.size(), 3);
  started[2].Set(Boom());
  EXPECT_EQ(AwaitError(run.Result()), Boom());
}

TEST_F(Actors, PagesAreFetchedOnDemandUntilOneIsEmpty) {
  const std::vector<Ints> pages = {{1, 2}, {3}, {}};
  const Running<Done> run = Stall(GeneratePages([&] {
    Promise<Ints> promise;
    Future<Ints> page = promise.GetFuture();
    promise.Set(pages.at(made++));
    return page;
  }));
  EXPECT_EQ(made, 0);
  EXPECT_THAT(Allow(2), ElementsAre(1, 2));
  EXPECT_EQ(made, 1);
  EXPECT_THAT(Allow(9), ElementsAre(1, 2, 3));
  Await(run.Result());
}

TEST_F(Actors, ASinkWaitsForEachAcknowledgement) {
  testkit::Probe probe(system);
  const auto sink = ToActor(
      probe.ref(), [](const absl::Status& status) { return Failure{status}; });
  const Running<Done> run = Counted(&made).Take(2).Run(system, sink);
  EXPECT_EQ(probe.Expect<int>(), 0);
  probe.ExpectNothing(1s);
  EXPECT_EQ(made, 1);
  probe.Reply("any reply");
  EXPECT_EQ(probe.Expect<int>(), 1);
  probe.Reply(Done{});
  EXPECT_TRUE(probe.Expect<Failure>().status.ok());
  Await(run.Result());

  EXPECT_EQ(Single(5).Run(system, sink).Wait().status().code(),
            StatusCode::kDeadlineExceeded);
  EXPECT_EQ(probe.Expect<int>(), 5);
  EXPECT_EQ(probe.Expect<Failure>().status.code(),
            StatusCode::kDeadlineExceeded);
}

TEST_F(Actors, AStatusErrorKeepsItsStatusInAStream) {
  const auto throwing = [](const absl::Status& status) {
    return Single(1).Map([status](int) -> int { throw StatusError(status); });
  };
  EXPECT_EQ(ErrorOf(throwing(Boom())), Boom());
  EXPECT_EQ(ErrorOf(throwing(absl::OkStatus())).code(), StatusCode::kInternal);
}

class Files : public StreamTest {
 protected:
  using Lines = std::vector<std::string>;

  const testkit::TempDir folder;
  const std::string path = folder.Path("lines");
};

TEST_F(Files, LinesEndInEitherWayOrNotAtAll) {
  std::ofstream(path) << "one\r\n\ntw\ro\nfour";
  EXPECT_THAT(All(FileLines(path, 4)), ElementsAre("one", "", "tw\ro", "four"));
  EXPECT_THAT(ErrorOf(FileLines(path, 3)),
              IsError(StatusCode::kResourceExhausted, "line 3 of " + path));
}

TEST_F(Files, OnlyALeadingByteOrderMarkIsDropped) {
  const std::string mark = "\xEF\xBB\xBF";
  std::ofstream(path) << mark << "four\n" << mark << "x";
  EXPECT_THAT(All(FileLines(path, 4)), ElementsAre("four", mark + "x"));
  std::ofstream(path) << mark;
  EXPECT_THAT(All(FileLines(path)), IsEmpty());
}

TEST_F(Files, AQuietPipeIsWaitedForAndCanBeCancelled) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  testkit::TestSystem real({}, testkit::Clock::kReal);
  const Source<std::string> first =
      FileLines(path)
          .Concat(Single<std::string>("end"))
          .Merge(Tick(120ms, 1s, std::string("quiet")));
  EXPECT_EQ(Await(first.Run(real, First()).Result()), "quiet");
  {
    const std::fstream silent_writer(path, std::ios::in | std::ios::out);
    ASSERT_TRUE(silent_writer.is_open());
    EXPECT_EQ(Await(first.Run(real, First()).Result()), "quiet");
  }
  const auto all = FileLines(path).Run(real, Collect());
  std::ofstream(path) << "one\ntwo";
  EXPECT_THAT(Await(all.Result()), ElementsAre("one", "two"));
}

TEST_F(Files, WritingToAPipeThatNobodyReadsCanBeCancelled) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  testkit::TestSystem real({}, testkit::Clock::kReal);
  const auto write_for_a_while = [&] {
    const Flow<std::string, uint64_t> write(
        [&](const Source<std::string>& in) { return ToFile(path).Attach(in); });
    return Single(std::string(2 << 20, 'x'))
        .Via(write)
        .InitialTimeout(60ms)
        .Run(real, Ignore())
        .Result();
  };
  EXPECT_EQ(AwaitError(write_for_a_while()).code(),
            StatusCode::kDeadlineExceeded);
  const std::fstream idle_reader(path, std::ios::in | std::ios::out);
  EXPECT_EQ(AwaitError(write_for_a_while()).code(),
            StatusCode::kDeadlineExceeded);
}

TEST_F(Files, APipeTakesAllAndFailsTheStreamWhenItsReaderLeaves) {
  ASSERT_EQ(mkfifo(path.c_str(), 0600), 0);
  testkit::TestSystem real({}, testkit::Clock::kReal);
  const Lines lines = {"first", std::string(1 << 20, 'x'), "last"};
  const auto whole = From(lines).Run(real, ToFile(path));
  EXPECT_TRUE(Await(FileLines(path).Run(real, Collect()).Result()) == lines);
  Await(whole.Result());

  const auto cut_short = From(lines).Run(real, ToFile(path));
  EXPECT_EQ(Await(FileLines(path).Run(real, First()).Result()), "first");
  EXPECT_THAT(AwaitError(cut_short.Result()),
              IsError(StatusCode::kFailedPrecondition, "cannot write " + path));
}

TEST_F(Files, AFullDiskFailsTheStream) {
  EXPECT_THAT(
      Single<std::string>("a").Run(system, ToFile("/dev/full")).Wait().status(),
      IsError(StatusCode::kResourceExhausted, "cannot write /dev/full"));
}

TEST_F(Files, WhatIsWrittenIsReadBack) {
  Lines lines;
  for (int n = 0; n < 3000; ++n) lines.emplace_back(n % 7 * 100, 'a' + n % 26);
  lines.emplace_back(300'000, 'x');
  const uint64_t bytes =
      Await(From(lines).Run(system, ToFile(path, {.sync = true})).Result());
  EXPECT_EQ(bytes, std::filesystem::file_size(path));
  EXPECT_EQ(All(FileLines(path)), lines);
  EXPECT_THAT(ErrorOf(FileLines(path, 1000)),
              IsError(StatusCode::kResourceExhausted, "line 3001"));
}

TEST_F(Files, WhatCameBeforeAFailureIsWritten) {
  const Source<std::string> failing =
      Single<std::string>("a").Concat(Failed<std::string>(Boom()));
  std::ofstream(path) << "old\n";
  EXPECT_EQ(failing.Run(system, ToFile(path)).Wait().status(), Boom());
  EXPECT_EQ(failing.Run(system, ToFile(path, {.append = true})).Wait().status(),
            Boom());
  EXPECT_THAT(All(FileLines(path)), ElementsAre("a", "a"));
}

TEST_F(Files, ErrorsNameThePath) {
  EXPECT_THAT(ErrorOf(FileLines(path)),
              IsError(StatusCode::kNotFound, "cannot open " + path));
  EXPECT_THAT(
      Never<std::string>().Run(system, ToFile(path + "/x")).Wait().status(),
      IsError(StatusCode::kNotFound, "cannot open " + path));
}

}  // namespace
}  // namespace troupe::streams::test
