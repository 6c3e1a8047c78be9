#include "core/src/directory.h"

#include <utility>
#include <vector>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/src/cell.h"
#include "core/src/runtime.h"
#include "troupe/core/internal/random.h"

namespace troupe::internal {
namespace {

// What a URI stands for once its actor is gone.
class Missing final : public Recipient {
 public:
  Missing(Runtime& runtime, std::string_view uri, const absl::Status& why)
      : Recipient(Kind::kAddressed),
        runtime_(runtime),
        uri_(uri),
        why_(why.message()) {}

  Receipt Deliver(Message message) override {
    return System()->ReportDeadLetter(std::move(message), uri_,
                                      DeadLetterReason::kNoRecipient, why_);
  }
  std::string Path() const override { return uri_; }
  ActorSystem* System() const override { return &runtime_->system(); }
  bool Finished() const override { return true; }
  void AddWatcher(const AnyRef& watcher) override {
    watcher.recipient()->OnTerminated(AnyRef(RefPtr(this)));
  }

 private:
  const RuntimePin runtime_;
  const std::string uri_;
  const std::string why_;
};

}  // namespace

Directory::Directory(Runtime& runtime)
    : runtime_(runtime), last_id_(RandomId() >> 1) {}

std::string_view Directory::Localize(std::string_view uri) {
  Lock lock(mutex_);
  return LocalizeLocked(uri);
}

std::string_view Directory::LocalizeLocked(std::string_view uri) const {
  const bool ours = uri.starts_with(uri_prefix_) &&
                    uri.substr(uri_prefix_.size()).starts_with('/');
  return ours ? uri.substr(uri_prefix_.size()) : uri;
}

absl::StatusOr<AnyRef> Directory::Resolve(std::string_view path) {
  std::shared_ptr<const ActorSystem::Resolver> mounted;
  AnyRef identified;
  {
    Lock lock(mutex_);
    path = LocalizeLocked(path);
    if (const size_t mark = path.find('#');
        path.starts_with('/') && mark != path.npos) {
      uint64_t id = 0;
      const std::string digits(path.substr(mark + 1));
      const auto found =
          absl::SimpleHexAtoi(digits, &id) ? by_id_.find(id) : by_id_.end();
      if (found == by_id_.end())
        return absl::NotFoundError("the actor has stopped");
      identified = found->second;
      path = path.substr(0, mark);
    }
    for (const auto& [prefix, resolve] : mounts_) {
      if (path.starts_with(prefix)) mounted = resolve;
    }
  }
  if (identified) {
    // Or else a path that outsiders may use would lead to any actor.
    if (identified.Path() == path) return identified;
    return absl::NotFoundError("that id is of an actor with another path");
  }
  return mounted ? (*mounted)(path) : Walk(path);
}

absl::StatusOr<AnyRef> Directory::Walk(std::string_view path) {
  const std::string whole(path);
  if (path.starts_with("troupe://")) {
    return absl::FailedPreconditionError(absl::StrCat(
        "'", whole, "' is on another node, and this system has no remoting"));
  }
  if (!path.starts_with('/')) {
    return absl::InvalidArgumentError(absl::StrCat(
        "'", whole, "' is not a path: it must start with / or troupe://"));
  }
  AnyRef actor = runtime_.root().self();
  for (const absl::string_view name :
       absl::StrSplit(whole, '/', absl::SkipEmpty())) {
    actor = Cell::Of(actor).Child({name.data(), name.size()});
    if (!actor)
      return absl::NotFoundError(absl::StrCat("there is no actor at ", whole));
  }
  return actor;
}

AnyRef Directory::FromUri(std::string_view uri) {
  if (uri.empty()) return AnyRef();
  absl::StatusOr<AnyRef> found = Resolve(uri);
  return found.ok() ? *std::move(found)
                    : AnyRef(MakeRef<Missing>(runtime_, uri, found.status()));
}

std::string Directory::Uri(const AnyRef& ref) {
  if (!ref) return "";
  const std::string path = ref.Path();
  if (!path.starts_with('/')) return path;
  std::vector<AnyRef> forgotten;  // Released outside the lock.
  Lock lock(mutex_);
  if (ref.recipient()->kind() == Recipient::Kind::kAddressed)
    return uri_prefix_ + path;
  if (cleared_) return absl::StrCat(uri_prefix_, path, "#0");
  sweeper_.SweepIfDue(by_id_, [&](const auto& entry) {
    if (!entry.second.recipient()->Finished()) return false;
    forgotten.push_back(entry.second);
    return true;
  });
  for (const AnyRef& gone : forgotten) ids_.erase(gone.recipient());
  const auto [entry, added] = ids_.emplace(ref.recipient(), last_id_ + 1);
  if (added) by_id_.emplace(++last_id_, ref);
  return absl::StrCat(uri_prefix_, path, "#", absl::Hex(entry->second));
}

void Directory::Mount(std::string prefix, ActorSystem::Resolver resolve) {
  auto mounted =
      resolve
          ? std::make_shared<const ActorSystem::Resolver>(std::move(resolve))
          : nullptr;
  Lock lock(mutex_);
  mounts_[prefix].swap(mounted);
  if (!mounts_[prefix]) mounts_.erase(prefix);
}

void Directory::SetUriPrefix(std::string prefix) {
  Lock lock(mutex_);
  uri_prefix_ = std::move(prefix);
}

void Directory::Clear() {
  // Released outside the lock.
  decltype(by_id_) by_id;
  decltype(mounts_) mounts;
  Lock lock(mutex_);
  cleared_ = true;
  by_id.swap(by_id_);
  mounts.swap(mounts_);
  ids_.clear();
}

}  // namespace troupe::internal
