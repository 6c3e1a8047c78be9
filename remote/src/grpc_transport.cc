#include "troupe/remote/grpc_transport.h"

#include <grpcpp/alarm.h>
#include <grpcpp/grpcpp.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/socket.h>

#include <algorithm>
#include <atomic>
#include <optional>
#include <thread>
#include <utility>

#include "remote/src/grpc_credentials.h"
#include "remote/src/grpc_streams.h"
#include "remote/src/listener.h"
#include "remote/src/resolver.h"
#include "troupe/core/system.h"
#include "troupe/remote/internal/ping_timeout.h"

namespace troupe {
namespace {

using remote_internal::AcceptedStream;
using remote_internal::DialedStream;
using remote_internal::LateRead;
using remote_internal::Listener;
using remote_internal::Resolver;
using remote_internal::Tag;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Small frames that are read together are answered in one. With few to a poll,
// a request and reply workload stays in small frames, at a tenth of the rate.
constexpr int kMostEventsInPoll = 64;
// Only a frame that was being waited for is answered before the next is read.
// It counts as such if the queue was found empty this recently.
constexpr std::chrono::microseconds kLullLasts(100);
// See GrpcTransport::RunControlLane.
constexpr milliseconds kDataIsBusyFor(3);
constexpr milliseconds kBusyControlInterval(2);
constexpr milliseconds kLongestControlWait(100);
constexpr milliseconds kShutdownGrace(100);
// For a caller to get through TLS and HTTP/2's preface.
constexpr int kHandshakeTimeoutMs = 5000;
// What gRPC may hold of the input from all callers: this, or 16 frames.
constexpr size_t kLeastInputQuota = 512 << 20;

// For both ends of a connection. Bandwidth probing stays on: without it, gRPC
// 1.51 keeps the connection's window at 64 KiB, whatever the stream's is.
constexpr std::pair<const char*, int> kConnectionSettings[] = {
    {GRPC_ARG_HTTP2_MAX_PINGS_WITHOUT_DATA, 0},
    {GRPC_ARG_HTTP2_MIN_RECV_PING_INTERVAL_WITHOUT_DATA_MS, 500},
    {GRPC_ARG_HTTP2_MAX_PING_STRIKES, 0},
};

// A silent peer is pinged, and then given up on.
struct Keepalive {
  int after_ms;
  int timeout_ms;
};
constexpr Keepalive kControlKeepalive = {1000, 2000};
constexpr Keepalive kDataKeepalive = {2000, 5000};
constexpr int kStuckWriteTimeoutMs =
    kDataKeepalive.after_ms + kDataKeepalive.timeout_ms;

gpr_timespec Immediately() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

// Ends a thread's wait on a completion queue. Thread-safe.
class Bell {
 public:
  explicit Bell(grpc::CompletionQueue& queue) : queue_(queue) {}

  void Ring() {
    if (!rung_.exchange(true)) alarm_.Set(&queue_, Immediately(), &heard_);
  }
  bool Owns(const void* tag) const { return tag == &heard_; }

 private:
  grpc::CompletionQueue& queue_;
  grpc::Alarm alarm_;
  std::atomic<bool> rung_ = false;
  Tag heard_ = [this](bool) { rung_ = false; };
};

class GrpcTransport final : public Transport, public Poller {
 public:
  explicit GrpcTransport(GrpcOptions options) : options_(std::move(options)) {}
  ~GrpcTransport() override { Stop(); }

  absl::StatusOr<std::string> Start(ActorSystem& system, size_t max_frame_bytes,
                                    Acceptor accept) override;
  std::shared_ptr<Stream> Dial(const std::string& address, Lane lane,
                               std::shared_ptr<StreamHandler> handler) override;
  void Stop() override;

  bool Poll() override;
  void Wait() override;
  void Interrupt() override;

 private:
  struct Event {
    void* tag = nullptr;
    bool ok = false;

    // The tag may destroy its owner, so it runs as a copy.
    void Handle() const { Tag (*static_cast<Tag*>(tag))(ok); }
  };

  grpc::ServerCompletionQueue& queue(Lane lane) {
    return lane == Lane::kData ? *data_queue_ : *control_queue_;
  }
  LateRead& late_read(Lane lane) {
    return lane == Lane::kData ? late_data_read_ : late_control_read_;
  }
  absl::Status Serve(const Logger& log);
  std::shared_ptr<grpc::Channel> MakeChannel(const std::string& target,
                                             Lane lane);
  void AwaitPeer(Lane lane);
  void RunControlLane();
  void NoteDataEvent();
  void DrainDataLane();

  const GrpcOptions options_;
  ActorSystem* system_ = nullptr;  // Set while it runs.
  int max_frame_bytes_ = 0;
  Acceptor accept_;
  std::shared_ptr<Renewed<TlsPems>> pems_;  // Null for plain text.
  remote_internal::RawService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> control_queue_;
  std::unique_ptr<grpc::ServerCompletionQueue> data_queue_;
  std::unique_ptr<grpc::Server> server_;
  std::unique_ptr<Listener> listener_;
  const std::shared_ptr<Resolver> resolver_ = std::make_shared<Resolver>();
  remote_internal::StreamSet streams_;
  std::thread control_thread_;
  LateRead late_data_read_;
  LateRead late_control_read_;  // Never resumed, so it puts nothing off.

  std::optional<Event> awaited_;  // What Wait has left for Poll.
  Instant last_lull_;
  std::atomic<Instant> last_data_event_ = Instant();
  std::atomic<bool> control_lane_blocks_ = false;
  std::optional<Bell> control_bell_;
  std::optional<Bell> data_bell_;
};

absl::StatusOr<std::string> GrpcTransport::Start(ActorSystem& system,
                                                 size_t max_frame_bytes,
                                                 Acceptor accept) {
  absl::StatusOr<HostPort> address = HostPort::Parse(options_.listen);
  if (!address.ok()) return address.status();
  if (!options_.tls.empty()) {
    auto pems = Renewed<TlsPems>::Open(
        "the node's certificate",
        [this] { return ReadTls(options_.tls, TlsRole::kMember); },
        system.log());
    if (!pems.ok()) return pems.status();
    pems_ = *std::move(pems);
  }
  auto listener = Listener::Bind(*address, !pems_ && !options_.insecure);
  if (!listener.ok()) return listener.status();
  listener_ = *std::move(listener);
  max_frame_bytes_ = static_cast<int>(max_frame_bytes);
  accept_ = std::move(accept);
  if (absl::Status serving = Serve(system.log()); !serving.ok()) return serving;

  system_ = &system;
  control_bell_.emplace(*control_queue_);
  data_bell_.emplace(*data_queue_);
  AwaitPeer(Lane::kControl);
  AwaitPeer(Lane::kData);
  if (options_.on_serving) options_.on_serving(*data_queue_);
  control_thread_ = std::thread([this] { RunControlLane(); });
  system.SetPoller(this);
  return listener_->address().ToString();
}

absl::Status GrpcTransport::Serve(const Logger& log) {
  using Entrance = grpc::experimental::ExternalConnectionAcceptor;
  grpc::ServerBuilder builder;
  const std::shared_ptr<Entrance> entrance =
      builder.experimental().AddExternalConnectionAcceptor(
          grpc::ServerBuilder::experimental_type::ExternalConnectionType::
              FROM_FD,
          pems_ ? std::make_shared<remote_internal::RenewedServerCredentials>(
                      pems_)
                : grpc::InsecureServerCredentials());
  builder.AddChannelArgument(GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS,
                             kHandshakeTimeoutMs);
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(
      std::max(kLeastInputQuota, size_t{16} * max_frame_bytes_)));
  for (const auto& [name, value] : kConnectionSettings)
    builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             kDataKeepalive.after_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
                             kDataKeepalive.timeout_ms);
  builder.AddChannelArgument(remote_internal::kPingTimeoutMsArgument,
                             kDataKeepalive.timeout_ms);
  builder.SetMaxReceiveMessageSize(max_frame_bytes_);
  builder.RegisterService(&service_);
  for (grpc::Service* service : options_.services)
    builder.RegisterService(service);
  control_queue_ = builder.AddCompletionQueue();
  data_queue_ = builder.AddCompletionQueue();
  server_ = builder.BuildAndStart();
  if (!server_)
    return absl::UnavailableError("cannot listen on " + options_.listen);
  listener_->Start(
      options_.max_connections, log, [entrance](int listener, int socket) {
        // No ping gets past a write that is stuck. gRPC bounds
        // that wait only on the sockets that it opens.
        setsockopt(socket, IPPROTO_TCP, TCP_USER_TIMEOUT, &kStuckWriteTimeoutMs,
                   sizeof kStuckWriteTimeoutMs);
        Entrance::NewConnectionParameters connection;
        connection.listener_fd = listener;
        connection.fd = socket;
        entrance->HandleNewConnection(&connection);
      });
  return {};
}

void GrpcTransport::AwaitPeer(Lane lane) {
  const auto stream = std::make_shared<AcceptedStream>(
      streams_, late_read(lane), [this, lane](const grpc::ServerContext& call) {
        AwaitPeer(lane);
        return !pems_ || remote_internal::IsFromMember(call) ? accept_(lane)
                                                             : nullptr;
      });
  streams_.Add(stream, [&] { stream->Await(service_, lane, queue(lane)); });
}

// Each dial has a channel of its own. So it shares no connection with the other
// lane, and meets none of gRPC's own backoff.
std::shared_ptr<grpc::Channel> GrpcTransport::MakeChannel(
    const std::string& target, Lane lane) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kConnectionSettings)
    arguments.SetInt(name, value);
  const Keepalive keepalive =
      lane == Lane::kData ? kDataKeepalive : kControlKeepalive;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive.after_ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive.timeout_ms);
  arguments.SetInt(remote_internal::kPingTimeoutMsArgument,
                   keepalive.timeout_ms);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(max_frame_bytes_);
  const auto credentials =
      pems_ ? remote_internal::MemberCredentials(*pems_->Get(), arguments)
            : grpc::InsecureChannelCredentials();
  return grpc::CreateCustomChannel(target, credentials, arguments);
}

std::shared_ptr<Stream> GrpcTransport::Dial(
    const std::string& address, Lane lane,
    std::shared_ptr<StreamHandler> handler) {
  const auto stream = std::make_shared<DialedStream>(
      streams_, late_read(lane), std::move(handler),
      std::string("/") + v1::Transport::service_full_name() +
          (lane == Lane::kData ? "/Data" : "/Control"));
  // The queues are there only while the set is open.
  if (!streams_.Add(stream, [&] { stream->UseQueue(queue(lane)); }))
    return nullptr;
  resolver_->Resolve(address, [this, lane, weak = std::weak_ptr(stream)](
                                  const absl::StatusOr<std::string>& found) {
    if (const auto dialed = weak.lock()) {
      dialed->Start(found, [&](const std::string& target) {
        return MakeChannel(target, lane);
      });
    }
  });
  return stream;
}

// All of a process's sockets share one epoll set, and whichever thread blocks
// in gRPC reads them all. While data flows, this thread therefore only looks in
// now and then, and leaves the sockets to the worker that will run the actors.
void GrpcTransport::RunControlLane() {
  pthread_setname_np(pthread_self(), "troupe-control");
  while (true) {
    const bool busy =
        steady_clock::now() - last_data_event_.load(std::memory_order_relaxed) <
        kDataIsBusyFor;
    control_lane_blocks_.store(!busy, std::memory_order_relaxed);
    const gpr_timespec deadline =
        busy ? Immediately()
             : gpr_time_from_millis(kLongestControlWait.count(), GPR_TIMESPAN);
    Event event;
    switch (control_queue_->AsyncNext(&event.tag, &event.ok, deadline)) {
      case grpc::CompletionQueue::GOT_EVENT:
        event.Handle();
        break;
      case grpc::CompletionQueue::TIMEOUT:
        if (busy) std::this_thread::sleep_for(kBusyControlInterval);
        break;
      case grpc::CompletionQueue::SHUTDOWN:
        return;
    }
  }
}

void GrpcTransport::NoteDataEvent() {
  last_data_event_.store(steady_clock::now(), std::memory_order_relaxed);
  if (control_lane_blocks_.load(std::memory_order_relaxed))
    control_bell_->Ring();
}

bool GrpcTransport::Poll() {
  const Instant now = steady_clock::now();
  late_data_read_.Resume(awaited_ || now - last_lull_ < kLullLasts);
  last_lull_ = Instant();
  bool any = false;
  for (int i = 0; i < kMostEventsInPoll && !late_data_read_.pending(); ++i) {
    Event event;
    if (awaited_) {
      event = *std::exchange(awaited_, std::nullopt);
    } else if (data_queue_->AsyncNext(&event.tag, &event.ok, Immediately()) !=
               grpc::CompletionQueue::GOT_EVENT) {
      last_lull_ = now;
      break;
    }
    any = any || !data_bell_->Owns(event.tag);
    event.Handle();
  }
  if (any) NoteDataEvent();
  return any;
}

void GrpcTransport::Wait() {
  late_data_read_.Resume(false);
  Event event;
  if (!awaited_ && data_queue_->Next(&event.tag, &event.ok)) awaited_ = event;
}

void GrpcTransport::Interrupt() { data_bell_->Ring(); }

void GrpcTransport::DrainDataLane() {
  late_data_read_.Resume(false);
  if (awaited_) awaited_->Handle();
  for (Event event; data_queue_->Next(&event.tag, &event.ok);) event.Handle();
}

void GrpcTransport::Stop() {
  if (system_ == nullptr) return;
  std::exchange(system_, nullptr)->SetPoller(nullptr);
  std::thread data_thread([this] { DrainDataLane(); });
  listener_ = nullptr;
  streams_.CloseAll();
  server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  streams_.AwaitEmpty();
  if (options_.on_stopping) options_.on_stopping();
  control_queue_->Shutdown();
  data_queue_->Shutdown();
  control_thread_.join();
  data_thread.join();
  // References may keep this object long after the services have gone.
  control_bell_.reset();
  data_bell_.reset();
  server_ = nullptr;
  control_queue_ = nullptr;
  data_queue_ = nullptr;
}

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(GrpcOptions options) {
  return std::make_unique<GrpcTransport>(std::move(options));
}

absl::StatusOr<std::shared_ptr<grpc::ChannelCredentials>>
MakeChannelCredentials(const TlsFiles& files,
                       grpc::ChannelArguments& arguments) {
  if (files.empty()) return grpc::InsecureChannelCredentials();
  // gRPC itself would only log what is wrong with the files.
  const absl::StatusOr<TlsPems> pems = ReadTls(files, TlsRole::kClient);
  if (!pems.ok()) return pems.status();
  arguments.SetSslTargetNameOverride(kMemberName);
  return remote_internal::WatchedCredentials(files);
}

}  // namespace troupe
