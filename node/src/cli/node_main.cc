#include "troupe/node/node_main.h"

#include <algorithm>
#include <filesystem>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/synchronization/mutex.h"
#include "node/src/cli/call.h"
#include "node/src/cli/commands.h"
#include "node/src/feature.h"
#include "node/src/text.h"

namespace troupe {
namespace node {
namespace {

std::vector<Command> AllCommands() {
  std::vector<Command> commands = ServeCommands();
  commands.push_back(UpCommand());
  commands.push_back(WaitCommand());
  Append(commands, SendCommands());
  commands.push_back(LoadCommand());
  Append(commands, ClusterCommands());
  for (const auto& feature : AllFeatures())
    Append(commands, feature->Commands());
  return commands;
}

Options AllOptions(const Command& command) {
  Options options = command.options;
  if (command.uses & Command::kFiles) {
    Append(
        options,
        {{.name = "FILE",
          .doc = "The node's YAML files; a later one overrides an earlier one",
          .kind = Option::kList,
          .required = true},
         {.name = "--set",
          .doc = "Overrides a key of the files; may be repeated",
          .kind = Option::kList,
          .value_name = "KEY=VALUE"}});
  }
  if (command.uses & Command::kTable) {
    options.push_back({"--json", "Print JSON, not a table", Option::kFlag});
  }
  if (command.uses & Command::kNode) Append(options, ConnectionOptions());
  return options;
}

absl::Status CheckValue(const Option& option, const std::string& text) {
  if (option.kind == Option::kDuration) return ParseDuration(text).status();
  if (option.kind != Option::kInteger) return {};
  const absl::StatusOr<int64_t> value = ParseInteger(text);
  if (!value.ok() || (*value >= option.min && *value <= option.max))
    return value.status();
  return Invalid(text, " is not from ", option.min, " to ", option.max);
}

std::string ValueName(const Option& option) {
  if (!option.value_name.empty()) return option.value_name;
  if (option.kind == Option::kDuration) return "DURATION";
  return option.kind == Option::kInteger ? "N" : "TEXT";
}

// What may be typed, and the command that it leads to.
class CommandLine {
 public:
  CommandLine(const std::string& program, const Types& types)
      : app_("Runs and calls the nodes of a Troupe cluster.", program),
        types_(types) {
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", "Troupe " TROUPE_VERSION);
    app_.footer(
        "Exit codes: 0 done, 1 failed, 2 bad input, 3 node not reached.");
    for (const Command& command : commands_) Add(command);
  }

  int Run(int argc, char** argv) {
    const std::vector<std::string> words(argv + 1, argv + argc);
    for (const std::string& word : words) {
      if (IsUtf8(word)) continue;
      return Fail(kExitBadInput, Quote(word) + " is not UTF-8 text");
    }
    try {
      app_.parse(argc, argv);
    } catch (const CLI::Success& help) {
      return app_.exit(help);
    } catch (const CLI::ParseError& error) {
      return Fail(kExitBadInput, Explain(error));
    }
    if (chosen_) return Run(*chosen_);
    Print(app_.help());
    return kExitBadInput;
  }

 private:
  int Run(const Command& command) {
    for (const Option& option : AllOptions(command)) {
      const auto typed = values_.find(option.name);
      if (typed == values_.end()) continue;
      const absl::Status status = CheckValue(option, typed->second.back());
      if (status.ok()) continue;
      return Fail(kExitBadInput,
                  absl::StrCat(option.name, ": ", status.message()));
    }
    return command.run(Arguments(values_, types_));
  }

  void Add(const Command& command) {
    std::string footer = command.examples.size() > 1 ? "Examples:" : "Example:";
    for (const std::string& example : command.examples) {
      absl::StrAppend(&footer, "\n  ", app_.get_name(), " ", command.name, " ",
                      example);
    }
    CLI::App& parser =
        *app_.add_subcommand(command.name, command.summary)
             ->footer(footer)
             ->callback([this, &command] { chosen_ = &command; });
    for (const Option& option : AllOptions(command)) Add(option, parser);
  }

  void Add(const Option& option, CLI::App& parser) {
    const auto keep = [this, name = option.name](const std::string& text) {
      values_[name].push_back(text);
    };
    if (option.kind == Option::kFlag) {
      parser.add_flag_callback(option.name, [keep] { keep(""); }, option.doc);
      return;
    }
    // A callback gets the text as it was typed. Bound to a vector, a value in
    // brackets would be split.
    CLI::Option& added =
        *parser.add_option(option.name)->description(option.doc)->each(keep);
    added.required(option.required);
    const bool named = absl::StartsWith(option.name, "-");
    if (named) added.type_name(ValueName(option));
    if (option.kind != Option::kList) return;
    added.take_all();
    if (!named) added.expected(1, -1)->allow_extra_args();
  }

  std::string Explain(const CLI::ParseError& error) {
    const std::vector<CLI::App*> parsed = app_.get_subcommands();
    const CLI::App& level = parsed.empty() ? app_ : *parsed.front();
    const std::vector<std::string> extras = app_.remaining(/*recurse=*/true);
    std::vector<std::string> names;
    if (!extras.empty() && absl::StartsWith(extras.front(), "-")) {
      for (const CLI::Option* option : level.get_options()) {
        if (option->nonpositional()) names.push_back(option->get_name());
      }
      return Unknown("option", extras.front(), names);
    }
    if (!extras.empty() && parsed.empty()) {
      for (const CLI::App* command : level.get_subcommands(nullptr)) {
        names.push_back(command->get_name());
      }
      return Unknown("command", extras.front(), names);
    }
    if (!extras.empty() && values_.contains("JSON")) {
      return absl::StrCat("unexpected ", Quote(extras.front()),
                          "; put the whole JSON in single quotes");
    }
    return absl::StrCat(error.what(), "; see ", app_.get_name(), " ",
                        parsed.empty() ? "" : level.get_name() + " ", "--help");
  }

  CLI::App app_;
  const Types& types_;
  const std::vector<Command> commands_ = AllCommands();
  const Command* chosen_ = nullptr;
  Arguments::Values values_;
};

}  // namespace

std::string Arguments::Text(const std::string& name) const {
  return Has(name) ? values_.at(name).back() : "";
}

std::vector<std::string> Arguments::List(const std::string& name) const {
  return Has(name) ? values_.at(name) : std::vector<std::string>();
}

std::optional<int64_t> Arguments::Integer(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  return *ParseInteger(Text(name));
}

std::optional<Duration> Arguments::Time(const std::string& name) const {
  if (!Has(name)) return std::nullopt;
  return *ParseDuration(Text(name));
}

}  // namespace node

int NodeMain(int argc, char** argv, const Types& types) {
  // Packaged builds of Abseil have it on, which slows gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return node::CommandLine(std::filesystem::path(argv[0]).filename(), types)
      .Run(argc, argv);
}

}  // namespace troupe
