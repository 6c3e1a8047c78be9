// The writing half of json.h. To print fields that hold their default, Protobuf
// 3.21 builds a tree in which each node copies its whole path: time and memory
// grow with size times depth, to gigabytes for one request. So messages are
// walked here, and only the types with a form of their own are left to the
// library.
#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string_view>
#include <utility>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "google/protobuf/any.pb.h"
#include "google/protobuf/descriptor.h"
#include "google/protobuf/util/json_util.h"
#include "node/src/json.h"
#include "troupe/core/internal/utf8.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

constexpr int kMaxDepth = 100;   // As for parsing a binary message.
constexpr int kMaxAnyDepth = 8;  // Each level is a copy.
constexpr int kSingular = -1;    // In place of an index.

// Characters that would hide or reorder text in a terminal, or end a line.
bool IsInvisible(uint32_t code) {
  constexpr std::pair<uint32_t, uint32_t> kRanges[] = {
      {0x80, 0x9F},     {0xAD, 0xAD},     {0x200B, 0x200F}, {0x2028, 0x202E},
      {0x2060, 0x206F}, {0xFEFF, 0xFEFF}, {0xFFF9, 0xFFFB}};
  return std::ranges::any_of(kRanges, [code](const auto& range) {
    return code >= range.first && code <= range.second;
  });
}

void AppendEscape(uint32_t code, std::string& out) {
  constexpr std::string_view kShort = "\"\\\b\f\n\r\t";
  const size_t index = code < 0x80 ? kShort.find(code) : kShort.npos;
  if (index == kShort.npos) {
    absl::StrAppend(&out, "\\u", absl::Hex(code, absl::kZeroPad4));
  } else {
    out += {'\\', "\"\\bfnrt"[index]};
  }
}

// A byte that is not UTF-8 becomes U+FFFD.
void AppendString(std::string_view text, std::string& out) {
  // With < and > escaped, the JSON can stand in a page.
  const auto plain = [](char c) {
    return c >= ' ' && c <= '~' && c != '"' && c != '\\' && c != '<' &&
           c != '>';
  };
  out += '"';
  while (true) {
    const size_t run = std::ranges::find_if_not(text, plain) - text.begin();
    out += text.substr(0, run);
    text.remove_prefix(run);
    if (text.empty()) break;
    const size_t length = internal::CharacterLength(text);
    uint32_t code = text[0] & (length == 1 ? 0x7F : 0x7F >> length);
    for (size_t i = 1; i < length; ++i) code = code << 6 | (text[i] & 0x3F);
    if (length < 2 || IsInvisible(code)) {
      AppendEscape(length == 0 ? 0xFFFD : code, out);
    } else {
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<size_t>(length, 1));
  }
  out += '"';
}

// With the fewest digits that read back as the same value.
template <class Real>
void AppendReal(Real value, std::string& out) {
  if (!std::isfinite(value)) {
    out += std::isnan(value) ? "\"NaN\""
           : value > 0       ? "\"Infinity\""
                             : "\"-Infinity\"";
    return;
  }
  const Real size = std::abs(value);
  const auto format = size == 0 || (size >= 1e-4 && size < 1e15)
                          ? std::chars_format::fixed
                          : std::chars_format::scientific;
  char text[32];
  out.append(text, std::to_chars(text, std::end(text), value, format).ptr);
}

bool HasOwnForm(const pb::Descriptor& type) {
  return type.well_known_type() != pb::Descriptor::WELLKNOWNTYPE_UNSPECIFIED;
}

class Writer {
 public:
  explicit Writer(FieldSpelling spelling) : spelling_(spelling) {}

  absl::StatusOr<std::string> Write(const pb::Message& message) && {
    WriteMessage(message);
    if (fault_.empty()) return std::move(out_);
    return absl::InternalError(absl::StrCat(
        message.GetTypeName(), " cannot be written as JSON: ", fault_));
  }

 private:
  void WriteMessage(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    if (depth_ > kMaxDepth) {
      fault_ = absl::StrCat("it is nested deeper than ", kMaxDepth);
      return;
    }
    if (type.well_known_type() == pb::Descriptor::WELLKNOWNTYPE_ANY)
      return WriteAny(message);
    if (HasOwnForm(type)) return WriteOwnForm(message);
    out_ += '{';
    WriteFields(message);
    Close('}');
  }

  void WriteFields(const pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    ++depth_;
    for (int i = 0; i < type.field_count(); ++i) {
      const Field& field = *type.field(i);
      if (!field.is_repeated() && field.has_presence() &&
          !message.GetReflection()->HasField(message, &field)) {
        continue;
      }
      AppendString(
          spelling_ == FieldSpelling::kProto ? field.name() : field.json_name(),
          out_);
      out_ += ':';
      field.is_repeated() ? WriteAll(message, field)
                          : WriteValue(message, field, kSingular);
      out_ += ',';
    }
    --depth_;
  }

  void WriteAny(const pb::Message& message) {
    const auto& any = static_cast<const pb::Any&>(message);
    out_ += '{';
    if (any.type_url().empty() && any.value().empty()) return Close('}');
    if (any_depth_ == kMaxAnyDepth) {
      fault_ = absl::StrCat("an Any is nested deeper than ", kMaxAnyDepth);
      return;
    }
    const std::string name =
        any.type_url().substr(any.type_url().rfind('/') + 1);
    const pb::Descriptor* const type =
        pb::DescriptorPool::generated_pool()->FindMessageTypeByName(name);
    const std::unique_ptr<pb::Message> packed(
        type == nullptr ? nullptr
                        : pb::MessageFactory::generated_factory()
                              ->GetPrototype(type)
                              ->New());
    if (packed == nullptr || !packed->ParseFromString(any.value())) {
      fault_ = absl::StrCat("an Any holds an unknown or damaged ",
                            JsonString(name.substr(0, 200)));
      return;
    }
    out_ += R"("@type":)";
    AppendString(any.type_url(), out_);
    out_ += HasOwnForm(*type) ? R"(,"value":)" : ",";
    ++any_depth_;
    HasOwnForm(*type) ? WriteMessage(*packed) : WriteFields(*packed);
    --any_depth_;
    Close('}');
  }

  void WriteOwnForm(const pb::Message& message) {
    std::string json;
    const auto status = pb::util::MessageToJsonString(message, &json);
    if (!status.ok()) fault_ = std::string(status.message());
    out_ += json.empty() ? "null" : json;  // A Value with no kind.
  }

  void WriteAll(const pb::Message& message, const Field& field) {
    const pb::Reflection& reflection = *message.GetReflection();
    out_ += field.is_map() ? '{' : '[';
    for (int i = 0, size = reflection.FieldSize(message, &field); i < size;
         ++i) {
      field.is_map()
          ? WriteEntry(reflection.GetRepeatedMessage(message, &field, i))
          : WriteValue(message, field, i);
      out_ += ',';
    }
    Close(field.is_map() ? '}' : ']');
  }

  void WriteEntry(const pb::Message& entry) {
    const size_t key = out_.size();
    WriteValue(entry, *entry.GetDescriptor()->map_key(), kSingular);
    if (out_[key] != '"') out_.insert(key, "\"") += '"';
    out_ += ':';
    WriteValue(entry, *entry.GetDescriptor()->map_value(), kSingular);
  }

  void WriteValue(const pb::Message& message, const Field& field, int index) {
    using R = pb::Reflection;
    const R& reflection = *message.GetReflection();
    const auto get = [&](auto singular, auto repeated) {
      return index == kSingular
                 ? (reflection.*singular)(message, &field)
                 : (reflection.*repeated)(message, &field, index);
    };
    switch (field.cpp_type()) {
      case Field::CPPTYPE_INT32:
        return absl::StrAppend(&out_, get(&R::GetInt32, &R::GetRepeatedInt32));
      case Field::CPPTYPE_UINT32:
        return absl::StrAppend(&out_,
                               get(&R::GetUInt32, &R::GetRepeatedUInt32));
      case Field::CPPTYPE_INT64:
        return Quote(get(&R::GetInt64, &R::GetRepeatedInt64));
      case Field::CPPTYPE_UINT64:
        return Quote(get(&R::GetUInt64, &R::GetRepeatedUInt64));
      case Field::CPPTYPE_FLOAT:
        return AppendReal(get(&R::GetFloat, &R::GetRepeatedFloat), out_);
      case Field::CPPTYPE_DOUBLE:
        return AppendReal(get(&R::GetDouble, &R::GetRepeatedDouble), out_);
      case Field::CPPTYPE_BOOL:
        out_ += get(&R::GetBool, &R::GetRepeatedBool) ? "true" : "false";
        return;
      case Field::CPPTYPE_ENUM:
        return WriteEnum(*field.enum_type(),
                         get(&R::GetEnumValue, &R::GetRepeatedEnumValue));
      case Field::CPPTYPE_STRING: {
        std::string scratch;
        const std::string& text =
            index == kSingular
                ? reflection.GetStringReference(message, &field, &scratch)
                : reflection.GetRepeatedStringReference(message, &field, index,
                                                        &scratch);
        return field.type() == Field::TYPE_BYTES
                   ? Quote(absl::Base64Escape(text))
                   : AppendString(text, out_);
      }
      case Field::CPPTYPE_MESSAGE:
        return WriteMessage(
            index == kSingular
                ? reflection.GetMessage(message, &field)
                : reflection.GetRepeatedMessage(message, &field, index));
    }
  }

  void WriteEnum(const pb::EnumDescriptor& type, int number) {
    if (type.full_name() == "google.protobuf.NullValue") {
      out_ += "null";
    } else if (const auto* value = type.FindValueByNumber(number)) {
      Quote(value->name());
    } else {
      absl::StrAppend(&out_, number);
    }
  }

  void Quote(const absl::AlphaNum& plain) {
    absl::StrAppend(&out_, "\"", plain, "\"");
  }

  // Takes the place of the last item's comma.
  void Close(char bracket) {
    if (out_.back() == ',') out_.pop_back();
    out_ += bracket;
  }

  const FieldSpelling spelling_;
  std::string out_;
  std::string fault_;
  int depth_ = 0;
  int any_depth_ = 0;
};

}  // namespace

absl::StatusOr<std::string> ToJson(const pb::Message& message,
                                   FieldSpelling spelling) {
  return Writer(spelling).Write(message);
}

std::string JsonString(const std::string& text) {
  std::string json;
  AppendString(text, json);
  return json;
}

}  // namespace troupe::node
