// What tests of every module need. Link troupe::testkit.
#ifndef TROUPE_TESTS_COMMON_COMMON_H_
#define TROUPE_TESTS_COMMON_COMMON_H_

#include <fstream>
#include <functional>
#include <sstream>
#include <string>

#include "troupe/testkit/eventually.h"
#include "troupe/testkit/temp_dir.h"

namespace troupe::test {

using testkit::kPatience;
using testkit::TempDir;

// For ASSERT_TRUE, which can then say more of what went wrong.
[[nodiscard]] inline bool Eventually(const std::function<bool()>& condition,
                                     Duration timeout = kPatience) {
  return testkit::Poll(condition, timeout);
}

// Empty if there is no such file.
inline std::string ReadFile(const std::string& path) {
  std::ostringstream text;
  text << std::ifstream(path).rdbuf();
  return text.str();
}

}  // namespace troupe::test

#endif  // TROUPE_TESTS_COMMON_COMMON_H_
