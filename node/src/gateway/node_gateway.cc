#include "node/src/gateway/node_gateway.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "node/src/config/definition.h"
#include "node/src/json.h"
#include "troupe/core/settled.h"

namespace troupe::node {
namespace {

using Code = absl::StatusCode;

constexpr size_t kDefaultListed = 1000;
constexpr size_t kMostListed = 1'000'000;
constexpr size_t kMostChanges = 8;
constexpr Duration kChangeTimeout = std::chrono::seconds(15);

constexpr char kStarting[] = "this node is starting";
constexpr char kStopping[] = "this node is shutting down";

absl::Status Starting() { return NotDelivered(Code::kUnavailable, kStarting); }
absl::Status Stopping() { return NotDelivered(Code::kUnavailable, kStopping); }

absl::Status CheckSize(const v1::Payload& payload, size_t max_json) {
  if (payload.json().size() <= max_json) return {};
  return absl::ResourceExhaustedError("the JSON is larger than the limit of " +
                                      FormatSize(max_json));
}

absl::StatusOr<Message> ReadMessage(const v1::Payload& payload,
                                    size_t max_json) {
  const MessageType* type = FindMessageType(payload.type());
  if (type == nullptr || IsInternal(payload.type())) {
    if (!IsInternal(payload.type()) &&
        google::protobuf::DescriptorPool::generated_pool()
                ->FindMessageTypeByName(payload.type()) != nullptr) {
      return Invalid("no actor of this program accepts ", Quote(payload.type()),
                     "; list it in an actor's Accepts");
    }
    std::vector<std::string> names = MessageTypeNames();
    std::erase_if(names, IsInternal);
    return Invalid(Unknown("message type", payload.type(), names));
  }
  if (absl::Status fits = CheckSize(payload, max_json); !fits.ok()) return fits;
  Message message = Message::New(*type);
  if (absl::Status read = ReadPayload(payload, *message.proto()); !read.ok())
    return read;
  return message;
}

absl::StatusOr<Duration> ReadTimeout(const google::protobuf::Duration& given) {
  if (given.seconds() >= 0 && given.seconds() <= 1'000'000) {
    const Duration timeout =
        std::chrono::seconds(given.seconds()) + Duration(given.nanos());
    if (timeout > Duration(0) && timeout <= kMaxAskTimeout) return timeout;
  }
  return Invalid("the timeout must be more than 0 and at most ",
                 FormatDuration(kMaxAskTimeout));
}

// The first name after `prefix` in `path`, if that is how it starts.
std::optional<std::string> NameUnder(absl::string_view path,
                                     absl::string_view prefix) {
  if (!absl::ConsumePrefix(&path, prefix)) return std::nullopt;
  return std::string(path.substr(0, path.find('/')));
}

std::string Notice(const ClusterState& state) {
  if (state.phase == NodePhase::kUp) return "";
  return absl::StrCat("this node is ", std::string(ToString(state.phase)),
                      state.reason.empty() ? "" : ": ", state.reason);
}

void Describe(const Member& member, const ClusterState& state,
              v1::ListMembersResponse::Member& row) {
  row.set_address(member.address);
  row.set_status(std::string(ToString(member.status)));
  row.mutable_roles()->Add(member.roles.begin(), member.roles.end());
  row.set_oldest(&member == state.view->Oldest());
  row.set_reachable(state.IsReachable(member.id));
  row.set_voter(state.view->IsVoter(member.id.node));
  row.set_zone(member.zone);
  row.set_version(member.version);
}

}  // namespace

bool IsInternal(const std::string& type) {
  return absl::StartsWith(type, "troupe.v1.") && type != "troupe.v1.ActorRef";
}

absl::StatusOr<const google::protobuf::Message*> ProtoOf(
    const absl::StatusOr<Message>& reply) {
  if (!reply.ok()) return reply.status();
  if (reply->Is<Done>()) return &Gateway::Empty::default_instance();
  if (reply->proto() != nullptr) return reply->proto();
  return absl::InternalError("the actor answered with " + reply->TypeName() +
                             ", which is not a protobuf message");
}

void NodeGateway::Open(Sharding& sharding) {
  Lock admin_lock(admin_mutex_);
  sharding_ = &sharding;
  Lock lock(mutex_);
  phase_ = Phase::kOpen;
}

void NodeGateway::BeginDrain() {
  Lock lock(mutex_);
  draining_ = true;
}

void NodeGateway::Close(Duration timeout) {
  {
    Lock lock(mutex_);
    if (phase_ == Phase::kOpen) phase_ = Phase::kClosed;
    const auto end = std::chrono::steady_clock::now() + timeout;
    while (calls_ > 0 &&
           idle_.wait_until(mutex_, end) == std::cv_status::no_timeout) {
    }
    while (invoking_ > 0) idle_.wait(mutex_);
  }
  Lock lock(admin_mutex_);
  sharding_ = nullptr;
}

void NodeGateway::AwaitChanges() {
  std::list<std::future<void>> changes;  // Awaited outside the lock.
  Lock lock(admin_mutex_);
  changes.swap(changes_);
}

NodeGateway::Phase NodeGateway::phase() const {
  Lock lock(mutex_);
  return phase_;
}

absl::Status NodeGateway::Openness() const {
  const Phase now = phase();
  if (now == Phase::kOpen) return {};
  return now == Phase::kStarting ? Starting() : Stopping();
}

absl::Status NodeGateway::Enter() {
  Lock lock(mutex_);
  if (phase_ == Phase::kClosed) return Stopping();
  if (phase_ == Phase::kStarting) return Starting();
  if (calls_ >= config_.gateway.max_calls) {
    return NotDelivered(Code::kResourceExhausted,
                        absl::StrCat("this node has ", calls_,
                                     " calls in flight: gateway.max_calls"));
  }
  ++calls_;
  return {};
}

void NodeGateway::Exit() {
  Lock lock(mutex_);
  if (--calls_ == 0 && phase_ == Phase::kClosed) idle_.notify_all();
}

template <class Response>
bool NodeGateway::Admit(Done<Response>& done) {
  if (const absl::Status refusal = Enter(); !refusal.ok()) {
    done(refusal);
    return false;
  }
  done = [this, done = std::move(done)](absl::StatusOr<Response> result) {
    done(std::move(result));
    Exit();
  };
  return true;
}

absl::Status NodeGateway::CheckEntityType(const std::string& type) const {
  if (config_.entities.contains(type)) return {};
  // A reload may have added it.
  Lock lock(admin_mutex_);
  if (sharding_ == nullptr) return Stopping();
  const std::vector<std::string> types = sharding_->Types();
  if (std::ranges::count(types, type) > 0) return {};
  return absl::NotFoundError(Unknown("entity type", type, types));
}

absl::StatusOr<AnyRef> NodeGateway::Resolve(const std::string& target) const {
  absl::string_view path = target;
  if (absl::ConsumePrefix(&path, "troupe://")) {
    path.remove_prefix(std::min(path.find('/'), path.size()));
  }
  // The rest of the tree is the runtime's own, and not for outsiders.
  const std::optional<std::string> actor = NameUnder(path, "/user/");
  const std::optional<std::string> entity = NameUnder(path, "/entity/");
  const bool mounted = entity || absl::StartsWith(path, "/singleton/") ||
                       absl::StartsWith(path, "/topic/");
  const bool local = path.size() == target.size();
  // Only a local mount takes what follows it as plain text.
  if (!(mounted && local) &&
      (!(actor || mounted) || absl::StrContains(target + "/", "/../"))) {
    return Invalid(
        "the target ", Quote(target),
        " is not /user/NAME, /entity/TYPE/ID, /singleton/NAME, /topic/NAME or "
        "troupe://CLUSTER@HOST:PORT/user/NAME");
  }
  if (entity && local) {
    if (absl::Status known = CheckEntityType(*entity); !known.ok())
      return known;
  }
  // In an entity's id or a topic's name, '#' is only a character.
  absl::StatusOr<AnyRef> ref = node_.system().Resolve(
      mounted && absl::StrContains(target, '#')
          ? std::string_view(absl::StrReplaceAll(target, {{"#", "%23"}}))
          : target);
  if (!absl::IsNotFound(ref.status()) || !actor || !local) return ref;
  const auto nearest = Nearest(*actor, NamesIn(config_.actors));
  if (!nearest || nearest == actor) return ref;
  return absl::NotFoundError(absl::StrCat(
      ref.status().message(), "; did you mean '/user/", *nearest, "'?"));
}

absl::StatusOr<NodeGateway::Parcel> NodeGateway::Unpack(
    const v1::SendRequest& request,
    const std::optional<TraceContext>& trace) const {
  const std::string& key = request.idempotency_key();
  if (key.size() > kMaxIdempotencyKeyBytes) {
    return NotDelivered(
        Code::kInvalidArgument,
        absl::StrCat("the idempotency key has ", key.size(),
                     " bytes, and the limit is ", kMaxIdempotencyKeyBytes));
  }
  absl::StatusOr<Message> message =
      ReadMessage(request.message(), config_.gateway.max_body);
  absl::StatusOr<AnyRef> target =
      message.ok() ? Resolve(request.target()) : message.status();
  if (!target.ok()) return WithOutcome(target.status(), Outcome::kNotDelivered);
  if (trace || !key.empty()) message->set_context({trace, key});
  return Parcel{*std::move(target), *std::move(message)};
}

Future<Message> NodeGateway::StartAsk(
    const v1::SendRequest& request,
    const std::optional<TraceContext>& trace) const {
  const absl::StatusOr<Duration> timeout = request.has_timeout()
                                               ? ReadTimeout(request.timeout())
                                               : config_.gateway.ask_timeout;
  absl::StatusOr<Parcel> parcel =
      timeout.ok() ? Unpack(request, trace) : timeout.status();
  if (!parcel.ok()) return Settled<Message>(parcel.status());
  return parcel->target.Ask(std::move(parcel->message), *timeout);
}

void NodeGateway::Ask(const v1::SendRequest& request, Done<v1::Payload> done) {
  AskAndWrite(
      request, [done = std::move(done), as_json = request.message().has_json()](
                   const absl::StatusOr<Message>& reply, auto count) {
        const auto proto = ProtoOf(reply);
        absl::StatusOr<v1::Payload> result =
            proto.ok() ? WritePayload(**proto, as_json) : proto.status();
        count(result.status());
        done(std::move(result));
      });
}

absl::Status NodeGateway::StartTell(const v1::SendRequest& request,
                                    const std::optional<TraceContext>& trace,
                                    Duration& pause) const {
  absl::StatusOr<Parcel> parcel = Unpack(request, trace);
  if (!parcel.ok()) return parcel.status();
  const Receipt receipt = parcel->target.Deliver(std::move(parcel->message));
  pause += std::chrono::microseconds(receipt.delay_us);
  if (receipt.accepted) return {};
  return NotDelivered(Code::kUnavailable,
                      Quote(request.target()) +
                          " refused the message; an ask would give the reason");
}

template <class Report>
void NodeGateway::TellAndReport(const v1::SendRequest& request, Duration& pause,
                                Report report) {
  SendMeter::Sending sending = meter_.Begin(SendMeter::kTell, request);
  absl::Status status = Enter();
  const bool admitted = status.ok();
  if (admitted) status = StartTell(request, sending.trace, pause);
  meter_.End(std::move(sending), status);
  report(status);
  if (admitted) Exit();
}

void NodeGateway::Tell(const v1::SendRequest& request, Done<Empty> done) {
  Duration unheeded{};
  TellAndReport(request, unheeded, [&](const absl::Status& status) {
    status.ok() ? done(Empty()) : done(status);
  });
}

absl::Status NodeGateway::TellAndPace(const v1::SendRequest& request,
                                      Duration& pause) {
  absl::Status result;
  TellAndReport(request, pause,
                [&](const absl::Status& status) { result = status; });
  return result;
}

void NodeGateway::Invoke(const v1::Payload& request, Done<v1::Payload> done) {
  {
    Lock lock(mutex_);
    ++invoking_;
  }
  if (Admit(done)) InvokeAdmitted(request, std::move(done));
  Lock lock(mutex_);
  if (--invoking_ == 0) idle_.notify_all();
}

void NodeGateway::InvokeAdmitted(const v1::Payload& request,
                                 Done<v1::Payload> done) {
  if (absl::Status fits = CheckSize(request, config_.gateway.max_body);
      !fits.ok())
    return done(fits);
  const auto call = extensions().calls().find(request.type());
  if (call == extensions().calls().end() || !call->second.blocks)
    return Gateway::Invoke(request, std::move(done));
  const absl::Status started =
      RunApart([this, request, done] { Gateway::Invoke(request, done); });
  if (!started.ok()) done(started);
}

void NodeGateway::ListMembers(const Empty&,
                              Done<v1::ListMembersResponse> done) {
  if (phase() == Phase::kStarting) return done(Starting());
  const ClusterState state = node_.cluster().state();
  v1::ListMembersResponse response;
  response.set_notice(Notice(state));
  v1::ListMembersResponse::Member* self = nullptr;
  for (const Member& member : state.view->members) {
    auto* row = response.add_members();
    Describe(member, state, *row);
    if (member.address == node_.address()) self = row;
  }
  if (self == nullptr) {
    self = response.add_members();
    const ClusterOptions& own = config_.cluster;
    Describe({.address = node_.address(),
              .roles = own.roles,
              .zone = own.zone,
              .version = own.version},
             state, *self);
  }
  // Of itself the node knows more than the view does.
  self->set_status(std::string(ToString(state.phase)));
  self->set_reachable(true);
  done(std::move(response));
}

template <class Response, class List, class Convert>
void NodeGateway::ListSharded(const std::string& type, Done<Response> done,
                              List list, Convert convert) {
  if (!Admit(done)) return;
  if (absl::Status known = CheckEntityType(type); !known.ok())
    return done(known);
  Lock lock(admin_mutex_);
  if (sharding_ == nullptr) return done(Stopping());
  list(*sharding_).Then([done = std::move(done), convert](auto items) {
    if (!items.ok()) return done(items.status());
    Response response;
    for (const auto& item : *items) convert(item, response);
    done(std::move(response));
  });
}

void NodeGateway::ListShards(const v1::ListShardsRequest& request,
                             Done<v1::ListShardsResponse> done) {
  ListSharded(
      request.type(), std::move(done),
      [&](Sharding& sharding) { return sharding.ListShards(request.type()); },
      [](const ShardInfo& shard, v1::ListShardsResponse& response) {
        auto& row = *response.add_shards();
        row.set_id(shard.id);
        row.set_node(shard.node);
        row.set_entities(shard.entities);
      });
}

void NodeGateway::ListEntities(const v1::ListEntitiesRequest& request,
                               Done<v1::ListEntitiesResponse> done) {
  const size_t limit = request.limit() > 0 ? request.limit() : kDefaultListed;
  if (limit > kMostListed) {
    return done(Invalid("the limit must be at most ", kMostListed));
  }
  ListSharded(
      request.type(), std::move(done),
      [&](Sharding& sharding) {
        return sharding.ListEntities(request.type(), limit + 1,
                                     request.prefix());
      },
      [limit](const EntityInfo& entity, v1::ListEntitiesResponse& response) {
        if (std::cmp_equal(response.entities_size(), limit)) {
          return response.set_truncated(true);
        }
        auto& row = *response.add_entities();
        row.set_id(entity.id);
        row.set_shard(entity.shard);
        row.set_node(entity.node);
      });
}

absl::Status NodeGateway::RunApart(std::function<void()> work) {
  Lock lock(admin_mutex_);
  changes_.remove_if([](const std::future<void>& earlier) {
    return earlier.wait_for(Duration(0)) == std::future_status::ready;
  });
  if (changes_.size() >= kMostChanges) {
    return absl::ResourceExhaustedError(
        absl::StrCat("this node is already working on ", kMostChanges,
                     " slow calls, such as leaves or downs"));
  }
  changes_.push_back(std::async(std::launch::async, std::move(work)));
  return {};
}

void NodeGateway::Change(std::function<absl::Status()> change,
                         Done<Empty> done) {
  if (!Admit(done)) return;
  const absl::Status started = RunApart([change = std::move(change), done] {
    const absl::Status status = change();
    status.ok() ? done(Empty()) : done(status);
  });
  if (!started.ok()) done(started);
}

void NodeGateway::Leave(const v1::LeaveRequest& request, Done<Empty> done) {
  Change(
      [this, address = request.address()] {
        const std::string& member = address.empty() ? node_.address() : address;
        const absl::Status valid = CheckAddress(member);
        if (!valid.ok()) return valid;
        return node_.cluster().RequestLeave(member, kChangeTimeout);
      },
      std::move(done));
}

void NodeGateway::Down(const v1::DownRequest& request, Done<Empty> done) {
  Change(
      [this, members = std::vector<std::string>(request.addresses().begin(),
                                                request.addresses().end())] {
        absl::Status valid =
            members.empty() ? Invalid("name a member") : absl::OkStatus();
        for (const std::string& one : members) valid.Update(CheckAddress(one));
        if (!valid.ok()) return valid;
        return node_.cluster().Down(
            members, config_.cluster.drop_after * 2 + kChangeTimeout);
      },
      std::move(done));
}

absl::Status NodeGateway::Readiness() const {
  {
    Lock lock(mutex_);
    if (phase_ == Phase::kStarting) return absl::UnavailableError(kStarting);
    if (phase_ == Phase::kClosed || draining_)
      return absl::UnavailableError(kStopping);
  }
  if (node_.cluster().ready()) return extensions().Readiness();
  const std::string notice = Notice(node_.cluster().state());
  return absl::UnavailableError(notice.empty() ? "this node has no lease"
                                               : notice);
}

void NodeGateway::WriteMetrics(MetricWriter& out) const {
  meter_.WriteMetrics(out);
  out.Gauge("troupe_ready", "1 while /readyz succeeds.",
            Readiness().ok() ? 1 : 0);
  Lock lock(mutex_);
  out.Gauge("troupe_gateway_calls_in_flight",
            "Calls from outside that have not ended.", calls_);
}

}  // namespace troupe::node
