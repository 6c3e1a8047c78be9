#include "persistence/src/replay.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "persistence/src/record.h"
#include "troupe/v1/journal.pb.h"

namespace troupe::persistence {
namespace {

// The first page is small, since hundreds of actors read theirs together.
constexpr size_t kFirstPageEvents = 256;
constexpr size_t kPageEvents = 4096;

// Leaves the state empty if it fails.
absl::Status Restore(const Sealer& sealer, const StoreRecord& snapshot,
                     const ReplayTarget& target) {
  v1::SnapshotRecord record;
  absl::Status opened = sealer.OpenSnapshot(snapshot, record);
  if (!opened.ok()) return opened;
  google::protobuf::Message& state = *target.snapshot_state;
  if (record.version() != target.snapshot_version ||
      record.type() != state.GetDescriptor()->full_name()) {
    return absl::NotFoundError(absl::StrCat("snapshot ", snapshot.sequence,
                                            " is a ", record.type(),
                                            " of version ", record.version()));
  }
  if (state.ParseFromString(record.payload())) return absl::OkStatus();
  state.Clear();
  return absl::DataLossError(
      absl::StrCat("snapshot ", snapshot.sequence, " cannot be parsed"));
}

absl::Status Missing(uint64_t sequence, const absl::Status& passed_over) {
  return absl::DataLossError(
      absl::StrCat("event ", sequence, " is missing or was deleted",
                   passed_over.ok() ? "" : ", and ", passed_over.message()));
}

}  // namespace

Task<absl::StatusOr<Replayed>> Replay(Engine& engine, const StreamId& stream,
                                      const ReplayTarget& target,
                                      uint64_t through) {
  const Sealer sealer(stream);
  Replayed replayed;
  absl::Status passed_over;
  absl::StatusOr<StoreContent> page;
  for (uint64_t bound = target.snapshot_state != nullptr ? through : 0;;) {
    page = co_await engine.Read({.stream = stream,
                                 .snapshot_through = bound,
                                 .max_events = kFirstPageEvents});
    if (!page.ok()) co_return page.status();
    if (!page->snapshot) break;
    const absl::Status restored = Restore(sealer, *page->snapshot, target);
    if (restored.ok()) {
      replayed.snapshot = page->snapshot->sequence;
      break;
    }
    if (!absl::IsNotFound(restored)) {
      engine.system().log().Write(
          LogLevel::kWarning, "journal",
          absl::StrCat(NameOf(stream), ": ", restored.message(),
                       ", and is passed over"));
    }
    passed_over.Update(restored);
    bound = std::clamp<uint64_t>(page->snapshot->sequence, 1, bound) - 1;
  }

  replayed.highest = page->highest;
  const uint64_t last = std::min(through, replayed.highest);
  uint64_t applied = replayed.snapshot;
  if (std::max(applied,
               page->events.empty() ? 0 : page->events.back().sequence) >
      replayed.highest) {
    co_return absl::DataLossError("its highest sequence number is damaged");
  }
  if (target.events_replace && !page->events.empty() && last > 0) {
    applied = std::min(page->events.front().sequence, last) - 1;
  }

  v1::EventRecord record;
  while (applied < last) {
    if (page->events.empty()) co_return Missing(applied + 1, passed_over);
    // The store reads the next page while this one is applied.
    std::optional<Future<StoreContent>> next;
    if (const uint64_t read = page->events.back().sequence; read < last) {
      next = engine.Read(
          {.stream = stream, .after = read, .max_events = kPageEvents});
    }
    for (const StoreRecord& event : page->events) {
      if (applied == last) break;
      if (event.sequence != ++applied) co_return Missing(applied, passed_over);
      absl::Status status = sealer.OpenEvent(event, record);
      if (!status.ok()) co_return status;
      status = target.apply(record.type(), record.payload());
      if (!status.ok()) {
        co_return Within(absl::StrCat("event ", applied), status);
      }
    }
    if (next) page = co_await *next;
    if (!page.ok()) co_return page.status();
  }
  co_return replayed;
}

}  // namespace troupe::persistence
