#ifndef TROUPE_REMOTE_MEMORY_TRANSPORT_H_
#define TROUPE_REMOTE_MEMORY_TRANSPORT_H_

#include <cstdint>
#include <memory>
#include <string>

#include "troupe/core/time.h"
#include "troupe/remote/transport.h"

namespace troupe {

// The chances, from 0 to 1, of what befalls the packets in each frame of the
// control lane. The stream itself stays sound.
struct ControlFaults {
  double loss = 0;
  // They come once more, up to 200 ms later.
  double duplication = 0;
  // They come up to 200 ms late, and others overtake them.
  double reordering = 0;
  // Starts the random choices.
  uint32_t seed = 1;
};

// A network inside one process, for tests. It runs in real time, on two threads
// of its own. Thread-safe; its transports may outlive it.
class MemoryNetwork {
 public:
  MemoryNetwork();

  // `address` is any HOST:PORT. It is free again once that transport stops,
  // which is like a crash to its peers.
  std::unique_ptr<Transport> MakeTransport(std::string address);

  // Frames in that direction wait, and dials between the two fail, until Heal.
  void Cut(const std::string& from, const std::string& to);
  void Heal(const std::string& from, const std::string& to);
  void HealAll();

  // Frames to and from it wait until Resume, whatever is healed. Dials to it
  // connect and get no answer, as with a stopped process.
  void Pause(const std::string& address);
  void Resume(const std::string& address);

  // Breaks the streams between the two, and loses the frames in them.
  void Disconnect(const std::string& one, const std::string& other);

  // Each frame takes this long from now on.
  void SetDelay(Duration delay);

  void SetControlFaults(const ControlFaults& faults);

  class State;

 private:
  const std::shared_ptr<State> state_;
};

}  // namespace troupe

#endif  // TROUPE_REMOTE_MEMORY_TRANSPORT_H_
