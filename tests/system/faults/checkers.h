// Judges of a run. An error about a trace names the first event that breaks
// the rule.
#ifndef TROUPE_TESTS_SYSTEM_FAULTS_CHECKERS_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_CHECKERS_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "tests/system/faults/trace.h"

namespace troupe::test {

// No instance of a ledger starts a handler after its successor's first.
//
// A pause can fall between the lease check and the handler's first line. So
// each thread of a paused process may finish starting one handler.
absl::Status CheckOneOwner(const std::vector<Event>& events);

// For a trace whose load has ended:
// - No message is handled twice, or after a later one from its sender.
// - What a sender is told is true: an answered ask was handled, and a dead
//   letter or an undelivered ask was not.
// - Each ask ends once, by twice its timeout, unless a fault hit its asker.
// - Each message is handled and each ask answered, unless it was under way
//   during a fault that hit its sender's node or its ledger's.
//   A graceful stop of all nodes is such a fault only for what is reported.
// - A ledger keeps its tally, unless a fault hit its node.
absl::Status CheckDelivery(const std::vector<Event>& events);

// The median of each quarter of a series. Empty if it has under four samples.
std::vector<double> QuarterMedians(std::vector<double> samples);

// The first quarter of a series is its warm-up. Neither of the last two may lie
// more than `most_growth` above the second.
absl::Status CheckLevel(const std::string& what,
                        const std::vector<double>& samples, double most_growth);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_CHECKERS_H_
