#ifndef TROUPE_REMOTE_CLIENT_SRC_SUBSCRIPTIONS_H_
#define TROUPE_REMOTE_CLIENT_SRC_SUBSCRIPTIONS_H_

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <tuple>

#include "absl/container/flat_hash_map.h"
#include "remote/client/src/backlog.h"
#include "troupe/remote/internal/pieces.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::client_internal {

// What letters about subscriptions hold. Their target's path is the topic.
struct Subscribing {
  uint64_t id;
  std::string group;
};
struct Unsubscribing {
  uint64_t id;
};

// The message in the next `bytes` of `data`, or why this program cannot read
// it.
absl::StatusOr<Message> Unpack(const std::string& type_name,
                               remote_internal::PieceReader& data,
                               size_t bytes);

// A client's subscriptions, whichever node serves them. Thread-safe.
class Subscriptions : public std::enable_shared_from_this<Subscriptions> {
 public:
  explicit Subscriptions(std::shared_ptr<Backlog> backlog)
      : backlog_(std::move(backlog)) {}

  Future<Done> Add(std::string_view topic, const AnyRef& subscriber,
                   ClientSubscription options);
  Future<Done> Remove(std::string_view topic, const AnyRef& subscriber,
                      std::string_view group);

  // Queues them all, ahead of other letters, for a new session.
  void Renew();
  // Takes the news that a node has confirmed one.
  void Confirm(uint64_t id);

  void Deliver(const v1::Publication& publication);

 private:
  struct Entry {
    RefPtr<Target> topic;
    AnyRef subscriber;
    ClientSubscription options;
    std::atomic<bool> confirmed = false;
    std::atomic<bool> interrupted = false;
    std::atomic<size_t> mean_bytes = 0;  // Of the mail that waits for it.
  };
  using Key = std::tuple<std::string, std::string, AnyRef>;

  std::shared_ptr<Entry> Find(uint64_t id);

  const std::shared_ptr<Backlog> backlog_;
  Mutex mutex_;
  absl::flat_hash_map<Key, uint64_t> ids_ ABSL_GUARDED_BY(mutex_);
  std::map<uint64_t, std::shared_ptr<Entry>> entries_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_id_ ABSL_GUARDED_BY(mutex_) = 0;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_SUBSCRIPTIONS_H_
