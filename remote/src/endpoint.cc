#include "remote/src/endpoint.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "absl/strings/str_cat.h"
#include "remote/src/connection.h"
#include "remote/src/deployment.h"
#include "remote/src/link.h"
#include "remote/src/remote_refs.h"
#include "troupe/core/deadline.h"
#include "troupe/core/internal/random.h"
#include "troupe/remote/address.h"
#include "troupe/v1/signals.pb.h"

namespace troupe::remote_internal {
namespace {

constexpr char kScheme[] = "troupe://";
// Takes notices of congestion, and answers anything that is asked.
constexpr char kLinkService[] = "link";
constexpr size_t kLeastPacketLimit = 16 << 20;
// What a frame may hold beside its largest message.
constexpr size_t kFrameOverhead = 1 << 20;
constexpr size_t kLargestMessageLimit = 1 << 30;
constexpr size_t kLongestUri = 16 << 10;
// No earlier session can still show up this long after a later one began.
constexpr std::chrono::minutes kSessionMemory(1);

}  // namespace

Endpoint::Endpoint(ActorSystem& system, std::unique_ptr<Transport> transport,
                   RemoteOptions options)
    : system_(system.Share()),
      transport_(std::move(transport)),
      options_(std::move(options)),
      incarnation_(RandomId()),
      asks_(RandomId()),
      watches_(*this) {}

size_t Endpoint::max_packet_bytes() const {
  return std::max(options_.max_message_bytes, kLeastPacketLimit);
}

absl::Status Endpoint::Start() {
  if (options_.max_message_bytes > kLargestMessageLimit) {
    return absl::InvalidArgumentError(
        absl::StrCat("the limit on a message's size can be at most ",
                     kLargestMessageLimit, " bytes"));
  }
  if (!options_.advertise.empty()) {
    if (auto parsed = HostPort::Parse(options_.advertise); !parsed.ok())
      return parsed.status();
  }
  Serve(kLinkService, std::bind_front(&Endpoint::ServeLink, this));
  Serve(Watches::kService, std::bind_front(&Watches::Serve, &watches_));
  Serve(kDeployService, DeployService(*this, nullptr));
  const absl::StatusOr<std::string> bound = transport_->Start(
      *system_, max_packet_bytes() + kFrameOverhead, [this](Lane lane) {
        return std::make_shared<Connection>(shared_from_this(), lane, nullptr);
      });
  if (!bound.ok()) return bound.status();
  HostPort address = *HostPort::Parse(
      options_.advertise.empty() ? *bound : options_.advertise);
  if (address.port == 0) address.port = HostPort::Parse(*bound)->port;
  address_ = address.ToString();
  system_->SetUriPrefix(UriPrefix(address_));
  system_->Mount(kScheme,
                 std::bind_front(&Endpoint::Resolve, shared_from_this()));
  system_->SetRemoteDeployer(std::bind_front(StandInFor, shared_from_this()));
  metrics_ = system_->metrics().Add([this](MetricWriter& out) {
    for (const Lane lane : {Lane::kControl, Lane::kData})
      WriteMetrics(lane, out);
  });
  address_known_.count_down();
  return absl::OkStatus();
}

const std::string& Endpoint::AwaitAddress() const {
  address_known_.wait();
  return address_;
}

void Endpoint::Stop(Duration flush) {
  Lock lock(stop_mutex_);
  if (stopped_) return;
  Flush(flush);
  stopped_ = true;
  metrics_ = nullptr;
  system_->Mount(kScheme, nullptr);
  system_->SetRemoteDeployer(nullptr);
  watches_.Close();
  for (const Lane lane : {Lane::kControl, Lane::kData}) {
    for (const auto& link : Links(lane)) link->Stop();
  }
  transport_->Stop();
  for (LaneState& lane : lanes_) {
    Lock links_lock(lane.links_mutex);
    lane.links.clear();
  }
  // A callback may hold a remote reference, and so this object.
  Lock data_lock(delivery_mutex(Lane::kData));
  Lock control_lock(delivery_mutex(Lane::kControl));
  services_.clear();
  control_services_.clear();
}

// Every peer confirms before any connection closes. Otherwise one could see a
// break, and fail its asks, with their answers still in another connection.
void Endpoint::Flush(Duration timeout) {
  if (timeout <= Duration::zero()) return;
  const Instant deadline = Deadline(system_->Now(), timeout);
  std::vector<Future<Message>> confirmations;
  for (const auto& link : Links(Lane::kData)) {
    if (!link->InUse()) continue;
    Message ping = Message::Of(Done{});
    ping.MarkEssential();
    confirmations.push_back(OpenChannel(link->address(), kLinkService)
                                .At("")
                                .Ask(std::move(ping), timeout));
  }
  for (Future<Message>& confirmation : confirmations)
    confirmation.Wait().IgnoreError();
  for (const auto& link : Links(Lane::kControl)) {
    while (link->Writing() && system_->Now() < deadline)
      std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

void Endpoint::WriteMetrics(Lane lane, MetricWriter& out) {
  const Metric::Labels labels = {
      {"lane", lane == Lane::kData ? "data" : "control"}};
  const Traffic& counts = traffic(lane);
  out.Counter("troupe_remote_sent_messages_total",
              "Messages written to other nodes.", counts.sent_messages, labels);
  out.Counter("troupe_remote_sent_bytes_total",
              "Bytes of the frames that held them.", counts.sent_bytes, labels);
  out.Counter("troupe_remote_received_messages_total",
              "Messages read from other nodes.", counts.received_messages,
              labels);
  out.Counter("troupe_remote_received_bytes_total",
              "Bytes of the frames that held them.", counts.received_bytes,
              labels);
  out.Counter("troupe_remote_connections_lost_total",
              "Connections that ended while this node wrote to them.",
              counts.connections_lost, labels);
  out.Counter("troupe_remote_dials_failed_total",
              "Attempts to connect that failed.", counts.dials_failed, labels);
  size_t queued = 0;
  for (const auto& link : Links(lane)) queued += link->QueuedBytes();
  out.Gauge("troupe_remote_queued_bytes", "Bytes that wait to be written.",
            queued, labels);
}

std::string Endpoint::UriPrefix(const std::string& address) const {
  return absl::StrCat(kScheme, system_->name(), "@", address);
}

absl::StatusOr<AnyRef> Endpoint::Resolve(std::string_view text) {
  if (text.size() > kLongestUri)
    return absl::InvalidArgumentError(
        absl::StrCat("a URI can have at most ", kLongestUri, " bytes"));
  absl::StatusOr<ActorUri> uri = ActorUri::Parse(text);
  if (!uri.ok()) return uri.status();
  if (uri->cluster != system_->name()) {
    return absl::InvalidArgumentError(
        absl::StrCat("the URI names cluster '", uri->cluster,
                     "', but this is '", system_->name(), "'"));
  }
  return AnyRef(MakeRef<RemoteRef>(LinkTo(uri->address, Lane::kData),
                                   std::move(uri->path)));
}

AnyRef Endpoint::Find(const std::string& path) const {
  const bool has_wildcard =
      path.find_first_of("*?") != path.npos && path.find('#') == path.npos;
  return has_wildcard ? system_->Select(path).ref()
                      : system_->FromUri(UriPrefix(address_) + path);
}

std::shared_ptr<Link> Endpoint::LinkTo(const std::string& address, Lane lane) {
  LaneState& state = lanes_[static_cast<int>(lane)];
  Lock lock(state.links_mutex);
  if (const auto found = state.links.find(address); found != state.links.end())
    return found->second;
  const auto link = std::make_shared<Link>(shared_from_this(), address, lane);
  if (stopped_) {
    link->Stop();
    return link;
  }
  // A link with a connection, a dial or a flush under way is held by that.
  state.links_sweeper.SweepIfDue(state.links, [](const auto& entry) {
    return entry.second.use_count() == 1;
  });
  return state.links[address] = link;
}

std::vector<std::shared_ptr<Link>> Endpoint::Links(Lane lane) {
  LaneState& state = lanes_[static_cast<int>(lane)];
  std::vector<std::shared_ptr<Link>> links;
  Lock lock(state.links_mutex);
  for (const auto& entry : state.links) links.push_back(entry.second);
  return links;
}

Channel Endpoint::OpenChannel(const std::string& address,
                              std::string_view service) {
  return Channel(AnyRef(
      MakeRef<RemoteRef>(LinkTo(address, Lane::kData), std::string(service))));
}

bool Endpoint::BeginSession(Lane lane, const v1::Hello& peer,
                            const v1::Session& session,
                            const std::shared_ptr<Connection>& connection) {
  LaneState& state = lanes_[static_cast<int>(lane)];
  const Instant now = system_->Now();
  state.sessions_sweeper.SweepIfDue(state.sessions, [&](const auto& entry) {
    return entry.second.connection.expired() &&
           now - entry.second.began > kSessionMemory;
  });
  InboundSession& latest = state.sessions[{peer.address(), session.dialed()}];
  if (latest.incarnation == peer.incarnation() &&
      latest.number > session.number())
    return false;
  if (const auto earlier = latest.connection.lock();
      earlier && earlier != connection)
    earlier->Supersede();
  latest = {peer.incarnation(), session.number(), connection, now};
  return true;
}

void Endpoint::ReportCongestion(const std::string& address,
                                std::string_view target, uint16_t delay_us) {
  v1::Congestion congestion;
  congestion.set_delay_us(delay_us);
  Message notice = Message::Of(std::move(congestion));
  notice.MarkEssential();
  OpenChannel(address, kLinkService).Send(target, std::move(notice));
}

Receipt Endpoint::ServeLink(const std::string& from, std::string_view key,
                            Message message) {
  if (const auto* congestion = message.As<v1::Congestion>()) {
    LinkTo(from, Lane::kData)
        ->NoteCongestion(key, static_cast<uint16_t>(congestion->delay_us()));
  }
  message.sender().Deliver(Message::Of(Done{}));
  return Receipt::Accepted();
}

void Endpoint::Serve(std::string_view name, Remote::Service service) {
  Lock lock(delivery_mutex(Lane::kData));
  services_[std::string(name)].swap(service);
}

void Endpoint::ServeControl(std::string_view name,
                            Remote::ControlService service) {
  Lock lock(delivery_mutex(Lane::kControl));
  control_services_[std::string(name)].swap(service);
}

const Remote::Service* Endpoint::FindService(std::string_view name) const {
  const auto found = services_.find(name);
  return found == services_.end() ? nullptr : &found->second;
}

const Remote::ControlService* Endpoint::FindControlService(
    std::string_view name) const {
  const auto found = control_services_.find(name);
  return found == control_services_.end() || !found->second ? nullptr
                                                            : &found->second;
}

}  // namespace troupe::remote_internal
