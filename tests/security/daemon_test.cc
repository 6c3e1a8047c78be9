// Who may call real daemons, as curl and the command line find it.
#include "tests/system/harness/daemon.h"

#include <filesystem>

#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/remote/certificates.h"
#include "troupe/remote/tls.h"

namespace troupe::test {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::Not;
using Words = std::vector<std::string>;

constexpr char kActors[] = R"(
actors: {echo: {type: troupe.demo.Echo}}
entities: {counter: {type: troupe.demo.Counter}}
)";

Words operator+(Words first, const Words& rest) {
  first.insert(first.end(), rest.begin(), rest.end());
  return first;
}

class SecureDaemonTest : public testing::Test {
 protected:
  SecureDaemonTest() { EXPECT_EQ(Troupe({"certs", order_.folder}).code, 0); }

  std::string TlsYaml() const {
    return absl::StrCat(kActors, "tls: {ca: ", node_.ca, ", cert: ", node_.cert,
                        ", key: ", node_.key, "}\n");
  }

  static Words Flags(const TlsFiles& files) {
    return {"--tls-ca", files.ca,    "--tls-cert",
            files.cert, "--tls-key", files.key};
  }

  // The body, and then the status: 000 for none.
  static std::string Curl(const Words& arguments) {
    return RunProgram(Words{"curl", "-s", "--noproxy", "*", "--path-as-is",
                            "-w", "%{http_code}"} +
                      arguments)
        .out;
  }

  const TempDir folder_;
  CertificateOrder order_ = {.folder = folder_.Path("tls")};
  const TlsFiles node_ = order_.FilesOf("node");
  const TlsFiles client_ = order_.FilesOf("client");
  const std::string token_file_ = folder_.Path("tls/token");
};

TEST_F(SecureDaemonTest, OffLoopbackEachPortNeedsItsGuard) {
  const std::string open = "node: {listen: '10.0.0.1:1', ";
  const std::pair<std::string, const char*> cases[] = {
      {open + "}", "set `tls`"},
      {open + "insecure: true}", ""},
      {open + "}" + TlsYaml(), ""},
      {"cluster: {seeds: ['10.0.0.1:1']}", "set `tls`"},
      {open + "http: '0.0.0.0:2'}" + TlsYaml(), "set gateway.token"},
      {open + "http: '[::]:2', insecure: true}", "set gateway.token"},
      {"node: {http: '0.0.0.0:2'}\ngateway: {token_file: tls/token}", ""},
      {"gateway: {token: hunter2}", "16 to 4096"},
      {"gateway: {token: hunter2-hunter2-hunter2}", ""},
      {"gateway: {token_file: tls/ca.crt}", "ca.crt: a token is"},
      {"tls: {cert: tls/node.crt, key: tls/node.key}", "authority"},
      {"tls: {ca: tls/ca.crt, cert: tls/client.crt, key: tls/client.key}",
       "not a node's certificate"}};
  for (const auto& [yaml, cause] : cases) {
    const Finished check =
        Troupe({"check", folder_.Write("node.yaml", "name: a\n" + yaml)});
    EXPECT_EQ(check.code, *cause == '\0' ? 0 : 2) << yaml << check.err;
    EXPECT_THAT(check.err, HasSubstr(cause));
    EXPECT_THAT(check.out + check.err, Not(HasSubstr("hunter2")));
  }
}

TEST_F(SecureDaemonTest, AClientReachesUserActorsAndNothingElse) {
  TestCluster cluster(TlsYaml(), 2);
  ASSERT_TRUE(cluster.Start());
  const auto ping = [&](const std::string& target, const Words& flags) {
    return cluster[0].Command(Words{"ask", target, "troupe.demo.Ping"} + flags);
  };
  const std::string far = "troupe://test@" + cluster[1].address();
  EXPECT_THAT(ping(far + "/user/echo", Flags(client_)).out,
              HasSubstr(cluster[1].address()));
  for (const std::string& node : {std::string(), far}) {
    for (const char* path :
         {"/system", "/system/x", "/user/../system", "/remote", "/temp/1",
          "//system", "/system/events#1"}) {
      EXPECT_THAT(ping(node + path, Flags(client_)).err,
                  HasSubstr("is not /user/"))
          << node << path;
    }
  }
  for (const char* path : {"/topic/../system/*", "/entity/../system/*",
                           "/singleton/../remote/*"}) {
    EXPECT_THAT(ping(far + path, Flags(client_)).err,
                HasSubstr("is not /user/"))
        << path;
  }
  for (const char* path :
       {"/topic/../system/*", "/entity/../system/*", "/singleton/../remote/*"})
    EXPECT_THAT(ping(path, Flags(client_)).err,
                ::testing::ContainsRegex(
                    "a topic's path|unknown (entity type|singleton)"))
        << path;
  EXPECT_THAT(cluster[0]
                  .Command(Words{"tell", "/user/echo", "troupe.v1.Hello"} +
                           Flags(client_))
                  .err,
              HasSubstr("unknown message type"));

  EXPECT_THAT(ping("/user/echo", {}).err, HasSubstr("needs TLS"));
  const CertificateOrder other = {.folder = folder_.Path("other")};
  IssueCertificates(other).value();
  TlsFiles stranger = other.FilesOf("client");
  EXPECT_THAT(ping("/user/echo", Flags(stranger)).err,
              HasSubstr("its certificate is not trusted"));
  stranger.ca = client_.ca;
  const Finished refused = ping("/user/echo", Flags(stranger));
  EXPECT_EQ(refused.code, 3);
  EXPECT_THAT(refused.err, HasSubstr("does not trust " + stranger.cert));
}

TEST_F(SecureDaemonTest, AnotherSitesPageCannotDriveOrRead) {
  TestCluster cluster(kActors, 1);
  ASSERT_TRUE(cluster.Start());
  const std::string own = cluster[0].http_address();
  const std::pair<node::HttpHeaders, int> cases[] = {
      {{{"origin", "http://" + own}}, 200},
      {{{"host", "localhost"}, {"sec-fetch-site", "none"}}, 200},
      {{{"host", "[::1]:80"}}, 200},
      {{{"origin", "http://site.example"}}, 403},
      {{{"origin", "http://127.0.0.1:1"}}, 403},
      {{{"origin", "null"}}, 403},
      {{{"sec-fetch-site", "same-site"}}, 403},
      {{{"sec-fetch-site", "cross-site"}, {"sec-fetch-dest", "document"}}, 403},
      {{{"host", "127.0.0.1.site.example"}}, 403},
      {{{"host", "site.example:80"}, {"origin", "http://site.example:80"}},
       403}};
  int allowed = 0;
  for (const auto& [headers, status] : cases) {
    for (node::HttpRequest request : std::vector<node::HttpRequest>{
             {"GET", "/v1/members"},
             {"POST", "/v1/ask/entity/counter/a?type=troupe.demo.Add",
              R"({"amount": 1})"}}) {
      request.headers = headers;
      EXPECT_EQ((*node::HttpClient::Connect(*HostPort::Parse(own), kPatience))
                    ->Send(request, kPatience)
                    ->status,
                status)
          << testing::PrintToString(headers);
    }
    allowed += status == 200;
  }
  EXPECT_EQ(
      cluster[0].Ask<demo::Count>("/entity/counter/a", demo::Get())->value(),
      allowed);
}

TEST_F(SecureDaemonTest, HttpsNeedsTheTokenButForProbesAndTakesRenewals) {
  Daemon daemon(folder_.Write(
      "node.yaml", absl::StrCat("name: a", kActors,
                                "gateway: {token_file: tls/token, tls: {cert: "
                                "tls/node.crt, key: tls/node.key}}")));
  daemon.Start();
  const std::string url = "https://" + daemon.http_address();
  const auto get = [&](const std::string& path, const Words& more = {}) {
    return Curl(Words{"--cacert", node_.ca, url + path} + more);
  };
  const auto bearer = [&] {
    return Words{"--oauth2-bearer", ReadFile(token_file_).substr(0, 48)};
  };
  ASSERT_TRUE(Eventually([&] { return get("/readyz").ends_with("200"); }));
  EXPECT_THAT(get("/healthz"), EndsWith("200"));
  for (const char* path : {"/v1/members", "/metrics", "/none", "/healthz/"})
    EXPECT_THAT(get(path), EndsWith("401")) << path;
  EXPECT_THAT(get("/dashboard/../v1/members"), Not(EndsWith("200")));
  EXPECT_THAT(get("/v1/leave", {"-d", "{}"}), HasSubstr("UNAUTHENTICATED"));
  EXPECT_THAT(get("/v1/members", {"--oauth2-bearer", std::string(48, 'a')}),
              EndsWith("401"));
  const Words old_token = bearer();
  EXPECT_THAT(get("/v1/members", old_token + Words{"-H", "Origin: " + url}),
              EndsWith("200"));
  const std::string text(1 << 20, 'x');
  EXPECT_TRUE(get("/v1/ask/user/echo?type=troupe.demo.Ping",
                  old_token + Words{"-d", "@" + folder_.Write(
                                                    "body", R"({"text":")" +
                                                                text + "\"}")})
                  .starts_with(R"({"text":")" + text));
  EXPECT_EQ(Curl({"http://" + daemon.http_address() + "/healthz"}), "000");

  const Words members = {"members", "--node", url};
  const Words trust = {"--tls-ca", node_.ca};
  EXPECT_EQ(Troupe(members + trust + Words{"--token-file", token_file_}).code,
            0);
  EXPECT_THAT(Troupe(members + trust).err, HasSubstr("needs its token"));
  EXPECT_THAT(Troupe(members).err, HasSubstr("certificate is not trusted"));

  // A new authority and token, so nothing of the old can pass for the new.
  std::filesystem::remove_all(order_.folder);
  IssueCertificates(order_).value();
  EXPECT_TRUE(Eventually(
      [&] { return get("/v1/members", bearer()).ends_with("200"); }));
  EXPECT_THAT(get("/v1/members", old_token), EndsWith("401"));
}

TEST_F(SecureDaemonTest, AClusterOutlivesItsFirstCertificates) {
  order_.valid_for = std::chrono::seconds(10);
  IssueCertificates(order_).value();
  TestCluster cluster(TlsYaml());
  ASSERT_TRUE(cluster.Start());
  demo::Add add;
  add.set_amount(1);
  const auto count_all = [&](int expected) {
    for (int id = 0; id < 30; ++id) {
      const auto count = cluster[id % 3].Ask<demo::Count>(
          absl::StrCat("/entity/counter/", id), add);
      EXPECT_EQ(count.value_or(demo::Count()).value(), expected)
          << count.status();
    }
  };
  count_all(1);

  const CertificateOrder first = {.folder = folder_.Path("first")};
  std::filesystem::copy(order_.folder, first.folder);
  ASSERT_EQ(Troupe({"certs", order_.folder}).code, 0);
  ASSERT_TRUE(Eventually(
      [&] { return !ReadTls(first.FilesOf("node"), TlsRole::kMember).ok(); }));
  count_all(2);

  // That takes new connections, both ways.
  EXPECT_EQ(cluster[2].Stop(), 0);
  ASSERT_TRUE(cluster.Start());
  // A member that was lost would have taken its counters with it.
  count_all(3);
  for (const Daemon& daemon : cluster)
    EXPECT_EQ(daemon.Command(Words{"members"} + Flags(client_)).code, 0);
}

TEST_F(SecureDaemonTest, ANodeThatNobodyTrustsStopsWhenTold) {
  TestCluster cluster(TlsYaml(), 2);
  const CertificateOrder other = {.folder = folder_.Path("other")};
  IssueCertificates(other).value();
  const TlsFiles files = other.FilesOf("node");
  Daemon& outcast = cluster[1];
  outcast.options().overrides = {"tls.ca=" + files.ca, "tls.cert=" + files.cert,
                                 "tls.key=" + files.key};
  cluster.SetSeeds();
  cluster[0].Start();
  ASSERT_TRUE(Eventually([&] { return cluster[0].Members().ok(); }));
  for (int round = 0; round < 5; ++round) {
    const size_t logged = outcast.Log().size();
    outcast.Start();
    ASSERT_TRUE(Eventually([&] {
      return outcast.Log().find("andshake failed", logged) != std::string::npos;
    }));
    outcast.Signal(SIGTERM);
    ASSERT_EQ(outcast.Wait(std::chrono::seconds(25)), 0);
  }
}

}  // namespace
}  // namespace troupe::test
