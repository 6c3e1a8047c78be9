#ifndef TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
#define TROUPE_REMOTE_CLIENT_SRC_SESSION_H_

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/synchronization/notification.h"
#include "grpcpp/generic/generic_stub.h"
#include "remote/client/src/backlog.h"
#include "remote/client/src/packer.h"
#include "remote/client/src/reply_queue.h"
#include "remote/client/src/sent_letters.h"
#include "remote/client/src/subscriptions.h"
#include "remote/src/queue_poller.h"
#include "troupe/v1/gateway.pb.h"

namespace troupe::client_internal {

// What the sessions of one client share. It outlives them.
struct SessionParts {
  Backlog& backlog;
  Subscriptions& subscriptions;
  ReplyQueue& replies;
  grpc::CompletionQueue& queue;
  remote_internal::QueuePoller& poller;  // Of `queue`.
  // Called as it polls, when a session's state changes.
  std::function<void()> changed;
};

// One stream to one node. Whoever polls reads it, and the backlog's taker
// writes it. One other thread calls its methods.
class Session {
 public:
  enum class State {
    kOpening,
    kReady,
    kUnready,  // It takes calls, and another node would be better.
    kClosing,  // It takes no more.
    kEnded,    // Each of its letters is answered, or back in the backlog.
  };

  // Begins to connect.
  Session(std::string address, std::shared_ptr<grpc::Channel> channel,
          const SessionParts& parts);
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
  using Tag = remote_internal::Tag;
  enum class Writer { kIdle, kBusy, kDone };

  void Read() { stream_->Read(&incoming_, &read_); }
  void OnRead(bool read);
  // False if it is malformed.
  bool Take(remote_internal::ReceivedBytes bytes);
  // Takes the letter of an answered call. It is empty if it is handed back.
  Letter Claim(uint64_t call, bool try_elsewhere)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Leaves `letter` empty. False if it is a user's ask, which it leaves alone.
  bool Conclude(Letter& letter, const v1::CallError* error);
  void End();
  void Enter(State state);
  void ReturnLetters();

  void Write();
  // Packs the next batch, if there is one. False if there never will be.
  bool PackBatch();
  void EndWrite(Writer next);
  // False if it has refused the letter.
  bool Pack(Letter& letter, Instant now);

  const std::string address_;
  const SessionParts& parts_;
  Backlog& backlog_ = parts_.backlog;

  grpc::ClientContext context_;
  const std::unique_ptr<grpc::GenericClientAsyncReaderWriter> stream_;
  grpc::ByteBuffer incoming_;
  grpc::Status status_;
  size_t max_message_bytes_ = 0;  // Set before it leaves kOpening.
  std::string cause_;

  // For the taker.
  Packer packer_;
  std::vector<Letter> batch_;

  std::atomic<State> state_ = State::kOpening;
  std::atomic<bool> retired_ = false;
  std::atomic<bool> settled_ = false;

  Mutex mutex_;
  SentLetters sent_ ABSL_GUARDED_BY(mutex_);
  std::vector<Letter> handed_back_ ABSL_GUARDED_BY(mutex_);
  Writer writer_ ABSL_GUARDED_BY(mutex_) = Writer::kIdle;
  // No read is left. It finishes once no write is either.
  bool ending_ ABSL_GUARDED_BY(mutex_) = false;

  Backlog::Taker taker_ = [this] { Write(); };
  Tag started_ = [this](bool ok) { ok ? Read() : OnRead(false); };
  Tag read_ = [this](bool ok) { OnRead(ok); };
  Tag written_ = [this](bool ok) {
    EndWrite(ok ? Writer::kIdle : Writer::kDone);
    backlog_.Wake();
  };
  Tag writes_done_ = [this](bool) { EndWrite(Writer::kDone); };
  Tag finished_ = [this](bool) { End(); };
  absl::Notification ended_;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_SESSION_H_
