#include "troupe/core/survey.h"

#include <algorithm>
#include <utility>

#include "core/src/cell.h"

namespace troupe {
namespace {

using internal::Cell;

// How many children are read under one hold of their parent's lock.
constexpr size_t kChildrenAtOnce = 256;

std::pair<size_t, size_t> Weight(const ActorSummary& actor) {
  return {actor.total_mailbox, actor.total_actors};
}

void KeepBusiest(std::vector<ActorSummary>& actors, size_t limit) {
  std::ranges::sort(actors, [](const ActorSummary& a, const ActorSummary& b) {
    return Weight(a) != Weight(b) ? Weight(a) > Weight(b)
                                  : NameOf(a.actor) < NameOf(b.actor);
  });
  if (actors.size() > limit) actors.resize(limit);
}

// Collects the busiest of any number of actors.
class Leaders {
 public:
  explicit Leaders(size_t limit) : limit_(limit) {}

  void Offer(ActorSummary actor) {
    if (Weight(actor) <= bar_) return;
    actors_.push_back(std::move(actor));
    if (actors_.size() <= 2 * limit_) return;
    KeepBusiest(actors_, limit_);
    if (!actors_.empty()) bar_ = Weight(actors_.back());
  }

  std::vector<ActorSummary> Take() {
    KeepBusiest(actors_, limit_);
    return std::move(actors_);
  }

 private:
  const size_t limit_;
  std::vector<ActorSummary> actors_;
  std::pair<size_t, size_t> bar_;  // The weight that another must beat.
};

ActorSummary Summarize(AnyRef actor) {
  using State = ActorSummary::State;
  const Cell::Activity activity = Cell::Of(actor).activity();
  return {.actor = std::move(actor),
          .state = activity.down   ? State::kDown
                   : activity.busy ? State::kBusy
                                   : State::kIdle,
          .mailbox = activity.waiting,
          .total_mailbox = activity.waiting};
}

// An actor whose children are being visited.
struct Frame {
  // Empty after the last.
  AnyRef NextChild() {
    if (next == batch.size()) {
      batch = Cell::Of(summary.actor).ChildrenAfter(batch, kChildrenAtOnce);
      next = 0;
    }
    return batch.empty() ? AnyRef() : batch[next++];
  }

  ActorSummary summary;
  Leaders children;
  std::vector<AnyRef> batch;
  size_t next = 0;
};

}  // namespace

// With a stack of its own, since a tree can be of any depth.
ActorSurvey SurveyActors(const AnyRef& top, int levels, size_t limit) {
  Leaders deepest(limit);
  std::vector<Frame> stack;
  stack.push_back({Summarize(top), Leaders(limit)});
  while (true) {
    if (AnyRef child = stack.back().NextChild()) {
      stack.push_back({Summarize(std::move(child)), Leaders(limit)});
      continue;
    }
    ActorSummary done = std::move(stack.back().summary);
    done.busiest = stack.back().children.Take();
    stack.pop_back();
    if (done.mailbox > 0) {
      deepest.Offer({done.actor, done.state, done.mailbox, done.children, 1,
                     done.mailbox});
    }
    if (stack.empty()) return {std::move(done), deepest.Take()};
    Frame& parent = stack.back();
    ++parent.summary.children;
    parent.summary.total_actors += done.total_actors;
    parent.summary.total_mailbox += done.total_mailbox;
    if (std::ssize(stack) <= levels) parent.children.Offer(std::move(done));
  }
}

}  // namespace troupe
