// Pub/sub and replicated data in real nodes, as their users reach them.
#include "tests/system/harness/daemon.h"

#include <string>
#include <vector>

#include "chat.pb.h"
#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "troupe/cluster/replicated.h"
#include "troupe/node/node.h"

namespace troupe::test {
namespace {

using ::testing::ContainsRegex;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Texts = std::vector<std::string>;

constexpr char kLobby[] = "/user/lobby";

template <class Request>
Request InHall(const std::string& user) {
  Request request;
  request.set_room("hall");
  request.set_user(user);
  return request;
}

absl::Status Say(Daemon& daemon, const std::string& text) {
  chat::Say say;
  say.set_user("ann");
  say.set_text(text);
  return daemon.Ask<chat::Line>("/entity/room/hall", say).status();
}

// The next `count` lines for a user.
Texts Hear(Daemon& daemon, const std::string& user, size_t count) {
  Texts texts;
  EXPECT_TRUE(Eventually([&] {
    const auto lines =
        daemon.Ask<chat::Lines>(kLobby, InHall<chat::Fetch>(user));
    if (!lines.ok()) return false;
    for (const chat::Line& line : lines->lines()) texts.push_back(line.text());
    return texts.size() >= count;
  }));
  return texts;
}

Texts Present(Daemon& daemon) {
  chat::Who who;
  who.set_room("hall");
  const auto users = daemon.Ask<chat::Users>(kLobby, who);
  if (!users.ok()) return {users.status().ToString()};
  return {users->users().begin(), users->users().end()};
}

TEST(Chat, UsersOfThreeDaemonsTalkAndOneDaemonDies) {
  EXPECT_EQ(RunProgram({TROUPE_CHAT, "check", TROUPE_CHAT_YAML}).code, 0);
  const std::string yaml = ReadFile(TROUPE_CHAT_YAML);
  TestCluster cluster(yaml.substr(yaml.find("actors:")), 3, TROUPE_CHAT);
  ASSERT_TRUE(cluster.Start());
  const Texts users = {"ann", "bob", "cy"};
  for (int i = 0; i < 3; ++i) {
    const Finished joined = cluster[i].Command(
        {"ask", kLobby, "chat.Join",
         R"({"room": "hall", "user": ")" + users[i] + "\"}"});
    ASSERT_EQ(joined.code, 0) << joined.err;
  }
  EXPECT_EQ(Present(cluster[0]), users);
  EXPECT_THAT(cluster[1].Command({"data"}).out,
              ContainsRegex("presence +ORSet +3"));

  ASSERT_EQ(Say(cluster[0], "one"), absl::OkStatus());
  ASSERT_EQ(Say(cluster[2], "two"), absl::OkStatus());
  for (int i = 0; i < 3; ++i) {
    EXPECT_THAT(Hear(cluster[i], users[i], 2), ElementsAre("one", "two"));
  }

  // Publishing from outside, by the command line and by HTTP.
  const std::string topic = "/topic/room:hall";
  ASSERT_EQ(cluster[0]
                .Command({"tell", topic, "chat.Line", R"({"text": "cli"})"})
                .code,
            0);
  chat::Line line;
  line.set_text("http");
  ASSERT_EQ(cluster[0].Tell(topic, line), absl::OkStatus());
  EXPECT_THAT(Hear(cluster[1], "bob", 2), ElementsAre("cli", "http"));
  EXPECT_THAT(cluster[0].Command({"ask", "/topic/empty", "chat.Line"}).err,
              HasSubstr("no subscriber"));

  cluster[2].Kill();
  ASSERT_TRUE(cluster.AwaitWhole());
  EXPECT_TRUE(
      Eventually([&] { return Present(cluster[1]) == Texts{"ann", "bob"}; }));
  ASSERT_EQ(Say(cluster[0], "three"), absl::OkStatus());
  EXPECT_THAT(Hear(cluster[1], "bob", 1), ElementsAre("three"));
  ASSERT_EQ(cluster[0].Tell(kLobby, InHall<chat::Leave>("ann")),
            absl::OkStatus());
  EXPECT_TRUE(Eventually([&] { return Present(cluster[1]) == Texts{"bob"}; }));
}

TEST(DataCommand, ListsKeysAndPrintsEveryType) {
  const TempDir folder;
  Config config;
  config.name = "test";
  config.listen = Loopback(ReservePorts());
  config.http = Loopback(ReservePorts());
  config.cluster.data_dir = folder.Path("data");
  const auto node = Node::Start(config, {});
  ASSERT_EQ(node.status(), absl::OkStatus());
  ASSERT_EQ((*node)->cluster().AwaitReady(kPatience), absl::OkStatus());
  const auto write = [&]<class T>(const std::string& key, void (*change)(T&)) {
    EXPECT_TRUE(
        Replicated<T>((*node)->system(), key).Update(change).Wait().ok());
  };
  write("big", +[](GCounter& count) { count.Increment(INT64_MAX); });
  write("stock", +[](PNCounter& count) { count.Decrement(3); });
  write("a/b", +[](Flag& flag) { flag.SwitchOn(); });
  write("motd", +[](LWWRegister& cell) { cell.Set("caf\xe9\n"); });
  write("empty", +[](GSet&) {});
  write("owners", +[](LWWMap& map) { map.Set("car", "ann"); });
  write(
      "carts", +[](ORMap<ORSet>& map) {
        map["bob"].Add("tea");
        map["bob"].Add("jam");
        map["ann"];
      });
  ASSERT_TRUE(AnyReplicated((*node)->system(), "old").Delete().Wait().ok());

  const auto data = [&](Texts arguments) {
    arguments.insert(arguments.begin(), {"data", "--node", config.listen});
    const Finished finished = Troupe(arguments);
    return finished.out + finished.err;
  };
  EXPECT_THAT(data({}), ContainsRegex("carts +ORMap<ORSet> +2 .*old +deleted"));
  EXPECT_EQ(data({"big"}), "9223372036854775807\n");
  EXPECT_EQ(data({"stock", "--consistency", "all"}), "-3\n");
  EXPECT_EQ(data({"a/b"}), "true\n");
  EXPECT_THAT(data({"motd"}), HasSubstr("caf\\x"));
  EXPECT_EQ(data({"empty"}), "");
  EXPECT_EQ(data({"owners"}), "car\tann\n");
  EXPECT_EQ(data({"carts"}), "ann\t\nbob\tjam\nbob\ttea\n");
  EXPECT_THAT(data({"carts", "--json"}), HasSubstr(R"("bob":["jam","tea"])"));
  EXPECT_THAT(data({"old"}), HasSubstr("has been deleted"));
  EXPECT_THAT(data({"nothing"}), HasSubstr("does not exist"));
  EXPECT_THAT(data({"big", "--consistency", "most"}), HasSubstr("majority"));

  const auto http =
      node::HttpClient::Connect(*HostPort::Parse(config.http), kPatience);
  ASSERT_EQ(http.status(), absl::OkStatus());
  const auto response =
      (*http)->Send({"GET", "/v1/data/a%2Fb?consistency=majority"}, kPatience);
  ASSERT_EQ(response.status(), absl::OkStatus());
  EXPECT_THAT(response->body, HasSubstr(R"("value":true)"));
}

}  // namespace
}  // namespace troupe::test
