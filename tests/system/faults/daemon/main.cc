// The stock daemon, with actors that put it under load.
#include <cstdlib>

#include "node/demo/demo_types.h"
#include "tests/system/faults/daemon/types.h"
#include "troupe/node/node_main.h"

int main(int argc, char** argv) {
  const char* const path = std::getenv(troupe::test::kTraceVariable);
  const troupe::test::Trace trace(path != nullptr ? path : "/dev/null");
  troupe::Types types = troupe::demo::DemoTypes();
  troupe::test::AddLoadTypes(trace, types);
  troupe::test::AddStressTypes(types);
  return troupe::NodeMain(argc, argv, types);
}
