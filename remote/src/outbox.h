#ifndef TROUPE_REMOTE_SRC_OUTBOX_H_
#define TROUPE_REMOTE_SRC_OUTBOX_H_

#include <cstdint>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "remote/src/ask_table.h"
#include "remote/src/frame.h"
#include "troupe/core/system.h"

namespace troupe::remote_internal {

// A path or a service, with the number that one link last gave it. That link's
// lock guards the number.
struct Target {
  std::string name;
  uint64_t dictionary = 0;
  uint32_t number = 0;
};

// How errors name a path, a service with its key or, if `name` is empty, an
// ask.
std::string TargetPath(const std::string& name, std::string_view key);

// An envelope on its way into an outbox.
struct Outgoing {
  Target* target = nullptr;  // Null for the answer to an ask.
  uint64_t answers = 0;      // That ask's id.
  std::string_view key;      // For a control packet, all of it.

  Message* message = nullptr;  // Null for a control packet. Gives up its asker.
  const Message* wire = nullptr;  // Its protobuf form, with its size cached.
  size_t wire_bytes = 0;
  Frame serialized;  // Set for a large one, which is serialised outside locks.
};

// The frames that one session has yet to write. Not thread-safe.
class Outbox {
 public:
  // A frame takes no more once it has this many bytes or envelopes, so that the
  // peer can work on one while the next is being filled.
  static constexpr size_t kFullFrameBytes = 512 << 10;
  static constexpr int kFullFrameEnvelopes = 2048;

  Outbox(ActorSystem& system, AskTable& asks, uint64_t session,
         const std::string& address);

  uint64_t session() const { return session_; }
  bool empty() const { return frames_.empty(); }
  size_t bytes() const { return bytes_; }

  void Add(Outgoing& outgoing);

  // The oldest frame, which may be the one that was still filling.
  FrameWriter Pop();

  // Rebuilds each message that was never written, with its sender.
  void Unpack(
      absl::FunctionRef<void(Message, const std::string& target)> each) &&;

 private:
  struct Name {
    std::string text;
    const MessageType* type = nullptr;
    AnyRef sender;  // Keeps the address that it is numbered by from reuse.
  };
  struct Dictionary {
    uint64_t id;
    std::vector<Name> names = std::vector<Name>(1);  // 0 is nothing.
    absl::flat_hash_map<const void*, uint32_t> by_address;
    absl::flat_hash_map<std::string, uint32_t> targets;
  };
  struct Pending {
    FrameWriter writer;
    std::shared_ptr<const Dictionary> dictionary;
    size_t bytes = 0;
  };

  Pending& FrameFor(size_t bytes);
  uint32_t Define(Name name);
  uint32_t NumberOf(Target& target);
  uint32_t NumberOf(const MessageType& type);
  uint32_t NumberOf(Recipient& sender);

  ActorSystem& system_;
  AskTable& asks_;
  const uint64_t session_;
  std::optional<v1::Session> announcement_;
  std::shared_ptr<Dictionary> dictionary_;
  std::deque<Pending> frames_;
  size_t bytes_ = 0;
  size_t last_frame_bytes_ = 0;
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_OUTBOX_H_
