#ifndef TROUPE_CLUSTER_SRC_DATA_STORE_H_
#define TROUPE_CLUSTER_SRC_DATA_STORE_H_

#include <compare>
#include <cstddef>
#include <functional>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/btree_map.h"
#include "absl/functional/function_ref.h"
#include "cluster/src/data/dots.h"
#include "troupe/v1/replication.pb.h"

namespace troupe::data {

struct Entry {
  std::string slot;
  std::string path;
  Dot dot;
  std::string payload;
};

// One node's replica of every key: the entries that are live, and the dots of
// all that it has ever seen. Entries never change, and every type is a way of
// reading them, so one merge serves all: an entry survives unless one side has
// seen it and no longer has it. Not thread-safe.
class Store {
 public:
  struct Position {
    std::string path;
    Dot dot;

    friend auto operator<=>(const Position&, const Position&) = default;
  };
  using Cells = std::map<Position, std::string>;
  struct Value {
    Cells cells;         // Never empty.
    size_t members = 0;  // How many first segments their paths have.
    size_t bytes = 0;

    friend bool operator==(const Value&, const Value&) = default;
  };
  using Values = std::map<std::string, Value, std::less<>>;
  // Hears of each entry that comes or goes.
  using Observer =
      absl::FunctionRef<void(std::string_view slot, std::string_view path)>;

  Store() = default;
  Store(const Store&) = delete;
  Store& operator=(const Store&) = delete;

  const Values& values() const { return values_; }
  // An empty value if there is none.
  const Value& At(std::string_view slot) const;
  // The slot that stands for `key`, or null. If nodes gave it different types
  // at once, it is the first.
  const Values::value_type* Resolve(std::string_view key) const;
  Entry Find(Dot live) const;
  const DotSet& seen() const { return seen_; }
  // The live entries that are shares of counters.
  const std::set<Dot>& shares() const { return shares_; }
  size_t size() const { return index_.size(); }

  // For local changes. A new dot must also be given to See.
  void Insert(Entry entry);
  Entry Erase(Dot live);
  void See(DotRange range) { seen_.Add(range); }

  // What is known of the dots in `ranges`, which must have been seen, in pieces
  // of about `piece_bytes`. Joined end to end they are a delta.
  std::vector<v1::DataDelta> Extract(const std::vector<DotRange>& ranges,
                                     size_t piece_bytes) const;
  // Takes time in proportion to the delta and to what it removes.
  void Merge(const v1::DataDelta& delta, Observer observer);

  friend bool operator==(const Store& a, const Store& b) {
    return a.values_ == b.values_ && a.seen_ == b.seen_;
  }

 private:
  struct Location {
    Values::iterator value;
    Cells::iterator cell;
  };

  Values values_;
  absl::btree_map<Dot, Location> index_;
  std::set<Dot> shares_;
  DotSet seen_;
};

// The ranges of a delta, without any that are malformed.
std::vector<DotRange> RangesOf(const v1::DataDelta& delta);

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_STORE_H_
