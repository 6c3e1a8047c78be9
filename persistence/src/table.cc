#include "troupe/persistence/table.h"

#include <utility>

#include "persistence/src/stream_writer.h"
#include "troupe/core/settled.h"
#include "troupe/v1/journal.pb.h"

namespace troupe {
namespace {

using persistence::Engine;
using persistence::StreamWriter;

constexpr size_t kPageEntries = 8192;

// Reads a table, a page at a time.
struct Opening : std::enable_shared_from_this<Opening> {
  void Fail(const absl::Status& error) {
    promise.Set(persistence::Within("table " + stream.id, error));
  }

  void ReadFrom(std::string key) {
    engine
        ->Read({.stream = stream,
                .first_key = std::move(key),
                .max_entries = kPageEntries})
        .Then([self = shared_from_this()](absl::StatusOr<StoreContent> page) {
          page.ok() ? self->Take(*page) : self->Fail(page.status());
        });
  }

  void Take(const StoreContent& page) {
    // A write that was in doubt has landed since the last page.
    if (std::exchange(highest, page.highest) != page.highest && !rows.empty()) {
      rows.clear();
      return ReadFrom("");
    }
    if (page.entries.empty()) {
      return promise.Set(
          OpenedTable{JournalTable(std::make_shared<StreamWriter>(
                          engine, stream, fence, page.highest)),
                      std::move(rows)});
    }
    const persistence::Sealer sealer(stream);
    for (const StoreEntry& entry : page.entries) {
      const absl::StatusOr<std::string_view> value = sealer.OpenEntry(entry);
      if (!value.ok()) return Fail(value.status());
      rows.emplace_hint(rows.end(), entry.key, *value);
    }
    ReadFrom(page.entries.back().key + '\0');
  }

  std::shared_ptr<Engine> engine;
  StreamId stream;
  Fence fence;
  uint64_t highest = 0;
  std::map<std::string, std::string> rows;
  Promise<OpenedTable> promise;
};

}  // namespace

Future<OpenedTable> JournalTable::Open(const Journal& journal, std::string name,
                                       Fence fence) {
  const auto opening = std::make_shared<Opening>();
  opening->engine = journal.engine();
  opening->stream = {"$table", std::move(name)};
  Future<OpenedTable> opened = opening->promise.GetFuture();
  const auto read = [opening](absl::StatusOr<Fence> claimed) {
    if (!claimed.ok()) return opening->Fail(claimed.status());
    opening->fence = *std::move(claimed);
    opening->ReadFrom("");
  };
  const std::string own = persistence::NameOf(opening->stream);
  if (const absl::Status fits = persistence::CheckName("its name", own);
      !fits.ok()) {
    opening->Fail(fits);
  } else if (fence.name.empty()) {
    journal.Claim(own).Then(read);
  } else {
    opening->engine->AwaitDoubtfulWrites().Then(
        [read, fence](absl::StatusOr<Fence> settled) {
          read(settled.ok() ? fence : settled);
        });
  }
  return opened;
}

Future<Done> JournalTable::Change(Changes changes) const {
  for (auto& [key, value] : changes) {
    const absl::Status fits = persistence::CheckEntry(
        "a table's", key, value ? *value : std::string_view());
    if (!fits.ok()) return Settled<Done>(fits);
    if (value) value = persistence::Framed(*value);
  }
  // The event orders the changes, and tells whether one in doubt has landed.
  v1::EventRecord marker;
  marker.set_writer(writer_->token());
  writer_->Add({.events = {{persistence::Framed(marker)}},
                .delete_events_through = kMaxSequence,
                .entries = std::move(changes)});
  return writer_->Stored();
}

}  // namespace troupe
