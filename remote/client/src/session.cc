#include "remote/client/src/session.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/channel.h"
#include "troupe/core/network_time.h"
#include "troupe/core/outcome.h"
#include "troupe/remote/internal/batching.h"

namespace troupe::client_internal {
namespace {

// Small enough that the node works on one while the next is being made.
constexpr size_t kBatchBytes = 48 << 10;

bool Fits(const v1::Replies& replies) {
  return replies.type_indexes_size() == replies.calls_size() &&
         replies.sizes_size() == replies.calls_size() &&
         AllBelow(replies.type_indexes(), replies.types_size()) &&
         Total(replies.sizes()) == replies.data().size();
}

}  // namespace

Session::Session(std::string address, std::shared_ptr<grpc::Channel> channel,
                 Backlog& backlog, Subscriptions& subscriptions,
                 ReplyQueue& replies, std::function<void()> changed)
    : address_(std::move(address)),
      stub_(v1::Gateway::NewStub(channel)),
      backlog_(backlog),
      subscriptions_(subscriptions),
      replies_(replies),
      changed_(std::move(changed)),
      reader_([this] { Read(); }) {}

Session::~Session() {
  context_.TryCancel();
  reader_.join();
}

void Session::Use() {
  Lock lock(mutex_);
  if (ending_) return;
  writing_ = true;
  writer_ = std::thread([this] { Write(); });
}

void Session::Retire() {
  retired_ = true;
  backlog_.Wake();
}

bool Session::Settle() {
  if (state_ != State::kEnded) {
    Lock lock(mutex_);
    if (ending_ || writing_ || !sent_.AllBegun()) return false;
  }
  settled_ = true;
  ReturnLetters();
  return true;
}

void Session::ReturnLetters() {
  std::vector<Letter> letters;
  {
    Lock lock(mutex_);
    letters.swap(handed_back_);
  }
  if (!letters.empty()) backlog_.Return(std::move(letters));
}

void Session::Enter(State state) {
  if (state_.exchange(state) != state) changed_();
}

void Session::Read() {
  pthread_setname_np(pthread_self(), "troupe-client");
  stream_ = stub_->Session(&context_);
  for (v1::Answers answers; stream_->Read(&answers); answers = {})
    Fits(answers.replies()) ? Take(answers) : context_.TryCancel();
  // The writer may not use the stream beside Finish.
  Retire();
  std::thread writer;
  {
    Lock lock(mutex_);
    ending_ = true;
    writer.swap(writer_);
  }
  if (writer.joinable()) writer.join();
  End(stream_->Finish());
}

void Session::Take(v1::Answers& answers) {
  if (state_ == State::kOpening)
    max_message_bytes_ = answers.max_message_bytes();
  Answered answered;
  answered.failed.reserve(answers.errors_size());
  answered.replied.reserve(answers.replies().calls_size());
  {
    Lock lock(mutex_);
    for (const v1::CallError& error : answers.errors())
      answered.failed.push_back(Claim(error.call(), error.try_elsewhere()));
    for (const uint64_t call : answers.replies().calls())
      answered.replied.push_back(Claim(call, /*try_elsewhere=*/false));
  }
  bool any_left = false;
  for (int i = 0; i < answers.errors_size(); ++i)
    any_left |= !Conclude(answered.failed[i], &answers.errors(i));
  for (Letter& letter : answered.replied)
    any_left |= !Conclude(letter, nullptr);
  if (any_left) {
    answered.errors.Swap(answers.mutable_errors());
    answered.replies.Swap(answers.mutable_replies());
    replies_.Add(std::move(answered));
  }
  for (const v1::Publication& publication : answers.publications()) {
    if (!settled_) subscriptions_.Deliver(publication);
  }
  {
    Lock lock(mutex_);
    sent_.NoteBegun(answers.taken());
  }
  if (settled_) ReturnLetters();
  if (answers.state() == v1::Answers::CLOSING) Retire();
  Enter(answers.state() == v1::Answers::READY     ? State::kReady
        : answers.state() == v1::Answers::UNREADY ? State::kUnready
                                                  : State::kClosing);
}

Letter Session::Claim(uint64_t call, bool try_elsewhere) {
  Letter letter = sent_.Take(call);
  // A subscription ends with this session, and the next one renews only those
  // that were confirmed before it began.
  if (letter.message &&
      (try_elsewhere || (retired_ && letter.asker != nullptr &&
                         letter.message.Is<Subscribing>()))) {
    handed_back_.push_back(std::exchange(letter, {}));
  }
  return letter;
}

bool Session::Conclude(Letter& letter, const v1::CallError* error) {
  if (!letter.message) return true;
  if (letter.asker != nullptr && letter.is_proto) return false;
  Letter ended = std::exchange(letter, {});
  const auto* subscribing = ended.message.As<Subscribing>();
  // A renewal that timed out still holds.
  if (subscribing != nullptr && (error == nullptr || ended.asker == nullptr))
    subscriptions_.Confirm(subscribing->id);
  if (ended.asker != nullptr) {
    Reply(ended, error != nullptr ? FailureIn(*error) : Message::Of(Done{}));
  } else if (error != nullptr && subscribing == nullptr) {
    const int code = error->code();
    backlog_.Refuse(std::move(ended),
                    code == grpc::INVALID_ARGUMENT ? DeadLetterReason::kInvalid
                    : code == grpc::RESOURCE_EXHAUSTED
                        ? DeadLetterReason::kOverflow
                        : DeadLetterReason::kNoRecipient,
                    error->message());
  }
  return true;
}

void Session::End(const grpc::Status& status) {
  cause_ = absl::StrCat(address_, ": ",
                        status.ok() ? "it has stopped"
                        : status.error_code() == grpc::UNIMPLEMENTED
                            ? "it is not a Troupe node"
                            : status.error_message());
  std::vector<Letter> unanswered;
  {
    Lock lock(mutex_);
    unanswered = sent_.TakeAll();
  }
  size_t tells = 0;
  Answered broken;
  for (Letter& letter : unanswered) {
    if (!letter.is_proto) {
      // A call about a subscription does no harm twice.
      if (letter.asker == nullptr) continue;
      Lock lock(mutex_);
      handed_back_.push_back(std::move(letter));
    } else if (letter.asker != nullptr) {
      v1::CallError& error = *broken.errors.Add();
      const absl::Status unknown = OutcomeUnknown(
          absl::StatusCode::kUnavailable, "the connection broke to " + cause_);
      error.set_code(unknown.raw_code());
      error.set_message(std::string(unknown.message()));
      broken.failed.push_back(std::move(letter));
    } else {
      ++tells;
    }
  }
  if (!broken.failed.empty()) replies_.Add(std::move(broken));
  if (tells > 0) {
    backlog_.system().log().Write(
        LogLevel::kWarning, "client",
        absl::StrCat(tells,
                     " tells may have been lost when the connection broke to ",
                     cause_));
  }
  ReturnLetters();
  Enter(State::kEnded);
}

void Session::Write() {
  pthread_setname_np(pthread_self(), "troupe-client");
  Packer packer;
  size_t under_way = 0;
  std::vector<Letter> letters;
  bool sound = true;
  while (sound &&
         backlog_.Take(under_way, std::min(kBatchBytes, max_message_bytes_),
                       retired_, letters)) {
    const Instant now = backlog_.system().Now();
    std::erase_if(letters,
                  [&](Letter& letter) { return !Pack(letter, now, packer); });
    {
      Lock lock(mutex_);
      for (Letter& letter : letters) sent_.Add(std::move(letter));
      under_way = sent_.size();
    }
    sound = letters.empty() || stream_->Write(packer.calls());
    letters.clear();
    packer.Clear();
    CountNetworkTime(backlog_.system(), backlog_.system().Now() - now);
  }
  if (sound) stream_->WritesDone();
  Lock lock(mutex_);
  writing_ = false;
}

bool Session::Pack(Letter& letter, Instant now, Packer& packer) {
  const auto refuse = [&](DeadLetterReason reason, std::string_view cause) {
    backlog_.Refuse(std::move(letter), reason, cause);
    return false;
  };
  if (letter.expiry <= now)
    return refuse(DeadLetterReason::kUnreachable, "no node took it in time");
  if (letter.bytes > max_message_bytes_) {
    return refuse(
        DeadLetterReason::kInvalid,
        absl::StrCat("it has about ", letter.bytes, " bytes, and the limit is ",
                     max_message_bytes_));
  }
  const char* const fault = packer.Add(letter, now);
  return fault == nullptr || refuse(DeadLetterReason::kInvalid, fault);
}

}  // namespace troupe::client_internal
