#ifndef TROUPE_TESTS_SYSTEM_FAULTS_DAEMON_TYPES_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_DAEMON_TYPES_H_

#include "tests/system/faults/trace.h"
#include "troupe/node/types.h"

namespace troupe::test {

// test.Ledger, test.Relay, test.Load and test.Witness, which record what they
// do in `trace`.
void AddLoadTypes(const Trace& trace, Types& types);

// test.Stressor and test.Sink.
void AddStressTypes(Types& types);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_DAEMON_TYPES_H_
