#ifndef TROUPE_TESTS_SYSTEM_CLIENT_CALLS_H_
#define TROUPE_TESTS_SYSTEM_CLIENT_CALLS_H_

#include <string>

#include "troupe/v1/gateway.pb.h"

namespace troupe::test {

// Adds a call to a session's batch, and gives the form that it alone has.
inline v1::Calls::Form& AddCall(v1::Calls& calls, v1::Calls::Kind kind,
                                const std::string& target,
                                const google::protobuf::Message& message) {
  const std::string binary = message.SerializeAsString();
  calls.add_form_indexes(calls.forms_size());
  calls.add_id_sizes(0);
  calls.add_message_sizes(binary.size());
  calls.mutable_data()->append(binary);
  v1::Calls::Form& form = *calls.add_forms();
  form.set_kind(kind);
  form.set_target(target);
  form.set_type(std::string(message.GetTypeName()));
  return form;
}

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_CLIENT_CALLS_H_
