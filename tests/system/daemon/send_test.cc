// `ask` and `tell` from files and pipes, and `load`.
#include <csignal>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "node/src/json.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/v1/operate.pb.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr char kAdd[] = "troupe.demo.Add";
constexpr char kOne[] = R"({"amount": 1})";

class Send : public testing::Test {
 protected:
  void SetUp() override { ASSERT_TRUE(cluster_.Start()); }

  // Runs a shell command in which `troupe` calls the node.
  Finished Shell(const std::string& script) {
    return RunProgram({"env", "TROUPE_NODE=" + node_.address(), "sh", "-c",
                       R"(troupe() { "$0" "$@"; }; )" + script, StockDaemon()});
  }

  int64_t ValueOf(const std::string& id) {
    return node_.Ask<demo::Count>("/entity/counter/" + id, demo::Get())
        ->value();
  }

  static v1::LoadReport ReportIn(const std::string& json) {
    v1::LoadReport report;
    EXPECT_EQ(node::FromJson(json, report), absl::OkStatus());
    return report;
  }

  const TempDir folder_;
  TestCluster cluster_{
      "entities: {counter: {type: troupe.demo.Counter}, account: {type: "
      "troupe.demo.Account}}",
      1};
  Daemon& node_ = cluster_[0];
};

TEST_F(Send, EachLineOfAPipeIsAMessageInOrder) {
  const Finished asked = Shell(
      R"(printf '{"amount": %s}\n' 1 10 100 | troupe ask /entity/counter/a troupe.demo.Add -)");
  EXPECT_EQ(asked.code, 0) << asked.err;
  EXPECT_THAT(Words(absl::StrSplit(asked.out, '\n')),
              testing::ElementsAre(StartsWith(R"({"value":"1",)"),
                                   StartsWith(R"({"value":"11",)"),
                                   StartsWith(R"({"value":"111",)"), ""));

  const Finished told = Shell(
      R"(yes '{"amount": 2}' | head -200 | troupe tell /entity/counter/b troupe.demo.Add -)");
  EXPECT_EQ(told.code, 0) << told.err;
  EXPECT_EQ(told.out, "");
  EXPECT_EQ(ValueOf("b"), 400);
}

TEST_F(Send, AReplyComesBeforeTheNextLineIsWritten) {
  const Finished run = Shell("cd " + folder_.Path("") + R"(; mkfifo replies
{ echo '{"amount": 1}'; read first; echo '{"amount": 2}'; read second; echo "$second" >&2; } < replies |
  troupe ask /entity/counter/a troupe.demo.Add - > replies)");
  EXPECT_THAT(run.err, StartsWith(R"({"value":"3",)"));
}

TEST_F(Send, AFileStopsAtItsFirstMistakeAndSaysWhere) {
  const auto tell = [&](const std::string& text) {
    return node_.Command({"tell", "/entity/counter/a", kAdd,
                          "@" + folder_.Write("in.json", text)});
  };
  EXPECT_EQ(tell("{\n  \"amount\": 5\n}\n").code, 0);
  const Finished failed =
      tell("{\"amount\": 1}\n\n{\"amont\": 10}\n{\"amount\": 100}");
  EXPECT_EQ(failed.code, 2);
  EXPECT_THAT(failed.err, HasSubstr("in.json:3, after 1 sent: "));
  EXPECT_THAT(failed.err, HasSubstr("did you mean 'amount'?"));
  EXPECT_EQ(tell("").code, 2);
  EXPECT_THAT(node_.Command({"ask", "/user/a", kAdd, "@/no/such"}).err,
              HasSubstr("/no/such: cannot be read"));
  EXPECT_EQ(ValueOf("a"), 6);
}

TEST_F(Send, WithAKeyTheSameInputPaysOnce) {
  const std::string file =
      "@" + folder_.Write("in.jsonl", "{\"amount\": 10}\n{\"amount\": 10}");
  const auto deposit = [](const std::string& port, const std::string& body,
                          const std::string& key) {
    return Troupe({"ask", "/entity/account/a", "troupe.demo.Deposit", body,
                   "--key", key, "--timeout", "1m", "--node", port});
  };
  for (const std::string& port : {node_.address(), node_.http_address()}) {
    EXPECT_THAT(deposit(port, kOne, "one").out,
                StartsWith(R"({"amount":"1",)"));
    EXPECT_THAT(deposit(port, file, "two").out,
                HasSubstr("\n{\"amount\":\"21\","));
  }
  EXPECT_EQ(deposit(node_.address(), kOne, "").code, 2);
  EXPECT_EQ(node_.Ask<demo::Balance>("/entity/account/a", demo::GetBalance())
                ->amount(),
            21);
}

TEST_F(Send, LoadSpreadsExactlyItsCountOverTheIds) {
  for (const std::string& port : {node_.address(), node_.http_address()}) {
    const Finished run =
        Troupe({"load", "/entity/counter/c{id}", kAdd, kOne, "--count", "300",
                "--ids", "3", "--timeout", "1m", "--json", "--node", port});
    ASSERT_EQ(run.code, 0) << run.err;
    const v1::LoadReport report = ReportIn(run.out);
    EXPECT_EQ(report.replies(), 300);
    EXPECT_EQ(report.failed(), 0);
    EXPECT_GT(report.latency_ms().p50(), 0);
    EXPECT_LE(report.latency_ms().p50(), report.latency_ms().p99());
    EXPECT_LE(report.latency_ms().p99(), report.latency_ms().max());
  }
  for (const char* id : {"c0", "c1", "c2"}) EXPECT_EQ(ValueOf(id), 200);
}

TEST_F(Send, LoadKeepsToItsRateAndShowsProgress) {
  const Finished run =
      node_.Command({"load", "/entity/counter/a", kAdd, kOne, "--rate", "10",
                     "--count", "16", "--timeout", "1m"});
  EXPECT_EQ(run.code, 0) << run.err;
  EXPECT_THAT(run.err,
              testing::ContainsRegex("s +[0-9]+ replies +[0-9]+/s  p50"));
  const Words cells =
      absl::StrSplit(run.out, absl::ByAnyChar(" \n"), absl::SkipEmpty());
  ASSERT_EQ(cells.size(), 18) << run.out;
  EXPECT_EQ(cells[0] + "=" + cells[9], "REPLIES=16");
  EXPECT_GE(std::stod(cells[11]), 1.5);
}

TEST_F(Send, LoadNamesAMistakeAtOnceAndCountsOtherFailures) {
  const Finished typo =
      node_.Command({"load", "/entity/countr/a", kAdd, "--duration", "1h"});
  EXPECT_EQ(typo.code, 1);
  EXPECT_THAT(typo.err, HasSubstr("did you mean 'counter'?"));

  const Finished run = node_.Command({"load", "/entity/counter/a", kAdd,
                                      R"({"amount": "4000000000000000000"})",
                                      "--count", "10", "--json"});
  EXPECT_EQ(run.code, 1);
  const v1::LoadReport report = ReportIn(run.out);
  EXPECT_EQ(report.replies(), 2);
  ASSERT_EQ(report.failures_size(), 1);
  EXPECT_EQ(report.failures(0).code(), "OUT_OF_RANGE");
  EXPECT_EQ(report.failures(0).count(), 8);
}

TEST_F(Send, AnInterruptedLoadStillReports) {
  const std::string out = folder_.Path("out");
  auto load = node::Process::Start(
      {.command = {StockDaemon(), "load", "/entity/counter/a", kAdd, kOne,
                   "--rate", "20", "--duration", "1h", "--json", "--node",
                   node_.address()},
       .stdout_file = out,
       .orphan_signal = SIGKILL});
  ASSERT_TRUE(load.ok());
  ASSERT_TRUE(Eventually([&] { return ValueOf("a") >= 3; }));
  (*load)->Signal(SIGINT);
  EXPECT_EQ((*load)->Wait(kPatience), 0);
  EXPECT_EQ(ReportIn(ReadFile(out)).replies(), ValueOf("a"));
}

}  // namespace
}  // namespace troupe::test
