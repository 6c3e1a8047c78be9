// Entities that are spread over three processes, and a singleton among them.
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <string>
#include <vector>

#include "bench.pb.h"
#include "bench/other_process.h"
#include "bench/pairs.h"
#include "bench/workload.h"
#include "troupe/cluster/cluster.h"
#include "troupe/core/check.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/remote.h"
#include "troupe/sharding/sharding.h"

namespace troupe::bench {
namespace {

constexpr int kNodes = 3;
constexpr int kEntities = 10'000;
constexpr int kInFlight = 1000;
constexpr int kAsks = 3'000'000;
constexpr int kClients = 10;

// Answers with how many messages it has had before.
class Tally : public Actor {
 public:
  using Accepts = Messages<Ball>;

  Ball On(Ball ball) {
    ball.set_n(seen_++);
    return ball;
  }

 private:
  int64_t seen_ = 0;
};

class Member {
 public:
  explicit Member(std::vector<std::string> seeds) {
    // The measuring process founds the cluster, and must not host the
    // singleton.
    const std::vector<std::string> roles(seeds.size(), "echo");
    cluster_ = Cluster::Create(system_, *remote_,
                               {.data_dir = data_dir_,
                                .seeds = std::move(seeds),
                                .min_members = kNodes,
                                .roles = roles})
                   .value();
    sharding_ =
        Sharding::Create(system_, *remote_, *cluster_,
                         {{"tally", Props::Of<Tally>()}},
                         {{"echo", Props::Of<Echo<Ball>>(), {.role = "echo"}}})
            .value();
    cluster_->Start();
  }
  ~Member() {
    cluster_->Stop();
    std::filesystem::remove_all(data_dir_);
  }

  ActorSystem& system() { return system_; }
  const std::string& address() const { return remote_->address(); }
  Entities<Tally> tallies() { return sharding_->Of<Tally>("tally"); }
  AnyRef echo() { return sharding_->Singleton("echo"); }

 private:
  const std::string data_dir_ = std::filesystem::temp_directory_path() /
                                ("troupe-bench-" + std::to_string(getpid()));
  ActorSystem system_{{.log = [](const LogRecord&) {}}};
  const std::unique_ptr<Remote> remote_ =
      Remote::Start(system_, MakeGrpcTransport()).value();
  std::unique_ptr<Cluster> cluster_;
  std::unique_ptr<Sharding> sharding_;
};

struct Job {
  Entities<Tally> tallies;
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
        ball =
            (co_await job_.tallies.Get(job_.ids[entity]).Ask(std::move(ball)))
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

double Sharded() {
  Member member({});
  const OtherProcess second("member", member.address());
  const OtherProcess third("member", member.address());
  std::vector<std::string> ids;
  for (int i = 0; i < kEntities; ++i)
    ids.push_back("entity-" + std::to_string(i));
  const auto run = [&](int first_round, int rounds) {
    Job job{member.tallies(), ids, rounds, first_round};
    for (int i = 0; i < kClients; ++i)
      member.system().Spawn<Client>(kAnonymous, &job, i);
    job.done.wait();
  };
  run(0, 1);  // Waits for the cluster to form.
  const Stopwatch watch;
  run(1, kAsks / kEntities);
  return 2.0 * kAsks / watch.Seconds();
}

// The traffic of `remote_pairs`, all of it with the one singleton.
double Singleton() {
  constexpr int kPingers = 10;
  Member member({});
  const OtherProcess second("member", member.address());
  const OtherProcess third("member", member.address());
  Ball ball;
  ball.set_body(std::string(32, 'x'));
  // Waits for the cluster to form.
  TROUPE_CHECK(member.echo().Ask(ball, std::chrono::minutes(1)).Wait().ok());
  return Play(member.system(), std::vector(kPingers, member.echo()),
              {1000, 200'000}, ball);
}

const Server kServer("member", [](const std::string& seed) {
  const Member member({seed});
  Server::AnnounceAndWait(member.address());
});

const Workload kWorkloads[] = {{"sharded", "msg/s", Sharded},
                               {"singleton", "msg/s", Singleton}};

}  // namespace
}  // namespace troupe::bench
