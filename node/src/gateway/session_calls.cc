#include "node/src/gateway/session_calls.h"

#include <algorithm>
#include <chrono>
#include <string>

#include "google/protobuf/util/time_util.h"
#include "node/src/text.h"
#include "troupe/core/path.h"
#include "troupe/remote/internal/columns.h"

namespace troupe::node {
namespace {

using client_internal::AllBelow;
using client_internal::Total;

constexpr int kMostCalls = SessionCalls::kMostCalls;
// Forms, columns that are not packed, and a few more.
constexpr int kMostFields = 5 * kMostCalls;
constexpr size_t kLongestName = 16 << 10;
// In a batch, since each takes a search.
constexpr int kMostSuggestions = 8;
// Of a name that every call of a form would otherwise copy.
constexpr size_t kShownBytes = 1024;

absl::Status Check(const v1::Calls& calls, size_t data_bytes) {
  const int count = calls.form_indexes_size();
  if (std::max(count, calls.forms_size()) > kMostCalls)
    return Invalid("a batch has at most ", kMostCalls, " calls and forms");
  if (calls.id_sizes_size() != count || calls.message_sizes_size() != count)
    return Invalid("a batch's columns differ in length");
  if (!AllBelow(calls.form_indexes(), calls.forms_size()))
    return Invalid("a call names a form that its batch lacks");
  if (Total(calls.id_sizes()) + Total(calls.message_sizes()) != data_bytes)
    return Invalid("a batch's sizes do not add up to its data");
  return {};
}

std::string TargetOf(const v1::Calls::Form& form, std::string_view id) {
  if (!form.has_entity_type()) return form.target().substr(0, kShownBytes);
  return absl::StrCat("/entity/",
                      PercentEncode(form.entity_type().substr(0, kShownBytes)),
                      "/", PercentEncode(id));
}

}  // namespace

absl::Status SessionCalls::Begin(const remote_internal::ReceivedBytes& batch) {
  v1::Calls calls;
  std::optional<remote_internal::PieceReader> data =
      remote_internal::PieceReader(batch.pieces())
          .ParseExcept(v1::Calls::kDataFieldNumber, kMostFields, calls);
  if (!batch.ok() || !data) {
    return Invalid("a batch is not a valid troupe.v1.Calls of at most ",
                   kMostCalls, " calls, with its text in UTF-8");
  }
  if (absl::Status sound = Check(calls, data->left()); !sound.ok())
    return sound;
  unknown_types_ = 0;
  start_ = std::chrono::steady_clock::now();
  for (const v1::Calls::Form& form : calls.forms()) {
    plans_.push_back(
        {.form = &form,
         .trace = TraceContext::Parse(form.traceparent(), form.tracestate())});
  }
  for (const uint32_t index : calls.form_indexes()) ++plans_[index].calls_left;
  outlet_->Expect(calls.form_indexes_size());
  std::string scratch;
  for (int i = 0; i < calls.form_indexes_size(); ++i) {
    const std::string_view id = data->Take(calls.id_sizes(i), scratch);
    Binary binary = {*data, calls.message_sizes(i)};
    data->Skip(binary.bytes);
    Plan& plan = plans_[calls.form_indexes(i)];
    ++last_;
    BeginCall(plan, id, binary);
    --plan.calls_left;
    if (plan.asks && (plan.calls_left == 0 || plan.asks->full()))
      std::exchange(plan.asks, {})->Seal();
  }
  plans_.clear();
  outlet_->Begun(last_, std::exchange(told_, 0));
  return {};
}

Duration SessionCalls::TakePause() {
  return pause_ < std::chrono::milliseconds(1) ? Duration::zero()
                                               : std::exchange(pause_, {});
}

void SessionCalls::BeginCall(Plan& plan, std::string_view id, Binary& binary) {
  const v1::SubscribeRequest& subscription = plan.form->subscription();
  switch (plan.form->kind()) {
    case v1::Calls::ASK:
    case v1::Calls::TELL:
      return Send(plan, id, binary);
    case v1::Calls::SUBSCRIBE:
      if (const absl::Status open = gateway_.Openness(); !open.ok())
        return outlet_->Fail(last_, open);
      return AnswerWhen(outlet_->Subscribe(subscription));
    case v1::Calls::UNSUBSCRIBE:
      return AnswerWhen(outlet_->Unsubscribe(subscription.subscription()));
    default:
      return outlet_->Fail(
          last_, NotDelivered(absl::StatusCode::kUnimplemented,
                              "this node does not know that kind of call"));
  }
}

void SessionCalls::Send(Plan& plan, std::string_view id, Binary& binary) {
  const v1::Calls::Form& form = *plan.form;
  const SendMeter::Verb verb =
      form.kind() == v1::Calls::ASK ? SendMeter::kAsk : SendMeter::kTell;
  std::optional<TraceContext> trace = plan.trace;
  std::unique_ptr<Span> span = gateway_.meter().StartSpan(
      verb, trace, [&] { return TargetOf(form, id); }, form.type());
  const absl::Status admitted = gateway_.Enter();
  absl::StatusOr<Parcel> parcel =
      admitted.ok() ? Unpack(plan, id, binary) : admitted;
  if (parcel.ok() && (trace || !form.idempotency_key().empty()))
    parcel->message.set_context({std::move(trace), form.idempotency_key()});
  if (parcel.ok() && verb == SendMeter::kAsk) {
    if (!plan.asks) {
      plan.asks = MakeRef<AskGroup>(gateway_, outlet_, *plan.type, plan.timeout,
                                    plan.calls_left);
    }
    return plan.asks->Ask(last_, *std::move(parcel), std::move(span));
  }
  const absl::Status status =
      parcel.ok() ? TellParcel(*std::move(parcel), pause_)
                  : WithOutcome(parcel.status(), Outcome::kNotDelivered);
  gateway_.meter().End(verb, start_, std::move(span), status);
  status.ok() ? void(++told_) : outlet_->Fail(last_, status);
  if (admitted.ok()) gateway_.Exit();
}

absl::Status SessionCalls::LookUp(Plan& plan) {
  const v1::Calls::Form& form = *plan.form;
  if (std::max({form.target().size(), form.entity_type().size(),
                form.type().size()}) > kLongestName)
    return Invalid("a target or a type has at most ", kLongestName, " bytes");
  const absl::StatusOr<Duration> timeout =
      form.timeout_ms() == 0
          ? gateway_.config().gateway.ask_timeout
          : ReadTimeout(
                google::protobuf::util::TimeUtil::MillisecondsToDuration(
                    form.timeout_ms()));
  if (!timeout.ok()) return timeout.status();
  plan.timeout = *timeout;
  if (absl::Status fits = CheckKey(form.idempotency_key()); !fits.ok())
    return fits;
  const absl::StatusOr<const MessageType*> type =
      FindPublicType(form.type(), unknown_types_ < kMostSuggestions);
  if (!type.ok()) {
    ++unknown_types_;
    return type.status();
  }
  plan.type = *type;
  if (form.has_entity_type()) {
    absl::StatusOr<AnyEntities> entities =
        gateway_.EntitiesOf(form.entity_type());
    if (entities.ok()) plan.entities = *entities;
    return entities.status();
  }
  const absl::StatusOr<AnyRef> target = gateway_.Resolve(form.target());
  if (target.ok()) plan.target = *target;
  return target.status();
}

absl::StatusOr<Parcel> SessionCalls::Unpack(Plan& plan, std::string_view id,
                                            Binary& binary) {
  if (!plan.found) {
    // Each call of the form copies an error, so it is cut to what they show.
    const absl::Status found = LookUp(plan);
    plan.found.emplace(found.code(), found.message().substr(0, kShownBytes));
  }
  if (!plan.found->ok()) return *plan.found;
  if (!plan.entities && !id.empty())
    return Invalid("a call has an id, but its form has no entity_type");
  Parcel parcel = {plan.entities ? plan.entities->Get(id) : plan.target,
                   Message::New(*plan.type)};
  // An entity never finishes, unless it cannot exist.
  if (plan.entities && parcel.target.recipient()->Finished()) {
    if (absl::Status valid = CheckEntityId(id); !valid.ok()) return valid;
  }
  if (!binary.data.Parse(binary.bytes, *parcel.message.proto()))
    return Invalid("the bytes are not a valid ", plan.form->type());
  return parcel;
}

void SessionCalls::AnswerWhen(Future<Done> done) {
  outlet_->BeginChange();
  done.Then([outlet = outlet_, call = last_](const absl::StatusOr<Done>& end) {
    outlet->EndChange();
    end.ok() ? outlet->Reply(call, Gateway::Empty::default_instance())
             : outlet->Fail(call, end.status());
  });
}

}  // namespace troupe::node
