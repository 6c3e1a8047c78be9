// Protobuf messages by name, and to and from JSON.
#ifndef TROUPE_NODE_SRC_JSON_H_
#define TROUPE_NODE_SRC_JSON_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace troupe::node {

// Blank text is the empty message. An error says what does not fit, and names
// the nearest field to an unknown one.
absl::Status FromJson(absl::string_view json,
                      google::protobuf::Message& message);

enum class FieldSpelling { kJson, kProto };  // camelCase or snake_case.

// One line. Fields that hold their default are printed too.
absl::StatusOr<std::string> ToJson(
    const google::protobuf::Message& message,
    FieldSpelling spelling = FieldSpelling::kJson);

// A JSON string, with its quotes. `text` must be UTF-8.
std::string JsonString(const std::string& text);

std::vector<std::string> FieldNames(const google::protobuf::Descriptor& type);

// By the name in the .proto file or the one in JSON. Null if there is none.
const google::protobuf::FieldDescriptor* FindField(
    const google::protobuf::Descriptor& type, const std::string& name);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_JSON_H_
