#ifndef TROUPE_CORE_SPAWNER_H_
#define TROUPE_CORE_SPAWNER_H_

#include <stdexcept>
#include <string_view>
#include <utility>

#include "absl/status/statusor.h"
#include "troupe/core/path.h"
#include "troupe/core/props.h"
#include "troupe/core/ref.h"
#include "troupe/core/selection.h"

namespace troupe {

// As a name, asks for a generated one: $a, $b, ...
inline constexpr std::string_view kAnonymous;

// What Spawn throws, and TrySpawn returns as a status.
class SpawnError : public std::runtime_error {
  using std::runtime_error::runtime_error;
};

// Starts children: those of an actor, or the top-level ones of a system.
//
// A name is unique among siblings, and passes CheckActorName. The constructor
// runs later, in the new actor.
class Spawner {
 public:
  template <class T, class... Args>
  Ref<T> Spawn(std::string_view name = kAnonymous, Args&&... args) {
    return Spawn(Props::Of<T>(std::forward<Args>(args)...), name)
        .template As<T>();
  }

  template <class T, class... Args>
  Ref<T> Spawn(ActorOptions options, std::string_view name = kAnonymous,
               Args&&... args) {
    return Spawn(Props::Of<T>(std::forward<Args>(args)...)
                     .With(std::move(options)),
                 name)
        .template As<T>();
  }

  AnyRef Spawn(Props props, std::string_view name = kAnonymous);

  // For names and options that come from input.
  absl::StatusOr<AnyRef> TrySpawn(Props props,
                                  std::string_view name = kAnonymous);

  // `path` is a URI, starts at "/", or else starts at this actor (for a system,
  // at /user). ".." is the parent. Within a name, `*` matches any run of
  // characters and `?` matches one.
  Selection Select(std::string_view path) const;

 protected:
  explicit Spawner(internal::Cell* cell) : cell_(cell) {}
  ~Spawner() = default;

  bool has_cell() const { return cell_ != nullptr; }
  internal::Cell& cell() const { return *cell_; }

 private:
  internal::Cell* const cell_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_SPAWNER_H_
