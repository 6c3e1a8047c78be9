// For modules that stand between an actor and its mail, as persistence does.
#ifndef TROUPE_CORE_INTERCEPTOR_H_
#define TROUPE_CORE_INTERCEPTOR_H_

#include <vector>

#include "troupe/core/message.h"
#include "troupe/core/ref.h"

namespace troupe {

namespace internal {
class Cell;
}  // namespace internal

// Serves the actor that makes it, until that destroys it. An actor has at most
// one, and then finishes its queued mail before it obeys a stop. Everything
// here runs in the actor's turn, and must not throw.
class Interceptor {
 public:
  Interceptor(const Interceptor&) = delete;
  Interceptor& operator=(const Interceptor&) = delete;

  // Sees each message first, and may move it away so that it is not handled.
  // `for_handler` is false for the runtime's own, such as a pill or a Visit.
  virtual void Intercept(Message& message, bool for_handler) = 0;

  // The running handler is about to answer `sender`. Gives what is to get the
  // reply in its place, or an empty reference.
  virtual AnyRef Divert(const AnyRef& sender) = 0;

  // The handler of a message with a context has ended. That is still current.
  virtual void OnHandled() = 0;

  // Makes `message` the next to be taken.
  void PutBack(Message message);
  void PutBack(std::vector<Message> messages);

  // While set, the actor is not reentrant.
  void set_exclusive(bool exclusive) { exclusive_ = exclusive; }
  bool exclusive() const { return exclusive_; }

 protected:
  Interceptor();
  ~Interceptor();

 private:
  internal::Cell& cell_;
  bool exclusive_ = false;
};

}  // namespace troupe

#endif  // TROUPE_CORE_INTERCEPTOR_H_
