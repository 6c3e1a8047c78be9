#include "troupe/persistence/sqlite.h"

#include <algorithm>
#include <filesystem>
#include <memory>
#include <type_traits>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "persistence/sqlite/src/file.h"
#include "troupe/core/status_error.h"

namespace troupe {
namespace sqlite {
namespace {

// Once a page has this many bytes, it takes no more rows.
constexpr size_t kPageBytes = 1 << 20;

template <class Call>
absl::StatusOr<std::invoke_result_t<Call>> Catching(Call call) {
  try {
    return call();
  } catch (const StatusError& error) {
    return error.status();
  }
}

// Calls `take`, which gives the bytes that it took, for a page of the rows.
template <class Take>
void ForPage(Rows rows, size_t limit, Take take) {
  for (size_t bytes = 0; limit > 0 && bytes < kPageBytes && rows.Next();
       --limit) {
    bytes += take(rows);
  }
}

class Store final : public JournalStore {
 public:
  Store(std::string name, bool in_memory) : file_(std::move(name), in_memory) {}

  absl::StatusOr<StoreMark> Mark() override {
    return Catching([&] { return ReadMark({}); });
  }

  absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) override {
    return Catching([&] {
      File::Transaction transaction(file_, /*writes=*/true);
      std::vector<uint64_t> epochs;
      for (const std::string& name : fences) {
        epochs.push_back(EpochOf(name) + 1);
        put_fence_.Run(name, epochs.back());
      }
      transaction.Commit();
      return epochs;
    });
  }

  absl::StatusOr<CommitResult> Commit(
      const StoreMark& seen, std::span<const StoreWrite> writes) override {
    return Catching([&] {
      File::Transaction transaction(file_, /*writes=*/true);
      CommitResult result{.commits = ReadMark(seen).commits + 1};
      result.verdicts.reserve(writes.size());
      epochs_.clear();
      for (const StoreWrite& write : writes) {
        result.verdicts.push_back(Apply(write));
      }
      put_mark_.Run(result.commits, last_tag_);
      transaction.Commit();
      return result;
    });
  }

  absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) override {
    return Catching([&] {
      const File::Transaction transaction(file_, /*writes=*/false);
      ReadMark(seen);
      std::vector<StoreContent> contents;
      contents.reserve(reads.size());
      for (const StoreRead& read : reads) contents.push_back(ReadOne(read));
      return contents;
    });
  }

  absl::StatusOr<std::vector<ListedStream>> ReadStreams(uint64_t after,
                                                        size_t limit) override {
    return Catching([&] {
      std::vector<ListedStream> streams;
      ForPage(get_listing_.Query(after), limit, [&](const Rows& row) {
        streams.push_back({row.Number(0), {row.Bytes(1), row.Bytes(2)}});
        return streams.back().stream.id.size();
      });
      return streams;
    });
  }

  absl::StatusOr<std::vector<TaggedRecord>> ReadTag(std::string_view tag,
                                                    uint64_t after,
                                                    size_t limit) override {
    return Catching([&] {
      std::vector<TaggedRecord> records;
      ForPage(get_tagged_.Query(tag, after), limit, [&](const Rows& row) {
        records.push_back({row.Number(0),
                           {row.Bytes(1), row.Bytes(2)},
                           {row.Number(3), row.Bytes(4)}});
        return records.back().event.bytes.size();
      });
      return records;
    });
  }

  absl::StatusOr<std::vector<std::string>> ReadTypes() override {
    return Catching([&] {
      std::vector<std::string> types;
      for (std::string from;; from = types.back() + '\0') {
        Rows rows = get_type_.Query(from);
        if (!rows.Next()) return types;
        types.push_back(rows.Bytes(0));
      }
    });
  }

 private:
  struct Head {
    uint64_t stream = 0;  // Its row, or 0 if it has none.
    uint64_t highest = 0;
  };

  StoreMark ReadMark(const StoreMark& seen) {
    StoreMark now;
    if (Rows rows = get_mark_.Query(); rows.Next() && !file_.WasReplaced()) {
      now = {rows.Bytes(0), rows.Number(1)};
      last_tag_ = rows.Number(2);
    }
    const absl::Status same = CheckMark(seen, now);
    if (!same.ok()) throw StatusError(same);
    return now;
  }

  uint64_t EpochOf(const std::string& fence) {
    Rows rows = get_fence_.Query(fence);
    return rows.Next() ? rows.Number(0) : 0;
  }

  Head HeadOf(const StreamId& stream) {
    Rows rows = get_head_.Query(stream.type, stream.id);
    return rows.Next() ? Head{rows.Number(0), rows.Number(1)} : Head();
  }

  WriteVerdict Apply(const StoreWrite& write) {
    if (!write.fence.name.empty()) {
      const auto [epoch, first] = epochs_.try_emplace(write.fence.name);
      if (first) epoch->second = EpochOf(write.fence.name);
      if (epoch->second != write.fence.epoch) return WriteVerdict::kFenced;
    }
    Head head = HeadOf(write.stream);
    if (write.expected && *write.expected != head.highest) {
      return WriteVerdict::kConflict;
    }
    if (head.stream == 0) {
      add_stream_.Run(write.stream.type, write.stream.id);
      head.stream = sqlite3_last_insert_rowid(database_.get());
    }
    const uint64_t stream = head.stream;
    if (!write.events.empty()) Append(head, write.events);
    if (write.snapshot) {
      put_snapshot_.Run(stream, write.snapshot->sequence,
                        write.snapshot->bytes);
    }
    if (write.delete_events_through > 0) {
      delete_events_.Run(stream, write.delete_events_through);
      delete_tags_.Run(stream, write.delete_events_through);
    }
    if (write.delete_snapshots_through > 0) {
      delete_snapshots_.Run(stream, write.delete_snapshots_through);
    }
    for (const StoreEntry& entry : write.put_entries) {
      put_entry_.Run(stream, entry.key, entry.bytes);
    }
    for (const std::string& key : write.delete_entries) {
      delete_entry_.Run(stream, key);
    }
    return WriteVerdict::kApplied;
  }

  void Append(Head head, const std::vector<StoreWrite::Event>& events) {
    if (head.highest == 0) list_stream_.Run(head.stream);
    for (const StoreWrite::Event& event : events) {
      add_event_.Run(head.stream, ++head.highest, event.bytes);
      for (const std::string& tag : event.tags) {
        add_tag_.Run(tag, ++last_tag_, head.stream, head.highest);
      }
    }
    put_highest_.Run(head.highest, head.stream);
  }

  StoreContent ReadOne(const StoreRead& read) {
    const Head head = HeadOf(read.stream);
    StoreContent content{.highest = head.highest};
    uint64_t after = read.after;
    if (read.snapshot_through > 0) {
      Rows rows = get_snapshot_.Query(head.stream, read.snapshot_through);
      if (rows.Next()) {
        content.snapshot = {rows.Number(0), rows.Bytes(1)};
        after = std::max(after, rows.Number(0));
      }
    }
    ForPage(get_events_.Query(head.stream, after), read.max_events,
            [&](const Rows& row) {
              content.events.push_back({row.Number(0), row.Bytes(1)});
              return content.events.back().bytes.size();
            });
    ForPage(get_entries_.Query(head.stream, read.first_key), read.max_entries,
            [&](const Rows& row) {
              content.entries.push_back({row.Bytes(0), row.Bytes(1)});
              return content.entries.back().bytes.size();
            });
    return content;
  }

  File file_;
  const Database& database_ = file_.database();
  // Both hold for the transaction under way.
  absl::flat_hash_map<std::string, uint64_t> epochs_;
  uint64_t last_tag_ = 0;

  Statement get_mark_{database_,
                      "SELECT identity, commits, last_tag FROM store"};
  Statement put_mark_{database_, "UPDATE store SET commits = ?, last_tag = ?"};
  Statement get_fence_{database_, "SELECT epoch FROM fences WHERE name = ?"};
  Statement put_fence_{database_, "REPLACE INTO fences VALUES (?, ?)"};
  Statement get_head_{
      database_,
      "SELECT stream, highest FROM streams WHERE type = ? AND id = ?"};
  Statement add_stream_{database_,
                        "INSERT INTO streams VALUES (NULL, ?, ?, 0)"};
  Statement put_highest_{database_,
                         "UPDATE streams SET highest = ? WHERE stream = ?"};
  Statement get_type_{database_,
                      "SELECT type FROM streams WHERE type >= ? AND "
                      "highest > 0 ORDER BY type LIMIT 1"};
  Statement list_stream_{database_, "INSERT INTO listing VALUES (NULL, ?)"};
  Statement get_listing_{database_,
                         "SELECT position, type, id FROM listing JOIN streams "
                         "USING (stream) WHERE position > ? ORDER BY position"};
  Statement add_event_{database_, "INSERT INTO events VALUES (?, ?, ?)"};
  Statement get_events_{database_,
                        "SELECT sequence, record FROM events WHERE stream = ? "
                        "AND sequence > ? ORDER BY sequence"};
  Statement delete_events_{
      database_, "DELETE FROM events WHERE stream = ? AND sequence <= ?"};
  Statement add_tag_{database_, "INSERT INTO tags VALUES (?, ?, ?, ?)"};
  // An event that has gone missing reads as damaged, and is not skipped.
  Statement get_tagged_{
      database_,
      "SELECT position, type, id, sequence, record FROM tags CROSS JOIN "
      "streams USING (stream) LEFT JOIN events USING (stream, sequence) "
      "WHERE tag = ? AND position > ? ORDER BY position"};
  Statement delete_tags_{database_,
                         "DELETE FROM tags WHERE stream = ? AND sequence <= ?"};
  Statement put_snapshot_{database_, "REPLACE INTO snapshots VALUES (?, ?, ?)"};
  Statement get_snapshot_{
      database_,
      "SELECT sequence, record FROM snapshots WHERE stream "
      "= ? AND sequence <= ? ORDER BY sequence DESC LIMIT 1"};
  Statement delete_snapshots_{
      database_, "DELETE FROM snapshots WHERE stream = ? AND sequence <= ?"};
  Statement put_entry_{database_, "REPLACE INTO entries VALUES (?, ?, ?)"};
  Statement get_entries_{database_,
                         "SELECT key, record FROM entries WHERE stream = ? AND "
                         "key >= ? ORDER BY key"};
  Statement delete_entry_{database_,
                          "DELETE FROM entries WHERE stream = ? AND key = ?"};
};

absl::StatusOr<std::unique_ptr<JournalStore>> Connect(const std::string& name,
                                                      bool in_memory) {
  return Catching([&]() -> std::unique_ptr<JournalStore> {
    return std::make_unique<Store>(name, in_memory);
  });
}

}  // namespace
}  // namespace sqlite

StoreConnector SqliteStore(std::string path) {
  if (path.empty()) {
    return [] {
      return absl::InvalidArgumentError("the journal's path is empty");
    };
  }
  // SQLite gives some relative names, such as ":memory:", another meaning.
  return [file = std::filesystem::absolute(path)] {
    // If this fails, so does the next step, and says why.
    std::error_code ignored;
    std::filesystem::create_directories(file.parent_path(), ignored);
    return sqlite::Connect(file, /*in_memory=*/false);
  };
}

StoreConnector MemoryStore() {
  const std::string name = "file:/" + NewStoreIdentity() + "?vfs=memdb";
  const auto keeps_it = std::make_shared<sqlite::Database>(name, /*uri=*/true);
  return [name, keeps_it] { return sqlite::Connect(name, /*in_memory=*/true); };
}

Journal MemoryJournal(ActorSystem& system, StoreConnector store) {
  absl::StatusOr<Journal> journal =
      Journal::Open(system, std::move(store), {.synchronous = true});
  if (!journal.ok()) throw StatusError(journal.status());
  return *std::move(journal);
}

}  // namespace troupe
