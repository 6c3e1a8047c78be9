#ifndef TROUPE_REMOTE_SRC_INBOX_H_
#define TROUPE_REMOTE_SRC_INBOX_H_

#include <memory>
#include <string>
#include <vector>

#include "remote/src/builtins.h"
#include "remote/src/frame.h"
#include "troupe/remote/remote.h"

namespace troupe::remote_internal {

class Endpoint;
class Link;

// What stands in a dead letter for a message that could not be decoded.
struct Undecodable {};

// Decodes and delivers the envelopes of one connection. Not thread-safe.
class Inbox {
 public:
  // `link` leads back to the peer.
  Inbox(Endpoint& endpoint, Lane lane, std::shared_ptr<Link> link);

  const std::shared_ptr<Link>& link() const { return link_; }

  // From now on, messages are dead letters and packets are dropped.
  void Supersede() { superseded_ = true; }

  // False if the frame is malformed. A bad message in it fails alone.
  bool Receive(const v1::Batch& batch, FrameReader& reader);

 private:
  // What a name turned out to be, found when it is first used.
  struct Name {
    std::string text;
    AnyRef ref;
    const MessageType* type = nullptr;
    FromWire from_wire = nullptr;
    const Remote::Service* service = nullptr;
  };

  void ReceiveMessage(const Head& head, FrameReader& reader);
  // On failure, sets `*fault` and gives an Undecodable.
  Message Decode(const Head& head, PieceReader& payloads, std::string* fault);
  Receipt Deliver(Name& target, std::string_view key, Message message);
  void Answer(uint64_t ask_id, Message message, const std::string& fault);

  Endpoint& endpoint_;
  const Lane lane_;
  const std::shared_ptr<Link> link_;
  std::vector<Name> names_;
  std::string key_scratch_;
  Instant now_;
  bool superseded_ = false;
  // The most congested target in this frame.
  const Name* congested_ = nullptr;
  uint16_t delay_us_ = 0;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_INBOX_H_
