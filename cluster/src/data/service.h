#ifndef TROUPE_CLUSTER_SRC_DATA_SERVICE_H_
#define TROUPE_CLUSTER_SRC_DATA_SERVICE_H_

#include <memory>
#include <string>
#include <string_view>

#include "cluster/src/data/replica.h"
#include "troupe/core/recipient.h"
#include "troupe/core/system.h"

namespace troupe::data {

inline Callback Settling(Promise<Done> promise) {
  return [promise = std::move(promise)](const absl::Status& status) mutable {
    status.ok() ? promise.Set(Done{}) : promise.Set(status);
  };
}

// What the handles of pub/sub and of replicated data stand on. Each is mounted
// at a path of its system, where they find it, and watches its subscribers.
class Service : public Recipient {
 public:
  // The one at T::kPath, or else one that fails every call.
  template <class T>
  static AnyRef Find(const ActorSystem& system) {
    absl::StatusOr<AnyRef> found = system.Resolve(T::kPath);
    return found.ok() ? *std::move(found) : AnyRef(MakeRef<T>(system));
  }

  Replica& replica() const { return *replica_; }

  Receipt Deliver(Message message) final {
    return system_->ReportDeadLetter(std::move(message), path_,
                                     DeadLetterReason::kUnhandled,
                                     "it takes no messages");
  }
  std::string Path() const final { return path_; }
  ActorSystem* System() const final { return system_.get(); }

 protected:
  Service(const ActorSystem& system, std::string_view path)
      : system_(system.Share()),
        path_(path),
        replica_(std::make_shared<Replica>(system)) {}

  AnyRef self() { return AnyRef(RefPtr(this)); }
  void Mount() {
    system_->Mount(path_, [self = self()](std::string_view) { return self; });
  }
  void Unmount() { system_->Mount(path_, nullptr); }

 private:
  const std::shared_ptr<ActorSystem> system_;
  const std::string path_;
  const std::shared_ptr<Replica> replica_;
};

}  // namespace troupe::data

#endif  // TROUPE_CLUSTER_SRC_DATA_SERVICE_H_
