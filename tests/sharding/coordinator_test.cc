// The coordinator alone, in states that running nodes pass through too briefly.
#include "sharding/src/coordinator.h"

#include <map>
#include <memory>
#include <vector>

#include "gmock/gmock.h"

namespace troupe::sharding {
namespace {

using ::testing::Each;
using ::testing::Pair;
using ::testing::SizeIs;

// A joiner with another count is admitted once the last host with the old one
// has gone. The coordinator may hear from it before it sees that host go.
TEST(Coordinator, GivesNoShardToAHostWithAnotherShardCount) {
  constexpr MemberId kOld = {1, 1};
  constexpr MemberId kNew = {2, 1};
  const LocalTypes types;
  Roster roster;
  roster.Update(std::make_shared<View>(
      View{.number = 1,
           .members = {{.id = kOld, .address = "old:1"},
                       {.id = kNew, .address = "new:1"}}}));
  Outbox outbox = {.self = kOld};
  Coordinator coordinator(types, roster, outbox);
  coordinator.OnView(Instant());

  for (const auto& [member, shards] : std::map{std::pair{kOld, 8}, {kNew, 2}}) {
    v1::RegionReport report;
    report.set_epoch(1);
    report.set_sequence(1);
    report.set_revision(1);
    v1::EntityDeclaration& type = *report.add_holdings()->mutable_declaration();
    type.set_type("tally");
    type.set_shards(shards);
    type.set_hosts(true);
    type.set_rebalance_threshold(1);
    type.set_max_moves(8);
    coordinator.OnReport(member, report, Instant());
  }

  std::map<int, MemberId> owners;
  for (const Outgoing& outgoing : outbox.packets) {
    for (const auto& table : outgoing.packet.update().tables()) {
      for (const auto& entry : table.entries())
        owners[entry.shard()] = FromWire(entry.owner());
    }
  }
  EXPECT_THAT(owners, SizeIs(8));
  EXPECT_THAT(owners, Each(Pair(testing::_, kOld)));
}

}  // namespace
}  // namespace troupe::sharding
