#ifndef TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
#define TROUPE_REMOTE_CLIENT_SRC_SESSION_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "remote/client/src/backlog.h"
#include "remote/client/src/packer.h"
#include "remote/client/src/reply_queue.h"
#include "remote/client/src/sent_letters.h"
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
          Backlog& backlog, Subscriptions& subscriptions, ReplyQueue& replies,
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
  void Take(v1::Answers& answers);
  // Takes the letter of an answered call. It is empty if it is handed back.
  Letter Claim(uint64_t call, bool try_elsewhere)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Leaves `letter` empty. False if it is a user's ask, which it leaves alone.
  bool Conclude(Letter& letter, const v1::CallError* error);
  void End(const grpc::Status& status);
  void Enter(State state);
  void ReturnLetters();

  void Write();
  // False if it has refused the letter.
  bool Pack(Letter& letter, Instant now, Packer& packer);

  const std::string address_;
  const std::unique_ptr<v1::Gateway::Stub> stub_;
  Backlog& backlog_;
  Subscriptions& subscriptions_;
  ReplyQueue& replies_;
  const std::function<void()> changed_;

  grpc::ClientContext context_;
  // The reader sets these two before it leaves kOpening.
  std::unique_ptr<Stream> stream_;
  size_t max_message_bytes_ = 0;
  std::string cause_;

  std::atomic<State> state_ = State::kOpening;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> settled_ = false;

  Mutex mutex_;
  SentLetters sent_ ABSL_GUARDED_BY(mutex_);
  std::vector<Letter> handed_back_ ABSL_GUARDED_BY(mutex_);
  bool writing_ ABSL_GUARDED_BY(mutex_) = false;
  std::thread writer_ ABSL_GUARDED_BY(mutex_);
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;

  std::thread reader_;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
