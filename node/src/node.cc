#include "troupe/node/node.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <thread>
#include <utility>

#include "node/src/config/definition.h"
#include "node/src/deployer.h"
#include "node/src/feature.h"
#include "node/src/gateway/grpc_service.h"
#include "node/src/gateway/node_gateway.h"
#include "node/src/gateway/reflection.h"
#include "node/src/gateway/routes.h"
#include "node/src/reloader.h"
#include "troupe/core/coordinated_shutdown.h"
#include "troupe/remote/grpc_transport.h"
#include "troupe/v1/operate.pb.h"

namespace troupe {
namespace node {
namespace {

// Less than a phase of the shutdown may take. Calls that need longer still have
// until the node has left.
constexpr Duration kLongestDrain = std::chrono::seconds(4);

absl::Status EndOf(const ClusterState& state) {
  if (state.phase == NodePhase::kLeft) return {};
  return absl::AbortedError(
      absl::StrCat("this node is out of the cluster: ",
                   state.reason.empty() ? std::string(ToString(state.phase))
                                        : state.reason));
}

// The one place that wires the modules together.
class RunningNode final : public NodeHost {
 public:
  RunningNode(Config config, Types types, NodeHooks hooks)
      : config_(std::move(config)),
        types_(std::move(types)),
        hooks_(std::move(hooks)),
        address_(config_.address()),
        system_(ToSystemOptions(config_, types_, hooks_.log)) {}

  // The order is the reverse of what depends on what. If the shutdown ran in
  // full, it has done most of this already.
  ~RunningNode() override {
    Stop().IgnoreError();
    gateway_.Close(Duration(0));
    StopCluster();
    if (remote_) remote_->Stop();
    system_.Shutdown(kForever).IgnoreError();
    http_ = nullptr;
    gateway_.AwaitChanges();
    while (!parts_.empty()) parts_.pop_back();
  }

  // Takes the ports and the folder, and sends nothing.
  absl::Status Assemble() {
    for (const auto& feature : AllFeatures()) {
      if (auto part = feature->MakePart(*this))
        parts_.push_back(std::move(part));
    }
    for (const auto step :
         {&RunningNode::BindHttp, &RunningNode::MakeRemote,
          &RunningNode::MakeCluster, &RunningNode::MakeSharding}) {
      if (absl::Status status = (this->*step)(); !status.ok()) return status;
    }
    return {};
  }

  absl::Status Launch() {
    Log(absl::StrCat("listening on ", config_.listen,
                     config_.http.empty() ? "" : ", and for HTTP on ",
                     config_.http));
    remote_->AcceptDeployments(
        [this](std::string_view type, std::string_view settings) {
          return PropsForPeer(std::string(type), settings);
        });
    if (absl::Status started = EachPart(&Part::Start); !started.ok())
      return started;
    for (const auto& [name, actor] : config_.actors) {
      if (auto spawned = SpawnActor(name, actor, *this); !spawned.ok())
        return spawned;
    }
    gateway_.extensions()
        .AddBlockingCall<v1::ReloadRequest, v1::ReloadResponse>(
            "POST", "/v1/reload",
            [this](const v1::ReloadRequest&) { return ServeReload(); });
    if (absl::Status planned = PlanShutdown(); !planned.ok()) return planned;
    cluster_->OnEnd([this](const ClusterState& state) {
      if (hooks_.on_end) hooks_.on_end(EndOf(state));
    });
    {
      Lock lock(mutex_);
      gateway_.Open(*sharding_);
    }
    if (http_) http_->Start();
    cluster_->Start();
    launched_ = true;
    return {};
  }

  const std::string& address() const override { return address_; }
  ActorSystem& system() override { return system_; }
  Cluster& cluster() override { return *cluster_; }
  const Config& config() const override { return config_; }
  const Types& types() const override { return types_; }
  Remote& remote() override { return *remote_; }
  NodeGateway& gateway() override { return gateway_; }

  Sharding& sharding() override {
    Lock lock(mutex_);
    return *sharding_;
  }

  absl::StatusOr<Changes> Reload(Config config) override {
    return reloader_.Reload(std::move(config));
  }

  AnyEntities Entities(std::string_view type) override {
    const auto found = entities_.find(type);
    if (found != entities_.end()) return found->second;
    Lock lock(mutex_);
    return sharding_ ? sharding_->Of(type) : *no_entities_;
  }

  absl::StatusOr<Props> PropsOf(const std::string& type,
                                Settings settings) override {
    const auto found = types_.actors.find(type);
    if (found == types_.actors.end()) {
      return absl::NotFoundError(
          Unknown("actor type", type, NamesIn(types_.actors)));
    }
    const Types::ActorType& recipe = found->second;
    if (absl::Status fits = CheckSettings(type, recipe, settings); !fits.ok())
      return fits;
    if (!settings && recipe.new_settings) settings = recipe.new_settings();
    return recipe.props(*this, settings)
        .WithType(type, settings ? settings->SerializeAsString() : "");
  }

  absl::Status Stop() override {
    std::call_once(stopping_, [this] {
      if (!launched_) return;
      Log("stopping");
      stopped_ = system_.Shutdown(config_.drain + config_.shutdown_timeout);
      cluster_->Stop();
      http_ = nullptr;
      if (stopped_.ok()) Log("stopped");
    });
    return stopped_;
  }

 private:
  void Log(const std::string& text) const {
    system_.log().Write(LogLevel::kInfo, "node", text);
  }

  void* FindService(std::type_index type) override {
    Lock lock(mutex_);
    return services_.at(type);
  }

  void SetService(std::type_index type, void* service) override {
    Lock lock(mutex_);
    services_[type] = service;
  }

  // Stops at the first error.
  template <class Hook, class... Args>
  absl::Status EachPart(Hook hook, Args&... args) const {
    for (const auto& part : parts_) {
      absl::Status status = std::invoke(hook, *part, args...);
      if (!status.ok()) return status;
    }
    return {};
  }

  absl::Status MakeRemote() {
    RemoteOptions options = config_.remote;
    options.advertise = address_;
    GrpcOptions grpc = {
        .listen = config_.listen,
        .services = {grpc_.service.get(), health_.get(), reflection_.get()},
        .on_serving = grpc_.on_serving,
        .on_stopping = grpc_.on_stopping};
    if (auto status = EachPart(&Part::AdjustRemote, options, grpc);
        !status.ok())
      return status;
    auto remote =
        Remote::Start(system_, MakeGrpcTransport(std::move(grpc)), options);
    if (!remote.ok()) return Blame({"node", "listen"}, remote.status());
    remote_ = *std::move(remote);
    return {};
  }

  absl::Status MakeCluster() {
    ClusterOptions options = config_.cluster;
    if (auto status = EachPart(&Part::AdjustCluster, options); !status.ok())
      return status;
    auto cluster = Cluster::Create(system_, *remote_, options);
    if (!cluster.ok()) return Blame({"node", "data_dir"}, cluster.status());
    cluster_ = *std::move(cluster);
    return EachPart(&Part::Open);
  }

  absl::Status MakeSharding() {
    Sharded all = NewSharded(Config(), config_, *this);
    auto sharding =
        Sharding::Create(system_, *remote_, *cluster_, std::move(all.entities),
                         std::move(all.singletons));
    if (!sharding.ok()) return Blame({"entities"}, sharding.status());
    for (const auto& [type, entity] : config_.entities) {
      entities_.emplace(type, (*sharding)->Of(type));
    }
    no_entities_ = (*sharding)->Of("");
    Lock lock(mutex_);
    sharding_ = *std::move(sharding);
    return {};
  }

  absl::StatusOr<v1::ReloadResponse> ServeReload() {
    if (!hooks_.reload) {
      return absl::UnimplementedError(
          "this node's program has no files to read again: see "
          "NodeHooks::reload");
    }
    const absl::StatusOr<Changes> changes = hooks_.reload(*this);
    if (!changes.ok()) return changes.status();
    v1::ReloadResponse response;
    response.mutable_changes()->Add(changes->begin(), changes->end());
    return response;
  }

  // For an actor that another node deploys here.
  absl::StatusOr<Props> PropsForPeer(const std::string& type,
                                     std::string_view bytes) {
    if (config_.seed_only) {
      return absl::FailedPreconditionError(
          address_ + " is a seed-only node, which hosts nothing");
    }
    const auto found = types_.actors.find(type);
    if (found == types_.actors.end() || !found->second.new_settings)
      return PropsOf(type, nullptr);
    const auto settings = found->second.new_settings();
    if (!settings->ParseFromArray(bytes.data(), bytes.size())) {
      return Invalid("the settings of ", type, " are not a valid ",
                     settings->GetTypeName());
    }
    return PropsOf(type, settings);
  }

  absl::Status BindHttp() {
    if (config_.http.empty()) return {};
    HttpServer::Options options = {
        .address = *ParseAddress(config_.http),
        .max_body_bytes = config_.gateway.max_body,
        .max_connections = config_.gateway.max_connections,
        .io_timeout = config_.gateway.idle_timeout};
    RouteTo(gateway_, options);
    if (auto status = EachPart(&Part::AdjustHttp, options); !status.ok())
      return status;
    auto http = HttpServer::Bind(std::move(options));
    if (!http.ok()) return Blame({"node", "http"}, http.status());
    http_ = *std::move(http);
    return {};
  }

  // The node's steps take their places among the user's own tasks.
  absl::Status PlanShutdown() {
    CoordinatedShutdown& shutdown = system_.coordinated_shutdown();
    // The rest of the time is for the actors.
    const Duration to_leave = config_.shutdown_timeout / 4 * 3;
    absl::Status status = shutdown.DefinePhase(
        phase::kClusterLeave, {.timeout = config_.shutdown_timeout});
    status.Update(shutdown.DefinePhase(
        phase::kBeforeServiceUnbind,
        {.timeout = config_.drain + PhaseOptions().timeout}));
    const auto add = [&](const char* phase, const char* name, auto step) {
      status.Update(shutdown.AddTask(phase, name, [step] {
        step();
        return absl::OkStatus();
      }));
    };
    add(phase::kBeforeServiceUnbind, "drain", [this] { Drain(); });
    add(phase::kServiceRequestsDone, "finish the gateway's calls", [this] {
      gateway_.Close(std::min(config_.shutdown_timeout / 8, kLongestDrain));
    });
    status.Update(shutdown.AddTask(
        phase::kClusterLeave, "leave the cluster", [this, to_leave] {
          return IsFinal(cluster_->state().phase) ? absl::OkStatus()
                                                  : cluster_->Leave(to_leave);
        }));
    add(phase::kClusterShutdown, "stop the entities",
        [this] { StopCluster(); });
    add(phase::kTerminate, "stop the actors, then remoting", [this] {
      StopActors();
      remote_->Stop();
    });
    return status;
  }

  // Gives load balancers the time to notice. A node that has left already has
  // nothing to forward calls to.
  void Drain() {
    gateway_.BeginDrain();
    if (config_.drain == Duration(0) || IsFinal(cluster_->state().phase))
      return;
    Log("draining for " + FormatDuration(config_.drain));
    std::this_thread::sleep_for(config_.drain);
  }

  // Their last messages, and the news that they stopped, must still get out.
  // The system's own shutdown names any that overruns.
  void StopActors() {
    std::vector<Future<Done>> stopped;
    for (const char* guardian : {"/user", "/remote"}) {
      const AnyRef ref = system_.FromUri(guardian);
      ref.Stop();
      stopped.push_back(ref.WhenStopped(
          std::min(config_.shutdown_timeout / 8, kLongestDrain)));
    }
    for (Future<Done>& one : stopped) one.Wait().IgnoreError();
  }

  void StopCluster() {
    if (cluster_) cluster_->Stop();
    reloader_.Close();
    std::call_once(parts_stopping_, [this] {
      for (size_t i = parts_.size(); i-- > 0;) parts_[i]->Stop();
    });
    // Destroyed outside the lock, since entities that stop may call Entities().
    std::unique_ptr<Sharding> sharding;
    Lock lock(mutex_);
    sharding.swap(sharding_);
  }

  const Config config_;
  const Types types_;
  const NodeHooks hooks_;
  const std::string address_;

  NodeGateway gateway_{config_, *this};
  const GrpcService grpc_ = MakeGrpcService(gateway_);
  const std::shared_ptr<grpc::Service> health_ = MakeHealthService(gateway_);
  const std::shared_ptr<grpc::Service> reflection_ = MakeReflectionService();
  ActorSystem system_;
  std::unique_ptr<HttpServer> http_;
  std::unique_ptr<Remote> remote_;
  std::unique_ptr<Cluster> cluster_;
  Parts parts_;
  Reloader reloader_{*this, parts_};
  std::once_flag parts_stopping_;

  // Both are set before any actor starts, and outlive `sharding_`. Types that a
  // reload adds are not here.
  std::map<std::string, AnyEntities, std::less<>> entities_;
  std::optional<AnyEntities> no_entities_;
  Mutex mutex_;
  std::unique_ptr<Sharding> sharding_ ABSL_GUARDED_BY(mutex_);
  std::map<std::type_index, void*> services_ ABSL_GUARDED_BY(mutex_);

  bool launched_ = false;
  std::once_flag stopping_;
  absl::Status stopped_;
};

}  // namespace
}  // namespace node

absl::StatusOr<std::unique_ptr<Node>> Node::Start(Config config, Types types,
                                                  NodeHooks hooks) {
  absl::Status status = CheckConfig(config, types);
  if (!status.ok()) return status;
  auto running = std::make_unique<node::RunningNode>(
      std::move(config), std::move(types), std::move(hooks));
  status = running->Assemble();
  if (status.ok()) status = running->Launch();
  if (!status.ok()) return status;
  return running;
}

}  // namespace troupe
