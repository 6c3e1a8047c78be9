// The commands of the command line. Each prints its own result and errors, and
// returns the process's exit code.
#ifndef TROUPE_NODE_SRC_CLI_COMMANDS_H_
#define TROUPE_NODE_SRC_CLI_COMMANDS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace troupe {
struct Types;
}  // namespace troupe

namespace troupe::node {

enum ExitCode {
  kExitOk = 0,
  kExitFailed = 1,
  kExitBadInput = 2,
  kExitUnreachable = 3,
};

// What was typed. Each command reads only its own.
struct Arguments {
  std::string file;
  std::vector<std::string> overrides;
  int nodes = 3;

  std::string node;
  bool json = false;
  std::string target;
  std::string type;
  std::string body;
  std::string timeout;
  uint32_t limit = 0;
  std::vector<std::string> addresses;
};

int RunNode(const Arguments& arguments, const Types& types);
int RunCheck(const Arguments& arguments, const Types& types);
int RunUp(const Arguments& arguments, const Types& types);

int RunAsk(const Arguments& arguments);
int RunTell(const Arguments& arguments);
int RunMembers(const Arguments& arguments);
int RunShards(const Arguments& arguments);
int RunEntities(const Arguments& arguments);
int RunLeave(const Arguments& arguments);
int RunDown(const Arguments& arguments);

// Writes one line to standard error.
int Fail(ExitCode code, absl::string_view line);

// Writes to standard output, and fails if that cannot take it.
int Print(absl::string_view text);

// Aligns the columns. The first row is the heading.
using Table = std::vector<std::vector<std::string>>;
std::string FormatTable(Table table);

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_COMMANDS_H_
