// The protocol's fixed times. Safety rests on none of them but kFoundingWait.
#ifndef TROUPE_CLUSTER_SRC_TIMING_H_
#define TROUPE_CLUSTER_SRC_TIMING_H_

#include <chrono>

#include "troupe/core/time.h"

namespace troupe::membership {

using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;

// Earlier and later than any reading of a clock, yet safe in arithmetic.
inline constexpr Instant kLongAgo{-Duration::max() / 4};
inline constexpr Instant kNever{Duration::max() / 4};

// Between a member's requests for a lease, and between its probes.
inline constexpr Duration kRound = 250ms;
// Between repeats of a request that somebody is waiting on.
inline constexpr Duration kRetry = 50ms;
// Silence that holds a change of voters back, and that brings in a relay.
inline constexpr Duration kLate = 500ms;
// Silence that makes a member unreachable, and deposes a proposer.
inline constexpr Duration kQuiet = 1s;
// How long a link may work only through a relay before one end is dropped.
inline constexpr Duration kBrokenLinkLimit = 10s;
// Between contacts with seeds, where a founding depends on them.
inline constexpr Duration kSeek = 100ms;
// How long a starting node gives a running cluster to get in touch. It exceeds
// kSeek plus the transport's longest wait before it dials again.
inline constexpr Duration kFoundingWait = 500ms;
// The same, while some seed or former member has not answered.
inline constexpr Duration kLongFoundingWait = 1500ms;

}  // namespace troupe::membership

#endif  // TROUPE_CLUSTER_SRC_TIMING_H_
