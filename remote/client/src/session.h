#ifndef TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
#define TROUPE_REMOTE_CLIENT_SRC_SESSION_H_

#include <atomic>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "remote/client/src/backlog.h"
#include "remote/client/src/subscriptions.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::client_internal {

// One stream to one node, with a thread that reads and one that writes. One
// other thread calls its methods.
class Session {
 public:
  enum class State {
    kOpening,
    kReady,
    kUnready,  // It takes calls, and another node would be better.
    kClosing,  // It takes no more.
    kEnded,    // Each of its letters is answered, or back in the backlog.
  };

  // Connects. `changed` is called from its threads when state() changes.
  Session(std::string address, std::shared_ptr<grpc::Channel> channel,
          Backlog& backlog, Subscriptions& subscriptions,
          std::function<void()> changed);
  // Breaks the stream, unless it has ended.
  ~Session();

  const std::string& address() const { return address_; }
  State state() const { return state_; }
  bool retired() const { return retired_; }
  // Once it has ended.
  const std::string& cause() const { return cause_; }

  // Begins to send the backlog. Call it once, after kOpening.
  void Use();
  // Sends no more. The stream ends when the node has answered.
  void Retire();
  // After Retire. Once the node has seen all that was sent, puts what it has
  // handed back into the backlog, ignores its publications, and returns true.
  bool Settle();

 private:
  using Stream = grpc::ClientReaderWriterInterface<v1::Calls, v1::Answers>;

  void Read();
  void Take(const v1::Answers& answers);
  void Answer(Letter letter, const v1::Answer& answer, const std::string& type);
  void End(const grpc::Status& status);
  void Enter(State state);
  void ReturnLetters();

  void Write();
  // False if it has refused the letter.
  bool Pack(Letter& letter, Instant now, const MessageType*& last_type,
            v1::Calls& calls);

  const std::string address_;
  const std::unique_ptr<v1::Gateway::Stub> stub_;
  Backlog& backlog_;
  Subscriptions& subscriptions_;
  const std::function<void()> changed_;

  grpc::ClientContext context_;
  // The reader sets these two before it leaves kOpening.
  std::unique_ptr<Stream> stream_;
  size_t max_message_bytes_ = 0;
  std::string cause_;
  std::vector<Letter> answered_;  // The reader's scratch space.

  std::atomic<State> state_ = State::kOpening;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> settled_ = false;

  Mutex mutex_;
  // By the numbers of their calls. An ask stays until its answer, and a tell
  // until the node has taken it.
  absl::flat_hash_map<uint64_t, Letter> sent_ ABSL_GUARDED_BY(mutex_);
  std::deque<uint64_t> tells_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_sent_ ABSL_GUARDED_BY(mutex_) = 0;
  uint64_t last_taken_ ABSL_GUARDED_BY(mutex_) = 0;
  std::vector<Letter> handed_back_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_ ABSL_GUARDED_BY(mutex_);
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread reader_;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
