// Runs the membership machine on a thread, with a real clock, disk and network.
#include "troupe/cluster/cluster.h"

#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cluster/src/bulletin.h"
#include "cluster/src/change.h"
#include "cluster/src/clock.h"
#include "cluster/src/data_dir.h"
#include "cluster/src/membership.h"
#include "cluster/src/notifier.h"
#include "cluster/src/router_feed.h"
#include "cluster/src/seed_resolver.h"
#include "troupe/cluster/internal/event_queue.h"
#include "troupe/core/check.h"
#include "troupe/core/internal/random.h"
#include "troupe/core/system.h"
#include "troupe/remote/address.h"
#include "troupe/remote/remote.h"

namespace troupe {
namespace membership {
namespace {

constexpr char kService[] = "cluster";

using Inbox = internal::EventQueue<std::function<void()>>;

Instant Deadline(Duration timeout) {
  return BootTime() + std::min<Duration>(timeout, std::chrono::years(1));
}

absl::Status Explain(absl::StatusCode code, const ClusterState& state) {
  return absl::Status(code, Describe(state));
}

// What `facts` says under each key of `keys`, with an empty value for nothing.
Facts Under(const Facts& keys, const Facts& facts) {
  Facts found;
  for (const auto& entry : keys) {
    const auto fact = facts.find(entry.first);
    found[entry.first] = fact != facts.end() ? fact->second : "";
  }
  return found;
}

class Driver final : public Cluster {
 public:
  Driver(ActorSystem& system, Remote& remote, ClusterOptions options,
         std::unique_ptr<DataDir> directory, Durable stored)
      : log_(system.log()),
        remote_(remote),
        options_(std::move(options)),
        directory_(std::move(directory)),
        stored_(std::move(stored)),
        router_feed_(system) {
    notifier_.Add(&router_feed_);
  }
  ~Driver() override { Stop(); }

  void AddListener(ClusterListener* listener) override {
    TROUPE_CHECK(!started_);
    notifier_.Add(listener);
  }
  void DeclareFact(std::string key, std::string value) override {
    TROUPE_CHECK(!started_);
    options_.facts[std::move(key)] = std::move(value);
  }
  void DeclareTerm(std::string key, std::string value) override {
    TROUPE_CHECK(!started_);
    options_.terms[std::move(key)] = std::move(value);
  }
  void OnEnd(std::function<void(const ClusterState&)> callback) override {
    TROUPE_CHECK(!started_);
    on_end_.push_back(std::move(callback));
  }

  void Start() override;
  absl::Status Redeclare(const Facts& facts, const Facts& terms,
                         Duration timeout) override;
  void Stop() override;

  ClusterState state() const override { return bulletin_.state(); }
  bool ready() const override { return state().phase == NodePhase::kUp; }
  absl::Status AwaitReady(Duration timeout) override;

  void Subscribe(const AnyRef& subscriber) override {
    bulletin_.Subscribe(subscriber);
  }
  void Unsubscribe(const AnyRef& subscriber) override {
    bulletin_.Unsubscribe(subscriber);
  }

  absl::Status Leave(Duration timeout) override;
  absl::Status RequestLeave(std::string_view address,
                            Duration timeout) override {
    return Order(Packet::Order::LEAVE, {std::string(address)}, timeout);
  }
  absl::Status Down(const std::vector<std::string>& addresses,
                    Duration timeout) override {
    return Order(Packet::Order::DOWN, addresses, timeout);
  }

 private:
  // An order whose giver waits for the outcome.
  struct Request {
    std::vector<std::string> addresses;
    Instant deadline;
    std::optional<absl::Status> outcome;  // Written once, before `settled`.
    std::atomic<bool> settled = false;

    void Settle(absl::Status status) {
      outcome = std::move(status);
      settled = true;
    }
  };

  absl::Status Order(Packet::Order::Kind kind,
                     std::vector<std::string> addresses, Duration timeout);
  void ResolveSeeds();

  // These run on the membership thread.
  void Run();
  void Receive(const std::string& from, const std::string& bytes);
  ClusterState Step();
  void DeclareDepartures();
  ClusterState Abort(std::string reason);
  ClusterState Snapshot() const;

  const Logger log_;
  Remote& remote_;
  Mutex redeclaring_;  // Guards the options' facts and terms after Start().
  ClusterOptions options_;
  const Clock clock_{options_.clock_rate};
  std::unique_ptr<DataDir> directory_;  // Null if nothing is stored.
  Durable stored_;
  RouterFeed router_feed_;
  std::vector<std::function<void(const ClusterState&)>> on_end_;

  const std::shared_ptr<Inbox> inbox_ = std::make_shared<Inbox>();
  Bulletin bulletin_{log_};
  std::atomic<bool> started_ = false;
  std::once_flag stop_once_;
  std::optional<SeedResolver> resolver_;
  std::thread thread_;

  // These belong to the membership thread. Tasks run only there, so they may
  // use `this` even where they are posted after the driver is gone.
  std::optional<Membership> machine_;
  Notifier notifier_{[this, inbox = inbox_](MemberId id) {
    inbox->Post([this, id] { machine_->HandedOver(id); });
  }};
  std::vector<std::shared_ptr<Request>> requests_;
  const std::shared_ptr<const View> no_view_ = std::make_shared<const View>();
};

void Driver::Start() {
  TROUPE_CHECK(!started_.exchange(true));
  machine_.emplace(Config{remote_.address(), options_}, std::move(stored_),
                   RandomId(), clock_.Now());
  remote_.ServeControl(
      kService, [this](const std::string& from, std::string_view bytes) {
        inbox_->Post(
            [this, from, bytes = std::string(bytes)] { Receive(from, bytes); },
            bytes.size() + sizeof(Packet));
      });
  if (!options_.seed_dns.empty()) ResolveSeeds();
  thread_ = std::thread([this] { Run(); });
}

absl::Status Driver::Redeclare(const Facts& facts, const Facts& terms,
                               Duration timeout) {
  TROUPE_CHECK(started_);
  const Instant deadline = Deadline(timeout);
  Lock lock(redeclaring_);
  Facts added_terms;
  Amend(added_terms, terms);
  const auto shown = [&](const ClusterState& state) {
    const Member* self = state.view->Find(state.self);
    return self != nullptr && Under(facts, self->facts) == facts &&
           Under(terms, self->terms) == terms;
  };
  const auto clash = [&](const ClusterState& state) {
    return FindClash(*state.view, state.self.node, added_terms);
  };
  inbox_->Post([this, facts, terms] { machine_->Redeclare(facts, terms); });
  const ClusterState state = bulletin_.Await(
      [&](const ClusterState& now) {
        return shown(now) || clash(now) || IsFinal(now.phase);
      },
      deadline);
  if (shown(state)) {
    Amend(options_.facts, facts);
    Amend(options_.terms, terms);
    return absl::OkStatus();
  }
  inbox_->Post([this, facts = Under(facts, options_.facts),
                terms = Under(terms, options_.terms)] {
    machine_->Redeclare(facts, terms);
  });
  if (const std::optional<std::string> cause = clash(state)) {
    return absl::FailedPreconditionError(*cause);
  }
  if (IsFinal(state.phase)) {
    return Explain(absl::StatusCode::kFailedPrecondition, state);
  }
  return absl::DeadlineExceededError(
      absl::StrCat("no view showed the new facts within ",
                   FormatDuration(timeout), "; ", Describe(state)));
}

void Driver::ResolveSeeds() {
  const HostPort name = *HostPort::Parse(options_.seed_dns);
  resolver_.emplace(
      name.host, name.port, remote_.address().starts_with('['),
      [this](SeedResolver::Answer answer) {
        if (!answer.ok()) {
          // The last answer stays in use.
          log_.Write(LogLevel::kWarning, kService,
                     std::string(answer.status().message()));
          return;
        }
        inbox_->Post([this, seeds = *answer] { machine_->SetSeeds(seeds); });
      });
}

void Driver::Stop() {
  std::call_once(stop_once_, [this] {
    if (started_) remote_.ServeControl(kService, nullptr);
    resolver_.reset();
    inbox_->Close();
    if (thread_.joinable()) thread_.join();
  });
}

void Driver::Run() {
  pthread_setname_np(pthread_self(), "troupe-cluster");
  ClusterState state = Step();
  while (!IsFinal(state.phase)) {
    bulletin_.Post(std::move(state), clock_.ToBootTime(machine_->lease_until()),
                   BootTime());
    const auto tasks = inbox_->Take(
        std::min(clock_.ToBootTime(machine_->wake()) - BootTime(), kRound));
    if (!tasks) {
      state = Snapshot();
      state.phase = NodePhase::kLeft;
      state.reason = "it was stopped without leaving";
      notifier_.Drop();
      bulletin_.Post(std::move(state), Instant::min(), BootTime());
      return;
    }
    for (const auto& task : *tasks) task();
    state = Step();
  }
  inbox_->Close();
  bulletin_.Post(state, Instant::min(), BootTime());
  for (const auto& callback : on_end_) callback(state);
}

void Driver::Receive(const std::string& from, const std::string& bytes) {
  Packet packet;
  if (packet.ParseFromString(bytes)) {
    machine_->Receive(from, std::move(packet), clock_.Now());
  } else {
    log_.Write(LogLevel::kWarning, kService,
               "ignored a malformed membership packet from " + from);
  }
}

ClusterState Driver::Step() {
  const Instant now = BootTime();
  const Effects& effects = machine_->Advance(clock_.FromBootTime(now));
  if (effects.store && directory_ != nullptr) {
    if (const absl::Status stored = directory_->Store(machine_->durable());
        !stored.ok()) {
      return Abort(std::string(stored.message()));
    }
  }
  notifier_.Publish(*machine_, clock_.ToBootTime(machine_->lease_until()));
  if (effects.store) DeclareDepartures();
  for (const Outgoing& outgoing : effects.send) {
    remote_.SendControl(outgoing.address, kService,
                        outgoing.packet.SerializeAsString());
  }
  std::erase_if(requests_, [&](const std::shared_ptr<Request>& request) {
    if (now >= request->deadline) return true;
    if (machine_->OrderPending(request->addresses)) return false;
    request->Settle(absl::OkStatus());
    return true;
  });
  return Snapshot();
}

// Ends the watches on actors of nodes that have just left the view.
void Driver::DeclareDepartures() {
  const View& view = *machine_->durable().view;
  const std::shared_ptr<const View> last = bulletin_.state().view;
  if (view.lineage != last->lineage || view.last_removal <= last->number)
    return;
  for (const Member& member : last->members) {
    if (member.address != remote_.address() &&
        view.FindAddress(member.address) == nullptr) {
      remote_.DeclareGone(member.address);
    }
  }
}

// A node that cannot keep its promises must make none. To the rest it crashes.
ClusterState Driver::Abort(std::string reason) {
  notifier_.Drop();
  ClusterState state = bulletin_.state();
  state.phase = NodePhase::kFailed;
  state.reason = std::move(reason);
  return state;
}

ClusterState Driver::Snapshot() const {
  const Durable& durable = machine_->durable();
  return {machine_->phase(), machine_->Describe(), durable.self,
          durable.holding ? durable.view : no_view_, machine_->unreachable()};
}

absl::Status Driver::AwaitReady(Duration timeout) {
  const ClusterState state = bulletin_.Await(
      [](const ClusterState& now) {
        return now.phase == NodePhase::kUp || IsFinal(now.phase);
      },
      Deadline(timeout));
  if (state.phase == NodePhase::kUp) return absl::OkStatus();
  return Explain(IsFinal(state.phase) ? absl::StatusCode::kFailedPrecondition
                                      : absl::StatusCode::kDeadlineExceeded,
                 state);
}

absl::Status Driver::Leave(Duration timeout) {
  if (!started_) return absl::OkStatus();
  inbox_->Post([this] { machine_->Leave(); });
  const ClusterState state = bulletin_.Await(
      [](const ClusterState& now) { return IsFinal(now.phase); },
      Deadline(timeout));
  if (state.phase == NodePhase::kFailed) {
    return Explain(absl::StatusCode::kFailedPrecondition, state);
  }
  return IsFinal(state.phase)
             ? absl::OkStatus()
             : Explain(absl::StatusCode::kDeadlineExceeded, state);
}

absl::Status Driver::Order(Packet::Order::Kind kind,
                           std::vector<std::string> addresses,
                           Duration timeout) {
  if (addresses.empty())
    return absl::InvalidArgumentError("no member is named");
  const auto request = std::make_shared<Request>();
  request->addresses = std::move(addresses);
  request->deadline = Deadline(timeout);
  inbox_->Post([this, kind, request] {
    absl::Status given =
        machine_->Order(kind, request->addresses,
                        clock_.FromBootTime(request->deadline), clock_.Now());
    if (given.ok()) {
      requests_.push_back(request);
    } else {
      request->Settle(std::move(given));
    }
  });
  const ClusterState state = bulletin_.Await(
      [&](const ClusterState& now) {
        return request->settled || IsFinal(now.phase);
      },
      request->deadline);
  if (request->settled) return *request->outcome;
  if (IsFinal(state.phase)) {
    return Explain(absl::StatusCode::kFailedPrecondition, state);
  }
  return absl::DeadlineExceededError(
      absl::StrCat("no view showed the order obeyed within ",
                   FormatDuration(timeout), "; ", Describe(state)));
}

}  // namespace
}  // namespace membership

absl::StatusOr<std::unique_ptr<Cluster>> Cluster::Create(
    ActorSystem& system, Remote& remote, ClusterOptions options) {
  if (absl::Status valid = CheckClusterOptions(options); !valid.ok()) {
    return valid;
  }
  std::unique_ptr<membership::DataDir> directory;
  absl::StatusOr<membership::Durable> stored = membership::Durable();
  if (!options.data_dir.empty()) {
    auto opened = membership::DataDir::Open(options.data_dir, system.name());
    if (!opened.ok()) return opened.status();
    directory = *std::move(opened);
    stored = directory->Load();
    if (!stored.ok()) return stored.status();
  }
  return std::make_unique<membership::Driver>(
      system, remote, std::move(options), std::move(directory),
      *std::move(stored));
}

}  // namespace troupe
