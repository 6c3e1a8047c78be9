#ifndef TROUPE_CORE_PROPS_H_
#define TROUPE_CORE_PROPS_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "troupe/core/internal/handler.h"
#include "troupe/core/message.h"
#include "troupe/core/ref_counted.h"
#include "troupe/core/router_options.h"
#include "troupe/core/supervision.h"

namespace troupe {

class Actor;

namespace internal {
class Cell;
}  // namespace internal

struct MailboxOptions {
  // The most messages that may wait, or 0 for no bound. A message that finds it
  // full becomes a dead letter at once; replies are never refused.
  size_t capacity = 0;

  // Lower numbers go first, and ties in order of arrival. It may be called
  // on several threads at once.
  std::function<int(const Message&)> priority;
};

struct ActorOptions {
  // Empty for the shared pool, kPinned for a thread of its own, or a name in
  // SystemOptions::dispatchers.
  std::string dispatcher;

  MailboxOptions mailbox;

  // How this actor is supervised, in place of what its parent set.
  std::optional<Supervision> supervision;

  // Whether its own call to Stop() counts as a failure that restarts it. A stop
  // from outside is still final.
  bool restart_on_stop = false;

  // The most messages that it may stash, or 0 for no bound.
  size_t stash_capacity = 0;

  // Starts a router in the actor's place. The other options are then those of a
  // pool's routees.
  std::optional<RouterOptions> router;

  // "HOST:PORT" of another node to run it on. Its parent still supervises it.
  // The Props need a type name: see WithType.
  std::string node;
};

inline constexpr char kPinned[] = "pinned";

namespace internal {

struct RegisteredType {
  std::string name;
  std::string settings;
};

// Makes an actor's first instance, and one for each restart.
class Factory : public RefCounted {
 public:
  virtual Actor* Make() const = 0;
  virtual const RegisteredType& type() const;
  HandlerTable handlers() const { return handlers_; }

 protected:
  explicit Factory(HandlerTable handlers) : handlers_(handlers) {}

 private:
  const HandlerTable handlers_;
};

template <class T, class Function>
class FactoryOf final : public Factory {
 public:
  explicit FactoryOf(Function make)
      : Factory(kHandlers<Actor, T>), make_(std::move(make)) {}
  Actor* Make() const override { return make_().release(); }

 private:
  const Function make_;
};

}  // namespace internal

// A recipe for actors. Cheap to copy, and safe to share between threads.
class Props {
 public:
  // Keeps a copy of each argument, and passes it as a const reference to every
  // instance. Use std::ref or a pointer to share something.
  template <class T, class... Args>
  static Props Of(Args&&... args) {
    constexpr bool kFits =
        std::is_constructible_v<T, const std::decay_t<Args>&...>;
    static_assert(kFits,
                  "the actor must be constructible from copies of these "
                  "arguments, which a restart uses again");
    if constexpr (!kFits) {
      return Group({});  // Spares the reader a second error.
    } else if constexpr (sizeof...(Args) == 0) {
      static const Props* const shared =
          new Props(From([] { return std::make_unique<T>(); }));
      return *shared;
    } else {
      return From([... args = std::forward<Args>(args)] {
        return std::make_unique<T>(args...);
      });
    }
  }

  // `make` returns a std::unique_ptr to a new actor. It runs on workers,
  // perhaps on several at once.
  template <class Function>
  static Props From(Function make) {
    using T = typename std::invoke_result_t<const Function&>::element_type;
    static_assert(std::is_base_of_v<Actor, T>,
                  "an actor derives from troupe::Actor");
    return Props(MakeRef<internal::FactoryOf<T, Function>>(std::move(make)));
  }

  // A router that is a group, and so needs no actor class.
  static Props Group(RouterOptions router);

  // A copy with these options.
  Props With(ActorOptions options) const;

  const ActorOptions& options() const;

  // A copy that another node can start too: by the name under which its type is
  // registered there, and from its settings in serialised form.
  Props WithType(std::string name, std::string settings = "") const;

  // Empty unless WithType gave them.
  const std::string& type_name() const { return factory_->type().name; }
  const std::string& settings() const { return factory_->type().settings; }

  // The types in the actor's Accepts list.
  std::vector<const MessageType*> AcceptedTypes() const;

 private:
  friend class internal::Cell;

  explicit Props(RefPtr<const internal::Factory> factory)
      : factory_(std::move(factory)) {}

  RefPtr<const internal::Factory> factory_;
  std::shared_ptr<const ActorOptions> options_;  // Null for the defaults.
};

}  // namespace troupe

#endif  // TROUPE_CORE_PROPS_H_
