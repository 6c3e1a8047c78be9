#include "persistence/src/keys.h"

#include <algorithm>
#include <chrono>
#include <tuple>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/io/coded_stream.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"
#include "troupe/core/context.h"
#include "troupe/core/host.h"
#include "troupe/core/outcome.h"
#include "troupe/persistence/home.h"
#include "troupe/persistence/persistent_actor.h"

namespace troupe {
namespace {

constexpr char kSequencedMark = '\x01';

}  // namespace

std::string SequencedKey(std::string_view producer, uint64_t number) {
  return kSequencedMark + absl::StrCat(number, ":", std::string(producer));
}

namespace persistence {
namespace {

// The entries of a stream, by their first letter.
constexpr char kByKey[] = "k";       // Then the key. A KeyRecord.
constexpr char kByProducer[] = "p";  // Then its name. A decimal number.
constexpr char kByTime[] = "t";      // Then the time, and the key. Empty.
constexpr size_t kByTimeKeyOffset = 17;

// Keys expire faster than they come, at the cost of a rare extra read.
constexpr uint32_t kExpireEvery = 16;
constexpr size_t kExpireAtOnce = 64;
constexpr size_t kMaxCachedProducers = 1024;

struct Sequenced {
  std::string producer;
  uint64_t number;
};

std::optional<Sequenced> AsSequenced(const std::string& key) {
  const size_t colon = key.find(':');
  uint64_t number;
  if (!key.starts_with(kSequencedMark) || colon == std::string::npos ||
      !absl::SimpleAtoi(key.substr(1, colon - 1), &number)) {
    return std::nullopt;
  }
  return Sequenced{key.substr(colon + 1), number};
}

std::string ByTime(int64_t unix_micros) {
  return absl::StrCat(
      kByTime, absl::Hex(std::max<int64_t>(unix_micros, 0), absl::kZeroPad16));
}

uint64_t HashOf(const Message& command) {
  std::string bytes = command.TypeName();
  if (const google::protobuf::Message* proto = command.proto()) {
    google::protobuf::io::StringOutputStream stream(&bytes);
    google::protobuf::io::CodedOutputStream coded(&stream);
    coded.SetSerializationDeterministic(true);
    std::ignore = proto->SerializeToCodedStream(&coded);
  }
  return StableHash(bytes);
}

bool IsTransient(const absl::Status& error) {
  return absl::IsUnavailable(error) || absl::IsDeadlineExceeded(error) ||
         absl::IsAborted(error) || absl::IsResourceExhausted(error) ||
         absl::IsCancelled(error);
}

Message ReplyIn(const v1::KeyRecord& record) {
  if (record.reply_type().empty()) {
    return internal::Wrap(absl::Status(
        static_cast<absl::StatusCode>(record.code()), record.reply()));
  }
  if (const MessageType* type = FindMessageType(record.reply_type())) {
    Message reply = Message::New(*type);
    if (reply.proto()->ParseFromString(record.reply())) return reply;
  }
  return internal::Wrap(absl::AlreadyExistsError(
      "this key was used, and its reply, a " + record.reply_type() +
      ", can no longer be read"));
}

}  // namespace

void KeyedCommand::AddEntries(StreamChange& change) const {
  change.entries[kByKey + key] = Framed(record);
  change.entries[ByTime(record.unix_micros()) + key] = Framed("");
}

bool KeyedCommand::Answer(Message& reply) {
  if (record.answered() || AsSequenced(key)) return false;
  // It gave up before it came to the events that are stored, and they stand.
  if (Failure* failure = repeats > 0 ? reply.As<Failure>() : nullptr) {
    failure->status = OutcomeUnknown(
        failure->status.code(),
        absl::StrCat(
            "an earlier attempt has stored events, and this one failed: ",
            failure->status.message()));
    return false;
  }
  if (const google::protobuf::Message* proto = reply.proto()) {
    if (proto->ByteSizeLong() > kMaxPersistBytes) return false;
    record.set_reply_type(reply.TypeName());
    record.set_reply(proto->SerializeAsString());
  } else if (const Failure* failure = reply.As<Failure>()) {
    if (record.writes() == 0 && IsTransient(failure->status)) return false;
    record.set_code(failure->status.raw_code());
    record.set_reply(std::string(failure->status.message()));
  } else if (!reply.Is<Done>()) {
    return false;
  }
  record.set_answered(true);
  return true;
}

void ReplyWhenStored(StreamWriter& writer, AnyRef to, Message reply) {
  // A writer outlives its callbacks.
  writer.WhenStored([&writer, to = std::move(to), reply = std::move(reply)](
                        const absl::Status& status) mutable {
    if (!status.ok())
      reply =
          Message::Of(Failure{writer.Explain(status, /*only_write=*/false)});
    reply.MarkReply();
    to.Deliver(std::move(reply));
  });
}

void Refuse(Message message, const absl::Status& cause) {
  const std::string text(cause.message());
  const AnyRef asker = message.is_ask() ? message.sender() : AnyRef();
  // The dead letter would fail the ask too, but not with this code.
  if (asker) message.set_sender(AnyRef());
  const AnyRef self = CurrentActor();
  self.recipient()->System()->ReportDeadLetter(
      std::move(message), self.Path(),
      absl::IsInvalidArgument(cause) ? DeadLetterReason::kInvalid
                                     : DeadLetterReason::kUnreachable,
      text);
  if (asker)
    asker.Deliver(Message::Of(Failure{NotDelivered(cause.code(), text)}));
}

Keys::Verdict Keys::Judge(Message& message, bool rewound) {
  const std::string& key = message.context()->idempotency_key;
  if (const auto first = Running(key)) {
    first->retries.push_back(std::move(message));
    return Verdict::kTaken;
  }
  const bool looked_up = found_ && found_->key == key;
  if (looked_up && !found_->error.ok()) {
    Refuse(std::move(message), std::exchange(found_, std::nullopt)->error);
    return Verdict::kTaken;
  }
  if (const std::optional<Sequenced> sequenced = AsSequenced(key)) {
    const auto highest = producers_.find(sequenced->producer);
    if (highest == producers_.end()) return Verdict::kLookUp;
    return sequenced->number > highest->second
               ? Admit(key, {})
               : Repeat(message,
                        message.is_ask() ? Message::Of(Done{}) : Message());
  }
  if (!looked_up) return Verdict::kLookUp;
  const Verdict verdict = JudgeFound(message, rewound);
  if (verdict != Verdict::kRewind) found_.reset();
  return verdict;
}

Keys::Verdict Keys::JudgeFound(Message& message, bool rewound) {
  const uint64_t hash = HashOf(message);
  if (!found_->record) {
    v1::KeyRecord record;
    record.set_unix_micros(UnixMicros());
    record.set_command_hash(hash);
    return Admit(found_->key, std::move(record));
  }
  const v1::KeyRecord& record = *found_->record;
  if (record.command_hash() != hash) {
    Refuse(std::move(message),
           absl::InvalidArgumentError(
               "its idempotency key was used for a different message"));
    return Verdict::kTaken;
  }
  if (!message.is_ask()) {
    const bool has_reply = !record.reply_type().empty() || record.code() != 0;
    return Repeat(message, has_reply ? ReplyIn(record) : Message());
  }
  if (record.answered()) return Repeat(message, ReplyIn(record));
  return rewound ? Admit(found_->key, record) : Verdict::kRewind;
}

Keys::Verdict Keys::Admit(std::string key, v1::KeyRecord record) {
  const uint32_t repeats = record.writes();
  running_[key] = std::make_shared<KeyedCommand>(
      KeyedCommand{key, std::move(record), repeats});
  return Verdict::kHandle;
}

Keys::Verdict Keys::Repeat(Message& message, Message reply) {
  const Message retry = std::move(message);
  if (reply && retry.sender()) {
    ReplyWhenStored(writer_, retry.sender(), std::move(reply));
  }
  return Verdict::kTaken;
}

void Keys::FailRewind(const absl::Status& cause) {
  found_->error =
      absl::IsDataLoss(cause)
          ? absl::AlreadyExistsError(absl::StrCat(
                "a message with this key was applied, but its reply is lost: ",
                cause.message()))
          : cause;
}

Task<> Keys::LookUp(std::string key) {
  // The actor learns of a failure here from the writer.
  if (!(co_await writer_.Stored()).ok()) co_return;
  const std::optional<Sequenced> sequenced = AsSequenced(key);
  const std::string entry_key =
      sequenced ? kByProducer + sequenced->producer : kByKey + key;
  Future<StoreContent> read = engine_.Read(
      {.stream = writer_.stream(), .first_key = entry_key, .max_entries = 1});
  if (look_ups_++ % kExpireEvery == 0) {
    const absl::StatusOr<StoreContent> oldest =
        co_await engine_.Read({.stream = writer_.stream(),
                               .first_key = kByTime,
                               .max_entries = kExpireAtOnce});
    if (oldest.ok()) Expire(*oldest, key);
  }
  const absl::StatusOr<StoreContent> content = co_await read;
  Found& found = found_.emplace(Found{std::move(key)});
  const absl::Status status =
      content.ok() ? Learn(entry_key, *content, found) : content.status();
  if (!status.ok()) {
    found.error =
        Within(NameOf(writer_.stream()) + " cannot look up an idempotency key",
               status);
  }
}

absl::Status Keys::Learn(const std::string& entry_key,
                         const StoreContent& content, Found& found) {
  const bool stored =
      !content.entries.empty() && content.entries[0].key == entry_key;
  absl::StatusOr<std::string_view> body = std::string_view("0");
  if (stored) body = writer_.sealer().OpenEntry(content.entries[0]);
  if (!body.ok()) return body.status();

  bool parsed = true;
  if (entry_key.starts_with(kByProducer)) {
    // A running handler's number may not be stored yet.
    if (producers_.size() >= kMaxCachedProducers && running_.empty()) {
      producers_.clear();
    }
    parsed =
        absl::SimpleAtoi(std::string(*body), &producers_[entry_key.substr(1)]);
  } else if (stored) {
    parsed = found.record.emplace().ParseFromString(std::string(*body));
  }
  return parsed ? absl::OkStatus() : absl::DataLossError("it is damaged");
}

void Keys::Expire(const StoreContent& oldest, const std::string& spared) {
  const std::string limit = ByTime(
      UnixMicros() -
      std::chrono::duration_cast<std::chrono::microseconds>(keep_for_).count());
  StreamChange change;
  for (const StoreEntry& entry : oldest.entries) {
    if (entry.key >= limit || entry.key.size() < kByTimeKeyOffset) break;
    const std::string key = entry.key.substr(kByTimeKeyOffset);
    if (key == spared || running_.contains(key)) continue;
    change.entries[entry.key] = change.entries[kByKey + key] = std::nullopt;
  }
  if (!change.entries.empty()) writer_.Add(std::move(change));
}

std::shared_ptr<KeyedCommand> Keys::Running(std::string_view key) const {
  const auto found = running_.find(key);
  return found != running_.end() ? found->second : nullptr;
}

void Keys::OnPersist(KeyedCommand& command, uint64_t sequence_before,
                     StreamChange& change) {
  if (const std::optional<Sequenced> sequenced = AsSequenced(command.key)) {
    uint64_t& highest = producers_[sequenced->producer];
    highest = std::max(highest, sequenced->number);
    change.entries[kByProducer + sequenced->producer] =
        Framed(absl::StrCat(highest));
    return;
  }
  v1::KeyRecord& record = command.record;
  if (record.writes() == 0) record.set_sequence_before(sequence_before);
  record.set_writes(record.writes() + 1);
  command.AddEntries(change);
}

std::vector<Message> Keys::OnHandled(std::string_view key) {
  const auto found = running_.find(key);
  if (found == running_.end()) return {};
  std::vector<Message> retries = std::move(found->second->retries);
  running_.erase(found);
  return retries;
}

std::vector<Message> Keys::TakeRetries() {
  std::vector<Message> all;
  for (auto& [key, command] : running_) {
    for (Message& retry : std::exchange(command->retries, {})) {
      all.push_back(std::move(retry));
    }
  }
  return all;
}

}  // namespace persistence
}  // namespace troupe
