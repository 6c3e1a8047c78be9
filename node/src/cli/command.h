// A command of the command line, as plain data: only node_main.cc knows the
// parser.
#ifndef TROUPE_NODE_SRC_CLI_COMMAND_H_
#define TROUPE_NODE_SRC_CLI_COMMAND_H_

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "node/src/cli/output.h"
#include "troupe/core/time.h"

namespace troupe {
struct Types;
}  // namespace troupe

namespace troupe::node {

// A value of the wrong kind is refused before the command runs.
struct Option {
  enum Kind { kText, kList, kFlag, kInteger, kDuration };

  std::string name;  // "--limit", or "TYPE" for one that is known by its place.
  std::string doc;
  Kind kind = kText;
  bool required = false;
  std::string value_name;  // For --help, as in "FILE".
  int64_t min = 0;         // These two bound a kInteger.
  int64_t max = INT32_MAX;
};

using Options = std::vector<Option>;

// An integer from 1 to `most`.
inline Option Positive(std::string name, std::string doc,
                       int64_t most = INT32_MAX) {
  return {.name = std::move(name),
          .doc = std::move(doc),
          .kind = Option::kInteger,
          .min = 1,
          .max = most};
}

// What was typed, by the names of the options.
class Arguments {
 public:
  using Values = std::map<std::string, std::vector<std::string>>;

  Arguments(Values values, const Types& types)
      : values_(std::move(values)), types_(types) {}

  bool Has(const std::string& name) const { return values_.contains(name); }
  // These two are empty if the option was not given.
  std::string Text(const std::string& name) const;
  std::vector<std::string> List(const std::string& name) const;
  std::optional<int64_t> Integer(const std::string& name) const;
  std::optional<Duration> Time(const std::string& name) const;

  // Those of the program.
  const Types& types() const { return types_; }

 private:
  const Values values_;
  const Types& types_;
};

struct Command {
  // What it works with. Each brings the options for that.
  enum Uses {
    kNothing = 0,
    kFiles = 1,  // FILE... and --set: see LoadFiles() in serve.h.
    kNode = 2,   // --node and credentials: see call.h.
    kTable = 4,  // --json: see Show() in call.h.
  };

  std::string name;
  std::string summary;
  std::vector<std::string> examples;  // What follows the command's name.
  int uses = kNothing;
  Options options;
  // Prints its own result and errors, and returns the process's exit code.
  std::function<int(const Arguments&)> run;
};

}  // namespace troupe::node

#endif  // TROUPE_NODE_SRC_CLI_COMMAND_H_
