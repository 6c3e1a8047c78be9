#include "remote/src/queue_poller.h"

#include <chrono>

namespace troupe::remote_internal {
namespace {

// Small frames that are read together are answered in one. With few to a poll,
// a request and reply workload stays in small frames, at a tenth of the rate.
constexpr int kMostEventsInPoll = 64;
// Only a frame that was being waited for is answered before the next is read.
// It counts as such if the queue was found empty this recently.
constexpr std::chrono::microseconds kLullLasts(100);

}  // namespace

bool QueuePoller::Poll() {
  const Instant now = std::chrono::steady_clock::now();
  StartLateRead(awaited_ || now - last_lull_ < kLullLasts);
  last_lull_ = Instant();
  bool any = false;
  for (int i = 0; i < kMostEventsInPoll && !late_read_; ++i) {
    QueueEvent event;
    if (awaited_) {
      event = *std::exchange(awaited_, std::nullopt);
    } else if (queue_.AsyncNext(&event.tag, &event.ok, Immediately()) !=
               grpc::CompletionQueue::GOT_EVENT) {
      last_lull_ = now;
      break;
    }
    any = any || !bell_.Owns(event.tag);
    event.Handle();
  }
  if (any && on_traffic_) on_traffic_();
  return any;
}

void QueuePoller::Wait() {
  StartLateRead(false);
  QueueEvent event;
  if (!awaited_ && queue_.Next(&event.tag, &event.ok)) awaited_ = event;
}

void QueuePoller::Drain() {
  StartLateRead(false);
  if (awaited_) awaited_->Handle();
  for (QueueEvent event; queue_.Next(&event.tag, &event.ok);) event.Handle();
}

void QueuePoller::ReadLater(std::function<void()> read) {
  if (!may_put_off_) return read();
  late_read_ = std::move(read);
}

void QueuePoller::StartLateRead(bool may_put_off_another) {
  may_put_off_ = may_put_off_another;
  if (late_read_) std::exchange(late_read_, nullptr)();
}

}  // namespace troupe::remote_internal
