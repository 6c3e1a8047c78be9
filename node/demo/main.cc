// The stock daemon.
#include "node/demo/demo_types.h"
#include "troupe/node/node_main.h"

int main(int argc, char** argv) {
  return troupe::NodeMain(argc, argv, troupe::demo::DemoTypes());
}
