#include "troupe/cluster/replicated.h"

#include "cluster/src/data/hub.h"
#include "cluster/src/data/layout.h"

namespace troupe {
namespace {

using data::Database;

data::Hub& HubOf(const AnyRef& ref) {
  return static_cast<data::Hub&>(*ref.recipient());
}

data::Quorum QuorumOf(Consistency level) {
  return level == Consistency::kAll ? data::Quorum::kAll
                                    : data::Quorum::kMajority;
}

Future<Done> Write(const AnyRef& hub, data::Replica::Use write,
                   Consistency level, Duration timeout) {
  data::Replica& replica = HubOf(hub).replica();
  Promise<Done> promise;
  Future<Done> future = promise.GetFuture();
  data::Callback done = data::Settling(std::move(promise));
  const absl::Status status = replica.Write(write);
  if (!status.ok() || level == Consistency::kLocal) {
    done(status);
  } else {
    replica.Await(data::Direction::kSpread, QuorumOf(level), timeout,
                  std::move(done));
  }
  return future;
}

}  // namespace

absl::StatusOr<std::vector<DataKey>> ListReplicated(const ActorSystem& system) {
  const AnyRef hub = data::Service::Find<data::Hub>(system);
  std::vector<DataKey> keys;
  const absl::Status status =
      HubOf(hub).replica().Read([&](Database& database) {
        for (const auto& [slot, value] : database.store().values()) {
          const std::string_view key = data::KeyOf(slot);
          if (key.empty() || (!keys.empty() && keys.back().key == key))
            continue;
          const std::string type(data::TypeOf(slot));
          keys.push_back({std::string(key), type,
                          type == Flag::TypeName() ? 0 : value.members,
                          value.cells.size(), value.bytes});
        }
        return absl::OkStatus();
      });
  if (!status.ok()) return status;
  return keys;
}

AnyReplicated::AnyReplicated(const ActorSystem& system, std::string key)
    : hub_(data::Service::Find<data::Hub>(system)), key_(std::move(key)) {}

Future<Done> AnyReplicated::Delete(Consistency level, Duration timeout) const {
  return Write(
      hub_, [&](Database& database) { return database.Delete(key_); }, level,
      timeout);
}

Future<Done> AnyReplicated::UpdateAs(
    const std::string& type, absl::FunctionRef<void(data::Place)> change,
    Consistency level, Duration timeout) const {
  return Write(
      hub_,
      [&](Database& database) { return database.Update(key_, type, change); },
      level, timeout);
}

Future<Message> AnyReplicated::ReadAs(std::string type, Reader reader,
                                      Consistency level,
                                      Duration timeout) const {
  Promise<Message> promise;
  Future<Message> future = promise.GetFuture();
  auto read = [hub = hub_, key = key_, type = std::move(type),
               reader = std::move(reader),
               promise = std::move(promise)](absl::Status status) mutable {
    Message result;
    if (status.ok()) {
      status = HubOf(hub).replica().Read([&](Database& database) {
        return database.Read(key, type,
                             [&](const std::string& actual, data::Place place) {
                               result = reader(actual, std::move(place));
                             });
      });
    }
    status.ok() ? promise.Set(std::move(result)) : promise.Set(status);
  };
  if (level == Consistency::kLocal) {
    read(absl::OkStatus());
  } else {
    HubOf(hub_).replica().Await(data::Direction::kGather, QuorumOf(level),
                                timeout, std::move(read));
  }
  return future;
}

absl::Status AnyReplicated::Subscribe(const AnyRef& subscriber) const {
  return HubOf(hub_).Subscribe(key_, subscriber);
}

void AnyReplicated::Unsubscribe(const AnyRef& subscriber) const {
  HubOf(hub_).Unsubscribe(key_, subscriber);
}

}  // namespace troupe
