#include "cluster/src/data/history.h"

#include <utility>

namespace troupe::data {

uint64_t History::VersionOf(ReplicaId replica) const {
  const auto version = versions_.find(replica);
  return version != versions_.end() ? version->second.number : 0;
}

Versions History::Since(uint64_t stamp) const {
  Versions changed;
  for (const auto& [replica, version] : versions_) {
    if (version.stamp > stamp) changed[replica] = version.number;
  }
  return changed;
}

void History::Add(std::vector<Step> steps, std::vector<DotRange> touched) {
  ++stamp_;
  for (const Step& step : steps) versions_[step.replica] = {step.to, stamp_};
  records_.push_back({std::move(steps), std::move(touched)});
  size_ += records_.back().size();
  for (; size_ > capacity_; records_.pop_front()) {
    size_ -= records_.front().size();
  }
}

std::vector<Step> History::StepsFrom(const Versions& versions) const {
  std::vector<Step> steps;
  for (const auto& [replica, version] : versions_) {
    const auto known = versions.find(replica);
    const uint64_t from = known != versions.end() ? known->second : 0;
    if (from < version.number) steps.push_back({replica, from, version.number});
  }
  return steps;
}

std::optional<DotSet> History::Touched(const std::vector<Step>& steps) const {
  Versions unreached;
  for (const Step& step : steps) unreached[step.replica] = step.from;
  DotSet touched;
  for (auto record = records_.rbegin(); !unreached.empty(); ++record) {
    if (record == records_.rend()) return std::nullopt;
    bool needed = false;
    for (const Step& step : record->steps) {
      const auto start = unreached.find(step.replica);
      if (start == unreached.end()) continue;
      needed = true;
      if (step.from <= start->second) unreached.erase(start);
    }
    if (!needed) continue;
    for (const DotRange& range : record->touched) touched.Add(range);
  }
  return touched;
}

}  // namespace troupe::data
