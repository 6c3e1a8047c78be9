// The actor that runs a stream's stages, and how it shares its thread.
#include <algorithm>
#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "troupe/core/check.h"
#include "troupe/streams/source.h"

namespace troupe::streams {
namespace internal {
namespace {

using std::chrono::microseconds;

// Batches are sized so that a pass over all the stages takes about this long.
// Slow elements then go one by one, and fast ones share the cost of a pass.
constexpr microseconds kPassTime(50);
// A stream gives up its thread after this much work. Passes count too, because
// virtual time stands still.
constexpr microseconds kSliceTime(200);
constexpr int kSlicePasses = 256;

struct Work {
  static constexpr bool kQuietDeadLetter = true;
};

struct ChildEnded {
  static constexpr bool kQuietDeadLetter = true;
};

// Sends the actor Work, but only when it sleeps.
class ActorSignal final : public Signal, public Runnable {
 public:
  // Pairs with the exchange in BeginPass: what was written before a Wake is
  // seen by the pass that follows it.
  void Wake() override {
    if (state_.exchange(State::kWoken) == State::kAsleep) Send();
  }

  void BeginPass() { state_.exchange(State::kAwake); }

  // False if it has been woken since BeginPass.
  bool Sleep() {
    State awake = State::kAwake;
    return state_.compare_exchange_strong(awake, State::kAsleep);
  }

  // Sends Work after others have had the thread. A message to itself would keep
  // the actor's turn going.
  void Yield(const ActorSystem& system) {
    Retain();
    system.Post(this);
  }

  void SetActor(AnyRef actor) {
    Lock lock(lock_);
    std::swap(actor_, actor);
  }

 private:
  enum class State { kAsleep, kAwake, kWoken };

  void Run() override {
    Send();
    Release();
  }

  void Send() {
    AnyRef actor;
    {
      Lock lock(lock_);
      actor = actor_;
    }
    Message work = Message::Of(Work{});
    work.MarkEssential();
    if (actor) actor.Deliver(std::move(work));
  }

  std::atomic<State> state_ = State::kWoken;
  SpinLock lock_;
  AnyRef actor_ ABSL_GUARDED_BY(lock_);
};

Message FailureOf(absl::Status status) {
  return Message::Of(Failure{std::move(status)});
}

}  // namespace

// What a stream's actor is given. It lives for as long as a reference to that.
struct Job {
  std::optional<Source<Message>> root;
  RunOptions options;
  const RefPtr<ActorSignal> signal = MakeRef<ActorSignal>();
  std::atomic<bool> cancelled = false;
  Message result;  // To be read once the actor has stopped.
};

namespace {

class StreamActor final : public Actor, private Runner {
 public:
  using Accepts = Messages<Work, ChildEnded>;

  static absl::StatusOr<AnyRef> Start(Spawner& parent,
                                      const std::shared_ptr<Job>& job) {
    Props props = Props::Of<StreamActor>(job);
    if (!job->options.dispatcher.empty())
      props = props.With({.dispatcher = job->options.dispatcher});
    return parent.TrySpawn(std::move(props), job->options.name);
  }

  explicit StreamActor(std::shared_ptr<Job> job)
      : job_(std::move(job)), signal_(*job_->signal) {}

  void On(const Work&) {
    Instant now = System().Now();
    while (root_) {
      signal_.BeginPass();
      if (job_->cancelled)
        return End(FailureOf(absl::CancelledError("the stream was cancelled")));
      root_->Request(1);
      if (!root_->empty()) return End(root_->Pop());
      if (root_->finished()) {
        const absl::Status& status = root_->ending().status;
        return End(FailureOf(status.ok() ? NoElements() : status));
      }
      const Instant start = std::exchange(now, System().Now());
      SizeBatch(now - start);
      if (SliceIsOver(now - start)) return signal_.Yield(System());
      if (!std::exchange(signal_.again, false) && signal_.Sleep()) return;
    }
  }

  void On(const ChildEnded&) {
    if (--forks_ == 0 && !root_) Stop();
  }

 private:
  void PreStart() override {
    // A parent's all-for-one restart cannot bring the stages back.
    if (!job_->root) return Stop();
    system = &System();
    signal_.SetActor(Self());
    root_.emplace(Context(this, &signal_, &job_->options.decide),
                  *std::exchange(job_->root, std::nullopt));
    On(Work{});
  }

  void PostStop() override {
    signal_.SetActor(AnyRef());
    signal_.CancelTimer();
    root_.reset();
  }

  void End(Message result) {
    job_->result = std::move(result);
    root_.reset();
    if (forks_ == 0) Stop();
  }

  void SizeBatch(Duration took) {
    const bool was_full = std::exchange(saturated, false);
    if (took > 2 * kPassTime) {
      batch = std::max<size_t>(1, batch * kPassTime / took);
    } else if (was_full && took < kPassTime) {
      batch = std::min(2 * batch, job_->options.max_batch);
    }
  }

  bool SliceIsOver(Duration took) {
    worked_ += took;
    if (worked_ < kSliceTime && ++passes_ < kSlicePasses) return false;
    worked_ = Duration::zero();
    passes_ = 0;
    return true;
  }

  Spawner& spawner() override { return *this; }
  std::string Path() const override { return Self().Path(); }

  Future<Done> Block(absl::AnyInvocable<absl::Status()> work) override {
    return RunBlocking(std::move(work));
  }

  void StartTask(Task<> task) override {
    SetReentrant(true);
    RunTask(std::move(task));
  }

  void Fork(Source<Done> root, const std::string& dispatcher) override {
    const auto job = std::make_shared<Job>();
    job->root = root.Map([](Done done) { return Message::Of(done); });
    job->options = {.dispatcher = dispatcher.empty() ? job_->options.dispatcher
                                                     : dispatcher,
                    .max_batch = job_->options.max_batch};
    const absl::StatusOr<AnyRef> child = Start(*this, job);
    if (!child.ok()) throw StreamError(child.status());
    ++forks_;
    WatchWith(*child, ChildEnded{});
  }

  const std::shared_ptr<Job> job_;
  ActorSignal& signal_;
  std::optional<Inlet<Message>> root_;
  int forks_ = 0;
  Duration worked_{};
  int passes_ = 0;
};

}  // namespace

// What the handles of a run share.
class Launch {
 public:
  ~Launch() {
    if (taken_ || failure_.ok() || absl::IsCancelled(failure_)) return;
    system_->log().Write(
        LogLevel::kWarning, path_,
        absl::StrCat("the stream failed, and nobody took its result: ",
                     failure_.ToString()));
  }

  static std::shared_ptr<Launch> Start(Spawner& parent,
                                       const Source<Message>& root,
                                       RunOptions options) {
    const auto launch = std::make_shared<Launch>();
    Job& job = *launch->job_;
    job.root = root;
    job.options = std::move(options);
    const absl::StatusOr<AnyRef> actor =
        job.options.max_batch > 0
            ? StreamActor::Start(parent, launch->job_)
            : absl::InvalidArgumentError("max_batch must be at least 1");
    if (!actor.ok()) {
      job.root.reset();
      launch->settler_->Deliver(FailureOf(actor.status()));
      return launch;
    }
    // The actor may be stopped before it is constructed, and then runs no hook.
    actor->WhenStopped(kForever).Then(
        [launch, actor = *actor](const absl::StatusOr<Done>&) {
          launch->Settle(actor);
        });
    return launch;
  }

  void Cancel() {
    job_->cancelled = true;
    job_->signal->Wake();
  }

  troupe::internal::AnyFuture TakeResult() {
    TROUPE_CHECK(!taken_.exchange(true) && "a result is taken only once");
    return std::move(result_);
  }

 private:
  void Settle(const AnyRef& actor) {
    job_->root.reset();
    Message result =
        job_->result
            ? std::move(job_->result)
            : FailureOf(absl::CancelledError("the stream's actor was stopped"));
    if (const Failure* failure = result.As<Failure>()) {
      failure_ = failure->status;
      system_ = actor.recipient()->System()->Share();
      path_ = actor.Path();
    }
    settler_->Deliver(std::move(result));
  }

  const std::shared_ptr<Job> job_ = std::make_shared<Job>();
  RefPtr<Recipient> settler_;
  troupe::internal::AnyFuture result_ =
      troupe::internal::MakePromise(&settler_);
  std::atomic<bool> taken_ = false;

  // For the log.
  absl::Status failure_;
  std::shared_ptr<ActorSystem> system_;
  std::string path_;
};

}  // namespace internal

Handle::Handle(Spawner& parent, const Source<Message>& root, RunOptions options)
    : launch_(internal::Launch::Start(parent, root, std::move(options))) {}

void Handle::Cancel() const { launch_->Cancel(); }

troupe::internal::AnyFuture Handle::TakeResult() const {
  return launch_->TakeResult();
}

}  // namespace troupe::streams
