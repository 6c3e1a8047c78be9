#ifndef TROUPE_STREAMS_KILL_SWITCH_H_
#define TROUPE_STREAMS_KILL_SWITCH_H_

#include <memory>
#include <optional>

#include "absl/status/status.h"
#include "troupe/streams/stage.h"

namespace troupe::streams {

// Ends the streams that pass through it, `source.Via(kill_switch)`, also those
// that start later. Only the first call counts. Copies are the same switch.
// Thread-safe.
class KillSwitch {
  class State;

 public:
  KillSwitch();

  // Both cancel what is upstream. Shutdown completes what is downstream, and
  // Abort fails it at once.
  void Shutdown() const;
  void Abort(absl::Status error) const;

  // For the stage: wakes it when the switch is used.
  class Listener {
   public:
    Listener(const KillSwitch& kill_switch, Waker waker);
    Listener(const Listener&) = delete;
    ~Listener();

    // Null until then.
    const Ending* ending() const;

   private:
    const std::shared_ptr<State> state_;
  };

 private:
  std::shared_ptr<State> state_;
};

namespace internal {

template <class T>
class KillStage final : public Stage<T> {
 public:
  KillStage(const Context& context, const Source<T>& source,
            const KillSwitch& kill_switch)
      : listener_(kill_switch, context.waker()), in_(context, source) {}

  void Pull(Outlet<T>& out) override {
    if (const Ending* ending = listener_.ending()) return out.End(*ending);
    in_.PassElements(out);
    in_.PassEnding(out);
  }

 private:
  const KillSwitch::Listener listener_;
  Inlet<T> in_;
};

}  // namespace internal
}  // namespace troupe::streams

#endif  // TROUPE_STREAMS_KILL_SWITCH_H_
