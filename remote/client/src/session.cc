#include "remote/client/src/session.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/channel.h"
#include "troupe/core/outcome.h"
#include "troupe/remote/internal/columns.h"
#include "troupe/v1/gateway.grpc.pb.h"

namespace troupe::client_internal {
namespace {

// Small enough that the node works on one while the next is being made.
constexpr size_t kBatchBytes = 96 << 10;

bool Fits(const v1::Replies& replies, size_t data_bytes) {
  return replies.type_indexes_size() == replies.calls_size() &&
         replies.sizes_size() == replies.calls_size() &&
         AllBelow(replies.type_indexes(), replies.types_size()) &&
         Total(replies.sizes()) == data_bytes;
}

}  // namespace

Session::Session(std::string address, std::shared_ptr<grpc::Channel> channel,
                 const SessionParts& parts)
    : address_(std::move(address)),
      parts_(parts),
      stream_(
          grpc::GenericStub(std::move(channel))
              .PrepareCall(&context_,
                           absl::StrCat("/", v1::Gateway::service_full_name(),
                                        "/Session"),
                           &parts.queue)) {
  stream_->StartCall(&started_);
}

Session::~Session() {
  context_.TryCancel();
  ended_.WaitForNotification();
  backlog_.DropTaker(taker_);
}

void Session::Use() { backlog_.SetTaker(taker_); }

void Session::Retire() {
  retired_ = true;
  backlog_.Wake();
}

bool Session::Settle() {
  if (state_ != State::kEnded) {
    Lock lock(mutex_);
    if (ending_ || writer_ != Writer::kDone || !sent_.AllBegun()) return false;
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
  if (state_.exchange(state) != state) parts_.changed();
}

void Session::OnRead(bool read) {
  if (read) {
    remote_internal::ReceivedBytes bytes(incoming_);
    parts_.poller.ReadLater([this] { Read(); });
    if (!Take(std::move(bytes))) context_.TryCancel();
    return;
  }
  retired_ = true;
  Lock lock(mutex_);
  ending_ = true;
  if (writer_ != Writer::kBusy) stream_->Finish(&status_, &finished_);
}

bool Session::Take(remote_internal::ReceivedBytes bytes) {
  v1::Answers answers;
  const std::optional<remote_internal::PieceReader> data =
      remote_internal::PieceReader(bytes.pieces())
          .ParseExcept(v1::Answers::kReplyDataFieldNumber,
                       std::numeric_limits<int>::max(), answers);
  if (!bytes.ok() || !data || !Fits(answers.replies(), data->left()))
    return false;
  if (state_ == State::kOpening)
    max_message_bytes_ = answers.max_message_bytes();
  Answered answered = {std::move(bytes), *data};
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
    parts_.replies.Add(std::move(answered));
  }
  for (const v1::Publication& publication : answers.publications()) {
    if (!settled_) parts_.subscriptions.Deliver(publication);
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
  return true;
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
    parts_.subscriptions.Confirm(subscribing->id);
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

void Session::End() {
  cause_ = absl::StrCat(address_, ": ",
                        status_.ok() ? "it has stopped"
                        : status_.error_code() == grpc::UNIMPLEMENTED
                            ? "it is not a Troupe node"
                            : status_.error_message());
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
  if (!broken.failed.empty()) parts_.replies.Add(std::move(broken));
  if (tells > 0) {
    backlog_.system().log().Write(
        LogLevel::kWarning, "client",
        absl::StrCat(tells,
                     " tells may have been lost when the connection broke to ",
                     cause_));
  }
  ReturnLetters();
  Enter(State::kEnded);
  ended_.Notify();
}

void Session::Write() {
  {
    Lock lock(mutex_);
    if (ending_ || writer_ != Writer::kIdle) return;
    writer_ = Writer::kBusy;
  }
  if (!PackBatch()) return stream_->WritesDone(&writes_done_);
  if (packer_.empty()) return EndWrite(Writer::kIdle);
  stream_->Write(remote_internal::ToByteBuffer(packer_.Finish()), &written_);
}

bool Session::PackBatch() {
  while (batch_.empty()) {
    if (retired_ ||
        !backlog_.Take(std::min(kBatchBytes, max_message_bytes_), batch_))
      return false;
    if (batch_.empty()) return true;
    const Instant now = backlog_.system().Now();
    std::erase_if(batch_, [&](Letter& letter) { return !Pack(letter, now); });
  }
  Lock lock(mutex_);
  for (Letter& letter : batch_) sent_.Add(std::move(letter));
  batch_.clear();
  return true;
}

void Session::EndWrite(Writer next) {
  Lock lock(mutex_);
  writer_ = next;
  if (ending_) stream_->Finish(&status_, &finished_);
}

bool Session::Pack(Letter& letter, Instant now) {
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
  const char* const fault = packer_.Add(letter, now);
  return fault == nullptr || refuse(DeadLetterReason::kInvalid, fault);
}

}  // namespace troupe::client_internal
