#include "remote/src/connection.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/src/endpoint.h"
#include "remote/src/link.h"
#include "troupe/remote/address.h"

namespace troupe::remote_internal {
namespace {

// Nodes talk only if theirs are equal.
constexpr uint32_t kProtocolVersion = 1;

// Membership must redial every second. Data would rather wait than be lost.
Duration HandshakeTimeout(Lane lane) {
  return std::chrono::seconds(lane == Lane::kControl ? 1 : 4);
}

}  // namespace

Connection::Connection(std::shared_ptr<Endpoint> endpoint, Lane lane,
                       std::shared_ptr<Link> dialer)
    : endpoint_(std::move(endpoint)),
      lane_(lane),
      dialed_(dialer != nullptr),
      link_(std::move(dialer)) {}

void Connection::Dial(const std::string& address) {
  StartHandshakeTimer();
  std::shared_ptr<Stream> stream =
      endpoint_->transport().Dial(address, lane_, shared_from_this());
  Lock lock(mutex_);
  if (closed_because_.ok()) {
    stream_ = std::move(stream);
  } else if (stream) {
    stream->Close();
  }
}

void Connection::StartHandshakeTimer() {
  const Duration timeout = HandshakeTimeout(dialed_ ? lane_ : Lane::kData);
  Lock lock(mutex_);
  handshake_timer_ =
      endpoint_->system().After(timeout, [weak = weak_from_this(), timeout] {
        if (const auto self = weak.lock())
          self->Close(absl::UnavailableError("no answer within " +
                                             FormatDuration(timeout)));
      });
}

void Connection::Write(Frame frame) {
  std::shared_ptr<Stream> stream;
  {
    Lock lock(mutex_);
    if (std::exchange(busy_, true)) {
      next_frame_ = std::move(frame);
      return;
    }
    stream = stream_;
  }
  if (stream) stream->Write(std::move(frame));
}

void Connection::Close(absl::Status why) {
  Lock lock(mutex_);
  closed_because_.Update(std::move(why));
  if (stream_) stream_->Close();
}

void Connection::Supersede() {
  const absl::Status why = absl::UnavailableError("the peer has replaced it");
  Close(why);
  if (inbox_) inbox_->Supersede();
  // At once, so that answers to the new session do not go down this stream.
  if (link_) link_->OnClosed(*this, why);
}

void Connection::OnOpen(std::shared_ptr<Stream> stream) {
  {
    Lock lock(mutex_);
    stream_ = std::move(stream);
  }
  dialed_ ? SayHello("") : StartHandshakeTimer();
}

void Connection::SayHello(const std::string& refusal) {
  FrameWriter writer;
  v1::Hello& hello = *writer.batch().mutable_hello();
  hello.set_protocol_version(kProtocolVersion);
  hello.set_cluster(endpoint_->system().name());
  hello.set_address(endpoint_->AwaitAddress());
  hello.set_incarnation(endpoint_->incarnation());
  hello.set_refusal(refusal);
  hello_in_flight_ = true;
  Write(std::move(writer).Finish());
}

std::string Connection::Objection(const v1::Hello& hello) const {
  if (hello.protocol_version() != kProtocolVersion) {
    return absl::StrCat("protocol version ", hello.protocol_version(),
                        " cannot talk to version ", kProtocolVersion);
  }
  if (const std::string& name = endpoint_->system().name();
      hello.cluster() != name) {
    return absl::StrCat("a node of cluster '", hello.cluster(),
                        "' cannot talk to one of '", name, "'");
  }
  return std::string(HostPort::Parse(hello.address()).status().message());
}

void Connection::OnHello(const v1::Hello& hello) {
  const std::string objection =
      hello.refusal().empty() ? Objection(hello) : hello.refusal();
  // One that is turned away is closed by its dialer, or else by the timer.
  if (!dialed_) SayHello(objection);
  if (!objection.empty()) {
    discarding_ = true;
    if (dialed_) Close(absl::FailedPreconditionError(objection));
    return;
  }
  {
    Lock lock(mutex_);
    handshake_timer_.Cancel();
  }
  peer_ = hello;
  inbox_.emplace(*endpoint_, lane_, endpoint_->LinkTo(peer_.address(), lane_));
  if (dialed_) return link_->OnReady(*this);
  link_ = inbox_->link();
  link_->OnAccepted(shared_from_this());
}

void Connection::OnFrame(std::span<const std::string_view> pieces) {
  if (discarding_) return;
  FrameReader reader(pieces, batch_);
  if (reader.ok() && !inbox_ && batch_.has_hello())
    return OnHello(batch_.hello());
  if (reader.ok() && inbox_) {
    Traffic& traffic = endpoint_->traffic(lane_);
    traffic.received_messages += batch_.heads_size() / Head::kNumbers;
    traffic.received_bytes += reader.bytes();
    if (batch_.has_session() &&
        !endpoint_->BeginSession(lane_, peer_, batch_.session(),
                                 shared_from_this()))
      Supersede();
    if (inbox_->Receive(batch_, reader)) return;
  }
  discarding_ = true;
  const std::string complaint = absl::StrCat(
      "a malformed frame came from ", inbox_ ? peer_.address() : "a stranger");
  endpoint_->Log(LogLevel::kWarning, complaint);
  Close(absl::DataLossError(complaint));
}

void Connection::OnWritten() {
  std::optional<Frame> next;
  {
    Lock lock(mutex_);
    busy_ = false;
    next.swap(next_frame_);
  }
  const bool was_hello = std::exchange(hello_in_flight_, false);
  if (next) return Write(*std::move(next));
  if (!was_hello) link_->OnReady(*this);
}

void Connection::OnClosed(const absl::Status& why) {
  absl::Status cause;
  {
    Lock lock(mutex_);
    closed_because_.Update(
        why.ok() ? absl::UnavailableError("the peer closed it") : why);
    cause = closed_because_;
    stream_ = nullptr;
    handshake_timer_.Cancel();
  }
  const bool was_open = inbox_.has_value();
  inbox_.reset();
  const std::shared_ptr<Link> link = std::move(link_);
  if (link) link->OnClosed(*this, cause);
  if (was_open && lane_ == Lane::kData)
    endpoint_->watches().OnDisconnect(link->address());
}

}  // namespace troupe::remote_internal
