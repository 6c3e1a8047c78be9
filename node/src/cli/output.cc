#include "node/src/cli/output.h"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>

#include "node/src/text.h"

namespace troupe::node {
namespace {

size_t Width(const std::string& utf8) {
  return std::count_if(utf8.begin(), utf8.end(),
                       [](char byte) { return (byte & 0xC0) != 0x80; });
}

}  // namespace

void Note(absl::string_view line) {
  std::fprintf(stderr, "%s\n", Printable(line).c_str());
}

int Fail(ExitCode code, absl::string_view line) {
  Note(line);
  return code;
}

int Fail(const absl::Status& error, absl::string_view prefix) {
  return Fail(absl::IsInvalidArgument(error) ? kExitBadInput : kExitFailed,
              absl::StrCat(prefix, absl::StatusCodeToString(error.code()), ": ",
                           error.message()));
}

int Print(absl::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) == text.size() &&
      std::fflush(stdout) == 0) {
    return kExitOk;
  }
  return Fail(kExitFailed,
              absl::StrCat("cannot write the output: ", std::strerror(errno)));
}

std::string FormatTable(Table table) {
  std::vector<size_t> widths(table.front().size());
  for (std::vector<std::string>& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      row[i] = row[i].empty() ? "-" : Printable(row[i]);
      widths[i] = std::max(widths[i], Width(row[i]));
    }
  }
  std::string text;
  for (const std::vector<std::string>& row : table) {
    for (size_t i = 0; i + 1 < row.size(); ++i) {
      text.append(row[i]).append(widths[i] - Width(row[i]) + 2, ' ');
    }
    text.append(row.back()).append("\n");
  }
  return text;
}

}  // namespace troupe::node
