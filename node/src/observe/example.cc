#include <algorithm>
#include <vector>

#include "google/protobuf/descriptor.h"
#include "node/src/json.h"
#include "node/src/observe/inspection.h"

namespace troupe::node {
namespace {

namespace pb = google::protobuf;
using Field = pb::FieldDescriptor;

// Gives each field one value, but for those that would make it endless.
class Filler {
 public:
  void Fill(pb::Message& message) {
    const pb::Descriptor& type = *message.GetDescriptor();
    open_.push_back(&type);
    for (int i = 0; i < type.field_count(); ++i) {
      if (Wanted(*type.field(i))) FillField(message, type.field(i));
    }
    open_.pop_back();
  }

 private:
  bool Wanted(const Field& field) {
    const pb::OneofDescriptor* oneof = field.containing_oneof();
    const pb::Descriptor* nested = field.message_type();
    return (oneof == nullptr || oneof->field(0) == &field) &&
           (nested == nullptr ||
            (std::ranges::count(open_, nested) == 0 &&
             nested->full_name() != "google.protobuf.Any")) &&
           --fields_left_ >= 0;
  }

  void FillField(pb::Message& message, const Field* field) {
    using R = pb::Reflection;
    const R& reflection = *message.GetReflection();
    const auto put = [&](auto set, auto add, auto value) {
      (reflection.*(field->is_repeated() ? add : set))(&message, field, value);
    };
    switch (field->cpp_type()) {
      case Field::CPPTYPE_INT32:
        return put(&R::SetInt32, &R::AddInt32, 1);
      case Field::CPPTYPE_INT64:
        return put(&R::SetInt64, &R::AddInt64, 1);
      case Field::CPPTYPE_UINT32:
        return put(&R::SetUInt32, &R::AddUInt32, 1);
      case Field::CPPTYPE_UINT64:
        return put(&R::SetUInt64, &R::AddUInt64, 1);
      case Field::CPPTYPE_DOUBLE:
        return put(&R::SetDouble, &R::AddDouble, 1.5);
      case Field::CPPTYPE_FLOAT:
        return put(&R::SetFloat, &R::AddFloat, 1.5F);
      case Field::CPPTYPE_BOOL:
        return put(&R::SetBool, &R::AddBool, true);
      case Field::CPPTYPE_ENUM:
        // The first value often means none.
        return put(&R::SetEnum, &R::AddEnum,
                   field->enum_type()->value(
                       std::min(1, field->enum_type()->value_count() - 1)));
      case Field::CPPTYPE_STRING:
        return field->is_repeated()
                   ? reflection.AddString(&message, field, std::string("text"))
                   : reflection.SetString(&message, field, std::string("text"));
      case Field::CPPTYPE_MESSAGE:
        return Fill(field->is_repeated()
                        ? *reflection.AddMessage(&message, field)
                        : *reflection.MutableMessage(&message, field));
    }
  }

  std::vector<const pb::Descriptor*> open_;
  int fields_left_ = 200;
};

}  // namespace

std::string ExampleOf(const MessageType& type) {
  Message message = Message::New(type);
  Filler().Fill(*message.proto());
  return ToJson(*message.proto()).value_or("{}");
}

}  // namespace troupe::node
