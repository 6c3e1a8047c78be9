#ifndef TROUPE_CORE_STATUS_ERROR_H_
#define TROUPE_CORE_STATUS_ERROR_H_

#include <stdexcept>
#include <string>
#include <utility>

#include "absl/status/status.h"

namespace troupe {

// A handler that throws this fails like any other, but its ask ends with this
// status's code and text, in place of Internal.
class StatusError : public std::runtime_error {
 public:
  explicit StatusError(absl::Status status)
      : std::runtime_error(std::string(status.message())),
        status_(std::move(status)) {}

  const absl::Status& status() const { return status_; }

 private:
  absl::Status status_;
};

}  // namespace troupe

#endif  // TROUPE_CORE_STATUS_ERROR_H_
