#include "remote/src/inbox.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/src/endpoint.h"
#include "remote/src/link.h"
#include "remote/src/remote_refs.h"

namespace troupe::remote_internal {
namespace {

// Well above what a sender keeps.
constexpr size_t kMostNames = 1 << 16;

}  // namespace

Inbox::Inbox(Endpoint& endpoint, Lane lane, std::shared_ptr<Link> link)
    : endpoint_(endpoint), lane_(lane), link_(std::move(link)), names_(1) {}

bool Inbox::Receive(const v1::Batch& batch, FrameReader& reader) {
  if (superseded_ && lane_ == Lane::kControl) return true;
  if (batch.forget_names()) names_.resize(1);
  if (names_.size() + batch.names_size() > kMostNames) return false;
  for (const std::string& text : batch.names()) names_.push_back({text});
  now_ = endpoint_.system().Now();
  delay_us_ = 0;

  Lock lock(endpoint_.delivery_mutex(lane_));
  while (const std::optional<Head> head = reader.NextHead()) {
    if (std::max({head->target, head->sender, head->type}) >= names_.size())
      return false;
    if (lane_ == Lane::kData) {
      ReceiveMessage(*head, reader);
      continue;
    }
    const std::string_view packet =
        reader.payloads().Take(head->key_bytes, key_scratch_);
    if (const Remote::ControlService* service =
            endpoint_.FindControlService(names_[head->target].text)) {
      (*service)(link_->address(), packet);
    }
  }
  if (delay_us_ > 0)
    endpoint_.ReportCongestion(link_->address(), congested_->text, delay_us_);
  return true;
}

void Inbox::ReceiveMessage(const Head& head, FrameReader& reader) {
  const uint64_t answers = head.target == 0 ? reader.NextAskId() : 0;
  const std::string_view key =
      reader.payloads().Take(head.key_bytes, key_scratch_);
  std::string fault;
  Message message = Decode(head, reader.payloads(), &fault);

  if ((head.flags & v1::ENVELOPE_FLAG_REPLY) != 0) message.MarkReply();
  if ((head.flags & v1::ENVELOPE_FLAG_ESSENTIAL) != 0) message.MarkEssential();
  if ((head.flags & v1::ENVELOPE_FLAG_ASK) != 0) {
    const std::chrono::seconds timeout(head.flags / Head::kTimeoutUnit);
    message.envelope()->sender =
        new RemoteAsker(link_, reader.NextAskId(), now_, timeout);
  } else if (head.sender != 0) {
    Name& sender = names_[head.sender];
    if (!sender.ref) sender.ref = endpoint_.system().FromUri(sender.text);
    message.envelope()->sender = AnyRef(sender.ref).Release();
  }

  if ((head.flags & v1::ENVELOPE_FLAG_CONTEXT) != 0) [[unlikely]]
    message.set_context(reader.NextContext());

  if (head.target == 0) return Answer(answers, std::move(message), fault);
  Name& target = names_[head.target];
  const Receipt receipt =
      fault.empty() ? Deliver(target, key, std::move(message))
                    : endpoint_.system().ReportDeadLetter(
                          std::move(message), TargetPath(target.text, key),
                          DeadLetterReason::kInvalid, fault);
  if (receipt.delay_us > delay_us_) {
    delay_us_ = receipt.delay_us;
    congested_ = &target;
  }
}

Message Inbox::Decode(const Head& head, PieceReader& payloads,
                      std::string* fault) {
  Name& name = names_[head.type];
  if (name.type == nullptr) {
    name.type = FindMessageType(name.text);
    name.from_wire = FindFromWire(name.type);
  }
  const char* problem = "does not know the type";
  if (name.type == nullptr) {
    payloads.Skip(head.message_bytes);
  } else if (Message message = Message::New(*name.type);
             payloads.Parse(head.message_bytes, *message.proto())) {
    return name.from_wire != nullptr
               ? name.from_wire(message, endpoint_.system())
               : std::move(message);
  } else {
    problem = "cannot parse the";
  }
  *fault = absl::StrCat(endpoint_.address(), " ", problem, " ", name.text,
                        " that ", link_->address(), " sent");
  return Message::Of(Undecodable());
}

Receipt Inbox::Deliver(Name& target, std::string_view key, Message message) {
  if (superseded_) [[unlikely]] {
    return endpoint_.system().ReportDeadLetter(
        std::move(message), TargetPath(target.text, key),
        DeadLetterReason::kUnreachable,
        "it came on a connection that " + link_->address() + " had replaced");
  }
  if (target.text.starts_with('/')) {
    // A path with no id means whichever actor has it now.
    if (!target.ref || target.ref.recipient()->Finished())
      target.ref = endpoint_.Find(target.text);
    return target.ref.Deliver(std::move(message));
  }
  if (target.service == nullptr)
    target.service = endpoint_.FindService(target.text);
  if (target.service != nullptr && *target.service)
    return (*target.service)(link_->address(), key, std::move(message));
  return endpoint_.system().ReportDeadLetter(
      std::move(message), TargetPath(target.text, key),
      DeadLetterReason::kNoRecipient,
      absl::StrCat(endpoint_.address(), " does not run this service"));
}

void Inbox::Answer(uint64_t ask_id, Message message, const std::string& fault) {
  const AnyRef asker = endpoint_.asks().Take(ask_id);
  if (asker && fault.empty()) {
    asker.Deliver(std::move(message));
    return;
  }
  if (asker)
    asker.Deliver(Message::Of(Failure{OutcomeUnknown(
        absl::StatusCode::kInternal, "the reply is lost: " + fault)}));
  endpoint_.system().ReportDeadLetter(
      std::move(message), TargetPath("", ""),
      asker ? DeadLetterReason::kInvalid : DeadLetterReason::kNoRecipient,
      asker ? fault : "the ask has already ended");
}

}  // namespace troupe::remote_internal
