#ifndef TROUPE_REMOTE_SRC_LISTENER_H_
#define TROUPE_REMOTE_SRC_LISTENER_H_

#include <poll.h>
#include <sys/types.h>

#include <cstddef>
#include <functional>
#include <memory>
#include <thread>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "troupe/core/log.h"
#include "troupe/remote/address.h"

namespace troupe::remote_internal {

// Accepts connections for gRPC. Its own listener does not say why it cannot
// bind, settles for any one of a name's addresses, has no limit, and stops for
// good when the process is once out of descriptors.
class Listener {
 public:
  // Takes over `socket`, and closes it in the end.
  using Take = std::function<void(int listener, int socket)>;

  // Binds each address of the host. Port 0 takes a free one.
  static absl::StatusOr<std::unique_ptr<Listener>> Bind(HostPort address,
                                                        bool loopback_only);

  // `take` is not called after this.
  ~Listener();

  const HostPort& address() const { return address_; }

  // Calls `take` on a thread of its own. Connections past the limit are closed.
  void Start(size_t max_connections, const Logger& log, Take take);

 private:
  explicit Listener(HostPort address) : address_(std::move(address)) {}

  void Run(size_t max_connections, const Logger& log, const Take& take);
  bool HasRoom(size_t max_connections);

  HostPort address_;
  std::vector<pollfd> sockets_;
  // The inodes of the sockets given away, by descriptor. Nobody reports a
  // close, but the descriptor then names another inode or none.
  absl::flat_hash_map<int, ino_t> given_;
  std::thread thread_;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_LISTENER_H_
