#include "troupe/core/context.h"

#include <gmock/gmock.h>

#include <stdexcept>
#include <string>
#include <vector>

#include "troupe/testkit/testkit.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;  // NOLINT(google-build-using-namespace)
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testkit::Await;
using testkit::AwaitError;

constexpr char kParent[] =
    "00-0123456789abcdef0123456789abcdef-00000000000000a7-01";

// What a handler saw.
struct Seen {
  std::string traceparent;
  std::string key;
  bool operator==(const Seen&) const = default;
};

Seen Look() {
  const TraceContext* trace = CurrentTrace();
  return {trace != nullptr ? trace->Traceparent() : "",
          std::string(CurrentIdempotencyKey())};
}

struct Peek {};
struct PeekLater {};
struct PeekBlocking {};
struct Throw {};
struct Refuse {};
struct AskOn {
  AnyRef next;
};
struct TellOn {
  AnyRef next;
};
struct ForwardOn {
  AnyRef next;
};
struct PipeOn {
  AnyRef next;
};
struct Held {};
struct Release {};

class Witness : public Actor {
 public:
  using Accepts = Messages<Peek, PeekLater, PeekBlocking, Throw, Refuse, AskOn,
                           TellOn, ForwardOn, PipeOn, Held, Release>;

  void PreStart() override { SetReentrant(true); }
  Seen On(Peek) { return Look(); }
  Task<Seen> On(PeekLater) {
    co_await Sleep(1s);
    co_return Look();
  }
  Future<Seen> On(PeekBlocking) { return RunBlocking(Look); }
  void On(Throw) { throw std::runtime_error("boom"); }
  absl::Status On(Refuse) { return absl::OutOfRangeError("no"); }
  Task<absl::StatusOr<Seen>> On(AskOn ask) {
    co_await Sleep(1s);
    co_return co_await ask.next.Ask<Seen>(Peek{});
  }
  void On(const TellOn& tell) { tell.next.Tell(Peek{}); }
  void On(const ForwardOn& forward) { Forward(forward.next, Peek{}); }
  void On(const PipeOn& pipe) { Self(this).Ask(Peek{}).PipeTo(pipe.next); }
  void On(Held) { released_ ? Reply(Look()) : Stash(Held{}); }
  void On(Release) {
    released_ = true;
    UnstashAll();
  }

 private:
  bool released_ = false;
};

class ContextTest : public ::testing::Test {
 protected:
  template <class M>
  auto AskTraced(const AnyRef& actor, M message) {
    const TraceScope scope(trace_);
    return actor.Ask<Seen>(Idempotent("key", std::move(message)));
  }
  void RecordSpans() {
    SetSpanSink(system_, [this](Span span) { spans_.push_back(span); });
  }

  const TraceContext trace_ = *TraceContext::Parse(kParent);
  const Seen both_ = {kParent, "key"};
  const Seen only_trace_ = {kParent, ""};
  std::vector<Span> spans_;
  testkit::TestSystem system_;
  const Ref<Witness> first_ = system_.Spawn<Witness>("first");
  const Ref<Witness> second_ = system_.Spawn<Witness>("second");
};

TEST_F(ContextTest, LastsAcrossAnAwaitAndReachesNoOtherHandler) {
  Future<Seen> slow = AskTraced(first_, PeekLater{});
  EXPECT_EQ(Await(first_.Ask(Peek{})), Seen());
  EXPECT_EQ(Await(first_.Ask(Idempotent("other", PeekLater{}))).key, "other");
  EXPECT_EQ(Await(std::move(slow)), both_);
  EXPECT_EQ(Look(), Seen());
}

TEST_F(ContextTest, NewSendsTakeTheTraceButNotTheKey) {
  EXPECT_EQ(Await(AskTraced(first_, AskOn{second_})), only_trace_);
  EXPECT_EQ(Await(AskTraced(first_, PeekBlocking{})), only_trace_);
  testkit::Probe probe(system_);
  {
    const TraceScope scope(trace_);
    first_.Tell(Idempotent("key", TellOn{probe.ref()}));
    first_.Tell(Idempotent("key", PipeOn{probe.ref()}));
  }
  for (int i = 0; i < 2; ++i) {
    const Message message = probe.ExpectAny();
    ASSERT_NE(message.context(), nullptr);
    EXPECT_EQ(message.context()->trace, trace_);
    EXPECT_EQ(message.context()->idempotency_key, "");
  }
}

TEST_F(ContextTest, ForwardAndStashKeepBoth) {
  EXPECT_EQ(Await(AskTraced(first_, ForwardOn{second_})), both_);
  Future<Seen> held = AskTraced(first_, Held{});
  first_.Tell(Idempotent("release", Release{}));
  EXPECT_EQ(Await(std::move(held)), both_);
}

TEST_F(ContextTest, RoutersKeepBoth) {
  for (const Routing strategy :
       {Routing::kRoundRobin, Routing::kBalancing, Routing::kBroadcast,
        Routing::kScatterGather}) {
    const AnyRef router = system_.Spawn(Props::Of<Witness>().With(
        {.router = RouterOptions{.strategy = strategy, .pool = 2}}));
    EXPECT_EQ(Await(AskTraced(router, Peek{})), both_);
    EXPECT_EQ(Await(AskTraced(router, Broadcast(Peek{}))), both_);
  }
  EXPECT_EQ(Await(AskTraced(first_, Keyed("any", Peek{}))), both_);
}

TEST_F(ContextTest, AScopeDoesNotLeakIntoActorsThatItsThreadRuns) {
  Future<Seen> untraced = first_.Ask(Peek{});
  const TraceScope scope(trace_);
  EXPECT_EQ(Await(std::move(untraced)), Seen());
}

TEST_F(ContextTest, AKeyPastTheLimitIsRefused) {
  std::string key(kMaxIdempotencyKeyBytes, 'k');
  EXPECT_EQ(Await(first_.Ask(Idempotent(key, Peek{}))).key, key);
  const absl::Status error =
      AwaitError(first_.Ask(Idempotent(key + "k", Peek{})));
  EXPECT_EQ(OutcomeOf(error), Outcome::kNotDelivered);
  EXPECT_THAT(std::string(error.message()), HasSubstr("the limit is 255"));
}

TEST_F(ContextTest, EachHandlerIsASpanUnderItsSender) {
  RecordSpans();
  const Seen seen = Await(AskTraced(first_, AskOn{second_}));
  system_.RunUntilIdle();
  ASSERT_EQ(spans_.size(), 2);
  const Span& inner = spans_[0];
  const Span& outer = spans_[1];
  EXPECT_EQ(outer.name, "troupe::AskOn");
  EXPECT_EQ(outer.parent_id, trace_.span_id);
  EXPECT_EQ(inner.parent_id, outer.context.span_id);
  EXPECT_EQ(inner.context.trace_id, trace_.trace_id);
  EXPECT_EQ(inner.context.Traceparent(), seen.traceparent);
  EXPECT_THAT(inner.attributes,
              ElementsAre(::testing::Pair("troupe.actor", "/user/second")));
  EXPECT_LE(outer.start, inner.start);
  EXPECT_GE(outer.end, inner.end);
}

TEST_F(ContextTest, SpansHoldErrors) {
  RecordSpans();
  AwaitError(AskTraced(first_, Refuse{})).IgnoreError();
  AwaitError(AskTraced(first_, Throw{})).IgnoreError();
  ASSERT_EQ(spans_.size(), 2);
  EXPECT_EQ(spans_[0].status, absl::OutOfRangeError("no"));
  EXPECT_EQ(spans_[1].status, absl::InternalError("boom"));
}

TEST_F(ContextTest, AnUnsampledTracePassesThroughWithNoSpan) {
  RecordSpans();
  TraceContext unsampled = trace_;
  unsampled.sampled = false;
  const TraceScope scope(unsampled);
  EXPECT_EQ(Await(first_.Ask(AskOn{second_})).traceparent,
            unsampled.Traceparent());
  EXPECT_TRUE(spans_.empty());
}

TEST(TraceContext, ReadsOnlyWellFormedHeaders) {
  const std::string good = kParent;
  EXPECT_EQ(TraceContext::Parse(good)->Traceparent(), good);
  EXPECT_EQ(TraceContext::Parse("01" + good.substr(2) + "-more")->Traceparent(),
            good);
  const auto with = [&](size_t at, const std::string& text) {
    return std::string(good).replace(at, text.size(), text);
  };
  for (const std::string& bad :
       {std::string(), good + "-more", good.substr(1), with(0, "ff"),
        with(3, "A"), with(35, "_"), with(3, std::string(32, '0')),
        with(36, std::string(16, '0')), with(54, "g")}) {
    EXPECT_FALSE(TraceContext::Parse(bad)) << bad;
  }
  EXPECT_EQ(TraceContext::Parse(good, "a=1,b=" + std::string(600, 'x'))->state,
            "a=1");
  EXPECT_EQ(TraceContext::Parse(good, "a=\n")->state, "");
  EXPECT_NE(TraceContext::Root().trace_id, TraceContext::Root().trace_id);
}

}  // namespace
}  // namespace troupe
