#include "remote/src/outbox.h"

#include <algorithm>
#include <atomic>
#include <utility>

#include "remote/src/builtins.h"

namespace troupe::remote_internal {
namespace {

// Past this, both ends forget their names, and so the senders that have gone.
constexpr size_t kMostNames = 1 << 14;
constexpr int64_t kLongestTimeoutSeconds = 1 << 27;

uint64_t NewDictionaryId() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

uint32_t AskFlags(const Recipient& asker) {
  const auto seconds = std::chrono::duration_cast<std::chrono::seconds>(
                           static_cast<const Asker&>(asker).timeout())
                           .count();
  return v1::ENVELOPE_FLAG_ASK +
         Head::kTimeoutUnit * static_cast<uint32_t>(std::clamp<int64_t>(
                                  seconds + 1, 1, kLongestTimeoutSeconds));
}

}  // namespace

Outbox::Outbox(ActorSystem& system, AskTable& asks, uint64_t session,
               const std::string& address)
    : system_(system),
      asks_(asks),
      session_(session),
      announcement_(std::in_place) {
  announcement_->set_dialed(address);
  announcement_->set_number(session);
}

void Outbox::Add(Outgoing& outgoing) {
  const size_t bytes = outgoing.key.size() + outgoing.wire_bytes + sizeof(Head);
  Pending& frame = FrameFor(bytes);
  FrameWriter& writer = frame.writer;
  frame.bytes += bytes;
  bytes_ += bytes;

  Head head{.key_bytes = static_cast<uint32_t>(outgoing.key.size()),
            .message_bytes = static_cast<uint32_t>(outgoing.wire_bytes)};
  if (outgoing.target != nullptr) {
    head.target = NumberOf(*outgoing.target);
  } else {
    writer.batch().add_ask_ids(outgoing.answers);
  }
  if (!outgoing.key.empty()) writer.payloads().Append(outgoing.key);
  if (Message* message = outgoing.message) {
    head.type = NumberOf(outgoing.wire->type());
    if (!message->refusable())
      head.flags = message->is_reply() ? v1::ENVELOPE_FLAG_REPLY
                                       : v1::ENVELOPE_FLAG_ESSENTIAL;
    if (message->envelope()->has_context) [[unlikely]] {
      head.flags |= v1::ENVELOPE_FLAG_CONTEXT;
      const size_t added = writer.AddContext(message->TakeContext());
      frame.bytes += added;
      bytes_ += added;
    }
    Recipient*& sender = message->envelope()->sender;
    if (sender != nullptr && sender->kind() == Recipient::Kind::kAsker) {
      head.flags |= AskFlags(*sender);
      AnyRef asker(RefPtr<Recipient>::Adopt(std::exchange(sender, nullptr)));
      writer.batch().add_ask_ids(
          asks_.Add(std::move(asker), session_, session_));
    } else if (sender != nullptr) {
      head.sender = NumberOf(*sender);
    }
    if (!outgoing.serialized.empty()) {
      writer.payloads().Append(std::move(outgoing.serialized));
    } else {
      writer.payloads().Append(*outgoing.wire->proto(), outgoing.wire_bytes);
    }
  }
  writer.AddHead(head);
}

Outbox::Pending& Outbox::FrameFor(size_t bytes) {
  const bool forget = !dictionary_ || dictionary_->names.size() > kMostNames;
  if (!forget && !frames_.empty()) {
    Pending& last = frames_.back();
    if (last.bytes < kFullFrameBytes && bytes < kFullFrameBytes &&
        last.writer.envelopes() < kFullFrameEnvelopes)
      return last;
  }
  if (forget)
    dictionary_ =
        std::make_shared<Dictionary>(Dictionary{.id = NewDictionaryId()});
  Pending& frame = frames_.emplace_back(
      Pending{FrameWriter(last_frame_bytes_), dictionary_});
  frame.writer.batch().set_forget_names(forget);
  if (announcement_)
    *frame.writer.batch().mutable_session() =
        *std::exchange(announcement_, std::nullopt);
  return frame;
}

uint32_t Outbox::Define(Name name) {
  frames_.back().writer.batch().add_names(name.text);
  frames_.back().bytes += name.text.size();
  bytes_ += name.text.size();
  dictionary_->names.push_back(std::move(name));
  return dictionary_->names.size() - 1;
}

uint32_t Outbox::NumberOf(Target& target) {
  if (target.dictionary != dictionary_->id) {
    uint32_t& number = dictionary_->targets[target.name];
    if (number == 0) number = Define({.text = target.name});
    target.dictionary = dictionary_->id;
    target.number = number;
  }
  return target.number;
}

uint32_t Outbox::NumberOf(const MessageType& type) {
  uint32_t& number = dictionary_->by_address[&type];
  if (number == 0) number = Define({.text = type.name(), .type = &type});
  return number;
}

uint32_t Outbox::NumberOf(Recipient& sender) {
  uint32_t& number = dictionary_->by_address[&sender];
  if (number == 0) {
    const AnyRef ref(RefPtr{&sender});
    number = Define({.text = system_.Uri(ref), .sender = ref});
  }
  return number;
}

FrameWriter Outbox::Pop() {
  FrameWriter writer = std::move(frames_.front().writer);
  bytes_ -= frames_.front().bytes;
  frames_.pop_front();
  last_frame_bytes_ = writer.payloads().size();
  return writer;
}

void Outbox::Unpack(
    absl::FunctionRef<void(Message, const std::string& target)> each) && {
  v1::Batch batch;
  std::string scratch;
  while (!empty()) {
    const std::shared_ptr<const Dictionary> dictionary =
        frames_.front().dictionary;
    const Frame frame = Pop().Finish();
    const std::vector<std::string_view> pieces = PiecesOf(frame);
    FrameReader reader(pieces, batch);
    while (const std::optional<Head> head = reader.NextHead()) {
      const std::vector<Name>& names = dictionary->names;
      if (head->target == 0) reader.NextAskId();
      const std::string target =
          TargetPath(names[head->target].text,
                     reader.payloads().Take(head->key_bytes, scratch));
      const MessageType& type = *names[head->type].type;
      Message message = Message::New(type);
      reader.payloads().Parse(head->message_bytes, *message.proto());
      if (const FromWire from_wire = FindFromWire(&type))
        message = from_wire(message, system_);
      if ((head->flags & v1::ENVELOPE_FLAG_REPLY) != 0) message.MarkReply();
      message.set_sender((head->flags & v1::ENVELOPE_FLAG_ASK) != 0
                             ? asks_.Take(reader.NextAskId())
                             : names[head->sender].sender);
      if ((head->flags & v1::ENVELOPE_FLAG_CONTEXT) != 0)
        message.set_context(reader.NextContext());
      each(std::move(message), target);
    }
  }
}

std::string TargetPath(const std::string& name, std::string_view key) {
  if (name.empty()) return "/temp/ask";
  if (name.starts_with('/')) return name;
  return "/system/" + name + "/" + PercentEncode(key);
}

}  // namespace troupe::remote_internal
