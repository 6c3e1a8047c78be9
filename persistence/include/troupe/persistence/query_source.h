// A journal's queries as streams. Link troupe::streams as well. Each run makes
// its own query, which reads a page only when there is demand.
#ifndef TROUPE_PERSISTENCE_QUERY_SOURCE_H_
#define TROUPE_PERSISTENCE_QUERY_SOURCE_H_

#include <memory>
#include <string>
#include <utility>

#include "troupe/persistence/query.h"
#include "troupe/streams/sources.h"

namespace troupe::streams {
namespace internal {

// `query()` gives a Cursor.
template <class Query>
auto FromQuery(Query query) {
  return Defer([query](const Context&) {
    return GeneratePages(
        [cursor = std::shared_ptr(query())] { return cursor->Next(); });
  });
}

}  // namespace internal

// As QueryIds.
inline Source<ListedStream> JournalIds(const Journal& journal, std::string type,
                                       QueryOptions options = {}) {
  return internal::FromQuery([=] { return QueryIds(journal, type, options); });
}

// As QueryEvents.
inline Source<StoredEvent> EventsById(const Journal& journal, StreamId stream,
                                      QueryOptions options = {}) {
  return internal::FromQuery(
      [=] { return QueryEvents(journal, stream, options); });
}

// As QueryTag.
inline Source<StoredEvent> EventsByTag(const Journal& journal, std::string tag,
                                       QueryOptions options = {}) {
  return internal::FromQuery([=] { return QueryTag(journal, tag, options); });
}

}  // namespace troupe::streams

#endif  // TROUPE_PERSISTENCE_QUERY_SOURCE_H_
