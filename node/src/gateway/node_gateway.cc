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

// The messages of the protocols between nodes are not for outsiders to send.
bool IsInternal(const std::string& type) {
  return absl::StartsWith(type, "troupe.v1.") && type != "troupe.v1.ActorRef";
}

absl::StatusOr<Message> ReadMessage(const v1::Payload& payload,
                                    size_t max_json) {
  const MessageType* type = FindMessageType(payload.type());
  if (type == nullptr || IsInternal(payload.type())) {
    std::vector<std::string> names = MessageTypeNames();
    std::erase_if(names, IsInternal);
    return Invalid(Unknown("message type", payload.type(), names));
  }
  if (payload.json().size() > max_json) {
    return absl::ResourceExhaustedError(
        "the JSON is larger than the limit of " + FormatSize(max_json));
  }
  Message message = Message::New(*type);
  if (payload.has_json()) {
    const absl::Status status = FromJson(payload.json(), *message.proto());
    if (!status.ok()) return status;
  } else if (!message.proto()->ParseFromString(payload.binary())) {
    return Invalid("the bytes are not a valid ", payload.type());
  }
  return message;
}

absl::StatusOr<v1::Payload> WriteReply(absl::StatusOr<Message> reply,
                                       bool as_json) {
  if (!reply.ok()) return reply.status();
  const google::protobuf::Message* proto =
      reply->Is<troupe::Done>() ? &Gateway::Empty::default_instance()
                                : reply->proto();
  if (proto == nullptr) {
    return absl::InternalError("the actor answered with " + reply->TypeName() +
                               ", which is not a protobuf message");
  }
  v1::Payload payload;
  payload.set_type(proto->GetTypeName());
  if (as_json) {
    absl::StatusOr<std::string> json = ToJson(*proto);
    if (!json.ok()) return json.status();
    payload.set_json(*std::move(json));
  } else {
    payload.set_binary(proto->SerializeAsString());
  }
  return payload;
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

void NodeGateway::Open(Sharding& sharding) {
  Lock admin_lock(admin_mutex_);
  sharding_ = &sharding;
  Lock lock(mutex_);
  phase_ = Phase::kOpen;
}

void NodeGateway::Close(Duration timeout) {
  {
    Lock lock(mutex_);
    if (phase_ == Phase::kOpen) phase_ = Phase::kClosed;
    const auto end = std::chrono::steady_clock::now() + timeout;
    while (calls_ > 0 &&
           idle_.wait_until(mutex_, end) == std::cv_status::no_timeout) {
    }
  }
  Lock lock(admin_mutex_);
  sharding_ = nullptr;
}

void NodeGateway::AwaitChanges() {
  Lock lock(admin_mutex_);
  changes_.clear();
}

NodeGateway::Phase NodeGateway::phase() const {
  Lock lock(mutex_);
  return phase_;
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
  return absl::NotFoundError(
      Unknown("entity type", type, NamesIn(config_.entities)));
}

absl::StatusOr<AnyRef> NodeGateway::Resolve(const std::string& target) const {
  absl::string_view path = target;
  if (absl::ConsumePrefix(&path, "troupe://")) {
    path.remove_prefix(std::min(path.find('/'), path.size()));
  }
  // The rest of the tree is the runtime's own, and not for outsiders.
  const std::optional<std::string> actor = NameUnder(path, "/user/");
  const std::optional<std::string> entity = NameUnder(path, "/entity/");
  if ((!actor && !entity) ||
      (actor && absl::StrContains(target + "/", "/../"))) {
    return Invalid("the target ", Quote(target),
                   " is not /user/NAME, /entity/TYPE/ID or "
                   "troupe://CLUSTER@HOST:PORT/user/NAME");
  }
  const bool local = path.size() == target.size();
  if (entity && local) {
    if (absl::Status known = CheckEntityType(*entity); !known.ok())
      return known;
  }
  // In an entity's id, '#' is only a character.
  absl::StatusOr<AnyRef> ref = node_.system().Resolve(
      entity ? absl::StrReplaceAll(target, {{"#", "%23"}}) : target);
  if (!absl::IsNotFound(ref.status()) || !actor || !local) return ref;
  const auto nearest = Nearest(*actor, NamesIn(config_.actors));
  if (!nearest || nearest == actor) return ref;
  return absl::NotFoundError(absl::StrCat(
      ref.status().message(), "; did you mean '/user/", *nearest, "'?"));
}

absl::StatusOr<NodeGateway::Parcel> NodeGateway::Unpack(
    const v1::SendRequest& request) const {
  absl::StatusOr<Message> message =
      ReadMessage(request.message(), config_.gateway.max_body);
  absl::StatusOr<AnyRef> target =
      message.ok() ? Resolve(request.target()) : message.status();
  if (!target.ok()) return WithOutcome(target.status(), Outcome::kNotDelivered);
  return Parcel{*std::move(target), *std::move(message)};
}

void NodeGateway::Ask(const v1::SendRequest& request, Done<v1::Payload> done) {
  if (!Admit(done)) return;
  const absl::StatusOr<Duration> timeout = request.has_timeout()
                                               ? ReadTimeout(request.timeout())
                                               : config_.gateway.ask_timeout;
  if (!timeout.ok()) return done(timeout.status());
  absl::StatusOr<Parcel> parcel = Unpack(request);
  if (!parcel.ok()) return done(parcel.status());
  parcel->target.Ask(std::move(parcel->message), *timeout)
      .Then([done = std::move(done), as_json = request.message().has_json()](
                absl::StatusOr<Message> reply) {
        done(WriteReply(std::move(reply), as_json));
      });
}

void NodeGateway::Tell(const v1::SendRequest& request, Done<Empty> done) {
  if (!Admit(done)) return;
  absl::StatusOr<Parcel> parcel = Unpack(request);
  if (!parcel.ok()) return done(parcel.status());
  if (parcel->target.TryTell(std::move(parcel->message))) return done(Empty());
  done(NotDelivered(Code::kUnavailable,
                    Quote(request.target()) +
                        " refused the message; an ask would give the reason"));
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
        return sharding.ListEntities(request.type(), limit + 1);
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

void NodeGateway::Change(std::function<absl::Status()> change,
                         Done<Empty> done) {
  if (!Admit(done)) return;
  Lock lock(admin_mutex_);
  changes_.remove_if([](const std::future<void>& earlier) {
    return earlier.wait_for(Duration(0)) == std::future_status::ready;
  });
  if (changes_.size() >= kMostChanges) {
    return done(absl::ResourceExhaustedError(absl::StrCat(
        "this node is already working on ", kMostChanges, " leaves or downs")));
  }
  changes_.push_back(std::async(
      std::launch::async, [change = std::move(change), done = std::move(done)] {
        const absl::Status status = change();
        status.ok() ? done(Empty()) : done(status);
      }));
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
  const Phase now = phase();
  if (now != Phase::kOpen) {
    return absl::UnavailableError(now == Phase::kStarting ? kStarting
                                                          : kStopping);
  }
  if (node_.cluster().ready()) return {};
  const std::string notice = Notice(node_.cluster().state());
  return absl::UnavailableError(notice.empty() ? "this node has no lease"
                                               : notice);
}

}  // namespace troupe::node
