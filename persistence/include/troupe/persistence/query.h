// Reading the journal from outside its actors.
#ifndef TROUPE_PERSISTENCE_QUERY_H_
#define TROUPE_PERSISTENCE_QUERY_H_

#include <chrono>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"
#include "troupe/persistence/journal.h"

namespace troupe {

// An event as it was stored, before any upgrade.
struct StoredEvent {
  StreamId stream;
  uint64_t sequence = 0;
  // Give it as `after` to go on from here. By id, it is the sequence number.
  uint64_t offset = 0;
  std::chrono::system_clock::time_point time;
  std::string type;     // The full name of its protobuf type.
  std::string payload;  // Serialised.
  std::string idempotency_key;

  template <class Event>
  bool Is() const {
    return type == Event::descriptor()->full_name();
  }
  template <class Event>
  absl::StatusOr<Event> As() const {
    Event event;
    if (Is<Event>() && event.ParseFromString(payload)) return event;
    return absl::InvalidArgumentError(
        "a stored " + type + " cannot be read as " +
        std::string(Event::descriptor()->full_name()));
  }
};

struct QueryOptions {
  uint64_t after = 0;  // An offset, which is itself left out.
  // A live query waits for more. Any other ends when it has caught up.
  bool live = false;
};

// Gives a query's results a page at a time, and reads only when asked.
// Destroying it ends the query.
template <class Item>
class Cursor {
 public:
  virtual ~Cursor() = default;

  // The next items, or none at the end. One call at a time. After an error it
  // may be called again, and goes on from the same place.
  virtual Future<std::vector<Item>> Next() = 0;
};

// The actors that have stored an event, in the order of their first. An empty
// `type` means all types.
std::unique_ptr<Cursor<ListedStream>> QueryIds(const Journal& journal,
                                               std::string type,
                                               QueryOptions options = {});

std::unique_ptr<Cursor<StoredEvent>> QueryEvents(const Journal& journal,
                                                 StreamId stream,
                                                 QueryOptions options = {});

// In the order of their commits, so that none is ever skipped.
std::unique_ptr<Cursor<StoredEvent>> QueryTag(const Journal& journal,
                                              std::string tag,
                                              QueryOptions options = {});

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_QUERY_H_
