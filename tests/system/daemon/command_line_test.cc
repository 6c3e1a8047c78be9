// The commands and the HTTP calls against one daemon, with bad input too.
#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "tests/system/harness/daemon.h"
#include "troupe/demo/demo.pb.h"

namespace troupe::test {
namespace {

using testing::HasSubstr;
using testing::StartsWith;
using Words = std::vector<std::string>;

constexpr char kYaml[] = R"(
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter, shards: 4, settings: {start: 100}}}
)";

void ExpectOneLine(const Finished& run, int code, const std::string& cause) {
  EXPECT_EQ(run.code, code) << run.err;
  EXPECT_THAT(run.err, HasSubstr(cause));
  EXPECT_EQ(std::count(run.err.begin(), run.err.end(), '\n'), 1) << run.err;
  EXPECT_EQ(run.out, "");
}

TEST(CommandLine, CheckPrintsTheSettingsOrTheMistake) {
  const TempDir folder;
  const std::string file = folder.Write("f.yaml", "name: x\nnode:\n  zone: a");
  const Finished good = Troupe({"check", "--set", "node.roles=[a, b]", file,
                                "--set", "node.listen=[::1]:7"});
  EXPECT_EQ(good.code, 0) << good.err;
  EXPECT_THAT(good.out, HasSubstr("roles: [a, b]\n"));
  EXPECT_THAT(good.out, HasSubstr("data_dir: " + folder.Path("data/7")));

  folder.Write("f.yaml", "name: x\nnode:\n  zome: a");
  for (const char* command : {"check", "node", "up"}) {
    ExpectOneLine(Troupe({command, file}), 2,
                  file + ":3: node.zome: unknown key; did you mean 'zone'?");
  }

  folder.Write("f.yaml", "name: x\nlisten: a:1");
  ExpectOneLine(Troupe({"check", file}), 2, "it belongs at node.listen");
  folder.Write("f.yaml", "name: x\nentities: {a: {type: bank.Account}}");
  ExpectOneLine(Troupe({"check", file}), 2,
                "run the daemon whose main adds it");
}

TEST(CommandLine, WaitEndsWhenTheNodeServesOrSaysWhyNot) {
  TestCluster cluster(kYaml, 2);
  cluster.SetSeeds();
  const Words briefly = {"wait", "--timeout", "50ms"};
  ExpectOneLine(cluster[0].Command(briefly), 3, "cannot reach a node");

  // One of two seeds founds nothing.
  cluster[0].Start();
  ASSERT_TRUE(Eventually([&] { return cluster[0].Members().ok(); }));
  EXPECT_TRUE(Eventually([&] {
    const Finished run = cluster[0].Command(briefly);
    return run.code == 1 && absl::StrContains(run.err, "this node is joining");
  }));

  cluster[1].Start();
  EXPECT_EQ(cluster[1].Command({"wait", "--members", "2"}).code, 0);
  EXPECT_TRUE(Eventually([&] {
    const Finished run =
        cluster[1].Command({"wait", "--members", "1", "--timeout", "0"});
    return run.code == 1 && absl::StrContains(run.err, "is 2, not 1");
  }));
}

TEST(CommandLine, MistypedWordsGetOneLine) {
  const std::pair<Words, const char*> cases[] = {
      {{"membrs"}, "unknown command 'membrs'; did you mean 'members'?"},
      {{"members", "--jsn"}, "unknown option '--jsn'; did you mean '--json'?"},
      {{"ask", "/user/echo"}, "TYPE is required"},
      {{"members", "--node", "2551"}, "write HOST:PORT"},
      {{"ask", "/user/a", "T", "--timeout", "5"}, "is not a duration"},
      {{"ask", "/user/\xff", "T"}, "is not UTF-8"},
      {{"leave", "a:1", "b:2"}, "b:2"},
      {{"ask", "/user/a", "T", "{amount:", "5}"}, "JSON in single quotes"},
      {{"check", "f.yaml", "node.zone=a"}, "put --set before"},
      {{"wait", "--node", "2551"}, "write HOST:PORT"},
      {{"up", "f.yaml", "--nodes", "0"}, "--nodes"},
      {{"check", "/no/such.yaml"}, "cannot be read"}};
  for (const auto& [words, cause] : cases) {
    ExpectOneLine(Troupe(words), 2, cause);
  }
  EXPECT_THAT(Troupe({"--version"}).out, StartsWith("Troupe "));
}

TEST(CommandLine, EveryCommandHasAnExampleAndIsInTheManual) {
  const std::string manual =
      ReadFile(TROUPE_SOURCE_DIR "/docs/command-line.md");
  const std::string help = Troupe({"--help"}).out;
  int commands = 0;
  for (const absl::string_view line :
       absl::StrSplit(help.substr(help.find("Subcommands:")), '\n')) {
    if (!absl::StartsWith(line, "  ") || absl::StartsWith(line, "   "))
      continue;
    const std::string name(line.substr(2, line.find(' ', 2) - 2));
    ++commands;
    EXPECT_THAT(Troupe({name, "--help"}).out,
                testing::ContainsRegex("Examples?:\n  troupe " + name));
    EXPECT_TRUE(absl::StrContains(manual, "`troupe " + name)) << name;
  }
  EXPECT_GT(commands, 15);
}

TEST(CommandLine, TheReferencePageAndTheSchemaAreCurrent) {
  for (const auto& [command, file] :
       {std::pair("reference", "docs/configuration-keys.md"),
        {"schema", "docs/troupe.schema.json"}}) {
    EXPECT_TRUE(Troupe({command}).out ==
                ReadFile(absl::StrCat(TROUPE_SOURCE_DIR "/", file)))
        << "run: troupe " << command << " > " << file;
  }
}

// JSON is YAML too, so one file is put to both.
TEST(CommandLine, TheSchemaAgreesWithTheLoader) {
  const TempDir folder;
  const std::string schema =
      folder.Write("schema.json", Troupe({"schema"}).out);
  const auto expect = [&](const std::string& keys, bool valid) {
    const std::string file =
        folder.Write("f.json", R"({"name": "x", )" + keys + "}");
    const Finished loader = Troupe({"check", file});
    EXPECT_EQ(loader.code == 0, valid) << keys << loader.err;
    const Finished editor = RunProgram(
        {"/usr/bin/python3", "-m", "jsonschema", "-i", file, schema});
    EXPECT_EQ(editor.code == 0, valid) << keys << editor.err;
  };
  expect(
      R"("x-notes": 1, "cluster": null, "gateway": {"max_calls": "12", "max_body": "1.5 MiB"},
      "node": {"roles": "a", "version": 1.5, "insecure": "no", "drain": 0, "memory_budget": 1024, "shutdown_timeout": "1m30s"},
      "actors": {"a": {"type": "troupe.demo.Echo", "router": {"strategy": "round-robin", "pool": "${POOL:-2}"}}},
      "entities": {"e": {"type": "troupe.demo.Counter", "settings": {"start": 1}, "passivate_after": "never"}})",
      true);
  for (const char* mistake :
       {R"("node": {"lisen": "a:1"})", R"("node": {"drain": 5})",
        R"("node": {"log_level": "loud"})",
        R"("node": {"memory_budget": "2G"})",
        R"("dispatchers": {"a": {"throughput": 0}})"}) {
    expect(mistake, false);
  }
}

TEST(CommandLine, ANodeThatIsNotThereIsNamed) {
  const std::string address = Loopback(ReservePorts());
  ExpectOneLine(Troupe({"members", "--node", address}), 3,
                "cannot reach a node at " + address + ": Connection refused");
  ExpectOneLine(Troupe({"ask", "troupe://x@" + address + "/user/a", "T"}), 3,
                address);
}

TEST(CommandLine, EitherPortServesEveryCall) {
  TestCluster cluster(kYaml, 1);
  ASSERT_TRUE(cluster.Start());
  const std::string self = cluster[0].address();
  int total = 100;
  for (const std::string& port : {self, cluster[0].http_address()}) {
    const auto run = [&](Words words) {
      words.insert(words.end(), {"--node", port});
      const Finished finished = Troupe(words);
      EXPECT_EQ(finished.code, 0) << finished.err;
      return finished.out;
    };
    const std::string target = "/entity/counter/a b#c";
    EXPECT_EQ(run({"tell", target, "troupe.demo.Add", R"({"amount": 2})"}), "");
    EXPECT_EQ(run({"ask", target, "troupe.demo.Get", "--timeout", "1m"}),
              absl::StrCat(R"({"value":")", total += 2, R"(","node":")", self,
                           "\"}\n"));
    EXPECT_THAT(run({"members"}), HasSubstr("\n" + self + "  up "));
    EXPECT_THAT(
        run({"members", "--json"}),
        StartsWith(
            R"({"members":[{"address":")" + self +
            R"(","status":"up","roles":[],"oldest":true,"reachable":true)"));
    EXPECT_THAT(run({"shards", "counter", "--json"}),
                HasSubstr(R"("node":")" + self + R"(","entities":1})"));
    EXPECT_THAT(run({"entities", "counter"}), HasSubstr(self + "  a b#c\n"));
  }
}

TEST(CommandLine, BadCallsNameTheirCauseAndTheNodeGoesOn) {
  TestCluster cluster(kYaml, 1);
  ASSERT_TRUE(cluster.Start());
  Daemon& daemon = cluster[0];
  const std::string nobody = Loopback(ReservePorts());
  const struct {
    std::string target;
    const char* type;
    const char* json;
    int code;
    int status;
    std::string cause;
  } cases[] = {
      {"/user/echo", "troupe.demo.Pnig", "", 2, 400,
       "did you mean 'troupe.demo.Ping'?"},
      {"/user/echo", "Ping", "", 2, 400, "did you mean 'troupe.demo.Ping'?"},
      {"/user/echo", "troupe.demo.Ping", R"({"txt": "a"})", 2, 400,
       "did you mean 'text'?"},
      {"/user/echo", "troupe.demo.Ping", R"({"text": )", 2, 400,
       "not valid JSON"},
      {"/user/echo", "troupe.demo.Add", R"({"amount": "x"})", 2, 400, "amount"},
      {"/user/echo", "troupe.demo.Get", "", 2, 400, "troupe.demo.Get"},
      {"/user/ecko", "troupe.demo.Ping", "", 1, 404,
       "did you mean '/user/echo'?"},
      {"/system/x", "troupe.demo.Ping", "", 2, 400, "is not /user/NAME"},
      {"/entity/countr/a", "troupe.demo.Get", "", 1, 404,
       "did you mean 'counter'?"},
      {"/entity/counter/", "troupe.demo.Get", "", 2, 400, "id"},
      {"/entity/counter/%ff", "troupe.demo.Get", "", 2, 400, "UTF-8"},
      {"/entity/counter/" + std::string(1025, 'x'), "troupe.demo.Get", "", 2,
       400, "1024"},
      {"/entity/counter/a", "troupe.demo.Add",
       R"({"amount": "9223372036854775807"})", 1, 400, "would overflow"},
      {"troupe://test@" + nobody + "/user/echo", "troupe.demo.Ping", "", 1, 503,
       nobody},
  };
  for (const auto& [target, type, json, code, status, cause] : cases) {
    SCOPED_TRACE(target.substr(0, 40) + " " + type + " " + json);
    ExpectOneLine(daemon.Command({"ask", target, type, json}), code, cause);
    const auto answer = daemon.Http(
        {"POST", absl::StrCat("/v1/ask/", target, "?type=", type), json});
    ASSERT_TRUE(answer.ok()) << answer.status();
    EXPECT_EQ(answer->status, status);
    EXPECT_THAT(answer->body, StartsWith(R"({"code":")"));
    EXPECT_THAT(answer->body, HasSubstr(cause));
  }
  ExpectOneLine(daemon.Command({"shards", "countr"}), 1, "'counter'?");
  ExpectOneLine(daemon.Command({"leave", nobody}), 1, nobody);
  ExpectOneLine(daemon.Command({"down", "oops"}), 2, "write HOST:PORT");
  EXPECT_EQ(daemon.Ask<demo::Count>("/entity/counter/a", demo::Get())->value(),
            100);
  EXPECT_EQ(daemon.Stop(), 0);
}

TEST(CommandLine, APortOrAFolderInUseIsNamedWithItsLine) {
  TestCluster cluster(kYaml, 1);
  ASSERT_TRUE(cluster.Start());
  const TempDir folder;
  const auto start = [&](const std::string& listen, const std::string& http,
                         const std::string& data) {
    return Troupe(
        {"node", folder.Write("f.yaml",
                              absl::StrCat("name: x\nnode:\n  listen: ", listen,
                                           "\n  http: ", http,
                                           "\n  data_dir: ", data))});
  };
  const std::string listen = Loopback(ReservePorts());
  const std::string http = Loopback(ReservePorts());
  const Daemon& other = cluster[0];
  ExpectOneLine(start(other.address(), http, "d"), 1,
                "f.yaml:3: node.listen: cannot listen on " + other.address() +
                    ": Address already in use");
  ExpectOneLine(start(listen, other.http_address(), "d"), 1,
                "f.yaml:4: node.http: cannot listen on " +
                    other.http_address() + ": Address already in use");
  ExpectOneLine(start(listen, http, other.data_dir()), 1,
                "f.yaml:5: node.data_dir: ");
  ExpectOneLine(start(listen, http, "f.yaml/d"), 1,
                "f.yaml:5: node.data_dir: ");
  EXPECT_TRUE(cluster.AwaitWhole());
}

}  // namespace
}  // namespace troupe::test
