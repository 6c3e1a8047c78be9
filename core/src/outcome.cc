#include "troupe/core/outcome.h"

#include <string>

#include "absl/strings/cord.h"

namespace troupe {
namespace {

constexpr char kOutcomeKey[] = "troupe.v1/outcome";
constexpr char kNotDelivered[] = "not delivered";
constexpr char kUnknown[] = "outcome unknown";

absl::Status Stating(absl::StatusCode code, std::string_view cause,
                     const char* words, Outcome outcome) {
  return WithOutcome(
      absl::Status(code, std::string(cause) + " (" + words + ")"), outcome);
}

}  // namespace

Outcome OutcomeOf(const absl::Status& status) {
  const auto payload = status.GetPayload(kOutcomeKey);
  if (!payload) return Outcome::kAnswered;
  return *payload == kNotDelivered ? Outcome::kNotDelivered : Outcome::kUnknown;
}

absl::Status NotDelivered(absl::StatusCode code, std::string_view cause) {
  return Stating(code, cause, kNotDelivered, Outcome::kNotDelivered);
}

absl::Status OutcomeUnknown(absl::StatusCode code, std::string_view cause) {
  return Stating(code, cause, kUnknown, Outcome::kUnknown);
}

absl::Status WithOutcome(absl::Status status, Outcome outcome) {
  if (outcome == Outcome::kAnswered) {
    status.ErasePayload(kOutcomeKey);
  } else {
    status.SetPayload(
        kOutcomeKey,
        absl::Cord(outcome == Outcome::kUnknown ? kUnknown : kNotDelivered));
  }
  return status;
}

}  // namespace troupe
