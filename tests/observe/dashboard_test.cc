// The dashboard, in a real browser. TROUPE_SCREENSHOTS names a folder that gets
// each test's last view, and TROUPE_DASHBOARD_ENTITIES sets the size of the
// large cluster.
#include <cstdlib>
#include <iostream>

#include "absl/strings/match.h"
#include "node/src/json.h"
#include "tests/common/environment.h"
#include "tests/observe/browser.h"
#include "tests/observe/fixture.h"

namespace troupe::test {
namespace {

using testing::Each;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

constexpr char kMarkup[] =
    "<img src=x onerror=\"document.title='run'\"> & ?#/..";

class Dashboard : public NodesTest {
 protected:
  void TearDown() override {
    if (const char* folder = std::getenv("TROUPE_SCREENSHOTS")) {
      browser_.SaveScreenshot(absl::StrCat(
          folder, "/",
          testing::UnitTest::GetInstance()->current_test_info()->name(),
          ".png"));
    }
    EXPECT_THAT(browser_.errors(), IsEmpty());
    EXPECT_THAT(browser_.urls(), Each(StartsWith(url_)));
  }

  void Open() {
    url_ = "http://" + nodes_[0].http + "/";
    browser_.Open(url_);
  }

  void StartEntities(int count) {
    const AnyEntities counters = nodes_[0].node->Entities("counter");
    constexpr int kAtOnce = 2000;
    for (int first = 0; first < count; first += kAtOnce) {
      std::vector<Future<Message>> replies;
      for (int i = first; i < std::min(first + kAtOnce, count); ++i) {
        replies.push_back(
            counters.Get(absl::StrCat("user-", i)).Ask(demo::Get(), kPatience));
      }
      for (auto& reply : replies)
        ASSERT_EQ(reply.Wait().status(), absl::OkStatus());
    }
  }

  // By where the tiles are drawn.
  int TilesInLane(int lane) {
    return std::stoi(browser_.Evaluate(absl::StrCat(
        "[...document.querySelectorAll('.tile')].filter((tile) => {"
        "  const lane = document.querySelectorAll('.lane')[",
        lane,
        "];"
        "  const [t, l] = [tile, lane].map((e) => e?.getBoundingClientRect());"
        "  return l && t.left >= l.left && t.right <= l.right &&"
        "      t.top >= l.top && t.bottom <= l.bottom;"
        "}).length")));
  }

  void Find(const std::string& id) {
    ASSERT_TRUE(browser_.AwaitText("#entity-type", "counter"));
    browser_.Type("#find-id", id);
    browser_.Click("#find button");
  }

  Browser browser_;
  std::string url_;
};

TEST_F(Dashboard, MembersAndShardsFollowTheCluster) {
  const std::string oldest = Start().address();
  StartEntities(3000);
  Open();
  ASSERT_TRUE(browser_.AwaitText("#health", "healthy"));
  EXPECT_THAT(browser_.Text("#members"),
              HasSubstr(oldest + "upoldestvoterbackend"));
  ASSERT_TRUE(Eventually([&] { return TilesInLane(0) == 256; }));

  Node& joiner = Start();
  ASSERT_TRUE(browser_.AwaitText("#figure-members", "2 / 2"));
  EXPECT_THAT(browser_.Text("#members tr:last-child"),
              HasSubstr(joiner.address() + "upbackend"));
  EXPECT_TRUE(Eventually(
      [&] { return TilesInLane(0) == 128 && TilesInLane(1) == 128; }));

  ASSERT_EQ(joiner.Stop(), absl::OkStatus());
  ASSERT_TRUE(browser_.AwaitText("#figure-members", "1 / 1"));
  EXPECT_TRUE(browser_.AwaitText("#lanes", "256 shards · 3,000 entities"));

  nodes_.clear();
  EXPECT_TRUE(browser_.AwaitText("#health", "no answer"));
}

TEST_F(Dashboard, NamesAndPayloadsStayText) {
  Node& node = Start();
  const AnyRef entity = node.Entities("counter").Get(kMarkup);
  demo::Ping ping;
  ping.set_text(kMarkup);
  ASSERT_FALSE(entity.Ask(ping, kPatience).Wait().ok());
  Open();
  ASSERT_TRUE(browser_.AwaitText("#letters", "img src=x"));
  EXPECT_THAT(browser_.Text("#letters .pill"), "unhandled");
  EXPECT_THAT(browser_.Text("#letters"),
              HasSubstr("no handler for troupe.demo.Ping"));

  Find("<img");
  ASSERT_TRUE(browser_.AwaitText("#located", "“<img” is not running"));
  EXPECT_EQ(browser_.Text("#matches button"), kMarkup);
  browser_.Click("#matches button");
  EXPECT_TRUE(Eventually([&] { return browser_.Count(".tile.found") == 1; }));
  // The form has been filled with the entity, and an example of its Add.
  browser_.Click("#send-ask");
  ASSERT_TRUE(browser_.AwaitText("#reply", R"("value": "1")"));
  browser_.Type("#send-body", R"({"amount": 5})");
  browser_.Click("#send-tell");
  ASSERT_TRUE(browser_.AwaitText("#reply-status", "Accepted"));
  EXPECT_EQ(entity.Ask<demo::Count>(demo::Get(), kPatience).Wait()->value(), 6);

  browser_.Type("#send-target", "/user/echo");
  browser_.Type("#send-body", "{\"text\": " + node::JsonString(kMarkup) + "}");
  browser_.Click("#send-ask");
  EXPECT_TRUE(browser_.AwaitText("#reply", "<img src=x"));
  browser_.Type("#send-body", R"({"<img src=x>": 1})");
  browser_.Click("#send-ask");
  EXPECT_TRUE(browser_.AwaitText("#reply", "unknown field '<img src=x>'"));
  EXPECT_EQ(browser_.Text("#reply-status"), "INVALID_ARGUMENT");

  EXPECT_EQ(browser_.Count("main img"), 0);
  EXPECT_THAT(Http({"GET", "/"}).headers["content-security-policy"],
              HasSubstr("default-src 'none'"));
}

TEST_F(Dashboard, AsksForTheTokenUntilItIsRight) {
  const std::string token = "a-token-for-this-test";
  Start({"gateway.token=" + token});
  Open();
  ASSERT_TRUE(Eventually([&] { return browser_.Count("#login[open]") == 1; }));
  EXPECT_EQ(browser_.Count("#members tr"), 0);
  browser_.Type("#token", "not-the-right-token");
  browser_.Click("#login button");
  ASSERT_TRUE(browser_.AwaitText("#login-error", "refused"));
  browser_.Type("#token", token);
  browser_.Click("#login button");
  EXPECT_TRUE(browser_.AwaitText("#health", "healthy"));
  EXPECT_TRUE(browser_.AwaitText("#tree", "echo"));
  EXPECT_EQ(browser_.Count("#login[open]"), 0);
  EXPECT_THAT(browser_.urls(), Each(testing::Not(HasSubstr(token))));
}

TEST_F(Dashboard, ChartsLoadAndFindsTheDeepestMailboxAmongManyEntities) {
  const int entities = NumberFrom("TROUPE_DASHBOARD_ENTITIES", 20'000);
  Node& node = Start({"entities.jam.type=Stuck", "node.shutdown_timeout=1s"});
  StartEntities(entities);
  for (int i = 0; i <= 1234; ++i)
    node.Entities("jam").Get("worst").Tell(demo::Get());
  for (int i = 0; i <= 77; ++i)
    node.Entities("jam").Get("second").Tell(demo::Get());

  Open();
  ASSERT_TRUE(browser_.AwaitText("#deepest tr", "worst1,234"));
  ASSERT_TRUE(browser_.AwaitText("#deepest tr + tr", "second77"));
  ASSERT_TRUE(Eventually([&] { return TilesInLane(0) == 256; }));
  Find(absl::StrCat("user-", entities - 1));
  EXPECT_TRUE(browser_.AwaitText("#located", "runs in shard"));
  Find("user-");
  EXPECT_TRUE(browser_.AwaitText("#matches", "There are more"));
  browser_.Click("#tree button[title='/user/sharding/jam']");
  EXPECT_TRUE(browser_.AwaitText("#tree", "worst"));

  EXPECT_TRUE(Eventually([&] {
    Http({"POST", "/v1/ask/user/echo?type=troupe.demo.Ping"});
    return browser_.Count("#latency [data-series=p99] .trace") > 0 &&
           absl::EndsWith(browser_.Text("#figure-p99"), "s");
  }));
  EXPECT_GT(browser_.Count("#throughput [data-series=messages] .trace"), 0);

  // Neither the page nor what it fetches grows with the entities.
  EXPECT_LT(browser_.Count("*"), 2000);
  const auto most = [&](const std::string& figure) {
    return std::stod(browser_.Evaluate(
        "Math.max(...performance.getEntriesByType('resource').map((r) => r." +
        figure + "))"));
  };
  EXPECT_LT(most("decodedBodySize"), 100'000);
  std::cout << "With " << entities << " entities, the slowest request took "
            << most("duration") << " ms\n";
}

}  // namespace
}  // namespace troupe::test
