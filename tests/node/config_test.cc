#include "troupe/node/config.h"

#include <cstdlib>
#include <filesystem>
#include <random>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "gmock/gmock.h"
#include "google/protobuf/text_format.h"
#include "gtest/gtest.h"
#include "node/demo/demo_types.h"
#include "node/src/config/changes.h"
#include "settings_test.pb.h"
#include "tests/system/harness/support.h"

namespace troupe {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;
using Overrides = std::vector<std::string>;

// Newer releases of Protobuf scramble ShortDebugString on purpose.
std::string AsText(const google::protobuf::Message& message) {
  google::protobuf::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  EXPECT_TRUE(printer.PrintToString(message, &text));
  absl::StripTrailingAsciiWhitespace(&text);
  return text;
}

class Tuned : public Actor {
 public:
  using Settings = test::Tuning;
  explicit Tuned(const Settings&) {}
};

constexpr char kFull[] = R"(name: shop
node:
  listen: "[::1]:2600"
  http: 127.0.0.1:8600
  roles: [backend, api]
  zone: east
  version: 1.10
  memory_budget: 2GiB
cluster:
  seeds:
    - "[::1]:2600"
    - localhost:2601
  min_members: 2
  drop_after: 4s
dispatchers:
  math: {parallelism_max: 3, throughput: 1}
actors:
  fib:
    type: troupe.demo.Fibonacci
    dispatcher: math
    mailbox: {capacity: 100, priority: troupe.demo.SmallestFirst}
    supervision: {max_restarts: 3, within: 1m, backoff: {min: 50ms}}
  tuned:
    type: Tuned
    settings:
      batch_size: 010
      total: 18446744073709551615
      ratio: 0.25
      verbose: yes
      label: "007"
      mode: eager
      pause: 1m30s
      tags: [a, "null"]
      primary: {host: db, port: 5432}
      replicas: [{port: 1}, {port: 2}]
      weights: {x: 3}
deployment:
  /user/master/*: {dispatcher: pinned, stash_capacity: 5}
entities:
  counter: {type: troupe.demo.Counter, shards: 64, passivate_after: 2m}
  far: {proxy_only: true}
)";

class ConfigTest : public testing::Test {
 protected:
  absl::StatusOr<Config> Load(const std::string& yaml,
                              const Overrides& overrides = {}) {
    return LoadConfig(folder_.Write("f.yaml", yaml), types_, overrides);
  }

  // The effective settings, or the error with the folder left out.
  std::string Read(const std::string& yaml, const Overrides& overrides = {}) {
    const absl::StatusOr<Config> config = Load(yaml, overrides);
    if (config.ok()) return PrintConfig(*config, types_);
    return absl::StrReplaceAll(config.status().message(),
                               {{folder_.Path(""), ""}});
  }

  const test::TempDir folder_;
  const Types types_ = demo::DemoTypes().Add<Tuned>("Tuned");
};

TEST_F(ConfigTest, OnlyTheNameIsRequired) {
  const absl::StatusOr<Config> config = Load("name: demo");
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_EQ(config->listen, "127.0.0.1:2551");
  EXPECT_EQ(config->http, "");
  EXPECT_EQ(config->cluster.data_dir, folder_.Path("data/2551"));
}

TEST_F(ConfigTest, ReadsEverySection) {
  const absl::StatusOr<Config> config = Load(kFull);
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_THAT(config->cluster.roles, ElementsAre("backend", "api"));
  EXPECT_THAT(config->cluster.seeds,
              ElementsAre("[::1]:2600", "localhost:2601"));
  EXPECT_EQ(config->cluster.version, "1.10");
  EXPECT_EQ(config->cluster.drop_after, 4000ms);
  EXPECT_EQ(config->memory_budget, size_t{2} << 30);
  EXPECT_EQ(config->dispatchers.at("math").throughput, 1);
  const ActorConfig& fib = config->actors.at("fib");
  EXPECT_EQ(fib.mailbox->capacity, 100);
  EXPECT_EQ(fib.supervision->rules.max_restarts, 3);
  EXPECT_EQ(fib.supervision->rules.backoff->min, 50ms);
  EXPECT_EQ(config->deployment.at("/user/master/*").stash_capacity, 5);
  EXPECT_EQ(config->entities.at("counter").options.passivate_after, 120'000ms);
  EXPECT_EQ(AsText(*config->actors.at("tuned").settings),
            "batch_size: 10 total: 18446744073709551615 ratio: 0.25 "
            R"(verbose: true label: "007" mode: EAGER pause { seconds: 90 } )"
            R"(tags: "a" tags: "null" primary { host: "db" port: 5432 } )"
            "replicas { port: 1 } replicas { port: 2 } "
            R"(weights { key: "x" value: 3 })");
}

TEST_F(ConfigTest, WhatIsPrintedReadsBackTheSame) {
  const std::string printed = Read(kFull);
  ASSERT_THAT(printed, HasSubstr("shards: 64"));
  EXPECT_EQ(Read(printed), printed);
}

TEST_F(ConfigTest, YamlAsPeopleSaveIt) {
  const std::string plain = R"(name: demo
node:
  roles: [backend]
entities:
  a: {type: troupe.demo.Counter, shards: 10}
  b: {type: troupe.demo.Counter, shards: 20}
)";
  const auto with = [&](const char* from, const char* to) {
    return absl::StrReplaceAll(plain, {{from, to}});
  };
  const std::string expected = Read(plain);
  ASSERT_THAT(expected, HasSubstr("shards: 10"));
  for (const std::string& variant :
       {"\xEF\xBB\xBF" + plain, "# caf\xE9\n---\n" + plain + "...\n",
        plain + "---\n", plain + "cluster:\nactors:\ngateway: {}\n",
        with("\n", "\r\n"), with("\n", "\r"), with("10", "10.0"),
        plain + "  # ${", with("node:", "node:\n  log_level: INFO"),
        with("10", "010"), with("10", "\"10\""), with("10", "!!int 10"),
        with("[backend]", "backend"), std::string(R"(name: demo
x-counter: &counter {type: troupe.demo.Counter, shards: 10}
x-more: &more {shards: 20}
node: {roles: [backend]}
entities:
  a: *counter
  b: {<<: [*more, *counter]}
)"),
        std::string(R"(name: demo
node: {roles: [backend]}
entities:
  a: &a {type: troupe.demo.Counter, shards: 10}
  b:
    shards: 20
    <<: *a
)")}) {
    EXPECT_EQ(Read(variant), expected) << variant;
  }
}

TEST_F(ConfigTest, EachMistakeGetsItsLineKeyAndCause) {
  // Each file starts with a line that gives the name.
  const std::pair<const char*, const char*> cases[] = {
      {"nod: {}", "2: nod: unknown key; did you mean 'node'?"},
      {"node:\n  lisen: a:1",
       "3: node.lisen: unknown key; did you mean 'listen'?"},
      {"node:\n  colour: red", "3: node.colour: unknown key; use one of: "},
      {"node:\n  seeds: []",
       "3: node.seeds: unknown key here; check its nesting: it belongs at "
       "cluster.seeds"},
      {"name: y", "2: name: duplicate key; the first is at f.yaml:1"},
      {"actors:\n  a: {}\n  a: {}", "4: actors.a: duplicate key"},
      {"node: 5", "2: node: must be a map of keys, not '5'"},
      {"node:\n  listen:\n  http: a:1", "3: node.listen: is empty"},
      {"node: {listen: [a, b]}", "2: node.listen: must be a single value"},
      {"node: {listen: 2551}", "2: node.listen: '2551' has no port"},
      {"node: {listen: 'a:99999'}", "2: node.listen: 'a:99999' needs a port"},

      {"node: {listen: '10.0.0.1:1'}",
       "2: node.listen: '10.0.0.1:1' is not a loopback"},
      {"node: {http: '0.0.0.0:1'}",
       "2: node.http: '0.0.0.0:1' is not a loopback"},
      {"node: {listen: '0.0.0.0:1', insecure: true}",
       "2: node.listen: peers cannot dial"},
      {"node: {advertise: '[::]:1', insecure: true}",
       "2: node.advertise: '[::]:1' is not an address that"},
      {"node: {http: '127.0.0.1:2551'}", "2: node.http: needs another port"},
      {"node: {insecure: maybe}", "2: node.insecure: 'maybe' is neither"},
      {"node: {log_level: warn}", "2: node.log_level: unknown value 'warn'"},
      {"node: {memory_budget: 2G}",
       "2: node.memory_budget: '2G' is not a size"},
      {"node: {data_dir: ~/data}", "2: node.data_dir: '~/data': ~ is not"},
      {"node: {data_dir: !env HOME}", "2: node.data_dir: the tag '!env'"},
      {"node:\n  roles: a, b", "3: node.roles[0]: 'a, b' is not a name"},
      {"node: {zone: caf\xE9}", R"(2: node.zone: 'caf\xe9' is not UTF-8)"},
      {"cluster:\n  seeds:\n  - localhost:1\n  - oops",
       "5: cluster.seeds[1]: 'oops' has no port"},
      {"cluster: {seeds: ['localhost:1', 'localhost:1']}",
       "2: cluster.seeds[1]: 'localhost:1' is listed twice"},
      {"cluster: {seed_dns: 'localhost:1'}",
       "2: cluster.seed_dns: needs seed_count"},
      {"cluster: {drop_after: 3}",
       "2: cluster.drop_after: '3' is not a duration"},
      {"cluster: {drop_after: 1s}",
       "2: cluster.drop_after: 1s is too small; the least is 2s"},
      {"cluster: {min_members: 4294967297}",
       "2: cluster.min_members: 4294967297 is too large"},
      {"cluster: {min_members: 1.5}",
       "2: cluster.min_members: '1.5' is not a whole number"},
      {"dispatchers: {a: {parallelism_min: 9, parallelism_max: 2}}",
       "2: dispatchers.a.parallelism_min: is more than parallelism_max"},
      {"actors:\n  a:\n", "3: actors.a.type: is required"},
      {"actors:\n  a:\n    type: troupe.demo.Ecko",
       "4: actors.a.type: unknown actor type 'troupe.demo.Ecko'; did you mean "
       "'troupe.demo.Echo'?"},
      {"actors: {a b: {type: Tuned}}", "2: actors.a b: actor name 'a b' holds"},
      {"actors: {a: {type: Tuned, dispatcher: pined}}",
       "2: actors.a.dispatcher: unknown dispatcher 'pined'; did you mean "
       "'pinned'?"},
      {"actors: {a: {type: Tuned, mailbox: {priority: x}}}",
       "2: actors.a.mailbox.priority: unknown priority function"},
      {"actors: {a: {type: troupe.demo.Echo, settings: {x: 1}}}",
       "2: actors.a.settings: troupe.demo.Echo takes no settings"},
      {"actors:\n  a:\n    settings:\n      lable: 1\n    type: Tuned",
       "5: actors.a.settings.lable: unknown setting of troupe.test.Tuning; did "
       "you mean 'label'?"},
      {"actors: {a: {type: Tuned, settings: {replicas: [{port: -1}]}}}",
       "2: actors.a.settings.replicas[0].port: '-1' is not a valid uint32"},
      {"actors: {a: {type: Tuned, settings: {mode: eagre}}}",
       "2: actors.a.settings.mode: unknown value 'eagre'; did you mean "
       "'EAGER'?"},
      {"actors: {a: {type: Tuned, settings: {file: a, url: b}}}",
       "2: actors.a.settings.url: cannot be set together with 'file'"},
      {"deployment: {master: {}}",
       "2: deployment.master: the path must start with /user/"},
      {"deployment: {/user/w*: {}}",
       "2: deployment./user/w*: a wildcard is a whole segment"},
      {"entities: {a: {shards: 4}}", "2: entities.a.type: is required"},
      {"entities: {a: {type: Tuned, shards: 0}}",
       "2: entities.a.shards: 0 is too small"},
      {"entities: {a: {type: Tuned, shards: 1.000}}",
       "2: entities.a.shards: '1.000' is not a whole number"},
      {"entities: {a: {type: Tuned, remember_entities: true, max_entities: 1}}",
       "2: entities.a.remember_entities: keeps entities running"},
      {"singletons: {a: {role: x}}", "2: singletons.a.type: is required"},
      {"node: {<<: 5}", "2: node.<<: only a map"},
      {"node: &n {roles: *n}", "2: node.roles: an alias contains itself"},
      {"node: *nowhere", "2: node: not valid YAML"},

      {"---\nname: y", "3: a second YAML document"},
  };
  for (const auto& [yaml, error] : cases) {
    EXPECT_THAT(Read(std::string("name: x\n") + yaml),
                testing::StartsWith(std::string("f.yaml:") + error));
  }
  EXPECT_EQ(Read(""), "f.yaml:1: name: is required");
  EXPECT_THAT(Read("- a"), HasSubstr("must be a map of keys, not a list"));
  EXPECT_THAT(Read("```yaml\nname: x\n```"), HasSubstr("Markdown fence"));
  EXPECT_THAT(Read("// Mine\nname: x"), HasSubstr("starts with #"));
  EXPECT_THAT(Read("name:\u00a0x\nnode: {}"), HasSubstr("no-break spaces"));
  EXPECT_THAT(Read("name: x\nnode:\n\tzone: a"), HasSubstr("not tabs"));
  EXPECT_THAT(Read("name: x\nnode:\n  listen: [::1]:1"), HasSubstr("quote"));
  EXPECT_THAT(Read(","), HasSubstr("not valid YAML"));
  EXPECT_THAT(LoadConfig(folder_.Path("no"), types_).status().ToString(),
              HasSubstr("no: cannot be read: No such file"));
  EXPECT_THAT(LoadConfig(folder_.Path(""), types_).status().ToString(),
              HasSubstr("cannot be read: Is a directory"));
}

TEST_F(ConfigTest, AUrlInTheWrongPlaceKeepsItsPassword) {
  for (const char* url :
       {"redis://:s3@cret@db:6379", "postgresql://db/a?password=s3cret",
        "postgresql://db/a?password=s3@cret"}) {
    for (const char* key :
         {"cluster: ", "node:\n  listen: ", "node:\n  zone: "}) {
      const std::string error = Read(absl::StrCat("name: x\n", key, url));
      EXPECT_THAT(error, testing::StartsWith("f.yaml:"));
      EXPECT_THAT(error, testing::Not(HasSubstr("cret")));
    }
    EXPECT_THAT(Read("name: x", {url}), testing::Not(HasSubstr("cret")));
  }
}

TEST_F(ConfigTest, RefusesWhatIsPastTheLimits) {
  EXPECT_THAT(Read(std::string((1 << 20) + 1, '#')),
              HasSubstr("larger than 1MiB"));
  EXPECT_THAT(LoadConfig("/dev/zero", types_).status().ToString(),
              HasSubstr("larger than 1MiB"));
  EXPECT_THAT(Read("name: " + std::string(100'000, '[')),
              HasSubstr("nested more than 32 deep"));
  std::string doubling = "x-0: &a0 [x, x]\n";
  for (int i = 1; i < 28; ++i) {
    absl::StrAppend(&doubling, "x-", i, ": &a", i, " [*a", i - 1, ", *a", i - 1,
                    "]\n");
  }
  EXPECT_THAT(Read(doubling), HasSubstr("counting each use of an alias"));
  std::string wide = "x-0: &a " + std::string(500'000, 'x') + "\nx-1: [";
  for (int i = 0; i < 100; ++i) wide += "*a, ";
  EXPECT_THAT(Read(wide + "]"), HasSubstr("counting each use of an alias"));
}

TEST_F(ConfigTest, OverridesWinAndAreBlamedForTheirOwnMistakes) {
  const absl::StatusOr<Config> config =
      Load(kFull, {"node.listen=[::1]:2601", "node.roles=[x, y]",
                   "cluster.seeds=", "node.data_dir=a: #b",
                   "actors.fib.mailbox.capacity=7",
                   R"(actors.new\.one={type: Tuned})"});
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_EQ(config->listen, "[::1]:2601");
  EXPECT_THAT(config->cluster.roles, ElementsAre("x", "y"));
  EXPECT_THAT(config->cluster.seeds, ElementsAre());
  EXPECT_EQ(config->cluster.data_dir, folder_.Path("a: #b"));
  EXPECT_EQ(config->actors.at("fib").mailbox->capacity, 7);
  EXPECT_EQ(config->actors.at("new.one").type, "Tuned");

  EXPECT_EQ(Read(kFull, {"node.htpp=a:1"}),
            "--set: node.htpp: unknown key; did you mean 'http'?");
  EXPECT_EQ(Read(kFull, {"name.x=1"}), "--set: name.x: 'name' has no keys");
  EXPECT_THAT(Read(kFull, {"node.zone"}), HasSubstr("is not KEY=VALUE"));
}

TEST_F(ConfigTest, AConfigMadeInCodeGetsTheSameChecks) {
  Config config;
  EXPECT_EQ(CheckConfig(config, types_).message(), "name: is required");
  config.name = "demo";
  config.entities["a"].actor.type = "Tuned";
  EXPECT_EQ(CheckConfig(config, types_), absl::OkStatus());
  config.entities["a"].actor.settings = std::make_shared<demo::Ping>();
  EXPECT_EQ(CheckConfig(config, types_).message(),
            "entities.a.settings: Tuned does not take troupe.demo.Ping");
  config.listen = "";
  EXPECT_THAT(CheckConfig(config, types_).ToString(), HasSubstr("node.listen"));
}

TEST_F(ConfigTest, ADamagedFileLoadsOrGetsOneLine) {
  constexpr absl::string_view kMarks = "{}[]:,-&*!|>'\"#%@?\n\t \xff";
  for (int seed = 0; seed < 500; ++seed) {
    std::mt19937 random(seed);
    std::string yaml = kFull;
    for (int edits = 1 + seed % 3; edits > 0; --edits) {
      yaml.replace(random() % yaml.size(), random() % 3, 1,
                   kMarks[random() % kMarks.size()]);
    }
    if (Load(yaml).ok()) continue;
    EXPECT_THAT(Read(yaml), testing::MatchesRegex("f\\.yaml:[0-9]+: [^\n]+"))
        << "seed " << seed;
  }
}

TEST_F(ConfigTest, TheFilesInDeployAreValid) {
  int files = 0;
  for (const auto& entry :
       std::filesystem::directory_iterator(TROUPE_SOURCE_DIR "/deploy")) {
    if (entry.path().extension() != ".yaml") continue;
    ++files;
    EXPECT_EQ(LoadConfig(entry.path(), demo::DemoTypes()).status(),
              absl::OkStatus());
  }
  EXPECT_GT(files, 0);
}

TEST_F(ConfigTest, VariablesAreExpandedAndStayText) {
  setenv("T_PORT", "2600", 1);
  setenv("T_EMPTY", "", 1);
  setenv("T_SEEDS", "localhost:1, localhost:2", 1);
  setenv("T_ODD", "a: [${T_PORT}\n# b", 1);
  const absl::StatusOr<Config> config =
      Load(R"(# ${T_UNSET}
name: ${T_UNSET:-${T_EMPTY:-shop}}
x-unused: ${T_UNSET}
node: {listen: 127.0.0.1:${T_PORT}, zone: ${T_UNSET:-}, version: "${T_ODD}", roles: [${T_UNSET:-}, r${T_PORT}]}
cluster:
  seeds: ${T_SEEDS}
  min_members: ${T_UNSET}
actors: {a: {type: Tuned, settings: {label: $$5 $${T_PORT}}}}
)",
           {"cluster.min_members=2", "node.data_dir=/${T_UNSET}"});
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_EQ(config->name, "shop");
  EXPECT_EQ(config->listen, "127.0.0.1:2600");
  EXPECT_EQ(config->cluster.zone, "");
  EXPECT_EQ(config->cluster.version, "a: [${T_PORT}\n# b");
  EXPECT_EQ(config->cluster.data_dir, "/${T_UNSET}");
  EXPECT_THAT(config->cluster.roles, ElementsAre("r2600"));
  EXPECT_THAT(config->cluster.seeds, ElementsAre("localhost:1", "localhost:2"));
  EXPECT_EQ(AsText(*config->actors.at("a").settings),
            R"(label: "$$5 ${T_PORT}")");
  const std::string printed = PrintConfig(*config, types_);
  EXPECT_EQ(Read(printed), printed);

  EXPECT_THAT(
      Read("name: x\nnode:\n  zone: ${T_UNSET}"),
      testing::StartsWith(
          "f.yaml:3: node.zone: the environment variable T_UNSET is not set"));
  EXPECT_THAT(Read("name: ${T_EMPTY}"), HasSubstr("name: is empty"));
  EXPECT_THAT(Read("name: ${T_PORT"), HasSubstr("is not closed"));
  EXPECT_THAT(Read("name: ${T_PORT:2}"), HasSubstr("${NAME:-default}"));
  std::string nested;
  for (int i = 0; i < 10'000; ++i) nested += "${A:-";
  EXPECT_THAT(Read("name: " + nested), HasSubstr("nested more than 32 deep"));
  setenv("T_LONG", std::string(100'000, 'x').c_str(), 1);
  std::string many;
  for (int i = 0; i < 100; ++i) many += "${T_LONG}";
  EXPECT_THAT(Read("name: " + many), HasSubstr("more than 4MiB"));
}

TEST_F(ConfigTest, LaterFilesWinAndKeepTheirOwnFolderAndLines) {
  const test::TempDir other;
  const std::string base = folder_.Write("base.yaml", kFull);
  const auto layered = [&](const std::string& yaml) {
    return LoadLayers({base, other.Write("site.yaml", yaml)}, types_,
                      {"node.zone=west"});
  };
  const absl::StatusOr<Config> config = layered(R"(
node: {roles: [api], zone: north, data_dir: state}
cluster:
entities: {counter: {shards: 8}, extra: {type: Tuned}})");
  ASSERT_TRUE(config.ok()) << config.status();
  EXPECT_THAT(config->cluster.roles, ElementsAre("api"));
  EXPECT_EQ(config->cluster.zone, "west");
  EXPECT_EQ(config->cluster.min_members, 2);
  EXPECT_EQ(config->cluster.data_dir, other.Path("state"));
  EXPECT_EQ(config->entities.size(), 3);
  EXPECT_EQ(config->entities.at("counter").options.shards, 8);
  EXPECT_EQ(config->entities.at("counter").actor.type, "troupe.demo.Counter");
  EXPECT_EQ(layered("")->cluster.data_dir, folder_.Path("data/2600"));
  EXPECT_THAT(layered("\nnode: {zome: a}").status().ToString(),
              HasSubstr("site.yaml:2: node.zome"));
}

TEST_F(ConfigTest, AReloadMayChangeOnlyWhatIsLive) {
  const Overrides token = {"gateway.token=0123456789abcdef"};
  const Config running = *Load(kFull, token);
  const auto changes = [&](const std::string& assignment) -> std::string {
    const absl::StatusOr<Config> next = Load(kFull, {token[0], assignment});
    if (!next.ok()) return next.status().ToString();
    const auto listed = node::ListChanges(running, *next, types_);
    return listed.ok() ? absl::StrJoin(*listed, "; ")
                       : std::string(listed.status().message());
  };
  const std::pair<const char*, const char*> cases[] = {
      {"cluster.drop_after=4000ms", ""},
      {"node.log_level=debug", "node.log_level: changed from info to debug"},
      {"entities.new={type: Tuned}", "entities.new: added"},
      {"node.roles=[api]",
       "node.roles: cannot change from [backend, api] to [api] without a "
       "restart"},
      {"actors.tuned.settings.weights.x=4",
       "actors.tuned.settings: cannot change without"},
      {"actors.fib.router={pool: 2}",
       "actors.fib.router: cannot change without"},
      {"dispatchers.new={}", "dispatchers.new: cannot be added without"},
      {"deployment./user/fib/*={}",
       "deployment./user/fib/*: cannot be added without"},
      {"gateway.token=fedcba9876543210",
       "gateway.token: cannot change without"}};
  for (const auto& [assignment, outcome] : cases) {
    const std::string result = changes(assignment);
    EXPECT_THAT(result, testing::StartsWith(outcome));
    EXPECT_EQ(result.empty(), *outcome == '\0') << result;
  }
}

}  // namespace
}  // namespace troupe
