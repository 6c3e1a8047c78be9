#include "node/src/config/definition.h"

#include <algorithm>
#include <chrono>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "node/src/feature.h"
#include "troupe/node/security_config.h"

namespace troupe::node {
namespace {

using namespace std::chrono_literals;

absl::Status CheckGuarded(const std::string& address, const Config& c) {
  const absl::StatusOr<HostPort> parsed = ParseAddress(address);
  if (!parsed.ok() || IsLoopback(parsed->host) || c.insecure ||
      !c.Section<SecurityConfig>().tls.empty())
    return parsed.status();
  return Invalid(Quote(address),
                 " is not a loopback address, and anyone on its network could "
                 "control the cluster; set `tls`, with files from `troupe "
                 "certs`, or on a network that you trust set node.insecure to "
                 "true");
}

absl::Status CheckDialable(const std::string& address, const Config& c) {
  const absl::StatusOr<HostPort> parsed = ParseAddress(address);
  if (parsed.ok() && IsWildcard(parsed->host)) {
    return Invalid(Quote(address), " is not an address that a peer can dial");
  }
  return CheckGuarded(address, c);
}

TextRule Bindable(const Config& c) {
  return [&c](const std::string& text) { return CheckGuarded(text, c); };
}

Verdict CheckAddresses(const Config& c) {
  if (IsWildcard(ParseAddress(c.listen)->host) && c.advertise.empty()) {
    return Problem{{"listen"},
                   "peers cannot dial " + Quote(c.listen) +
                       "; give them an address in node.advertise"};
  }
  if (c.http == c.listen) {
    return Problem{{"http"}, "needs another port than node.listen"};
  }
  return {};
}

Binding DefineNode(Config& c) {
  Binding listen = Text(&c.listen, Bindable(c)).Check([&c] {
    return ToVerdict(CheckAddress(c.listen));
  });
  Keys keys = {
      {"listen", "Where peers and gRPC clients connect.", std::move(listen)},
      {"advertise",
       "The address that peers dial and know the node by, if not `listen`. "
       "Needed behind NAT, and when `listen` is `0.0.0.0` or `[::]`.",
       Text(&c.advertise, Dialable(c))},
      {"http", "Where the HTTP gateway listens. Unset, there is none.",
       Text(&c.http, CheckAddress)},
      {"insecure", "Permits addresses other than loopback with no `tls`.",
       Flag(&c.insecure)},
      {"data_dir",
       "Holds the node's identity and votes, and is locked while it runs. Keep "
       "it across restarts, and never copy it or roll it back. By default "
       "`data/PORT`.",
       Path(&c.cluster.data_dir)},
      {"roles",
       "Labels that entity types, singletons and cluster routers can ask for.",
       TextList(&c.cluster.roles, CheckName)},
      {"zone", "A rack or availability zone. Voters are spread over zones.",
       Text(&c.cluster.zone, CheckName)},
      {"version",
       "Your program's version. Shards go to the newest first, so that a "
       "rolling update moves each once.",
       Text(&c.cluster.version)},
      {"seed_only",
       "The node votes and routes, but hosts no actor, entity or singleton.",
       Flag(&c.seed_only)},
      {"memory_budget",
       "Past this size of the process, deep mailboxes refuse messages. "
       "0 is half of the machine's or container's memory.",
       Size(&c.memory_budget, 0, int64_t{1} << 50)},
      {"shutdown_timeout", "How long a graceful stop may take, after `drain`.",
       Time(&c.shutdown_timeout, 100ms, 24h)},
      {"drain", "How long a stopping node serves on while `/readyz` fails.",
       Time(&c.drain, 0s, 1h)},
      {"log_level", "The least level that is logged.",
       Choice(&c.log_level, {"debug", "info", "warning", "error"}).Live()}};
  for (const auto& feature : AllFeatures()) Append(keys, feature->NodeKeys(c));
  return Section(std::move(keys)).Check([&c] { return CheckAddresses(c); });
}

Binding DefineCluster(Config& config) {
  ClusterOptions& c = config.cluster;
  return Section(
             {{"seeds",
               "The nodes to contact: the same list on every node. A majority "
               "of them found the cluster. With none, the node founds one "
               "alone.",
               TextList(&c.seeds, Dialable(config))},
              {"seed_dns",
               "`HOST:PORT` in place of `seeds`, where each address of the "
               "host is a seed.",
               Text(&c.seed_dns, Dialable(config))},
              {"seed_count",
               "How many addresses `seed_dns` has when complete; required with "
               "it. A shorter answer can join a cluster, but never founds one.",
               Integer(&c.seed_count, 0, 10'000)},
              {"min_members",
               "Nodes stay `joining` until there have once been this many.",
               Integer(&c.min_members, 1, 10'000)},
              {"drop_after",
               "The silence after which a member is dropped, the same on every "
               "node. Raising it rides out longer pauses, and slows failover "
               "by as much.",
               Time(&c.drop_after, 2s, 1h)}})
      .Check([&c] { return ByField(CheckClusterOptions(c)); });
}

Binding DefineRemote(RemoteOptions& c) {
  return Section({{"max_message",
                   "A larger message fails alone, at its sender. Keep it the "
                   "same on every node.",
                   Size(&c.max_message_bytes, 1 << 10, 1 << 30)},
                  {"max_queued",
                   "What may wait for one peer. Senders are slowed long "
                   "before, and past it their messages become dead letters.",
                   Size(&c.max_queued_bytes, 1 << 10, int64_t{1} << 40)},
                  {"watch_timeout",
                   "A watched actor counts as terminated once its node has "
                   "been out of reach for this long, or has been dropped.",
                   Time(&c.watch_timeout, 1s, 24h)}});
}

Binding DefineGateway(Config& config) {
  GatewayConfig& c = config.gateway;
  Keys keys = {
      {"ask_timeout", "For an ask that names no timeout.",
       Time(&c.ask_timeout, 1ms, kMaxAskTimeout)},
      {"max_calls",
       "Calls in flight, by HTTP and gRPC together. More get "
       "`RESOURCE_EXHAUSTED`.",
       Integer(&c.max_calls, 1, 10'000'000)},
      {"max_body", "The largest HTTP body, and the largest JSON by gRPC.",
       Size(&c.max_body, 1 << 10, 1 << 30)},
      {"max_connections", "HTTP connections. Past it, the idlest is closed.",
       Integer(&c.max_connections, 1, 1'000'000)},
      {"idle_timeout", "For an HTTP request to arrive, or an answer to leave.",
       Time(&c.idle_timeout, 100ms, 24h)}};
  for (const auto& feature : AllFeatures())
    Append(keys, feature->GatewayKeys(config));
  return Section(std::move(keys));
}

}  // namespace

Verdict ByField(const absl::Status& error) {
  if (error.ok()) return {};
  const std::pair<std::string, std::string> parts =
      absl::StrSplit(error.message(), absl::MaxSplits(": ", 1));
  return Problem{absl::StrSplit(parts.first, '.'), parts.second};
}

absl::Status CheckName(const std::string& name) {
  const auto allowed = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!name.empty() && name.size() <= 128 &&
      std::all_of(name.begin(), name.end(), allowed)) {
    return {};
  }
  return Invalid(
      Quote(name),
      " is not a name of 1 to 128 letters, digits, '-', '_' and '.'",
      absl::StrContains(name, ',') ? "; write a list as [a, b]" : "");
}

TextRule Dialable(const Config& config) {
  return [&config](const std::string& text) {
    return CheckDialable(text, config);
  };
}

absl::Status CheckAddress(const std::string& address) {
  return ParseAddress(address).status();
}

Binding DefineConfig(Config& config, const Types& types) {
  Keys keys = {
      {"name", "The cluster's name. Nodes that differ in it never join.",
       Text(&config.name, CheckName), kRequired},
      {"node", "This node.", DefineNode(config)},
      {"cluster", "How the node finds the others.", DefineCluster(config)},
      {"remote", "Messages between nodes.", DefineRemote(config.remote)},
      {"gateway", "Limits on calls from outside.", DefineGateway(config)}};
  Append(keys, DefineActors(config, types));
  Append(keys, DefineSharded(config, types));
  for (const auto& feature : AllFeatures())
    Append(keys, feature->TopKeys(config, types));
  return Section(std::move(keys)).Check([&]() -> Verdict {
    for (const auto& feature : AllFeatures()) {
      if (Verdict verdict = feature->Check(config, types)) return verdict;
    }
    return {};
  });
}

}  // namespace troupe::node
