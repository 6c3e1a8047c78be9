#include "node/src/cli/inspect_commands.h"

#include <unistd.h>

#include <chrono>
#include <cmath>
#include <thread>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/time/time.h"
#include "node/src/cli/invoke.h"
#include "troupe/v1/inspect.pb.h"

namespace troupe::node {
namespace {

std::string Whole(double number) { return absl::StrFormat("%.0f", number); }

std::string Millis(double seconds) {
  return seconds > 0 ? absl::StrFormat("%.2fms", seconds * 1000) : "-";
}

std::string Mebibytes(double bytes) {
  return absl::StrFormat("%.1fMiB", bytes / (1 << 20));
}

template <class Response>
std::string Silences(const Response& response) {
  return absl::StrJoin(response.silent(), "; ",
                       [](std::string* out, const v1::SilentNode& silent) {
                         absl::StrAppend(out, "no answer from ", silent.node(),
                                         ": ", silent.error());
                       });
}

int RunActors(const Arguments& arguments) {
  v1::ListActorsRequest request;
  request.set_path(arguments.Text("PATH"));
  request.set_node(arguments.Text("--member"));
  request.set_depth(arguments.Integer("--depth").value_or(0));
  request.set_limit(arguments.Integer("--limit").value_or(0));
  v1::ListActorsResponse response;
  if (const int code = Invoke(arguments, request, response)) return code;
  const bool deepest = arguments.Has("--deepest");
  Table table = {
      {"PATH", "STATE", "MAILBOX", "CHILDREN", "ALL ACTORS", "ALL MAIL"}};
  for (const auto& actor : deepest ? response.deepest() : response.actors()) {
    table.push_back({std::string(2 * actor.level(), ' ') + actor.path(),
                     actor.state(), Whole(actor.mailbox()),
                     Whole(actor.children()), Whole(actor.total_actors()),
                     Whole(actor.total_mailbox())});
  }
  if (deepest) {
    for (auto& row : table) row.resize(3);
  }
  const bool cut =
      !deepest && !response.actors().empty() &&
      std::cmp_less(response.actors_size(), response.actors(0).total_actors());
  return Show(
      arguments, response, std::move(table),
      cut ? "There are more: name a PATH, or raise --depth or --limit." : "");
}

int RunTypes(const Arguments& arguments) {
  v1::ListTypesResponse response;
  if (const int code = Invoke(arguments, v1::ListTypesRequest(), response))
    return code;
  Table table = {{"ACTOR TYPE", "RUNS AT", "MESSAGE", "EXAMPLE"}};
  for (const auto& type : response.types()) {
    const std::string targets = absl::StrJoin(type.targets(), ",");
    if (type.messages().empty())
      table.push_back({type.name(), targets, "", ""});
    for (const auto& message : type.messages())
      table.push_back(
          {type.name(), targets, message.type(), message.example()});
  }
  return Show(arguments, response, std::move(table));
}

int RunLocate(const Arguments& arguments) {
  v1::LocateEntityRequest request;
  request.set_type(arguments.Text("TYPE"));
  request.set_id(arguments.Text("ID"));
  v1::LocateEntityResponse response;
  if (const int code = Invoke(arguments, request, response)) return code;
  return Show(arguments, response,
              {{"SHARD", "NODE", "RUNNING"},
               {Whole(response.shard()), response.node(),
                response.running() ? "yes" : "no"}});
}

int RunDeadLetters(const Arguments& arguments) {
  v1::ListDeadLettersRequest request;
  request.set_limit(arguments.Integer("--limit").value_or(0));
  v1::ListDeadLettersResponse response;
  if (const int code = Invoke(arguments, request, response)) return code;
  Table table = {
      {"TIME", "NODE", "COUNT", "REASON", "MESSAGE", "RECIPIENT", "CAUSE"}};
  for (const auto& letter : response.letters()) {
    table.push_back(
        {absl::FormatTime("%Y-%m-%dT%H:%M:%SZ",
                          absl::FromUnixSeconds(letter.time().seconds()),
                          absl::UTCTimeZone()),
         letter.node(), Whole(letter.count()), letter.reason(), letter.type(),
         letter.recipient(), letter.cause()});
  }
  return Show(arguments, response, std::move(table), Silences(response));
}

Table TopTable(const v1::GetStatsResponse& response) {
  Table table = {{"NODE", "UP", "CPU", "MEMORY", "ACTORS", "ENTITIES", "SHARDS",
                  "MSG/S", "CALLS/S", "ERRORS/S", "P50", "P99", "DEAD/S"}};
  const auto add = [&](std::string name, std::string up, const v1::Stats& now) {
    table.push_back({std::move(name), std::move(up),
                     Whole(100 * now.cpu_seconds()) + "%",
                     Mebibytes(now.resident_bytes()), Whole(now.actors()),
                     Whole(now.entities()), Whole(now.shards()),
                     Whole(now.messages()), Whole(now.calls()),
                     Whole(now.failed_calls()), Millis(now.p50_seconds()),
                     Millis(now.p99_seconds()), Whole(now.dead_letters())});
  };
  for (const auto& node : response.nodes()) {
    add(node.node(),
        absl::FormatDuration(absl::Seconds(std::floor(node.uptime_seconds()))),
        node.now());
  }
  if (response.nodes_size() > 1) add("all", "", response.history(0));
  return table;
}

int RunTop(const Arguments& arguments) {
  std::unique_ptr<Client> client;
  if (const int code = Connect(arguments, client)) return code;
  const bool live = isatty(STDOUT_FILENO) == 1 && !arguments.Has("--json");
  const int64_t count =
      arguments.Integer("--count").value_or(live ? INT64_MAX : 1);
  for (int64_t shown = 0; shown < count; ++shown) {
    if (shown > 0) {
      std::this_thread::sleep_for(
          arguments.Time("--interval").value_or(std::chrono::seconds(1)));
    }
    v1::GetStatsResponse response;
    const absl::Status status =
        Invoke(*client, v1::GetStatsRequest(), response);
    if (!status.ok()) return Fail(status);
    constexpr char kClearScreen[] = "\x1b[H\x1b[J";
    if (live && count > 1) Print(kClearScreen);
    if (const int code =
            Show(arguments, response, TopTable(response), Silences(response))) {
      return code;
    }
  }
  return kExitOk;
}

}  // namespace

std::vector<Command> InspectCommands() {
  constexpr int kListing = Command::kNode | Command::kTable;
  return {
      {.name = "actors",
       .summary = "Show a node's actors and their mailboxes, fullest first.",
       .examples = {"/user --depth 2", "--deepest --member 127.0.0.1:2552"},
       .uses = kListing,
       .options = {{"PATH", "The top of the tree; by default, /"},
                   Positive("--depth", "The levels to list; 3 by default", 16),
                   Positive("--limit",
                            "The most children of each to list; 10 by default",
                            1000),
                   {"--deepest", "List the deepest mailboxes at any level",
                    Option::kFlag},
                   {.name = "--member",
                    .doc = "Whose actors; by default, the node called",
                    .value_name = "HOST:PORT"}},
       .run = RunActors},
      {.name = "types",
       .summary = "List the actor types, with their messages and examples.",
       .examples = {"--json"},
       .uses = kListing,
       .run = RunTypes},
      {.name = "locate",
       .summary = "Find an entity's shard and node, without starting it.",
       .examples = {"counter alice"},
       .uses = kListing,
       .options = {{.name = "TYPE",
                    .doc = "A key under `entities`",
                    .required = true},
                   {.name = "ID", .doc = "The entity", .required = true}},
       .run = RunLocate},
      {.name = "dead-letters",
       .summary = "List the cluster's recent dead letters, newest first.",
       .examples = {"--limit 5"},
       .uses = kListing,
       .options = {Positive("--limit", "The most to list; 20 by default", 100)},
       .run = RunDeadLetters},
      {.name = "top",
       .summary = "Show each member's load, again every second on a terminal.",
       .examples = {"--interval 5s", "--json --count 10"},
       .uses = kListing,
       .options = {Positive("--count",
                            "How many times; off a terminal, once by default"),
                   {"--interval", "The time between them; 1s by default",
                    Option::kDuration}},
       .run = RunTop}};
}

}  // namespace troupe::node
