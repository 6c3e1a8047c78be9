#include "node/src/json.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/descriptor.pb.h"
#include "google/protobuf/struct.pb.h"
#include "google/protobuf/util/json_util.h"
#include "node/src/text.h"
#include "troupe/core/internal/utf8.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;

constexpr int kMaxJsonDepth = 64;

// Protobuf's own limit counts objects but not lists.
bool IsTooDeep(absl::string_view json) {
  int depth = 0;
  char quote = 0;  // Protobuf also takes single quotes.
  for (size_t i = 0; i < json.size() && depth <= kMaxJsonDepth; ++i) {
    const char c = json[i];
    if (quote != 0) {
      if (c == '\\') ++i;
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else {
      depth += (c == '{' || c == '[') - (c == '}' || c == ']');
    }
  }
  return depth > kMaxJsonDepth;
}

absl::Status Parse(absl::string_view json, pb::Message& message) {
  const auto status =
      pb::util::JsonStringToMessage({json.data(), json.size()}, &message);
  if (status.ok()) return absl::OkStatus();
  // Later lines draw the place of the error.
  const std::string text(status.message());
  absl::string_view line = absl::string_view(text).substr(0, text.find('\n'));
  absl::ConsumePrefix(&line, ": ");
  absl::ConsumeSuffix(&line, ".");
  return Invalid(Printable(line.substr(0, 300)));
}

// Names a key of `value`, at any depth, that is no field of `type`.
absl::Status CheckKeys(const pb::Value& value, const pb::Descriptor& type) {
  if (type.file()->package() == "google.protobuf") return absl::OkStatus();
  absl::Status status;
  for (const pb::Value& item : value.list_value().values()) {
    status.Update(CheckKeys(item, type));
  }
  for (const auto& [key, child] : value.struct_value().fields()) {
    if (!status.ok()) break;
    const pb::FieldDescriptor* field =
        type.options().map_entry() ? type.map_value() : FindField(type, key);
    if (field == nullptr) {
      return Invalid(Unknown("field", key, FieldNames(type)));
    }
    if (field->message_type())
      status = CheckKeys(child, *field->message_type());
  }
  return status;
}

}  // namespace

absl::Status FromJson(absl::string_view json, pb::Message& message) {
  json = internal::WithoutByteOrderMark(json);
  if (absl::StripAsciiWhitespace(json).empty()) return absl::OkStatus();
  if (!IsUtf8(json)) return Invalid("the JSON is not UTF-8 text");
  if (IsTooDeep(json)) {
    return Invalid("the JSON is nested deeper than the limit of ",
                   kMaxJsonDepth);
  }
  absl::Status status = Parse(json, message);
  if (status.ok()) return status;

  // A second reading tells the kinds of error apart. It takes many times the
  // text's size in memory, so long texts keep the library's words.
  const pb::Descriptor& type = *message.GetDescriptor();
  if (json.size() <= 64 << 10) {
    pb::Value value;
    if (const absl::Status syntax = Parse(json, value); !syntax.ok()) {
      return Invalid("not valid JSON: ", syntax.message());
    }
    const absl::Status keys = CheckKeys(value, type);
    if (!keys.ok()) status = keys;
  }
  return Invalid("the JSON does not fit ", type.full_name(), ": ",
                 status.message());
}

std::vector<std::string> FieldNames(const pb::Descriptor& type) {
  std::vector<std::string> names;
  for (int i = 0; i < type.field_count(); ++i) {
    names.emplace_back(type.field(i)->name());
  }
  return names;
}

const pb::FieldDescriptor* FindField(const pb::Descriptor& type,
                                     const std::string& name) {
  for (int i = 0; i < type.field_count(); ++i) {
    const pb::FieldDescriptor* field = type.field(i);
    if (field->name() == name || field->json_name() == name) return field;
  }
  return nullptr;
}

}  // namespace troupe::node
