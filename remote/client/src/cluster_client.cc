#include "troupe/remote/cluster_client.h"

#include <algorithm>
#include <condition_variable>
#include <optional>
#include <random>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "remote/client/src/session.h"
#include "troupe/core/internal/guest_poller.h"
#include "troupe/core/path.h"
#include "troupe/remote/address.h"
#include "troupe/remote/internal/client_channel.h"

namespace troupe {
namespace {

using client_internal::Session;
using client_internal::Target;
using std::chrono::milliseconds;
using State = Session::State;

constexpr Duration kTick = milliseconds(20);
// A contact that is silent for this long is still waited for, beside the next.
constexpr Duration kHeadStart = milliseconds(250);
constexpr Duration kConnectTimeout = std::chrono::seconds(5);
constexpr Duration kBetweenRounds = milliseconds(250);
// For the former node's answers, so that later messages do not overtake.
constexpr Duration kOrderWait = std::chrono::seconds(1);
constexpr Duration kClosingWait = std::chrono::seconds(5);

bool TakesCalls(const std::unique_ptr<Session>& session) {
  return session && (session->state() == State::kReady ||
                     session->state() == State::kUnready);
}

}  // namespace

// Keeps a session to a node that is ready, on a thread of its own.
class ClusterClient::Core {
 public:
  Core(ActorSystem& system, ClientOptions options)
      : backlog(std::make_shared<client_internal::Backlog>(system, options)),
        options_(std::move(options)),
        polling_(std::in_place, system, poller_),
        // So that clients spread over the contacts.
        next_contact_(std::random_device()()),
        thread_([this] { Run(); }) {}

  ~Core() {
    polling_->LeaveWorkers();
    backlog->Close();
    {
      Lock lock(mutex_);
      give_up_at_ = BootTime() + kClosingWait;
    }
    Notify();
    thread_.join();
    polling_.reset();
    queue_.Shutdown();
    poller_.Drain();
  }

  std::string node() {
    Lock lock(mutex_);
    return node_;
  }

  const std::shared_ptr<client_internal::Backlog> backlog;
  const std::shared_ptr<client_internal::Subscriptions> subscriptions =
      std::make_shared<client_internal::Subscriptions>(backlog);

 private:
  void Notify() {
    Lock lock(mutex_);
    notified_ = true;
    changed_.notify_one();
  }

  // Waits until `done` or `timeout`. False if the client is to stop now.
  bool Await(const std::function<bool()>& done, Duration timeout) {
    const Instant start = BootTime();
    while (true) {
      const bool sending = current_ && !current_->retired() &&
                           current_->state() == State::kReady;
      if (!sending)
        backlog->Expire(backlog->system().Now() + kTick, WhyNoNode());
      std::erase_if(retired_, [](const auto& old) {
        return old->state() == State::kEnded;
      });
      const bool finished = done() || BootTime() - start >= timeout;
      const bool idle = (!current_ || current_->state() == State::kEnded) &&
                        retired_.empty() && backlog->empty();
      Lock lock(mutex_);
      const bool closing = give_up_at_ != Instant::max();
      if (closing && (idle || BootTime() >= give_up_at_)) return false;
      if (finished) return true;
      if (!std::exchange(notified_, false))
        changed_.wait_for(mutex_,
                          sending && !closing ? std::chrono::hours(1) : kTick);
    }
  }

  std::string WhyNoNode() const {
    std::vector<std::string> causes;
    for (const auto& [contact, cause] : failures_) causes.push_back(cause);
    return causes.empty()
               ? "no contact has answered yet"
               : "no contact can be used: " + absl::StrJoin(causes, "; ");
  }

  void Run() {
    while (Await(
        [this] { return !current_ || current_->state() != State::kReady; },
        kForever)) {
      if (!TakesCalls(current_)) SetNode("");
      std::unique_ptr<Session> next = Seek();
      if (!(next ? SwitchTo(std::move(next))
                 : Await([] { return false; }, kBetweenRounds)))
        break;
    }
    current_.reset();
    retired_.clear();
    backlog->Expire(Instant::max(),
                    "the client has stopped, and " + WhyNoNode());
  }

  // One round of the contacts. Null if none is better than the present one.
  std::unique_ptr<Session> Seek() {
    std::vector<std::unique_ptr<Session>> tried;
    const auto any = [&](State state) {
      return std::ranges::find(tried, state, &Session::state) != tried.end();
    };
    for (size_t i = 0; i < options_.contacts.size() && !any(State::kReady);
         ++i) {
      const std::string& contact =
          options_.contacts[next_contact_++ % options_.contacts.size()];
      if (TakesCalls(current_) && contact == current_->address()) continue;
      auto channel = client_internal::ChannelTo(contact, options_.tls);
      if (!channel.ok()) {
        failures_[contact] = std::string(channel.status().message());
        continue;
      }
      tried.push_back(
          std::make_unique<Session>(contact, *std::move(channel), parts_));
      if (!Await(
              [&] {
                return any(State::kReady) ||
                       tried.back()->state() != State::kOpening;
              },
              kHeadStart))
        return nullptr;
    }
    if (!Await(
            [&] {
              return any(State::kReady) || !any(State::kOpening) ||
                     (!TakesCalls(current_) && any(State::kUnready));
            },
            kConnectTimeout))
      return nullptr;
    std::unique_ptr<Session> best;
    for (std::unique_ptr<Session>& session : tried) {
      const State state = session->state();
      failures_[session->address()] =
          state == State::kEnded
              ? session->cause()
              : session->address() + (state == State::kOpening
                                          ? ": no answer"
                                          : ": it is not ready");
      if (state == State::kReady ||
          (state == State::kUnready && !best && !TakesCalls(current_)))
        best = std::move(session);
    }
    return best;
  }

  bool SwitchTo(std::unique_ptr<Session> next) {
    if (current_) {
      current_->Retire();
      if (!Await([this] { return current_->state() == State::kEnded; },
                 kOrderWait) ||
          !Await([this] { return current_->Settle(); }, kForever)) {
        return false;
      }
      retired_.push_back(std::move(current_));
    }
    current_ = std::move(next);
    failures_.clear();
    SetNode(current_->address());
    subscriptions->Renew();
    current_->Use();
    return true;
  }

  void SetNode(const std::string& address) {
    Lock lock(mutex_);
    node_ = address;
  }

  const ClientOptions options_;
  const RefPtr<client_internal::ReplyQueue> replies_ =
      MakeRef<client_internal::ReplyQueue>(backlog->system());
  grpc::CompletionQueue queue_;
  remote_internal::QueuePoller poller_{queue_};
  std::optional<GuestPoller> polling_;
  const client_internal::SessionParts parts_ = {
      *backlog, *subscriptions, *replies_,
      queue_,   poller_,        [this] { Notify(); }};

  Mutex mutex_;
  std::condition_variable_any changed_;
  bool notified_ ABSL_GUARDED_BY(mutex_) = false;
  Instant give_up_at_ ABSL_GUARDED_BY(mutex_) = Instant::max();
  std::string node_ ABSL_GUARDED_BY(mutex_);

  // For the thread.
  size_t next_contact_;
  std::map<std::string, std::string> failures_;  // By contact.
  std::unique_ptr<Session> current_;
  std::vector<std::unique_ptr<Session>> retired_;

  std::thread thread_;
};

absl::StatusOr<ClusterClient> ClusterClient::Start(ActorSystem& system,
                                                   ClientOptions options) {
  if (options.contacts.empty())
    return absl::InvalidArgumentError("contacts: there are none");
  if (options.max_queued_bytes == 0)
    return absl::InvalidArgumentError("max_queued_bytes: must be more than 0");
  if (options.tell_timeout <= Duration::zero() ||
      options.tell_timeout > std::chrono::hours(24))
    return absl::InvalidArgumentError(
        "tell_timeout: must be more than 0 and at most 24h");
  for (std::string& contact : options.contacts) {
    const absl::StatusOr<HostPort> address = HostPort::Parse(contact);
    if (!address.ok())
      return absl::InvalidArgumentError(
          absl::StrCat("contacts: ", address.status().message()));
    contact = address->ToString();
  }
  // It reads the certificates, and does not yet connect.
  const auto channel =
      client_internal::ChannelTo(options.contacts[0], options.tls);
  if (!channel.ok()) return channel.status();
  return ClusterClient(std::make_shared<Core>(system, std::move(options)));
}

ClusterClient::~ClusterClient() = default;

AnyRef ClusterClient::At(std::string target) const {
  // The wire takes only UTF-8, and a path may spell any byte as an escape.
  const auto plain = [](char c) {
    return static_cast<unsigned char>(c) < 0x80;
  };
  if (!std::ranges::all_of(target, plain)) {
    for (const char c : std::exchange(target, ""))
      plain(c) ? target += c : target += PercentEncode({&c, 1});
  }
  return AnyRef(MakeRef<Target>(core_->backlog, std::move(target)));
}

AnyRef ClusterClient::Entity(std::string_view type, std::string_view id) const {
  return AnyRef(MakeRef<Target>(core_->backlog, type, id));
}

AnyRef ClusterClient::Topic(std::string_view topic) const {
  return At("/topic/" + PercentEncode(topic));
}

Future<Done> ClusterClient::Subscribe(std::string_view topic,
                                      const AnyRef& subscriber,
                                      ClientSubscription options) const {
  return core_->subscriptions->Add(topic, subscriber, std::move(options));
}

Future<Done> ClusterClient::Unsubscribe(std::string_view topic,
                                        const AnyRef& subscriber,
                                        std::string_view group) const {
  return core_->subscriptions->Remove(topic, subscriber, group);
}

std::string ClusterClient::node() const { return core_->node(); }

}  // namespace troupe
