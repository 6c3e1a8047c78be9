// What a reference points to. Modules subclass it to make new kinds of
// reference: remote actors, entities, routers.
#ifndef TROUPE_CORE_RECIPIENT_H_
#define TROUPE_CORE_RECIPIENT_H_

#include <cstddef>
#include <cstdint>
#include <string>

#include "troupe/core/message.h"
#include "troupe/core/ref_counted.h"
#include "troupe/core/time.h"

namespace troupe {

class ActorSystem;

// What became of a message, as far as its sender can know.
struct Receipt {
  static Receipt Accepted() { return {.accepted = true}; }
  // The message is now a dead letter.
  static Receipt Refused() { return {.accepted = false}; }
  // Accepted into a queue that holds `load` times what it should. The sender is
  // slowed by `load` squared microseconds, and at most a millisecond.
  static Receipt Congested(size_t load) {
    return {.accepted = true,
            .delay_us = static_cast<uint16_t>(load < 32 ? load * load : 1000)};
  }

  bool accepted;
  // Another thread has sent there since this one last did.
  bool contended = false;
  uint16_t delay_us = 0;
};

// Every method may be called from any thread, and none may block.
class Recipient : public RefCounted {
 public:
  enum class Kind : uint8_t {
    kActor,      // An actor of this process.
    kAsker,      // An Asker.
    kAddressed,  // Stands for its path: two with one path are equal.
    kOther,      // Equal only to itself.
  };

  Kind kind() const { return kind_; }

  // Takes the message, or makes it a dead letter.
  virtual Receipt Deliver(Message message) = 0;

  // "/user/a" for something local, and a whole URI for something remote.
  virtual std::string Path() const = 0;

  // Must stay valid while this object lives: see ActorSystem::Share.
  virtual ActorSystem* System() const = 0;

  // True once it will never take another message.
  virtual bool Finished() const { return false; }

  // Roughly how many messages wait for it.
  virtual size_t Depth() const { return 0; }

  // Stops it after its current message.
  virtual void Stop() {}

  // Calls OnTerminated on the watcher once, when this ends or if it has.
  virtual void AddWatcher(const AnyRef& /*watcher*/) {}
  virtual void RemoveWatcher(const AnyRef& /*watcher*/) {}

  // By default, delivers Terminated.
  virtual void OnTerminated(const AnyRef& actor);

 protected:
  explicit Recipient(Kind kind = Kind::kOther, uint32_t refs = 1)
      : RefCounted(refs), kind_(kind) {}

 private:
  const Kind kind_;
};

// The sender of an ask. It takes one reply, and is sent a Failure when its
// message becomes a dead letter or its handler fails.
class Asker : public Recipient {
 public:
  // How long it was prepared to wait when it asked.
  Duration timeout() const { return timeout_; }

 protected:
  explicit Asker(Duration timeout, uint32_t refs = 1)
      : Recipient(Kind::kAsker, refs), timeout_(timeout) {}

 private:
  const Duration timeout_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_RECIPIENT_H_
