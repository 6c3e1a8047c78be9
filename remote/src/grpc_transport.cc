#include "troupe/remote/grpc_transport.h"

#include <grpcpp/alarm.h>
#include <grpcpp/grpcpp.h>
#include <pthread.h>

#include <atomic>
#include <optional>
#include <thread>
#include <utility>

#include "remote/src/grpc_streams.h"
#include "remote/src/listen_check.h"
#include "troupe/core/system.h"

namespace troupe {
namespace {

using remote_internal::AcceptedStream;
using remote_internal::DialedStream;
using remote_internal::Tag;
using std::chrono::milliseconds;
using std::chrono::steady_clock;

// Small frames that are read together are answered in one. With few to a poll,
// a request and reply workload stays in small frames, at a tenth of the rate.
constexpr int kMostEventsInPoll = 64;
// See GrpcTransport::RunControlLane.
constexpr milliseconds kDataIsBusyFor(3);
constexpr milliseconds kBusyControlInterval(2);
constexpr milliseconds kLongestControlWait(100);
constexpr milliseconds kShutdownGrace(100);

// For both ends of a connection.
constexpr std::pair<const char*, int> kConnectionSettings[] = {
    {GRPC_ARG_HTTP2_MAX_FRAME_SIZE, 4 << 20},
    // A fixed window, in place of probing pings that hold up writes.
    {GRPC_ARG_HTTP2_STREAM_LOOKAHEAD_BYTES, 16 << 20},
    {GRPC_ARG_HTTP2_BDP_PROBE, 0},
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

gpr_timespec Immediately() { return gpr_inf_past(GPR_CLOCK_MONOTONIC); }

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
  void AwaitPeer(Lane lane);
  void RunControlLane();
  static void Drain(grpc::CompletionQueue& queue);

  const GrpcOptions options_;
  ActorSystem* system_ = nullptr;  // Set while it runs.
  int max_frame_bytes_ = 0;
  Acceptor accept_;
  remote_internal::RawService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> control_queue_;
  std::unique_ptr<grpc::ServerCompletionQueue> data_queue_;
  std::unique_ptr<grpc::Server> server_;
  remote_internal::StreamSet streams_;
  std::thread control_thread_;

  std::optional<Event> awaited_;  // What Wait has left for Poll.
  std::atomic<Instant> last_data_event_ = Instant();
  std::optional<grpc::Alarm> alarm_;
  std::atomic<bool> alarm_set_ = false;
  Tag interrupted_ = [this](bool) { alarm_set_ = false; };
};

absl::StatusOr<std::string> GrpcTransport::Start(ActorSystem& system,
                                                 size_t max_frame_bytes,
                                                 Acceptor accept) {
  absl::StatusOr<HostPort> address = HostPort::Parse(options_.listen);
  if (!address.ok()) return address.status();
  if (absl::Status free = remote_internal::CheckCanListen(*address); !free.ok())
    return free;
  max_frame_bytes_ = static_cast<int>(max_frame_bytes);
  accept_ = std::move(accept);

  grpc::ServerBuilder builder;
  builder.AddListeningPort("dns:///" + address->ToString(),
                           grpc::InsecureServerCredentials(), &address->port);
  // By default two nodes could bind one port.
  builder.AddChannelArgument(GRPC_ARG_ALLOW_REUSEPORT, 0);
  for (const auto& [name, value] : kConnectionSettings)
    builder.AddChannelArgument(name, value);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIME_MS,
                             kDataKeepalive.after_ms);
  builder.AddChannelArgument(GRPC_ARG_KEEPALIVE_TIMEOUT_MS,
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

  system_ = &system;
  alarm_.emplace();
  AwaitPeer(Lane::kControl);
  AwaitPeer(Lane::kData);
  control_thread_ = std::thread([this] { RunControlLane(); });
  system.SetPoller(this);
  return address->ToString();
}

void GrpcTransport::AwaitPeer(Lane lane) {
  const auto stream = std::make_shared<AcceptedStream>(streams_, [this, lane] {
    AwaitPeer(lane);
    return accept_(lane);
  });
  streams_.Add(stream, [&] { stream->Await(service_, lane, queue(lane)); });
}

// Each dial has a channel of its own. So it resolves the name afresh, shares no
// connection with the other lane, and meets none of gRPC's own backoff.
std::shared_ptr<Stream> GrpcTransport::Dial(
    const std::string& address, Lane lane,
    std::shared_ptr<StreamHandler> handler) {
  grpc::ChannelArguments arguments;
  for (const auto& [name, value] : kConnectionSettings)
    arguments.SetInt(name, value);
  const Keepalive keepalive =
      lane == Lane::kData ? kDataKeepalive : kControlKeepalive;
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIME_MS, keepalive.after_ms);
  arguments.SetInt(GRPC_ARG_KEEPALIVE_TIMEOUT_MS, keepalive.timeout_ms);
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_HTTP_PROXY, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  arguments.SetInt(GRPC_ARG_ENABLE_CHANNELZ, 0);
  arguments.SetInt(GRPC_ARG_MINIMAL_STACK, 1);
  arguments.SetInt(GRPC_ARG_SERVICE_CONFIG_DISABLE_RESOLUTION, 1);
  arguments.SetMaxReceiveMessageSize(max_frame_bytes_);

  const auto stream =
      std::make_shared<DialedStream>(streams_, std::move(handler));
  const bool added = streams_.Add(stream, [&] {
    stream->Start(
        grpc::CreateCustomChannel(
            "dns:///" + address, grpc::InsecureChannelCredentials(), arguments),
        std::string("/") + v1::Transport::service_full_name() +
            (lane == Lane::kData ? "/Data" : "/Control"),
        queue(lane));
  });
  return added ? stream : nullptr;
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

bool GrpcTransport::Poll() {
  bool any = false;
  for (int i = 0; i < kMostEventsInPoll; ++i) {
    Event event;
    if (awaited_) {
      event = *std::exchange(awaited_, std::nullopt);
    } else if (data_queue_->AsyncNext(&event.tag, &event.ok, Immediately()) !=
               grpc::CompletionQueue::GOT_EVENT) {
      break;
    }
    any = any || event.tag != &interrupted_;
    event.Handle();
  }
  if (any)
    last_data_event_.store(steady_clock::now(), std::memory_order_relaxed);
  return any;
}

void GrpcTransport::Wait() {
  Event event;
  if (!awaited_ && data_queue_->Next(&event.tag, &event.ok)) awaited_ = event;
}

void GrpcTransport::Interrupt() {
  if (!alarm_set_.exchange(true))
    alarm_->Set(data_queue_.get(), Immediately(), &interrupted_);
}

void GrpcTransport::Drain(grpc::CompletionQueue& queue) {
  for (Event event; queue.Next(&event.tag, &event.ok);) event.Handle();
}

void GrpcTransport::Stop() {
  if (system_ == nullptr) return;
  std::exchange(system_, nullptr)->SetPoller(nullptr);
  std::thread data_thread([this] {
    if (awaited_) awaited_->Handle();
    Drain(*data_queue_);
  });
  streams_.CloseAll();
  server_->Shutdown(std::chrono::system_clock::now() + kShutdownGrace);
  streams_.AwaitEmpty();
  control_queue_->Shutdown();
  data_queue_->Shutdown();
  control_thread_.join();
  data_thread.join();
  // References may keep this object long after the services have gone.
  alarm_.reset();
  server_ = nullptr;
  control_queue_ = nullptr;
  data_queue_ = nullptr;
}

}  // namespace

std::unique_ptr<Transport> MakeGrpcTransport(GrpcOptions options) {
  return std::make_unique<GrpcTransport>(std::move(options));
}

}  // namespace troupe
