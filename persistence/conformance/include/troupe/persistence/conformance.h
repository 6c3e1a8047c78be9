#ifndef TROUPE_PERSISTENCE_CONFORMANCE_H_
#define TROUPE_PERSISTENCE_CONFORMANCE_H_

// The tests that every JournalStore must pass. Link troupe::store_conformance
// and GTest::gtest_main, and name your store:
//
//   using troupe::StoreConformance;
//   INSTANTIATE_TEST_SUITE_P(Mine, StoreConformance,
//       testing::Values(troupe::StoreSubject{.make_empty = MakeEmptyStore}));

#include <functional>
#include <ostream>
#include <string>

#include "gtest/gtest.h"
#include "troupe/persistence/store.h"

namespace troupe {

struct StoreSubject {
  std::string name;  // For reports.

  // Called before each test. Gives the way to a store that holds nothing.
  std::function<StoreConnector()> make_empty;

  // Optional. Kills the store's server with no warning, and returns once it
  // serves again. It is called while other threads write.
  std::function<void()> crash;
};

void PrintTo(const StoreSubject& subject, std::ostream* out);

class StoreConformance : public testing::TestWithParam<StoreSubject> {
 protected:
  void SetUp() override;

  StoreConnector connect_;
};

}  // namespace troupe

#endif  // TROUPE_PERSISTENCE_CONFORMANCE_H_
