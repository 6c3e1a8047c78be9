// The files of deploy/, unchanged, on hosts in network namespaces. Commands and
// variables come from the unit, the Compose file and the manifests.
#include <yaml-cpp/yaml.h>

#include <filesystem>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "gtest/gtest.h"
#include "tests/system/faults/network.h"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr int kNodes = 3;
constexpr int kRedisHost = 6;  // Those below are for nodes, old and new.
constexpr int kAccounts = 12;
constexpr Duration kDrain = std::chrono::seconds(5);

// Gives a node its folders where the files expect them, and no privilege.
constexpr char kEnter[] = R"(
  config=$1 data=$2 binary=$3; shift 3
  mount -t tmpfs none /var/lib
  mkdir -p /var/lib/troupe /var/lib/etc/troupe
  touch /var/lib/daemon
  mount --bind "$data" /var/lib/troupe
  mount --bind -o ro "$config" /var/lib/etc/troupe
  mount --bind "$binary" /var/lib/daemon
  exec setpriv --reuid 10001 --regid 10001 --clear-groups --pdeathsig KILL \
    /var/lib/daemon "$@"
)";

std::string Deployed(const std::string& file) {
  return absl::StrCat(TROUPE_DEPLOY, "/", file);
}

Words On(int host, const Words& command) {
  Words words = {"ip", "netns", "exec", absl::StrCat("host", host)};
  words.insert(words.end(), command.begin(), command.end());
  return words;
}

int Count(const std::string& text, const std::string& part) {
  const Words between = absl::StrSplit(text, part);
  return std::ssize(between) - 1;
}

// Three nodes and Redis.
class Site {
 public:
  Site(const std::string& kind, Words redis) {
    fs::create_directory(folder_.Path("config"));
    fs::copy(Deployed(kind + "/node.yaml"), folder_.Path("config"));
    EXPECT_EQ(Troupe({"certs", folder_.Path("config/tls")}).code, 0);
    for (int node = 0; node < kNodes; ++node) fs::create_directory(Data(node));
    EXPECT_EQ(RunProgram({"chown", "-R", "10001", folder_.Path("")}).code, 0);
    redis.insert(redis.end(), {"--dir", folder_.Path("")});
    redis_ = Launch(On(kRedisHost, redis));
  }

  ~Site() {
    if (testing::Test::HasFailure()) std::cerr << ReadFile(folder_.Path("log"));
  }

  // `arguments` follow the program's name.
  void Start(int node, int host, const Words& variables,
             const Words& arguments) {
    Words command = {"env", "RESOLV_MULTI=on"};
    command.insert(command.end(), variables.begin(), variables.end());
    command.insert(command.end(),
                   {"sh", "-ec", kEnter, "sh", folder_.Path("config"),
                    Data(node), StockDaemon()});
    for (const std::string& word : arguments)
      command.push_back(word.starts_with("/etc/") ? "/var/lib" + word : word);
    nodes_[node] = Launch(On(host, command));
    hosts_[node] = host;
  }

  node::Process& process(int node) { return *nodes_[node]; }

  // At the node's own host. Gives the body, and then the status.
  std::string Curl(int node, const std::string& path, const Words& more = {}) {
    Words command = {"curl",
                     "-s",
                     "--noproxy",
                     "*",
                     "-w",
                     "%{http_code}",
                     "http://127.0.0.1:8551" + path};
    command.insert(command.end(), more.begin(), more.end());
    return RunProgram(On(hosts_[node], command)).out;
  }

  std::string Call(int node, const std::string& path, Words more = {}) {
    more.insert(more.end(),
                {"--oauth2-bearer",
                 ReadFile(folder_.Path("config/tls/token")).substr(0, 48)});
    return Curl(node, path, more);
  }

  // Until each node is ready, and lists three that are up.
  bool AwaitWhole() {
    return Eventually([&] {
      for (int node = 0; node < kNodes; ++node) {
        if (Count(Call(node, "/v1/members"), R"("status":"up")") != kNodes ||
            !Curl(node, "/readyz").ends_with("200"))
          return false;
      }
      return true;
    });
  }

  // Adds one to each account, and checks that none has lost any.
  void Deposit(int node) {
    if (testing::Test::HasFailure()) return;
    const std::string answers =
        Call(node,
             absl::StrCat("/v1/ask/entity/account/[1-", kAccounts,
                          "]?type=troupe.demo.Deposit&timeout=1m"),
             {"-d", R"({"amount": 1})"});
    EXPECT_EQ(Count(answers, absl::StrCat(R"("amount":")", ++deposits_, "\"")),
              kAccounts)
        << answers;
  }

  // What holds for each set-up.
  void Check() {
    ASSERT_TRUE(AwaitWhole());
    Deposit(0);
    EXPECT_TRUE(Curl(1, "/v1/members").ends_with("401"));
    const std::string tls = folder_.Path("config/tls/");
    Words members = {"members", "--node",
                     Network::AddressOf(hosts_[2]) + ":2551"};
    EXPECT_EQ(Troupe(members).code, 3);
    members.insert(members.end(),
                   {"--tls-ca", tls + "ca.crt", "--tls-cert",
                    tls + "client.crt", "--tls-key", tls + "client.key"});
    EXPECT_EQ(Troupe(members).code, 0);
  }

 private:
  std::string Data(int node) const {
    return folder_.Path(absl::StrCat("data", node));
  }

  std::unique_ptr<node::Process> Launch(const Words& command) const {
    return node::Process::Start({.command = command,
                                 .stdout_file = folder_.Path("log"),
                                 .stderr_file = folder_.Path("log"),
                                 .orphan_signal = SIGKILL})
        .value();
  }

  const TempDir folder_;
  std::unique_ptr<node::Process> redis_;
  std::unique_ptr<node::Process> nodes_[kNodes];
  int hosts_[kNodes] = {};
  int deposits_ = 0;
};

void OnNetwork(const std::function<void(Network&)>& test) {
  if (!Network::Run(kRedisHost + 1, test))
    GTEST_SKIP() << "network namespaces need root";
}

Words ComposedRedis() {
  return YAML::LoadFile(
             Deployed("docker/compose.yaml"))["services"]["redis"]["command"]
      .as<Words>();
}

// What follows `start` on the last line that has it.
std::string RestOfLine(const std::string& file, const std::string& start) {
  const std::string text = ReadFile(Deployed(file));
  const size_t from = text.rfind("\n" + start) + 1 + start.size();
  return text.substr(from, text.find('\n', from) - from);
}

TEST(DeployTest, Systemd) {
  OnNetwork([](Network& network) {
    network.SetNames({{"node1.internal", 0},
                      {"node2.internal", 1},
                      {"node3.internal", 2},
                      {"redis.internal", kRedisHost}});
    Site site("systemd", ComposedRedis());
    const Words arguments = absl::StrSplit(
        RestOfLine("systemd/troupe.service", "ExecStart=troupe "), ' ');
    for (int node = 0; node < kNodes; ++node) {
      site.Start(node, node,
                 {absl::StrCat("TROUPE_HOST=node", node + 1, ".internal"),
                  "TROUPE_JOURNAL=redis://redis.internal:6379"},
                 arguments);
    }
    site.Check();
    site.process(0).Signal(SIGHUP);
    site.Deposit(0);
    site.process(0).Signal(SIGTERM);
    EXPECT_EQ(site.process(0).Wait(kPatience), 0);
    site.Deposit(1);
  });
}

TEST(DeployTest, Compose) {
  OnNetwork([](Network& network) {
    network.SetNames(
        {{"node1", 0}, {"node2", 1}, {"node3", 2}, {"redis", kRedisHost}});
    Site site("docker", ComposedRedis());
    const YAML::Node services =
        YAML::LoadFile(Deployed("docker/compose.yaml"))["services"];
    for (int node = 0; node < kNodes; ++node) {
      const YAML::Node host = services[absl::StrCat("node", node + 1)]
                                      ["environment"]["TROUPE_HOST"];
      site.Start(
          node, node, {"TROUPE_HOST=" + host.as<std::string>()},
          YAML::Load(RestOfLine("docker/Dockerfile", "CMD ")).as<Words>());
    }
    site.Check();
  });
}

TEST(DeployTest, Kubernetes) {
  OnNetwork([](Network& network) {
    const auto spec_of = [](const std::string& file) {
      return YAML::LoadFile(Deployed("kubernetes/" + file))["spec"];
    };
    const YAML::Node set = spec_of("statefulset.yaml");
    const YAML::Node container = set["template"]["spec"]["containers"][0];
    ASSERT_EQ(set["replicas"].as<int>(), kNodes);
    Site site("kubernetes",
              spec_of("redis.yaml")["template"]["spec"]["containers"][0]["args"]
                  .as<Words>());

    // A new pod has a new address, and its old data.
    std::map<int, int> hosts;
    const auto schedule = [&](int pod, int host) {
      hosts[pod] = host;
      std::vector<std::pair<std::string, int>> names = {
          {"troupe-redis", kRedisHost}};
      for (const auto& each : hosts) {
        names.emplace_back(set["serviceName"].as<std::string>() + ".shop.svc",
                           each.second);
      }
      network.SetNames(names);
      const std::map<std::string, std::string> fields = {
          {"status.podIP", Network::AddressOf(host)},
          {"metadata.namespace", "shop"}};
      Words variables;
      for (const YAML::Node& each : container["env"]) {
        variables.push_back(
            each["name"].as<std::string>() + "=" +
            fields.at(
                each["valueFrom"]["fieldRef"]["fieldPath"].as<std::string>()));
      }
      site.Start(pod, host, variables, container["args"].as<Words>());
    };
    const auto probe = [&](int pod, const char* name) {
      return site
          .Curl(pod, container[name]["httpGet"]["path"].as<std::string>())
          .ends_with("200");
    };

    schedule(0, 0);
    ASSERT_TRUE(Eventually([&] { return probe(0, "startupProbe"); }));
    EXPECT_FALSE(probe(0, "readinessProbe"));
    schedule(1, 1);
    schedule(2, 2);
    site.Check();

    // A step of a rolling update.
    const Instant told = BootTime();
    site.process(0).Signal(SIGTERM);
    EXPECT_TRUE(Eventually([&] { return !probe(0, "readinessProbe"); }));
    const bool serving =
        probe(0, "livenessProbe") &&
        site.Call(0, "/v1/ask/entity/account/1?type=troupe.demo.GetBalance",
                  {"-d", "{}"})
            .ends_with("200");
    EXPECT_TRUE(serving || BootTime() - told >= kDrain);
    EXPECT_EQ(site.process(0).Wait(std::chrono::seconds(
                  set["template"]["spec"]["terminationGracePeriodSeconds"]
                      .as<int>())),
              0);
    EXPECT_GE(BootTime() - told, kDrain);
    schedule(0, 3);
    ASSERT_TRUE(site.AwaitWhole());
    site.Deposit(0);

    // All are lost at once. One comes back at another's old address.
    for (int pod = 0; pod < kNodes; ++pod) site.process(pod).Signal(SIGKILL);
    for (int pod = 0; pod < kNodes; ++pod) site.process(pod).Wait(kPatience);
    hosts.clear();
    schedule(0, 4);
    schedule(1, 5);
    schedule(2, 1);
    ASSERT_TRUE(site.AwaitWhole());
    site.Deposit(2);
  });
}

}  // namespace
}  // namespace troupe::test
