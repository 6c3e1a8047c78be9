#ifndef TROUPE_REMOTE_SRC_ENDPOINT_H_
#define TROUPE_REMOTE_SRC_ENDPOINT_H_

#include <array>
#include <atomic>
#include <cstdint>
#include <latch>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "absl/container/flat_hash_map.h"
#include "remote/src/ask_table.h"
#include "remote/src/watches.h"
#include "troupe/core/internal/sweeper.h"
#include "troupe/core/metrics.h"
#include "troupe/core/mutex.h"
#include "troupe/remote/remote.h"
#include "troupe/v1/transport.pb.h"

namespace troupe::remote_internal {

class Connection;
class Link;

// What has crossed one lane.
struct Traffic {
  std::atomic<uint64_t> sent_messages = 0;
  std::atomic<uint64_t> sent_bytes = 0;
  std::atomic<uint64_t> received_messages = 0;
  std::atomic<uint64_t> received_bytes = 0;
  std::atomic<uint64_t> connections_lost = 0;
  std::atomic<uint64_t> dials_failed = 0;
};

// What a node's links and connections share. Remote references keep it in
// memory after it has stopped. Thread-safe.
class Endpoint : public std::enable_shared_from_this<Endpoint> {
 public:
  Endpoint(ActorSystem& system, std::unique_ptr<Transport> transport,
           RemoteOptions options);

  absl::Status Start();
  void Stop(Duration flush);
  bool stopped() const { return stopped_.load(); }

  ActorSystem& system() const { return *system_; }
  Transport& transport() const { return *transport_; }
  const RemoteOptions& options() const { return options_; }
  size_t max_packet_bytes() const;
  uint64_t incarnation() const { return incarnation_; }
  const std::string& address() const { return address_; }
  // A peer may connect before Start has learnt the port.
  const std::string& AwaitAddress() const;
  std::string UriPrefix(const std::string& address) const;
  AskTable& asks() { return asks_; }
  Watches& watches() { return watches_; }
  Traffic& traffic(Lane lane) { return lanes_[static_cast<int>(lane)].traffic; }
  void Log(LogLevel level, std::string_view text) const {
    system_->log().Write(level, "remote", text);
  }

  std::shared_ptr<Link> LinkTo(const std::string& address, Lane lane);
  Channel OpenChannel(const std::string& address, std::string_view service);
  // The local actor, or selection, that a peer means by `path`.
  AnyRef Find(const std::string& path) const;
  uint64_t NewSerial() { return ++last_serial_; }
  // Supersedes the peer's earlier session. False if it has begun a later one.
  bool BeginSession(Lane lane, const v1::Hello& peer,
                    const v1::Session& session,
                    const std::shared_ptr<Connection>& connection);
  void ReportCongestion(const std::string& address, std::string_view target,
                        uint16_t delay_us);

  void Serve(std::string_view name, Remote::Service service);
  void ServeControl(std::string_view name, Remote::ControlService service);
  // Held while a frame is delivered. It guards that lane's services.
  Mutex& delivery_mutex(Lane lane) {
    return lanes_[static_cast<int>(lane)].delivery_mutex;
  }
  // Null if there is none. A data service that ends stays in place, empty.
  const Remote::Service* FindService(std::string_view name) const;
  const Remote::ControlService* FindControlService(std::string_view name) const;

 private:
  struct InboundSession {
    uint64_t incarnation = 0;
    uint64_t number = 0;
    std::weak_ptr<Connection> connection;
    Instant began;
  };
  struct LaneState {
    Traffic traffic;
    Mutex links_mutex;
    absl::flat_hash_map<std::string, std::shared_ptr<Link>> links
        ABSL_GUARDED_BY(links_mutex);
    internal::Sweeper links_sweeper ABSL_GUARDED_BY(links_mutex);

    Mutex delivery_mutex;
    // By the peer's address and the one that it dialed. For the lane's
    // handlers.
    std::map<std::pair<std::string, std::string>, InboundSession> sessions;
    internal::Sweeper sessions_sweeper;
  };

  absl::StatusOr<AnyRef> Resolve(std::string_view uri);
  Receipt ServeLink(const std::string& from, std::string_view key,
                    Message message);
  std::vector<std::shared_ptr<Link>> Links(Lane lane);
  void Flush(Duration timeout);
  void WriteMetrics(Lane lane, MetricWriter& out);

  const std::shared_ptr<ActorSystem> system_;
  const std::unique_ptr<Transport> transport_;
  const RemoteOptions options_;
  const uint64_t incarnation_;
  std::string address_;
  std::latch address_known_{1};
  std::atomic<uint64_t> last_serial_ = 0;
  AskTable asks_;
  Watches watches_;
  std::array<LaneState, 2> lanes_;
  std::map<std::string, Remote::Service, std::less<>> services_;
  std::map<std::string, Remote::ControlService, std::less<>> control_services_;
  Mutex stop_mutex_;
  std::atomic<bool> stopped_ = false;
  Metrics::Handle metrics_;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_ENDPOINT_H_
