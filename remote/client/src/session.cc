#include "remote/client/src/session.h"

#include <pthread.h>

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "grpcpp/channel.h"
#include "remote/client/src/batching.h"
#include "troupe/core/context.h"
#include "troupe/core/outcome.h"

namespace troupe::client_internal {
namespace {

// Small enough that the node works on one while the next is being made.
constexpr size_t kBatchBytes = 64 << 10;

void Fill(const Letter& letter, const MessageType*& last_type, v1::Call& call) {
  const Message& message = letter.message;
  call.set_target(static_cast<const Target&>(*letter.target).path());
  if (std::exchange(last_type, &message.type()) != &message.type())
    call.set_type(message.proto()->GetDescriptor()->full_name());
  message.proto()->SerializePartialToString(call.mutable_binary());
  const MessageContext* context = message.context();
  if (context == nullptr) return;
  call.set_idempotency_key(context->idempotency_key);
  if (!context->trace) return;
  call.set_traceparent(context->trace->Traceparent());
  call.set_tracestate(context->trace->state);
}

// `type` is null for a call that has no reply.
Message ReplyIn(const v1::Answer& answer, const std::string* type) {
  if (answer.has_error()) {
    const v1::Answer::Error& error = answer.error();
    const absl::Status status(static_cast<absl::StatusCode>(error.code()),
                              error.message());
    return Message::Of(Failure{WithOutcome(
        status, error.outcome() == v1::Answer::ANSWERED ? Outcome::kAnswered
                : error.outcome() == v1::Answer::NOT_DELIVERED
                    ? Outcome::kNotDelivered
                    : Outcome::kUnknown)});
  }
  if (type == nullptr || *type == "google.protobuf.Empty")
    return Message::Of(Done{});
  absl::StatusOr<Message> reply = Unpack(*type, answer.binary());
  if (reply.ok()) return *std::move(reply);
  return Message::Of(Failure{OutcomeUnknown(
      absl::StatusCode::kInternal,
      absl::StrCat("the reply cannot be read: ", reply.status().message()))});
}

void Reply(const Letter& letter, Message reply) {
  reply.MarkReply();
  letter.message.sender().Deliver(std::move(reply));
}

}  // namespace

Session::Session(std::string address, std::shared_ptr<grpc::Channel> channel,
                 Backlog& backlog, Subscriptions& subscriptions,
                 std::function<void()> changed)
    : address_(std::move(address)),
      stub_(v1::Gateway::NewStub(channel)),
      backlog_(backlog),
      subscriptions_(subscriptions),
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
    if (ending_ || writing_ || last_taken_ < last_sent_) return false;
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
  for (v1::Answers answers; stream_->Read(&answers); Recycle(answers))
    Take(answers);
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

void Session::Take(const v1::Answers& answers) {
  if (state_ == State::kOpening)
    max_message_bytes_ = answers.max_message_bytes();
  {
    Lock lock(mutex_);
    for (const v1::Answer& answer : answers.answers()) {
      auto found = sent_.extract(answer.call());
      Letter& letter =
          answered_.emplace_back(found ? std::move(found.mapped()) : Letter());
      // A subscription ends with this session, and the next one renews only
      // those that were confirmed before it began.
      if (found &&
          (answer.error().try_elsewhere() ||
           (retired_ && letter.is_ask && letter.message.Is<Subscribing>())))
        handed_back_.push_back(std::move(letter));
    }
  }
  const std::string* type = &v1::Answer::default_instance().type();
  for (int i = 0; i < answers.answers_size(); ++i) {
    const v1::Answer& answer = answers.answers(i);
    if (!answer.type().empty()) type = &answer.type();
    if (answered_[i].message) Answer(std::move(answered_[i]), answer, *type);
  }
  answered_.clear();
  for (const v1::Publication& publication : answers.publications()) {
    if (!settled_) subscriptions_.Deliver(publication);
  }
  {
    Lock lock(mutex_);
    last_taken_ = answers.taken();
    for (; !tells_.empty() && tells_.front() <= last_taken_; tells_.pop_front())
      sent_.erase(tells_.front());
  }
  if (settled_) ReturnLetters();
  if (answers.state() == v1::Answers::CLOSING) Retire();
  Enter(answers.state() == v1::Answers::READY     ? State::kReady
        : answers.state() == v1::Answers::UNREADY ? State::kUnready
                                                  : State::kClosing);
}

void Session::Answer(Letter letter, const v1::Answer& answer,
                     const std::string& type) {
  const auto* subscribing = letter.message.As<Subscribing>();
  if (subscribing != nullptr && !answer.has_error())
    subscriptions_.Confirm(subscribing->id);
  if (letter.is_ask) {
    Reply(letter,
          ReplyIn(answer, letter.message.proto() != nullptr ? &type : nullptr));
  } else if (answer.has_error() && subscribing != nullptr) {
    // A renewal that timed out still holds.
    subscriptions_.Confirm(subscribing->id);
  } else if (answer.has_error()) {
    const int code = answer.error().code();
    backlog_.Refuse(std::move(letter),
                    code == grpc::INVALID_ARGUMENT ? DeadLetterReason::kInvalid
                    : code == grpc::RESOURCE_EXHAUSTED
                        ? DeadLetterReason::kOverflow
                        : DeadLetterReason::kNoRecipient,
                    answer.error().message());
  }
}

void Session::End(const grpc::Status& status) {
  cause_ = absl::StrCat(address_, ": ",
                        status.ok() ? "it has stopped"
                        : status.error_code() == grpc::UNIMPLEMENTED
                            ? "it is not a Troupe node"
                            : status.error_message());
  absl::flat_hash_map<uint64_t, Letter> unanswered;
  {
    Lock lock(mutex_);
    unanswered.swap(sent_);
  }
  size_t tells = 0;
  for (auto& [number, letter] : unanswered) {
    if (letter.message.proto() == nullptr) {
      // A call about a subscription does no harm twice.
      if (!letter.is_ask) continue;
      Lock lock(mutex_);
      handed_back_.push_back(std::move(letter));
    } else if (letter.is_ask) {
      Reply(letter, Message::Of(Failure{
                        OutcomeUnknown(absl::StatusCode::kUnavailable,
                                       "the connection broke to " + cause_)}));
    } else {
      ++tells;
    }
  }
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
  v1::Calls calls;
  size_t under_way = 0;
  std::vector<Letter> letters;
  bool sound = true;
  while (sound && backlog_.Take(WorthWaitingFor(under_way), kBatchBytes,
                                retired_, letters)) {
    const MessageType* last_type = nullptr;
    const Instant now = backlog_.system().Now();
    std::erase_if(letters, [&](Letter& letter) {
      return !Pack(letter, now, last_type, calls);
    });
    {
      Lock lock(mutex_);
      for (Letter& letter : letters) {
        if (letter.message.proto() != nullptr && !letter.is_ask)
          tells_.push_back(last_sent_ + 1);
        sent_.emplace(++last_sent_, std::move(letter));
      }
      under_way = sent_.size();
    }
    sound = letters.empty() || stream_->Write(calls);
    letters.clear();
    Recycle(calls);
  }
  if (sound) stream_->WritesDone();
  Lock lock(mutex_);
  writing_ = false;
}

bool Session::Pack(Letter& letter, Instant now, const MessageType*& last_type,
                   v1::Calls& calls) {
  const auto refuse = [&](DeadLetterReason reason, std::string_view cause) {
    backlog_.Refuse(std::move(letter), reason, cause);
    return false;
  };
  const Message& message = letter.message;
  if (letter.expiry <= now)
    return refuse(DeadLetterReason::kUnreachable, "no node took it in time");
  const size_t bytes =
      letter.bytes + static_cast<const Target&>(*letter.target).path().size();
  if (bytes > max_message_bytes_) {
    return refuse(
        DeadLetterReason::kInvalid,
        absl::StrCat("it has about ", bytes, " bytes, and the limit is ",
                     max_message_bytes_));
  }
  if (const auto* subscribing = message.As<Subscribing>()) {
    v1::SubscribeRequest request;
    request.set_topic(letter.target->Path());
    request.set_group(subscribing->group);
    request.set_subscription(subscribing->id);
    // Text that is not UTF-8 would end the whole stream.
    if (!v1::SubscribeRequest().ParseFromString(request.SerializeAsString()))
      return refuse(DeadLetterReason::kInvalid, "the name is not UTF-8");
    v1::Call& call = *calls.add_calls();
    call.set_kind(v1::Call::SUBSCRIBE);
    *call.mutable_subscription() = std::move(request);
  } else if (const auto* unsubscribing = message.As<Unsubscribing>()) {
    v1::Call& call = *calls.add_calls();
    call.set_kind(v1::Call::UNSUBSCRIBE);
    call.mutable_subscription()->set_subscription(unsubscribing->id);
  } else if (message.proto() == nullptr) {
    return refuse(DeadLetterReason::kInvalid,
                  "only a protobuf message can be sent to a cluster");
  } else {
    v1::Call& call = *calls.add_calls();
    Fill(letter, last_type, call);
    letter.is_ask
        ? call.set_timeout_ms(
              std::chrono::ceil<std::chrono::milliseconds>(letter.expiry - now)
                  .count())
        : call.set_kind(v1::Call::TELL);
  }
  return true;
}

}  // namespace troupe::client_internal
