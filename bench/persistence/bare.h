#ifndef TROUPE_BENCH_PERSISTENCE_BARE_H_
#define TROUPE_BENCH_PERSISTENCE_BARE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "tests/system/harness/store_server.h"

namespace troupe::bench {

// The least that a store can do to keep events by entity, through its own
// client library and with syncing on: no fence, no check and no actor. Errors
// are thrown.
class BareStore {
 public:
  static std::unique_ptr<BareStore> Open(test::StoreKind kind,
                                         const std::string& url);
  virtual ~BareStore() = default;

  // In one commit, gives each of `streams` streams from `first_stream` on the
  // `events` events that follow `after`.
  virtual void Append(int first_stream, int streams, int after, int events) = 0;

  // Fetches up to `limit` events that follow `after`, and gives their bytes.
  virtual size_t Read(int stream, int after, int limit) = 0;
};

// About the size of a stored deposit.
inline constexpr size_t kBareEventBytes = 56;

}  // namespace troupe::bench

#endif  // TROUPE_BENCH_PERSISTENCE_BARE_H_
