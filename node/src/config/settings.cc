#include "node/src/config/settings.h"

#include <memory>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "google/protobuf/descriptor.h"
#include "node/src/json.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;
using Kind = Yaml::Kind;

absl::StatusOr<std::string> EnumToJson(const pb::EnumDescriptor& type,
                                       const std::string& text) {
  std::vector<std::string> names;
  for (int i = 0; i < type.value_count(); ++i) {
    names.emplace_back(type.value(i)->name());
    if (absl::EqualsIgnoreCase(names.back(), text)) {
      return JsonString(names.back());
    }
  }
  return Invalid(Unknown("value", text, names));
}

absl::StatusOr<std::string> ScalarToJson(const Field& field,
                                         const std::string& text) {
  if (field.enum_type()) return EnumToJson(*field.enum_type(), text);
  if (field.cpp_type() == Field::CPPTYPE_BOOL) {
    const absl::StatusOr<bool> flag = ParseBool(text);
    if (!flag.ok()) return flag.status();
    return *flag ? "true" : "false";
  }
  if (field.message_type() &&
      field.message_type()->full_name() == "google.protobuf.Duration") {
    const absl::StatusOr<Duration> time = ParseDuration(text);
    if (!time.ok()) return time.status();
    return absl::StrFormat("\"%d.%09ds\"", time->count() / 1'000'000'000,
                           time->count() % 1'000'000'000);
  }
  const absl::StatusOr<int64_t> whole = ParseInteger(text);
  const bool numeric =
      field.cpp_type() != Field::CPPTYPE_STRING && !field.message_type();
  // JSON takes every other value, numbers too, in quotes.
  return JsonString(numeric && whole.ok() ? absl::StrCat(*whole) : text);
}

// Lets protobuf convert and judge the value, by way of a message that holds
// only it.
Verdict ReadScalar(const Yaml& yaml, const Field& field, pb::Message& message) {
  if (Verdict wrong = Expect(Kind::kScalar, yaml)) return wrong;
  const absl::StatusOr<std::string> value = ScalarToJson(field, yaml.text);
  if (!value.ok()) return ToVerdict(value.status());
  const std::unique_ptr<pb::Message> one(message.New());
  const std::string json = absl::StrCat(
      "{\"", field.name(),
      "\":", field.is_repeated() ? absl::StrCat("[", *value, "]") : *value,
      "}");
  if (!FromJson(json, *one).ok()) {
    return Problem{
        .cause = absl::StrCat(Quote(yaml.text), " is not a valid ",
                              field.message_type()
                                  ? std::string(field.message_type()->name())
                                  : std::string(field.type_name()))};
  }
  message.MergeFrom(*one);
  return {};
}

// Sets a single field, or adds to a repeated one.
Verdict ReadValue(const Yaml& yaml, const Field& field, pb::Message& message) {
  const pb::Descriptor* type = field.message_type();
  if (type == nullptr || type->file()->package() == "google.protobuf") {
    return ReadScalar(yaml, field, message);
  }
  const pb::Reflection& reflection = *message.GetReflection();
  return ReadSettings(yaml, field.is_repeated()
                                ? *reflection.AddMessage(&message, &field)
                                : *reflection.MutableMessage(&message, &field));
}

Verdict ReadEntry(const Yaml& yaml, const Field& field, pb::Message& message) {
  pb::Message& entry = *message.GetReflection()->AddMessage(&message, &field);
  const pb::Descriptor& type = *field.message_type();
  Verdict verdict = ReadScalar(Yaml::Scalar(yaml.key), *type.map_key(), entry);
  return verdict ? verdict : ReadValue(yaml, *type.map_value(), entry);
}

Verdict ReadField(const Yaml& yaml, const Field& field, pb::Message& message) {
  if (!field.is_repeated() || (yaml.kind == Kind::kScalar && !field.is_map())) {
    return ReadValue(yaml, field, message);
  }
  Verdict verdict = Expect(field.is_map() ? Kind::kMap : Kind::kList, yaml);
  for (const Yaml& child : yaml.children) {
    if (verdict) break;
    verdict =
        Under(child.key, field.is_map() ? ReadEntry(child, field, message)
                                        : ReadValue(child, field, message));
  }
  return verdict;
}

}  // namespace

Verdict ReadSettings(const Yaml& yaml, pb::Message& message) {
  if (Verdict wrong = Expect(Kind::kMap, yaml)) return wrong;
  const pb::Descriptor& type = *message.GetDescriptor();
  // The key that set each field, or each group of which only one may be set.
  std::map<const void*, std::string> setters;
  for (const Yaml& child : yaml.children) {
    const Field* field = FindField(type, child.key);
    if (field == nullptr) {
      return Problem{{child.key},
                     absl::StrCat("unknown setting of ", type.full_name(), "; ",
                                  Suggest(child.key, FieldNames(type)))};
    }
    const void* group = field->containing_oneof();
    const auto [setter, first] =
        setters.emplace(group != nullptr ? group : field, child.key);
    if (!first) {
      return Problem{{child.key},
                     "cannot be set together with " + Quote(setter->second)};
    }
    Verdict verdict = ReadField(child, *field, message);
    if (verdict) return Under(child.key, std::move(verdict));
  }
  return {};
}

Yaml PrintSettings(const pb::Message& message) {
  const absl::StatusOr<std::string> json =
      ToJson(message, FieldSpelling::kProto);
  return json.ok() ? ParseYaml(*json, "").value_or(Yaml()) : Yaml();
}

}  // namespace troupe::node
