#include "troupe/persistence/postgres.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "persistence/postgres/src/connection.h"
#include "persistence/postgres/src/statements.h"
#include "persistence/src/server_store.h"

namespace troupe::postgres {
namespace {

using persistence::Batch;
using persistence::BatchResult;
using persistence::PageSize;
using persistence::ReadShare;

// From the first two columns. With no row, the store was wiped.
StoreMark MarkIn(const Rows& rows) {
  if (rows.size() == 0) return {};
  return {std::string(rows.Bytes(0, 0)), rows.Number(0, 1)};
}

StreamId StreamIn(const Rows& rows, int row) {
  return {std::string(rows.Bytes(row, 1)), std::string(rows.Bytes(row, 2))};
}

StoreContent ContentIn(const Rows& rows, int row) {
  StoreContent content = {.highest = rows.Number(row, 3)};
  if (!rows.IsNull(row, 4)) {
    content.snapshot = {rows.Number(row, 4), std::string(rows.Bytes(row, 5))};
  }
  uint64_t sequence = rows.Number(row, 6);
  Elements events(rows.Bytes(row, 7));
  content.events.reserve(events.left());
  while (events.left() > 0) {
    content.events.push_back({sequence++, std::string(events.TakeBytes())});
  }
  Elements keys(rows.Bytes(row, 8)), entries(rows.Bytes(row, 9));
  while (keys.left() > 0) {
    content.entries.push_back(
        {std::string(keys.TakeBytes()), std::string(entries.TakeBytes())});
  }
  return content;
}

BatchResult ResultIn(const Rows& rows, const Batch& batch) {
  BatchResult result = {.commits = rows.Number(0, 1),
                        .upsets = rows.Number(0, 2)};
  std::vector<bool> holds = {true};
  for (Elements each(rows.Bytes(0, 3)); each.left() > 0;) {
    holds.push_back(each.TakeNumber() != 0);
  }
  Elements streams(rows.Bytes(0, 4));
  for (const uint32_t fence : batch.fence_places) {
    const uint64_t stream = streams.TakeNumber();
    result.handles.push_back(stream);
    result.verdicts.push_back(stream != 0    ? WriteVerdict::kApplied
                              : holds[fence] ? WriteVerdict::kConflict
                                             : WriteVerdict::kFenced);
  }
  return result;
}

absl::Status BeginSession(Connection& connection) {
  struct Rule {
    std::string_view setting;
    std::string_view unsafe;
    std::string_view remedy;
  };
  // In the order of the columns.
  constexpr Rule kRules[] = {
      {"fsync", "off", "set it to on"},
      {"full_page_writes", "off", "set it to on"},
      {"synchronous_commit", "off", "set it to on"},
      {"transaction_read_only", "on", "give the address of the primary"},
  };
  const auto rows = connection.Run(kSessionSql);
  if (!rows.ok()) return rows.status();
  std::string faults;
  int column = 0;
  for (const Rule& rule : kRules) {
    if (rows->Bytes(0, column++) != rule.unsafe) continue;
    persistence::AddUnsafeSetting(faults, rule.setting, rule.unsafe,
                                  rule.remedy);
  }
  return persistence::RefuseUnsafe(connection.name(), faults);
}

class Store : public persistence::ServerStore {
 public:
  explicit Store(Connection connection) : connection_(std::move(connection)) {}

  ~Store() override { Settle().IgnoreError(); }

  absl::Status SetUp();

  absl::StatusOr<std::vector<uint64_t>> Claim(
      std::span<const std::string> fences) override;
  absl::StatusOr<std::vector<StoreContent>> Read(
      const StoreMark& seen, std::span<const StoreRead> reads) override;
  absl::StatusOr<std::vector<ListedStream>> ReadStreams(uint64_t after,
                                                        size_t limit) override;
  absl::StatusOr<std::vector<TaggedRecord>> ReadTag(std::string_view tag,
                                                    uint64_t after,
                                                    size_t limit) override;
  absl::StatusOr<std::vector<std::string>> ReadTypes() override;

 private:
  absl::StatusOr<StoreMark> ReadMark() override;
  absl::StatusOr<BatchResult> Send(const StoreMark& seen,
                                   const Batch& batch) override;

  // The error of a statement whose first two columns are the mark.
  static absl::Status Check(const StoreMark& seen,
                            const absl::StatusOr<Rows>& rows);

  Connection connection_;
};

absl::Status Store::SetUp() {
  if (absl::Status safe = BeginSession(connection_); !safe.ok()) return safe;
  auto rows = connection_.Call(kMarkSql, {});
  if (rows.ok() ? rows->size() == 0 : absl::IsNotFound(rows.status())) {
    rows = connection_.Run(kSchemaSql);
    if (rows.ok()) {
      rows = connection_.Call(kBeginSql, {Int8(kLayout), NewStoreIdentity()});
    }
    if (rows.ok()) rows = connection_.Call(kMarkSql, {});
  }
  if (!rows.ok() || rows->Number(0, 2) == kLayout) return rows.status();
  return persistence::UnknownLayout(connection_.name(),
                                    std::to_string(rows->Number(0, 2)));
}

absl::Status Store::Check(const StoreMark& seen,
                          const absl::StatusOr<Rows>& rows) {
  if (rows.ok()) return CheckMark(seen, MarkIn(*rows));
  absl::Status status;
  if (absl::IsNotFound(rows.status())) status = CheckMark(seen, {});
  status.Update(rows.status());
  return status;
}

absl::StatusOr<StoreMark> Store::ReadMark() {
  const auto rows = connection_.Call(kMarkSql, {});
  if (absl::IsNotFound(rows.status())) return StoreMark();
  if (!rows.ok()) return rows.status();
  return MarkIn(*rows);
}

absl::StatusOr<std::vector<uint64_t>> Store::Claim(
    std::span<const std::string> fences) {
  Array names = Array::OfBytes();
  for (const std::string& name : fences) names.Add(name);
  const auto rows = connection_.Call(kClaimSql, {names.Finish()});
  if (!rows.ok()) return rows.status();
  absl::flat_hash_map<std::string_view, uint64_t> issued;
  for (int row = 0; row < rows->size(); ++row) {
    issued[rows->Bytes(row, 0)] = rows->Number(row, 1);
  }
  if (issued.size() != fences.size()) {
    return absl::UnavailableError(connection_.name() + " was wiped");
  }
  std::vector<uint64_t> epochs;
  for (const std::string& name : fences) epochs.push_back(issued[name]);
  return epochs;
}

absl::StatusOr<BatchResult> Store::Send(const StoreMark& seen,
                                        const Batch& batch) {
  const Array numbers = Array::OfNumbers(), bytes = Array::OfBytes();

  Array s_stream = numbers, s_sequence = numbers, s_bytes = bytes;
  for (const auto& [write, stream] : batch.sequels) {
    uint64_t sequence = *write->expected;
    for (const StoreWrite::Event& event : write->events) {
      s_stream.Add(stream);
      s_sequence.Add(++sequence);
      s_bytes.Add(event.bytes);
    }
  }

  Array f_name = bytes, f_epoch = numbers;
  for (const Fence* fence : batch.fences) {
    f_name.Add(fence->name);
    f_epoch.Add(fence->epoch);
  }

  Array w_type = bytes, w_id = bytes, w_fence = numbers, w_expected = numbers,
        w_count = numbers, w_largest = numbers;
  Array e_write = numbers, e_sequence = numbers, e_bytes = bytes;
  for (size_t i = 0; i < batch.writes.size(); ++i) {
    const StoreWrite& write = *batch.writes[i];
    uint64_t sequence = write.expected.value_or(-1);
    w_type.Add(write.stream.type);
    w_id.Add(write.stream.id);
    w_fence.Add(batch.fence_places[i]);
    w_expected.Add(sequence);
    w_count.Add(write.events.size());
    size_t largest = 0;
    for (const StoreWrite::Event& event : write.events) {
      e_write.Add(i + 1);
      e_sequence.Add(++sequence);
      e_bytes.Add(event.bytes);
      largest = std::max(largest, event.bytes.size());
    }
    w_largest.Add(largest);
  }

  Array c_kind = numbers, c_write = numbers, c_sequence = numbers,
        c_key = bytes, c_bytes = bytes;
  for (const persistence::Change& change : batch.changes) {
    c_kind.Add(change.kind);
    c_write.Add(change.write);
    c_sequence.Add(change.sequence);
    c_key.Add(change.key);
    c_bytes.Add(change.bytes);
  }

  const auto rows =
      connection_.Call(kCommitSql, {seen.identity,
                                    Int8(seen.commits),
                                    Int8(batch.upsets.value_or(-1)),
                                    s_stream.Finish(),
                                    s_sequence.Finish(),
                                    s_bytes.Finish(),
                                    f_name.Finish(),
                                    f_epoch.Finish(),
                                    w_type.Finish(),
                                    w_id.Finish(),
                                    w_fence.Finish(),
                                    w_expected.Finish(),
                                    w_count.Finish(),
                                    w_largest.Finish(),
                                    e_write.Finish(),
                                    e_sequence.Finish(),
                                    e_bytes.Finish(),
                                    c_kind.Finish(),
                                    c_write.Finish(),
                                    c_sequence.Finish(),
                                    c_key.Finish(),
                                    c_bytes.Finish()});
  if (absl::IsAlreadyExists(rows.status()) && !batch.sequels.empty()) {
    return BatchResult{.stale = true};
  }
  if (absl::Status checked = Check(seen, rows); !checked.ok()) return checked;
  if (!rows->IsNull(0, 2)) return ResultIn(*rows, batch);
  if (batch.upsets) return BatchResult{.stale = true};
  return absl::UnavailableError(connection_.name() + " was wiped");
}

absl::StatusOr<std::vector<StoreContent>> Store::Read(
    const StoreMark& seen, std::span<const StoreRead> reads) {
  std::vector<StoreContent> contents(reads.size());
  if (reads.empty()) return contents;
  const Array numbers = Array::OfNumbers(), bytes = Array::OfBytes();
  Array type = bytes, id = bytes, through = numbers, after = numbers,
        max_events = numbers, first_key = bytes, max_entries = numbers;
  for (const StoreRead& read : reads) {
    type.Add(read.stream.type);
    id.Add(read.stream.id);
    through.Add(read.snapshot_through);
    after.Add(read.after);
    max_events.Add(PageSize(read.max_events));
    first_key.Add(read.first_key);
    max_entries.Add(PageSize(read.max_entries));
  }
  const auto rows = connection_.Call(
      kReadSql, {type.Finish(), id.Finish(), through.Finish(), after.Finish(),
                 max_events.Finish(), first_key.Finish(), max_entries.Finish(),
                 Int8(ReadShare(reads.size()))});
  if (absl::Status checked = Check(seen, rows); !checked.ok()) return checked;
  for (int row = 0; row < rows->size(); ++row) {
    contents[rows->Number(row, 2) - 1] = ContentIn(*rows, row);
  }
  return contents;
}

absl::StatusOr<std::vector<ListedStream>> Store::ReadStreams(uint64_t after,
                                                             size_t limit) {
  const auto rows =
      connection_.Call(kStreamsSql, {Int8(after), Int8(PageSize(limit))});
  if (!rows.ok()) return rows.status();
  std::vector<ListedStream> streams;
  for (int row = 0; row < rows->size(); ++row) {
    streams.push_back({rows->Number(row, 0), StreamIn(*rows, row)});
  }
  return streams;
}

absl::StatusOr<std::vector<TaggedRecord>> Store::ReadTag(std::string_view tag,
                                                         uint64_t after,
                                                         size_t limit) {
  const auto rows = connection_.Call(
      kTagSql, {tag, Int8(after), Int8(PageSize(limit)), Int8(ReadShare(1))});
  if (!rows.ok()) return rows.status();
  std::vector<TaggedRecord> records;
  for (int row = 0; row < rows->size(); ++row) {
    records.push_back(
        {rows->Number(row, 0),
         StreamIn(*rows, row),
         {rows->Number(row, 3), std::string(rows->Bytes(row, 4))}});
  }
  return records;
}

absl::StatusOr<std::vector<std::string>> Store::ReadTypes() {
  const auto rows = connection_.Call(kTypesSql, {});
  if (!rows.ok()) return rows.status();
  std::vector<std::string> types;
  for (int row = 0; row < rows->size(); ++row) {
    types.emplace_back(rows->Bytes(row, 0));
  }
  return types;
}

absl::StatusOr<std::unique_ptr<JournalStore>> Connect(const std::string& url) {
  auto connection = Connection::Open(url);
  if (!connection.ok()) return connection.status();
  auto store = std::make_unique<Store>(*std::move(connection));
  if (absl::Status ready = store->SetUp(); !ready.ok()) return ready;
  return store;
}

}  // namespace
}  // namespace troupe::postgres

namespace troupe {

absl::StatusOr<StoreConnector> PostgresStore(std::string_view url) {
  std::string copy(url);
  if (absl::Status valid = postgres::CheckUrl(copy); !valid.ok()) return valid;
  return [url = std::move(copy)] { return postgres::Connect(url); };
}

}  // namespace troupe
