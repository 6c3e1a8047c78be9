// All that a GoogleTest suite needs to test actors.
#ifndef TROUPE_TESTKIT_TESTKIT_H_
#define TROUPE_TESTKIT_TESTKIT_H_

#include "troupe/testkit/eventually.h"
#include "troupe/testkit/expect.h"
#include "troupe/testkit/probe.h"
#include "troupe/testkit/temp_dir.h"
#include "troupe/testkit/test_system.h"

#endif  // TROUPE_TESTKIT_TESTKIT_H_
