// What remoting needs from a network: ordered two-way streams of frames.
#ifndef TROUPE_REMOTE_TRANSPORT_H_
#define TROUPE_REMOTE_TRANSPORT_H_

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace troupe {

class ActorSystem;

// The control lane has its own connections and thread, so that load on the data
// lane never looks like a dead node.
enum class Lane { kControl, kData };

// Bytes that stay unchanged for as long as they are held.
struct Chunk {
  std::shared_ptr<const char> bytes;
  size_t size = 0;
};

// Its bytes are those of its chunks, end to end.
using Frame = std::vector<Chunk>;

// Thread-safe. Neither method blocks or calls a handler.
class Stream {
 public:
  virtual ~Stream() = default;

  // One at a time: the next may follow OnWritten. Ignored once it is closed.
  virtual void Write(Frame frame) = 0;

  // Frames that are on their way may be lost.
  virtual void Close() = 0;
};

// The handlers of one lane are called one at a time, and must not block.
class StreamHandler {
 public:
  virtual ~StreamHandler() = default;

  // The first call, unless a dial fails.
  virtual void OnOpen(std::shared_ptr<Stream> stream) = 0;
  // The pieces need not be the writer's chunks, and last only for the call.
  virtual void OnFrame(std::span<const std::string_view> pieces) = 0;
  virtual void OnWritten() = 0;
  // The last call, always made.
  virtual void OnClosed(const absl::Status& why) = 0;
};

class Transport {
 public:
  using Acceptor = std::function<std::shared_ptr<StreamHandler>(Lane)>;

  virtual ~Transport() = default;

  // Starts to listen, and returns the HOST:PORT that it is bound to.
  virtual absl::StatusOr<std::string> Start(ActorSystem& system,
                                            size_t max_frame_bytes,
                                            Acceptor accept) = 0;

  // Resolves the address afresh and connects. Thread-safe; never blocks or
  // calls the handler. After Stop it returns null, and the handler is never
  // called.
  virtual std::shared_ptr<Stream> Dial(
      const std::string& address, Lane lane,
      std::shared_ptr<StreamHandler> handler) = 0;

  // Closes every stream. No handler is called after it returns.
  virtual void Stop() = 0;
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_TRANSPORT_H_
