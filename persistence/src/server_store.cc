#include "persistence/src/server_store.h"

#include <algorithm>
#include <utility>

#include "absl/hash/hash.h"
#include "absl/strings/str_format.h"
#include "persistence/src/link.h"
#include "troupe/core/check.h"

namespace troupe::persistence {

namespace {

constexpr size_t kMostKnownStreams = 16'384;
constexpr Duration kSettleEvery = std::chrono::seconds(1);
// Where upsets are frequent, this keeps most batches from being sent twice.
constexpr Duration kPauseAfterUpset = std::chrono::milliseconds(100);

void AddChanges(const StoreWrite& write, uint32_t place,
                std::vector<Change>& changes) {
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

// Fills in what belongs to the batch's writes.
void LayOut(Batch& batch) {
  absl::flat_hash_map<std::pair<std::string_view, uint64_t>, uint32_t> places =
      {{{"", 0}, 0}};
  for (const StoreWrite* write : batch.writes) {
    const Fence& fence = write->fence;
    const auto [found, fresh] = places.try_emplace(
        {fence.name, fence.name.empty() ? 0 : fence.epoch}, places.size());
    if (fresh) batch.fences.push_back(&fence);
    batch.fence_places.push_back(found->second);
    AddChanges(*write, batch.fence_places.size(), batch.changes);
  }
}

bool OnlyAddsSmallEvents(const StoreWrite& write) {
  return !write.events.empty() && !write.snapshot &&
         write.delete_events_through == 0 &&
         write.delete_snapshots_through == 0 && write.put_entries.empty() &&
         write.delete_entries.empty() &&
         std::ranges::all_of(write.events, [](const StoreWrite::Event& event) {
           return event.tags.empty() && event.bytes.size() <= kSmallEventBytes;
         });
}

}  // namespace

size_t ServerStore::HashStream::operator()(const StreamId& stream) const {
  return absl::HashOf(stream.type, stream.id);
}

// An idle journal calls this each second.
absl::StatusOr<StoreMark> ServerStore::Mark() {
  if (absl::Status settled = Settle(); !settled.ok()) return settled;
  return ReadMark();
}

absl::Status ServerStore::Settle() {
  std::vector<StoreWrite> touches;
  for (const auto& [stream, known] : known_) {
    if (known.head_lags) touches.push_back({.stream = stream});
  }
  known_.clear();
  settle_at_ = BootTime() + kSettleEvery;
  if (touches.empty()) return {};
  Batch batch;
  for (const StoreWrite& touch : touches) batch.writes.push_back(&touch);
  LayOut(batch);
  const absl::Status sent = Send(seen_, batch).status();
  // After a refusal the connection is as good as before.
  return IsRefusal(sent) ? absl::OkStatus() : sent;
}

ServerStore::Known* ServerStore::Preceding(const StoreWrite& write) {
  if (!OnlyAddsSmallEvents(write)) return nullptr;
  const auto found = known_.find(write.stream);
  if (found == known_.end()) return nullptr;
  Known& known = found->second;
  const bool follows = write.expected == known.highest &&
                       write.fence.epoch == known.fence.epoch &&
                       write.fence.name == known.fence.name;
  return follows ? &known : nullptr;
}

void ServerStore::Learn(const StoreWrite& write, WriteVerdict verdict,
                        uint64_t handle) {
  if (verdict != WriteVerdict::kApplied) return;
  if (OnlyAddsSmallEvents(write) && known_.size() < kMostKnownStreams) {
    known_[write.stream] = {write.fence, *write.expected + write.events.size(),
                            handle};
  } else {
    known_.erase(write.stream);
  }
}

absl::StatusOr<CommitResult> ServerStore::Commit(
    const StoreMark& seen, std::span<const StoreWrite> writes) {
  const Instant now = BootTime();
  if (now >= settle_at_ || seen.identity != seen_.identity) {
    if (absl::Status settled = Settle(); !settled.ok()) return settled;
  }
  Batch batch;
  std::vector<Known*> continued;
  if (!known_.empty()) batch.upsets = upsets_;
  for (const StoreWrite& write : writes) {
    if (Known* const known = Preceding(write)) {
      batch.sequels.push_back({&write, known->handle});
      continued.push_back(known);
    } else {
      batch.writes.push_back(&write);
    }
  }
  LayOut(batch);

  const absl::StatusOr<BatchResult> sent = Send(seen, batch);
  if (!sent.ok()) {
    known_.clear();
    return sent.status();
  }
  if (sent->stale) {
    TROUPE_CHECK(batch.upsets.has_value());
    learn_from_ = now + kPauseAfterUpset;
    settle_at_ = now;
    return Commit(seen, writes);
  }

  seen_ = {seen.identity, sent->commits};
  upsets_ = sent->upsets;
  for (size_t i = 0; i < continued.size(); ++i) {
    continued[i]->highest += batch.sequels[i].write->events.size();
    continued[i]->head_lags = true;
  }
  CommitResult result = {std::vector(writes.size(), WriteVerdict::kApplied),
                         sent->commits};
  for (size_t i = 0; i < batch.writes.size(); ++i) {
    const StoreWrite& write = *batch.writes[i];
    result.verdicts[&write - writes.data()] = sent->verdicts[i];
    if (now >= learn_from_) Learn(write, sent->verdicts[i], sent->handles[i]);
  }
  return result;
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
