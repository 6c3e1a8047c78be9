#include "tests/system/faults/trial.h"

#include <algorithm>
#include <csignal>
#include <future>
#include <set>
#include <tuple>

#include "absl/strings/str_cat.h"
#include "load.pb.h"
#include "tests/system/faults/checkers.h"
#include "troupe/sharding/options.h"

namespace troupe::test {
namespace {

using Kind = Event::Kind;

// The threads of their own let these go on while the workers are occupied.
constexpr char kIdleYaml[] = R"(
entities:
  ledger: {type: test.Ledger}
  relay: {type: test.Relay}
  counter: {type: troupe.demo.Counter}
actors:
  witness: {type: test.Witness, dispatcher: pinned}
  stressor: {type: test.Stressor, dispatcher: pinned}
  sink: {type: test.Sink}
)";

std::string LoadYaml(Trial::Load load) {
  if (load == Trial::Load::kOff) return "";
  return absl::StrCat("  load: {type: test.Load, settings: {ledgers_per_tick: ",
                      static_cast<int>(load),
                      ", tick_ms: 5, most_seconds: 600}}\n",
                      "singletons: {last-ledger: {type: test.Ledger}}\n");
}

absl::Status Await(const std::string& what,
                   const std::function<bool()>& condition) {
  if (Eventually(condition)) return {};
  return absl::DeadlineExceededError("waited in vain for " + what);
}

// For a message whose handler returns nothing.
absl::Status Call(Daemon& daemon, const std::string& target,
                  const google::protobuf::Message& message) {
  const auto answer =
      daemon.Http({.method = "POST",
                   .target = absl::StrCat("/v1/ask", target,
                                          "?type=", message.GetTypeName(),
                                          "&timeout=50s")});
  if (!answer.ok() || answer->status == 200) return answer.status();
  return absl::UnknownError(absl::StrCat(target, ": ", answer->body));
}

bool Balanced(Daemon& daemon, const std::string& type, size_t nodes) {
  const int shards = EntityOptions().shards;
  const auto listed = daemon.Shards(type);
  if (!listed.ok() || listed->shards_size() != shards) return false;
  std::map<std::string, size_t> shares;
  for (const auto& shard : listed->shards()) ++shares[shard.node()];
  return shares.size() == nodes &&
         std::ranges::all_of(shares, [&](const auto& share) {
           return share.second == shards / nodes ||
                  share.second == shards / nodes + 1;
         });
}

}  // namespace

Trial::Trial(int nodes, Load load, const std::string& yaml)
    : load_(load),
      trace_(folder_.Path("trace")),
      cluster_(absl::StrCat(kIdleYaml, LoadYaml(load), yaml), nodes,
               TROUPE_LOAD_DAEMON) {
  for (Daemon& daemon : cluster_) {
    daemon.options().prefix = {
        "env", absl::StrCat(kTraceVariable, "=", folder_.Path("trace"))};
  }
}

std::vector<Daemon*> Trial::Running() {
  std::vector<Daemon*> running;
  for (Daemon& daemon : cluster_) {
    if (daemon.Running()) running.push_back(&daemon);
  }
  return running;
}

std::vector<Daemon*> Trial::ByAge() {
  std::vector<Daemon*> by_age;
  const v1::ListMembersResponse view = Running().at(0)->Members().value();
  for (const auto& member : view.members()) {
    for (Daemon& daemon : cluster_) {
      if (NameOf(daemon) == member.address()) by_age.push_back(&daemon);
    }
  }
  return by_age;
}

void Trial::Advertise(Daemon& daemon, const std::string& address) {
  advertised_[&daemon] = address;
  daemon.options().overrides.push_back("node.advertise=" + address);
}

std::string Trial::NameOf(const Daemon& daemon) const {
  const auto found = advertised_.find(&daemon);
  return found != advertised_.end() ? found->second : daemon.address();
}

absl::Status Trial::Start(size_t nodes) {
  std::vector<std::string> seeds;
  for (size_t i = 0; i < std::min<size_t>(cluster_.size(), 3); ++i) {
    seeds.push_back(NameOf(cluster_[i]));
  }
  for (size_t i = 0; i < std::min(cluster_.size(), nodes); ++i) {
    cluster_[i].options().seeds = seeds;
    if (!cluster_[i].Running()) cluster_[i].Start();
  }
  if (absl::Status settled = Settle(); !settled.ok()) return settled;
  if (Running().size() >= std::min(cluster_.size(), nodes)) return {};
  return absl::InternalError("a node has exited");
}

bool Trial::SeesAll(Daemon& daemon) {
  std::set<std::string> expected;
  for (const Daemon* running : Running()) expected.insert(NameOf(*running));
  const auto view = daemon.Members();
  if (!view.ok()) return false;
  for (const auto& member : view->members()) {
    if (member.status() != "up" || !member.reachable() ||
        expected.erase(member.address()) == 0) {
      return false;
    }
  }
  return expected.empty();
}

absl::Status Trial::AwaitWhole() {
  return Await("a whole cluster", [this] {
    return std::ranges::all_of(Running(),
                               [this](Daemon* one) { return SeesAll(*one); });
  });
}

absl::Status Trial::AwaitBalance() {
  if (absl::Status whole = AwaitWhole(); !whole.ok()) return whole;
  return Await("evenly spread shards", [this] {
    const std::vector<Daemon*> running = Running();
    return !running.empty() &&
           Balanced(*running[0], "ledger", running.size()) &&
           Balanced(*running[0], "relay", running.size()) &&
           Balanced(*running[0], "counter", running.size());
  });
}

absl::Status Trial::Settle() {
  const absl::Status balanced = AwaitBalance();
  if (!balanced.ok() || load_ == Load::kOff) return balanced;
  return AwaitAnswers(Running());
}

absl::Status Trial::AwaitAnswers(const std::vector<Daemon*>& askers) {
  std::set<std::pair<int, uint32_t>> missing;
  for (const Daemon* asker : askers) {
    for (uint32_t id = 0; id < kLedgers; ++id)
      missing.emplace(asker->pid(), id);
  }
  std::set<std::tuple<uint64_t, uint32_t, uint64_t>> asked;
  size_t next = events().size();
  return Await("answers from every ledger", [&] {
    for (const std::vector<Event>& all = events(); next < all.size(); ++next) {
      const Event& event = all[next];
      const std::tuple message(event.sender, event.ledger, event.number);
      if (event.kind == Kind::kAsked) asked.insert(message);
      if (event.kind == Kind::kAnswered && asked.contains(message)) {
        missing.erase({event.pid, event.ledger});
      }
    }
    return missing.empty();
  });
}

absl::Status Trial::AwaitMembers(Daemon& observer, int count) {
  return Await(absl::StrCat(count, " members"), [&] {
    const auto view = observer.Members();
    return view.ok() && view->members_size() == count;
  });
}

void Trial::Doom(const Daemon& victim) {
  trace_.Append({.kind = Kind::kFault, .pid = victim.pid()});
}

void Trial::Kill(Daemon& victim) {
  Doom(victim);
  victim.Kill();
}

void Trial::Pause(Daemon& victim) {
  Doom(victim);
  victim.Signal(SIGSTOP);
}

void Trial::Resume(Daemon& victim) {
  trace_.Append({.kind = Kind::kResumed, .pid = victim.pid()});
  victim.Signal(SIGCONT);
}

absl::Status Trial::Recover() {
  const absl::Status settled = Settle();
  trace_.Append({.kind = Kind::kRecovered});
  return settled;
}

absl::Status Trial::Stop(const std::vector<Daemon*>& daemons) {
  for (Daemon* daemon : daemons) daemon->Signal(SIGTERM);
  for (Daemon* daemon : daemons) {
    if (const int code = daemon->Wait(); code != 0) {
      return absl::InternalError(
          absl::StrCat(daemon->address(), " exited with ", code));
    }
  }
  return {};
}

absl::Status Trial::StopAll() {
  for (const Daemon* daemon : Running()) {
    trace_.Append({.kind = Kind::kEnding, .pid = daemon->pid()});
  }
  return Stop(Running());
}

absl::StatusOr<uint64_t> Trial::Saturate(std::chrono::seconds duration,
                                         std::chrono::milliseconds handler) {
  std::vector<std::future<absl::StatusOr<load::Saturated>>> results;
  for (Daemon* daemon : Running()) {
    load::Saturate saturate;
    saturate.set_seconds(duration.count());
    saturate.set_handler_ms(handler.count());
    for (const Daemon* peer : Running()) {
      if (peer != daemon) saturate.add_peers(NameOf(*peer));
    }
    results.push_back(std::async(std::launch::async, [=] {
      return daemon->Ask<load::Saturated>("/user/stressor", saturate,
                                          duration + kPatience);
    }));
  }
  uint64_t least = -1;
  for (auto& result : results) {
    const absl::StatusOr<load::Saturated> saturated = result.get();
    if (!saturated.ok()) return saturated.status();
    least = std::min(least, saturated->bytes_sent());
  }
  return least;
}

int Trial::Suspicions() {
  return std::ranges::count(events(), Kind::kSuspected, &Event::kind);
}

absl::Status Trial::Finish() {
  absl::Status status;
  for (Daemon* daemon : Running()) {
    status.Update(Call(*daemon, "/user/load", load::Halt()));
  }
  // No relay may be stuck in an ask. Each node's call queues behind its tells.
  for (Daemon* daemon : Running()) {
    for (uint32_t id = 0; id < kRelays && status.ok(); ++id) {
      status = Call(*daemon, absl::StrCat("/entity/relay/", id), load::Pass());
    }
  }
  if (status.ok()) status = CheckOneOwner(events());
  if (!status.ok()) return status;
  // The last tells may still be on their way.
  (void)Eventually([&] { return (status = CheckDelivery(events())).ok(); },
                   kPatience / 4);
  status.Update(CheckOneOwner(events()));
  return status;
}

}  // namespace troupe::test
