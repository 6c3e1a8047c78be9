// The driver over gRPC, on loopback.
#include <memory>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_cat.h"
#include "gtest/gtest.h"
#include "tests/cluster/test_node.h"
#include "troupe/remote/address.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/testkit/temp_dir.h"

namespace troupe {
namespace {

class ClusterOverGrpc : public testing::Test {
 protected:
  // Gives each node a new port, and starts them with one another as seeds.
  void StartAll() {
    std::vector<std::string> seeds;
    for (auto& node : nodes_) node = nullptr;
    for (auto& node : nodes_) {
      node = std::make_unique<TestNode>(MakeGrpcTransport());
      seeds.push_back(node->remote->address());
    }
    for (size_t i = 0; i < nodes_.size(); ++i) {
      nodes_[i]
          ->Create({.data_dir = root_.Path(absl::StrCat(i)), .seeds = seeds})
          .Start();
    }
  }

  testkit::TempDir root_;
  TestNodes nodes_{3};
};

TEST_F(ClusterOverGrpc, SurvivesTheOldestMembersCrash) {
  StartAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  const std::string oldest =
      nodes_[0]->cluster->state().view->Oldest()->address;
  for (auto& node : nodes_) {
    if (node->remote->address() == oldest) node = nullptr;
  }
  EXPECT_TRUE(AwaitWhole(nodes_));
}

TEST_F(ClusterOverGrpc, RestartsAtNewAddressesAfterCrashingOrLeaving) {
  StartAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  const Lineage first = nodes_[0]->cluster->state().view->lineage;
  StartAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  EXPECT_EQ(nodes_[0]->cluster->state().view->lineage, first);

  std::vector<std::thread> leavers;
  for (auto& node : nodes_) {
    leavers.emplace_back([&node] {
      EXPECT_EQ(node->cluster->Leave(kPatience), absl::OkStatus());
      node = nullptr;
    });
  }
  for (std::thread& leaver : leavers) leaver.join();
  StartAll();
  ASSERT_TRUE(AwaitWhole(nodes_));
  EXPECT_NE(nodes_[0]->cluster->state().view->lineage, first);
}

TEST_F(ClusterOverGrpc, FindsItsSeedsByName) {
  for (auto& node : nodes_) {
    node = std::make_unique<TestNode>(MakeGrpcTransport());
    const int port = HostPort::Parse(nodes_[0]->remote->address())->port;
    node->Create(
            {.seed_dns = absl::StrCat("localhost:", port), .seed_count = 1})
        .Start();
  }
  EXPECT_TRUE(AwaitWhole(nodes_));
}

TEST_F(ClusterOverGrpc, ASeedKnowsItselfUnderAnotherName) {
  TestNode node(MakeGrpcTransport());
  const int port = HostPort::Parse(node.remote->address())->port;
  node.Create({.seeds = {absl::StrCat("localhost:", port)}}).Start();
  EXPECT_EQ(node.cluster->AwaitReady(kPatience), absl::OkStatus());
}

}  // namespace
}  // namespace troupe
