// Lets core's own messages, which are plain structs, cross the network.
#ifndef TROUPE_REMOTE_SRC_BUILTINS_H_
#define TROUPE_REMOTE_SRC_BUILTINS_H_

#include "troupe/core/recipient.h"

namespace troupe::remote_internal {

// The protobuf form of a built-in message. Empty for any other.
Message ToWire(const Message& message);

// For the protobuf form of a built-in message, what turns it back. Else null.
using FromWire = Message (*)(const Message& wire, const ActorSystem& system);
FromWire FindFromWire(const MessageType* wire_type);

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_BUILTINS_H_
