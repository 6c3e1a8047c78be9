// Entities that are spread over three processes, and a singleton among them.
#include <functional>
#include <latch>
#include <string>
#include <vector>

#include "bench.pb.h"
#include "bench/member.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "bench/workload.h"
#include "troupe/core/check.h"
#include "troupe/remote/cluster_client.h"
#include "troupe/sharding/entity.h"

namespace troupe::bench {
namespace {

constexpr int kEntities = 10'000;
constexpr int kInFlight = 1000;
constexpr int kAsks = 3'000'000;
constexpr int kClients = 10;

// Answers with how many messages it has had before. Shards may still be moving
// to the last node when the first ones come.
class Tally : public CarriedEntity<Ball> {
 public:
  using Accepts = Messages<Ball>;

  Ball On(Ball ball) {
    ball.set_n(state().n());
    state().set_n(ball.n() + 1);
    return ball;
  }
};

void Deploy(Config& config, Types& types) {
  types.Add<Tally>("Tally").Add<Echo<Ball>>("Echo");
  config.entities["tally"].actor.type = "Tally";
  config.singletons["echo"].actor.type = "Echo";
  config.singletons["echo"].options.role = "echo";
  // The measuring process founds the cluster, and must not host the singleton.
  if (!config.cluster.seeds.empty()) config.cluster.roles = {"echo"};
}

struct Job {
  const std::function<Ref<Tally>(const std::string& id)>& tally;
  const std::vector<std::string>& ids;
  int rounds;  // Each entity is asked once in each.
  int first_round;
  std::latch done{kInFlight};
};

// Keeps its share of the asks in flight, one for each task.
class Client : public Actor {
 public:
  Client(Job* job, int index) : job_(*job) {
    SetReentrant(true);
    for (int task = index; task < kInFlight; task += kClients)
      RunTask(AskInTurn(task));
  }

 private:
  Task<> AskInTurn(int task) {
    Ball ball;
    ball.set_body(std::string(32, 'x'));
    for (int round = 0; round < job_.rounds; ++round) {
      for (int entity = task; entity < kEntities; entity += kInFlight) {
        ball = (co_await job_.tally(job_.ids[entity]).Ask(std::move(ball)))
                   .value();
        TROUPE_CHECK(ball.n() == job_.first_round + round);
      }
    }
    job_.done.count_down();
  }

  // A failed ask must not pass for a slow run.
  void PreRestart(const std::exception&) override {
    TROUPE_CHECK(!"an ask failed");
  }

  Job& job_;
};

double AskTallies(
    ActorSystem& system,
    const std::function<Ref<Tally>(const std::string& id)>& tally) {
  std::vector<std::string> ids;
  for (int i = 0; i < kEntities; ++i)
    ids.push_back("entity-" + std::to_string(i));
  const auto run = [&](int first_round, int rounds) {
    Job job{tally, ids, rounds, first_round};
    for (int i = 0; i < kClients; ++i)
      system.Spawn<Client>(kAnonymous, &job, i);
    job.done.wait();
  };
  run(0, 1);  // Waits for the cluster to form.
  const Stopwatch watch;
  run(1, kAsks / kEntities);
  return 2.0 * kAsks / watch.Seconds();
}

double Sharded() {
  const Member member("", Deploy);
  const OtherProcess second("member", member->address());
  const OtherProcess third("member", member->address());
  const Entities<Tally> tallies = member->Entities<Tally>("tally");
  return AskTallies(member->system(),
                    [&](const std::string& id) { return tallies.Get(id); });
}

// The same asks from a fourth process, which is no member.
double FromOutside() {
  const OtherProcess first("member");
  const OtherProcess second("member", first.address());
  const OtherProcess third("member", first.address());
  ActorSystem system;
  const ClusterClient client =
      ClusterClient::Start(system, {{first.address()}}).value();
  return AskTallies(system, [&](const std::string& id) {
    return client.Entity("tally", id).As<Tally>();
  });
}

// The traffic of `remote_pairs`, all of it with the one singleton.
double Singleton() {
  constexpr int kPingers = 10;
  const Member member("", Deploy);
  const OtherProcess second("member", member->address());
  const OtherProcess third("member", member->address());
  Ball ball;
  ball.set_body(std::string(32, 'x'));
  // Waits for the cluster to form.
  TROUPE_CHECK(
      member->Singleton("echo").Ask(ball, std::chrono::minutes(1)).Wait().ok());
  return Play(member->system(),
              std::vector(kPingers, member->Singleton("echo")), {1000, 200'000},
              ball);
}

const Server kServer("member", [](const std::string& seed) {
  const Member member(seed, Deploy);
  Server::AnnounceAndWait(member->address());
});

const Workload kWorkloads[] = {{"sharded", "msg/s", Sharded},
                               {"client", "msg/s", FromOutside},
                               {"singleton", "msg/s", Singleton}};

}  // namespace
}  // namespace troupe::bench
