#ifndef TROUPE_TESTS_COMMON_ENVIRONMENT_H_
#define TROUPE_TESTS_COMMON_ENVIRONMENT_H_

#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "absl/strings/numbers.h"

namespace troupe::test {

// The number in an environment variable, such as the size of a long proof.
// Anything but a whole number from zero up ends the process.
inline int64_t NumberFrom(const char* variable, int64_t if_unset) {
  const char* const text = std::getenv(variable);
  if (text == nullptr) return if_unset;
  int64_t number;
  if (absl::SimpleAtoi(text, &number) && number >= 0) return number;
  std::cerr << variable << ": '" << text << "' is not a whole number\n";
  std::_Exit(2);
}

}  // namespace troupe::test

#endif  // TROUPE_TESTS_COMMON_ENVIRONMENT_H_
