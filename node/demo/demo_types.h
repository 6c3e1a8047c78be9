#ifndef TROUPE_NODE_DEMO_DEMO_TYPES_H_
#define TROUPE_NODE_DEMO_DEMO_TYPES_H_

#include "troupe/demo/demo.pb.h"
#include "troupe/node/types.h"

namespace troupe::demo {

// What the stock daemon holds: Echo, Counter, Account and Fibonacci.
Types DemoTypes();

}  // namespace troupe::demo

#endif  // TROUPE_NODE_DEMO_DEMO_TYPES_H_
