#ifndef TROUPE_PERSISTENCE_REDIS_H_
#define TROUPE_PERSISTENCE_REDIS_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "troupe/persistence/store.h"

namespace troupe {

// A journal in one Redis server, of release 6.2 or later, under keys that start
// with "troupe:". `url` is redis://[[USER]:PASSWORD@]HOST[:PORT][/DATABASE].
// This call only checks the URL, and no error repeats it.
absl::StatusOr<StoreConnector> RedisStore(std::string_view url);

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_REDIS_H_
