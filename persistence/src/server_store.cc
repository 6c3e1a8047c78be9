#include "persistence/src/server_store.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/str_format.h"

namespace troupe::persistence {

std::vector<Change> ChangesOf(std::span<const StoreWrite> writes) {
  std::vector<Change> changes;
  uint32_t place = 0;
  for (const StoreWrite& write : writes) {
    ++place;
    uint64_t sequence = write.expected.value_or(0);
    for (const StoreWrite::Event& event : write.events) {
      ++sequence;
      for (const std::string& tag : event.tags) {
        changes.push_back({Change::kTag, place, sequence, tag});
      }
    }
    if (const auto& snapshot = write.snapshot) {
      changes.push_back(
          {Change::kSnapshot, place, snapshot->sequence, {}, snapshot->bytes});
    }
    if (const uint64_t through = write.delete_events_through) {
      changes.push_back({Change::kDeleteEvents, place, through});
    }
    if (const uint64_t through = write.delete_snapshots_through) {
      changes.push_back({Change::kDeleteSnapshots, place, through});
    }
    for (const StoreEntry& entry : write.put_entries) {
      changes.push_back({Change::kPutEntry, place, 0, entry.key, entry.bytes});
    }
    for (const std::string& key : write.delete_entries) {
      changes.push_back({Change::kDeleteEntry, place, 0, key});
    }
  }
  return changes;
}

BatchFences::BatchFences(std::span<const StoreWrite> writes) {
  absl::flat_hash_map<std::pair<std::string_view, uint64_t>, uint32_t> known;
  places.reserve(writes.size());
  for (const StoreWrite& write : writes) {
    const Fence& fence = write.fence;
    if (fence.name.empty()) {
      places.push_back(0);
      continue;
    }
    const auto [found, fresh] =
        known.try_emplace({fence.name, fence.epoch}, distinct.size() + 1);
    if (fresh) distinct.push_back(&fence);
    places.push_back(found->second);
  }
}

size_t ReadShare(size_t reads) {
  constexpr size_t kBytesForCall = 16 << 20;
  return kBytesForCall / std::max<size_t>(reads, 1);
}

size_t PageSize(size_t limit) { return std::min<size_t>(limit, 10'000); }

void AddUnsafeSetting(std::string& faults, std::string_view setting,
                      std::string_view value, std::string_view remedy) {
  absl::StrAppendFormat(&faults, "%s%s is '%s' (%s)",
                        faults.empty() ? "" : ", and ", setting, value, remedy);
}

absl::Status RefuseUnsafe(std::string_view server, std::string_view faults) {
  if (faults.empty()) return {};
  return absl::FailedPreconditionError(absl::StrFormat(
      "%s could lose acknowledged events, because %s", server, faults));
}

absl::Status UnknownLayout(std::string_view server, std::string_view layout) {
  return absl::FailedPreconditionError(
      absl::StrFormat("the journal in %s has layout %s, which only a newer "
                      "release of Troupe can use",
                      server, layout));
}

}  // namespace troupe::persistence
