#ifndef TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
#define TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_

#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "troupe/core/dead_letter.h"
#include "troupe/core/mutex.h"
#include "troupe/core/poller.h"
#include "troupe/core/system.h"
#include "troupe/remote/cluster_client.h"

namespace troupe::client_internal {

class Backlog;

// What a client's references point to.
class Target final : public Recipient {
 public:
  Target(std::shared_ptr<Backlog> backlog, std::string path)
      : backlog_(std::move(backlog)), name_(std::move(path)) {}
  Target(std::shared_ptr<Backlog> backlog, std::string_view entity_type,
         std::string_view id)
      : backlog_(std::move(backlog)),
        name_(entity_type),
        id_(id),
        is_entity_(true) {}

  bool is_entity() const { return is_entity_; }
  // An entity's type, or else a path.
  const std::string& name() const { return name_; }
  const std::string& id() const { return id_; }

  Receipt Deliver(Message message) override;
  std::string Path() const override;
  ActorSystem* System() const override;

 private:
  const std::shared_ptr<Backlog> backlog_;
  const std::string name_;
  const std::string id_;
  const bool is_entity_ = false;
};

// A message on its way to a node.
struct Letter {
  RefPtr<Target> target;
  Message message;
  size_t bytes = 0;
  Instant expiry;  // From then on it is not sent.
  // Of `message`, which other threads then need not touch.
  Asker* asker = nullptr;  // Null for a tell.
  bool is_proto = false;
};

// The letters that no session has yet, in order. Thread-safe.
class Backlog final : public std::enable_shared_from_this<Backlog>,
                      private Runnable {
 public:
  using Taker = std::function<void()>;

  Backlog(const ActorSystem& system, const ClientOptions& options)
      : system_(system.Share()),
        max_bytes_(options.max_queued_bytes),
        tell_timeout_(options.tell_timeout) {}

  ActorSystem& system() const { return *system_; }

  Receipt Add(RefPtr<Target> target, Message message);
  // Puts `letters` ahead of the rest.
  void Return(std::vector<Letter> letters);

  // Has a worker call `taker` after each Wake, and once there is news for a
  // Take that found nothing. It runs after the actors that are ready, so that
  // their letters share a batch.
  void SetTaker(Taker& taker);
  // Waits until it does not run. It does nothing if another has been set since.
  void DropTaker(const Taker& taker);
  void Wake();

  // Appends about `most_bytes` to `out`. False if it is closed and empty.
  bool Take(size_t most_bytes, std::vector<Letter>& out);

  // Refuses those that expire by `time`, as unreachable.
  void Expire(Instant time, std::string_view cause);
  // Refuses whatever is added from now on. The caller may be the only worker,
  // and wait: so the taker now runs on whichever thread wakes it.
  void Close();
  bool empty();

  void Refuse(Letter letter, DeadLetterReason reason,
              std::string_view cause) const;

 private:
  void Run() override;
  void CallTaker();

  const std::shared_ptr<ActorSystem> system_;
  const size_t max_bytes_;
  const Duration tell_timeout_;

  Mutex taker_mutex_;  // Held while it runs.
  Taker* taker_ ABSL_GUARDED_BY(taker_mutex_) = nullptr;
  // Apart from the above, which every send reads.
  alignas(64) Mutex mutex_;
  std::deque<Letter> letters_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  bool awaited_ ABSL_GUARDED_BY(mutex_) = false;
  std::shared_ptr<Backlog> posted_ ABSL_GUARDED_BY(mutex_);  // Itself.
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
