#ifndef TROUPE_CORE_SURVEY_H_
#define TROUPE_CORE_SURVEY_H_

#include <cstddef>
#include <vector>

#include "troupe/core/ref.h"

namespace troupe {

// One actor, as a survey found it.
struct ActorSummary {
  enum class State { kIdle, kBusy, kDown };

  AnyRef actor;
  State state = State::kIdle;
  size_t mailbox = 0;
  size_t children = 0;
  // These two count it and all below it.
  size_t total_actors = 1;
  size_t total_mailbox = 0;
  // The children with the most mail at or below them, and then the most actors.
  std::vector<ActorSummary> busiest;
};

struct ActorSurvey {
  ActorSummary top;
  // Those with the most mail, if they have any. Their totals are their own.
  std::vector<ActorSummary> deepest;
};

// Visits the local actor `top` and all below it, and keeps `levels` levels with
// up to `limit` children of each. It stops no actor, so the figures are not of
// one instant. Any thread may call it. It takes time for each actor, so a
// handler should use RunBlocking.
ActorSurvey SurveyActors(const AnyRef& top, int levels, size_t limit);

}  // namespace troupe

#endif  // TROUPE_CORE_SURVEY_H_
