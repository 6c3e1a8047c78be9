// The journal, topics and entities at the ends of streams.
#include <functional>
#include <string>
#include <vector>

#include "test.pb.h"
#include "tests/streams/support.h"
#include "troupe/cluster/topic_source.h"
#include "troupe/persistence/event_sourced.h"
#include "troupe/persistence/query_source.h"
#include "troupe/persistence/sqlite.h"
#include "troupe/sharding/entity_sink.h"
#include "troupe/testkit/test_cluster.h"

namespace troupe::streams::test {
namespace {

using ::troupe::test::Note;
using ::troupe::test::Text;

Source<Note> Notes(int from, int to) {
  return Range(from, to).Map([](int n) {
    Note note;
    note.set_n(n);
    return note;
  });
}

// Stores the notes, which must come in rising order. Text asks for their sum.
class Diary : public EventSourced<Diary, Note> {
 public:
  using Accepts = Messages<Note, Text>;

  absl::Status On(const Note& note) {
    if (note.n() <= std::exchange(last_, note.n())) return Boom();
    PersistAsync(note);
    return absl::OkStatus();
  }
  Note On(const Text&) { return state(); }

  static void Apply(Note& sum, const Note& note) {
    sum.set_n(sum.n() + note.n());
  }
  static std::vector<std::string> Tags(const Note&) { return {"note"}; }

 private:
  int64_t last_ = -1;
};

using JournalSource = StreamTest;

TEST_F(JournalSource, ReadsFromAnOffsetAndFollows) {
  const Journal journal = MemoryJournal(system);
  const Ref<Diary> diary = system.Spawn<Diary>("diary");
  Await(
      Notes(0, 1500).Run(system, ToActor(diary, {.parallelism = 50})).Result());
  const std::vector<StoredEvent> events = All(EventsByTag(journal, "note"));
  ASSERT_EQ(events.size(), 1500);
  EXPECT_EQ(All(EventsById(journal, events[0].stream)).size(), 1500);
  EXPECT_EQ(All(JournalIds(journal, "")).size(), 1);

  const auto live =
      EventsByTag(journal, "note", {.after = events[1498].offset, .live = true})
          .TryMap(&StoredEvent::As<Note>)
          .Map(&Note::n)
          .Take(3)
          .Run(system, Collect());
  system.AdvanceTime(1min);
  Await(Notes(1500, 1502).Run(system, ToActor(diary)).Result());
  EXPECT_THAT(Await(live.Result()), ElementsAre(1499, 1500, 1501));
}

TEST(EntitySink, KeepsEachEntitysOrderWhileShardsMove) {
  testkit::TestCluster cluster(
      {.nodes = 2, .entities = {{"diary", Props::Of<Diary>()}}});
  const auto diaries = cluster.node(0).sharding().Of<Diary>("diary");
  const auto id_of = [](const Note& note) {
    return std::to_string(note.n() % 20);
  };
  const Queue<Source<Note>> parts(2);
  const Running<Done> run =
      parts.source()
          .FlatMapConcat(std::identity())
          .Run(cluster.node(0).system(),
               ToEntities(diaries, id_of,
                          {.parallelism = 64, .timeout = testkit::kPatience}));
  Await(parts.Offer(Notes(0, 1000).Throttle({.elements = 1, .per = 1ms})));
  cluster.Leave(1);
  Await(parts.Offer(Notes(1000, 2000)));
  parts.Complete();
  Await(run.Result());
  for (int id = 0; id < 20; ++id) {
    EXPECT_EQ(
        Await(diaries.Get(std::to_string(id)).Ask(Text(), testkit::kPatience))
            .n(),
        100 * id + 20 * 4950);
  }
}

TEST(TopicSource, EmitsWhatIsPublishedWhileItRuns) {
  testkit::TestCluster cluster({.nodes = 2});
  ActorSystem& system = cluster.node(0).system();
  std::atomic<bool> subscribed = false;
  const auto sum =
      FromTopic<Note>(
          "notes", {.capacity = 4, .on_subscribed = [&] { subscribed = true; }})
          .Map(&Note::n)
          .Take(500)
          .Run(system, Fold(int64_t{0}, std::plus<>()));
  testkit::Eventually([&] { return subscribed.load(); });

  ActorSystem& other = cluster.node(1).system();
  const AnyRef topic = PubSub(other).Topic("notes");
  Await(Notes(0, 500)
            .Run(other, ToActor(topic, {.timeout = testkit::kPatience}))
            .Result());
  EXPECT_EQ(Await(sum.Result()), 499 * 250);
  testkit::Eventually(
      [&] { return absl::IsNotFound(topic.Ask(Note()).Wait().status()); });
  EXPECT_EQ(FromTopic<Note>("").Run(system, Ignore()).Wait().status().code(),
            StatusCode::kInvalidArgument);
}

}  // namespace
}  // namespace troupe::streams::test
