#include "tests/fuzz/parsers.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "node/demo/demo_types.h"
#include "node/src/config/yaml.h"
#include "remote/src/frame.h"
#include "tests/system/harness/support.h"
#include "troupe/core/check.h"
#include "troupe/core/path.h"
#include "troupe/core/system.h"
#include "troupe/demo/demo.pb.h"
#include "troupe/node/config.h"
#include "troupe/remote/address.h"
#include "troupe/remote/remote.h"

namespace troupe::test {
namespace {

class Echo : public Actor {
 public:
  using Accepts = Messages<demo::Ping>;
  demo::Ping On(demo::Ping ping) { return ping; }
};

class Sink final : public Stream {
 public:
  void Write(Frame) override {}
  void Close() override {}
};

// Reaches nobody, and lets its owner play a peer that has connected.
class Doorway final : public Transport {
 public:
  explicit Doorway(Acceptor& accept) : accept_(accept) {}

  absl::StatusOr<std::string> Start(ActorSystem&, size_t,
                                    Acceptor accept) override {
    accept_ = std::move(accept);
    return "here:1";
  }
  std::shared_ptr<Stream> Dial(
      const std::string&, Lane,
      std::shared_ptr<StreamHandler> handler) override {
    if (stopped_) return nullptr;
    dialed_.push_back(std::move(handler));
    return std::make_shared<Sink>();
  }
  void Stop() override {
    stopped_ = true;
    for (const auto& handler : std::exchange(dialed_, {}))
      handler->OnClosed(absl::UnavailableError("stopped"));
  }

 private:
  Acceptor& accept_;
  std::vector<std::shared_ptr<StreamHandler>> dialed_;
  bool stopped_ = false;
};

struct Host {
  Host() { system.Spawn<Echo>("echo"); }

  ActorSystem system{
      {.name = "test", .log = [](const LogRecord&) {}, .manual = true}};
  Transport::Acceptor accept;
  const std::unique_ptr<Remote> remote =
      Remote::Start(system, std::make_unique<Doorway>(accept)).value();
};

// Making one takes far longer than an input does, so it serves for many.
Host& RecentHost() {
  static auto* const host = new std::optional<Host>;
  static int uses = 0;
  if (uses++ % 256 == 0) host->emplace();
  return **host;
}

std::string HelloFrame() {
  remote_internal::FrameWriter writer;
  v1::Hello& hello = *writer.batch().mutable_hello();
  hello.set_protocol_version(1);
  hello.set_cluster("test");
  hello.set_address("there:1");
  std::string bytes;
  for (const Chunk& chunk : std::move(writer).Finish())
    bytes.append(chunk.bytes.get(), chunk.size);
  return bytes;
}

// In pieces that are each an allocation, so that reading past one is caught.
void Deliver(StreamHandler& handler, std::string_view frame, size_t cut) {
  std::vector<std::vector<char>> copies;
  std::vector<std::string_view> pieces;
  for (size_t at = 0; at < frame.size(); at += cut) {
    const std::string_view piece = frame.substr(at, cut);
    pieces.emplace_back(copies.emplace_back(piece.begin(), piece.end()).data(),
                        piece.size());
  }
  handler.OnFrame(pieces);
}

}  // namespace

void FuzzFrame(std::string_view input) {
  Host& host = RecentHost();
  for (const Lane lane : {Lane::kData, Lane::kControl}) {
    for (const bool greeted : {true, false}) {
      const std::shared_ptr<StreamHandler> peer = host.accept(lane);
      peer->OnOpen(std::make_shared<Sink>());
      if (greeted) {
        Deliver(*peer, HelloFrame(), 1000);
        peer->OnWritten();
      }
      Deliver(*peer, input, 7);
      Deliver(*peer, input, input.size());
      host.system.RunUntilIdle();
      peer->OnClosed(absl::OkStatus());
    }
  }
}

void FuzzPath(std::string_view input) {
  TROUPE_CHECK(PercentDecode(PercentEncode(input)).value() == input);
  if (!input.empty() && input.size() <= 1365)
    TROUPE_CHECK(CheckActorName(PercentEncode(input)).ok());
  if (CheckActorName(input).ok()) TROUPE_CHECK(PercentDecode(input).ok());
  if (const auto address = HostPort::Parse(input); address.ok()) {
    const HostPort again = HostPort::Parse(address->ToString()).value();
    TROUPE_CHECK(again.host == address->host && again.port == address->port);
  }
  if (const auto uri = ActorUri::Parse(input); uri.ok()) {
    TROUPE_CHECK(uri->path.starts_with('/'));
    TROUPE_CHECK(HostPort::Parse(uri->address).ok());
  }
  Host& host = RecentHost();
  if (const auto ref = host.system.Resolve(input); ref.ok())
    host.system.Uri(*ref);
  host.system.FromUri(input).Tell(demo::Ping());
  host.system.Select(std::string(input)).Tell(demo::Ping());
  host.system.RunUntilIdle();
}

void FuzzConfig(std::string_view input) {
  static const TempDir folder;
  static const Types types = demo::DemoTypes();
  const auto load = [](const std::string& yaml) {
    return LoadConfig(folder.Write("node.yaml", yaml), types);
  };
  const absl::StatusOr<Config> config = load(std::string(input));
  if (!config.ok()) {
    // One line, with nothing in it for a terminal to act on.
    TROUPE_CHECK(std::ranges::none_of(
        config.status().message(), [](char c) { return c >= 0 && c < ' '; }));
    return;
  }
  // What is printed means the same, unless it hides a secret.
  const std::string printed = PrintConfig(*config, types);
  if (printed.find("hidden") != printed.npos) return;
  TROUPE_CHECK(PrintConfig(load(printed).value(), types) == printed);
}

}  // namespace troupe::test
