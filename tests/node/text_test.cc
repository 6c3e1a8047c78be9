#include "node/src/text.h"

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "node/src/json.h"
#include "settings_test.pb.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;

TEST(Text, DurationsNeedAUnit) {
  EXPECT_EQ(*ParseDuration("250ms"), 250ms);
  EXPECT_EQ(*ParseDuration("1m 30s"), 90'000ms);
  EXPECT_EQ(*ParseDuration("1.5 s"), 1500ms);
  EXPECT_EQ(*ParseDuration("0"), 0ms);
  EXPECT_EQ(*ParseDuration("1.5d 30m"), 36h + 30min);
  for (const char* bad : {"d", "1d5", "1h2d", "1d-1h", "", "5", "-1s", "inf",
                          "2 days", "1,5s", "999999h"}) {
    EXPECT_FALSE(ParseDuration(bad).ok()) << bad;
  }
}

TEST(Text, SizesReadBackAsTheyPrint) {
  EXPECT_EQ(*ParseSize("512"), 512);
  EXPECT_EQ(*ParseSize("64 KiB"), 65536);
  EXPECT_EQ(*ParseSize("512Mi"), 512 << 20);
  EXPECT_EQ(*ParseSize("1.5gb"), 1'500'000'000);
  for (const int64_t size : {0, 1, 1000, 1024, 1025, 3 << 20, 1 << 30}) {
    EXPECT_EQ(*ParseSize(FormatSize(size)), size);
  }
  for (const char* bad : {"", "MiB", "-1B", "1.5", "16M", "1e30GB", "nanB"}) {
    EXPECT_FALSE(ParseSize(bad).ok()) << bad;
  }
}

TEST(Text, Addresses) {
  for (const char* text :
       {"127.0.0.1:1", "127.9.9.9:80", "[::1]:2551", "localhost:65535"}) {
    EXPECT_EQ(ParseAddress(text)->ToString(), text);
    EXPECT_TRUE(IsLoopback(ParseAddress(text)->host)) << text;
  }
  for (const char* text : {"0.0.0.0:1", "[::]:1", "128.0.0.1:1",
                           "127.0.0.1.example:1", "localhost.example:1"}) {
    EXPECT_FALSE(IsLoopback(ParseAddress(text)->host)) << text;
  }
  for (const char* bad :
       {"", "2551", ":2551", "host", "host:", "host:0", "host:65536", "::1:80",
        "[::1]", "[x]:1", "1.2.3:4", "1.2.3.256:4", "a b:1", "http://a:1"}) {
    EXPECT_FALSE(ParseAddress(bad).ok()) << bad;
  }
}

TEST(Text, SuggestsTheNearestNameOrListsThem) {
  const std::vector<std::string> types = {"shop.Cart", "shop.Order"};
  for (const char* slip : {"shop.Crat", "Cart", "cart", "store.Cart"}) {
    EXPECT_EQ(Suggest(slip, types), "did you mean 'shop.Cart'?") << slip;
  }
  EXPECT_EQ(Suggest("invoice", types), "use one of: shop.Cart, shop.Order");
}

TEST(Text, AnyBytesBecomeOneHarmlessLine) {
  EXPECT_EQ(Printable("naïve 日本"), "naïve 日本");
  EXPECT_EQ(Printable("a\n\x1b[2J\xff\xc2\x9b"), R"(a\x0a\x1b[2J\xff\xc2\x9b)");
  EXPECT_FALSE(IsUtf8("\xed\xa0\x80"));  // A surrogate.
  EXPECT_FALSE(IsUtf8("\xe0\x80\x80"));  // Overlong.
  EXPECT_FALSE(IsUtf8("\xe6\x97"));      // Cut short.
  EXPECT_LT(Quote(std::string(1 << 20, 'x')).size(), 200);
}

TEST(Json, TakesEitherSpellingABomAndNothing) {
  for (const char* json : {R"({"batch_size": 3})", R"({"batchSize": "3"})",
                           "\xEF\xBB\xBF{\"batchSize\": 3}\r\n"}) {
    test::Tuning tuning;
    EXPECT_EQ(FromJson(json, tuning), absl::OkStatus());
    EXPECT_EQ(tuning.batch_size(), 3);
  }
  test::Tuning tuning;
  EXPECT_EQ(FromJson(" \n", tuning), absl::OkStatus());
}

TEST(Json, SaysWhatDoesNotFit) {
  const std::pair<std::string, const char*> cases[] = {
      {R"({"lable": "x"})", "unknown field 'lable'; did you mean 'label'?"},
      {R"({"replicas": [{"prot": 1}]})", "did you mean 'port'?"},
      {R"({"weights": {"a": "x"}})", "does not fit troupe.test.Tuning"},
      {R"({"total": "many"})", "total"},
      {R"({"total": -1})", "total"},
      {R"({"total": 1.5})", "total"},
      {R"({"total": [1, 2]})", "total"},

      {R"({"batchSize": 4294967296})", "batch"},
      {R"({"label": 1})", "label"},
      {R"({"label": "x")", "not valid JSON"},
      {R"({"label": "x"} {"label": "y"})", "not valid JSON"},
      {R"([{"label": "x"}])", "does not fit"},
      {"label=x", "not valid JSON"},
      {"{\"label\": \"\xff\"}", "not UTF-8"},
      {std::string(100'000, '['), "JSON"}};
  for (const auto& [json, cause] : cases) {
    test::Tuning tuning;
    const absl::Status status = FromJson(json, tuning);
    EXPECT_TRUE(absl::IsInvalidArgument(status)) << Quote(json);
    EXPECT_THAT(status.ToString(), HasSubstr(cause));
    EXPECT_THAT(status.ToString(), testing::Not(HasSubstr("\n")));
  }
}

}  // namespace
}  // namespace troupe::node
