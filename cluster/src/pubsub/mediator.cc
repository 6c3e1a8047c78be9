#include "cluster/src/pubsub/mediator.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/str_cat.h"
#include "troupe/remote/remote.h"

namespace troupe::pubsub {
namespace {

constexpr char kService[] = "topics";
constexpr std::chrono::seconds kLongestHold(3);
constexpr size_t kMaxHeldBytes = 64 << 20;
// Senders are slowed from this part of that.
constexpr size_t kHeldLoadBytes = kMaxHeldBytes / 64;

// A group's messages avoid a node that is leaving, and more so one that may be
// dead.
int RankOf(MemberId id, const ClusterState& state) {
  const Member* member = state.view->Find(id);
  if (member == nullptr || !state.IsReachable(id)) return 2;
  return member->status == MemberStatus::kLeaving;
}

// Of a topic's subscribers, other nodes need to know only that there are any.
size_t Announced(const Subject& subject, size_t count) {
  return subject[0] == kTopicKind ? std::min<size_t>(count, 1) : count;
}

}  // namespace

void Mediator::Open(Remote& remote) {
  replica().Open(remote, {.service = "subscribers", .light = true},
                 std::bind_front(&Mediator::OnNews, this));
  replica()
      .Read([](data::Database& database) {
        database.Watch(kRegistryKey);
        return absl::OkStatus();
      })
      .IgnoreError();
  {
    Lock lock(mutex_);
    remote_ = &remote;
    BeginHolding();
  }
  remote.Serve(kService, std::bind_front(&Mediator::Receive, this));
  Mount();
  for (const char* prefix : {kTopicPrefix, kRegistrantsPrefix}) {
    System()->Mount(prefix, std::bind_front(ResolveDestination, self()));
  }
}

void Mediator::Close() {
  Unmount();
  for (const char* prefix : {kTopicPrefix, kRegistrantsPrefix}) {
    System()->Mount(prefix, nullptr);
  }
  replica().Close();
  Remote* remote = nullptr;
  {
    Lock lock(mutex_);
    remote = std::exchange(remote_, nullptr);
    locals_.clear();
    subscriptions_.clear();
    routes_.clear();
  }
  remote->Serve(kService, nullptr);
  fan_out_->Close();
  ReleaseHeld();
}

void Mediator::Add(const Subject& subject, const AnyRef& subscriber,
                   const SubscribeOptions& options) {
  {
    Lock lock(mutex_);
    if (remote_ == nullptr) return;
    Members& members = locals_[subject][options.group];
    std::shared_ptr<Subscriber>& member = members[subscriber];
    if (member != nullptr) {
      return member->set_max_backlog(options.max_backlog_bytes);
    }
    member =
        std::make_shared<Subscriber>(subscriber, options.max_backlog_bytes);
    subscriptions_[subscriber].emplace(subject, options.group);
    Announce(subject, options.group, members.size());
  }
  subscriber.recipient()->AddWatcher(self());
}

void Mediator::Remove(const Subject& subject, const AnyRef& subscriber,
                      const std::string& group) {
  Lock lock(mutex_);
  const auto own = subscriptions_.find(subscriber);
  if (own == subscriptions_.end() || own->second.erase({subject, group}) == 0) {
    return;
  }
  if (own->second.empty()) subscriptions_.erase(own);
  Erase(subject, group, subscriber);
}

void Mediator::OnTerminated(const AnyRef& actor) {
  Lock lock(mutex_);
  const auto own = subscriptions_.extract(actor);
  if (own.empty()) return;
  for (const auto& [subject, group] : own.mapped())
    Erase(subject, group, actor);
}

void Mediator::Erase(const Subject& subject, const std::string& group,
                     const AnyRef& subscriber) {
  Groups& groups = locals_[subject];
  groups[group].erase(subscriber);
  Announce(subject, group, groups[group].size());
  if (groups[group].empty()) groups.erase(group);
  if (groups.empty()) locals_.erase(subject);
}

void Mediator::Announce(const Subject& subject, const std::string& group,
                        size_t count) {
  routes_.erase(subject);
  if (const auto own = members_.find(state_->self); own != members_.end()) {
    Register(replica(), {{subject, group, own->first, own->second->since,
                          Announced(subject, count)}});
  }
}

void Mediator::AwaitKnown(Duration timeout, data::Callback done) {
  using data::Direction;
  using data::Quorum;
  bool member = false;
  {
    Lock lock(mutex_);
    member = !members_.empty();
  }
  if (member) {
    return replica().Await(Direction::kSpread, Quorum::kAll, timeout,
                           std::move(done));
  }
  // This ends only on a member, which by then has announced its subscribers.
  replica().Await(Direction::kGather, Quorum::kReachable, timeout,
                  [mediator = RefPtr(this), timeout, start = BootTime(),
                   done = std::move(done)](const absl::Status& joined) mutable {
                    if (!joined.ok()) return done(joined);
                    mediator->AwaitKnown(timeout - (BootTime() - start),
                                         std::move(done));
                  });
}

size_t Mediator::subscribers() const {
  Lock lock(mutex_);
  return subscriptions_.size();
}

void Mediator::OnNews(const data::Replica::News& news) {
  {
    Lock lock(mutex_);
    if (news.membership != nullptr) OnMembership(news.membership);
    for (const auto& [key, change] : news.changes) {
      if (change.whole) routes_.clear();
      for (const std::string& field : change.members) {
        routes_.erase(Subject(SubjectOf(field)));
      }
    }
    if (!holding_ || (!news.caught_up && BootTime() < hold_until_)) return;
  }
  ReleaseHeld();
}

void Mediator::OnMembership(std::shared_ptr<const ClusterState> state) {
  const std::shared_ptr<const ClusterState> before =
      std::exchange(state_, std::move(state));
  const View& view = *state_->view;
  routes_.clear();
  members_.clear();
  for (const Member& member : view.members) members_[member.id] = &member;
  if (members_.empty()) return;

  const bool joined = state_->self != before->self;
  if (joined) {
    BeginHolding();
    std::vector<Registration> own;
    for (const auto& [subject, groups] : locals_) {
      for (const auto& [group, members] : groups) {
        own.push_back({subject, group, state_->self,
                       members_[state_->self]->since,
                       Announced(subject, members.size())});
      }
    }
    Register(replica(), own);
  }
  // A node that rejoins may bring registrations of its former self.
  if (joined || (view.Oldest()->id == state_->self &&
                 view.last_removal != before->view->last_removal)) {
    RemoveDeparted(replica(), view);
  }
}

Route Mediator::MakeRoute(std::string_view subject) {
  Route route{.fan_out = fan_out_};
  std::map<std::string, Route::Group> groups;
  if (const auto own = locals_.find(subject); own != locals_.end()) {
    for (const auto& [name, members] : own->second) {
      auto& locals = groups[name].locals;
      for (const auto& member : members) locals.push_back(member.second);
    }
  }
  const std::shared_ptr<const ClusterState> latest = replica().latest();
  std::map<MemberId, size_t> nodes;
  for (const Registration& entry : LookUp(replica(), subject)) {
    const auto member = members_.find(entry.member);
    if (member == members_.end()) continue;
    const int rank = RankOf(entry.member, *latest);
    if (entry.member == state_->self) {
      route.local_rank = rank;
      continue;
    }
    const auto [node, added] = nodes.emplace(entry.member, route.nodes.size());
    if (added) {
      route.nodes.push_back(
          remote_->OpenChannel(member->second->address, kService));
    }
    groups[entry.group].hosts.push_back({node->second, entry.count, rank});
  }
  for (auto& [name, group] : groups) {
    group.name = name;
    if (name.empty() && !group.locals.empty()) {
      route.ungrouped = std::make_shared<Audience>();
      route.ungrouped->members = group.locals;
    }
    route.groups.push_back(std::move(group));
  }
  return route;
}

std::shared_ptr<const Route> Mediator::RouteOf(std::string_view subject) {
  if (remote_ == nullptr) return nullptr;
  // A node is avoided from the moment that it is marked, however long the news
  // waits for a worker.
  if (const uint64_t number = replica().latest_number();
      std::exchange(routed_for_, number) != number) {
    routes_.clear();
  }
  const auto known =
      routes_.find(absl::string_view(subject.data(), subject.size()));
  if (known != routes_.end()) return known->second;
  auto route = std::make_shared<const Route>(MakeRoute(subject));
  if (!route->groups.empty()) routes_[Subject(subject)] = route;
  return route;
}

Receipt Mediator::Send(const Destination& to, Message message) {
  sent_.fetch_add(1, std::memory_order_relaxed);
  std::shared_ptr<const Route> route;
  {
    const DeferDeadLetters defer;
    Lock lock(mutex_);
    if (holding_) [[unlikely]] {
      if (held_bytes_ > kMaxHeldBytes) {
        return System()->ReportDeadLetter(
            std::move(message), to.path, DeadLetterReason::kOverflow,
            "too much waits for this node to learn who subscribes");
      }
      held_bytes_ += sizeof(held_[0]) + to.key.size() + to.path.size() +
                     message.type().weight(message.envelope());
      held_.emplace_back(to, std::move(message));
      return Receipt::Congested(held_bytes_ / kHeldLoadBytes);
    }
    route = RouteOf(to.subject());
  }
  return Follow(route.get(), to, std::move(message));
}

Receipt Mediator::Follow(const Route* route, const Destination& to,
                         Message message) {
  if (route != nullptr) return route->Send(*System(), to, std::move(message));
  return System()->ReportDeadLetter(
      std::move(message), to.path, DeadLetterReason::kStopped,
      "pub/sub does not run on this system, or has stopped");
}

void Mediator::BeginHolding() {
  holding_ = true;
  hold_until_ = BootTime() + kLongestHold;
  System()->After(kLongestHold + membership::kRetry,
                  [mediator = RefPtr(this)] { mediator->replica().Wake(); });
}

// What is sent meanwhile is still held, so that it overtakes nothing.
void Mediator::ReleaseHeld() {
  while (true) {
    std::vector<std::pair<Destination, Message>> held;
    {
      Lock lock(mutex_);
      held.swap(held_);
      holding_ = !held.empty();
      if (!holding_) {
        held_bytes_ = 0;
        return;
      }
    }
    for (auto& [to, message] : held) {
      std::shared_ptr<const Route> route;
      {
        Lock lock(mutex_);
        route = RouteOf(to.subject());
      }
      Follow(route.get(), to, std::move(message));
    }
  }
}

Receipt Mediator::Receive(const std::string& from, std::string_view key,
                          Message message) {
  if (key.size() < 2) return Deliver(std::move(message));
  if (arrival_.key != key) arrival_ = {std::string(key), PathOf(key)};
  const Destination& to = arrival_;
  std::shared_ptr<const Route> route;
  {
    Lock lock(mutex_);
    route = RouteOf(to.subject());
  }
  if (route == nullptr) return Follow(nullptr, to, std::move(message));
  const v1::FanOut* publication = message.As<v1::FanOut>();
  if (publication == nullptr) {
    return route->Receive(*System(), to, v1::FanOut::default_instance(),
                          std::move(message));
  }
  if (type_name_ != publication->type()) {
    type_name_ = publication->type();
    type_ = FindMessageType(type_name_);
  }
  Message inner = type_ != nullptr ? Message::New(*type_) : Message();
  if (!inner || !inner.proto()->ParseFromString(publication->payload())) {
    return System()->ReportDeadLetter(
        std::move(message), to.path, DeadLetterReason::kInvalid,
        absl::StrCat("this node ",
                     inner ? "cannot parse the " : "does not know the type ",
                     type_name_, " that ", from, " published"));
  }
  inner.InheritFrom(message);
  return route->Receive(*System(), to, *publication, std::move(inner));
}

}  // namespace troupe::pubsub
