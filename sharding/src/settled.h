#ifndef TROUPE_SHARDING_SRC_SETTLED_H_
#define TROUPE_SHARDING_SRC_SETTLED_H_

#include <utility>

#include "troupe/core/future.h"

namespace troupe::sharding {

// A Future whose result is known already.
template <class T>
Future<T> Settled(absl::StatusOr<T> result) {
  Promise<T> promise;
  Future<T> future = promise.GetFuture();
  promise.Set(std::move(result));
  return future;
}

}  // namespace troupe::sharding

#endif  // TROUPE_SHARDING_SRC_SETTLED_H_
