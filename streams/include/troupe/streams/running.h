#ifndef TROUPE_STREAMS_RUNNING_H_
#define TROUPE_STREAMS_RUNNING_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/future.h"
#include "troupe/core/spawner.h"
#include "troupe/streams/options.h"

namespace troupe::streams {

template <class T>
class Source;

namespace internal {
class Launch;
}  // namespace internal

// Cancels a running stream. Copyable and thread-safe; dropping it cancels
// nothing.
class Handle {
 public:
  // Stops every stage. The result is then Cancelled, unless it had come.
  void Cancel() const;

 protected:
  // The result is the first element of `root`.
  Handle(Spawner& parent, const Source<Message>& root, RunOptions options);

  troupe::internal::AnyFuture TakeResult() const;

 private:
  std::shared_ptr<internal::Launch> launch_;
};

// A stream that has been started. Take its result once: it comes when all the
// stream's stages have been destroyed. A failure that nobody takes is logged.
template <class R>
class Running : public Handle {
 public:
  Future<R> Result() const { return Future<R>(TakeResult()); }

  // Blocks the calling thread. In a handler, use co_await.
  absl::StatusOr<R> Wait() const { return Result().Wait(); }
  auto operator co_await() const { return Result().operator co_await(); }

 private:
  template <class>
  friend class Source;

  Running(Spawner& parent, const Source<Message>& root, RunOptions options)
      : Handle(parent, root, std::move(options)) {}
};

}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_RUNNING_H_
