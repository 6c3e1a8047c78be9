#ifndef TROUPE_CORE_SETTLED_H_
#define TROUPE_CORE_SETTLED_H_

#include <utility>

#include "troupe/core/future.h"

namespace troupe {

// A future whose result is there already.
template <class T>
Future<T> Settled(absl::StatusOr<T> result) {
  Promise<T> promise;
  Future<T> future = promise.GetFuture();
  promise.Set(std::move(result));
  return future;
}

}  // namespace troupe

#endif  // TROUPE_CORE_SETTLED_H_
