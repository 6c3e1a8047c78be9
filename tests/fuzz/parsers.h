#ifndef TROUPE_TESTS_FUZZ_PARSERS_H_
#define TROUPE_TESTS_FUZZ_PARSERS_H_

// Each function puts any bytes to a parser, and aborts if a rule is broken.
#include <string_view>

namespace troupe::test {

// A frame from a peer, on each lane, before and after its hello.
void FuzzFrame(std::string_view input);

// An actor's path, URI, selection or address.
void FuzzPath(std::string_view input);

// A node's YAML file.
void FuzzConfig(std::string_view input);

}  // namespace troupe::test

#endif  // TROUPE_TESTS_FUZZ_PARSERS_H_
