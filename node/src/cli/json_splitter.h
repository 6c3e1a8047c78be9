#ifndef TROUPE_NODE_SRC_CLI_JSON_SPLITTER_H_
#define TROUPE_NODE_SRC_CLI_JSON_SPLITTER_H_

#include <cstddef>
#include <cstdio>
#include <optional>
#include <string>

#include "absl/status/statusor.h"

namespace troupe::node {

inline constexpr size_t kMaxJsonObjectBytes = 64 << 20;

// Cuts a stream into its JSON objects: one on each line, spread over lines, or
// the items of an array. It reads no further than the object that it gives, and
// leaves what is inside to a parser.
class JsonSplitter {
 public:
  explicit JsonSplitter(std::FILE* stream) : stream_(stream) {}

  // Empty at the end of the stream.
  absl::StatusOr<std::optional<std::string>> Next();

  // Where the last object, or the error, starts.
  size_t line() const { return start_line_; }

 private:
  int Take();
  // Gives the first byte that is not between objects.
  int SkipGap();
  absl::StatusOr<std::string> TakeRestOfObject();
  absl::Status EndedEarly(const char* what) const;

  std::FILE* const stream_;
  size_t line_ = 1;
  size_t start_line_ = 1;
  bool in_array_ = false;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_JSON_SPLITTER_H_
