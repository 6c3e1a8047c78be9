// The tests share a file with SetUp, so that a user's program links them all.
#include "troupe/persistence/conformance.h"

#include <algorithm>
#include <atomic>
#include <future>
#include <random>
#include <set>
#include <thread>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "persistence/conformance/src/client.h"
#include "persistence/conformance/src/model.h"

namespace troupe {

void PrintTo(const StoreSubject& subject, std::ostream* out) {
  *out << subject.name;
}

void StoreConformance::SetUp() { connect_ = GetParam().make_empty(); }

namespace conformance {
namespace {

using enum WriteVerdict;
using std::string_literals::operator""s;
using testing::ElementsAre;
using testing::IsEmpty;

// Runs `job(0)`, `job(1)`... each on a thread of its own.
class Crowd {
 public:
  Crowd(int size, const std::function<void(int)>& job) {
    for (int i = 0; i < size; ++i) {
      jobs_.push_back(std::async(std::launch::async, job, i));
    }
  }

  bool Done() const {
    return std::ranges::all_of(jobs_, [](const auto& job) {
      return job.wait_for(std::chrono::seconds(0)) == std::future_status::ready;
    });
  }

  void Join() {
    for (auto& job : jobs_) job.get();
  }

 private:
  std::vector<std::future<void>> jobs_;
};

template <class Item>
std::vector<std::string> ShowAll(const std::vector<Item>& items) {
  std::vector<std::string> shown;
  for (const Item& item : items) shown.push_back(Show(item));
  return shown;
}

TEST_P(StoreConformance, StartsEmpty) {
  Client store(connect_);
  EXPECT_NE(Must(store->Mark()).identity, "");
  EXPECT_EQ(store.Dump(Stream("a")), "highest 0");
  EXPECT_THAT(store.Streams(), IsEmpty());
  EXPECT_THAT(store.Tagged("x"), IsEmpty());
  EXPECT_THAT(Must(store->ReadTypes()), IsEmpty());
}

TEST_P(StoreConformance, HasOneIdentityThoughManySetItUpAtOnce) {
  std::string identities[4];
  Crowd(4, [&](int i) {
    identities[i] = Must(Client(connect_)->Mark()).identity;
  }).Join();
  EXPECT_THAT(identities,
              testing::Each(Must(Client(connect_)->Mark()).identity));
}

TEST_P(StoreConformance, AppendsOnlyAtTheExpectedNumber) {
  Client store(connect_);
  EXPECT_EQ(store.Commit(Append(Stream("a"), 1, {"early"})), kConflict);
  EXPECT_EQ(store.Commit(Append(Stream("a"), 0, {"x", "y"})), kApplied);
  for (const uint64_t wrong : {0, 1, 3}) {
    EXPECT_EQ(store.Commit(Append(Stream("a"), wrong, {"no"})), kConflict);
  }
  EXPECT_EQ(store.Commit(Append(Stream("a"), 2, {"z"})), kApplied);
  EXPECT_EQ(Client(connect_).Dump(Stream("a")), "highest 3, 1=x, 2=y, 3=z");
}

TEST_P(StoreConformance, RefusesEveryPartOfAStaleWrite) {
  Client old_owner(connect_), new_owner(connect_);
  StoreWrite first = Append(Stream("a"), 0, {"x", "y"});
  first.fence = old_owner.Claim("shard");
  first.snapshot = {1, "s"};
  first.put_entries = {{"k", "v"}};
  ASSERT_EQ(old_owner.Commit(first), kApplied);
  const Fence fresh = new_owner.Claim("shard");
  EXPECT_EQ(first.fence.epoch, 1);
  EXPECT_EQ(fresh.epoch, 2);

  const auto commit = [&](const Fence& fence, uint64_t expected) {
    StoreWrite write = Append(Stream("a"), expected, {"late"}, {"tag"});
    write.fence = fence;
    write.snapshot = {3, "late"};
    write.delete_events_through = write.delete_snapshots_through = 2;
    write.put_entries = {{"late", ""}};
    write.delete_entries = {"k"};
    return old_owner.Commit(write);
  };
  EXPECT_EQ(commit(first.fence, 2), kFenced);
  EXPECT_EQ(commit(first.fence, 1), kFenced);
  EXPECT_EQ(commit({"shard", 3}, 2), kFenced);
  EXPECT_EQ(commit({"never claimed", 1}, 2), kFenced);
  EXPECT_EQ(commit(fresh, 1), kConflict);
  EXPECT_EQ(new_owner.Dump(Stream("a")), "highest 2, snapshot 1=s, 2=y, k:v");
  EXPECT_THAT(new_owner.Tagged("tag"), IsEmpty());
}

TEST_P(StoreConformance, JudgesEachWriteOfACommitAlone) {
  Client store(connect_);
  std::vector writes = {
      Append(Stream("a"), 0, {"x"}), Append({"fenced", "b"}, 0, {"x"}),
      Append({"conflicting", "c"}, 5, {"x"}), Append(Stream("d"), 0, {"x"})};
  writes[1].fence = store.Claim("shard");
  writes[3].fence = store.Claim("shard");
  EXPECT_THAT(store.CommitAll(writes),
              ElementsAre(kApplied, kFenced, kConflict, kApplied));
  EXPECT_EQ(store.Streams().size(), 2);
  EXPECT_THAT(Must(store->ReadTypes()), ElementsAre("t"));
}

// For a store that remembers what each connection wrote last.
TEST_P(StoreConformance, SeesWhatARivalDidBetweenTwoWrites) {
  Client rival(connect_);
  for (const std::string deed :
       {"append", "append with the same fence", "append and delete", "claim"}) {
    SCOPED_TRACE(deed);
    Client store(connect_);
    const Fence fence = store.Claim("shard");
    const auto append_to_both = [&](uint64_t expected) {
      std::vector writes = {Append({deed, "a"}, expected, {"x", "y"}),
                            Append({deed, "b"}, expected, {"x", "y"})};
      writes[1].fence = fence;
      return store.CommitAll(writes);
    };
    ASSERT_THAT(append_to_both(0), testing::Each(kApplied));
    ASSERT_THAT(append_to_both(2), testing::Each(kApplied));
    StoreWrite write = Append({deed, "b"}, 4, std::vector(6, "r"s));
    if (deed == "append with the same fence") write.fence = fence;
    if (deed == "append and delete") write.delete_events_through = 6;
    if (deed == "claim") {
      rival.Claim("shard");
    } else {
      ASSERT_EQ(rival.Commit(write), kApplied);
    }
    const std::string before = rival.Dump({deed, "b"});
    EXPECT_THAT(append_to_both(4),
                ElementsAre(kApplied, deed == "claim" ? kFenced : kConflict));
    EXPECT_EQ(rival.Dump({deed, "a"}),
              "highest 6, 1=x, 2=y, 3=x, 4=y, 5=x, 6=y");
    EXPECT_EQ(rival.Dump({deed, "b"}), before);
  }
}

TEST_P(StoreConformance, RefusesAnotherIdentityAndAMarkFromItsFuture) {
  Client store(connect_);
  const StoreMark before = Must(store->Mark());
  const StoreWrite write = Append(Stream("a"), 0, {"x"});
  const StoreRead read = {.stream = Stream("a")};
  for (const StoreMark& wrong :
       {StoreMark{"other", 0},
        StoreMark{before.identity, before.commits + 1}}) {
    EXPECT_EQ(Client(connect_)->Commit(wrong, {&write, 1}).status().code(),
              absl::StatusCode::kDataLoss);
    EXPECT_EQ(Client(connect_)->Read(wrong, {&read, 1}).status().code(),
              absl::StatusCode::kDataLoss);
  }
  EXPECT_EQ(store.Dump(Stream("a")), "highest 0");
  const uint64_t commits = Must(store->Commit(before, {&write, 1})).commits;
  EXPECT_GT(commits, before.commits);
  EXPECT_EQ(Must(Client(connect_)->Mark()).commits, commits);
}

TEST_P(StoreConformance, KeepsTheHighestNumberAndOffsetsThroughDeletion) {
  Client store(connect_);
  store.Commit(Append(Stream("a"), 0, {"x", "y"}, {"tag"}));
  const uint64_t offset = store.Tagged("tag").at(1).offset;
  store.Commit({.stream = Stream("a"), .delete_events_through = kMaxSequence});
  EXPECT_EQ(store.Dump(Stream("a")), "highest 2");
  EXPECT_THAT(store.Tagged("tag"), IsEmpty());
  EXPECT_EQ(store.Commit(Append(Stream("a"), 0, {"no"})), kConflict);
  EXPECT_EQ(store.Commit(Append(Stream("a"), 2, {"z"}, {"tag"})), kApplied);
  EXPECT_EQ(store.Dump(Stream("a")), "highest 3, 3=z");
  EXPECT_THAT(ShowAll(store.Tagged("tag", offset)), ElementsAre("'t'/'a' 3=z"));
  EXPECT_EQ(store.Streams().size(), 1);
  EXPECT_THAT(store.Tagged("tag", kMaxSequence), IsEmpty());
  EXPECT_THAT(store.Streams(kMaxSequence), IsEmpty());
}

TEST_P(StoreConformance, TakesTheLongestNames) {
  std::mt19937 random(1);
  std::string name(2048, 0);  // Noise, which no index can compress.
  for (char& c : name) c = static_cast<char>(random());
  Client store(connect_);
  StoreWrite write =
      Append({name.substr(0, 1024), name.substr(1024)}, 0, {"x"}, {name});
  write.fence = store.Claim(name);
  write.put_entries = {{name, "v"}};
  ASSERT_EQ(store.Commit(write), kApplied);
  EXPECT_TRUE(store.Tagged(name).at(0).stream == write.stream);
  EXPECT_EQ(
      store.Read({.stream = write.stream, .max_entries = 1}).entries.at(0).key,
      name);
}

TEST_P(StoreConformance, TakesLargeRecords) {
  Client store(connect_);
  const std::string large(6 << 20, 'x');
  StoreWrite write =
      Append(Stream("a"), 0, {large, large, large, large}, {"tag"});
  write.snapshot = {1, large};
  write.put_entries = {{"k", large}};
  ASSERT_EQ(store.Commit(write), kApplied);
  const StoreContent content =
      store.Read({.stream = Stream("a"), .max_events = 9, .max_entries = 9});
  ASSERT_EQ(content.events.size(), 4);
  EXPECT_TRUE(content.events[3].bytes == large);
  EXPECT_TRUE(content.entries.at(0).bytes == large);
  const StoreContent latest =
      store.Read({.stream = Stream("a"), .snapshot_through = 1});
  EXPECT_TRUE(latest.snapshot.value().bytes == large);
  EXPECT_EQ(store.Tagged("tag").size(), 4);
}

TEST_P(StoreConformance, TakesManyStreamsAndManyEventsInOneCall) {
  constexpr size_t kMany = 9000;
  Client store(connect_);
  std::vector<std::string> names;
  for (size_t i = 0; i < kMany; ++i) names.push_back(std::to_string(i));
  ASSERT_THAT(Must(store->Claim(names)), testing::Each(1));
  std::vector<StoreWrite> writes = {Append(Stream("long"), 0, names)};
  std::vector<StoreRead> reads = {
      {.stream = Stream("long"), .max_events = kMany}};
  for (const std::string& name : names) {
    writes.push_back(Append(Stream(name), 0, {name}));
    writes.back().fence = {name, 1};
    reads.push_back({.stream = Stream(name), .max_events = 2});
  }
  ASSERT_THAT(store.CommitAll(writes), testing::Each(kApplied));
  ASSERT_THAT(store.CommitAll(writes), testing::Each(kConflict));
  const std::vector<StoreContent> contents = store.ReadAll(reads);
  for (size_t i = 0; i < kMany; ++i) {
    ASSERT_EQ(contents[0].events.at(i).bytes, names[i]);
    ASSERT_EQ(Show(contents[i + 1]), "highest 1, 1=" + names[i]);
  }
  EXPECT_EQ(store.Streams().size(), kMany + 1);
}

// Makes calls on few names, which hold what trips up quoting and joining.
class Dice {
 public:
  uint64_t Below(uint64_t bound) { return random_() % bound; }
  const std::string& Text() { return texts_[Below(texts_.size())]; }
  const std::vector<std::string>& texts() const { return texts_; }
  StreamId AnyStream() { return {texts_[1 + Below(3)], texts_[Below(5)]}; }
  std::string AnyFence() { return texts_[1 + Below(3)]; }

  StoreWrite Write(const StreamId& stream, Model& model) {
    StoreWrite write = {.stream = stream};
    if (const std::string& fence = stream.type; model.Epoch(fence) > 1) {
      write.fence = {fence, model.Epoch(fence) - (Below(8) == 0)};
    }
    uint64_t highest = model.Highest(stream);
    if (Below(2) == 0) {  // The usual write, for which a store may be tuned.
      write.expected = highest;
      write.events.resize(1 + Below(2), {Text()});
      return write;
    }
    if (Below(5) != 0) {
      write.expected = Below(8) == 0 ? Below(highest + 2) : highest;
      for (uint64_t count = Below(4); count > 0; --count, ++highest) {
        write.events.push_back({Text(), Distinct()});
      }
    }
    if (highest > 0 && Below(4) == 0) {
      write.snapshot = {1 + Below(highest), Text()};
    }
    if (Below(10) == 0) write.delete_events_through = Below(highest + 3);
    if (Below(10) == 0) write.delete_snapshots_through = Below(highest + 3);
    for (const std::string& key : Distinct()) {
      if (Below(3) == 0) {
        write.delete_entries.push_back(key);
      } else {
        write.put_entries.push_back({key, Text()});
      }
    }
    return write;
  }

  StoreRead Read(Model& model) {
    const StreamId stream = AnyStream();
    const uint64_t past = model.Highest(stream) + 2;
    return {.stream = stream,
            .snapshot_through = Below(2) * Below(past),
            .after = Below(2) * Below(past),
            .max_events = Below(6),
            .first_key = Text(),
            .max_entries = Below(4)};
  }

 private:
  std::vector<std::string> Distinct() {
    std::set<std::string> some;
    for (uint64_t count = Below(3); count > 0; --count) some.insert(Text());
    return {some.begin(), some.end()};
  }

  std::mt19937_64 random_{7};
  const std::vector<std::string> texts_ = {
      "", "a", "a:", "a\0"s, ":a", "A", "a\0b"s, "\xff", "'\"\\ %\r\n", "NULL"};
};

TEST_P(StoreConformance, AgreesWithAModelOnRandomCalls) {
  Client store(connect_);
  Model model;
  Dice dice;
  for (int round = 0; round < 300; ++round) {
    SCOPED_TRACE(absl::StrCat("round ", round));
    if (dice.Below(4) == 0 && (round < 100 || round > 250)) {
      const std::string fence = dice.AnyFence();
      ASSERT_EQ(store.Claim(fence).epoch, model.Claim(fence));
    }
    std::vector<StoreWrite> writes;
    std::vector<WriteVerdict> verdicts;
    for (uint64_t count = 1 + dice.Below(6); count > 0; --count) {
      const StreamId stream = dice.AnyStream();
      if (std::ranges::count(writes, stream, &StoreWrite::stream)) continue;
      writes.push_back(dice.Write(stream, model));
      verdicts.push_back(model.Apply(writes.back()));
    }
    ASSERT_EQ(store.CommitAll(writes), verdicts);

    std::vector<StoreRead> reads;
    std::vector<StoreContent> contents;
    for (int count = 0; count < 6; ++count) {
      reads.push_back(dice.Read(model));
      contents.push_back(model.Read(reads.back()));
    }
    ASSERT_EQ(ShowAll(store.ReadAll(reads)), ShowAll(contents));
  }

  for (const std::string& tag : dice.texts()) {
    std::vector<TaggedRecord> tagged = store.Tagged(tag, 0, 7);
    std::ranges::sort(tagged, {}, [](const TaggedRecord& record) {
      return std::tie(record.stream.type, record.stream.id, record.offset);
    });
    EXPECT_EQ(ShowAll(tagged), ShowAll(model.Tagged(tag)));
  }
  std::vector<std::string> listed;
  for (const auto& item : store.Streams(0, 4)) {
    listed.push_back(Show(item.stream));
  }
  EXPECT_THAT(listed,
              testing::UnorderedElementsAreArray(ShowAll(model.Streams())));
  EXPECT_THAT(Must(store->ReadTypes()), ElementsAre("a", "a\0"s, "a:"));
}

TEST_P(StoreConformance, GivesEachNumberAndEpochToOneOfSeveralRivals) {
  std::atomic<uint64_t> appended = 0;
  std::vector<uint64_t> epochs[4];
  Crowd(4, [&](int rival) {
    Client store(connect_);
    for (int turn = 0; turn < 40; ++turn) {
      epochs[rival].push_back(store.Claim("shard").epoch);
      const uint64_t highest = store.Read({.stream = Stream("a")}).highest;
      appended += store.Commit(Append(Stream("a"), highest, {"x"})) == kApplied;
    }
  }).Join();
  std::set<uint64_t> distinct;
  for (const auto& some : epochs) distinct.insert(some.begin(), some.end());
  EXPECT_EQ(distinct.size(), 160);
  const StoreContent content =
      Client(connect_).Read({.stream = Stream("a"), .max_events = 1000});
  EXPECT_EQ(content.highest, appended);
  EXPECT_EQ(content.events.size(), appended);
}

// What a new owner replays after its claim must be all that there will be.
TEST_P(StoreConformance, AppliesNothingUnderAnEpochOnceTheNextIsIssued) {
  Client old_owner(connect_), new_owner(connect_);
  for (int round = 0; round < 30; ++round) {
    StoreWrite write = Append(Stream(std::to_string(round)), 0, {"x"});
    write.fence = old_owner.Claim("shard");
    const StoreRead read = {.stream = write.stream};
    Crowd writer(1, [&](int) {
      while (old_owner.Commit(write) == kApplied && *write.expected < 5000) {
        ++*write.expected;
      }
    });
    while (new_owner.Read(read).highest == 0 && !writer.Done()) continue;
    new_owner.Claim("shard");
    const uint64_t replayed = new_owner.Read(read).highest;
    writer.Join();
    ASSERT_EQ(new_owner.Read(read).highest, replayed);
  }
}

// Large commits take long, and small ones try to overtake them.
TEST_P(StoreConformance, ShowsAFollowerEveryOffsetThoughCommitsOverlap) {
  Client reader(connect_);
  Crowd writers(4, [&](int writer) {
    Client store(connect_);
    const std::vector<std::string> events(writer == 0 ? 100 : 1, "x");
    for (int turn = 0; turn < 40; ++turn) {
      store.Commit(
          Append(Stream(absl::StrCat(writer, "-", turn)), 0, events, {"tag"}));
    }
  });
  uint64_t tag_offset = 0, stream_offset = 0;
  size_t events = 0, streams = 0;
  for (bool last = false; !last;) {
    last = writers.Done();
    for (const auto& record : reader.Tagged("tag", tag_offset)) {
      tag_offset = record.offset;
      ++events;
    }
    for (const auto& stream : reader.Streams(stream_offset)) {
      stream_offset = stream.offset;
      ++streams;
    }
  }
  writers.Join();
  EXPECT_EQ(events, 40 * 103);
  EXPECT_EQ(streams, 40 * 4);
}

// Each write adds two events and a snapshot, and deletes what that replaces.
StoreWrite Step(uint64_t highest) {
  const uint64_t next = highest + 1;
  StoreWrite write = Append(Stream("a"), highest,
                            {std::to_string(next), std::to_string(next + 1)});
  write.snapshot = {next, "s"};
  write.delete_events_through = write.delete_snapshots_through = highest;
  write.put_entries = {{"k", std::to_string(next + 1)}};
  return write;
}

// Gives the highest number.
uint64_t ExpectWholeSteps(Client& store) {
  const StoreContent content = store.Read({.stream = Stream("a"),
                                           .snapshot_through = kMaxSequence,
                                           .max_events = 1,
                                           .max_entries = 1});
  const uint64_t n = content.highest;
  EXPECT_EQ(Show(content),
            n == 0 ? "highest 0"
                   : absl::StrCat("highest ", n, ", snapshot ", n - 1, "=s, ",
                                  n, "=", n, ", k:", n));
  return n;
}

TEST_P(StoreConformance, ReadsAStreamAtOneMoment) {
  Client reader(connect_);
  Crowd writer(1, [&](int) {
    Client store(connect_);
    for (uint64_t n = 0; n < 400; n += 2) store.Commit(Step(n));
  });
  while (!writer.Done() && !HasFailure()) ExpectWholeSteps(reader);
  writer.Join();
  EXPECT_EQ(ExpectWholeSteps(reader), 400);
}

TEST_P(StoreConformance, KeepsWhatItAcknowledgedThroughACrash) {
  if (!GetParam().crash) GTEST_SKIP() << "there is no server to crash";
  Client before(connect_);
  const Fence fence = before.Claim("shard");
  StoreMark seen = Must(before->Mark());
  std::atomic<uint64_t> acknowledged = 0;
  std::atomic<bool> crashed = false;
  Crowd writer(1, [&](int) {
    while (!crashed) {
      const StoreWrite write = Step(acknowledged);
      const auto result = before->Commit(seen, {&write, 1});
      if (!result.ok()) return;
      seen.commits = result->commits;
      acknowledged += 2;
    }
  });
  while (acknowledged < 20 && !writer.Done()) std::this_thread::yield();
  GetParam().crash();
  crashed = true;
  writer.Join();

  Client after(connect_);
  EXPECT_EQ(CheckMark(seen, Must(after->Mark())), absl::OkStatus());
  EXPECT_THAT(ExpectWholeSteps(after) - acknowledged, testing::AnyOf(0, 2));
  EXPECT_GE(acknowledged, 20);
  EXPECT_GT(after.Claim("shard").epoch, fence.epoch);
}

}  // namespace
}  // namespace conformance
}  // namespace troupe
