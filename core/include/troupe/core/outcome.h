// What a failed ask says about its message.
#ifndef TROUPE_CORE_OUTCOME_H_
#define TROUPE_CORE_OUTCOME_H_

#include <string_view>

#include "absl/status/status.h"

namespace troupe {

enum class Outcome {
  kAnswered,      // The receiver gave this status itself.
  kNotDelivered,  // No handler saw the message, so it is safe to send again.
  kUnknown,       // A handler may have run, wholly or in part.
};

Outcome OutcomeOf(const absl::Status& status);

// Make an error that states its outcome, both in its text and to OutcomeOf.
absl::Status NotDelivered(absl::StatusCode code, std::string_view cause);
absl::Status OutcomeUnknown(absl::StatusCode code, std::string_view cause);

// Returns `status` with the same text and the given outcome. A handler's own
// errors get kAnswered, even those it passes on from its own asks.
absl::Status WithOutcome(absl::Status status, Outcome outcome);

}  // namespace troupe

#endif  // TROUPE_CORE_OUTCOME_H_
