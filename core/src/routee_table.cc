#include "core/src/routee_table.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>

#include "core/src/cell.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace troupe::internal {
namespace {

// Lower is better, and 0 cannot be beaten.
uint64_t ScoreOf(const Routee& routee) {
  constexpr uint64_t kRemote = uint64_t{1} << 40;
  constexpr uint64_t kDown = 2 * kRemote;
  if (routee.ref.recipient()->kind() != Recipient::Kind::kActor) return kRemote;
  const Cell::Activity activity =
      static_cast<Cell*>(routee.ref.recipient())->activity();
  return (activity.down ? kDown : 0) + (routee.is_remote ? kRemote : 0) +
         (activity.busy ? 1 + activity.waiting : 0);
}

}  // namespace

const AnyRef& Routee::target() const {
  if (!resolved || NeedsResolving()) return ref;
  // Nothing may overtake the mail that a stand-in still has.
  return is_child && Cell::Of(ref).activity().busy ? ref : resolved;
}

RouteeTable::RouteeTable(std::vector<Routee> routees,
                         const RouterOptions& options)
    : size_(routees.size()), routees_(std::move(routees)) {
  if (empty()) return;
  reciprocal_ = std::numeric_limits<uint64_t>::max() / size_ + 1;
  if (std::ranges::all_of(routees_, [](const Routee& routee) {
        return routee.is_child && !routee.is_remote;
      })) {
    for (const Routee& routee : routees_)
      children_.push_back(&Cell::Of(routee.ref));
  }
  if (options.strategy != Routing::kConsistentHash) return;
  // Points depend only on paths, so routers with the same routees agree.
  ring_.reserve(routees_.size() * options.virtual_nodes);
  for (size_t i = 0; i < routees_.size(); ++i) {
    const Routee& routee = routees_[i];
    const std::string path =
        routee.ring_name.empty() ? routee.ref.Path() : routee.ring_name;
    for (int seed = 0; seed < options.virtual_nodes; ++seed)
      ring_.push_back({XXH64(path.data(), path.size(), seed), i});
  }
  std::ranges::sort(ring_, {}, &Point::hash);
}

std::vector<AnyRef> RouteeTable::Targets() const {
  std::vector<AnyRef> targets;
  targets.reserve(routees_.size());
  for (const Routee& routee : routees_) targets.push_back(routee.target());
  return targets;
}

size_t RouteeTable::DepthOfFirstChild() const {
  const auto child = std::ranges::find(routees_, true, &Routee::is_child);
  return child != routees_.end() ? child->ref.recipient()->Depth() : 0;
}

const Routee& RouteeTable::ForKey(std::string_view key) const {
  const auto next = std::ranges::lower_bound(
      ring_, XXH3_64bits(key.data(), key.size()), {}, &Point::hash);
  return routees_[(next != ring_.end() ? *next : ring_.front()).routee];
}

const Routee& RouteeTable::LeastLoaded(uint32_t turn) const {
  const Routee* best = nullptr;
  uint64_t lowest = std::numeric_limits<uint64_t>::max();
  size_t index = IndexOf(turn);
  for (size_t left = routees_.size(); left > 0 && lowest > 0; --left) {
    const Routee& routee = routees_[index];
    if (const uint64_t score = ScoreOf(routee); score < lowest) {
      lowest = score;
      best = &routee;
    }
    if (++index == routees_.size()) index = 0;
  }
  return *best;
}

}  // namespace troupe::internal
