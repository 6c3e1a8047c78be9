#ifndef TROUPE_REMOTE_SRC_LINK_H_
#define TROUPE_REMOTE_SRC_LINK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "remote/src/outbox.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"
#include "troupe/remote/transport.h"

namespace troupe::remote_internal {

class Connection;
class Endpoint;

// All that this node sends to one address on one lane. Thread-safe.
//
// Senders serialise into the outbox, and whatever gathers during one write is
// the next frame. It writes to one connection for as long as that lasts: one
// that the peer made, if there is one, or else its own. When that breaks, the
// unwritten messages become dead letters, the asks that were written fail, and
// the next message starts a new session.
class Link final : public Runnable, public std::enable_shared_from_this<Link> {
 public:
  Link(std::shared_ptr<Endpoint> endpoint, std::string address, Lane lane);

  Endpoint& endpoint() const { return *endpoint_; }
  const std::string& address() const { return address_; }
  std::string UriOf(std::string_view path) const;

  // `outgoing` says where to. If the message is refused, `*refusal` says why.
  Receipt Send(Outgoing outgoing, Message message,
               std::string* refusal = nullptr);
  void SendPacket(std::string_view service, std::string_view packet);

  // Slows the senders to a path or service, for a moment.
  void NoteCongestion(std::string_view target, uint16_t delay_us);

  // For connections.
  void OnAccepted(const std::shared_ptr<Connection>& connection);
  void OnReady(const Connection& connection);
  void OnClosed(const Connection& connection, const absl::Status& why);

  // Whether it has a connection, or something to send.
  bool InUse();
  // Whether it is connected, and has yet to write something.
  bool Writing();
  size_t QueuedBytes();

  // Refuses all from now on.
  void Stop();

 private:
  struct Congestion {
    uint16_t delay_us;
    Instant until;
  };

  void Run() override;
  // Writes the next frame, or starts to connect.
  void Flush();
  void Write(Connection& connection, FrameWriter writer);
  void Connect();
  bool FallBackOnSpare(const Connection& dial);
  void EndSession(Outbox& outbox, const std::string& why);
  std::unique_ptr<Outbox> NewOutbox();
  Receipt Pressure(const Outgoing& outgoing)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(lock_);

  const std::shared_ptr<Endpoint> endpoint_;
  const std::string address_;
  const Lane lane_;

  SpinLock lock_;
  std::unique_ptr<Outbox> outbox_ ABSL_GUARDED_BY(lock_);  // Null once stopped.
  // Whether something will look at the outbox again: a flush, a write or a dial
  // that is under way.
  bool attended_ ABSL_GUARDED_BY(lock_) = false;
  // Whether that is the connection, which will call OnReady or OnClosed.
  bool writing_ ABSL_GUARDED_BY(lock_) = false;
  std::shared_ptr<Link> posted_;  // Itself, while a flush is posted.
  std::shared_ptr<Connection> connection_ ABSL_GUARDED_BY(lock_);
  bool connected_ ABSL_GUARDED_BY(lock_) = false;
  std::shared_ptr<Connection> spare_ ABSL_GUARDED_BY(lock_);
  Duration backoff_ ABSL_GUARDED_BY(lock_){};
  Instant next_dial_ ABSL_GUARDED_BY(lock_);
  std::string last_complaint_ ABSL_GUARDED_BY(lock_);
  absl::flat_hash_map<std::string, Congestion> congested_
      ABSL_GUARDED_BY(lock_);
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_LINK_H_
