// The public handle, and the references that it gives.
#include "troupe/cluster/pub_sub.h"

#include <utility>

#include "absl/cleanup/cleanup.h"
#include "cluster/src/data/layout.h"
#include "cluster/src/pubsub/mediator.h"
#include "troupe/core/path.h"
#include "troupe/core/settled.h"

namespace troupe {
namespace pubsub {
namespace {

constexpr int kMaxDepth = 16;
constexpr std::string_view kGroupsSuffix = "/groups";
// What follows kRegistrantsPrefix, before the registrants' own path.
constexpr std::pair<Mode, std::string_view> kRegistrantModes[] = {
    {Mode::kEveryone, "all"},
    {Mode::kOtherNodes, "others"},
    {Mode::kOne, "one"},
    {Mode::kNearest, "nearest"}};

Mediator& MediatorOf(const AnyRef& ref) {
  return static_cast<Mediator&>(*ref.recipient());
}

absl::Status CheckSubject(char kind, std::string_view name) {
  if (kind != kPathKind) return PubSub::CheckName(name);
  if (absl::Status valid = data::CheckName("path", name); !valid.ok()) {
    return valid;
  }
  if (name.starts_with('/')) return absl::OkStatus();
  return absl::InvalidArgumentError(
      "'" + std::string(name) + "' is not a local path, such as /user/cache");
}

class Publisher final : public Recipient {
 public:
  Publisher(AnyRef mediator, Mode mode, char kind, std::string_view name)
      : Recipient(Kind::kAddressed),
        mediator_(std::move(mediator)),
        valid_(CheckSubject(kind, name)) {
    to_.key = std::string{static_cast<char>(mode), kind}.append(name);
    to_.path = valid_.ok() ? PathOf(to_.key) : kTopicPrefix;
  }

  Receipt Deliver(Message message) override {
    // A topic may subscribe to a topic, and its copies are made on this stack.
    constinit thread_local int depth = 0;
    if (!valid_.ok() || depth == kMaxDepth) [[unlikely]] {
      return System()->ReportDeadLetter(
          std::move(message), to_.path, DeadLetterReason::kInvalid,
          valid_.ok() ? "topics subscribe to each other in a circle"
                      : std::string(valid_.message()));
    }
    ++depth;
    const absl::Cleanup leave = [] { --depth; };
    return MediatorOf(mediator_).Send(to_, std::move(message));
  }
  std::string Path() const override { return to_.path; }
  ActorSystem* System() const override {
    return mediator_.recipient()->System();
  }

 private:
  const AnyRef mediator_;
  const absl::Status valid_;
  Destination to_;
};

AnyRef To(const AnyRef& mediator, Mode mode, char kind, std::string_view name) {
  return AnyRef(MakeRef<Publisher>(mediator, mode, kind, name));
}

absl::StatusOr<AnyRef> Checked(const AnyRef& mediator, Mode mode, char kind,
                               std::string_view name) {
  if (absl::Status valid = CheckSubject(kind, name); !valid.ok()) return valid;
  return To(mediator, mode, kind, name);
}

absl::Status CheckSubscription(char kind, std::string_view name,
                               const AnyRef& subscriber,
                               const SubscribeOptions& options) {
  if (!subscriber) return absl::InvalidArgumentError("the subscriber is empty");
  if (absl::Status valid = CheckSubject(kind, name); !valid.ok()) return valid;
  if (options.group.empty()) return absl::OkStatus();
  return kind == kPathKind
             ? absl::InvalidArgumentError("a registrant has no group")
             : data::CheckName("group", options.group);
}

Future<Done> Change(const AnyRef& ref, bool add, char kind,
                    std::string_view name, const AnyRef& subscriber,
                    const SubscribeOptions& options) {
  if (absl::Status valid = CheckSubscription(kind, name, subscriber, options);
      !valid.ok()) {
    return Settled<Done>(std::move(valid));
  }
  Promise<Done> promise;
  Future<Done> future = promise.GetFuture();
  Mediator& mediator = MediatorOf(ref);
  const Subject subject =
      Subject(1, options.group.empty() ? kind : kGroupsKind).append(name);
  add ? mediator.Add(subject, subscriber, options)
      : mediator.Remove(subject, subscriber, options.group);
  mediator.AwaitKnown(options.timeout, data::Settling(std::move(promise)));
  return future;
}

}  // namespace

std::string PathOf(std::string_view key) {
  const std::string_view name = key.substr(2);
  if (key[1] != kPathKind) {
    return (kTopicPrefix + PercentEncode(name))
        .append(key[1] == kGroupsKind ? kGroupsSuffix : "");
  }
  std::string path = kRegistrantsPrefix;
  for (const auto& [mode, word] : kRegistrantModes) {
    if (static_cast<char>(mode) == key[0]) path += word;
  }
  return path.append(name);
}

absl::StatusOr<AnyRef> ResolveDestination(const AnyRef& mediator,
                                          std::string_view path) {
  const bool topic = path.starts_with(kTopicPrefix);
  const std::string_view rest = path.substr(
      std::string_view(topic ? kTopicPrefix : kRegistrantsPrefix).size());
  const std::string_view head = rest.substr(0, rest.find('/'));
  const std::string_view tail = rest.substr(head.size());
  if (!topic) {
    for (const auto& [mode, word] : kRegistrantModes) {
      if (head == word) return Checked(mediator, mode, kPathKind, tail);
    }
    return absl::NotFoundError("there is nothing at " + std::string(path));
  }
  if (!tail.empty() && tail != kGroupsSuffix) {
    return absl::InvalidArgumentError(
        "a topic's path is /topic/NAME or /topic/NAME/groups; write a slash in "
        "its name as %2F");
  }
  const absl::StatusOr<std::string> name = PercentDecode(head);
  if (!name.ok()) return name.status();
  return tail.empty() ? Checked(mediator, Mode::kEveryone, kTopicKind, *name)
                      : Checked(mediator, Mode::kEachGroup, kGroupsKind, *name);
}

}  // namespace pubsub

using pubsub::kPathKind;
using pubsub::kTopicKind;
using pubsub::Mode;

PubSub::PubSub(const ActorSystem& system)
    : mediator_(data::Service::Find<pubsub::Mediator>(system)) {}

absl::Status PubSub::CheckName(std::string_view name) {
  return data::CheckName("topic", name);
}

absl::Status PubSub::CheckGroup(std::string_view group) {
  return group.empty() ? absl::OkStatus() : data::CheckName("group", group);
}

Future<Done> PubSub::Subscribe(std::string_view topic, const AnyRef& subscriber,
                               const SubscribeOptions& options) const {
  return pubsub::Change(mediator_, true, kTopicKind, topic, subscriber,
                        options);
}

Future<Done> PubSub::Unsubscribe(std::string_view topic,
                                 const AnyRef& subscriber,
                                 const SubscribeOptions& options) const {
  return pubsub::Change(mediator_, false, kTopicKind, topic, subscriber,
                        options);
}

Future<Done> PubSub::Register(const AnyRef& actor,
                              const SubscribeOptions& options) const {
  return pubsub::Change(mediator_, true, kPathKind, actor.Path(), actor,
                        options);
}

Future<Done> PubSub::Unregister(const AnyRef& actor,
                                const SubscribeOptions& options) const {
  return pubsub::Change(mediator_, false, kPathKind, actor.Path(), actor,
                        options);
}

AnyRef PubSub::Topic(std::string_view topic) const {
  return pubsub::To(mediator_, Mode::kEveryone, kTopicKind, topic);
}

AnyRef PubSub::Groups(std::string_view topic) const {
  return pubsub::To(mediator_, Mode::kEachGroup, pubsub::kGroupsKind, topic);
}

AnyRef PubSub::All(std::string_view path, Skip skip) const {
  return pubsub::To(
      mediator_, skip == Skip::kThisNode ? Mode::kOtherNodes : Mode::kEveryone,
      kPathKind, path);
}

AnyRef PubSub::One(std::string_view path, Prefer prefer) const {
  return pubsub::To(mediator_,
                    prefer == Prefer::kThisNode ? Mode::kNearest : Mode::kOne,
                    kPathKind, path);
}

}  // namespace troupe
