#ifndef TROUPE_NODE_SRC_GATEWAY_OUTLET_H_
#define TROUPE_NODE_SRC_GATEWAY_OUTLET_H_

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string>

#include "absl/status/statusor.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::node {

// What waits to be written to one client's stream, which is bounded however
// slowly the client reads. Thread-safe.
class Outlet : public std::enable_shared_from_this<Outlet> {
 public:
  explicit Outlet(const ActorSystem& system) : system_(system.Share()) {}

  // Announces calls. Answer or Skip ends each.
  void Expect(size_t calls);
  // `reply` may be null.
  void Answer(uint64_t call, const absl::Status& status,
              const google::protobuf::Message* reply, bool try_elsewhere);
  void Skip(size_t calls);
  // Notes that all calls up to `call` have begun. Then waits while much is
  // unwritten, and is false once it is closed.
  bool Taken(uint64_t call);
  // No more calls will come. It ends the subscriptions.
  void Finish();

  // Each gives a Future that ends when every member knows.
  Future<Done> Subscribe(const v1::SubscribeRequest& request);
  Future<Done> Unsubscribe(uint64_t subscription);

  // Waits up to `timeout` for news, and swaps it into `out`, which is cleared.
  // False if there is none, and will be no more answers.
  bool Take(Duration timeout, v1::Answers& out);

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
  void Changed() ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  const std::shared_ptr<ActorSystem> system_;

  Mutex mutex_;
  std::condition_variable_any news_;
  std::condition_variable_any room_;
  v1::Answers waiting_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  const google::protobuf::Descriptor* last_type_ ABSL_GUARDED_BY(mutex_) =
      nullptr;
  bool changed_ ABSL_GUARDED_BY(mutex_) = false;
  // While Take lingers: how many answers it waits for.
  int wanted_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t taken_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t expected_ ABSL_GUARDED_BY(mutex_) = 0;
  bool finished_ ABSL_GUARDED_BY(mutex_) = false;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<uint64_t, Subscription> subscriptions_ ABSL_GUARDED_BY(mutex_);
};

// The text of an error for a client. It is UTF-8, and fits in a gRPC header.
std::string TextForClient(const absl::Status& status);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_GATEWAY_OUTLET_H_
