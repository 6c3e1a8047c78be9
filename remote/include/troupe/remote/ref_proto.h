// References inside protobuf messages. Import "troupe/v1/ref.proto", and give
// the message a troupe.v1.ActorRef field.
#ifndef TROUPE_REMOTE_REF_PROTO_H_
#define TROUPE_REMOTE_REF_PROTO_H_

#include "troupe/core/system.h"
#include "troupe/v1/ref.pb.h"

namespace troupe {

inline v1::ActorRef ToProto(const AnyRef& ref) {
  v1::ActorRef proto;
  if (const ActorSystem* system = ref ? ref.recipient()->System() : nullptr)
    proto.set_uri(system->Uri(ref));
  return proto;
}

// If the actor is gone or the URI is bad, messages become dead letters that say
// so. Use As<T>() to claim a type.
inline AnyRef FromProto(const ActorSystem& system, const v1::ActorRef& proto) {
  return system.FromUri(proto.uri());
}

}  // namespace troupe

#endif  // TROUPE_REMOTE_REF_PROTO_H_
