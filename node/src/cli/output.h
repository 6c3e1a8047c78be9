// What commands print, and how they end.
#ifndef TROUPE_NODE_SRC_CLI_OUTPUT_H_
#define TROUPE_NODE_SRC_CLI_OUTPUT_H_

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"

namespace troupe::node {

enum ExitCode {
  kExitOk = 0,
  kExitFailed = 1,
  kExitBadInput = 2,
  kExitUnreachable = 3,
};

// Writes one line to standard error, and gives `code`.
int Fail(ExitCode code, absl::string_view line);
// For a call that failed: `prefix`, then "CODE: message". InvalidArgument is
// bad input.
int Fail(const absl::Status& error, absl::string_view prefix = "");
// Writes one line to standard error, so that the output can be piped.
void Note(absl::string_view line);

// Writes to standard output, and fails if that cannot take it.
int Print(absl::string_view text);

// Aligns the columns, and escapes what is not printable. The first row is the
// heading.
using Table = std::vector<std::vector<std::string>>;
std::string FormatTable(Table table);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_OUTPUT_H_
