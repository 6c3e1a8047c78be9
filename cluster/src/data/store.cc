#include "cluster/src/data/store.h"

#include <cstdint>
#include <iterator>
#include <utility>

#include "absl/container/flat_hash_set.h"
#include "cluster/src/data/layout.h"

namespace troupe::data {
namespace {

// The most that a range, or an entry without its strings, takes on the wire.
constexpr size_t kOverheadBytes = 40;

// Whether `cell` alone makes its member exist.
bool IsSole(const Store::Cells& cells, Store::Cells::const_iterator cell) {
  const std::string_view member = FirstSegment(cell->first.path);
  const auto shares = [&](Store::Cells::const_iterator other) {
    return other != cells.end() && other->first.path.starts_with(member);
  };
  return !member.empty() && !shares(std::next(cell)) &&
         (cell == cells.begin() || !shares(std::prev(cell)));
}

}  // namespace

std::vector<DotRange> RangesOf(const v1::DataDelta& delta) {
  std::vector<DotRange> ranges;
  for (const v1::DataDelta::Range& range : delta.seen()) {
    if (range.first() <= range.last() && range.last() < UINT64_MAX) {
      ranges.push_back({range.replica(), range.first(), range.last()});
    }
  }
  return ranges;
}

const Store::Value& Store::At(std::string_view slot) const {
  static const Value* const kEmpty = new Value;
  const auto value = values_.find(slot);
  return value != values_.end() ? value->second : *kEmpty;
}

const Store::Values::value_type* Store::Resolve(std::string_view key) const {
  const auto value = values_.lower_bound(key);
  return value != values_.end() && KeyOf(value->first) == key ? &*value
                                                              : nullptr;
}

Entry Store::Find(Dot live) const {
  const auto [value, cell] = index_.at(live);
  return {value->first, cell->first.path, live, cell->second};
}

void Store::Insert(Entry entry) {
  if (entry.path.ends_with(kShareTag)) shares_.insert(entry.dot);
  const auto slot = values_.try_emplace(std::move(entry.slot)).first;
  Value& value = slot->second;
  value.bytes += entry.path.size() + entry.payload.size();
  const auto cell = value.cells
                        .emplace(Position{std::move(entry.path), entry.dot},
                                 std::move(entry.payload))
                        .first;
  value.members += IsSole(value.cells, cell);
  index_.emplace(entry.dot, Location{slot, cell});
}

Entry Store::Erase(Dot live) {
  const auto [slot, cell] = index_.at(live);
  index_.erase(live);
  shares_.erase(live);
  Value& value = slot->second;
  value.members -= IsSole(value.cells, cell);
  auto node = value.cells.extract(cell);
  Entry entry{slot->first, std::move(node.key().path), live,
              std::move(node.mapped())};
  value.bytes -= entry.path.size() + entry.payload.size();
  if (value.cells.empty()) values_.erase(slot);
  return entry;
}

std::vector<v1::DataDelta> Store::Extract(const std::vector<DotRange>& ranges,
                                          size_t piece_bytes) const {
  std::vector<v1::DataDelta> pieces(1);
  size_t filled = 0;
  const auto room_for = [&](size_t bytes) -> v1::DataDelta& {
    if (filled >= piece_bytes) {
      pieces.emplace_back();
      filled = 0;
    }
    filled += bytes + kOverheadBytes;
    return pieces.back();
  };
  const std::string* last_slot = nullptr;
  for (const DotRange& range : ranges) {
    v1::DataDelta::Range& seen = *room_for(0).add_seen();
    seen.set_replica(range.replica);
    seen.set_first(range.first);
    seen.set_last(range.last);
    const auto end = index_.upper_bound({range.replica, range.last});
    for (auto live = index_.lower_bound({range.replica, range.first});
         live != end; ++live) {
      const std::string& slot = live->second.value->first;
      const auto& [position, payload] = *live->second.cell;
      const bool named = std::exchange(last_slot, &slot) != &slot;
      v1::DataDelta::Entry& entry =
          *room_for((named ? slot.size() : 0) + position.path.size() +
                    payload.size())
               .add_entries();
      if (named) entry.set_slot(slot);
      entry.set_path(position.path);
      if (!payload.empty()) entry.set_payload(payload);
      entry.set_replica(position.dot.replica);
      entry.set_counter(position.dot.counter);
    }
  }
  return pieces;
}

void Store::Merge(const v1::DataDelta& delta, Observer observer) {
  absl::flat_hash_set<Dot> kept;
  kept.reserve(delta.entries_size());
  std::string_view slot;
  for (const v1::DataDelta::Entry& entry : delta.entries()) {
    if (!entry.slot().empty()) slot = entry.slot();
    const Dot dot{entry.replica(), entry.counter()};
    kept.insert(dot);
    if (seen_.Contains(dot)) continue;
    seen_.Add(dot);
    Insert({std::string(slot), entry.path(), dot, entry.payload()});
    observer(slot, entry.path());
  }
  std::vector<Dot> removed;
  for (const DotRange& range : RangesOf(delta)) {
    seen_.Add(range);
    removed.clear();
    const auto end = index_.upper_bound({range.replica, range.last});
    for (auto live = index_.lower_bound({range.replica, range.first});
         live != end; ++live) {
      if (!kept.contains(live->first)) removed.push_back(live->first);
    }
    for (const Dot dot : removed) {
      const Entry entry = Erase(dot);
      observer(entry.slot, entry.path);
    }
  }
}

}  // namespace troupe::data
