#ifndef TROUPE_NODE_NODE_MAIN_H_
#define TROUPE_NODE_NODE_MAIN_H_

#include "troupe/node/types.h"

namespace troupe {

// The whole command line of the stock daemon, with your actor types:
//
//   int main(int argc, char** argv) {
//     return troupe::NodeMain(argc, argv,
//                             troupe::Types().Add<Account>("bank.Account"));
//   }
//
// It takes over the process's signals and standard streams, so call it before
// any thread is started. Inside a program with other duties, use Node::Start.
int NodeMain(int argc, char** argv, const Types& types);

}  // namespace troupe

#endif  // TROUPE_NODE_NODE_MAIN_H_
