// What the calls of the gateway's gRPC service have in common.
#ifndef TROUPE_NODE_SRC_GATEWAY_GRPC_CALL_H_
#define TROUPE_NODE_SRC_GATEWAY_GRPC_CALL_H_

#include <atomic>
#include <condition_variable>
#include <functional>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "node/src/gateway/node_gateway.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::node {

// Also puts the outcome into the call's trailers.
inline grpc::Status ToGrpc(grpc::ServerContext& context,
                           const absl::Status& status) {
  if (OutcomeOf(status) != Outcome::kAnswered)
    context.AddTrailingMetadata(kOutcomeHeader, OutcomeName(OutcomeOf(status)));
  return {static_cast<grpc::StatusCode>(status.code()), TextForClient(status)};
}

// Bounds the streams of clients. Thread-safe.
class StreamCount {
 public:
  struct Exit {
    void operator()(StreamCount* streams) const { --streams->count_; }
  };
  using Place = std::unique_ptr<StreamCount, Exit>;

  absl::StatusOr<Place> Enter() {
    Place place(this);
    if (++count_ <= kMost) return place;
    return NotDelivered(
        absl::StatusCode::kResourceExhausted,
        absl::StrCat("this node serves ", kMost, " streams of clients"));
  }

 private:
  static constexpr int kMost = 512;
  std::atomic<int> count_ = 0;  // Only a count: it orders nothing.
};

// Counts the AsyncCalls that exist. A server that has shut down does not wait
// for them, and an operation on a queue that has shut down aborts. Thread-safe.
class LiveCalls {
 public:
  struct Exit {
    void operator()(LiveCalls* live) const {
      Lock lock(live->mutex_);
      if (--live->count_ == 0) live->none_.notify_all();
    }
  };
  using Place = std::unique_ptr<LiveCalls, Exit>;

  Place Enter() {
    Lock lock(mutex_);
    ++count_;
    return Place(this);
  }
  void AwaitNone() {
    Lock lock(mutex_);
    while (count_ > 0) none_.wait(mutex_);
  }

 private:
  Mutex mutex_;
  std::condition_variable_any none_;
  size_t count_ ABSL_GUARDED_BY(mutex_) = 0;
};

// The workers serve these as they poll, so a message crosses no thread.
using AsyncMethods =
    v1::Gateway::WithAsyncMethod_Ask<v1::Gateway::WithAsyncMethod_Tell<
        v1::Gateway::WithRawMethod_Session<v1::Gateway::Service>>>;

// All of it outlives every AsyncCall, since stopping waits for `live`.
struct Serving {
  AsyncMethods& methods;
  grpc::ServerCompletionQueue& queue;
  NodeGateway& gateway;
  StreamCount& streams;
  LiveCalls& live;
};

// A call of one of the AsyncMethods. It lives until it has ended or been
// cancelled, and its operations have. Whatever may take long, such as a timer
// or an ask, must hold it only weakly.
class AsyncCall : public std::enable_shared_from_this<AsyncCall> {
 public:
  explicit AsyncCall(const Serving& serving) : serving_(serving) {}
  virtual ~AsyncCall() = default;

  // Waits for the next call of its method.
  void Await() {
    Tag* const ended = Then([](bool) {});
    context_.AsyncNotifyWhenDone(ended);
    Request(Then([this, ended](bool accepted) {
      // gRPC says nothing more of a call that never began.
      accepted ? OnAccepted() : delete ended;
    }));
  }

 protected:
  using Tag = std::function<void(bool ok)>;

  virtual void Request(Tag* tag) = 0;
  // It must make another object Await.
  virtual void OnAccepted() = 0;

  // The tag for one operation.
  template <class Next>
  Tag* Then(Next next) {
    Tag* const tag = new Tag;
    *tag = [tag, self = shared_from_this(), next](bool ok) {
      delete tag;
      next(ok);
    };
    return tag;
  }

  template <class Self>
  std::weak_ptr<Self> Weak() {
    return std::static_pointer_cast<Self>(shared_from_this());
  }

  const Serving& serving() const { return serving_; }
  ActorSystem& system() const { return serving_.gateway.system(); }
  grpc::ServerContext& context() { return context_; }

 private:
  const Serving serving_;
  const LiveCalls::Place counted_ = serving_.live.Enter();
  grpc::ServerContext context_;
};

// Runs one step of a call on a worker, after the actors that are ready there.
class Step final : private Runnable {
 public:
  explicit Step(std::function<void()> run) : run_(std::move(run)) {}

  // Not again before it runs. It keeps `call` until it has.
  void Post(const ActorSystem& system, std::shared_ptr<AsyncCall> call) {
    call_ = std::move(call);
    system.Post(this);
  }

 private:
  void Run() override {
    const std::shared_ptr<AsyncCall> call = std::move(call_);
    run_();
  }

  const std::function<void()> run_;
  std::shared_ptr<AsyncCall> call_;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_GRPC_CALL_H_
