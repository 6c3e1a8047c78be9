#ifndef TROUPE_NODE_SRC_GATEWAY_OUTLET_H_
#define TROUPE_NODE_SRC_GATEWAY_OUTLET_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "node/src/gateway/node_gateway.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/remote/internal/pieces.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {

// What waits to be written to one client's stream, which is bounded however
// slowly the client reads. Thread-safe, and nothing in it blocks.
class Outlet : public std::enable_shared_from_this<Outlet> {
 public:
  enum class Taken {
    kNews,
    kNothing,  // The writer is woken when there is more.
    kOver,     // There will be no more answers.
  };

  struct News {
    v1::Answers answers;
    remote_internal::PieceWriter reply_data;  // That field of it.
  };

  // `gateway` must live until Close(). `wake` is called on any thread, and then
  // not again until Take has found nothing.
  Outlet(const NodeGateway& gateway, std::function<void()> wake)
      : gateway_(gateway),
        system_(gateway.system().Share()),
        wake_(std::move(wake)) {}

  // Announces calls. Reply, Fail or Begun ends each.
  void Expect(size_t calls);
  void Reply(uint64_t call, const google::protobuf::Message& reply);
  void Fail(uint64_t call, const absl::Status& status);
  // Notes that all calls up to `call` have begun, and that `told` of them need
  // no answer.
  void Begun(uint64_t call, size_t told);
  // Makes Take give news at once, though it may be empty.
  void Nudge();

  // Count the calls about subscriptions, which may wait long for a member. Each
  // ends before it is answered.
  void BeginChange();
  void EndChange();

  // If much is unwritten or many changes wait, no more calls are to be read
  // until TryUnpause.
  bool PauseIfFull();
  bool TryUnpause();

  // No more calls will come. It ends the subscriptions.
  void Finish();

  // Each gives a Future that ends when every member knows.
  Future<Done> Subscribe(const v1::SubscribeRequest& request);
  Future<Done> Unsubscribe(uint64_t subscription);

  // Moves the news, if any, to `out`. While many calls are under
  // way, a few answers wait for more, for a millisecond or two.
  Taken Take(News& out);

  // Ends the subscriptions, and discards whatever comes later.
  void Close();

 private:
  class Feed;
  struct Subscription {
    std::string topic;
    std::string group;
    AnyRef feed;
  };

  // False if there is no room.
  bool Publish(v1::Publication& publication);
  Future<Done> End(const Subscription& subscription) const;
  void EndAll();
  // True if the caller must wake the writer, once it has unlocked.
  [[nodiscard]] bool Changed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Full() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  bool Ripe() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddReply(uint64_t call, const google::protobuf::Message& reply)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  void AddError(uint64_t call, const absl::Status& status)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const NodeGateway& gateway_;
  const std::shared_ptr<ActorSystem> system_;
  const std::function<void()> wake_;

  Mutex mutex_;
  v1::Answers waiting_ ABSL_GUARDED_BY(mutex_);
  remote_internal::PieceWriter reply_data_ ABSL_GUARDED_BY(mutex_);
  size_t answers_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // Those that `waiting_` names.
  std::vector<const google::protobuf::Descriptor*> types_
      ABSL_GUARDED_BY(mutex_);
  bool changed_ ABSL_GUARDED_BY(mutex_) = false;
  bool urgent_ ABSL_GUARDED_BY(mutex_) = false;
  // While answers linger: how many are wanted, and what ends the wait.
  size_t wanted_ ABSL_GUARDED_BY(mutex_) = 0;
  Timer linger_ ABSL_GUARDED_BY(mutex_);
  bool attended_ ABSL_GUARDED_BY(mutex_) = false;
  bool paused_ ABSL_GUARDED_BY(mutex_) = false;
  uint64_t taken_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t changes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t expected_ ABSL_GUARDED_BY(mutex_) = 0;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<uint64_t, Subscription> subscriptions_ ABSL_GUARDED_BY(mutex_);
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_OUTLET_H_
