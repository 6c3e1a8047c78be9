#include "troupe/persistence/query.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "persistence/src/engine.h"
#include "persistence/src/record.h"
#include "troupe/v1/journal.pb.h"

namespace troupe {
namespace {

using persistence::Engine;

constexpr size_t kPageItems = 1024;
// Other nodes write too, so a live query can only look again.
constexpr Duration kPollInterval = std::chrono::milliseconds(50);

template <class Item>
struct Page {
  std::vector<Item> items;
  // The last offset that was read, whether or not it gave an item.
  uint64_t last = 0;
  // What stands in the way of reading further.
  absl::Status error;
};

template <class Item>
using PageReader =
    std::function<absl::StatusOr<Page<Item>>(JournalStore&, uint64_t after)>;

template <class Item>
class PagedCursor final : public Cursor<Item> {
 public:
  PagedCursor(const Journal& journal, QueryOptions options,
              PageReader<Item> read)
      : position_(std::make_shared<Position>()) {
    position_->engine = journal.engine();
    position_->options = options;
    position_->read = std::move(read);
  }
  ~PagedCursor() override { position_->abandoned = true; }

  Future<std::vector<Item>> Next() override {
    Promise<std::vector<Item>> promise;
    Future<std::vector<Item>> items = promise.GetFuture();
    Fetch(position_, std::move(promise));
    return items;
  }

 private:
  struct Position {
    std::shared_ptr<Engine> engine;
    QueryOptions options;
    PageReader<Item> read;
    std::atomic<bool> abandoned = false;
  };

  static void Fetch(const std::shared_ptr<Position>& at,
                    Promise<std::vector<Item>> promise) {
    if (at->abandoned) return;
    at->engine
        ->template Query<Page<Item>>([at](JournalStore& store) {
          return at->read(store, std::min(at->options.after, kMaxSequence));
        })
        .Then([at, promise = std::move(promise)](
                  absl::StatusOr<Page<Item>> page) mutable {
          if (!page.ok()) return promise.Set(page.status());
          Deliver(at, *std::move(page), std::move(promise));
        });
  }

  static void Deliver(const std::shared_ptr<Position>& at, Page<Item> page,
                      Promise<std::vector<Item>> promise) {
    if (page.last != 0) at->options.after = page.last;
    if (!page.items.empty()) return promise.Set(std::move(page.items));
    if (!page.error.ok()) return promise.Set(page.error);
    if (page.last != 0) return Fetch(at, std::move(promise));
    if (!at->options.live) return promise.Set(std::vector<Item>());
    at->engine->system().After(kPollInterval,
                               [at, promise = std::move(promise)]() mutable {
                                 Fetch(at, std::move(promise));
                               });
  }

  const std::shared_ptr<Position> position_;
};

// False, with the page's error set, if the record cannot be read.
bool AddEvent(const StreamId& stream, const StoreRecord& stored,
              uint64_t offset, Page<StoredEvent>& page) {
  v1::EventRecord record;
  const absl::Status opened =
      persistence::Sealer(stream).OpenEvent(stored, record);
  if (!opened.ok()) {
    page.error = persistence::Within(persistence::NameOf(stream), opened);
    return false;
  }
  page.last = offset;
  page.items.push_back(
      {.stream = stream,
       .sequence = stored.sequence,
       .offset = offset,
       .time = std::chrono::system_clock::time_point(
           std::chrono::microseconds(record.unix_micros())),
       .type = std::move(*record.mutable_type()),
       .payload = std::move(*record.mutable_payload()),
       .idempotency_key = std::move(*record.mutable_idempotency_key())});
  return true;
}

// Retention deletes only from the front, and never the last event. Any other
// gap is damage.
absl::StatusOr<Page<StoredEvent>> ReadEvents(JournalStore& store,
                                             const StreamId& stream,
                                             uint64_t after) {
  const StoreRead reads[] = {
      {.stream = stream, .after = after, .max_events = kPageItems},
      {.stream = stream, .max_events = 1}};
  const auto contents = store.Read({}, reads);
  if (!contents.ok()) return contents.status();
  const StoreContent& content = contents->front();
  const std::vector<StoreRecord>& oldest = contents->back().events;
  uint64_t next = std::max(after + 1, oldest.empty() ? 0 : oldest[0].sequence);
  Page<StoredEvent> page;
  for (const StoreRecord& event : content.events) {
    if (event.sequence > next) break;
    if (!AddEvent(stream, event, event.sequence, page)) return page;
    next = event.sequence + 1;
  }
  if (page.items.empty() && next <= content.highest) {
    page.error = absl::DataLossError(absl::StrCat(
        persistence::NameOf(stream), ": event ", next, " is missing"));
  }
  return page;
}

}  // namespace

std::unique_ptr<Cursor<ListedStream>> QueryIds(const Journal& journal,
                                               std::string type,
                                               QueryOptions options) {
  return std::make_unique<PagedCursor<ListedStream>>(
      journal, options,
      [type = std::move(type)](JournalStore& store, uint64_t after)
          -> absl::StatusOr<Page<ListedStream>> {
        auto streams = store.ReadStreams(after, kPageItems);
        if (!streams.ok()) return streams.status();
        Page<ListedStream> page;
        for (ListedStream& listed : *streams) {
          page.last = listed.offset;
          const std::string& its_type = listed.stream.type;
          if (!its_type.starts_with(persistence::kOwnTypePrefix) &&
              (type.empty() || its_type == type)) {
            page.items.push_back(std::move(listed));
          }
        }
        return page;
      });
}

std::unique_ptr<Cursor<StoredEvent>> QueryEvents(const Journal& journal,
                                                 StreamId stream,
                                                 QueryOptions options) {
  return std::make_unique<PagedCursor<StoredEvent>>(
      journal, options,
      [stream = std::move(stream)](JournalStore& store, uint64_t after) {
        return ReadEvents(store, stream, after);
      });
}

std::unique_ptr<Cursor<StoredEvent>> QueryTag(const Journal& journal,
                                              std::string tag,
                                              QueryOptions options) {
  return std::make_unique<PagedCursor<StoredEvent>>(
      journal, options,
      [tag = std::move(tag)](JournalStore& store, uint64_t after)
          -> absl::StatusOr<Page<StoredEvent>> {
        const auto records = store.ReadTag(tag, after, kPageItems);
        if (!records.ok()) return records.status();
        Page<StoredEvent> page;
        for (const TaggedRecord& tagged : *records) {
          if (!AddEvent(tagged.stream, tagged.event, tagged.offset, page))
            break;
        }
        return page;
      });
}

}  // namespace troupe
