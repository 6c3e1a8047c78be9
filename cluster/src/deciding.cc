// Membership's part as a proposer of views.
#include <memory>
#include <optional>
#include <utility>

#include "cluster/src/change.h"
#include "cluster/src/membership.h"
#include "cluster/src/planner.h"

namespace troupe::membership {

void Membership::Found() {
  std::optional<Proposer::Electorate> founders = seeds_.Founders();
  // A ballot is tied to the seeds that answered when it began.
  if (!founders || !proposer_.IsAmong(*founders)) proposer_.Abandon();
  if (founders) proposer_.Begin(*std::move(founders));
  if (proposer_.IsFreeToChoose()) {
    proposer_.Propose(Founding(context_.RandomId(), Profile(),
                               context_.config.options.min_members <= 1,
                               context_.view(), proposer_.FormerLineages()));
  }
  RunBallot();
}

// A new lineage, because the stopped voters may have chosen views that no
// survivor knows of. The survivors give up the old one when they hear of it.
void Membership::Refound() {
  Retire();
  Decide(Founding(context_.RandomId(), Profile(), context_.view().formed,
                  context_.view(), {}));
}

void Membership::Govern() {
  if (!grantor_.IsProposer() || !context_.Reached(cautious_until_)) {
    proposer_.Abandon();
  } else if (!proposer_.active() || proposer_.IsFreeToChoose()) {
    Plan plan =
        PlanNextView(context_, grantor_, context_.Reached(next_admission_));
    for (Plan::Refusal& refusal : plan.refusals) {
      Packet order = MakeOrder(Packet::Order::REFUSE, refusal.joiner);
      order.mutable_order()->set_reason(std::move(refusal.reason));
      links_.Send(refusal.joiner.node, std::move(order));
    }
    if (!plan.needed) {
      proposer_.Abandon();
    } else if (proposer_.IsFreeToChoose()) {
      proposer_.Propose(std::move(plan.change));
    } else {
      Proposer::Electorate voters{.quorum = context_.majority()};
      for (const Voter& voter : context_.view().voters) {
        voters.nodes.push_back(voter.node);
      }
      proposer_.Begin(std::move(voters));
    }
  }
  RunBallot();
}

void Membership::RunBallot() {
  acceptor_.Advance();
  if (const std::optional<v1::ViewChange> change = proposer_.Advance()) {
    Decide(*change);
  }
}

void Membership::Decide(const v1::ViewChange& change) {
  const std::shared_ptr<const View> previous = context_.durable.view;
  Install(gossip_.Learn(change));
  gossip_.Announce(*previous);
  if (change.has_founding()) seeds_.ContactNow();
  if (context_.view().voters.empty()) Retire();
  // Each view costs every member a write, so joiners go in growing batches.
  if (!change.admit().empty()) {
    next_admission_ =
        context_.now + static_cast<int>(context_.view().members.size()) * 1ms;
  }
}

}  // namespace troupe::membership
