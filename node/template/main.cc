#include "account.h"
#include "troupe/node/node_main.h"

int main(int argc, char** argv) {
  return troupe::NodeMain(argc, argv,
                          troupe::Types().Add<bank::Account>("bank.Account"));
}
