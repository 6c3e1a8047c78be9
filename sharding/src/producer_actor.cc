#include "sharding/src/producer_actor.h"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "sharding/src/intake.h"
#include "sharding/src/type_context.h"
#include "troupe/core/host.h"
#include "troupe/core/internal/random.h"
#include "troupe/core/settled.h"

namespace troupe::sharding {
namespace {

constexpr char kIdKey[] = "id";
constexpr char kLastKey[] = "last";
constexpr char kMessageKind = 'm';
constexpr char kOriginKind = 'o';

constexpr size_t kBatchBytes = 256 << 10;
constexpr Duration kFirstRetry = std::chrono::milliseconds(20);
constexpr int kMostDoublings = 6;
constexpr int kWarnAfterAttempts = 5;

// Keys sort as their numbers do.
std::string MessageKey(uint64_t number) {
  return kMessageKind + absl::StrCat(absl::Dec(number, absl::kZeroPad20));
}

uint64_t NumberIn(const std::string& text) {
  uint64_t number;
  if (absl::SimpleAtoi(text, &number)) return number;
  throw std::runtime_error("a number in the producer's queue is damaged");
}

std::string NewId() {
  return absl::StrCat(absl::Hex(RandomId(), absl::kZeroPad16),
                      absl::Hex(RandomId() >> 32, absl::kZeroPad8));
}

size_t WeightOf(const v1::Enqueue& message) {
  return message.target().size() + message.payload().size();
}

}  // namespace

ProducerActor::ProducerActor(ProducerOptions options)
    : options_(std::move(options)) {}

void ProducerActor::PreStart() {
  StartDesk(System());
  durable() ? Open("queue/" + options_.queue) : OnOpened({});
}

void ProducerActor::OnOpened(Rows rows) {
  epoch_ = std::make_shared<bool>();
  unconfirmed_.clear();
  origins_.clear();
  bytes_ = 0;
  awaiting_room_ = 0;
  for (const auto& [target, lane] : std::exchange(lanes_, {})) {
    CancelTimer(target);
  }
  awaiting_confirmed_.clear();

  id_ = rows.contains(kIdKey) ? rows[kIdKey] : NewId();
  stored_ = last_ = rows.contains(kLastKey) ? NumberIn(rows[kLastKey]) : 0;
  for (const auto& [key, value] : rows) {
    if (key[0] == kOriginKind) {
      origins_[key.substr(1)] = NumberIn(value);
    } else if (key[0] == kMessageKind) {
      v1::Enqueue message;
      if (!message.ParseFromString(value)) {
        throw std::runtime_error(
            "a message in the producer's queue is damaged");
      }
      Keep(NumberIn(key.substr(1)), std::move(message));
    }
  }
  for (const auto& [target, lane] : lanes_) Pump(target);
}

std::optional<std::string> ProducerActor::SaveState() {
  // With a queue, this only has the next instance start at once.
  if (durable()) return "";
  v1::ProducerRows rows;
  const auto add = [&](std::string key, std::string value) {
    v1::ProducerRows::Row& row = *rows.add_rows();
    row.set_key(std::move(key));
    row.set_value(std::move(value));
  };
  add(kIdKey, id_);
  add(kLastKey, std::to_string(last_));
  for (const auto& [origin, number] : origins_) {
    add(kOriginKind + origin, std::to_string(number));
  }
  for (const auto& [number, message] : unconfirmed_) {
    add(MessageKey(number), message.SerializeAsString());
  }
  return rows.SerializeAsString();
}

void ProducerActor::RestoreState(std::string_view saved) {
  if (durable()) return;
  v1::ProducerRows carried;
  if (!carried.ParseFromArray(saved.data(), saved.size())) {
    throw std::runtime_error("the carried state cannot be parsed");
  }
  Rows rows;
  for (const auto& row : carried.rows()) rows[row.key()] = row.value();
  OnOpened(std::move(rows));
}

absl::Status ProducerActor::CheckRoomFor(const v1::Enqueue& message) const {
  if (unconfirmed_.size() < options_.max_messages &&
      bytes_ + WeightOf(message) <= options_.max_bytes) {
    return absl::OkStatus();
  }
  return absl::ResourceExhaustedError(
      absl::StrCat("the producer is full: it has ", unconfirmed_.size(),
                   " unconfirmed messages, of ", bytes_, " bytes"));
}

Task<absl::Status> ProducerActor::On(v1::Enqueue message) {
  if (!health().ok()) co_return health();
  const std::string target = message.target();
  const std::string origin = std::move(*message.mutable_origin());
  const uint64_t origin_number = message.origin_number();
  message.clear_origin();
  message.clear_origin_number();

  JournalTable::Changes changes;
  const auto reached = origins_.find(origin);
  if (reached == origins_.end() || origin_number > reached->second) {
    if (absl::Status room = CheckRoomFor(message); !room.ok()) co_return room;
    if (!origin.empty()) origins_[origin] = origin_number;
    ++last_;
    if (durable()) changes[MessageKey(last_)] = message.SerializeAsString();
    Keep(last_, std::move(message));
  }
  const uint64_t number = last_;
  if (durable()) {
    // A repeat writes too, so that it is not answered before the first is safe.
    if (!origin.empty()) {
      changes[kOriginKind + origin] = std::to_string(origins_[origin]);
    }
    changes[kLastKey] = std::to_string(number);
    if (stored_ == 0) changes[kIdKey] = id_;
    const absl::Status stored = co_await Store(std::move(changes));
    if (!stored.ok()) co_return stored;
  }
  stored_ = std::max(stored_, number);
  Pump(target);
  co_return absl::OkStatus();
}

void ProducerActor::Keep(uint64_t number, v1::Enqueue message) {
  bytes_ += WeightOf(message);
  lanes_[message.target()].numbers.push_back(number);
  unconfirmed_.emplace(number, std::move(message));
}

std::optional<Future<Done>> ProducerActor::RefuseToWait() {
  if (!health().ok()) return Settled<Done>(health());
  if (awaiting_room_ + awaiting_confirmed_.size() < options_.max_messages) {
    return std::nullopt;
  }
  return Settled<Done>(
      absl::ResourceExhaustedError("too many calls wait for this producer"));
}

Future<Done> ProducerActor::On(const v1::AwaitRoom& room) {
  const auto lane = lanes_.find(room.target());
  if (lane == lanes_.end() || lane->second.numbers.size() < options_.window) {
    return Settled<Done>(Done{});
  }
  if (auto refusal = RefuseToWait()) return *std::move(refusal);
  ++awaiting_room_;
  return lane->second.awaiting_room.emplace_back().GetFuture();
}

Future<Done> ProducerActor::On(const v1::AwaitConfirmed&) {
  if (health().ok() && unconfirmed_.empty()) return Settled<Done>(Done{});
  if (auto refusal = RefuseToWait()) return *std::move(refusal);
  return awaiting_confirmed_.emplace(last_, Promise<Done>())
      ->second.GetFuture();
}

void ProducerActor::On(const Resend& resend) {
  lanes_.at(resend.target).busy = false;
  Pump(resend.target);
}

absl::StatusOr<AnyRef> ProducerActor::Route(const std::string& target,
                                            v1::DeliveryBatch& batch) const {
  if (IsShardedPath(target)) return System().Resolve(target);
  const size_t path = target.find("/user/");
  batch.set_path(target.substr(std::min(path, target.size())));
  return System().Resolve(target.substr(0, path) + kDeskPath);
}

void ProducerActor::Pump(const std::string& target) {
  const auto found = lanes_.find(target);
  if (found == lanes_.end()) return;
  Lane& lane = found->second;
  if (lane.busy || lane.numbers.front() > stored_) return;
  lane.busy = true;

  v1::DeliveryBatch batch;
  // Two targets may lead to one consumer, and there is no order between them.
  batch.set_stream(absl::StrCat(id_, "-", absl::Hex(HashEntityId(target))));
  size_t bytes = 0;
  for (const uint64_t number : lane.numbers) {
    if (number > stored_ || bytes >= kBatchBytes ||
        std::cmp_equal(batch.items_size(), options_.window)) {
      break;
    }
    const v1::Enqueue& message = unconfirmed_.at(number);
    v1::DeliveryBatch::Item& item = *batch.add_items();
    item.set_number(number);
    item.set_type(message.type());
    item.set_payload(message.payload());
    bytes += message.payload().size();
  }

  const absl::StatusOr<AnyRef> receiver = Route(target, batch);
  auto answer = receiver.ok()
                    ? receiver->Ask<v1::DeliveryConfirmed>(
                          std::move(batch), options_.resend_after)
                    : Settled<v1::DeliveryConfirmed>(receiver.status());
  // Unlike a suspended handler, this does not hold up the producer's own move.
  answer.Then([this, self = Self(), target,
               epoch = std::weak_ptr(epoch_)](auto result) {
    Visit(self, [this, target, epoch, result = std::move(result)](Actor&) {
      if (!epoch.expired()) OnAnswer(target, result);
    });
  });
}

void ProducerActor::OnAnswer(
    const std::string& target,
    const absl::StatusOr<v1::DeliveryConfirmed>& answer) {
  Lane& lane = lanes_.at(target);
  if (answer.ok() && Discharge(lane, answer->through())) {
    lane.attempts = 0;
    lane.busy = false;
    if (lane.numbers.empty()) lanes_.erase(target);
    return Pump(target);
  }
  if (++lane.attempts == kWarnAfterAttempts) {
    Log(LogLevel::kWarning,
        absl::StrCat(lane.numbers.size(), " messages wait for ", target,
                     ", which has confirmed none in ", lane.attempts,
                     " attempts: ",
                     answer.ok() ? answer->obstacle()
                                 : std::string(answer.status().message())));
  }
  const Duration pause =
      kFirstRetry * (1 << std::min(lane.attempts - 1, kMostDoublings));
  StartTimer(target, Resend{target}, std::min(pause, options_.resend_after));
}

bool ProducerActor::Discharge(Lane& lane, uint64_t through) {
  if (lane.numbers.front() > through) return false;
  JournalTable::Changes erasures;
  while (!lane.numbers.empty() && lane.numbers.front() <= through) {
    const uint64_t number = lane.numbers.front();
    lane.numbers.pop_front();
    bytes_ -= WeightOf(unconfirmed_.extract(number).mapped());
    if (durable()) erasures[MessageKey(number)] = std::nullopt;
  }
  if (durable()) StoreUnawaited(std::move(erasures));

  if (lane.numbers.size() < options_.window) {
    awaiting_room_ -= lane.awaiting_room.size();
    for (auto& room : std::exchange(lane.awaiting_room, {})) room.Set(Done{});
  }
  while (!awaiting_confirmed_.empty() &&
         (unconfirmed_.empty() ||
          awaiting_confirmed_.begin()->first < unconfirmed_.begin()->first)) {
    awaiting_confirmed_.extract(awaiting_confirmed_.begin())
        .mapped()
        .Set(Done{});
  }
  return true;
}

}  // namespace troupe::sharding
