// Streams between two systems with remoting.
#include <thread>

#include "tests/common/environment.h"
#include "tests/common/usage.h"
#include "tests/remote/nodes.h"
#include "tests/streams/support.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/stream_ref.h"

namespace troupe::streams::test {
namespace {

using ::troupe::test::Eventually;
using ::troupe::test::MakeNote;
using ::troupe::test::Node;
using ::troupe::test::Note;

Source<Note> Notes(const Source<int>& numbers, size_t bytes = 0) {
  return numbers.Map([bytes](int n) { return MakeNote(n, bytes); });
}

Source<int> Numbers(const v1::SourceRef& ref) {
  return FromSourceRef<Note>(ref).Map(
      [](const Note& note) { return static_cast<int>(note.n()); });
}

// Counts, and fails at a number that is out of order.
Sink<Note, int64_t> CountInOrder() {
  return Fold(int64_t{0}, [](int64_t count, const Note& note) {
    if (note.n() != count) throw std::runtime_error("out of order");
    return count + 1;
  });
}

class Library : public Actor {
 public:
  using Accepts = Messages<Note, v1::SinkRef>;

  v1::SourceRef On(const Note& count) {
    return OfferSource(System(), Notes(Range(0, static_cast<int>(count.n()))))
        .ref;
  }
  Future<Done> On(const v1::SinkRef& sink) {
    return Notes(Range(0, 5000)).Run(*this, ToSinkRef<Note>(sink)).Result();
  }
};

class References : public ::testing::Test {
 protected:
  // Starts an endless stream from `far` to `near`, and lets it stall there.
  std::pair<Running<Done>, Running<Done>> StartAndStall() {
    const auto offered = OfferSource(far.system, Notes(Counted(&made)));
    const auto consumer = Numbers(offered.ref).Run(near.system, tap.sink());
    tap.Allow(1);
    EXPECT_TRUE(Eventually([&] { return !tap.taken().empty(); }));
    return {offered.run, consumer};
  }

  std::atomic<int> made = 0;
  const Tap<int> tap;
  MemoryNetwork network;
  // No test may pass by the timeout of a watch.
  const RemoteOptions options = {.watch_timeout = 1h};
  Node near{network.MakeTransport("near:1"), options};
  Node far{network.MakeTransport("far:1"), options};
};

TEST_F(References, TravelInMessages) {
  const AnyRef library = near.At(far, far.system.Spawn<Library>());
  const v1::SourceRef source =
      Await(library.Ask<v1::SourceRef>(MakeNote(20'000), testkit::kPatience));
  EXPECT_EQ(Await(FromSourceRef<Note>(source)
                      .Run(near.system, CountInOrder())
                      .Result()),
            20'000);

  const auto sink = OfferSink<Note>(near.system, CountInOrder());
  Await(library.Ask<Done>(sink.ref, testkit::kPatience));
  EXPECT_EQ(Await(sink.run.Result()), 5000);
  EXPECT_EQ(near.system.DeadLetters() + far.system.DeadLetters(), 0);
}

TEST_F(References, WorkWithinANode) {
  const auto offered = OfferSource(near.system, Notes(Range(0, 3)));
  EXPECT_THAT(Await(Numbers(offered.ref).Run(near.system, Collect()).Result()),
              ElementsAre(0, 1, 2));
  Await(offered.run.Result());
}

TEST_F(References, ASlowConsumerHoldsTheProducerBack) {
  const auto [producer, consumer] = StartAndStall();
  for (size_t taken = 2; taken <= 200; ++taken) {
    tap.Allow(1);
    ASSERT_TRUE(Eventually([&] { return tap.taken().size() == taken; }));
    ASSERT_LE(made, taken + 32);
  }
  consumer.Cancel();
  Await(producer.Result());
}

TEST_F(References, LargeElementsAreLimitedByBytes) {
  const auto offered = OfferSource(far.system, Notes(Counted(&made), 1 << 20));
  const auto consumer = Numbers(offered.ref).Run(near.system, tap.sink());
  for (size_t taken = 1; taken <= 20; ++taken) {
    tap.Allow(1);
    ASSERT_TRUE(Eventually([&] { return tap.taken().size() == taken; }));
    ASSERT_LE(made, taken + 8);
  }
}

TEST_F(References, AFailureFollowsItsElements) {
  const auto offered =
      OfferSource(far.system, Notes(Range(0, 9).Via(ThrowAt(3))));
  const auto consumer = Numbers(offered.ref).Run(near.system, tap.sink());
  EXPECT_EQ(offered.run.Wait().status(), Boom());
  tap.Allow(9);
  EXPECT_EQ(consumer.Wait().status(), Boom());
  EXPECT_THAT(tap.taken(), ElementsAre(0, 1, 2));
}

TEST_F(References, ACancelledProducerDoesNotLookComplete) {
  const auto [producer, consumer] = StartAndStall();
  producer.Cancel();
  tap.Allow(1000);
  EXPECT_THAT(consumer.Wait().status(),
              IsError(StatusCode::kCancelled, "other node"));
}

TEST_F(References, TheConsumerFailsWhenTheProducersNodeDies) {
  const auto [producer, consumer] = StartAndStall();
  far.remote->Stop(0s);
  EXPECT_EQ(consumer.Wait().status().code(), StatusCode::kUnavailable);
}

TEST_F(References, TheProducerFailsWhenTheConsumersNodeDies) {
  const auto [producer, consumer] = StartAndStall();
  near.remote->Stop(0s);
  EXPECT_EQ(producer.Wait().status().code(), StatusCode::kUnavailable);
}

TEST_F(References, BothFailWhenTheConnectionBreaks) {
  const auto [producer, consumer] = StartAndStall();
  network.Disconnect(near.address(), far.address());
  EXPECT_EQ(consumer.Wait().status().code(), StatusCode::kUnavailable);
  EXPECT_EQ(producer.Wait().status().code(), StatusCode::kUnavailable);
}

TEST_F(References, ASilentNodeFailsThemOnceItIsDropped) {
  const auto [producer, consumer] = StartAndStall();
  network.Pause(far.address());
  near.remote->DeclareGone(far.address());
  EXPECT_EQ(consumer.Wait().status().code(), StatusCode::kUnavailable);
}

TEST_F(References, ServeOneRunOfTheRightKind) {
  const auto offered = OfferSource(far.system, Notes(Counted(&made)));
  const auto error_of = [&](const auto& source) {
    return source.Run(near.system, Ignore()).Wait().status();
  };
  EXPECT_THAT(error_of(FromSourceRef<troupe::test::Text>(offered.ref)),
              IsError(StatusCode::kInvalidArgument, "are troupe.test.Note"));
  v1::SinkRef as_sink;
  as_sink.set_uri(offered.ref.uri());
  EXPECT_THAT(
      Empty<Note>().Run(near.system, ToSinkRef<Note>(as_sink)).Wait().status(),
      IsError(StatusCode::kInvalidArgument, "it is a source"));
  EXPECT_EQ(made, 0);

  Numbers(offered.ref).Run(near.system, tap.sink());
  ASSERT_TRUE(Eventually([&] { return made > 0; }));
  EXPECT_THAT(error_of(Numbers(offered.ref)),
              IsError(StatusCode::kFailedPrecondition, "in use"));
  EXPECT_FALSE(error_of(Numbers(v1::SourceRef())).ok());
}

TEST_F(References, AnOfferThatNobodyTakesExpires) {
  const auto offered = OfferSource(far.system, Notes(Counted(&made)), 10ms);
  EXPECT_THAT(offered.run.Wait().status(),
              IsError(StatusCode::kDeadlineExceeded, "within 10ms"));
  EXPECT_FALSE(Numbers(offered.ref).Run(near.system, Ignore()).Wait().ok());
}

TEST_F(References, AnElementThatIsTooLargeFailsBothEnds) {
  const auto offered = OfferSource(far.system, Notes(Range(0, 1), 17 << 20));
  EXPECT_THAT(Numbers(offered.ref).Run(near.system, Ignore()).Wait().status(),
              IsError(StatusCode::kUnavailable, "too large"));
  EXPECT_THAT(offered.run.Wait().status(),
              IsError(StatusCode::kUnavailable, "too large"));
}

// A source that is as fast as it can be, into a sink that keeps pausing.
// TROUPE_STREAM_ELEMENTS sets how many pass.
class MemoryStaysLevel : public ::testing::Test {
 protected:
  static constexpr int kPauses = 100;

  static int64_t Elements() {
    return troupe::test::NumberFrom("TROUPE_STREAM_ELEMENTS", 200'000);
  }

  Source<Note> Fast() {
    return Range(0, elements).Map([this](int64_t n) {
      made.store(n, std::memory_order_relaxed);
      return MakeNote(n);
    });
  }

  void Consume(ActorSystem& system, const Source<Note>& source,
               int64_t most_ahead) {
    int64_t ahead = 0;
    std::vector<double> sizes;
    const auto pause = [&, next = int64_t{0}](const Note& note) mutable {
      if (note.n() != next) return true;
      next += elements / kPauses;
      std::this_thread::sleep_for(10ms);
      ahead = std::max(ahead, made - note.n());
      sizes.push_back(troupe::test::ResidentBytes() / double{1 << 20});
      return true;
    };
    ASSERT_EQ(Await(source.Filter(pause).Run(system, CountInOrder()).Result()),
              elements);
    const double early = sizes[kPauses / 10];
    const double most = *std::max_element(sizes.begin(), sizes.end());
    std::cout << "at most " << ahead << " ahead; " << early << " MiB early, "
              << most << " at most\n";
    EXPECT_LE(ahead, most_ahead);
#ifndef TROUPE_TEST_WITHOUT_GRPC  // Sanitizers keep what is freed.
    EXPECT_LT(most, early + 16);
#endif
  }

  const int64_t elements = Elements();
  const int64_t batch = RunOptions().max_batch;
  std::atomic<int64_t> made = 0;
};

TEST_F(MemoryStaysLevel, Locally) {
  testkit::TestSystem system({}, testkit::Clock::kReal);
  Consume(system, Fast().Async(), 4 * batch);
}

TEST_F(MemoryStaysLevel, AcrossNodes) {
#ifdef TROUPE_TEST_WITHOUT_GRPC
  MemoryNetwork network;
  Node near(network.MakeTransport("near:1"));
  Node far(network.MakeTransport("far:1"));
#else
  Node near(MakeGrpcTransport());
  Node far(MakeGrpcTransport());
#endif
  Consume(near.system, FromSourceRef<Note>(OfferSource(far.system, Fast()).ref),
          18 * batch);
}

}  // namespace
}  // namespace troupe::streams::test
