#include "cluster/src/pubsub/route.h"

#include <algorithm>
#include <map>
#include <random>
#include <span>
#include <utility>

#include "troupe/core/internal/random.h"
#include "troupe/core/outcome.h"
#include "troupe/core/system.h"

namespace troupe::pubsub {
namespace {

using Locals = std::span<const std::shared_ptr<Subscriber>>;

size_t RandomBelow(size_t bound) {
  return std::uniform_int_distribution<size_t>(0, bound - 1)(ThreadRandom());
}

// The copies of one message.
class Sending {
 public:
  Sending(ActorSystem& system, const Destination& to, Message message)
      : system_(system),
        to_(to),
        message_(std::move(message)),
        weight_(message_.type().weight(message_.envelope())) {}

  // Any thread may refuse a copy, and none of them must answer the ask.
  void KeepAsk() {
    if (!message_.is_ask()) return;
    asker_ = message_.sender();
    message_.set_sender(AnyRef());
  }

  void ToNode(const Channel& node,
              const std::vector<std::string>& groups = {}) {
    if (message_.proto() == nullptr) {
      return Refuse(
          message_.Copy(), DeadLetterReason::kInvalid,
          message_.TypeName() +
              " is not a protobuf message, so it cannot cross the network");
    }
    if (publication_.type().empty()) {
      if (!message_.proto()->SerializeToString(
              publication_.mutable_payload())) {
        return Refuse(message_.Copy(), DeadLetterReason::kInvalid,
                      message_.TypeName() + " is too large to be serialised");
      }
      publication_.set_type(message_.TypeName());
    }
    Message wire = Message::Of(publication_);
    for (const std::string& group : groups) {
      wire.As<v1::FanOut>()->add_groups(group);
    }
    wire.InheritFrom(message_);
    Note(node.Send(to_.key, std::move(wire)),
         "the link refused it: it is too large, or too much waits");
  }

  // The last of them gets the message itself. `audience` is the same, or null.
  void ToLocals(Locals locals, FanOut& fan_out,
                std::shared_ptr<Audience> audience = nullptr) {
    if (locals.empty()) return;
    if (locals.size() > 1 && message_.type().copy == nullptr) {
      return Refuse(std::move(message_), DeadLetterReason::kInvalid,
                    "it cannot be copied, and has several receivers");
    }
    if (!fan_out.Bypassed(locals.size())) {
      if (audience == nullptr) {
        audience = std::make_shared<Audience>();
        audience->members.assign(locals.begin(), locals.end());
      }
      return Note(fan_out.Add(std::move(audience), std::move(message_), weight_,
                              to_.path),
                  "too much waits for the subscribers of this node");
    }
    for (size_t i = 1; i <= locals.size(); ++i) {
      Message copy = i < locals.size() ? message_.Copy() : std::move(message_);
      Note(locals[i - 1]->Offer(std::move(copy), weight_, locals.size()),
           "every subscriber refused it");
    }
  }

  void ToNobody(std::string cause) {
    Refuse(message_.Copy(), DeadLetterReason::kNoRecipient, std::move(cause));
  }

  Receipt Finish() {
    if (asker_) {
      Message answer = receipt_.accepted
                           ? Message::Of(Done{})
                           : Message::Of(Failure{NotDelivered(code_, cause_)});
      answer.MarkReply();
      asker_.Deliver(std::move(answer));
    }
    return receipt_;
  }

 private:
  void Note(Receipt receipt, const char* cause) {
    receipt_.accepted |= receipt.accepted;
    receipt_.delay_us = std::max(receipt_.delay_us, receipt.delay_us);
    if (!receipt.accepted && cause_.empty()) cause_ = cause;
  }

  void Refuse(Message copy, DeadLetterReason reason, std::string cause) {
    // The name of what cannot be copied stands in for it.
    if (!copy) copy = Message::Of(message_.TypeName());
    system_.ReportDeadLetter(std::move(copy), to_.path, reason, cause);
    code_ = absl::StatusCode::kInvalidArgument;
    cause_ = std::move(cause);
  }

  ActorSystem& system_;
  const Destination& to_;
  Message message_;
  const size_t weight_;
  AnyRef asker_;
  v1::FanOut publication_;
  Receipt receipt_ = Receipt::Refused();
  absl::StatusCode code_ = absl::StatusCode::kResourceExhausted;
  std::string cause_;
};

// Passes over those that have stopped, while their end is on its way.
const std::shared_ptr<Subscriber>& PickLocal(Locals locals) {
  size_t index = RandomBelow(locals.size());
  for (size_t left = locals.size();
       left > 0 && locals[index]->ref().recipient()->Finished(); --left) {
    index = (index + 1) % locals.size();
  }
  return locals[index];
}

// Gives each member of the best rank the same chance. Null for this node.
const Route::Host* PickHost(const Route::Group& group, int local_rank) {
  const Route::Host* picked = nullptr;
  size_t members = group.locals.size();
  int rank = local_rank;
  for (const Route::Host& host : group.hosts) {
    if (members == 0 || host.rank < rank) {
      members = 0;
      rank = host.rank;
    }
    if (host.rank != rank) continue;
    members += host.members;
    if (RandomBelow(members) < host.members) picked = &host;
  }
  return picked;
}

Receipt NobodyThere(ActorSystem& system, const Destination& to, Message message,
                    std::string_view where) {
  const char kind = to.subject()[0];
  return system.ReportDeadLetter(
      std::move(message), to.path, DeadLetterReason::kNoRecipient,
      std::string(kind == kPathKind ? "the path has no registrant"
                  : kind == kGroupsKind
                      ? "the topic has no group"
                      : "the topic has no subscriber outside groups")
          .append(where));
}

Receipt OfferOne(ActorSystem& system, const Destination& to, const Route& route,
                 Message message) {
  Sending sending(system, to, std::move(message));
  sending.ToLocals({&PickLocal(route.groups.front().locals), 1},
                   *route.fan_out);
  return sending.Finish();
}

}  // namespace

Receipt Route::Send(ActorSystem& system, const Destination& to,
                    Message message) const {
  const Mode mode = to.mode();
  if (groups.empty()) return NobodyThere(system, to, std::move(message), "");
  const Group& sole = groups.front();
  if (mode == Mode::kOne || mode == Mode::kNearest) {
    const Host* host = mode == Mode::kNearest && !sole.locals.empty()
                           ? nullptr
                           : PickHost(sole, local_rank);
    return host != nullptr ? nodes[host->node].Send(to.key, std::move(message))
                           : OfferOne(system, to, *this, std::move(message));
  }
  if (mode == Mode::kOtherNodes && nodes.empty()) {
    return NobodyThere(system, to, std::move(message), " on another node");
  }

  Sending sending(system, to, std::move(message));
  sending.KeepAsk();
  if (mode != Mode::kEachGroup) {
    for (const Channel& node : nodes) sending.ToNode(node);
    if (mode == Mode::kEveryone)
      sending.ToLocals(sole.locals, *fan_out, ungrouped);
    return sending.Finish();
  }
  std::vector<std::shared_ptr<Subscriber>> locals;
  std::map<size_t, std::vector<std::string>> names;
  for (const Group& group : groups) {
    if (const Host* host = PickHost(group, local_rank)) {
      names[host->node].push_back(group.name);
    } else {
      locals.push_back(PickLocal(group.locals));
    }
  }
  for (const auto& [node, chosen] : names) sending.ToNode(nodes[node], chosen);
  sending.ToLocals(locals, *fan_out);
  return sending.Finish();
}

Receipt Route::Receive(ActorSystem& system, const Destination& to,
                       const v1::FanOut& publication, Message message) const {
  if (std::ranges::all_of(
          groups, [](const Group& group) { return group.locals.empty(); })) {
    return NobodyThere(system, to, std::move(message), " left on this node");
  }
  if (to.mode() == Mode::kOne || to.mode() == Mode::kNearest) {
    return OfferOne(system, to, *this, std::move(message));
  }
  Sending sending(system, to, std::move(message));
  if (to.mode() != Mode::kEachGroup) {
    sending.ToLocals(groups.front().locals, *fan_out, ungrouped);
    return sending.Finish();
  }
  std::vector<std::shared_ptr<Subscriber>> locals;
  for (const std::string& name : publication.groups()) {
    const auto group = std::ranges::lower_bound(groups, name, {}, &Group::name);
    if (group != groups.end() && group->name == name &&
        !group->locals.empty()) {
      locals.push_back(PickLocal(group->locals));
    } else {
      sending.ToNobody("the group '" + name +
                       "' has no member left on this node");
    }
  }
  sending.ToLocals(locals, *fan_out);
  return sending.Finish();
}

}  // namespace troupe::pubsub
