#include "node/src/observe/inspection.h"

#include <algorithm>
#include <chrono>
#include <functional>
#include <utility>

#include "node/src/gateway/node_gateway.h"
#include "node/src/observe/inspectors.h"
#include "node/src/observe/stats.h"
#include "troupe/core/when.h"

namespace troupe::node {
namespace {

constexpr std::chrono::seconds kGatherTimeout(2);
constexpr std::chrono::seconds kSurveyTimeout(20);

// A number of a request, in which 0 stands for `usual`.
absl::StatusOr<uint32_t> Bounded(const char* name, uint32_t given,
                                 uint32_t usual, uint32_t most) {
  if (given > most) return Invalid(name, " must be at most ", most);
  return given > 0 ? given : usual;
}

}  // namespace

Inspection::Inspection(NodeHost& host) : host_(host) {
  Configure(host.config());
  Extensions& calls = host.gateway().extensions();
  calls.AddCall<v1::ListActorsRequest, v1::ListActorsResponse>(
      "GET", "/v1/actors", std::bind_front(&Inspection::ListActors, this));
  calls.AddCall<v1::ListTypesRequest, v1::ListTypesResponse>(
      "GET", "/v1/types", std::bind_front(&Inspection::ListTypes, this));
  calls.AddCall<v1::LocateEntityRequest, v1::LocateEntityResponse>(
      "GET", "/v1/locate/", std::bind_front(&Inspection::Locate, this));
  calls.AddCall<v1::ListDeadLettersRequest, v1::ListDeadLettersResponse>(
      "GET", "/v1/dead-letters",
      std::bind_front(&Inspection::ListDeadLetters, this));
  calls.AddCall<v1::GetStatsRequest, v1::GetStatsResponse>(
      "GET", "/v1/stats", std::bind_front(&Inspection::GetStats, this));
}

void Inspection::Configure(const Config& config) {
  Lock lock(mutex_);
  targets_.clear();
  for (const auto& [name, actor] : config.actors)
    targets_[actor.type].push_back("/user/" + name);
  for (const auto& [name, entity] : config.entities)
    targets_[entity.actor.type].push_back("/entity/" + name + "/ID");
  for (const auto& [name, singleton] : config.singletons)
    targets_[singleton.actor.type].push_back("/singleton/" + name);
}

std::vector<std::string> Inspection::Nodes() const {
  const ClusterState state = host_.cluster().state();
  std::vector<std::string> nodes;
  for (const Member& member : state.view->members)
    nodes.push_back(member.address);
  if (std::ranges::count(nodes, host_.address()) == 0)
    nodes.push_back(host_.address());
  return nodes;
}

AnyRef Inspection::SystemActor(const std::string& node,
                               const char* name) const {
  return host_.system().FromUri(absl::StrCat("troupe://", host_.config().name,
                                             "@", node, "/system/", name));
}

template <class Response, class Request, class Merge, class Finish>
void Inspection::Gather(const Request& request, Merge merge, Finish finish) {
  // Holds an error as a value, so that one node's does not end the rest.
  struct Answer {
    std::string node;
    absl::StatusOr<Response> part;
  };
  std::vector<Future<Answer>> answers;
  for (const std::string& node : Nodes()) {
    Promise<Answer> promise;
    answers.push_back(promise.GetFuture());
    SystemActor(node, kInspector)
        .template Ask<Response>(request, kGatherTimeout)
        .Then([node, promise = std::move(promise)](
                  absl::StatusOr<Response> part) mutable {
          promise.Set(Answer{node, std::move(part)});
        });
  }
  WhenAll(std::move(answers))
      .Then([merge, finish](absl::StatusOr<std::vector<Answer>> all) {
        Response whole;
        for (Answer& answer : std::move(all).value_or(std::vector<Answer>())) {
          if (answer.part.ok()) {
            merge(answer.node, *answer.part, whole);
            continue;
          }
          v1::SilentNode& silent = *whole.add_silent();
          silent.set_node(answer.node);
          silent.set_error(Printable(answer.part.status().message()));
        }
        finish(std::move(whole));
      });
}

void Inspection::ListActors(v1::ListActorsRequest request,
                            const Done<v1::ListActorsResponse>& done) {
  const auto depth = Bounded("depth", request.depth(), 3, 16);
  if (!depth.ok()) return done(depth.status());
  const auto limit = Bounded("limit", request.limit(), 10, 1000);
  if (!limit.ok()) return done(limit.status());
  request.set_depth(*depth);
  request.set_limit(*limit);
  if (request.path().empty()) request.set_path("/");
  if (!request.path().starts_with('/'))
    return done(Invalid("the path ", Quote(request.path()), " lacks its '/'"));
  if (request.node().empty()) request.set_node(host_.address());
  if (const auto nodes = Nodes();
      std::ranges::count(nodes, request.node()) == 0) {
    return done(absl::NotFoundError(Unknown("member", request.node(), nodes)));
  }
  SystemActor(request.node(), kSurveyor)
      .Ask<v1::ListActorsResponse>(request, kSurveyTimeout)
      .Then(done);
}

void Inspection::ListTypes(const v1::ListTypesRequest&,
                           const Done<v1::ListTypesResponse>& done) {
  v1::ListTypesResponse response;
  for (const auto& [name, recipe] : host_.types().actors) {
    auto& type = *response.add_types();
    type.set_name(name);
    const absl::StatusOr<Props> props = host_.PropsOf(name);
    if (!props.ok()) return done(props.status());
    for (const MessageType* accepted : props->AcceptedTypes()) {
      if (accepted->make == nullptr || IsInternal(accepted->name())) continue;
      auto& message = *type.add_messages();
      message.set_type(accepted->name());
      message.set_example(ExampleOf(*accepted));
    }
    Lock lock(mutex_);
    for (const std::string& target : targets_[name]) type.add_targets(target);
  }
  for (const std::string& name : host_.sharding().Types())
    response.add_entity_types(name);
  done(std::move(response));
}

void Inspection::Locate(const v1::LocateEntityRequest& request,
                        const Done<v1::LocateEntityResponse>& done) {
  host_.sharding()
      .Locate(request.type(), request.id())
      .Then([done](const absl::StatusOr<EntityLocation>& location) {
        if (!location.ok()) return done(location.status());
        v1::LocateEntityResponse response;
        response.set_shard(location->shard);
        response.set_node(location->node);
        response.set_running(location->running);
        done(std::move(response));
      });
}

void Inspection::ListDeadLetters(
    v1::ListDeadLettersRequest request,
    const Done<v1::ListDeadLettersResponse>& done) {
  using Response = v1::ListDeadLettersResponse;
  const auto limit = Bounded("limit", request.limit(), 20, kDeadLettersKept);
  if (!limit.ok()) return done(limit.status());
  request.set_limit(*limit);
  Gather<Response>(
      request,
      [](const std::string&, const Response& part, Response& whole) {
        whole.MergeFrom(part);
      },
      [done, limit = static_cast<int>(*limit)](Response whole) {
        auto& letters = *whole.mutable_letters();
        std::sort(letters.pointer_begin(), letters.pointer_end(),
                  [](const auto* a, const auto* b) {
                    return std::pair(a->time().seconds(), a->time().nanos()) >
                           std::pair(b->time().seconds(), b->time().nanos());
                  });
        while (letters.size() > limit) letters.RemoveLast();
        done(std::move(whole));
      });
}

void Inspection::GetStats(v1::GetStatsRequest request,
                          const Done<v1::GetStatsResponse>& done) {
  using Response = v1::GetStatsResponse;
  const auto seconds =
      Bounded("seconds", request.seconds(), 1, StatsHistory::kMostSeconds);
  if (!seconds.ok()) return done(seconds.status());
  request.set_seconds(*seconds);
  Gather<Response>(
      request,
      [](const std::string& node, const Response& part, Response& whole) {
        if (part.nodes().empty() || part.history().empty()) return;
        Response::Node& row = *whole.add_nodes() = part.nodes(0);
        row.set_node(node);
        EstimatePercentiles(*row.mutable_now() = part.history(0));
        for (int age = 0; age < part.history_size(); ++age) {
          if (age == whole.history_size()) whole.add_history();
          AddStats(part.history(age), *whole.mutable_history(age));
        }
      },
      [done, cluster = host_.config().name,
       node = host_.address()](Response whole) {
        whole.set_cluster(cluster);
        whole.set_node(node);
        for (v1::Stats& second : *whole.mutable_history())
          EstimatePercentiles(second);
        done(std::move(whole));
      });
}

}  // namespace troupe::node
