#ifndef TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
#define TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_

#include <atomic>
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
#include "troupe/remote/internal/bell.h"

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
class Backlog {
 public:
  Backlog(const ActorSystem& system, const ClientOptions& options)
      : system_(system.Share()),
        max_bytes_(options.max_queued_bytes),
        tell_timeout_(options.tell_timeout) {}

  ActorSystem& system() const { return *system_; }

  Receipt Add(RefPtr<Target> target, Message message);
  // Puts `letters` ahead of the rest.
  void Return(std::vector<Letter> letters);

  // Waits for letters, and a moment for more if many calls are `under_way`.
  // Appends about `most_bytes` to `out`. False once `stop` is set, or it is
  // closed and empty. For one thread at a time.
  bool Take(size_t under_way, size_t most_bytes, const std::atomic<bool>& stop,
            std::vector<Letter>& out);
  // Makes Take look at its `stop`.
  void Wake() { changed_.Ring(); }

  // Refuses those that expire by `time`, as unreachable.
  void Expire(Instant time, std::string_view cause);
  // Refuses whatever is added from now on.
  void Close();
  bool empty();

  void Refuse(Letter letter, DeadLetterReason reason,
              std::string_view cause) const;

 private:
  // Whether Take has to wait for `letters`. If so, Add will ring for them.
  bool Lacks(size_t letters);

  const std::shared_ptr<ActorSystem> system_;
  const size_t max_bytes_;
  const Duration tell_timeout_;

  Bell changed_;
  // Apart from the above, which every send reads.
  alignas(64) Mutex mutex_;
  std::deque<Letter> letters_ ABSL_GUARDED_BY(mutex_);
  size_t bytes_ ABSL_GUARDED_BY(mutex_) = 0;
  // While Take waits: for how many letters.
  size_t wanted_ ABSL_GUARDED_BY(mutex_) = 0;
  bool closed_ ABSL_GUARDED_BY(mutex_) = false;
};

}  // namespace troupe::client_internal

#endif  // TROUPE_REMOTE_CLIENT_SRC_BACKLOG_H_
