#include "tests/sim/sharding_model.h"

#include <algorithm>
#include <list>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharding/src/shard_protocol.h"
#include "sharding/src/singleton.h"

namespace troupe::sim {
namespace {

using namespace std::chrono_literals;

// So small that a count takes several pieces.
constexpr size_t kPieceBytes = 4;
constexpr std::string_view kParcelPrefix = "count=";

struct Numbered {
  int shard;
  int sender;
  uint64_t number;
  bool from_entity;
  uint64_t view = 0;
};

}  // namespace

class ShardingProcess final : public Process, private sharding::ShardHost {
 public:
  ShardingProcess(ShardingModel& model, Environment& environment,
                  const EntityOptions& options)
      : model_(model),
        environment_(environment),
        number_(++model.started),
        options_(options),
        gates_(options.shards),
        protocol_(kPieceBytes) {
    if (model_.options.declare_within > 0s) {
      DeclareLater();
    } else {
      Declare();
    }
    model_.processes[number_] = this;
    if (model_.options.send_every > 0s) KeepSending();
  }

  ~ShardingProcess() override {
    while (!entities_.empty()) Discard(entities_.begin()->first);
    model_.processes.erase(number_);
  }

  void OnView(const std::shared_ptr<const View>& view, MemberId self) override {
    view_ = view;
    self_ = self;
    if (model_.options.lossless && !HasHeir()) model_.emptied = true;
    protocol_.OnView(view, self, environment_.Now());
    Flush();
  }

  void OnLease(Instant until) override {
    const bool resumed = !leased();
    lease_ = until;
    if (!resumed) return;
    for (auto& [shard, entity] : entities_) Work(shard);
    Flush();
  }

  void OnUnreachable(const std::vector<MemberId>& members) override {
    protocol_.OnUnreachable(members);
    Flush();
  }

  void OnLeaving(std::function<void()> done) override {
    leaving_ = true;
    on_handed_off_ = std::move(done);
    Flush();
  }

  void OnDropped() override {
    protocol_.OnDropped();
    view_ = nullptr;
    on_handed_off_ = nullptr;
  }

  void Receive(Lane, const std::string&, const std::any& message) override {
    if (const auto* numbered = std::any_cast<Numbered>(&message)) {
      const auto entity = entities_.find(numbered->shard);
      if (entity != entities_.end() && numbered->view >= entity->second.view) {
        Enqueue(*numbered);
      } else if (model_.options.lossless) {
        environment_.Fail("a message reached a node without its shard");
      }
      return;
    }
    const auto& packet = std::any_cast<const v1::ShardingPacket&>(message);
    if (environment_.tracing()) environment_.Trace(packet.ShortDebugString());
    // A message just ahead of each step is the one most at risk.
    if (model_.options.send_every > 0s) SendOne();
    protocol_.Receive(packet, environment_.Now());
    Flush();
  }

  const std::string& address() const { return environment_.address(); }
  const std::string& route(int shard) const { return gates_[shard].address; }
  bool leased() const { return environment_.Now() < lease_; }
  bool idle() const { return protocol_.Idle() && buffered_ == 0; }
  bool oldest_host() const {
    const Member* oldest = view_ ? view_->Oldest(options_.role) : nullptr;
    return oldest != nullptr && oldest->id == self_;
  }
  bool hushed() const { return std::ranges::any_of(gates_, &Gate::narrow); }
  size_t load() const { return entities_.size(); }
  bool hosts() const { return !options_.proxy_only; }

 private:
  struct Gate {
    std::string address;  // Empty while closed.
    uint64_t view = 0;
    bool refusing = false;
    bool narrow = false;
    bool used = false;
    std::vector<Numbered> buffer;
  };
  struct Entity {
    uint64_t instance = 0;
    uint64_t view = 0;
    uint64_t count = 0;
    bool has_run = false;
    bool busy = false;
    bool draining = false;
    std::list<Numbered> mailbox;
  };

  void OpenRemote(int shard, const Member& owner, uint64_t view) override {
    gates_[shard].view = view;
    Open(shard, owner.address);
  }
  void OpenLocal(int shard) override { Open(shard, address()); }
  void SetNarrow(int shard, bool narrow) override {
    gates_[shard].narrow = narrow;
    model_.shards[shard].narrowings += narrow;
  }
  uint64_t EntityAsks() const override { return entity_asks_; }
  void Close(int shard) override {
    if (!gates_[shard].address.empty()) closed_.insert(shard);
    gates_[shard].address.clear();
    gates_[shard].refusing = false;
  }
  void Refuse(int shard) override {
    gates_[shard].refusing = true;
    Open(shard, "");
  }
  bool TakeUsed(int shard) override {
    return std::exchange(gates_[shard].used, false);
  }
  bool Buffering() const override { return buffered_ > 0; }

  size_t Entities() const override {
    return model_.options.shard_size *
           std::ranges::count_if(entities_, [](const auto& entity) {
             return !entity.second.draining;
           });
  }
  bool CanStart(int) override { return environment_.Random(20) != 0; }
  void Start(int shard, std::string parcel, uint64_t view) override {
    ShardHistory& history = model_.shards[shard];
    Entity entity = {.instance = ++history.starts, .view = view};
    if (!parcel.empty() &&
        !absl::SimpleAtoi(parcel.substr(kParcelPrefix.size()), &entity.count)) {
      environment_.Fail("a parcel was damaged: " + parcel);
    }
    if (model_.options.lossless && !model_.emptied &&
        entity.count != history.handled) {
      environment_.Fail(absl::StrCat("shard ", shard, " lost its state"));
    }
    if (!hosts()) environment_.Fail("a proxy was given a shard");
    if (!entities_.emplace(shard, entity).second) {
      environment_.Fail("a shard was started twice");
    }
    history.holders.push_back(this);
    if (history.holders.size() > 1) model_.contested.insert(shard);
  }
  void Drain(int shard) override { entities_.at(shard).draining = true; }
  void Resume(int shard) override {
    entities_.at(shard).draining = false;
    ++model_.shards[shard].call_offs;
  }
  std::optional<std::string> Release(int shard) override {
    const Entity& entity = entities_.at(shard);
    if (!entity.mailbox.empty() || !leased()) return std::nullopt;
    if (model_.options.drains_need_a_hush && !hushed()) return std::nullopt;
    std::string parcel = absl::StrCat(std::string(kParcelPrefix), entity.count);
    Discard(shard);
    return parcel;
  }
  void Discard(int shard) override {
    entities_.erase(shard);
    std::erase(model_.shards[shard].holders, this);
    if (model_.shards[shard].holders.size() < 2) model_.contested.erase(shard);
  }

  // Whether the view has nobody leaving, or a host that the coordinator knows.
  bool HasHeir() const {
    const auto leaving = [](const Member& member) {
      return member.status == MemberStatus::kLeaving;
    };
    return std::ranges::none_of(view_->members, leaving) ||
           std::ranges::any_of(model_.processes, [&](const auto& entry) {
             const ShardingProcess& other = *entry.second;
             const Member* member = view_->Find(other.self_);
             return other.routed_ && other.hosts() && member != nullptr &&
                    member->status == MemberStatus::kUp;
           });
  }

  void Open(int shard, const std::string& address) {
    Gate& gate = gates_[shard];
    gate.address = address;
    routed_ = true;
    closed_.erase(shard);
    buffered_ -= gate.buffer.size();
    for (const Numbered& message : std::exchange(gate.buffer, {})) {
      Send(message);
    }
  }

  void Declare() {
    declared_ = true;
    protocol_.Declare({model_.options.singleton
                           ? sharding::SingletonTypeName("counter")
                           : "counter",
                       options_, this});
  }

  void DeclareLater() {
    environment_.After(Upto(model_.options.declare_within), [this] {
      Declare();
      Flush();
      if (!model_.calm) DeclareLater();
    });
  }

  void KeepSending() {
    if (model_.calm) return;
    SendOne();
    environment_.After(Upto(model_.options.send_every * 2),
                       [this] { KeepSending(); });
  }

  void SendOne() {
    if (model_.calm || leaving_ || view_ == nullptr || !declared_) return;
    ++model_.sent;
    // Each process has two senders, of which one is an entity.
    const bool from_entity = environment_.Random(2) == 0;
    Send({static_cast<int>(environment_.Random(gates_.size())),
          2 * number_ + from_entity, ++last_sent_, from_entity});
  }

  void Send(Numbered message) {
    Gate& gate = gates_[message.shard];
    const bool passes = !gate.narrow || message.from_entity;
    entity_asks_ += model_.options.entities_ask && message.from_entity &&
                    (gate.narrow || gate.address.empty());
    if (passes && gate.address == address()) {
      Enqueue(message);
    } else if (passes && !gate.address.empty()) {
      gate.used = true;
      message.view = gate.view;
      environment_.Send(Lane::kData, gate.address, message);
    } else if (gate.refusing || buffered_ == options_.buffer_limit) {
      ++model_.dead_letters;
    } else {
      ++buffered_;
      gate.buffer.push_back(message);
    }
  }

  void Enqueue(const Numbered& message) {
    entities_.at(message.shard).mailbox.push_back(message);
    Work(message.shard);
  }

  // Starts a handler, which takes its message out of the mailbox when it ends.
  void Work(int shard) {
    Entity& entity = entities_.at(shard);
    if (entity.busy || entity.mailbox.empty() || !leased()) return;
    entity.busy = true;
    const Numbered& message = entity.mailbox.front();
    ShardHistory& history = model_.shards[shard];
    uint64_t& last = history.last_handled[message.sender];
    // Only handlers count: a dropped node may still obey an old grant.
    if (!std::exchange(entity.has_run, true)) history.running = entity.instance;
    if (entity.instance != history.running) {
      environment_.Fail(absl::StrCat("shard ", shard, " has two owners"));
    } else if (message.number <= last) {
      environment_.Fail(absl::StrCat("shard ", shard, " got message ",
                                     message.number, " after ", last));
    }
    last = message.number;
    const Duration longest =
        environment_.Random(50) == 0 ? model_.options.slow_handler : 1ms;
    environment_.After(Upto(longest),
                       [this, shard, instance = entity.instance] {
                         FinishHandler(shard, instance);
                       });
  }

  void FinishHandler(int shard, uint64_t instance) {
    const auto found = entities_.find(shard);
    if (found == entities_.end() || found->second.instance != instance) return;
    Entity& entity = found->second;
    entity.busy = false;
    entity.mailbox.pop_front();
    ++entity.count;
    ++model_.shards[shard].handled;
    ++model_.handled;
    Work(shard);
    if (entity.draining) Flush();
  }

  void Flush() {
    protocol_.Flush(environment_.Now(), [this](sharding::Outgoing& outgoing) {
      const Lane lane = outgoing.follows_data() ? Lane::kData : Lane::kControl;
      ++model_.packets;
      environment_.Send(lane, outgoing.address, std::move(outgoing.packet));
    });
    model_.most_closed = std::max<int>(model_.most_closed, closed_.size());
    if (on_handed_off_ && protocol_.HandedOff()) {
      std::exchange(on_handed_off_, nullptr)();
    }
    if (ticking_ || protocol_.Idle()) return;
    ticking_ = true;
    environment_.After(sharding::ShardProtocol::kTickInterval, [this] {
      ticking_ = false;
      protocol_.Tick(environment_.Now());
      Flush();
    });
  }

  Duration Upto(Duration bound) {
    return Duration(environment_.Random(bound.count()));
  }

  ShardingModel& model_;
  Environment& environment_;
  const int number_;
  uint64_t entity_asks_ = 0;
  const EntityOptions options_;

  std::shared_ptr<const View> view_;
  MemberId self_;
  Instant lease_ = Instant::min();
  bool leaving_ = false;
  std::function<void()> on_handed_off_;

  std::vector<Gate> gates_;
  std::set<int> closed_;
  std::map<int, Entity> entities_;
  size_t buffered_ = 0;
  uint64_t last_sent_ = 0;
  bool declared_ = false;
  bool routed_ = false;
  bool ticking_ = false;
  sharding::ShardProtocol protocol_;
};

ShardingModel::ShardingModel(ShardingModelOptions model_options)
    : options(std::move(model_options)), shards(options.entities.shards) {}

std::unique_ptr<Process> ShardingModel::Start(Environment& environment,
                                              ClusterOptions& cluster) {
  EntityOptions entities = options.entities;
  if (options.configure) {
    options.configure(environment.address(), cluster, entities);
  }
  return std::make_unique<ShardingProcess>(*this, environment, entities);
}

absl::Status ShardingModel::Check() {
  for (const int shard : contested) {
    if (std::ranges::count_if(shards[shard].holders, &ShardingProcess::leased) >
        1) {
      return absl::InternalError(
          absl::StrCat("shard ", shard, " has two owners"));
    }
  }
  return absl::OkStatus();
}

absl::Status ShardingModel::CheckRouted() const {
  for (size_t shard = 0; shard < shards.size(); ++shard) {
    const auto& holders = shards[shard].holders;
    if (holders.size() != 1) {
      return absl::InternalError(
          absl::StrCat("shard ", shard, " has ", holders.size(), " homes"));
    }
  }
  for (const auto& [number, process] : processes) {
    for (size_t shard = 0; shard < shards.size(); ++shard) {
      if (process->route(shard) != shards[shard].holders[0]->address()) {
        return absl::InternalError(absl::StrCat(
            process->address(), " has no route to the home of shard ", shard));
      }
    }
  }
  return absl::OkStatus();
}

absl::Status ShardingModel::CheckSettled() {
  size_t fewest = shards.size();
  size_t most = 0;
  for (const auto& [number, process] : processes) {
    if (!process->idle()) {
      return absl::InternalError(process->address() + " is still busy");
    }
    if (options.singleton && process->load() > 0 && !process->oldest_host()) {
      return absl::InternalError("the singleton is not on the oldest host");
    }
    if (!process->hosts()) continue;
    fewest = std::min(fewest, process->load());
    most = std::max(most, process->load());
  }
  if (most > fewest + options.entities.rebalance_threshold) {
    return absl::InternalError(
        absl::StrCat("nodes hold from ", fewest, " to ", most, " shards"));
  }
  if (options.lossless && handled + dead_letters != sent) {
    return absl::InternalError(absl::StrCat(sent, " messages were sent, ",
                                            handled, " handled and ",
                                            dead_letters, " reported"));
  }
  return CheckRouted();
}

bool ShardingModel::Hushed() const {
  return std::ranges::any_of(
      processes, [](const auto& entry) { return entry.second->hushed(); });
}

std::map<std::string, int> ShardingModel::Loads() const {
  std::map<std::string, int> loads;
  for (const auto& [number, process] : processes) {
    loads[process->address()] = process->load();
  }
  return loads;
}

}  // namespace troupe::sim
