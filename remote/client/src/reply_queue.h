#ifndef TROUPE_REMOTE_CLIENT_SRC_REPLY_QUEUE_H_
#define TROUPE_REMOTE_CLIENT_SRC_REPLY_QUEUE_H_

#include <deque>
#include <memory>
#include <vector>

#include "remote/client/src/backlog.h"
#include "troupe/core/poller.h"
#include "troupe/remote/internal/grpc_bytes.h"
#include "troupe/remote/internal/pieces.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::client_internal {

// A batch of answers, and the letter of each. Some letters may be empty.
struct Answered {
  remote_internal::ReceivedBytes bytes;
  remote_internal::PieceReader reply_data;  // In `bytes`.
  v1::Replies replies;
  std::vector<Letter> replied;
  google::protobuf::RepeatedPtrField<v1::CallError> errors;
  std::vector<Letter> failed;
};

// Parses answers and ends their asks, in order. A worker does that, so a batch
// wakes one thread however many actors await it. Thread-safe.
class ReplyQueue final : public RefCounted, private Runnable {
 public:
  explicit ReplyQueue(const ActorSystem& system) : system_(system.Share()) {}

  // The columns of its replies must fit each other.
  void Add(Answered answered);

 private:
  void Run() override;

  const std::shared_ptr<ActorSystem> system_;
  Mutex mutex_;
  // While there are any, it is posted or running, and holds a reference.
  std::deque<Answered> waiting_ ABSL_GUARDED_BY(mutex_);
};

Message FailureIn(const v1::CallError& error);
// Ends the ask in `letter`.
void Reply(const Letter& letter, Message reply);

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_REPLY_QUEUE_H_
