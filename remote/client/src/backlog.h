#ifndef TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
#define TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_

#include <atomic>
#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/core/dead_letter.h"
#include "troupe/core/mutex.h"
#include "troupe/core/system.h"
#include "troupe/remote/cluster_client.h"

namespace troupe::client_internal {

// A message on its way to a node.
struct Letter {
  RefPtr<Recipient> target;  // A Target.
  Message message;
  size_t bytes = 0;
  Instant expiry;  // From then on it is not sent.
  bool is_ask = false;
};

// The letters that no session has yet, in order. Thread-safe.
class Backlog {
 public:
  Backlog(const ActorSystem& system, const ClientOptions& options)
      : system_(system.Share()),
        max_bytes_(options.max_queued_bytes),
        tell_timeout_(options.tell_timeout) {}

  ActorSystem& system() const { return *system_; }

  Receipt Add(RefPtr<Recipient> target, Message message);
  // Puts `letters` ahead of the rest.
  void Return(std::vector<Letter> letters);

  // Waits for letters, and a moment longer for `wanted` of them. Appends about
  // `most_bytes` to `out`. False once `stop` is set, or it is closed and empty.
  bool Take(size_t wanted, size_t most_bytes, const std::atomic<bool>& stop,
            std::vector<Letter>& out);
  // Makes Take look at its `stop`.
  void Wake();

  // Refuses those that expire by `time`, as unreachable.
  void Expire(Instant time, std::string_view cause);
  // Refuses whatever is added from now on.
  void Close();
  bool empty();

  void Refuse(Letter letter, DeadLetterReason reason,
              std::string_view cause) const;

 private:
  const std::shared_ptr<ActorSystem> system_;
  const size_t max_bytes_;
  const Duration tell_timeout_;

  Mutex mutex_;
  std::condition_variable_any changed_;
  std::deque<Letter> letters_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  size_t wanted_ ABSL_GUARDED_BY(mutex_) = 0;  // While Take lingers.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

// What a client's references point to.
class Target final : public Recipient {
 public:
  Target(std::shared_ptr<Backlog> backlog, std::string path)
      : backlog_(std::move(backlog)), path_(std::move(path)) {}

  const std::string& path() const { return path_; }

  Receipt Deliver(Message message) override;
  std::string Path() const override { return path_; }
  ActorSystem* System() const override { return &backlog_->system(); }

 private:
  const std::shared_ptr<Backlog> backlog_;
  const std::string path_;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
