#include "node/src/journal/part.h"

#include <sys/stat.h>

#include <algorithm>
#include <condition_variable>
#include <map>
#include <optional>
#include <thread>
#include <utility>

#include "node/src/deployer.h"
#include "node/src/gateway/node_gateway.h"
#include "node/src/journal/memory.h"
#include "node/src/journal/proof.h"
#include "node/src/journal/reading.h"
#include "node/src/journal/url.h"
#include "troupe/core/mutex.h"
#include "troupe/node/journal_config.h"
#include "troupe/sharding/reminder.h"

namespace troupe::node {
namespace {

constexpr Duration kProofInterval = std::chrono::milliseconds(10);
constexpr Duration kSaveInterval = std::chrono::seconds(1);
constexpr Duration kClusterTimeout = std::chrono::seconds(10);

// The stored type of each entity type and singleton, by the name it has now.
std::map<std::string, std::string> StoredTypes(const Config& config) {
  std::map<std::string, std::string> types = {
      {kPlainActorType, kPlainActorType}};
  const auto add = [&](const std::string& prefix, const auto& entries) {
    for (const auto& [name, entry] : entries) {
      const std::string& old_name = entry.options.stored_as;
      types[prefix + name] = prefix + (old_name.empty() ? name : old_name);
    }
  };
  add("", config.entities);
  add("singleton:", config.singletons);
  return types;
}

class JournalPart final : public Part {
 public:
  explicit JournalPart(NodeHost& host)
      : host_(host),
        config_(host.config().Section<JournalConfig>()),
        data_dir_(host.config().cluster.data_dir),
        chosen_(!config_.url.empty() || config_.store),
        url_(chosen_ || data_dir_.empty() ? config_.url
                                          : SqliteUrlIn(data_dir_)),
        stored_types_(StoredTypes(host.config())) {}

  // The last actors have written by now.
  ~JournalPart() override {
    if (journal_) Remember();
  }

  absl::Status Open() override {
    if (host_.config().seed_only || (url_.empty() && !config_.store)) return {};
    absl::Status opened = OpenJournal();
    if (absl::IsDataLoss(opened) && !data_dir_.empty()) {
      opened = absl::DataLossError(
          absl::StrCat(opened.message(), "; ", HowToAccept(data_dir_)));
    }
    if (!opened.ok()) return Blame({"journal", "url"}, opened);
    host_.Provide(*journal_);
    if (chosen_ || MovesHistories(host_.config())) {
      host_.cluster().DeclareTerm(kJournalTerm, DescribeStore());
      BeginProof();
    }
    return {};
  }

  absl::Status Start() override {
    Extensions& gateway = host_.gateway().extensions();
    gateway.AddCall<v1::ReadJournalRequest, v1::ReadJournalResponse>(
        "GET", "/v1/journal",
        [this](const v1::ReadJournalRequest& request,
               Extensions::Done<v1::ReadJournalResponse> done) {
          Read(request, std::move(done));
        });
    if (!journal_) return {};
    gateway.AddReadinessCheck([this] { return Readiness(); });
    ReportUnclaimedTypes();
    started_ = true;
    watcher_ = std::thread([this] { Watch(); });
    return {};
  }

  absl::Status AdmitReload(const Config& next) override {
    return started_ && MovesHistories(next) ? ShareLate() : absl::OkStatus();
  }

  absl::Status Reload(const Config&, const Config& next) override {
    const Lock lock(mutex_);
    stored_types_ = StoredTypes(next);
    return {};
  }

  void Stop() override {
    {
      const Lock lock(mutex_);
      stopping_ = true;
    }
    woken_.notify_one();
    if (watcher_.joinable()) watcher_.join();
    if (proving_) {
      journal_->ReleaseClaims(absl::UnavailableError("the node has stopped"));
    }
    proof_.reset();
  }

 private:
  void Log(LogLevel level, const std::string& text) const {
    host_.system().log().Write(level, "journal", text);
  }

  absl::Status OpenJournal() {
    if (!data_dir_.empty()) {
      const absl::StatusOr<StoreMark> remembered = LoadMark(data_dir_);
      if (!remembered.ok()) return remembered.status();
      saved_ = *remembered;
    }
    const absl::StatusOr<StoreConnector> store =
        config_.store ? config_.store : StoreAt(url_);
    if (!store.ok()) return store.status();
    JournalOptions options = config_.options;
    options.seen = saved_;
    absl::StatusOr<Journal> journal =
        Journal::Open(host_.system(), *store, options);
    if (!journal.ok()) return journal.status();
    journal_ = *std::move(journal);
    proof_.emplace(host_, *journal_);
    if (!config_.url.empty()) Log(LogLevel::kInfo, "using " + Redacted(url_));
    return {};
  }

  // Whether it can come to run here with a past that was stored elsewhere.
  template <class Sharded>
  bool MovesHistory(const Sharded& entry) const {
    const auto& options = entry.options;
    if (options.proxy_only ||
        (!options.role.empty() &&
         std::ranges::count(host_.config().cluster.roles, options.role) == 0)) {
      return false;
    }
    if constexpr (requires { options.remember_entities; }) {
      if (options.remember_entities) return true;
    }
    return host_.types().actors.at(entry.actor.type).persistent ||
           std::ranges::count(ToProps(entry.actor, host_).AcceptedTypes(),
                              &kTypeOf<Reminder>) > 0;
  }

  bool MovesHistories(const Config& config) const {
    const auto moves = [this](const auto& named) {
      return MovesHistory(named.second);
    };
    return std::ranges::any_of(config.entities, moves) ||
           std::ranges::any_of(config.singletons, moves);
  }

  // A copy of a file has the same identity, but is another file.
  std::string DescribeStore() const {
    const std::string identity = journal_->Mark().identity;
    const std::optional<std::string> path = SqlitePath(url_);
    struct stat file;
    if (!path || stat(path->c_str(), &file) != 0) return identity;
    return absl::StrCat(identity, " in the SQLite file with inode ",
                        file.st_ino);
  }

  void BeginProof() {
    journal_->HoldClaims();
    shared_ = true;
    {
      const Lock lock(mutex_);
      proving_ = true;
    }
    woken_.notify_one();
  }

  absl::Status ShareLate() {
    if (shared_) return {};
    const absl::Status agreed = host_.cluster().Redeclare(
        {}, {{kJournalTerm, DescribeStore()}}, kClusterTimeout);
    if (agreed.ok()) BeginProof();
    return Blame({"journal", "url"}, agreed);
  }

  void Watch() {
    do {
      if (proving_) Prove();
      Remember();
      NoteLoss();
    } while (Rest());
  }

  // False once the node stops.
  bool Rest() {
    const Lock lock(mutex_);
    if (!stopping_) {
      woken_.wait_for(mutex_, proving_ ? kProofInterval : kSaveInterval);
    }
    return !stopping_;
  }

  void Prove() {
    const std::optional<absl::Status> verdict = proof_->Try();
    if (!verdict) return;
    proven_ = verdict->ok();
    Remember();
    journal_->ReleaseClaims(*verdict);
    proving_ = false;
    if (proven_) return;
    Log(LogLevel::kError, std::string(verdict->message()));
    host_.cluster().Down({host_.address()}, kClusterTimeout).IgnoreError();
  }

  // A store that was refused, or never used, must not bar the right one.
  void Remember() {
    const StoreMark mark = journal_->Mark();
    const bool in_use = shared_ ? proven_.load() : mark.commits > 0;
    if (data_dir_.empty() || !in_use ||
        (mark.identity == saved_.identity && mark.commits == saved_.commits)) {
      return;
    }
    const absl::Status saved = SaveMark(data_dir_, mark);
    if (saved.ok()) saved_ = mark;
    if (std::exchange(can_save_, saved.ok()) && !saved.ok()) {
      Log(LogLevel::kWarning, std::string(saved.message()));
    }
  }

  void NoteLoss() {
    const bool lost = absl::IsDataLoss(journal_->Health());
    if (!std::exchange(lost_, lost) && lost && !data_dir_.empty()) {
      Log(LogLevel::kError, HowToAccept(data_dir_));
    }
  }

  absl::Status Readiness() const {
    const absl::Status health = journal_->Health();
    if (!health.ok()) {
      return absl::UnavailableError(
          absl::StrCat("the journal does not work: ", health.message()));
    }
    if (shared_ && !proven_) {
      return absl::UnavailableError(
          "this node has not shown that it shares the members' journal");
    }
    return {};
  }

  void ReportUnclaimedTypes() const {
    journal_->Types().Then(
        [claimed = StoredTypes(host_.config()), log = host_.system().log()](
            const absl::StatusOr<std::vector<std::string>>& stored) {
          for (const std::string& type :
               stored.value_or(std::vector<std::string>())) {
            if (std::ranges::any_of(claimed, [&](const auto& named) {
                  return named.second == type;
                })) {
              continue;
            }
            log.Write(LogLevel::kWarning, "journal",
                      "it holds histories of the type " + Quote(type) +
                          ", which nothing here claims; if that was renamed, "
                          "give its old name as `stored_as`");
          }
        });
  }

  void Read(v1::ReadJournalRequest request,
            Extensions::Done<v1::ReadJournalResponse> done) {
    if (!journal_) {
      return done(absl::FailedPreconditionError("this node has no journal"));
    }
    {
      const Lock lock(mutex_);
      const auto stored = stored_types_.find(request.type());
      if (stored != stored_types_.end()) request.set_type(stored->second);
    }
    ReadJournal(*journal_, request, std::move(done));
  }

  NodeHost& host_;
  const JournalConfig& config_;
  const std::string data_dir_;
  const bool chosen_;  // Whether the configuration names a store.
  const std::string url_;
  std::optional<Journal> journal_;
  std::optional<SharingProof> proof_;
  bool started_ = false;

  // Whether the members must share it, and how far this node is with its proof.
  std::atomic<bool> shared_ = false;
  std::atomic<bool> proving_ = false;
  std::atomic<bool> proven_ = false;

  // For the watcher, while it runs.
  StoreMark saved_;
  bool can_save_ = true;
  bool lost_ = false;

  Mutex mutex_;
  std::condition_variable_any woken_;
  bool stopping_ ABSL_GUARDED_BY(mutex_) = false;
  std::map<std::string, std::string> stored_types_ ABSL_GUARDED_BY(mutex_);
  std::thread watcher_;
};

}  // namespace

std::unique_ptr<Part> MakeJournalPart(NodeHost& host) {
  return std::make_unique<JournalPart>(host);
}

}  // namespace troupe::node
