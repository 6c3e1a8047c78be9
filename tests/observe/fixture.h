#ifndef TROUPE_TESTS_OBSERVE_FIXTURE_H_
#define TROUPE_TESTS_OBSERVE_FIXTURE_H_

#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "node/demo/demo_types.h"
#include "tests/system/harness/daemon.h"
#include "troupe/node/node.h"

namespace troupe::test {

// Nodes inside the test's process, so that it can give them actors of its own.
// They run /user/echo and the entity type `counter`, and know the types:
//   Relay  passes a Ping to the path in its text: see fixture.cc
//   Stuck  takes one Get, and no mail after it
class NodesTest : public testing::Test {
 protected:
  struct Running {
    std::string http;
    std::unique_ptr<Node> node;
  };

  // Adds a member, and waits until it is ready.
  Node& Start(std::vector<std::string> overrides = {});

  // To the first node.
  node::HttpResponse Http(const node::HttpRequest& request);

  const TempDir folder_;
  std::vector<Running> nodes_;
};

// The value of one series in a page of metrics, or -1.
double ValueOf(const std::string& metrics, const std::string& series);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_OBSERVE_FIXTURE_H_
