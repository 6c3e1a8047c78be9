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
  const absl::StatusOr<const MessageType*> type =
      FindPublicType(payload.type());
  if (!type.ok()) return type.status();
  if (absl::Status fits = CheckSize(payload, max_json); !fits.ok()) return fits;
  Message message = Message::New(**type);
  if (absl::Status read = ReadPayload(payload, *message.proto()); !read.ok())
    return read;
  return message;
}

// A call that came by itself, from its start to its end.
class Sending {
 public:
  Sending(SendMeter& meter, SendMeter::Verb verb,
          const v1::SendRequest& request)
      : meter_(meter),
        verb_(verb),
        trace_(
            TraceContext::Parse(request.traceparent(), request.tracestate())),
        span_(meter.StartSpan(
            verb, trace_, [&] { return request.target(); },
            request.message().type())) {}

  const std::optional<TraceContext>& trace() const { return trace_; }
  void End(const absl::Status& status) {
    meter_.End(verb_, start_, std::move(span_), status);
  }

 private:
  SendMeter& meter_;
  const SendMeter::Verb verb_;
  const Instant start_ = std::chrono::steady_clock::now();
  std::optional<TraceContext> trace_;
  std::unique_ptr<Span> span_;
};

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

absl::Status NodeGateway::Openness() const {
  const Phase now = phase_;
  if (now == Phase::kOpen) return {};
  return now == Phase::kStarting ? Starting() : Stopping();
}

absl::Status NodeGateway::Enter() {
  const size_t others = calls_++;
  absl::Status refusal = Openness();
  if (refusal.ok() && others < config_.gateway.max_calls) return {};
  Exit();
  if (!refusal.ok()) return refusal;
  return NotDelivered(Code::kResourceExhausted,
                      absl::StrCat("this node has ", config_.gateway.max_calls,
                                   " calls in flight: gateway.max_calls"));
}

void NodeGateway::Exit() {
  for (size_t calls = calls_; calls > 1;) {
    if (calls_.compare_exchange_weak(calls, calls - 1)) return;
  }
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

absl::StatusOr<AnyEntities> NodeGateway::EntitiesOf(
    const std::string& type) const {
  if (absl::Status known = CheckEntityType(type); !known.ok()) return known;
  Lock lock(admin_mutex_);
  if (sharding_ == nullptr) return Stopping();
  return sharding_->Of(type);
}

absl::Status NodeGateway::CheckMember(const std::string& address) const {
  if (address == node_.address()) return {};
  const std::shared_ptr<const View> view = node_.cluster().state().view;
  if (std::ranges::count(view->members, address, &Member::address) > 0)
    return {};
  std::vector<std::string> members;
  for (const Member& member : view->members) members.push_back(member.address);
  return absl::UnavailableError(
      absl::StrCat(Quote(address), " is not a member of this cluster; ",
                   Suggest(address, members)));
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
  if (ref.ok() && !local) {
    // Or an outsider could make the node dial any address.
    const absl::StatusOr<ActorUri> uri = ActorUri::Parse(target);
    const absl::Status member =
        uri.ok() ? CheckMember(uri->address) : uri.status();
    if (!member.ok()) return member;
  }
  if (!absl::IsNotFound(ref.status()) || !actor || !local) return ref;
  const auto nearest = Nearest(*actor, NamesIn(config_.actors));
  if (!nearest || nearest == actor) return ref;
  return absl::NotFoundError(absl::StrCat(
      ref.status().message(), "; did you mean '/user/", *nearest, "'?"));
}

absl::StatusOr<Parcel> NodeGateway::Unpack(
    const v1::SendRequest& request,
    const std::optional<TraceContext>& trace) const {
  const std::string& key = request.idempotency_key();
  if (absl::Status fits = CheckKey(key); !fits.ok()) return fits;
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
  Sending sending(meter_, SendMeter::kAsk, request);
  if (const absl::Status refusal = Enter(); !refusal.ok()) {
    sending.End(refusal);
    return done(refusal);
  }
  Future<Message> asked = StartAsk(request, sending.trace());
  asked.Then([this, sending = std::move(sending), done = std::move(done),
              as_json = request.message().has_json()](
                 const absl::StatusOr<Message>& reply) mutable {
    const auto proto = ProtoOf(reply);
    absl::StatusOr<v1::Payload> result =
        proto.ok() ? WritePayload(**proto, as_json) : proto.status();
    sending.End(result.status());
    done(std::move(result));
    Exit();
  });
}

void NodeGateway::Tell(const v1::SendRequest& request, Done<Empty> done) {
  Sending sending(meter_, SendMeter::kTell, request);
  absl::Status status = Enter();
  const bool admitted = status.ok();
  if (admitted) {
    absl::StatusOr<Parcel> parcel = Unpack(request, sending.trace());
    Duration unheeded{};
    status = parcel.ok() ? TellParcel(*std::move(parcel), unheeded)
                         : parcel.status();
  }
  sending.End(status);
  status.ok() ? done(Empty()) : done(status);
  if (admitted) Exit();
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
  if (phase_ == Phase::kStarting) return done(Starting());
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
  out.Gauge("troupe_gateway_calls_in_flight",
            "Calls from outside that have not ended.", calls_.load());
}

}  // namespace troupe::node
