#include "troupe/core/selection.h"

#include <fnmatch.h>

#include <string>
#include <utility>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/src/cell.h"
#include "core/src/fan_out.h"
#include "core/src/runtime.h"

namespace troupe {
namespace {

using internal::Cell;

bool HasWildcard(std::string_view text) {
  return text.find_first_of("*?") != text.npos;
}

std::vector<std::string> Segments(const std::string& path) {
  return absl::StrSplit(path, '/', absl::SkipEmpty());
}

// An absolute path with no "." or "..", or else the URI that it was given.
std::string Absolute(const Cell& base, std::string_view path) {
  if (path.starts_with("troupe://")) return std::string(path);
  std::vector<std::string> kept;
  for (std::string& segment :
       Segments((path.starts_with('/') ? "" : base.Path() + "/") +
                std::string(path))) {
    if (segment == "..") {
      if (!kept.empty()) kept.pop_back();
    } else if (segment != ".") {
      kept.push_back(std::move(segment));
    }
  }
  return "/" + absl::StrJoin(kept, "/");
}

class Selected final : public Recipient {
 public:
  Selected(internal::Runtime& runtime, std::string path)
      : Recipient(Kind::kAddressed),
        runtime_(runtime),
        path_(std::move(path)) {}

  std::string Path() const override { return path_; }
  ActorSystem* System() const override { return &runtime_->system(); }

  Receipt Deliver(Message message) override {
    absl::StatusOr<std::vector<AnyRef>> matches = Matches();
    if (matches.ok())
      return internal::SendToAll(*this, *std::move(matches),
                                 std::move(message));
    if (message.Is<Identify>() && message.sender() && !HasWildcard(path_)) {
      Message nobody = Message::Of(ActorIdentity{message.As<Identify>()->id});
      nobody.MarkReply();
      return message.sender().Deliver(std::move(nobody));
    }
    return internal::RefuseAt(*this, std::move(message),
                              DeadLetterReason::kNoRecipient,
                              std::string(matches.status().message()));
  }

  // One or more.
  absl::StatusOr<std::vector<AnyRef>> Matches() const {
    const std::string path(runtime_->directory().Localize(path_));
    if (!path.starts_with('/') || !HasWildcard(path)) {
      absl::StatusOr<AnyRef> one = System()->Resolve(path);
      if (!one.ok()) return one.status();
      return std::vector{*std::move(one)};
    }
    std::vector<AnyRef> level = {runtime_->root().self()};
    for (const std::string& segment : Segments(path)) {
      for (const AnyRef& parent : std::exchange(level, {}))
        AddChildren(Cell::Of(parent), segment, level);
    }
    if (level.empty()) return absl::NotFoundError("no actor matches");
    return level;
  }

 private:
  static void AddChildren(Cell& parent, const std::string& pattern,
                          std::vector<AnyRef>& found) {
    if (!HasWildcard(pattern)) {
      if (AnyRef child = parent.Child(pattern))
        found.push_back(std::move(child));
      return;
    }
    for (AnyRef& child : parent.Children()) {
      if (fnmatch(pattern.c_str(), Cell::Of(child).Name().c_str(), 0) == 0)
        found.push_back(std::move(child));
    }
  }

  const internal::RuntimePin runtime_;
  const std::string path_;
};

}  // namespace

Selection Spawner::Select(std::string_view path) const {
  return Selection(
      AnyRef(MakeRef<Selected>(cell_->runtime(), Absolute(*cell_, path))));
}

std::vector<AnyRef> Selection::Matches() const {
  return static_cast<Selected*>(ref_.recipient())
      ->Matches()
      .value_or(std::vector<AnyRef>());
}

Future<AnyRef> Selection::ResolveOne(Duration timeout) const {
  Promise<AnyRef> promise;
  Future<AnyRef> found = promise.GetFuture();
  Ask<ActorIdentity>(Identify{}, timeout)
      .Then([promise = std::move(promise), path = ref_.Path()](
                absl::StatusOr<ActorIdentity> identity) mutable {
        if (!identity.ok()) return promise.Set(identity.status());
        if (identity->actor) return promise.Set(std::move(identity->actor));
        promise.Set(absl::NotFoundError("there is no actor at " + path));
      });
  return found;
}

}  // namespace troupe
