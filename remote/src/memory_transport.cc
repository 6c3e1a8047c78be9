#include "troupe/remote/memory_transport.h"

#include <algorithm>
#include <array>
#include <condition_variable>
#include <map>
#include <mutex>
#include <optional>
#include <random>
#include <set>
#include <thread>
#include <utility>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "remote/src/frame.h"
#include "troupe/remote/address.h"

namespace troupe {
namespace {

using remote_internal::PiecesOf;
using std::chrono::steady_clock;

// Runs jobs on one thread, in order of their times.
class JobThread {
 public:
  JobThread() : thread_([this] { Loop(); }) {}
  ~JobThread() {
    Post(nullptr);
    thread_.join();
  }

  void Post(absl::AnyInvocable<void()> job, Duration delay = {}) {
    std::lock_guard lock(mutex_);
    jobs_.emplace(steady_clock::now() + delay, std::move(job));
    changed_.notify_one();
  }

 private:
  void Loop() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [this] { return !jobs_.empty(); });
      if (const Instant due = jobs_.begin()->first; due > steady_clock::now()) {
        changed_.wait_until(lock, due);
        continue;
      }
      auto job = std::move(jobs_.extract(jobs_.begin()).mapped());
      if (!job) return;
      lock.unlock();
      std::exchange(job, nullptr)();
      lock.lock();
    }
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  std::multimap<Instant, absl::AnyInvocable<void()>> jobs_;
  std::thread thread_;
};

// One end of a stream. The network's mutex guards it.
struct End {
  std::string address;
  std::string peer_address;
  Lane lane;
  std::shared_ptr<StreamHandler> handler;  // Only its lane's thread calls it.
  std::weak_ptr<End> peer;
  std::optional<Frame> held;  // Behind a cut or a pause.
  bool closed = false;
};

// Keeps the handshake, session and names, on which later frames depend.
Frame WithoutPackets(Frame frame) {
  remote_internal::FrameWriter writer;
  const std::vector<std::string_view> pieces = PiecesOf(frame);
  if (!remote_internal::FrameReader(pieces, writer.batch()).ok()) return frame;
  writer.batch().clear_heads();
  return std::move(writer).Finish();
}

// The other part, for after the frame itself. Empty if it has no packets.
Frame OnlyPackets(const Frame& frame) {
  remote_internal::FrameWriter writer;
  const std::vector<std::string_view> pieces = PiecesOf(frame);
  remote_internal::FrameReader reader(pieces, writer.batch());
  if (!reader.ok() || writer.envelopes() == 0) return {};
  writer.batch().clear_session();
  writer.batch().clear_forget_names();
  writer.batch().clear_names();
  std::string scratch;
  writer.payloads().Append(
      reader.payloads().Take(reader.payloads().left(), scratch));
  return std::move(writer).Finish();
}

}  // namespace

// Jobs and streams point to it with no ownership. That is safe because a
// transport owns it until all of its ends have been closed and told so.
class MemoryNetwork::State {
 public:
  absl::Status Listen(const std::string& address, Transport::Acceptor accept) {
    std::lock_guard lock(mutex_);
    if (listeners_.emplace(address, std::move(accept)).second)
      return absl::OkStatus();
    return absl::AlreadyExistsError("cannot listen on " + address +
                                    ": Address already in use");
  }

  std::shared_ptr<Stream> Dial(const std::string& from, const std::string& to,
                               Lane lane,
                               std::shared_ptr<StreamHandler> handler) {
    std::lock_guard lock(mutex_);
    const auto near = AddEnd(from, to, lane, std::move(handler));
    const auto listener = listeners_.find(to);
    if (listener == listeners_.end() || cuts_.contains({from, to}) ||
        cuts_.contains({to, from})) {
      CloseEnd(near, listener == listeners_.end() ? "Connection refused"
                                                  : "Network is unreachable");
      return std::make_shared<Handle>(*this, near);
    }
    const auto far = AddEnd(to, from, lane, listener->second(lane));
    near->peer = far;
    far->peer = near;
    for (const auto& end : {far, near}) {
      thread(lane).Post([this, end] {
        end->handler->OnOpen(std::make_shared<Handle>(*this, end));
      });
    }
    return std::make_shared<Handle>(*this, near);
  }

  void Unlisten(const std::string& address) {
    std::unique_lock lock(mutex_);
    listeners_.erase(address);
    const auto is_mine = [&](const std::shared_ptr<End>& end) {
      return end->address == address;
    };
    for (const auto& end : ends_) {
      if (is_mine(end)) CloseEnd(end, "the connection was closed");
    }
    end_gone_.wait(lock, [&] { return std::ranges::none_of(ends_, is_mine); });
  }

  void SetCut(const std::string& from, const std::string& to, bool cut) {
    std::lock_guard lock(mutex_);
    cut ? void(cuts_.insert({from, to})) : void(cuts_.erase({from, to}));
    ReleaseHeld();
  }

  void HealAll() {
    std::lock_guard lock(mutex_);
    cuts_.clear();
    ReleaseHeld();
  }

  void SetPaused(const std::string& address, bool paused) {
    std::lock_guard lock(mutex_);
    paused ? void(paused_.insert(address)) : void(paused_.erase(address));
    ReleaseHeld();
  }

  void Disconnect(const std::string& one, const std::string& other) {
    std::lock_guard lock(mutex_);
    for (const auto& end : ends_) {
      if (end->address == one && end->peer_address == other)
        CloseEnd(end, "Connection reset by peer");
    }
  }

  void SetDelay(Duration delay) {
    std::lock_guard lock(mutex_);
    delay_ = delay;
  }

  void SetControlFaults(const ControlFaults& faults) {
    std::lock_guard lock(mutex_);
    faults_ = faults;
    random_.seed(faults.seed);
  }

 private:
  class Handle final : public Stream {
   public:
    Handle(State& network, const std::shared_ptr<End>& end)
        : network_(network), end_(end) {}

    void Write(Frame frame) override {
      if (const auto end = end_.lock()) {
        std::lock_guard lock(network_.mutex_);
        network_.Send(end, std::move(frame));
      }
    }
    void Close() override {
      if (const auto end = end_.lock()) {
        std::lock_guard lock(network_.mutex_);
        network_.CloseEnd(end, "the connection was closed");
      }
    }

   private:
    State& network_;
    const std::weak_ptr<End> end_;
  };

  JobThread& thread(Lane lane) { return threads_[static_cast<int>(lane)]; }

  // These need the mutex.
  std::shared_ptr<End> AddEnd(const std::string& address,
                              const std::string& peer_address, Lane lane,
                              std::shared_ptr<StreamHandler> handler) {
    return *ends_
                .insert(std::make_shared<End>(
                    End{address, peer_address, lane, std::move(handler)}))
                .first;
  }

  void Send(const std::shared_ptr<End>& end, Frame frame) {
    if (end->closed) return;
    thread(end->lane).Post(
        [this, end, frame = std::move(frame)]() mutable {
          Arrive(*end, std::move(frame));
        },
        delay_);
  }

  void ReleaseHeld() {
    for (const auto& end : ends_) {
      if (end->held) Send(end, *std::exchange(end->held, std::nullopt));
    }
  }

  void CloseEnd(const std::shared_ptr<End>& end, const char* why) {
    if (!end || std::exchange(end->closed, true)) return;
    thread(end->lane).Post([this, end, why] {
      std::exchange(end->handler, nullptr)
          ->OnClosed(absl::UnavailableError(why));
      std::lock_guard lock(mutex_);
      ends_.erase(end);
      end_gone_.notify_all();
    });
    CloseEnd(end->peer.lock(), why);
  }

  bool IsHeld(const End& from) const {
    return cuts_.contains({from.address, from.peer_address}) ||
           paused_.contains(from.address) ||
           paused_.contains(from.peer_address);
  }

  bool Befalls(double chance) {
    return std::uniform_real_distribution()(random_) < chance;
  }

  // A cut or a pause loses them.
  void SendLate(const std::shared_ptr<End>& to, Frame packets) {
    if (packets.empty()) return;
    thread(to->lane).Post(
        [this, to, packets = std::move(packets)] {
          {
            std::lock_guard lock(mutex_);
            if (to->closed || IsHeld(*to->peer.lock())) return;
          }
          to->handler->OnFrame(PiecesOf(packets));
        },
        std::chrono::milliseconds(1 + random_() % 200));
  }

  // This one takes the mutex.
  void Arrive(End& from, Frame frame) {
    std::shared_ptr<End> to;
    bool lost = false;
    {
      std::lock_guard lock(mutex_);
      if (from.closed) return;
      if (IsHeld(from)) {
        from.held = std::move(frame);
        return;
      }
      to = from.peer.lock();
      if (from.lane == Lane::kControl) {
        const bool late = Befalls(faults_.reordering);
        if (late || Befalls(faults_.duplication))
          SendLate(to, OnlyPackets(frame));
        lost = late || Befalls(faults_.loss);
      }
    }
    if (lost) frame = WithoutPackets(std::move(frame));
    to->handler->OnFrame(PiecesOf(frame));
    from.handler->OnWritten();
  }

  std::mutex mutex_;
  std::condition_variable end_gone_;
  std::map<std::string, Transport::Acceptor> listeners_;
  std::set<std::shared_ptr<End>> ends_;
  std::set<std::pair<std::string, std::string>> cuts_;
  std::set<std::string> paused_;
  Duration delay_{};
  ControlFaults faults_;
  std::mt19937 random_;
  std::array<JobThread, 2> threads_;
};

namespace {

class MemoryTransport final : public Transport {
 public:
  MemoryTransport(std::shared_ptr<MemoryNetwork::State> network,
                  std::string address)
      : network_(std::move(network)), address_(std::move(address)) {}
  ~MemoryTransport() override { Stop(); }

  absl::StatusOr<std::string> Start(ActorSystem&, size_t,
                                    Acceptor accept) override {
    std::lock_guard lock(mutex_);
    absl::Status status = HostPort::Parse(address_).status();
    if (status.ok()) status = network_->Listen(address_, std::move(accept));
    if (status.ok()) return address_;
    network_ = nullptr;
    return status;
  }

  std::shared_ptr<Stream> Dial(
      const std::string& address, Lane lane,
      std::shared_ptr<StreamHandler> handler) override {
    std::lock_guard lock(mutex_);
    return network_
               ? network_->Dial(address_, address, lane, std::move(handler))
               : nullptr;
  }

  void Stop() override {
    std::unique_lock lock(mutex_);
    const auto network = std::move(network_);
    lock.unlock();
    if (network) network->Unlisten(address_);
  }

 private:
  std::mutex mutex_;
  std::shared_ptr<MemoryNetwork::State> network_;
  const std::string address_;
};

}  // namespace

MemoryNetwork::MemoryNetwork() : state_(std::make_shared<State>()) {}

std::unique_ptr<Transport> MemoryNetwork::MakeTransport(std::string address) {
  return std::make_unique<MemoryTransport>(state_, std::move(address));
}

void MemoryNetwork::Cut(const std::string& from, const std::string& to) {
  state_->SetCut(from, to, true);
}
void MemoryNetwork::Heal(const std::string& from, const std::string& to) {
  state_->SetCut(from, to, false);
}
void MemoryNetwork::HealAll() { state_->HealAll(); }
void MemoryNetwork::Pause(const std::string& address) {
  state_->SetPaused(address, true);
}
void MemoryNetwork::Resume(const std::string& address) {
  state_->SetPaused(address, false);
}
void MemoryNetwork::Disconnect(const std::string& one,
                               const std::string& other) {
  state_->Disconnect(one, other);
}
void MemoryNetwork::SetDelay(Duration delay) { state_->SetDelay(delay); }
void MemoryNetwork::SetControlFaults(const ControlFaults& faults) {
  state_->SetControlFaults(faults);
}

}  // namespace troupe
