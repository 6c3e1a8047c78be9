#ifndef TROUPE_REMOTE_SRC_CONNECTION_H_
#define TROUPE_REMOTE_SRC_CONNECTION_H_

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "remote/src/inbox.h"
#include "troupe/core/mutex.h"
#include "troupe/core/timer.h"
#include "troupe/remote/transport.h"

namespace troupe::remote_internal {

class Endpoint;
class Link;

// One stream to a peer, made by either side. After the handshake it hands what
// arrives to an Inbox, and writes for a Link.
class Connection final : public StreamHandler,
                         public std::enable_shared_from_this<Connection> {
 public:
  // `dialer` is null for one that the peer made.
  Connection(std::shared_ptr<Endpoint> endpoint, Lane lane,
             std::shared_ptr<Link> dialer);

  // Any thread may call these.
  void Dial(const std::string& address);
  // The link gets OnReady when it may write again.
  void Write(Frame frame);
  void Close(absl::Status why);
  // Set before any link learns that the connection is open.
  uint64_t peer_incarnation() const { return peer_.incarnation(); }

  // For the lane's handlers. The peer has begun a later session, so what is yet
  // to be read here would be out of order, and becomes dead letters.
  void Supersede();

  void OnOpen(std::shared_ptr<Stream> stream) override;
  void OnFrame(std::span<const std::string_view> pieces) override;
  void OnWritten() override;
  void OnClosed(const absl::Status& why) override;

 private:
  void StartHandshakeTimer();
  void SayHello(const std::string& refusal);
  void OnHello(const v1::Hello& hello);
  std::string Objection(const v1::Hello& hello) const;

  const std::shared_ptr<Endpoint> endpoint_;
  const Lane lane_;
  const bool dialed_;

  Mutex mutex_;
  std::shared_ptr<Stream> stream_ ABSL_GUARDED_BY(mutex_);
  bool busy_ ABSL_GUARDED_BY(mutex_) = false;
  // The link's frame, if it came while the hello was being written.
  std::optional<Frame> next_frame_ ABSL_GUARDED_BY(mutex_);
  absl::Status closed_because_ ABSL_GUARDED_BY(mutex_);
  Timer handshake_timer_ ABSL_GUARDED_BY(mutex_);

  // The rest is for the lane's handlers.
  std::shared_ptr<Link> link_;
  v1::Hello peer_;
  bool hello_in_flight_ = false;
  bool discarding_ = false;
  v1::Batch batch_;
  std::optional<Inbox> inbox_;  // Set once the handshake has passed.
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_CONNECTION_H_
