#include "cluster/src/data/dots.h"

#include <algorithm>
#include <iterator>

namespace troupe::data {

void DotSet::Add(DotRange range) {
  auto next = runs_.upper_bound({range.replica, range.first});
  auto run = next == runs_.begin() ? runs_.end() : std::prev(next);
  if (run == runs_.end() || run->first.replica != range.replica ||
      run->second + 1 < range.first) {
    run = runs_.emplace_hint(next, Dot{range.replica, range.first}, range.last);
  }
  run->second = std::max(run->second, range.last);
  while (next != runs_.end() && next->first.replica == range.replica &&
         next->first.counter <= run->second + 1) {
    run->second = std::max(run->second, next->second);
    next = runs_.erase(next);
  }
}

bool DotSet::Contains(Dot dot) const {
  auto run = runs_.upper_bound(dot);
  if (run == runs_.begin()) return false;
  --run;
  return run->first.replica == dot.replica && dot.counter <= run->second;
}

std::vector<DotRange> DotSet::Ranges() const {
  std::vector<DotRange> ranges;
  for (const auto& [first, last] : runs_) {
    ranges.push_back({first.replica, first.counter, last});
  }
  return ranges;
}

}  // namespace troupe::data
