// An actor's `settings`: YAML for a protobuf message of the user's.
#ifndef TROUPE_NODE_SRC_CONFIG_SETTINGS_H_
#define TROUPE_NODE_SRC_CONFIG_SETTINGS_H_

#include "google/protobuf/message.h"
#include "node/src/config/schema.h"

namespace troupe::node {

// Values are written as in protobuf's JSON, except that numbers, booleans and
// durations are written as in the rest of the file.
Verdict ReadSettings(const Yaml& yaml, google::protobuf::Message& message);

Yaml PrintSettings(const google::protobuf::Message& message);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CONFIG_SETTINGS_H_
