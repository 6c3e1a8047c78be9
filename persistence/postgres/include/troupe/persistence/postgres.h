#ifndef TROUPE_PERSISTENCE_POSTGRES_H_
#define TROUPE_PERSISTENCE_POSTGRES_H_

#include <string_view>

#include "absl/status/statusor.h"
#include "troupe/persistence/store.h"

namespace troupe {

// A journal in the schema "troupe" of a PostgreSQL database, which it makes if
// need be. `url` is libpq's, with its parameters, PG* variables and password
// file: postgresql://[USER[:PASSWORD]@]HOST[:PORT]/DATABASE[?sslmode=...].
// This call only checks the URL, and no error repeats it.
absl::StatusOr<StoreConnector> PostgresStore(std::string_view url);

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_POSTGRES_H_
