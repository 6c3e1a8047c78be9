#include "persistence/src/commit.h"

#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/str_cat.h"
#include "persistence/src/record.h"
#include "troupe/core/outcome.h"
#include "troupe/persistence/journal.h"

namespace troupe {
namespace {

constexpr char kFencedKey[] = "troupe.v1/fenced";

}  // namespace

bool IsFenced(const absl::Status& status) {
  return status.GetPayload(kFencedKey).has_value();
}

namespace persistence {
namespace {

absl::Status NotStored(const absl::Status& cause) {
  return absl::Status(cause.code(),
                      absl::StrCat(kNothingStored, ": ", cause.message()));
}

absl::Status PerhapsStored(absl::string_view cause) {
  return WithOutcome(absl::UnavailableError(absl::StrCat(
                         "the write may or may not have been stored: ", cause)),
                     Outcome::kUnknown);
}

absl::Status StatusOf(WriteVerdict verdict) {
  if (verdict == WriteVerdict::kApplied) return absl::OkStatus();
  if (verdict == WriteVerdict::kConflict) {
    return NotStored(absl::AbortedError("another writer has added events"));
  }
  absl::Status fenced =
      NotStored(absl::AbortedError("another owner has taken over"));
  fenced.SetPayload(kFencedKey, absl::Cord());
  return fenced;
}

uint64_t LastSequence(const StoreWrite& write) {
  return *write.expected + write.events.size();
}

// For writes that were refused when they were sent again. Each event holds its
// writer's token, so equal bytes prove that an earlier attempt landed.
absl::Status FindEarlierAttempts(JournalStore& store, const StoreMark& seen,
                                 std::span<const StoreWrite> writes,
                                 std::vector<absl::Status>& results) {
  std::vector<size_t> refused;
  std::vector<StoreRead> reads;
  for (size_t i = 0; i < writes.size(); ++i) {
    if (results[i].ok()) continue;
    if (writes[i].events.empty()) {
      results[i] = PerhapsStored("another writer has taken over");
      continue;
    }
    refused.push_back(i);
    reads.push_back({.stream = writes[i].stream,
                     .after = LastSequence(writes[i]) - 1,
                     .max_events = 1});
  }
  if (reads.empty()) return absl::OkStatus();
  const auto contents = store.Read(seen, reads);
  if (!contents.ok()) return contents.status();
  for (size_t i = 0; i < refused.size(); ++i) {
    const StoreWrite& write = writes[refused[i]];
    const StoreContent& content = (*contents)[i];
    if (content.highest < LastSequence(write)) continue;
    if (content.events.empty() ||
        content.events[0].sequence != LastSequence(write)) {
      results[refused[i]] = PerhapsStored("another writer has taken over");
    } else if (content.events[0].bytes == write.events.back().bytes) {
      results[refused[i]] = absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

}  // namespace

Committed Commit(Link& link, Standing& standing,
                 std::span<const StoreWrite> writes) {
  Committed result;
  bool in_doubt = false;
  result.store = link.Call([&](JournalStore& store) {
    const auto committed = store.Commit(standing.mark(), writes);
    if (!committed.ok()) {
      in_doubt |= !IsRefusal(committed.status());
      return committed.status();
    }
    standing.Advance(committed->commits);
    result.writes.clear();
    for (const WriteVerdict verdict : committed->verdicts) {
      result.writes.push_back(StatusOf(verdict));
    }
    if (!in_doubt) return absl::OkStatus();
    return FindEarlierAttempts(store, standing.mark(), writes, result.writes);
  });
  if (!result.store.ok()) {
    result.writes.assign(writes.size(),
                         in_doubt ? PerhapsStored(result.store.message())
                                  : NotStored(result.store));
  }
  return result;
}

}  // namespace persistence
}  // namespace troupe
