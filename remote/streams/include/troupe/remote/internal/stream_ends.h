// The two ends of a stream across nodes.
#ifndef TROUPE_REMOTE_INTERNAL_STREAM_ENDS_H_
#define TROUPE_REMOTE_INTERNAL_STREAM_ENDS_H_

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "troupe/streams/source.h"
#include "troupe/v1/stream.pb.h"

namespace troupe::streams::internal {

class LinkState;

struct LinkOptions {
  bool produces;
  std::string element_type;
  // The URI in a reference. Without one, it waits for the other end to call.
  std::optional<std::string> peer;
  Duration timeout;  // For the two to meet.
};

// One end's actor, which hears from the other end. Destroying this cancels it.
class Link {
 public:
  Link(ActorSystem& system, LinkOptions options);
  Link(const Link&) = delete;
  ~Link();

  const std::string& uri() const { return uri_; }
  LinkState& state() const { return *state_; }

 private:
  const std::shared_ptr<LinkState> state_;
  std::string uri_;
};

// Serialises elements into batches, as far as the consumer has allowed.
class Encoder {
 public:
  Encoder(const Context& context, std::shared_ptr<Link> link);
  ~Encoder();

  // Catches up with the other end. Gives its ending, if it has ended.
  std::optional<Ending> Poll();
  bool connected() const { return limit_ > 0; }
  // How many more elements may be added.
  size_t room() const;

  void Add(const google::protobuf::MessageLite& element);
  void Flush();
  void Close(const Ending& ending);

 private:
  const std::shared_ptr<Link> link_;
  v1::StreamBatch batch_;
  size_t last_batch_bytes_ = 0;
  uint64_t count_ = 0;
  uint64_t limit_ = 0;
  uint64_t bytes_ = 0;
  uint64_t bytes_taken_ = 0;
};

// Parses batches, and asks for more as they are used up.
class Decoder {
 public:
  Decoder(const Context& context, std::shared_ptr<Link> link);
  ~Decoder();

  // Catches up with the other end.
  void Poll();
  bool HasNext() const { return !batches_.empty(); }
  // Both throw if what has come is not what was sent.
  void Next(google::protobuf::MessageLite& element);
  // Gives the ending, once that is next. `demand` sets how far to read ahead.
  std::optional<Ending> Finish(size_t demand);

 private:
  const std::shared_ptr<Link> link_;
  Fifo<v1::StreamBatch> batches_;
  int index_ = 0;  // These two are in the first batch.
  size_t offset_ = 0;
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
  v1::StreamDemand granted_;
  bool connected_ = false;
  std::optional<Ending> ending_;
  uint64_t final_count_ = 0;
};

// Emits Done when the consumer has received the end, or has cancelled.
template <class T>
class SendStage final : public Stage<Done> {
 public:
  SendStage(const Context& context, const Source<T>& source,
            std::shared_ptr<Link> link)
      : context_(context),
        source_(source),
        encoder_(context, std::move(link)) {}

  void Pull(Outlet<Done>& out) override {
    if (std::optional<Ending> ending = encoder_.Poll()) {
      if (ending->status.ok()) out.Push(Done{});
      return out.End(*std::move(ending));
    }
    if (!encoder_.connected()) return;
    if (!in_) in_.emplace(context_, source_);
    in_->Request(encoder_.room());
    in_->Consume(std::min(in_->size(), encoder_.room()), [this](T&& element) {
      encoder_.Add(element);
      return encoder_.room() > 0;
    });
    encoder_.Flush();
    if (!in_->finished()) return;
    encoder_.Close(in_->ending());
    if (!in_->ending().status.ok()) in_->PassEnding(out);
  }

 private:
  const Context context_;
  const Source<T> source_;
  Encoder encoder_;
  std::optional<Inlet<T>> in_;
};

template <class T>
class ReceiveStage final : public Stage<T> {
 public:
  ReceiveStage(const Context& context, std::shared_ptr<Link> link)
      : decoder_(context, std::move(link)) {}

  void Pull(Outlet<T>& out) override {
    const size_t demand = out.demand();
    decoder_.Poll();
    {
      typename Fifo<T>::Appender appender(out, demand);
      for (size_t left = demand; left > 0 && decoder_.HasNext(); --left) {
        appender.PushResultOf([this] {
          T element;
          decoder_.Next(element);
          return element;
        });
      }
    }
    if (std::optional<Ending> ending = decoder_.Finish(demand))
      out.End(*std::move(ending));
  }

 private:
  Decoder decoder_;
};

template <class T>
std::shared_ptr<Link> MakeLink(ActorSystem& system, bool produces,
                               std::optional<std::string> peer,
                               Duration timeout) {
  return std::make_shared<Link>(
      system, LinkOptions{produces, std::string(T::descriptor()->full_name()),
                          std::move(peer), timeout});
}

}  // namespace troupe::streams::internal

#endif  // TROUPE_REMOTE_INTERNAL_STREAM_ENDS_H_
