#ifndef TROUPE_REMOTE_SRC_WATCHES_H_
#define TROUPE_REMOTE_SRC_WATCHES_H_

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_set.h"
#include "troupe/core/mutex.h"
#include "troupe/core/ref.h"

namespace troupe::remote_internal {

class Endpoint;

// Death watch across nodes, from both sides. Each signal is asked until it is
// answered, so it survives a reconnect. Thread-safe.
class Watches {
 public:
  static constexpr char kService[] = "watch";

  explicit Watches(Endpoint& endpoint) : endpoint_(endpoint) {}

  // `actor` is the reference to `path` on the node at `address`.
  void Add(const std::string& address, const std::string& path,
           const AnyRef& actor, const AnyRef& watcher);
  void Remove(const std::string& address, const std::string& path,
              const AnyRef& watcher);
  void Stop(const std::string& address, const std::string& path);

  // The node may have restarted, or died: asks about each actor again.
  void OnDisconnect(const std::string& address);
  void OnGone(const std::string& address);
  // Remoting has stopped, so every remote actor is out of reach for good.
  void Close();

  Receipt Serve(const std::string& from, std::string_view path,
                Message message);

 private:
  using Key = std::pair<std::string, std::string>;  // An address and a path.
  struct Watched {
    AnyRef actor;
    absl::flat_hash_set<AnyRef> watchers;
    std::optional<uint64_t> incarnation;  // Of the node that confirmed it.
    uint64_t request = 0;                 // The one under way, if any.
  };

  void Request(const Key& key, uint64_t request);
  void OnAnswer(const Key& key, uint64_t request,
                std::optional<uint64_t> incarnation);
  bool IsCurrent(const Key& key, uint64_t request);
  void Terminate(const Key& key);

  Endpoint& endpoint_;
  Mutex mutex_;
  std::map<Key, Watched> watched_ ABSL_GUARDED_BY(mutex_);
  uint64_t last_request_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_WATCHES_H_
