#include "persistence/conformance/src/client.h"

#include <stdexcept>

#include "persistence/conformance/src/model.h"

namespace troupe::conformance {
namespace {

template <class Item, class ReadPage>
std::vector<Item> AllPages(uint64_t after, size_t size, ReadPage read_page) {
  std::vector<Item> items;
  while (true) {
    std::vector<Item> page = Must(read_page(after));
    EXPECT_LE(page.size(), size);
    if (page.empty()) return items;
    for (Item& item : page) {
      if (item.offset <= after) {
        ADD_FAILURE() << "offset " << item.offset << " follows " << after;
        return items;
      }
      after = item.offset;
      items.push_back(std::move(item));
    }
  }
}

}  // namespace

StreamId Stream(std::string id) { return {"t", std::move(id)}; }

StoreWrite Append(StreamId stream, uint64_t expected,
                  const std::vector<std::string>& events,
                  const std::vector<std::string>& tags) {
  StoreWrite write = {.stream = std::move(stream), .expected = expected};
  for (const std::string& bytes : events) write.events.push_back({bytes, tags});
  return write;
}

Client::Client(const StoreConnector& connect) {
  auto store = connect();
  if (!store.ok()) throw std::runtime_error(store.status().ToString());
  store_ = *std::move(store);
  seen_ = Must(store_->Mark());
}

Fence Client::Claim(const std::string& name) {
  return {name, Must(store_->Claim({&name, 1})).at(0)};
}

std::vector<WriteVerdict> Client::CommitAll(
    const std::vector<StoreWrite>& writes) {
  const CommitResult result = Must(store_->Commit(seen_, writes));
  EXPECT_EQ(result.verdicts.size(), writes.size());
  EXPECT_GE(result.commits, seen_.commits);
  seen_.commits = result.commits;
  return result.verdicts;
}

WriteVerdict Client::Commit(const StoreWrite& write) {
  return CommitAll({write}).at(0);
}

std::vector<StoreContent> Client::ReadAll(const std::vector<StoreRead>& reads) {
  std::vector<StoreContent> contents = Must(store_->Read(seen_, reads));
  EXPECT_EQ(contents.size(), reads.size());
  for (size_t i = 0; i < reads.size(); ++i) Complete(reads[i], contents.at(i));
  return contents;
}

void Client::Complete(const StoreRead& read, StoreContent& content) {
  auto& events = content.events;
  auto& entries = content.entries;
  while (true) {
    StoreRead rest = {.stream = read.stream};
    if (!events.empty() && events.back().sequence < content.highest) {
      rest.after = events.back().sequence;
      rest.max_events = read.max_events - events.size();
    }
    if (!entries.empty()) {
      rest.first_key = entries.back().key + '\0';
      rest.max_entries = read.max_entries - entries.size();
    }
    if (rest.max_events == 0 && rest.max_entries == 0) return;
    const StoreContent more = Must(store_->Read(seen_, {&rest, 1})).at(0);
    if (more.events.empty() && more.entries.empty()) return;
    events.insert(events.end(), more.events.begin(), more.events.end());
    entries.insert(entries.end(), more.entries.begin(), more.entries.end());
    ASSERT_LE(events.size(), read.max_events);
    ASSERT_LE(entries.size(), read.max_entries);
  }
}

StoreContent Client::Read(const StoreRead& read) {
  return std::move(ReadAll({read}).at(0));
}

std::string Client::Dump(const StreamId& stream) {
  return Show(Read({.stream = stream,
                    .snapshot_through = kMaxSequence,
                    .max_events = 100'000,
                    .max_entries = 100'000}));
}

std::vector<ListedStream> Client::Streams(uint64_t after, size_t page) {
  return AllPages<ListedStream>(after, page, [&](uint64_t offset) {
    return store_->ReadStreams(offset, page);
  });
}

std::vector<TaggedRecord> Client::Tagged(const std::string& tag, uint64_t after,
                                         size_t page) {
  return AllPages<TaggedRecord>(after, page, [&](uint64_t offset) {
    return store_->ReadTag(tag, offset, page);
  });
}

}  // namespace troupe::conformance
