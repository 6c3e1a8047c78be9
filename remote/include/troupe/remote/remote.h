#ifndef TROUPE_REMOTE_REMOTE_H_
#define TROUPE_REMOTE_REMOTE_H_

#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "troupe/core/system.h"
#include "troupe/remote/transport.h"

namespace troupe {
namespace remote_internal {
class Endpoint;
}  // namespace remote_internal

struct RemoteOptions {
  // The HOST:PORT that peers dial. By default, the one that it listens on.
  std::string advertise;

  // A larger message fails alone, at its sender. Keep it equal on all nodes.
  size_t max_message_bytes = 16 << 20;

  // What may wait for one peer. Senders are slowed long before, and past it
  // their messages become dead letters.
  size_t max_queued_bytes = 256 << 20;

  // A watched actor counts as terminated once its node has been out of reach
  // for this long.
  Duration watch_timeout = std::chrono::seconds(10);
};

// Sends to a service on another node. Cheap to copy, and thread-safe.
class Channel {
 public:
  Channel() = default;
  explicit operator bool() const { return static_cast<bool>(service_); }

  // Sends a message with its sender, which may be an ask. It never blocks, and
  // calls nothing back but through a dead letter. All that one node sends to
  // one address on the data lane stays in order, whatever the service or path.
  Receipt Send(std::string_view key, Message message) const;

  // A reference whose messages go to the service with this key.
  AnyRef At(std::string_view key) const;

 private:
  friend class remote_internal::Endpoint;

  explicit Channel(AnyRef service) : service_(std::move(service)) {}

  AnyRef service_;
};

// Joins an actor system to others of the same name. While it runs, the system
// resolves troupe:// URIs, and protobuf messages sent to them cross the
// network, at most once and in order for each sender. A connection is made when
// it is first needed, and again after it breaks. Thread-safe.
class Remote {
 public:
  static absl::StatusOr<std::unique_ptr<Remote>> Start(
      ActorSystem& system, std::unique_ptr<Transport> transport,
      RemoteOptions options = {});

  // Stops. Destroy it before its system shuts down.
  ~Remote();

  // The advertised HOST:PORT.
  const std::string& address() const;
  const RemoteOptions& options() const;

  // Lets other nodes deploy actors here, under /remote: see ActorOptions::node.
  // `make` turns what Props::WithType was given into Props, or refuses. It runs
  // on workers. Until this is called, every deployment is refused.
  using PropsMaker = std::function<absl::StatusOr<Props>(
      std::string_view type, std::string_view settings)>;
  void AcceptDeployments(PropsMaker make);

  // Waits for up to `flush` until peers have received what was sent to them,
  // then closes. Later messages become dead letters. Not to be called from an
  // actor.
  void Stop(Duration flush = std::chrono::milliseconds(500));

  // The rest is for modules that build on remoting. A service's name starts
  // with a letter. Its callbacks run one at a time for each lane, and must not
  // block or call Serve. A null one ends the service, and waits for a call that
  // is running.

  // `from` is the advertised address of the node that sent it. Return what
  // Deliver gave, so that the senders over there are slowed.
  using Service = std::function<Receipt(const std::string& from,
                                        std::string_view key, Message message)>;
  void Serve(std::string_view service, Service callback);
  Channel OpenChannel(const std::string& address, std::string_view service);

  // Control packets arrive in order or not at all, and never wait for a worker.
  // Those queued for a peer are dropped when a dial fails. A dial is repeated
  // at most 250 ms later if there are more. SendControl never calls back.
  using ControlService =
      std::function<void(const std::string& from, std::string_view packet)>;
  void ServeControl(std::string_view service, ControlService callback);
  void SendControl(const std::string& address, std::string_view service,
                   std::string_view packet);

  // Says that the node at `address` has left or been dropped: the watchers of
  // its actors get Terminated now.
  void DeclareGone(const std::string& address);

 private:
  explicit Remote(std::shared_ptr<remote_internal::Endpoint> endpoint);

  const std::shared_ptr<remote_internal::Endpoint> endpoint_;
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_REMOTE_H_
