// Actor systems with remoting, and actors for them.
#ifndef TROUPE_TESTS_REMOTE_NODES_H_
#define TROUPE_TESTS_REMOTE_NODES_H_

#include <gmock/gmock.h>

#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include "test.pb.h"
#include "tests/common/common.h"
#include "troupe/remote/memory_transport.h"
#include "troupe/remote/ref_proto.h"
#include "troupe/remote/remote.h"
#include "troupe/testkit/testkit.h"

namespace troupe::test {

inline Note MakeNote(int64_t n, size_t bytes = 0) {
  Note note;
  note.set_n(n);
  note.set_body(std::string(bytes, static_cast<char>('a' + n % 26)));
  return note;
}

MATCHER_P2(FailedWith, outcome, text, "") {
  return OutcomeOf(arg) == outcome &&
         std::string(arg.message()).find(text) != std::string::npos;
}

class Echo : public Actor {
 public:
  using Accepts = Messages<Note, Text, Introduction>;

  Note On(Note note) { return note; }
  absl::StatusOr<Note> On(const Text& text) {
    if (text.text() == "throw") throw std::runtime_error("boom");
    if (text.text() == "count") return MakeNote(++count_);
    if (text.text() == "huge") return MakeNote(0, 17 << 20);
    return absl::OutOfRangeError(text.text());
  }
  Introduction On(const Introduction& introduction) {
    FromProto(System(), introduction.actor()).Tell(MakeNote(7));
    Introduction self;
    *self.mutable_actor() = ToProto(Self());
    return self;
  }

 private:
  int count_ = 0;
};

struct Node {
  explicit Node(std::unique_ptr<Transport> transport,
                RemoteOptions options = {}, std::string name = "test")
      : system({.name = std::move(name)}, testkit::Clock::kReal),
        remote(Remote::Start(system, std::move(transport), std::move(options))
                   .value()) {}

  // What this node calls `path` on another.
  AnyRef At(const std::string& address, const std::string& path) const {
    return system.Resolve("troupe://" + system.name() + "@" + address + path)
        .value();
  }
  AnyRef At(const Node& other, const AnyRef& actor) const {
    return system.FromUri(other.system.Uri(actor));
  }
  const std::string& address() const { return remote->address(); }

  testkit::TestSystem system;
  const AnyRef echo = system.Spawn<Echo>("echo");
  const std::unique_ptr<Remote> remote;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_REMOTE_NODES_H_
