#include "troupe/node/node_main.h"

#include <algorithm>
#include <filesystem>
#include <functional>

#include "CLI/App.hpp"
#include "CLI/Config.hpp"
#include "CLI/Formatter.hpp"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/synchronization/mutex.h"
#include "node/src/cli/commands.h"
#include "node/src/text.h"

namespace troupe {
namespace node {
namespace {

// What may be typed, and the command that it leads to.
class CommandLine {
 public:
  CommandLine(const std::string& program, const Types& types)
      : app_("Runs and calls the nodes of a Troupe cluster.", program) {
    app_.require_subcommand(0, 1);
    app_.set_version_flag("--version", "Troupe " TROUPE_VERSION);
    app_.footer(
        "Exit codes: 0 done, 1 failed, 2 bad input, 3 node not reached.");
    AddFileCommands(types);
    AddSendCommands();
    AddClusterCommands();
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
    if (chosen_) return chosen_(arguments_);
    Print(app_.help());
    return kExitBadInput;
  }

 private:
  using Command = std::function<int(const Arguments&)>;

  CLI::App& Add(const std::string& name, const std::string& summary,
                const std::string& example, Command command) {
    return *app_.add_subcommand(name, summary)
                ->footer(absl::StrCat("Example: ", app_.get_name(), " ", name,
                                      " ", example))
                ->callback([this, command] { chosen_ = command; });
  }

  void AddFileCommands(const Types& types) {
    const auto add = [&](const char* name, const char* summary,
                         const char* example, auto run) -> CLI::App& {
      CLI::App& command = Add(
          name, summary, example,
          [run, &types](const Arguments& typed) { return run(typed, types); });
      command.add_option("FILE", arguments_.file, "The node's YAML file")
          ->required();
      // A callback gets the text as it was typed. Bound to a vector, a value
      // in brackets would be split.
      command
          .add_option("--set", "Overrides a key of the file; may be repeated")
          ->type_name("KEY=VALUE")
          ->take_all()
          ->each([this](const std::string& assignment) {
            arguments_.overrides.push_back(assignment);
          });
      return command;
    };
    add("node", "Run a node. SIGTERM makes it leave gracefully.",
        "node.yaml --set node.listen=127.0.0.1:2552", RunNode);
    add("check", "Validate a file and print the effective settings.",
        "node.yaml", RunCheck);
    add("up", "Run a local cluster, one process for each node.",
        "node.yaml --nodes 3", RunUp)
        .add_option("--nodes", arguments_.nodes, "How many; 3 by default")
        ->check(CLI::Range(1, 100));
  }

  CLI::App& WithNode(CLI::App& command) {
    command
        .add_option("--node", arguments_.node,
                    "The node to call, by its listen or HTTP address. By "
                    "default $TROUPE_NODE, the target's node or 127.0.0.1:2551")
        ->type_name("HOST:PORT");
    return command;
  }

  CLI::App& WithMessage(CLI::App& command) {
    command
        .add_option("TARGET", arguments_.target,
                    "/user/NAME, /entity/TYPE/ID or "
                    "troupe://CLUSTER@HOST:PORT/user/NAME")
        ->required();
    command.add_option("TYPE", arguments_.type, "The message's full name")
        ->required();
    command.add_option("JSON", arguments_.body, "The message's fields");
    return WithNode(command);
  }

  CLI::App& WithTable(CLI::App& command) {
    command.add_flag("--json", arguments_.json, "Print JSON, not a table");
    return WithNode(command);
  }

  CLI::App& WithEntityType(CLI::App& command) {
    command.add_option("TYPE", arguments_.type, "A key under `entities`")
        ->required();
    return WithTable(command);
  }

  void AddSendCommands() {
    WithMessage(Add("ask", "Send a message and print the reply as JSON.",
                    R"(/user/echo troupe.demo.Ping '{"text": "hi"}')", RunAsk))
        .add_option("--timeout", arguments_.timeout,
                    "How long to wait, as in 500ms; 5s by default")
        ->type_name("DURATION");
    WithMessage(Add("tell", "Send a message and wait for no reply.",
                    R"(/entity/counter/a troupe.demo.Add '{"amount": 2}')",
                    RunTell));
  }

  void AddClusterCommands() {
    WithTable(Add("members", "List the cluster's members, oldest first.",
                  "--node 127.0.0.1:2552", RunMembers));
    WithEntityType(Add("shards", "List where an entity type's shards are.",
                       "counter --json", RunShards));
    WithEntityType(Add("entities", "List the running entities of a type.",
                       "counter --limit 20", RunEntities))
        .add_option("--limit", arguments_.limit,
                    "The most to list; 1000 by default")
        ->check(CLI::Range(1, 1'000'000));
    WithNode(Add("leave", "Make a member hand its work over and exit.",
                 "127.0.0.1:2553", RunLeave))
        .add_option("ADDRESS", arguments_.addresses,
                    "The member; by default, the node called")
        ->expected(1)
        ->allow_extra_args(false);
    WithNode(Add("down",
                 "Take members out with no hand-off. If they are a majority, "
                 "first make sure that they are stopped.",
                 "127.0.0.1:2552 127.0.0.1:2553", RunDown))
        .add_option("ADDRESS", arguments_.addresses, "The members")
        ->required();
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
    return absl::StrCat(error.what(), "; see ", app_.get_name(), " ",
                        parsed.empty() ? "" : level.get_name() + " ", "--help");
  }

  CLI::App app_;
  Arguments arguments_;
  Command chosen_;
};

}  // namespace
}  // namespace node

int NodeMain(int argc, char** argv, const Types& types) {
  // Packaged builds of Abseil have it on, which slows gRPC.
  absl::SetMutexDeadlockDetectionMode(absl::OnDeadlockCycle::kIgnore);
  return node::CommandLine(std::filesystem::path(argv[0]).filename(), types)
      .Run(argc, argv);
}

}  // namespace troupe
