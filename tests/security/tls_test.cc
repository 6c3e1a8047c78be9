// Certificates, and the transport under TLS, in one process.
#include "troupe/remote/tls.h"

#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <filesystem>
#include <list>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "gmock/gmock.h"
#include "tests/common/usage.h"
#include "tests/system/harness/raw_client.h"
#include "tests/system/harness/support.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/remote/address.h"
#include "troupe/remote/certificates.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/remote/remote.h"
#include "troupe/testkit/test_system.h"

namespace troupe::test {
namespace {

namespace fs = std::filesystem;
using testing::HasSubstr;

std::string Text(const absl::Status& status) {
  return std::string(status.message());
}

class Echo : public Actor {
 public:
  using Accepts = Messages<demo::Ping>;
  demo::Ping On(demo::Ping ping) { return ping; }
};

struct Peer {
  explicit Peer(GrpcOptions options)
      : remote(Remote::Start(system, MakeGrpcTransport(std::move(options)))
                   .value()) {}

  Future<demo::Ping> Ask(const std::string& address) const {
    return system.Resolve("troupe://troupe@" + address + "/user/echo")
        ->Ask<demo::Ping>(demo::Ping(), kPatience);
  }
  bool Reaches(const Peer& other) const {
    return Ask(other.remote->address()).Wait().ok();
  }
  int port() const { return HostPort::Parse(remote->address())->port; }
  bool Logged(const std::string& text) const {
    return std::ranges::any_of(system.Logs(), [&](const std::string& line) {
      return absl::StrContains(line, text);
    });
  }

  testkit::TestSystem system{{}, testkit::Clock::kReal};
  const AnyRef echo = system.Spawn<Echo>("echo");
  const std::unique_ptr<Remote> remote;
};

class TlsTest : public testing::Test {
 protected:
  TlsTest() {
    IssueCertificates(ours_).value();
    IssueCertificates(theirs_).value();
  }

  // What a call of `method` ends with, if it sends nothing.
  static grpc::Status Call(const Peer& peer, const std::string& method,
                           std::shared_ptr<grpc::ChannelCredentials> identity,
                           const grpc::ChannelArguments& arguments) {
    grpc::GenericStub stub(
        grpc::CreateCustomChannel(peer.remote->address(), identity, arguments));
    grpc::ClientContext context;
    context.set_deadline(std::chrono::system_clock::now() + kPatience);
    grpc::CompletionQueue queue;
    const auto call = stub.PrepareCall(&context, method, &queue);
    grpc::Status status;
    void* tag;
    bool ok;
    call->StartCall(&status);
    queue.Next(&tag, &ok);
    call->Finish(&status, &status);
    queue.Next(&tag, &ok);
    return status;
  }

  const TempDir folder_;
  CertificateOrder ours_ = {.folder = folder_.Path("ours")};
  CertificateOrder theirs_ = {.folder = folder_.Path("theirs")};
  const TlsFiles node_ = ours_.FilesOf("node");
  const TlsFiles client_ = ours_.FilesOf("client");
  const TlsFiles stranger_ = theirs_.FilesOf("node");
};

TEST_F(TlsTest, RenewalKeepsTheAuthorityTheTokenAndTheHosts) {
  ours_.hosts = {"*.shop.example", "10.1.2.3", "fd00::1"};
  IssueCertificates(ours_).value();
  const std::string before = ReadFile(node_.cert);
  ours_.hosts = {};
  EXPECT_THAT(IssueCertificates(ours_).value(),
              testing::UnorderedElementsAre(node_.key, node_.cert, client_.key,
                                            client_.cert));
  EXPECT_NE(ReadFile(node_.cert), before);
  const auto verify = [&](const char* option, const char* name) {
    return RunProgram({"openssl", "verify", "-x509_strict", "-CAfile", node_.ca,
                       option, name, node_.cert})
        .code;
  };
  EXPECT_EQ(verify("-verify_hostname", "a.shop.example"), 0);
  EXPECT_EQ(verify("-verify_ip", "fd00::1"), 0);
  EXPECT_NE(verify("-verify_ip", "10.1.2.4"), 0);
  for (const char* secret : {"ca.key", "node.key", "client.key", "token"}) {
    EXPECT_EQ(fs::status(fs::path(ours_.folder) / secret).permissions(),
              fs::perms::owner_read | fs::perms::owner_write);
  }
}

TEST_F(TlsTest, ABadOrderChangesNothing) {
  const std::string authority = ReadFile(node_.ca);
  const std::string certificate = ReadFile(node_.cert);
  const std::pair<CertificateOrder, const char*> cases[] = {
      {{.nodes = {"CA"}}, "two files would be named 'CA'"},
      {{.clients = {"node"}}, "two files would be named 'node'"},
      {{.clients = {"../x"}}, "is not a name"},
      {{.hosts = {"a,URI:b"}}, "is not a DNS name"},
      {{.valid_for = Duration(0)}, "more than 0"}};
  for (auto [order, cause] : cases) {
    order.folder = ours_.folder;
    EXPECT_THAT(Text(IssueCertificates(order).status()), HasSubstr(cause));
  }
  fs::remove(ours_.FilesOf("ca").key);
  EXPECT_THAT(Text(IssueCertificates(ours_).status()), HasSubstr("ca.key"));
  EXPECT_EQ(ReadFile(node_.ca), authority);
  EXPECT_EQ(ReadFile(node_.cert), certificate);
}

TEST_F(TlsTest, WrongFilesAreNamedWithTheirFault) {
  const std::string half =
      folder_.Write("half", ReadFile(node_.ca) + ReadFile(node_.ca).erase(99));
  const std::pair<TlsFiles, std::string> cases[] = {
      {{"", node_.cert, node_.key}, "needs the authority's certificate"},
      {{node_.ca, "/none", node_.key}, "cannot read /none: No such file"},
      {{node_.ca, ours_.folder, node_.key}, "Is a directory"},
      {{"/dev/zero", node_.cert, node_.key}, "larger than 1MiB"},
      {{half, node_.cert, node_.key}, "half is not a PEM certificate"},
      {{node_.ca, node_.key, node_.key}, "node.key is not a PEM certificate"},
      {{node_.ca, node_.cert, node_.cert}, "is not a PEM private key"},
      {{node_.ca, node_.cert, client_.key}, "client.key is not the key of"},
      {{stranger_.ca, node_.cert, node_.key}, "would be refused by nodes"},
      {client_, "client.crt is not a node's certificate"}};
  for (const auto& [files, cause] : cases) {
    EXPECT_THAT(Text(ReadTls(files, TlsRole::kMember).status()),
                HasSubstr(cause));
  }
  ours_.valid_for = Duration(1);
  IssueCertificates(ours_).value();
  EXPECT_TRUE(Eventually([&] {
    return Text(ReadTls(node_, TlsRole::kMember).status()) ==
           node_.cert + " has expired";
  }));
}

TEST_F(TlsTest, OnlyNodesOfOneAuthorityTalk) {
  const Peer a({.tls = node_});
  EXPECT_TRUE(a.Reaches(Peer({.tls = node_})));
  // It trusts us, so only our own check keeps it out.
  const TlsFiles trusting = {
      folder_.Write("both", ReadFile(node_.ca) + ReadFile(stranger_.ca)),
      stranger_.cert, stranger_.key};
  for (const TlsFiles& files : {trusting, TlsFiles()}) {
    const Peer other({.tls = files});
    EXPECT_FALSE(other.Reaches(a));
    EXPECT_FALSE(a.Reaches(other));
  }
}

TEST_F(TlsTest, AClientCannotActAsAMember) {
  // Not even one that is named like a member.
  ours_.clients = {kMemberName};
  IssueCertificates(ours_).value();
  const Peer a({.tls = node_});
  for (const char* method :
       {"/troupe.v1.Transport/Control", "/troupe.v1.Transport/Data"}) {
    grpc::ChannelArguments arguments;
    for (const TlsFiles& files : {client_, ours_.FilesOf(kMemberName)}) {
      const auto identity = MakeChannelCredentials(files, arguments).value();
      EXPECT_EQ(Call(a, method, identity, arguments).error_code(),
                grpc::PERMISSION_DENIED);
    }
    const auto nameless = grpc::SslCredentials({ReadFile(node_.ca)});
    EXPECT_EQ(Call(a, method, nameless, arguments).error_code(),
              grpc::UNAVAILABLE);
  }
}

TEST_F(TlsTest, ANodeIsDialedByAnyOfItsNames) {
  const Peer a({.tls = node_});
  const Peer b({.tls = node_});
  EXPECT_TRUE(b.Ask(absl::StrCat("localhost:", a.port())).Wait().ok());
}

// The gateway judges a target by its path.
TEST(TargetTest, AnIdLeadsOnlyToItsOwnPath) {
  Peer a({});
  ActorSystem& system = a.system;
  const std::string uri =
      system.Uri(system.SpawnSystem(Props::Of<Echo>(), "secret").value());
  EXPECT_TRUE(system.Resolve(uri).ok());
  const std::string id = uri.substr(uri.find('#'));
  EXPECT_FALSE(system.Resolve("/user/echo" + id).ok());
  const Peer b({});
  EXPECT_FALSE(
      b.system
          .FromUri("troupe://troupe@" + a.remote->address() + "/user/echo" + id)
          .Ask<demo::Ping>(demo::Ping())
          .Wait()
          .ok());
}

TEST_F(TlsTest, OffLoopbackNeedsTlsOrConsent) {
  ActorSystem system;
  EXPECT_THAT(
      Text(Remote::Start(system, MakeGrpcTransport({.listen = "0.0.0.0:0"}))
               .status()),
      HasSubstr("other than loopback needs `tls`"));
}

TEST_F(TlsTest, ABrokenRenewalKeepsTheOldFilesAndAGoodOneReplacesThem) {
  fs::copy(ours_.folder, folder_.Path("live"));
  const TlsFiles live =
      CertificateOrder{.folder = folder_.Path("live")}.FilesOf("node");
  const auto replace = [](const std::string& file, const std::string& with) {
    fs::copy(with, file, fs::copy_options::overwrite_existing);
  };
  const Peer a({.tls = live});
  replace(live.key, stranger_.key);
  ASSERT_TRUE(Eventually([&] {
    EXPECT_TRUE(Peer({.tls = node_}).Reaches(a));
    return a.Logged("cannot renew the node's certificate: " + live.key);
  }));
  EXPECT_TRUE(a.Reaches(Peer({.tls = node_})));

  replace(live.cert, stranger_.cert);
  replace(live.ca, stranger_.ca);
  EXPECT_TRUE(Eventually([&] { return Peer({.tls = stranger_}).Reaches(a); }));
  EXPECT_TRUE(a.Reaches(Peer({.tls = stranger_})));
  EXPECT_FALSE(Peer({.tls = node_}).Reaches(a));
}

TEST_F(TlsTest, ConnectionsPastTheLimitAreClosedUntilOthersEnd) {
  const Peer a({.max_connections = 4});
  std::list<RawClient> idle;
  for (int i = 0; i < 4; ++i) idle.emplace_back(a.port());
  // One that is let in would be sent HTTP/2's settings.
  EXPECT_EQ(RawClient(a.port()).Read(), "");
  EXPECT_TRUE(Eventually([&] { return a.Logged("the limit of 4"); }));
  idle.clear();
  EXPECT_TRUE(Eventually([&] { return Peer({}).Reaches(a); }));
}

TEST_F(TlsTest, StoppingAfterFailedHandshakesReleasesEverything) {
  const Peer stranger({.tls = stranger_});
  const int port = ReservePorts();
  // A peer that takes connections, and never answers.
  const int mute_port = ReservePorts();
  const int mute = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
  const sockaddr_in address = {.sin_family = AF_INET,
                               .sin_port = htons(mute_port),
                               .sin_addr = {htonl(INADDR_LOOPBACK)}};
  ASSERT_EQ(
      bind(mute, reinterpret_cast<const sockaddr*>(&address), sizeof address),
      0);
  ASSERT_EQ(listen(mute, 100), 0);
  const auto threads = Threads();
  const auto descriptors = Descriptors();

  for (int round = 0; round < 40; ++round) {
    const Peer a({.listen = Loopback(port), .tls = node_});
    const RawClient silent(port);
    const Future<demo::Ping> stuck = a.Ask(Loopback(mute_port));
    EXPECT_FALSE(a.Reaches(stranger));
    const Instant start = BootTime();
    a.remote->Stop(std::chrono::milliseconds(round % 10));
    // Less than any handshake is given.
    EXPECT_LT(BootTime() - start, std::chrono::seconds(4));
  }
  // gRPC's own pools may have grown by a few.
  EXPECT_TRUE(Eventually([&] {
    return Threads() < threads + 10 && Descriptors() < descriptors + 10;
  }));
  close(mute);
}

}  // namespace
}  // namespace troupe::test
