// The laws of merging, for each replicated type, over seeded random histories.
#include <array>
#include <cstdint>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "cluster/src/data/counter.h"
#include "cluster/src/data/database.h"
#include "cluster/src/data/layout.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"

namespace troupe::data {
namespace {

using Delta = v1::DataDelta;
using Random = std::mt19937_64;
using ::testing::ElementsAre;

constexpr uint64_t kSeeds = 50;

// Cut into many pieces, and joined again.
Delta Extract(const Store& store, const DotSet& dots) {
  Delta whole;
  for (const Delta& piece : store.Extract(dots.Ranges(), 100)) {
    whole.MergeFrom(piece);
  }
  return whole;
}

Delta StateOf(const Store& store) { return Extract(store, store.seen()); }

Delta Join(const std::vector<Delta>& deltas) {
  Store store;
  for (const Delta& delta : deltas) {
    store.Merge(delta, [](std::string_view, std::string_view) {});
  }
  return StateOf(store);
}

bool Same(const Delta& a, const Delta& b) {
  return a.SerializeAsString() == b.SerializeAsString();
}

struct Node {
  explicit Node(ReplicaId id) {
    database.author() = {.last = {id}, .max_entry_bytes = 1000};
  }

  // Gives the delta.
  template <class T, class Change>
  Delta Update(Change change) {
    EXPECT_EQ(database.Update("key", T::TypeName(),
                              [&](const Place& place) {
                                T value(place);
                                change(value);
                              }),
              absl::OkStatus());
    return Extract(database.store(), database.TakeUnsent());
  }

  template <class T>
  typename T::Value Get() {
    typename T::Value value{};
    database
        .Read("key", T::TypeName(),
              [&](const std::string&, const Place& place) {
                value = T(place).value();
              })
        .IgnoreError();
    return value;
  }

  Delta State() const { return StateOf(database.store()); }
  void Learn(const Node& other) { database.Merge(other.State()); }

  Database database;
};

// Few, so that they collide, and made of the bytes that paths give a meaning.
std::string Word(Random& random) {
  std::string word(random() % 3, '\0');
  for (char& c : word) c = static_cast<char>(random() % 3);
  return word;
}

// Each makes one random change, and the same to a plain value.
void Mutate(GCounter& counter, int64_t& model, Random& random) {
  const int64_t amount = random() % 10;
  counter.Increment(amount);
  model += amount;
}
void Mutate(PNCounter& counter, int64_t& model, Random& random) {
  const int64_t amount = static_cast<int64_t>(random() % 10) - 5;
  counter.Decrement(amount);
  model -= amount;
}
void Mutate(Flag& flag, bool& model, Random& random) {
  if (random() % 8 != 0) return;
  flag.SwitchOn();
  model = true;
}
void Mutate(LWWRegister& cell, std::string& model, Random& random) {
  cell.Set(model = Word(random));
}
void Mutate(GSet& set, GSet::Value& model, Random& random) {
  set.Add(*model.insert(Word(random)).first);
}
template <class T>
bool MaybeRemove(T& value, typename T::Value& model, Random& random) {
  if (random() % 3 != 0) return false;
  const std::string word = Word(random);
  value.Remove(word);
  model.erase(word);
  return true;
}
void Mutate(ORSet& set, ORSet::Value& model, Random& random) {
  if (!MaybeRemove(set, model, random))
    set.Add(*model.insert(Word(random)).first);
  EXPECT_EQ(set.size(), model.size());
}
void Mutate(LWWMap& map, LWWMap::Value& model, Random& random) {
  if (MaybeRemove(map, model, random)) return;
  const std::string key = Word(random);
  map.Set(key, model[key] = Word(random));
}
template <class V>
void Mutate(ORMap<V>& map, typename ORMap<V>::Value& model, Random& random) {
  if (MaybeRemove(map, model, random)) return;
  const std::string key = Word(random);
  V inner = map[key];
  Mutate(inner, model[key], random);
  EXPECT_EQ(map.size(), model.size());
}

// Three nodes change one key, and now and then hear of each other.
template <class T>
struct Story {
  explicit Story(uint64_t seed) : random(seed) {
    for (int step = 0; step < 30; ++step) {
      Node& node = nodes[random() % 3];
      node.database.author().wall_us = random() % 5;
      if (random() % 4 == 0) node.Learn(nodes[random() % 3]);
      const Delta before = node.State();
      typename T::Value model = node.template Get<T>();
      deltas.push_back(node.template Update<T>([&](T& value) {
        for (int left = random() % 3; left >= 0; --left) {
          Mutate(value, model, random);
        }
      }));
      EXPECT_EQ(node.template Get<T>(), model) << "seed " << seed;
      EXPECT_TRUE(Same(Join({before, deltas.back()}), node.State()))
          << "seed " << seed;
    }
  }

  Random random;
  std::array<Node, 3> nodes = {Node(1), Node(2), Node(3)};
  std::vector<Delta> deltas;
};

template <class T>
class MergeTest : public testing::Test {};
using Types =
    testing::Types<GCounter, PNCounter, GSet, ORSet, LWWRegister, LWWMap, Flag,
                   ORMap<ORSet>, ORMap<ORMap<PNCounter>>>;
TYPED_TEST_SUITE(MergeTest, Types);

TYPED_TEST(MergeTest, IsCommutativeAssociativeAndIdempotent) {
  for (uint64_t seed = 1; seed <= kSeeds && !this->HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Story<TypeParam> story(seed);
    const auto pick = [&](int node) {
      return story.random() % 2 == 0
                 ? story.nodes[node].State()
                 : story.deltas[story.random() % story.deltas.size()];
    };
    const Delta a = pick(0);
    const Delta b = pick(1);
    const Delta c = pick(2);
    EXPECT_TRUE(Same(Join({a, b}), Join({b, a})));
    EXPECT_TRUE(Same(Join({Join({a, b}), c}), Join({a, Join({b, c})})));
    EXPECT_TRUE(Same(Join({a, a}), a));
  }
}

TYPED_TEST(MergeTest, DeltasInAnyOrderEqualFullState) {
  for (uint64_t seed = 1; seed <= kSeeds && !this->HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    Story<TypeParam> story(seed);
    std::vector<Delta> deltas = story.deltas;
    deltas.insert(deltas.end(), story.deltas.begin(), story.deltas.begin() + 9);
    std::shuffle(deltas.begin(), deltas.end(), story.random);
    Node by_deltas(4);
    for (const Delta& delta : deltas) by_deltas.database.Merge(delta);
    Node& by_state = story.nodes[0];
    for (const Node& other : story.nodes) by_state.Learn(other);
    EXPECT_TRUE(by_deltas.database.store() == by_state.database.store());
    EXPECT_EQ(by_deltas.Get<TypeParam>(), by_state.Get<TypeParam>());
  }
}

class ConcurrentTest : public testing::Test {
 protected:
  void Meet() {
    a_.Learn(b_);
    b_.Learn(a_);
  }

  Node a_{1};
  Node b_{2};
};

TEST_F(ConcurrentTest, AnAdditionBeatsARemoval) {
  a_.Update<ORSet>([](ORSet& set) {
    set.Add("kept");
    set.Add("gone");
  });
  Meet();
  a_.Update<ORSet>([](ORSet& set) { set.Add("kept"); });
  b_.Update<ORSet>([](ORSet& set) {
    set.Remove("kept");
    set.Remove("gone");
  });
  Meet();
  EXPECT_THAT(a_.Get<ORSet>(), ElementsAre("kept"));
  EXPECT_THAT(b_.Get<ORSet>(), ElementsAre("kept"));
}

TEST_F(ConcurrentTest, TheLaterClockWinsButNotOverAWriteThatSawIt) {
  a_.database.author().wall_us = 2000;
  b_.database.author().wall_us = 1000;
  a_.Update<LWWRegister>([](LWWRegister& cell) { cell.Set("late"); });
  b_.Update<LWWRegister>([](LWWRegister& cell) { cell.Set("early"); });
  Meet();
  EXPECT_EQ(b_.Get<LWWRegister>(), "late");
  b_.Update<LWWRegister>([](LWWRegister& cell) { cell.Set("informed"); });
  Meet();
  EXPECT_EQ(a_.Get<LWWRegister>(), "informed");
}

TEST_F(ConcurrentTest, ADeletionBeatsAnUpdateAndFreesItsEntries) {
  ASSERT_EQ(a_.database.Delete("key"), absl::OkStatus());
  b_.Update<GSet>([](GSet& set) { set.Add("x"); });
  Meet();
  EXPECT_EQ(a_.database.store().size(), 1);
  EXPECT_TRUE(a_.database.store() == b_.database.store());
}

TEST_F(ConcurrentTest, TwoFoldsOfOneShareCountItOnce) {
  Node first(3);
  Node second(4);
  first.Update<GCounter>([](GCounter& counter) { counter.Increment(5); });
  second.Update<GCounter>([](GCounter& counter) { counter.Increment(70); });
  a_.Learn(first);
  a_.Learn(second);
  Meet();
  const std::string slot = SlotOf("key", GCounter::TypeName());
  a_.database.Edit(slot, [](Editor& editor) { Fold(editor, "", {3, 4}, 1); });
  b_.database.Edit(slot, [](Editor& editor) { Fold(editor, "", {3}, 2); });
  b_.database.Edit(std::string(kRetiredSlot),
                   [](Editor& editor) { Retire(editor, 3); });
  b_.database.Edit(slot, [](Editor& editor) { Sweep(editor, ""); });
  Meet();
  EXPECT_EQ(a_.Get<GCounter>(), 75);
  EXPECT_EQ(a_.database.store().shares().size(), 1);
}

}  // namespace
}  // namespace troupe::data
