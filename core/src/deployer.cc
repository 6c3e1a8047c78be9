#include "core/src/deployer.h"

#include <algorithm>
#include <optional>
#include <span>
#include <stdexcept>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "core/src/cell.h"
#include "core/src/cell_extras.h"
#include "core/src/router.h"
#include "core/src/runtime.h"
#include "troupe/core/redeploy.h"

namespace troupe {
namespace {

using Segments = std::span<const std::string>;

std::vector<std::string> Split(std::string_view absolute_path) {
  return absl::StrSplit(std::string(absolute_path.substr(1)), '/');
}

int Specificity(const std::string& segment) {
  return segment == "**" ? 0 : segment == "*" ? 1 : 2;
}

bool Matches(Segments pattern, Segments path) {
  if (pattern.back() == "**" ? path.size() < pattern.size()
                             : path.size() != pattern.size()) {
    return false;
  }
  return std::ranges::equal(
      pattern, path.first(pattern.size()),
      [](const std::string& wanted, const std::string& name) {
        return Specificity(wanted) < 2 || wanted == name;
      });
}

// Calls `visit` for each actor below `parent` that matches `pattern`, with
// `path` set to that actor's.
template <class Visit>
void ForEachMatch(internal::Cell& parent, Segments pattern,
                  std::vector<std::string>& path, const Visit& visit) {
  if (path.size() == pattern.size() && pattern.back() != "**") return;
  for (const AnyRef& child : parent.Children()) {
    internal::Cell& cell = internal::Cell::Of(child);
    path.push_back(cell.Name());
    if (Matches(pattern.first(std::min(path.size(), pattern.size())), path)) {
      if (path.size() >= pattern.size()) visit(cell);
      ForEachMatch(cell, pattern, path, visit);
    }
    path.pop_back();
  }
}

bool SameSize(const RouterOptions& one, const RouterOptions& other) {
  const Resizer left = one.resizer.value_or(Resizer());
  const Resizer right = other.resizer.value_or(Resizer());
  return one.pool == other.pool && left.min == right.min &&
         left.max == right.max && one.cluster == other.cluster;
}

template <class T>
void Override(T& field, const std::optional<T>& value) {
  if (value) field = *value;
}

}  // namespace

ActorOptions Overridden(ActorOptions options, const ActorOverrides& overrides) {
  Override(options.dispatcher, overrides.dispatcher);
  Override(options.mailbox.capacity, overrides.mailbox_capacity);
  Override(options.restart_on_stop, overrides.restart_on_stop);
  Override(options.stash_capacity, overrides.stash_capacity);
  Override(options.node, overrides.node);
  if (overrides.mailbox_priority)
    options.mailbox.priority = overrides.mailbox_priority;
  if (overrides.supervision) options.supervision = overrides.supervision;
  if (!overrides.router) return options;
  RouterOptions router = *overrides.router;
  if (!router.hash_key && options.router)
    router.hash_key = options.router->hash_key;
  options.router = std::move(router);
  return options;
}

absl::Status CheckDeploymentPath(std::string_view pattern) {
  if (!pattern.starts_with("/user/"))
    return absl::InvalidArgumentError("the path must start with /user/");
  const std::vector<std::string> segments = Split(pattern);
  for (const std::string& segment : segments) {
    if (segment == "*" || (segment == "**" && &segment == &segments.back()))
      continue;
    if (segment.find('*') != std::string::npos) {
      return absl::InvalidArgumentError(
          "a wildcard is a whole segment: `*`, or `**` at the end");
    }
    if (absl::Status valid = CheckActorName(segment); !valid.ok()) return valid;
  }
  return absl::OkStatus();
}

void Redeploy(ActorSystem& system,
              std::map<std::string, ActorOverrides> deployments) {
  system.runtime().deployer().Replace(std::move(deployments),
                                      system.runtime().root());
}

namespace internal {

const RouterOptions* Deployer::Plan::RouterAt(
    const std::vector<std::string>& path) const {
  const RouterOptions* router = nullptr;
  for (const auto& [pattern, overrides] : deployments) {
    if (overrides->router && Matches(pattern, path))
      router = &*overrides->router;
  }
  return router;
}

const Deployer::Plan* Deployer::Install(ByPath deployments) {
  Plan plan = {.by_path = std::move(deployments)};
  for (const auto& [path, overrides] : plan.by_path) {
    if (const absl::Status valid = CheckDeploymentPath(path); !valid.ok()) {
      throw std::invalid_argument(
          absl::StrCat("deployment '", path, "': ", valid.message()));
    }
    plan.deployments.push_back({Split(path), &overrides});
  }
  std::ranges::sort(
      plan.deployments, [](const Deployment& left, const Deployment& right) {
        return std::ranges::lexicographical_compare(
            left.pattern, right.pattern, {}, Specificity, Specificity);
      });
  Lock lock(mutex_);
  return plan_.exchange(&plans_.emplace_back(std::move(plan)));
}

void Deployer::Replace(ByPath deployments, Cell& root) {
  const Plan& before = *Install(std::move(deployments));
  const Plan& after = plan();
  for (const auto& [pattern, overrides] : after.by_path) {
    const auto old = before.by_path.find(pattern);
    const std::optional<RouterOptions>& router = overrides.router;
    if (!router || old == before.by_path.end() || !old->second.router ||
        SameSize(*old->second.router, *router))
      continue;
    std::vector<std::string> path;
    ForEachMatch(root, Split(pattern), path, [&](Cell& cell) {
      if (!cell.IsRouter() || after.RouterAt(path) != &*router) return;
      cell.Post([options = *router](Cell& self) {
        self.extras().router->Refit(options);
      });
    });
  }
}

Props Deployer::Overlay(const Cell& parent, Props props,
                        std::string_view name) const {
  std::vector<std::string> path = {std::string(name)};
  for (const Cell* cell = &parent; cell->parent() != nullptr;
       cell = cell->parent()) {
    path.push_back(cell->Name());
  }
  std::ranges::reverse(path);

  const bool is_routee = parent.IsRouter();
  std::optional<ActorOptions> options;
  for (const auto& [pattern, overrides] : plan().deployments) {
    if (!Matches(pattern, path)) continue;
    // A routee already has what was decided for its pool.
    if (is_routee && Matches(pattern, Segments(path).first(path.size() - 1)))
      continue;
    options = Overridden(options.value_or(props.options()), *overrides);
  }
  return options ? props.With(*std::move(options)) : props;
}

absl::StatusOr<AnyRef> Deployer::Spawn(Cell& parent, Props props,
                                       std::string_view name) {
  if (has_deployments()) props = Overlay(parent, std::move(props), name);
  const ActorOptions& options = props.options();
  if (options.router && options.router->strategy != Routing::kNone)
    return SpawnRouter(parent, props, name);
  if (options.node.empty()) return parent.AddChild(std::move(props), name);

  const auto remote = RemoteFor(options.node);
  if (!remote.ok()) return remote.status();
  absl::StatusOr<Props> stand_in = (**remote)(props, options.node);
  if (!stand_in.ok()) return stand_in.status();
  return parent.AddChild(*std::move(stand_in), name);
}

// What is known to fail is found first, so that the name stays free.
absl::StatusOr<AnyRef> Deployer::SpawnRouter(Cell& parent, const Props& props,
                                             std::string_view name) {
  const ActorOptions& options = props.options();
  if (const absl::Status valid = CheckRouterOptions(*options.router);
      !valid.ok()) {
    return absl::InvalidArgumentError(absl::StrCat("router.", valid.message()));
  }
  if (options.router->cluster) {
    if (!parent.runtime().node_roster().Get())
      return absl::FailedPreconditionError(
          "router.cluster: this system is in no cluster");
    if (!options.node.empty())
      return absl::InvalidArgumentError(
          "node: a cluster router chooses the nodes of its routees");
    if (options.router->is_pool() && props.type_name().empty())
      return absl::InvalidArgumentError(
          "a cluster pool needs a registered type: see Props::WithType");
  }
  if (options.router->is_pool()) {
    if (options.dispatcher != kPinned) {
      const auto known = parent.runtime().TakeDispatcher(options.dispatcher);
      if (!known.ok()) return known.status();
    }
    const std::string& node = options.router->nodes.empty()
                                  ? options.node
                                  : options.router->nodes.front();
    if (!node.empty()) {
      if (const auto remote = RemoteFor(node); !remote.ok())
        return remote.status();
    }
  }
  auto router = std::make_unique<Router>(props);
  Props actor = router->ActorProps();
  return parent.AddChild(std::move(actor), name, nullptr, router.release());
}

absl::StatusOr<std::shared_ptr<const ActorSystem::RemoteDeployer>>
Deployer::RemoteFor(const std::string& node) {
  Lock lock(mutex_);
  if (remote_) return remote_;
  return absl::FailedPreconditionError(absl::StrCat(
      "the actor is to run on ", node, ", and this system has no remoting"));
}

void Deployer::SetRemote(ActorSystem::RemoteDeployer remote) {
  auto shared = remote ? std::make_shared<const ActorSystem::RemoteDeployer>(
                             std::move(remote))
                       : nullptr;
  Lock lock(mutex_);
  remote_.swap(shared);
}

}  // namespace internal
}  // namespace troupe
