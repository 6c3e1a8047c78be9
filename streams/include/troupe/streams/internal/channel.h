// Carries elements from one stage to another that it does not pull directly:
// in another actor, or on another branch.
#ifndef TROUPE_STREAMS_INTERNAL_CHANNEL_H_
#define TROUPE_STREAMS_INTERNAL_CHANNEL_H_

#include <algorithm>
#include <cstddef>
#include <memory>
#include <optional>
#include <utility>

#include "troupe/core/mutex.h"
#include "troupe/streams/stage.h"

namespace troupe::streams::internal {

// How many elements a channel takes in before its reader has asked for them.
struct Window {
  // 4 at first, then 16 or twice the reader's demand.
  static Window Adaptive() { return {4, 16, kUnlimited, true}; }
  // As AsyncOptions::buffer.
  static Window Of(size_t buffer) {
    return buffer > 0 ? Window{buffer, buffer, buffer, false} : Adaptive();
  }
  // Only as many as the reader is waiting for.
  static Window OnDemand(size_t most = kUnlimited) {
    return {0, 0, most, false};
  }

  size_t size;
  size_t least;
  size_t most;
  bool reads_ahead;
};

// The ending that a reader sees when its producer was destroyed.
Ending Abandoned();

// Has one writer and one reader, on any threads.
class AnyChannel {
 public:
  AnyChannel(Window window, Waker writer)
      : window_(window), writer_(std::move(writer)) {}

  // For the writer. Empty once the reader has cancelled.
  std::optional<size_t> Room();
  void SetWriter(Waker writer);
  // Only the first call counts.
  void Close(Ending ending);

  // For the reader. Attach throws if there has been one.
  void Attach(Waker reader);
  void Cancel();
  void CancelUnlessAttached();

 protected:
  size_t RoomLocked() const ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_) {
    return window_.size > size_ ? window_.size - size_ : 0;
  }
  void NoteWrite(size_t count) ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);
  // Gives the ending, once the reader is to see it.
  const Ending* NoteRead(size_t demand, size_t count)
      ABSL_EXCLUSIVE_LOCKS_REQUIRED(mutex_);

  Mutex mutex_;
  bool cancelled_ ABSL_GUARDED_BY(mutex_) = false;

 private:
  Window window_ ABSL_GUARDED_BY(mutex_);
  size_t size_ ABSL_GUARDED_BY(mutex_) = 0;
  Waker writer_ ABSL_GUARDED_BY(mutex_);
  Waker reader_ ABSL_GUARDED_BY(mutex_);
  bool attached_ ABSL_GUARDED_BY(mutex_) = false;
  std::optional<Ending> ending_ ABSL_GUARDED_BY(mutex_);
};

template <class T>
class Channel : public AnyChannel {
 public:
  using AnyChannel::AnyChannel;

  // Takes up to `most` from a Fifo or an Inlet, whatever the room.
  template <class Elements>
  void Write(Elements& elements, size_t most) {
    const size_t count = std::min(most, elements.size());
    if (count == 0) return;
    Lock lock(mutex_);
    elements.MoveTo(held_, count);
    NoteWrite(count);
  }

  // Takes one element, or says that there is no room. After a cancellation it
  // drops the element.
  bool WriteOne(Inlet<T>& in) {
    {
      Lock lock(mutex_);
      if (!cancelled_) {
        if (RoomLocked() == 0) return false;
        held_.Push(in.Pop());
        NoteWrite(1);
        return true;
      }
    }
    in.Pop();
    return true;
  }

  void Read(Outlet<T>& out) {
    const size_t demand = out.demand();
    Lock lock(mutex_);
    const size_t count = std::min(demand, held_.size());
    if (count > 0) held_.MoveTo(out, count);
    if (const Ending* ending = NoteRead(demand, count)) out.End(*ending);
  }

 private:
  Fifo<T> held_ ABSL_GUARDED_BY(mutex_);
};

// The writing end. If it goes before it has closed the channel, that fails.
template <class T>
class Writer {
 public:
  explicit Writer(std::shared_ptr<Channel<T>> channel)
      : channel_(std::move(channel)) {}
  Writer(Writer&&) noexcept = default;
  Writer& operator=(Writer other) noexcept {
    std::swap(channel_, other.channel_);
    return *this;
  }
  ~Writer() {
    if (channel_) channel_->Close(Abandoned());
  }

  Channel<T>* operator->() const { return channel_.get(); }

 private:
  std::shared_ptr<Channel<T>> channel_;
};

// The reading end, before it is run. If it never is, it cancels the channel.
template <class T>
struct Unread {
  explicit Unread(std::shared_ptr<Channel<T>> channel)
      : channel(std::move(channel)) {}
  ~Unread() { channel->CancelUnlessAttached(); }

  const std::shared_ptr<Channel<T>> channel;
};

template <class T>
class ReadStage : public Stage<T> {
 public:
  ReadStage(const Context& context, std::shared_ptr<Channel<T>> channel)
      : channel_(std::move(channel)) {
    channel_->Attach(context.waker());
  }
  ReadStage(const Context& context, const std::shared_ptr<Unread<T>>& unread)
      : ReadStage(context, unread->channel) {}
  ~ReadStage() override { channel_->Cancel(); }

  void Pull(Outlet<T>& out) override { channel_->Read(out); }

 protected:
  const std::shared_ptr<Channel<T>> channel_;
};

// It can be run once.
template <class T>
Source<T> SourceOf(std::shared_ptr<Channel<T>> channel) {
  return MakeSource<ReadStage<T>>(
      std::make_shared<Unread<T>>(std::move(channel)));
}

// Feeds a channel. It emits Done when its input completes or the reader
// cancels.
template <class T>
class WriteStage final : public Stage<Done> {
 public:
  WriteStage(const Context& context, const Source<T>& source,
             const std::shared_ptr<Channel<T>>& channel)
      : writer_(channel), in_(context, source) {
    channel->SetWriter(context.waker());
  }

  void Pull(Outlet<Done>& out) override {
    if (const std::optional<size_t> room = writer_->Room()) {
      in_.Request(*room);
      writer_->Write(in_, *room);
      if (!in_.finished()) return;
      writer_->Close(in_.ending());
      if (!in_.ending().status.ok()) return in_.PassEnding(out);
    }
    out.Push(Done{});
    out.Complete();
  }

 private:
  const Writer<T> writer_;
  Inlet<T> in_;
};

}  // namespace troupe::streams::internal

#endif  // TROUPE_STREAMS_INTERNAL_CHANNEL_H_
