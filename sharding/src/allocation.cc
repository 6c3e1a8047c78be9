#include "troupe/sharding/allocation.h"

#include <algorithm>
#include <map>
#include <set>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace troupe {
namespace {

// Takes the leading number off `text`, and returns it without leading zeros.
std::string_view TakeNumber(std::string_view& text) {
  std::string_view number =
      text.substr(0, text.find_first_not_of("0123456789"));
  text.remove_prefix(number.size());
  while (number.starts_with('0')) number.remove_prefix(1);
  return number;
}

// Numbers compare by value, so 1.10 is newer than 1.9, and a suffix that starts
// with '-' marks a pre-release, so 2.0 is newer than 2.0-rc1.
struct NewerVersion {
  bool operator()(std::string_view a, std::string_view b) const {
    while (!a.empty() && !b.empty()) {
      if (absl::ascii_isdigit(a[0]) && absl::ascii_isdigit(b[0])) {
        const std::string_view x = TakeNumber(a);
        const std::string_view y = TakeNumber(b);
        if (x != y) return std::pair(x.size(), x) > std::pair(y.size(), y);
      } else if (a[0] != b[0]) {
        return b[0] == '-' || (a[0] != '-' && a[0] > b[0]);
      } else {
        a.remove_prefix(1);
        b.remove_prefix(1);
      }
    }
    return a.empty() ? b.starts_with('-') : !a.starts_with('-');
  }
};

// Nodes as (shard count, index), emptiest first.
using Loads = std::set<std::pair<size_t, int>>;

// An allocation, indexed by node.
class Placement {
 public:
  explicit Placement(const Allocation& allocation)
      : homes_(allocation.homes), shards_(allocation.nodes.size()) {
    for (size_t shard = 0; shard < homes_.size(); ++shard) {
      int& home = homes_[shard];
      if (home < 0 || std::cmp_greater_equal(home, shards_.size())) {
        home = kNoHome;
      } else {
        shards_[home].push_back(shard);
      }
    }
    for (size_t node = 0; node < shards_.size(); ++node) {
      versions_[allocation.nodes[node]->version].emplace(shards_[node].size(),
                                                         node);
    }
  }

  void Fill() {
    for (size_t shard = 0; shard < homes_.size(); ++shard) {
      if (homes_[shard] == kNoHome) Give(versions_.begin()->second, shard);
    }
  }

  void Balance(size_t threshold) {
    for (auto takers = versions_.begin(); takers != versions_.end(); ++takers) {
      while (true) {
        Loads& givers =
            std::max_element(takers, versions_.end(), [](auto& a, auto& b) {
              return *a.second.rbegin() < *b.second.rbegin();
            })->second;
        const size_t fewest = takers->second.begin()->first;
        if (givers.rbegin()->first <= fewest + threshold) break;
        Give(takers->second, Take(givers));
      }
    }
  }

 private:
  // To the emptiest of `nodes`.
  void Give(Loads& nodes, int shard) {
    const auto [load, node] = nodes.extract(nodes.begin()).value();
    nodes.emplace(load + 1, node);
    shards_[node].push_back(shard);
    homes_[shard] = node;
  }

  // From the fullest of `nodes`. Its latest goes first, which spares a move if
  // it has only just been given.
  int Take(Loads& nodes) {
    const auto [load, node] = nodes.extract(--nodes.end()).value();
    nodes.emplace(load - 1, node);
    const int shard = shards_[node].back();
    shards_[node].pop_back();
    return shard;
  }

  std::span<int> homes_;
  std::vector<std::vector<int>> shards_;
  std::map<std::string_view, Loads, NewerVersion> versions_;
};

}  // namespace

uint64_t HashEntityId(std::string_view id) {
  return XXH3_64bits(id.data(), id.size());
}

void FillHomes(const Allocation& allocation) { Placement(allocation).Fill(); }

void BalanceShards(const Allocation& allocation) {
  Placement placement(allocation);
  placement.Fill();
  placement.Balance(std::max(allocation.rebalance_threshold, 1));
}

}  // namespace troupe
