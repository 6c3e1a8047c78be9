// libFuzzer's way into the function that TROUPE_FUZZED names.
#include <cstddef>
#include <cstdint>

#include "tests/fuzz/parsers.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  troupe::test::TROUPE_FUZZED({reinterpret_cast<const char*>(data), size});
  return 0;
}
