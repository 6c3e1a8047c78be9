#include "node/src/observe/inspectors.h"

#include <algorithm>
#include <chrono>
#include <deque>
#include <map>
#include <utility>

#include "node/src/gateway/node_gateway.h"
#include "node/src/json.h"
#include "node/src/observe/stats.h"
#include "troupe/core/survey.h"
#include "troupe/v1/inspect.pb.h"

namespace troupe::node {
namespace {

using std::chrono::seconds;
using Letter = v1::ListDeadLettersResponse::Letter;

constexpr size_t kLongestText = 512;

double Seconds(Duration time) {
  return std::chrono::duration<double>(time).count();
}

std::string Excerpt(absl::string_view text) {
  if (text.size() <= kLongestText) return Printable(text);
  size_t end = kLongestText;
  // Not within a character.
  while (end > 0 && (text[end] & 0xc0) == 0x80) --end;
  return Printable(text.substr(0, end)) + "...";
}

// Subscribes to dead letters, and keeps notes of the last few. It is no actor,
// so that a flood of them neither queues up nor keeps the messages in memory.
class DeadLetterLog final : public Recipient {
 public:
  explicit DeadLetterLog(std::string node) : node_(std::move(node)) {}

  Receipt Deliver(Message event) override {
    const DeadLetter* letter = event.As<DeadLetter>();
    Note(letter != nullptr ? *letter : *event.As<UnhandledMessage>());
    return Receipt::Accepted();
  }
  std::string Path() const override { return "/system/dead-letter-log"; }
  ActorSystem* System() const override { return nullptr; }

  v1::ListDeadLettersResponse Newest(size_t limit) {
    v1::ListDeadLettersResponse response;
    Lock lock(mutex_);
    for (size_t i = 0; i < std::min(limit, notes_.size()); ++i)
      *response.add_letters() = notes_[i];
    return response;
  }

 private:
  static constexpr size_t kLargestShown = 16 << 10;

  static std::string PayloadOf(const Message& message) {
    const google::protobuf::Message* proto = message.proto();
    if (proto == nullptr || IsInternal(message.TypeName()) ||
        proto->ByteSizeLong() > kLargestShown) {
      return "";
    }
    return Excerpt(ToJson(*proto).value_or(""));
  }

  void Note(const DeadLetter& letter) {
    // Looking at a cluster that has lost a node should not fill this.
    if (letter.recipient.ends_with(std::string("/system/") + kInspector))
      return;
    const Message& message = *letter.message;
    const Duration now = std::chrono::system_clock::now().time_since_epoch();
    const seconds second = std::chrono::floor<seconds>(now);
    Lock lock(mutex_);
    if (&message.type() != last_type_ || letter.reason != last_reason_ ||
        letter.recipient != last_recipient_) {
      // More in one second would only push each other out.
      if (std::exchange(second_, second) != second) noted_ = 0;
      if (++noted_ > kDeadLettersKept) return;
      last_type_ = &message.type();
      last_reason_ = letter.reason;
      last_recipient_ = letter.recipient;
      if (notes_.size() == kDeadLettersKept) notes_.pop_back();
      Describe(letter, notes_.emplace_front());
    }
    Letter& note = notes_.front();
    note.set_count(note.count() + 1);
    note.mutable_time()->set_seconds(second.count());
    note.mutable_time()->set_nanos((now - second).count());
  }

  void Describe(const DeadLetter& letter, Letter& note) const {
    const Message& message = *letter.message;
    note.set_node(node_);
    note.set_recipient(Excerpt(letter.recipient));
    note.set_type(Excerpt(message.TypeName()));
    note.set_reason(std::string(NameOf(letter.reason)));
    note.set_cause(Excerpt(letter.cause));
    if (const AnyRef sender = message.sender())
      note.set_sender(Excerpt(sender.Path()));
    note.set_payload(PayloadOf(message));
  }

  const std::string node_;
  Mutex mutex_;
  std::deque<Letter> notes_ ABSL_GUARDED_BY(mutex_);  // Newest first.
  const MessageType* last_type_ ABSL_GUARDED_BY(mutex_) = nullptr;
  DeadLetterReason last_reason_ ABSL_GUARDED_BY(mutex_) = {};
  std::string last_recipient_ ABSL_GUARDED_BY(mutex_);
  seconds second_ ABSL_GUARDED_BY(mutex_) = {};
  size_t noted_ ABSL_GUARDED_BY(mutex_) = 0;  // In that second.
};

class Inspector : public Actor {
 public:
  struct Tick {};
  using Accepts =
      Messages<Tick, v1::GetStatsRequest, v1::ListDeadLettersRequest>;

  explicit Inspector(RefPtr<DeadLetterLog> log) : log_(std::move(log)) {
    On(Tick{});
    StartTimer("tick", Tick{}, seconds(1), Repeat::kFixedDelay);
  }

  void On(Tick) {
    history_.Record(System().metrics().Collect(), System().Now());
  }

  v1::GetStatsResponse On(const v1::GetStatsRequest& request) {
    v1::GetStatsResponse response;
    response.add_nodes()->set_uptime_seconds(Seconds(System().Now() - start_));
    for (const v1::Stats& second : history_.seconds()) {
      if (std::cmp_equal(response.history_size(), request.seconds())) break;
      *response.add_history() = second;
    }
    return response;
  }

  v1::ListDeadLettersResponse On(const v1::ListDeadLettersRequest& request) {
    return log_->Newest(request.limit());
  }

 private:
  const RefPtr<DeadLetterLog> log_;
  const Instant start_ = System().Now();
  StatsHistory history_;
};

class Surveyor : public Actor {
 public:
  using Accepts = Messages<v1::ListActorsRequest>;
  using Response = v1::ListActorsResponse;

  explicit Surveyor(std::string node) : node_(std::move(node)) {}

  Task<absl::StatusOr<Response>> On(const v1::ListActorsRequest& request) {
    const Instant now = System().Now();
    std::erase_if(recent_,
                  [&](const auto& entry) { return entry.second.until < now; });
    const std::string key = request.SerializeAsString();
    if (const auto found = recent_.find(key); found != recent_.end()) {
      Response response = found->second.response;
      response.set_age_seconds(Seconds(now - found->second.made));
      co_return response;
    }
    const absl::StatusOr<AnyRef> top = System().Resolve(request.path());
    if (!top.ok()) co_return top.status();
    if (top->recipient()->kind() != Recipient::Kind::kActor) {
      co_return Invalid(Quote(request.path()),
                        " is not the path of an actor on ", node_);
    }
    absl::StatusOr<Response> response =
        co_await RunBlocking([&] { return Survey(*top, request); });
    const Duration took = System().Now() - now;
    if (response.ok() && took > kWorthKeeping)
      recent_[key] = {*response, now, now + kRestFactor * took};
    co_return response;
  }

 private:
  static constexpr std::chrono::milliseconds kWorthKeeping{10};
  // So that a dashboard takes a twentieth of a core at most.
  static constexpr int kRestFactor = 20;
  static constexpr int kMostListed = 10'000;

  struct Recent {
    Response response;
    Instant made;
    Instant until;
  };

  static void Describe(const ActorSummary& actor, Response::Actor& row) {
    constexpr const char* kStates[] = {"idle", "busy", "down"};
    row.set_path(Printable(actor.actor.Path()));
    row.set_state(kStates[static_cast<int>(actor.state)]);
    row.set_mailbox(actor.mailbox);
    row.set_children(actor.children);
    row.set_total_actors(actor.total_actors);
    row.set_total_mailbox(actor.total_mailbox);
  }

  static void List(const ActorSummary& actor, int level, Response& response) {
    if (response.actors_size() == kMostListed) return;
    Response::Actor& row = *response.add_actors();
    Describe(actor, row);
    row.set_level(level);
    for (const ActorSummary& child : actor.busiest)
      List(child, level + 1, response);
  }

  Response Survey(const AnyRef& top,
                  const v1::ListActorsRequest& request) const {
    const ActorSurvey survey =
        SurveyActors(top, request.depth(), request.limit());
    Response response;
    response.set_node(node_);
    List(survey.top, 0, response);
    for (const ActorSummary& actor : survey.deepest)
      Describe(actor, *response.add_deepest());
    return response;
  }

  const std::string node_;
  std::map<std::string, Recent> recent_;  // By request.
};

}  // namespace

absl::Status SpawnInspectors(ActorSystem& system, const std::string& address) {
  const auto log = MakeRef<DeadLetterLog>(address);
  system.events().Subscribe<DeadLetter>(AnyRef(log));
  system.events().Subscribe<UnhandledMessage>(AnyRef(log));
  absl::Status status =
      system.SpawnSystem(Props::Of<Inspector>(log), kInspector).status();
  status.Update(
      system.SpawnSystem(Props::Of<Surveyor>(address), kSurveyor).status());
  return status;
}

}  // namespace troupe::node
