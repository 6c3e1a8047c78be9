#include "remote/src/link.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/src/builtins.h"
#include "remote/src/connection.h"
#include "remote/src/endpoint.h"
#include "remote/src/large_payload.h"

namespace troupe::remote_internal {
namespace {

using std::chrono::milliseconds;

// A larger message is serialised outside the lock, into chunks of its own.
constexpr size_t kLargeMessageBytes = 2048;
// Senders are slowed past this part of what may be queued.
constexpr size_t kCongestedFraction = 64;
// A sender's delay is for each this many bytes.
constexpr size_t kDelayUnitBytes = 1024;
constexpr size_t kMostQueuedControlBytes = 32 << 20;
constexpr milliseconds kCongestionLasts(50);
constexpr milliseconds kShortestBackoff(20);
constexpr milliseconds kLongestBackoff(250);

}  // namespace

Link::Link(std::shared_ptr<Endpoint> endpoint, std::string address, Lane lane)
    : endpoint_(std::move(endpoint)),
      address_(std::move(address)),
      lane_(lane),
      outbox_(NewOutbox()) {}

std::unique_ptr<Outbox> Link::NewOutbox() {
  return std::make_unique<Outbox>(endpoint_->system(), endpoint_->asks(),
                                  endpoint_->NewSerial(), address_);
}

std::string Link::UriOf(std::string_view path) const {
  return endpoint_->UriPrefix(address_).append(path);
}

Receipt Link::Send(Outgoing outgoing, Message message, std::string* refusal) {
  const auto refuse = [&](DeadLetterReason reason, const std::string& cause) {
    if (refusal != nullptr) *refusal = cause;
    const std::string path = TargetPath(
        outgoing.target != nullptr ? outgoing.target->name : "", outgoing.key);
    return endpoint_->system().ReportDeadLetter(std::move(message), UriOf(path),
                                                reason, cause);
  };
  Message builtin;
  outgoing.message = &message;
  outgoing.wire = &message;
  if (message.type().proto == nullptr) {
    builtin = ToWire(message);
    if (!builtin) {
      return refuse(
          DeadLetterReason::kInvalid,
          message.TypeName() +
              " is not a protobuf message, so it cannot cross the network");
    }
    outgoing.wire = &builtin;
  }
  const RemoteOptions& options = endpoint_->options();
  outgoing.wire_bytes = outgoing.wire->proto()->ByteSizeLong();
  std::optional<LargePayload> large;
  if (outgoing.wire_bytes > kLargeMessageBytes ||
      outgoing.wire_bytes > options.max_message_bytes) {
    if (outgoing.wire_bytes > options.max_message_bytes) {
      return refuse(
          DeadLetterReason::kInvalid,
          absl::StrCat(message.TypeName(), " is ", outgoing.wire_bytes,
                       " bytes, and the limit is ", options.max_message_bytes));
    }
    outgoing.serialized =
        large.emplace(*outgoing.wire, outgoing.wire_bytes).TakeChunks();
  }

  Receipt receipt = Receipt::Refused();
  size_t queued = 0;
  bool post = false;
  {
    Lock lock(lock_);
    queued = outbox_ ? outbox_->bytes() : 0;
    const bool full =
        queued > options.max_queued_bytes / kCongestedFraction &&
        message.refusable() &&
        (queued + outgoing.wire_bytes > options.max_queued_bytes ||
         endpoint_->system().OverBudget(queued));
    if (outbox_ && !full) {
      receipt = Pressure(outgoing);
      outbox_->Add(outgoing);
      post = !std::exchange(attended_, true);
    }
  }
  if (large && receipt.accepted)
    std::move(*large).Keep(std::move(builtin ? builtin : message));
  if (post) {
    // It runs after the actors that are ready, so their messages share a frame.
    posted_ = shared_from_this();
    endpoint_->system().Post(this);
  }
  if (receipt.accepted) return receipt;
  return queued == 0
             ? refuse(DeadLetterReason::kUnreachable, "remoting has stopped")
             : refuse(DeadLetterReason::kOverflow,
                      absl::StrCat(queued, " bytes already wait to be sent to ",
                                   address_));
}

Receipt Link::Pressure(const Outgoing& outgoing) {
  Receipt receipt = Receipt::Accepted();
  const size_t threshold =
      endpoint_->options().max_queued_bytes / kCongestedFraction + 1;
  if (outbox_->bytes() >= threshold) {
    const size_t delay_us =
        Receipt::Congested(outbox_->bytes() / threshold).delay_us *
        (1 + outgoing.wire_bytes / kDelayUnitBytes);
    receipt.delay_us =
        std::min<size_t>(delay_us, std::numeric_limits<uint16_t>::max());
  }
  if (congested_.empty() || outgoing.target == nullptr) return receipt;
  const Instant now = endpoint_->system().Now();
  absl::erase_if(congested_,
                 [&](const auto& entry) { return entry.second.until < now; });
  if (const auto found = congested_.find(outgoing.target->name);
      found != congested_.end()) {
    receipt.delay_us = std::max(receipt.delay_us, found->second.delay_us);
  }
  return receipt;
}

void Link::NoteCongestion(std::string_view target, uint16_t delay_us) {
  Lock lock(lock_);
  congested_[std::string(target)] = {
      delay_us, endpoint_->system().Now() + kCongestionLasts};
}

void Link::SendPacket(std::string_view service, std::string_view packet) {
  if (packet.size() > endpoint_->max_packet_bytes()) {
    return endpoint_->Log(
        LogLevel::kError,
        absl::StrCat("a control packet of ", packet.size(), " bytes for ",
                     address_, " is too large"));
  }
  Target target{std::string(service)};
  Outgoing outgoing{.target = &target, .key = packet};
  {
    Lock lock(lock_);
    if (!outbox_ || outbox_->bytes() > kMostQueuedControlBytes) return;
    outbox_->Add(outgoing);
    if (std::exchange(attended_, true)) return;
  }
  Flush();
}

void Link::Run() {
  const std::shared_ptr<Link> self = std::move(posted_);
  Flush();
}

// Only the one party that is attending calls this.
void Link::Flush() {
  std::optional<FrameWriter> frame;
  std::shared_ptr<Connection> connection;
  {
    Lock lock(lock_);
    attended_ = outbox_ && !outbox_->empty();
    if (!attended_) return;
    if (!connection_ && spare_) {
      connection_ = std::move(spare_);
      connected_ = true;
    }
    connection = connection_;
    if (connection) {
      frame.emplace(outbox_->Pop());
      writing_ = true;
    }
  }
  connection ? Write(*connection, *std::move(frame)) : Connect();
}

void Link::Write(Connection& connection, FrameWriter writer) {
  Traffic& traffic = endpoint_->traffic(lane_);
  traffic.sent_messages += writer.envelopes();
  Frame frame = std::move(writer).Finish();
  size_t bytes = 0;
  for (const Chunk& chunk : frame) bytes += chunk.size;
  traffic.sent_bytes += bytes;
  connection.Write(std::move(frame));
}

void Link::Connect() {
  const auto connection =
      std::make_shared<Connection>(endpoint_, lane_, shared_from_this());
  Duration wait;
  {
    Lock lock(lock_);
    if (!outbox_) return;
    wait = next_dial_ - endpoint_->system().Now();
    if (wait <= Duration::zero()) {
      connection_ = connection;
      writing_ = true;
    }
  }
  if (wait <= Duration::zero()) return connection->Dial(address_);
  endpoint_->system().After(wait,
                            [self = shared_from_this()] { self->Flush(); });
}

void Link::OnAccepted(const std::shared_ptr<Connection>& connection) {
  std::shared_ptr<Connection> outdated;
  {
    Lock lock(lock_);
    if (!outbox_) return;
    spare_ = connection;
    next_dial_ = Instant();
    if (connected_ &&
        connection_->peer_incarnation() != connection->peer_incarnation())
      outdated = connection_;
  }
  if (outdated)
    outdated->Close(absl::UnavailableError("the node has restarted"));
}

void Link::OnReady(const Connection& connection) {
  {
    Lock lock(lock_);
    if (connection_.get() != &connection || !std::exchange(writing_, false))
      return;
    connected_ = true;
    backoff_ = Duration::zero();
    last_complaint_.clear();
  }
  Flush();
}

// Nothing has been written, so a failed dial loses nothing if the peer has
// connected meanwhile.
bool Link::FallBackOnSpare(const Connection& dial) {
  {
    Lock lock(lock_);
    if (connection_.get() != &dial || connected_ || !spare_) return false;
    connection_ = nullptr;
    writing_ = false;
  }
  Flush();
  return true;
}

void Link::OnClosed(const Connection& connection, const absl::Status& why) {
  if (FallBackOnSpare(connection)) return;
  std::unique_ptr<Outbox> outbox = NewOutbox();
  std::string cause;
  bool is_news = false;
  {
    Lock lock(lock_);
    if (spare_.get() == &connection) spare_ = nullptr;
    if (connection_.get() != &connection || !outbox_) return;
    Traffic& traffic = endpoint_->traffic(lane_);
    ++(connected_ ? traffic.connections_lost : traffic.dials_failed);
    if (!connected_) {
      backoff_ =
          std::clamp<Duration>(2 * backoff_, kShortestBackoff, kLongestBackoff);
      next_dial_ = endpoint_->system().Now() + backoff_;
    }
    cause = absl::StrCat(
        connected_ ? "lost the connection to " : "cannot connect to ", address_,
        ": ", why.message());
    is_news = std::exchange(last_complaint_, cause) != cause;
    connection_ = nullptr;
    connected_ = false;
    // Otherwise a posted flush is attending, and will find the new outbox.
    if (std::exchange(writing_, false)) attended_ = false;
    outbox.swap(outbox_);
  }
  if (is_news) {
    // Peers come and go, but a refusal needs an operator.
    endpoint_->Log(absl::IsFailedPrecondition(why) ? LogLevel::kWarning
                   : lane_ == Lane::kData          ? LogLevel::kInfo
                                                   : LogLevel::kDebug,
                   cause);
  }
  EndSession(*outbox, cause);
}

void Link::EndSession(Outbox& outbox, const std::string& why) {
  if (lane_ == Lane::kControl) return;
  const uint64_t session = outbox.session();
  std::move(outbox).Unpack([&](Message message, const std::string& target) {
    endpoint_->system().ReportDeadLetter(std::move(message), UriOf(target),
                                         DeadLetterReason::kUnreachable, why);
  });
  for (const AnyRef& asker : endpoint_->asks().TakeAllOf(session)) {
    asker.Deliver(Message::Of(
        Failure{OutcomeUnknown(absl::StatusCode::kUnavailable, why)}));
  }
}

bool Link::InUse() {
  Lock lock(lock_);
  return attended_ || connection_;
}

bool Link::Writing() {
  Lock lock(lock_);
  return attended_ && connected_;
}

size_t Link::QueuedBytes() {
  Lock lock(lock_);
  return outbox_ ? outbox_->bytes() : 0;
}

void Link::Stop() {
  std::unique_ptr<Outbox> outbox;
  {
    Lock lock(lock_);
    outbox.swap(outbox_);
    connection_ = spare_ = nullptr;
    connected_ = false;
  }
  if (outbox) EndSession(*outbox, "remoting has stopped");
}

}  // namespace troupe::remote_internal
