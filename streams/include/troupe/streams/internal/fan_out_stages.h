// Stages with several outputs, each of which is a Channel.
#ifndef TROUPE_STREAMS_INTERNAL_FAN_OUT_STAGES_H_
#define TROUPE_STREAMS_INTERNAL_FAN_OUT_STAGES_H_

#include <algorithm>
#include <cstddef>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <type_traits>
#include <unordered_map>
#include <utility>
#include <vector>

#include "troupe/streams/internal/channel.h"
#include "troupe/streams/internal/source_stages.h"

namespace troupe::streams::internal {

// Where consumers sign up with one producer. Thread-safe.
class Roster {
 public:
  using Channels = std::vector<std::shared_ptr<AnyChannel>>;

  // The producer starts once `quorum` consumers have joined.
  explicit Roster(size_t quorum) : awaited_(quorum) {}

  // After the producer's end, it closes the channel in the same way.
  void Join(std::shared_ptr<AnyChannel> channel);
  // No more will join, so the producer ends once all have cancelled.
  void Seal();
  // How the producer's input has ended, if it has.
  std::optional<Ending> ending();

  // For the producer. Attach throws if there has been one.
  void Attach(Waker producer);
  // Moves the newcomers to `joined`, and says whether more may come.
  bool Admit(Channels& joined);
  void End(const Ending& ending);
  // For a producer that is destroyed.
  void Abandon();

 private:
  Mutex mutex_;
  size_t awaited_ ABSL_GUARDED_BY(mutex_);
  Channels newcomers_ ABSL_GUARDED_BY(mutex_);
  std::optional<Waker> producer_ ABSL_GUARDED_BY(mutex_);
  bool sealed_ ABSL_GUARDED_BY(mutex_) = false;
  bool abandoned_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Ending> ending_ ABSL_GUARDED_BY(mutex_);
};

template <class T>
class JoinStage final : public ReadStage<T> {
 public:
  JoinStage(const Context& context, const std::shared_ptr<Roster>& roster,
            Window window)
      : ReadStage<T>(context, std::make_shared<Channel<T>>(window, Waker())) {
    roster->Join(this->channel_);
  }
};

template <class T>
struct Branch {
  Writer<T> channel;
  size_t room = 0;
  bool cancelled = false;
};

// A policy says how many elements the branches can take, and deals them out.
// One that `kChooses` does so by index, and runs a user's function.
template <class T>
class Broadcasting {
 public:
  static constexpr bool kChooses = false;
  static Window window() { return Window::Adaptive(); }

  size_t Room(const std::vector<Branch<T>>& branches) const {
    size_t room = branches.empty() ? 0 : kUnlimited;
    for (const Branch<T>& branch : branches) room = std::min(room, branch.room);
    return room;
  }

  void Deal(Inlet<T>& in, std::vector<Branch<T>>& branches) {
    if (in.MoveTo(originals_, Room(branches)) == 0) return;
    for (size_t i = 1; i < branches.size(); ++i) {
      for (size_t n = 0; n < originals_.size(); ++n)
        copies_.Push(originals_[n]);
      branches[i].channel->Write(copies_, kUnlimited);
    }
    branches[0].channel->Write(originals_, kUnlimited);
  }

 private:
  Fifo<T> originals_;
  Fifo<T> copies_;
};

template <class T>
class Balancing {
 public:
  static constexpr bool kChooses = false;
  static Window window() { return Window::OnDemand(); }

  size_t Room(const std::vector<Branch<T>>& branches) const {
    size_t room = 0;
    for (const Branch<T>& branch : branches) room += branch.room;
    return room;
  }

  // Those that are waiting take turns, and get equal shares.
  void Deal(Inlet<T>& in, std::vector<Branch<T>>& branches) {
    size_t waiting = 0;
    for (const Branch<T>& branch : branches) waiting += branch.room > 0;
    while (waiting > 0 && !in.empty()) {
      Branch<T>& branch = branches[turn_++ % branches.size()];
      if (branch.room == 0) continue;
      const size_t share = (in.size() + waiting - 1) / waiting;
      branch.channel->Write(in, std::min(share, std::exchange(branch.room, 0)));
      --waiting;
    }
  }

 private:
  size_t turn_ = 0;
};

absl::Status NoSuchPartition(size_t index, size_t count);

template <class T, class F>
class Partitioning {
 public:
  static constexpr bool kChooses = true;
  static Window window() { return Window::Adaptive(); }

  explicit Partitioning(const F& choose) : choose_(choose) {}

  size_t Room(const std::vector<Branch<T>>& branches) const {
    size_t room = 0;
    for (const Branch<T>& branch : branches) room = std::max(room, branch.room);
    return room;
  }

  void Deal(Inlet<T>& in, std::vector<Branch<T>>& branches) {
    while (!in.empty()) {
      if (!chosen_) Choose(in, branches.size());
      if (!branches[*chosen_].channel->WriteOne(in)) return;
      chosen_.reset();
    }
  }

 private:
  void Choose(Inlet<T>& in, size_t count) try {
    const auto index = static_cast<size_t>(choose_(in.front()));
    if (index >= count) throw StreamError(NoSuchPartition(index, count));
    chosen_ = index;
  } catch (...) {
    in.Pop();
    throw;
  }

  F choose_;
  std::optional<size_t> chosen_;  // For the element that waits.
};

// Feeds the consumers on a roster. It emits Done when its input completes, or
// when all have cancelled and no more can come.
template <class T, template <class...> class Policy, class... Args>
class SplitStage final : public Stage<Done> {
 public:
  SplitStage(const Context& context, const Source<T>& source,
             std::shared_ptr<Roster> roster, const Args&... args)
      : context_(context),
        roster_(std::move(roster)),
        policy_(args...),
        in_(context, source) {
    roster_->Attach(context.waker());
  }
  ~SplitStage() override { roster_->Abandon(); }

  void Pull(Outlet<Done>& out) override {
    if (Muster()) {
      const size_t room = policy_.Room(branches_);
      // Branches that are new or have just been served have had no chance to
      // ask, and must not look slow.
      if (std::exchange(served_, false) && room == 0)
        return context_.PullAgain();
      in_.Request(room);
      const size_t before = in_.size();
      policy_.Deal(in_, branches_);
      served_ = in_.size() < before;
      if (!in_.finished()) return;
      roster_->End(in_.ending());
      for (Branch<T>& branch : branches_) branch.channel->Close(in_.ending());
      if (!in_.ending().status.ok()) return in_.PassEnding(out);
    }
    out.Push(Done{});
    out.Complete();
  }

  bool CanResume() const override { return Policy<T, Args...>::kChooses; }

 private:
  // Brings `branches_` up to date, and says whether to go on.
  bool Muster() {
    Roster::Channels joined;
    bool goes_on = roster_->Admit(joined);
    for (const std::shared_ptr<AnyChannel>& channel : joined) {
      channel->SetWriter(context_.waker());
      branches_.push_back(
          {Writer<T>(std::static_pointer_cast<Channel<T>>(channel))});
    }
    for (Branch<T>& branch : branches_) {
      const std::optional<size_t> room = branch.channel->Room();
      branch.room = room.value_or(0);
      branch.cancelled = !room;
      goes_on |= !branch.cancelled;
    }
    if (!Policy<T, Args...>::kChooses) {
      std::erase_if(branches_,
                    [](const Branch<T>& branch) { return branch.cancelled; });
    }
    return goes_on;
  }

  const Context context_;
  const std::shared_ptr<Roster> roster_;
  Policy<T, Args...> policy_;
  std::vector<Branch<T>> branches_;
  bool served_ = true;
  Inlet<T> in_;
};

// Runs a producer beside the source that its branches are joined in.
template <class T>
class DiamondStage final : public Stage<T> {
 public:
  DiamondStage(const Context& context, const Source<Done>& producer,
               const Source<T>& joined, std::shared_ptr<Roster> roster)
      : roster_(std::move(roster)),
        producer_(context, producer),
        joined_(context, joined) {}

  void Pull(Outlet<T>& out) override {
    producer_.Request(1);
    // Its input's failure goes by the branches, and its own comes here.
    if (producer_.finished() && !roster_->ending()) producer_.PassEnding(out);
    joined_.PassElements(out);
    joined_.PassEnding(out);
  }

 private:
  const std::shared_ptr<Roster> roster_;
  Inlet<Done> producer_;
  Inlet<T> joined_;
};

// Splits `in` among the consumers on `roster`, which `joined` reads.
template <template <class...> class Policy, class T, class Out, class... Args>
Source<Out> Rejoin(const Source<T>& in, const std::shared_ptr<Roster>& roster,
                   const Source<Out>& joined, const Args&... args) {
  return MakeSource<DiamondStage<Out>>(
      MakeSource<SplitStage<T, Policy, Args...>>(in, roster, args...), joined,
      roster);
}

// Splits `in` into `count` branches for each run, and runs
// `join(branches, roster)`.
template <template <class...> class Policy, class T, class Join, class... Args>
auto Fan(const Source<T>& in, size_t count, Join join, Args... args) {
  return Deferred([=](const Context&) mutable {
    Require(count > 0, "there must be at least one branch");
    const auto roster = std::make_shared<Roster>(0);
    std::vector<Source<T>> branches;
    while (branches.size() < count) {
      auto channel =
          std::make_shared<Channel<T>>(Policy<T, Args...>::window(), Waker());
      roster->Join(channel);
      branches.push_back(SourceOf(std::move(channel)));
    }
    roster->Seal();
    return Rejoin<Policy>(in, roster, join(std::move(branches), roster),
                          args...);
  });
}

// The same with `join(branches)`.
template <template <class...> class Policy, class T, class Join, class... Args>
auto Diamond(const Source<T>& in, size_t count, Join join, Args... args) {
  return Fan<Policy>(
      in, count,
      [join](std::vector<Source<T>> branches,
             const std::shared_ptr<Roster>&) mutable {
        return join(std::move(branches));
      },
      std::move(args)...);
}

// What the sinks on the branches of one run share, all in one actor.
struct SinkGroup {
  std::shared_ptr<Roster> roster;
  size_t running = 0;
  absl::Status held;  // The input's failure, once a sink has ended with it.
};

// Gives one sink's result. The input's failure is left for the last sink to
// give, so that the slower ones still get what came before it.
template <class R>
class SinkResultStage final : public Stage<R> {
 public:
  SinkResultStage(const Context& context, const Source<R>& result,
                  std::shared_ptr<SinkGroup> group)
      : group_(std::move(group)), in_(context, result) {}

  void Pull(Outlet<R>& out) override {
    if (holding_) return;
    in_.Request(out.demand());
    if (in_.empty() && !in_.finished()) return;
    holding_ = in_.empty() && IsInputsFailure(in_.ending());
    if (holding_) {
      group_->held = in_.ending().status;
    } else if (in_.empty() && !in_.ending().status.ok()) {
      return in_.PassEnding(out);
    }
    if (--group_->running == 0 && !group_->held.ok())
      return out.Fail(group_->held);
    if (holding_) return;
    in_.MoveTo(out, 1);
    out.Complete();
  }

 private:
  bool IsInputsFailure(const Ending& ending) const {
    const std::optional<Ending> input = group_->roster->ending();
    return input && !input->abrupt && !ending.status.ok() &&
           input->status == ending.status;
  }

  const std::shared_ptr<SinkGroup> group_;
  bool holding_ = false;
  Inlet<R> in_;
};

absl::Status TooManyGroups(size_t limit);

// Emits `process(key, elements)` for each new key, and feeds those elements.
template <class T, class Key, class Out, class KeyOf, class F>
class GroupByStage final : public Stage<Source<Out>> {
 public:
  GroupByStage(const Context& context, const Source<T>& source, size_t limit,
               const KeyOf& key_of, const F& process)
      : context_(context),
        limit_(limit),
        key_of_(key_of),
        process_(process),
        in_(context, source) {}

  void Pull(Outlet<Source<Out>>& out) override {
    in_.Request(waiting_ != nullptr ? 0 : out.demand());
    while (!in_.empty()) {
      if (waiting_ == nullptr) waiting_ = Find(out);
      if (waiting_ == nullptr || !(*waiting_)->WriteOne(in_)) return;
      waiting_ = nullptr;
    }
    if (!in_.finished()) return;
    for (auto& group : groups_) group.second->Close(in_.ending());
    in_.PassEnding(out);
  }

  bool CanResume() const override { return true; }

 private:
  using Groups =
      std::conditional_t<std::is_default_constructible_v<std::hash<Key>>,
                         std::unordered_map<Key, Writer<T>>,
                         std::map<Key, Writer<T>>>;

  const Writer<T>* Find(Outlet<Source<Out>>& out) try {
    Key key = std::invoke(key_of_, in_.front());
    const auto found = groups_.find(key);
    if (found != groups_.end()) return &found->second;
    if (groups_.size() >= limit_) {
      out.Fail(TooManyGroups(limit_));
      return nullptr;
    }
    auto channel =
        std::make_shared<Channel<T>>(Window::Adaptive(), context_.waker());
    out.Push(process_(std::as_const(key), SourceOf(channel)));
    return &groups_.try_emplace(std::move(key), std::move(channel))
                .first->second;
  } catch (...) {
    in_.Pop();
    throw;
  }

  const Context context_;
  const size_t limit_;
  KeyOf key_of_;
  F process_;
  Groups groups_;
  const Writer<T>* waiting_ = nullptr;  // The group of the element that waits.
  Inlet<T> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_FAN_OUT_STAGES_H_
