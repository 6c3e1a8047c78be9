#include "cluster/src/data/quorums.h"

#include <algorithm>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/outcome.h"

namespace troupe::data {

using membership::kRetry;

void Quorums::Await(Direction direction, Quorum quorum, Instant deadline,
                    Callback done) {
  const uint64_t goal =
      direction == Direction::kSpread ? exchange_.stamp() : ++queries_;
  std::ranges::find_if(lines_, [&](const Line& line) {
    return line.direction == direction && line.quorum == quorum;
  })->waits.push_back({goal, deadline, std::move(done)});
  next_urge_ = membership::kLongAgo;
}

// A node that has yet to catch up may lack a write that its former run had
// confirmed, so a majority read does not count it.
std::vector<uint64_t> Quorums::Progress(const Line& line) const {
  const bool spread = line.direction == Direction::kSpread;
  const bool strict = !spread && line.quorum == Quorum::kMajority;
  std::vector<uint64_t> progress = {
      strict && !exchange_.caught_up ? 0 : UINT64_MAX};
  for (const auto& [id, peer] : exchange_.peers()) {
    if (line.quorum == Quorum::kReachable && !peer.reachable) continue;
    progress.push_back(spread   ? peer.confirmed
                       : strict ? peer.vouched
                                : peer.answered);
  }
  std::ranges::sort(progress, std::greater());
  return progress;
}

size_t Quorums::Needed(const Line& line, size_t counted) const {
  return line.quorum == Quorum::kMajority ? counted / 2 + 1 : counted;
}

absl::Status Quorums::Overdue(const Line& line, uint64_t goal,
                              bool member) const {
  const std::vector<uint64_t> progress = Progress(line);
  const std::string cause =
      member ? absl::StrCat(
                   "only ",
                   std::ranges::count_if(
                       progress, [&](uint64_t at) { return at >= goal; }),
                   " of ", progress.size(), " members answered in time, and ",
                   Needed(line, progress.size()), " must")
             : "this node is not a member of a cluster";
  return line.direction == Direction::kGather
             ? absl::DeadlineExceededError(cause)
             : OutcomeUnknown(
                   absl::StatusCode::kDeadlineExceeded,
                   cause + "; the change holds here, and will spread");
}

bool Quorums::Finish(bool member, Instant now) {
  const bool expire = now >= next_expiry_;
  if (expire) next_expiry_ = now + kRetry / 2;
  std::vector<std::pair<Callback, absl::Status>> finished;
  for (Line& line : lines_) {
    std::deque<Wait>& waits = line.waits;
    if (member && !waits.empty()) {
      const std::vector<uint64_t> progress = Progress(line);
      const uint64_t reached = progress[Needed(line, progress.size()) - 1];
      for (; !waits.empty() && waits.front().goal <= reached;
           waits.pop_front()) {
        finished.emplace_back(std::move(waits.front().done), absl::OkStatus());
      }
    }
    if (!expire) continue;
    for (Wait& wait : waits) {
      if (now < wait.deadline) continue;
      finished.emplace_back(std::move(wait.done),
                            Overdue(line, wait.goal, member));
    }
    std::erase_if(waits,
                  [&](const Wait& wait) { return now >= wait.deadline; });
  }
  for (auto& [done, status] : finished) done(std::move(status));
  return !finished.empty();
}

void Quorums::FailAll(const absl::Status& status) {
  for (Line& line : lines_) {
    for (Wait& wait : std::exchange(line.waits, {})) wait.done(status);
  }
}

bool Quorums::Urge(Instant now) {
  uint64_t stamp = 0;
  uint64_t query = 0;
  bool waiting = false;
  for (const Line& line : lines_) {
    if (line.waits.empty()) continue;
    waiting = true;
    uint64_t& goal = line.direction == Direction::kSpread ? stamp : query;
    goal = std::max(goal, line.waits.back().goal);
  }
  if (waiting && now >= next_urge_) {
    next_urge_ = now + kRetry;
    exchange_.Urge(stamp, query);
  }
  return waiting;
}

}  // namespace troupe::data
