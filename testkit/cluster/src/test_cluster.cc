#include "troupe/testkit/test_cluster.h"

#include <algorithm>
#include <exception>
#include <iostream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "testkit/cluster/src/wholeness.h"
#include "troupe/core/internal/pause.h"
#include "troupe/core/mutex.h"

namespace troupe::testkit {

// The lines of all nodes, in order of time. Thread-safe.
class TestCluster::Log {
 public:
  void Add(const std::string& address, std::string_view source,
           std::string_view text) {
    const Lock lock(mutex_);
    const auto time =
        std::chrono::floor<std::chrono::milliseconds>(BootTime() - start_);
    lines_.push_back(absl::StrCat(FormatDuration(time), " ", address, " ",
                                  std::string(source), ": ",
                                  std::string(text)));
  }
  void AddFault(const std::string& address, std::string_view text) {
    Add(address, "test", text);
  }

  std::vector<std::string> lines() {
    const Lock lock(mutex_);
    return lines_;
  }

  void PrintIfFailed() {
    if (!::testing::Test::HasFailure() && std::uncaught_exceptions() == 0)
      return;
    for (const std::string& line : lines())
      std::cout << "[ log ] " << line << '\n';
  }

 private:
  const Instant start_ = BootTime();
  Mutex mutex_;
  std::vector<std::string> lines_ ABSL_GUARDED_BY(mutex_);
};

TestCluster::TestCluster(TestClusterOptions options, Where where)
    : options_(std::move(options)), log_(std::make_shared<Log>()) {
  if (options_.nodes < 1) FailTest("A cluster needs at least one node", where);
  nodes_.resize(options_.nodes);
  try {
    for (int index = 0; index < size(); ++index) Start(index, where);
    AwaitWhole(kPatience, where);
  } catch (...) {
    log_->PrintIfFailed();
    throw;
  }
}

TestCluster::~TestCluster() { log_->PrintIfFailed(); }

std::string TestCluster::AddressOf(int index, Where where) const {
  if (index < 0 || index >= size()) {
    FailTest(absl::StrCat("There is no node ", index, ": they are 0 to ",
                          size() - 1),
             where);
  }
  return absl::StrCat("node", index, ":2551");
}

void TestCluster::Start(int index, Where where) {
  const std::string address = AddressOf(index, where);
  log_->AddFault(address, "start");
  TestNodeOptions options = {.entities = options_.entities,
                             .singletons = options_.singletons,
                             .store = options_.store};
  options.cluster.data_dir = folder_.Path(absl::StrCat(index));
  for (int seed = 0; seed < size(); ++seed)
    options.cluster.seeds.push_back(AddressOf(seed, where));
  if (index < std::ssize(options_.clock_rates))
    options.cluster.clock_rate = options_.clock_rates[index];
  if (options_.configure) options_.configure(index, options);
  options.system.log = [log = log_, address,
                        next = options.system.log](const LogRecord& record) {
    log->Add(address, record.source, record.text);
    if (next) next(record);
  };
  nodes_[index].reset(new TestNode(index, std::move(options),
                                   network_.MakeTransport(address), where));
  if (options_.set_up) options_.set_up(*nodes_[index]);
  nodes_[index]->cluster().Start();
}

std::vector<TestNode*> TestCluster::Running() const {
  std::vector<TestNode*> running;
  for (const auto& node : nodes_) {
    if (node) running.push_back(node.get());
  }
  return running;
}

TestNode& TestCluster::node(int index, Where where) {
  const std::string address = AddressOf(index, where);
  if (!nodes_[index]) FailTest(address + " is not running", where);
  return *nodes_[index];
}

TestNode& TestCluster::AnyNode(Where where) {
  for (TestNode* node : Running()) {
    if (!node->paused_) return *node;
  }
  FailTest("Every node is stopped or paused", where);
}

int TestCluster::HomeOf(std::string_view type, std::string_view id,
                        Where where) {
  const std::vector<TestNode*> running = Running();
  for (TestNode* asked : running) {
    const EntityOptions* options = FindType(*asked, type);
    if (options == nullptr) continue;
    const int shard =
        (options->shard_of ? options->shard_of(id) : HashEntityId(id)) %
        options->shards;
    for (const ShardInfo& info :
         Await(asked->sharding().ListShards(type), where)) {
      const auto home =
          std::ranges::find(running, info.node, &TestNode::address);
      if (info.id == shard && home != running.end()) return (*home)->index();
    }
  }
  FailTest(absl::StrCat("No node holds the shard of ", std::string(type), "/",
                        std::string(id)),
           where);
}

void TestCluster::AwaitWhole(Duration within, Where where) {
  std::string why;
  const auto whole = [&] {
    const std::vector<TestNode*> running = Running();
    const auto paused = std::ranges::find_if(
        running, [](TestNode* node) { return node->paused_; });
    why = paused == running.end() ? WhyNotWhole(running)
                                  : (*paused)->address() + " is paused";
    return why.empty();
  };
  if (Poll(whole, within)) return;
  FailTest(absl::StrCat("The cluster is not whole after ",
                        FormatDuration(within), ": ", why),
           where);
}

int TestCluster::Add(Where where) {
  nodes_.emplace_back();
  Start(size() - 1, where);
  return size() - 1;
}

void TestCluster::Leave(int index, Where where) {
  TestNode& leaver = node(index, where);
  log_->AddFault(leaver.address(), "leave");
  if (const absl::Status left = leaver.cluster().Leave(kPatience); !left.ok()) {
    FailTest(absl::StrCat(leaver.address(), " cannot leave: ", left.message()),
             where);
  }
  leaver.remote().Stop();  // Flushes its last replies.
  nodes_[index].reset();
}

void TestCluster::Crash(int index, Where where) {
  const std::string address = node(index, where).address();
  log_->AddFault(address, "crash");
  // So that nothing gets out while it is taken apart.
  network_.Pause(address);
  nodes_[index].reset();
  network_.Resume(address);
}

void TestCluster::Restart(int index, Where where) {
  AddressOf(index, where);
  if (nodes_[index]) Crash(index, where);
  Start(index, where);
}

void TestCluster::Pause(int index, Where where) {
  TestNode& target = node(index, where);
  log_->AddFault(target.address(), "pause");
  SetPaused(target.system(), target.paused_ = true);
  network_.Pause(target.address());
}

void TestCluster::Resume(int index, Where where) {
  TestNode& target = node(index, where);
  log_->AddFault(target.address(), "resume");
  SetPaused(target.system(), target.paused_ = false);
  network_.Resume(target.address());
}

void TestCluster::Partition(const std::vector<int>& side, Where where) {
  std::vector<int> rest;
  for (int index = 0; index < size(); ++index) {
    if (std::ranges::count(side, index) == 0) rest.push_back(index);
  }
  Partition(side, rest, where);
}

void TestCluster::Partition(const std::vector<int>& one,
                            const std::vector<int>& other, Where where) {
  for (const int near : one) {
    for (const int far : other) {
      Cut(near, far, where);
      Cut(far, near, where);
    }
  }
}

void TestCluster::Cut(int from, int to, Where where) {
  log_->AddFault(AddressOf(from, where), "cut to " + AddressOf(to, where));
  network_.Cut(AddressOf(from, where), AddressOf(to, where));
}

void TestCluster::Heal() {
  log_->AddFault("network", "heal");
  network_.HealAll();
}

void TestCluster::Disconnect(int one, int other, Where where) {
  log_->AddFault(AddressOf(one, where),
                 "disconnect from " + AddressOf(other, where));
  network_.Disconnect(AddressOf(one, where), AddressOf(other, where));
}

void TestCluster::SetDelay(Duration delay) {
  log_->AddFault("network", "delay of " + FormatDuration(delay));
  network_.SetDelay(delay);
}

void TestCluster::SetControlFaults(const ControlFaults& faults, Where where) {
  for (const double chance :
       {faults.loss, faults.duplication, faults.reordering}) {
    if (!(chance >= 0 && chance <= 1))
      FailTest(absl::StrCat("A chance is from 0 to 1, not ", chance), where);
  }
  log_->AddFault("network",
                 absl::StrCat("control loss ", faults.loss, ", duplication ",
                              faults.duplication, ", reordering ",
                              faults.reordering, ", seed ", faults.seed));
  network_.SetControlFaults(faults);
}

std::vector<std::string> TestCluster::Logs() const { return log_->lines(); }

}  // namespace troupe::testkit
