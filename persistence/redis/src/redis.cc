#include "troupe/persistence/redis.h"

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "persistence/redis/src/connection.h"
#include "persistence/redis/src/scripts.h"
#include "persistence/src/server_store.h"

namespace troupe::redis {
namespace {

using persistence::AppendBigEndian;
using persistence::Batch;
using persistence::BatchResult;
using persistence::kSmallEventBytes;
using persistence::PageSize;
using persistence::ReadShare;
using persistence::TakeBigEndian;

constexpr std::string_view kMarkCommand[] = {"HMGET", "troupe:meta", "identity",
                                             "commits"};

std::string KeyOf(const StreamId& stream) {
  std::string key(kStreamPrefix);
  absl::StrAppend(&key, stream.type.size(), ":", stream.type, ":", stream.id);
  return key;
}

absl::StatusOr<StreamId> StreamOf(std::string_view key) {
  const size_t colon = key.find(':', kStreamPrefix.size());
  size_t length = key.size();
  if (colon != std::string_view::npos) {
    std::from_chars(&key[kStreamPrefix.size()], &key[colon], length);
  }
  if (length >= key.size() || colon + length + 2 > key.size()) {
    return absl::DataLossError("an index in Redis holds a damaged stream name");
  }
  return StreamId{std::string(key.substr(colon + 1, length)),
                  std::string(key.substr(colon + length + 2))};
}

void AskForMark(Commands& commands) {
  commands.Begin(std::size(kMarkCommand));
  for (const std::string_view word : kMarkCommand) commands.Add(word);
}

StoreMark MarkIn(const redisReply* reply) {
  const auto items = ItemsOf(reply);
  return {std::string(TextOf(items[0])), NumberOf(items[1])};
}

// For kCommitScript.
std::string NumbersOf(const Batch& batch) {
  std::string numbers;
  AppendBigEndian(numbers, batch.upsets.value_or(-1));
  for (const uint32_t count :
       {batch.fences.size(), batch.writes.size(), batch.changes.size()}) {
    AppendBigEndian(numbers, count);
  }
  for (const Fence* fence : batch.fences)
    AppendBigEndian(numbers, fence->epoch);
  for (size_t i = 0; i < batch.writes.size(); ++i) {
    AppendBigEndian(numbers, batch.fence_places[i]);
    AppendBigEndian<uint32_t>(numbers, batch.writes[i]->events.size());
    AppendBigEndian(numbers, batch.writes[i]->expected.value_or(-1));
  }
  for (const persistence::Change& change : batch.changes) {
    AppendBigEndian<uint32_t>(numbers, change.kind);
    AppendBigEndian(numbers, change.write);
    AppendBigEndian(numbers, change.sequence);
  }
  return numbers;
}

absl::StatusOr<BatchResult> ResultIn(const StoreMark& seen,
                                     const redisReply* reply) {
  const StoreMark mark = MarkIn(reply);
  if (absl::Status same = CheckMark(seen, mark); !same.ok()) return same;
  const auto items = ItemsOf(reply);
  if (items.size() == 2) return BatchResult{.stale = true};
  BatchResult result = {.commits = mark.commits, .upsets = NumberOf(items[2])};
  for (const char digit : TextOf(items[3])) {
    result.verdicts.push_back(static_cast<WriteVerdict>(digit - '0'));
  }
  result.handles.resize(result.verdicts.size());
  return result;
}

absl::Status CheckSettings(Connection& connection) {
  struct Rule {
    std::string_view setting;
    std::string_view remedy;
    bool (*safe)(std::string_view value);
  };
  static constexpr Rule kRules[] = {
      {"appendonly", "set it to yes",
       [](auto value) { return value == "yes"; }},
      {"appendfsync", "set it to always",
       [](auto value) { return value == "always"; }},
      {"no-appendfsync-on-rewrite", "set it to no",
       [](auto value) { return value == "no"; }},
      // The volatile policies evict only keys that expire, and ours never do.
      {"maxmemory-policy", "set it to noeviction",
       [](auto value) { return !value.starts_with("allkeys"); }},
      {"replicaof", "give the address of the primary",
       [](auto value) { return value.empty(); }},
      {"cluster-enabled", "use a server that is not in a Redis Cluster",
       [](auto value) { return value == "no"; }},
  };
  // All faults are named at once, so that one edit mends them.
  std::string faults;
  for (const Rule& rule : kRules) {
    const auto reply = connection.Call({"CONFIG", "GET", rule.setting});
    if (absl::IsFailedPrecondition(reply.status())) {
      return absl::FailedPreconditionError(absl::StrCat(
          "cannot see whether appendonly, appendfsync and maxmemory-policy are "
          "safe, so allow CONFIG GET: ",
          reply.status().message()));
    }
    if (!reply.ok()) return reply.status();
    const auto items = ItemsOf(reply->get());
    const std::string_view value = items.size() == 2 ? TextOf(items[1]) : "";
    if (!rule.safe(value)) {
      persistence::AddUnsafeSetting(faults, rule.setting, value, rule.remedy);
    }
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

  // Events that a read is to fetch.
  struct Page {
    size_t read;
    std::string key;
    uint64_t trimmed;
    uint64_t after;
    size_t count;
  };

  static Commands Script(const std::string& digest, size_t arguments) {
    Commands commands;
    commands.Begin(3 + arguments).Add("EVALSHA").Add(digest).Add("0");
    return commands;
  }

  void AddCommit(const StoreMark& seen, const Batch& batch,
                 Commands& commands) const;

  // Fills in all of `contents` but the events.
  absl::StatusOr<std::vector<Page>> Survey(std::span<const StoreRead> reads,
                                           std::span<StoreContent> contents);
  // Gives the reads whose events were deleted from since the survey.
  absl::StatusOr<std::vector<size_t>> Fetch(const StoreMark& seen,
                                            std::span<const Page> pages,
                                            std::span<StoreContent> contents);

  Connection connection_;
  const std::string token_ = NewStoreIdentity();
  std::optional<uint64_t> watched_;  // The count of upsets, when WATCH began.
  // The digests of the scripts.
  std::string claim_, commit_, survey_, tag_;
};

absl::Status Store::SetUp() {
  if (absl::Status safe = CheckSettings(connection_); !safe.ok()) return safe;
  const auto layout = connection_.Call(
      {"EVAL", kSetUpScript, "0", kLayout, NewStoreIdentity()});
  if (!layout.ok()) return layout.status();
  if (TextOf(layout->get()) != kLayout) {
    return persistence::UnknownLayout(connection_.name(),
                                      TextOf(layout->get()));
  }
  for (const auto& [digest, script] :
       {std::pair(&claim_, kClaimScript), std::pair(&commit_, kCommitScript),
        std::pair(&survey_, kSurveyScript), std::pair(&tag_, kTagScript)}) {
    const auto loaded = connection_.Call({"SCRIPT", "LOAD", script});
    if (!loaded.ok()) return loaded.status();
    *digest = TextOf(loaded->get());
  }
  return {};
}

absl::StatusOr<StoreMark> Store::ReadMark() {
  Commands command;
  AskForMark(command);
  const auto reply = connection_.Call(command);
  if (!reply.ok()) return reply.status();
  return MarkIn(reply->get());
}

absl::StatusOr<std::vector<uint64_t>> Store::Claim(
    std::span<const std::string> fences) {
  Commands command = Script(claim_, fences.size());
  for (const std::string& name : fences) command.Add(name);
  const auto reply = connection_.Call(command);
  if (!reply.ok()) return reply.status();
  std::vector<uint64_t> epochs;
  for (const redisReply* epoch : ItemsOf(reply->get())) {
    epochs.push_back(NumberOf(epoch));
  }
  return epochs;
}

void Store::AddCommit(const StoreMark& seen, const Batch& batch,
                      Commands& commands) const {
  size_t words = 4 + batch.fences.size() + 2 * batch.changes.size();
  for (const StoreWrite* write : batch.writes) {
    words += 1 + write->events.size();
  }
  commands.Begin(3 + words).Add("EVALSHA").Add(commit_).Add("0");
  commands.Add(seen.identity).Add(seen.commits);
  commands.Add(NumbersOf(batch)).Add(token_);
  for (const Fence* fence : batch.fences) commands.Add(fence->name);
  for (const StoreWrite* write : batch.writes) {
    commands.Add(KeyOf(write->stream));
  }
  for (const StoreWrite* write : batch.writes) {
    for (const auto& event : write->events) commands.Add(event.bytes);
  }
  for (const auto& change : batch.changes) {
    commands.Add(change.key).Add(change.bytes);
  }
}

// Sequels are plain commands, which cost a fraction of what they would in Lua.
// An upset or a flush since the last commit makes WATCH cancel them.
absl::StatusOr<BatchResult> Store::Send(const StoreMark& seen,
                                        const Batch& batch) {
  const bool has_sequels = !batch.sequels.empty();
  if (has_sequels && watched_ != batch.upsets)
    return BatchResult{.stale = true};
  Commands commands;
  if (has_sequels) commands.Begin(1).Add("MULTI");
  AddCommit(seen, batch, commands);
  // Redis parses and queues each piece while the next is being made.
  constexpr size_t kSequelsInPiece = 128;
  size_t added = 0;
  for (const Batch::Sequel& sequel : batch.sequels) {
    if (++added % kSequelsInPiece == 0) {
      const absl::Status sent = connection_.Send(std::exchange(commands, {}));
      if (!sent.ok()) return sent;
    }
    const StoreWrite& write = *sequel.write;
    commands.Begin(2 + write.events.size())
        .Add("RPUSH")
        .Add(KeyOf(write.stream));
    for (const auto& event : write.events) commands.Add(event.bytes);
  }
  if (has_sequels) commands.Begin(1).Add("EXEC");
  commands.Begin(1).Add("UNWATCH");
  commands.Begin(2).Add("WATCH").Add("troupe:upsets");
  commands.Begin(2).Add("GET").Add("troupe:upsets");
  if (absl::Status sent = connection_.Send(commands); !sent.ok()) return sent;

  watched_.reset();
  const auto reply =
      connection_.ReceiveLast(has_sequels ? batch.sequels.size() + 3 : 1);
  if (absl::IsUnavailable(reply.status())) return reply.status();
  const auto upsets = connection_.ReceiveLast(3);
  if (!reply.ok()) return reply.status();
  if (!upsets.ok()) return upsets.status();
  if ((*upsets)->type != REDIS_REPLY_NIL) watched_ = NumberOf(upsets->get());

  if (!has_sequels) return ResultIn(seen, reply->get());
  const auto replies = ItemsOf(reply->get());
  if (replies.empty()) return BatchResult{.stale = true};
  for (const redisReply* one : replies) {
    if (one->type != REDIS_REPLY_ERROR) continue;
    return absl::UnavailableError(connection_.name() + ": " +
                                  std::string(TextOf(one)));
  }
  return ResultIn(seen, replies[0]);
}

absl::StatusOr<std::vector<StoreContent>> Store::Read(
    const StoreMark& seen, std::span<const StoreRead> reads) {
  std::vector<StoreContent> contents(reads.size());
  const auto pages = Survey(reads, contents);
  if (!pages.ok()) return pages.status();
  auto stale = Fetch(seen, *pages, contents);
  if (!stale.ok()) return stale.status();
  for (const size_t read : *stale) {
    auto again = Read(seen, reads.subspan(read, 1));
    if (!again.ok()) return again.status();
    contents[read] = std::move(again->front());
  }
  return contents;
}

absl::StatusOr<std::vector<Store::Page>> Store::Survey(
    std::span<const StoreRead> reads, std::span<StoreContent> contents) {
  const size_t share = ReadShare(reads.size());
  Commands command = Script(survey_, 1 + 4 * reads.size());
  command.Add(share);
  for (const StoreRead& read : reads) {
    command.Add(KeyOf(read.stream)).Add(read.snapshot_through);
    command.Add(read.first_key).Add(PageSize(read.max_entries));
  }
  const auto reply = connection_.Call(command);
  if (!reply.ok()) return reply.status();

  std::vector<Page> pages;
  for (size_t i = 0; i < reads.size(); ++i) {
    const auto items = ItemsOf(ItemsOf(reply->get())[i]);
    StoreContent& content = contents[i];
    content.highest = NumberOf(items[0]);
    const uint64_t trimmed = NumberOf(items[1]);
    uint64_t after = std::max(reads[i].after, trimmed);
    if (std::string_view snapshot = TextOf(items[3]); !snapshot.empty()) {
      const auto sequence = TakeBigEndian<uint64_t>(snapshot);
      content.snapshot = {sequence, std::string(snapshot)};
      after = std::max(after, sequence);
    }
    for (size_t item = 4; item < items.size(); item += 2) {
      content.entries.push_back({std::string(TextOf(items[item])),
                                 std::string(TextOf(items[item + 1]))});
    }
    if (after >= content.highest || reads[i].max_events == 0) continue;
    const size_t largest = std::max(NumberOf(items[2]), kSmallEventBytes);
    pages.push_back({i, KeyOf(reads[i].stream), trimmed, after,
                     std::min({PageSize(reads[i].max_events),
                               content.highest - after, share / largest + 1})});
  }
  return pages;
}

// Events never change, and only a deletion moves them in their list. The
// checks come last, so they cover the survey and the fetch. MULTI would do,
// but a server that is out of memory refuses it.
absl::StatusOr<std::vector<size_t>> Store::Fetch(
    const StoreMark& seen, std::span<const Page> pages,
    std::span<StoreContent> contents) {
  Commands commands;
  for (const Page& page : pages) {
    const uint64_t first = page.after - page.trimmed;
    commands.Begin(4).Add("LRANGE").Add(page.key);
    commands.Add(first).Add(first + page.count - 1);
  }
  // One more field, since the command needs at least one.
  commands.Begin(3 + pages.size()).Add("HMGET").Add("troupe:trimmed");
  for (const Page& page : pages) commands.Add(page.key);
  commands.Add("");
  AskForMark(commands);
  if (absl::Status sent = connection_.Send(commands); !sent.ok()) return sent;

  for (const Page& page : pages) {
    const auto reply = connection_.Receive();
    if (!reply.ok()) return reply.status();
    std::vector<StoreRecord>& events = contents[page.read].events;
    events.reserve(page.count);
    uint64_t sequence = page.after;
    for (const redisReply* event : ItemsOf(reply->get())) {
      events.push_back({++sequence, std::string(TextOf(event))});
    }
  }
  const auto trimmed = connection_.Receive();
  if (!trimmed.ok()) return trimmed.status();
  const auto mark = connection_.Receive();
  if (!mark.ok()) return mark.status();
  if (absl::Status same = CheckMark(seen, MarkIn(mark->get())); !same.ok()) {
    return same;
  }
  std::vector<size_t> stale;
  for (size_t i = 0; i < pages.size(); ++i) {
    if (NumberOf(ItemsOf(trimmed->get())[i]) != pages[i].trimmed) {
      stale.push_back(pages[i].read);
    }
  }
  return stale;
}

absl::StatusOr<std::vector<ListedStream>> Store::ReadStreams(uint64_t after,
                                                             size_t limit) {
  std::vector<ListedStream> streams;
  if (limit == 0) return streams;
  Commands command;
  command.Begin(4).Add("LRANGE").Add("troupe:streams").Add(after);
  command.Add(std::min(after + PageSize(limit) - 1, kMaxSequence));
  const auto reply = connection_.Call(command);
  if (!reply.ok()) return reply.status();
  for (const redisReply* key : ItemsOf(reply->get())) {
    auto stream = StreamOf(TextOf(key));
    if (!stream.ok()) return stream.status();
    streams.push_back({++after, *std::move(stream)});
  }
  return streams;
}

absl::StatusOr<std::vector<TaggedRecord>> Store::ReadTag(std::string_view tag,
                                                         uint64_t after,
                                                         size_t limit) {
  Commands command = Script(tag_, 4);
  command.Add(tag).Add(after).Add(PageSize(limit)).Add(ReadShare(1));
  const auto reply = connection_.Call(command);
  if (!reply.ok()) return reply.status();
  std::vector<TaggedRecord> records;
  for (const redisReply* record : ItemsOf(reply->get())) {
    const auto items = ItemsOf(record);
    std::string_view place = TextOf(items[1]);
    const auto sequence = TakeBigEndian<uint64_t>(place);
    auto stream = StreamOf(place);
    if (!stream.ok()) return stream.status();
    records.push_back({NumberOf(items[0]),
                       *std::move(stream),
                       {sequence, std::string(TextOf(items[2]))}});
  }
  return records;
}

absl::StatusOr<std::vector<std::string>> Store::ReadTypes() {
  const auto reply = connection_.Call({"SMEMBERS", "troupe:types"});
  if (!reply.ok()) return reply.status();
  std::vector<std::string> types;
  for (const redisReply* type : ItemsOf(reply->get())) {
    types.emplace_back(TextOf(type));
  }
  std::sort(types.begin(), types.end());
  return types;
}

absl::StatusOr<std::unique_ptr<JournalStore>> Connect(const Address& address) {
  auto connection = Connection::Open(address);
  if (!connection.ok()) return connection.status();
  auto store = std::make_unique<Store>(*std::move(connection));
  if (absl::Status ready = store->SetUp(); !ready.ok()) return ready;
  return store;
}

}  // namespace
}  // namespace troupe::redis

namespace troupe {

absl::StatusOr<StoreConnector> RedisStore(std::string_view url) {
  auto address = redis::Address::Parse(url);
  if (!address.ok()) return address.status();
  return [address = *std::move(address)] { return redis::Connect(address); };
}

}  // namespace troupe
