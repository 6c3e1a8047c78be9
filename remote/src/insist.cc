#include "remote/src/insist.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "remote/src/endpoint.h"
#include "troupe/core/deadline.h"

namespace troupe::remote_internal {
namespace {

constexpr std::chrono::milliseconds kRetryDelay(250);
// An answer can be lost on a connection whose break does not fail the ask.
constexpr std::chrono::seconds kLongestAttempt(2);

struct Errand {
  std::shared_ptr<Endpoint> endpoint;
  AnyRef target;
  Message request;
  InsistHooks hooks;
  Instant deadline;
};

void Attempt(const std::shared_ptr<Errand>& errand) {
  if (errand->hooks.still_wanted && !errand->hooks.still_wanted()) return;
  Message request = errand->request.Copy();
  request.MarkEssential();
  const Duration timeout = std::min<Duration>(
      errand->deadline - errand->endpoint->system().Now(), kLongestAttempt);
  errand->target.Ask(std::move(request), timeout)
      .Then([errand](absl::StatusOr<Message> answer) {
        ActorSystem& system = errand->endpoint->system();
        const bool unreachable =
            (absl::IsUnavailable(answer.status()) ||
             absl::IsDeadlineExceeded(answer.status())) &&
            OutcomeOf(answer.status()) != Outcome::kAnswered;
        if (unreachable && system.Now() + kRetryDelay < errand->deadline &&
            !errand->endpoint->stopped()) {
          system.After(kRetryDelay, [errand] { Attempt(errand); });
        } else if (errand->hooks.done) {
          errand->hooks.done(std::move(answer));
        }
      });
}

}  // namespace

void Insist(Endpoint& endpoint, AnyRef target, Message request,
            InsistHooks hooks) {
  const Instant deadline =
      Deadline(endpoint.system().Now(), endpoint.options().watch_timeout);
  Attempt(std::make_shared<Errand>(Errand{endpoint.shared_from_this(),
                                          std::move(target), std::move(request),
                                          std::move(hooks), deadline}));
}

}  // namespace troupe::remote_internal
