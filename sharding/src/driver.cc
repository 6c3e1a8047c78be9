#include "sharding/src/driver.h"

#include <algorithm>
#include <utility>

#include "troupe/remote/remote.h"

namespace troupe::sharding {
namespace {

constexpr char kService[] = "sharding";
constexpr size_t kMaxPieceBytes = 256 << 10;

void PostPacket(Inbox& inbox, v1::ShardingPacket packet) {
  inbox.Post([packet = std::move(packet)](ShardProtocol& protocol) {
    protocol.Receive(packet, BootTime());
  });
}

}  // namespace

Driver::Driver(Remote& remote, std::shared_ptr<Inbox> inbox)
    : remote_(remote), inbox_(std::move(inbox)), thread_([this] { Run(); }) {
  remote_.ServeControl(
      kService, [inbox = inbox_](const std::string&, std::string_view bytes) {
        v1::ShardingPacket packet;
        if (packet.ParseFromArray(bytes.data(), bytes.size())) {
          PostPacket(*inbox, std::move(packet));
        }
      });
  remote_.Serve(kService, [inbox = inbox_](const std::string&, std::string_view,
                                           Message message) {
    if (auto* packet = message.As<v1::ShardingPacket>()) {
      PostPacket(*inbox, std::move(*packet));
    }
    return Receipt::Accepted();
  });
}

Driver::~Driver() {
  remote_.ServeControl(kService, nullptr);
  remote_.Serve(kService, nullptr);
  inbox_->Close();
  thread_.join();
}

void Driver::Declare(EntityHost& host, EntityType type, AnyRef root) {
  inbox_->Post([this, &host, type = std::move(type),
                root = std::move(root)](ShardProtocol& protocol) {
    if (std::ranges::find(hosts_, &host) == hosts_.end()) {
      hosts_.push_back(&host);
      host.SetLease(hosts_lease_);
    } else {
      host.Redefine(type);
    }
    if (!type.options.proxy_only) host.MakeFolder(root);
    protocol.Declare({type.name, type.options, &host});
  });
}

void Driver::OnView(const std::shared_ptr<const View>& view, MemberId self) {
  if (lease_ == nullptr) lease_ = std::make_shared<Gate>();
  inbox_->Post([this, view, self, lease = lease_](ShardProtocol& protocol) {
    hosts_lease_ = lease;
    for (EntityHost* host : hosts_) host->SetLease(lease);
    protocol.OnView(view, self, BootTime());
  });
}

void Driver::OnLease(Instant until) {
  if (lease_ != nullptr) lease_->OpenUntil(until);
}

void Driver::OnUnreachable(const std::vector<MemberId>& members) {
  inbox_->Post(
      [members](ShardProtocol& protocol) { protocol.OnUnreachable(members); });
}

void Driver::OnLeaving(std::function<void()> done) {
  inbox_->Post([this, done = std::move(done)](ShardProtocol&) {
    on_handed_off_ = done;
  });
}

void Driver::OnDropped() {
  lease_ = nullptr;
  inbox_->Post([this](ShardProtocol& protocol) {
    on_handed_off_ = nullptr;
    protocol.OnDropped();
  });
}

void Driver::Run() {
  ShardProtocol protocol(
      std::min(kMaxPieceBytes, remote_.options().max_message_bytes / 2));

  Duration sleep = Duration::zero();
  while (auto events = inbox_->Take(sleep)) {
    for (auto& event : *events) event(protocol);
    protocol.Tick(BootTime());
    protocol.Flush(BootTime(), [this](Outgoing& outgoing) { Send(outgoing); });
    if (on_handed_off_ && protocol.HandedOff()) {
      std::exchange(on_handed_off_, nullptr)();
    }
    sleep = protocol.Idle() ? kForever : ShardProtocol::kTickInterval;
    for (EntityHost* host : hosts_) sleep = std::min(sleep, host->Sweep());
  }
}

void Driver::Send(Outgoing& outgoing) {
  if (outgoing.follows_data()) {
    Message message = Message::Of(std::move(outgoing.packet));
    message.MarkEssential();
    remote_.OpenChannel(outgoing.address, kService)
        .Send("", std::move(message));
  } else {
    remote_.SendControl(outgoing.address, kService,
                        outgoing.packet.SerializeAsString());
  }
}

}  // namespace troupe::sharding
