#include "remote/src/builtins.h"

#include <string>

#include "troupe/core/outcome.h"
#include "troupe/core/protocol.h"
#include "troupe/core/selection.h"
#include "troupe/remote/ref_proto.h"
#include "troupe/v1/signals.pb.h"

namespace troupe::remote_internal {
namespace {

struct Builtin {
  const MessageType* plain;
  const MessageType* wire;
  Message (*to_wire)(const Message&);
  FromWire from_wire;
};

template <class Plain, class Wire>
constexpr Builtin Fieldless() {
  return {
      &kTypeOf<Plain>, &kTypeOf<Wire>,
      [](const Message&) { return Message::Of(Wire()); },
      [](const Message&, const ActorSystem&) { return Message::Of(Plain()); }};
}

Message FailureToWire(const Message& message) {
  const absl::Status& status = message.As<Failure>()->status;
  v1::Failure wire;
  wire.set_code(status.raw_code());
  wire.set_message(std::string(status.message()));
  wire.set_outcome(static_cast<v1::Failure::Outcome>(OutcomeOf(status)));
  return Message::Of(std::move(wire));
}

Message FailureFromWire(const Message& message, const ActorSystem&) {
  const v1::Failure& wire = *message.As<v1::Failure>();
  const absl::Status status(static_cast<absl::StatusCode>(wire.code()),
                            wire.message());
  const Outcome outcome = v1::Failure::Outcome_IsValid(wire.outcome())
                              ? static_cast<Outcome>(wire.outcome())
                              : Outcome::kUnknown;
  return Message::Of(Failure{WithOutcome(status, outcome)});
}

static_assert(static_cast<int>(Outcome::kNotDelivered) ==
                  v1::Failure::OUTCOME_NOT_DELIVERED &&
              static_cast<int>(Outcome::kUnknown) ==
                  v1::Failure::OUTCOME_UNKNOWN);

Message IdentifyToWire(const Message& message) {
  v1::Identify wire;
  wire.set_id(message.As<Identify>()->id);
  return Message::Of(std::move(wire));
}

Message IdentifyFromWire(const Message& message, const ActorSystem&) {
  return Message::Of(Identify{message.As<v1::Identify>()->id()});
}

Message IdentityToWire(const Message& message) {
  const ActorIdentity& identity = *message.As<ActorIdentity>();
  v1::ActorIdentity wire;
  wire.set_id(identity.id);
  *wire.mutable_actor() = ToProto(identity.actor);
  return Message::Of(std::move(wire));
}

Message IdentityFromWire(const Message& message, const ActorSystem& system) {
  const v1::ActorIdentity& wire = *message.As<v1::ActorIdentity>();
  return Message::Of(ActorIdentity{wire.id(), FromProto(system, wire.actor())});
}

constexpr Builtin kBuiltins[] = {
    {&kTypeOf<Identify>, &kTypeOf<v1::Identify>, IdentifyToWire,
     IdentifyFromWire},
    {&kTypeOf<ActorIdentity>, &kTypeOf<v1::ActorIdentity>, IdentityToWire,
     IdentityFromWire},
    Fieldless<Done, v1::Done>(),
    Fieldless<PoisonPill, v1::PoisonPill>(),
    Fieldless<Kill, v1::Kill>(),
    {&kTypeOf<Failure>, &kTypeOf<v1::Failure>, FailureToWire, FailureFromWire},
};

}  // namespace

Message ToWire(const Message& message) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.plain == &message.type()) return builtin.to_wire(message);
  }
  return Message();
}

FromWire FindFromWire(const MessageType* wire_type) {
  for (const Builtin& builtin : kBuiltins) {
    if (builtin.wire == wire_type) return builtin.from_wire;
  }
  return nullptr;
}

}  // namespace troupe::remote_internal
