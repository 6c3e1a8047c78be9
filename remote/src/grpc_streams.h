// The two ends of a gRPC stream. Only grpc_transport.cc includes this, so that
// gRPC's headers are compiled once.
#ifndef TROUPE_REMOTE_SRC_GRPC_STREAMS_H_
#define TROUPE_REMOTE_SRC_GRPC_STREAMS_H_

#include <grpcpp/alarm.h>
#include <grpcpp/generic/generic_stub.h>
#include <grpcpp/grpcpp.h>

#include <condition_variable>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "remote/src/queue_poller.h"
#include "troupe/remote/internal/grpc_bytes.h"
#include "troupe/remote/transport.h"
#include "troupe/v1/transport.grpc.pb.h"

namespace troupe::remote_internal {

using grpc::ByteBuffer;
using RawService = v1::Transport::WithRawMethod_Control<
    v1::Transport::WithRawMethod_Data<v1::Transport::Service>>;

// Owns each stream until its last operation has ended.
class StreamSet {
 public:
  // Calls `start` unless the set is closed.
  bool Add(const std::shared_ptr<Stream>& stream,
           const std::function<void()>& start) {
    std::lock_guard lock(mutex_);
    if (closed_) return false;
    streams_.emplace(stream.get(), stream);
    start();
    return true;
  }

  void Remove(Stream* stream) {
    std::shared_ptr<Stream> last;
    std::lock_guard lock(mutex_);
    last = std::move(streams_.extract(stream).mapped());
    emptied_.notify_all();
  }

  void CloseAll() {
    std::lock_guard lock(mutex_);
    closed_ = true;
    for (const auto& entry : streams_) entry.second->Close();
  }

  void AwaitEmpty() {
    std::unique_lock lock(mutex_);
    emptied_.wait(lock, [this] { return streams_.empty(); });
  }

 private:
  std::mutex mutex_;
  std::condition_variable emptied_;
  absl::flat_hash_map<Stream*, std::shared_ptr<Stream>> streams_;
  bool closed_ = false;
};

// What the two ends have in common. It always has a read under way or put off,
// and ends when a read has failed and no write is left.
class GrpcStream : public Stream,
                   public std::enable_shared_from_this<GrpcStream> {
 public:
  void Write(Frame frame) final {
    const ByteBuffer bytes = ToByteBuffer(std::move(frame));
    std::lock_guard lock(write_mutex_);
    if (reads_ended_) return;
    writing_ = true;
    writer_->Write(bytes, &written_);
  }

 protected:
  // `poller` is null if the stream's queue has none.
  GrpcStream(StreamSet& owner, QueuePoller* poller)
      : owner_(owner), poller_(poller) {}

  template <class Call>
  void Open(Call& call, std::shared_ptr<StreamHandler> handler) {
    handler_ = std::move(handler);
    writer_ = &call;
    reader_ = &call;
    handler_->OnOpen(shared_from_this());
    Read();
  }

  // Called once no operation is left. It must lead to Forget.
  virtual void End() = 0;

  void Forget() { owner_.Remove(this); }

  std::shared_ptr<StreamHandler> handler_;

 private:
  void Read() { reader_->Read(&incoming_, &read_); }

  void OnRead(bool ok) {
    if (!ok) {
      std::unique_lock lock(write_mutex_);
      reads_ended_ = true;
      const bool writing = writing_;
      lock.unlock();
      return writing ? Close() : End();
    }
    const ReceivedBytes frame(incoming_);
    if (!frame.ok()) Close();
    poller_ != nullptr ? poller_->ReadLater([this] { Read(); }) : Read();
    handler_->OnFrame(frame.pieces());
  }

  void OnWritten(bool ok) {
    std::unique_lock lock(write_mutex_);
    writing_ = false;
    const bool ended = reads_ended_;
    lock.unlock();
    // After a failed write, the read fails too.
    if (ended) return End();
    if (ok) handler_->OnWritten();
  }

  StreamSet& owner_;
  QueuePoller* const poller_;
  // gRPC's streams share no public base for both.
  grpc::internal::AsyncWriterInterface<ByteBuffer>* writer_ = nullptr;
  grpc::internal::AsyncReaderInterface<ByteBuffer>* reader_ = nullptr;
  ByteBuffer incoming_;
  Tag read_ = [this](bool ok) { OnRead(ok); };
  Tag written_ = [this](bool ok) { OnWritten(ok); };

  std::mutex write_mutex_;
  bool writing_ = false;
  bool reads_ended_ = false;
};

class DialedStream final : public GrpcStream {
 public:
  using MakeChannel =
      std::function<std::shared_ptr<grpc::Channel>(const std::string& target)>;

  DialedStream(StreamSet& owner, QueuePoller* poller,
               std::shared_ptr<StreamHandler> handler, std::string method)
      : GrpcStream(owner, poller), method_(std::move(method)) {
    handler_ = std::move(handler);
  }

  // The first call.
  void UseQueue(grpc::CompletionQueue& queue) { queue_ = &queue; }

  // Does nothing once the stream is closed, so the transport may be gone.
  void Start(const absl::StatusOr<std::string>& target,
             const MakeChannel& make_channel) {
    std::lock_guard lock(start_mutex_);
    if (std::exchange(begun_, true)) return;
    if (!target.ok()) {
      failure_ = target.status();
      return alarm_.Set(queue_, gpr_inf_past(GPR_CLOCK_MONOTONIC), &failed_);
    }
    call_ = grpc::GenericStub(make_channel(*target))
                .PrepareCall(&context_, method_, queue_);
    call_->StartCall(&started_);
  }

  void Close() override {
    Start(absl::UnavailableError("the connection was closed"), nullptr);
    context_.TryCancel();
  }

 private:
  void End() override { call_->Finish(&status_, &finished_); }

  void OnFinished() {
    // gRPC's text ends with the cause, after a chain of its own wrappers.
    std::string why = status_.error_message();
    if (const size_t last = why.rfind(": "); last != why.npos)
      why.erase(0, last + 2);
    if (status_.error_code() == grpc::StatusCode::UNIMPLEMENTED)
      why = "what listens there is not a Troupe node";
    if (status_.error_code() == grpc::StatusCode::CANCELLED)
      why = "the connection was closed";
    Report(absl::UnavailableError(why));
  }

  void Report(const absl::Status& why) {
    std::exchange(handler_, nullptr)->OnClosed(why);
    Forget();
  }

  const std::string method_;
  grpc::CompletionQueue* queue_ = nullptr;
  std::mutex start_mutex_;
  bool begun_ = false;
  // For a dial that ends with no call. Handlers run only from the queue.
  absl::Status failure_;
  grpc::Alarm alarm_;
  Tag failed_ = [this](bool) { Report(failure_); };
  grpc::ClientContext context_;
  std::unique_ptr<grpc::GenericClientAsyncReaderWriter> call_;
  grpc::Status status_;
  Tag started_ = [this](bool ok) { ok ? Open(*call_, handler_) : End(); };
  Tag finished_ = [this](bool) { OnFinished(); };
};

class AcceptedStream final : public GrpcStream {
 public:
  // Called when a peer has connected. Gives the handler, or null if the peer
  // is no member.
  using Accept =
      std::function<std::shared_ptr<StreamHandler>(const grpc::ServerContext&)>;

  AcceptedStream(StreamSet& owner, QueuePoller* poller, Accept accept)
      : GrpcStream(owner, poller), accept_(std::move(accept)) {}

  void Await(RawService& service, Lane lane,
             grpc::ServerCompletionQueue& queue) {
    lane == Lane::kData
        ? service.RequestData(&call_->context, &call_->stream, &queue, &queue,
                              &accepted_)
        : service.RequestControl(&call_->context, &call_->stream, &queue,
                                 &queue, &accepted_);
  }

  void Close() override {
    std::lock_guard lock(mutex_);
    closed_ = true;
    if (connected_) call_->context.TryCancel();
  }

 private:
  struct Call {
    grpc::ServerContext context;
    grpc::ServerAsyncReaderWriter<ByteBuffer, ByteBuffer> stream{&context};
  };

  void OnAccepted(bool ok) {
    if (!ok) return Forget();
    std::shared_ptr<StreamHandler> handler = accept_(call_->context);
    if (!handler) {
      return call_->stream.Finish(
          {grpc::StatusCode::PERMISSION_DENIED,
           "a client's certificate cannot act as a member"},
          &refused_);
    }
    {
      std::lock_guard lock(mutex_);
      connected_ = true;
      if (closed_) call_->context.TryCancel();
    }
    Open(call_->stream, std::move(handler));
  }

  void End() override {
    {
      // The server cannot shut down while a call is held.
      std::lock_guard lock(mutex_);
      connected_ = false;
      call_->context.TryCancel();
      call_.reset();
    }
    std::exchange(handler_, nullptr)
        ->OnClosed(absl::UnavailableError("the connection was closed"));
    Forget();
  }

  const Accept accept_;
  std::mutex mutex_;
  std::unique_ptr<Call> call_ = std::make_unique<Call>();
  bool connected_ = false;
  bool closed_ = false;
  Tag accepted_ = [this](bool ok) { OnAccepted(ok); };
  Tag refused_ = [this](bool) { Forget(); };
};

}  // namespace troupe::remote_internal

#endif  // TROUPE_REMOTE_SRC_GRPC_STREAMS_H_
