#ifndef TROUPE_TESTS_SYSTEM_FAULTS_EXPECT_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_EXPECT_H_

#include "absl/status/status.h"
#include "gtest/gtest.h"

#define TROUPE_ASSERT_OK(status) ASSERT_EQ(status, absl::OkStatus())

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_EXPECT_H_
