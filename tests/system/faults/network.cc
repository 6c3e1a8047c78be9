#include "tests/system/faults/network.h"

#include <sched.h>

#include <iostream>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "troupe/core/check.h"

namespace troupe::test {
namespace {

void Execute(const std::vector<std::string>& command) {
  const Finished finished = RunProgram(command);
  std::cerr << finished.err;
  TROUPE_CHECK(finished.code == 0);
}

std::string NamespaceOf(int host) { return absl::StrCat("host", host); }

void Nft(int host, const std::string& rules) {
  Execute({"ip", "netns", "exec", NamespaceOf(host), "nft", rules});
}

constexpr char kMakeHub[] = R"(
  mount --make-rprivate /
  mkdir -p /run/netns
  mount -t tmpfs none /run/netns
  mount --bind "$1" /etc/hosts
  mount --bind "$2" /etc/resolv.conf
  ip link set lo up
  ip link add hub type bridge
  ip address add 10.77.0.254/24 dev hub
  ip link set hub up
)";

constexpr char kMakeHost[] = R"(
  ip netns add "$1"
  ip link add "$1" type veth peer name eth0 netns "$1"
  ip link set "$1" master hub up
  ip -n "$1" address add "$2/24" dev eth0
  ip -n "$1" link set eth0 up
  ip -n "$1" link set lo up
)";

}  // namespace

bool Network::Run(int hosts, const std::function<void(Network&)>& test) {
  bool permitted = false;
  std::thread([&] {
    permitted = unshare(CLONE_NEWNET | CLONE_NEWNS) == 0;
    if (!permitted) return;
    Network network(hosts);
    test(network);
  }).join();
  return permitted;
}

Network::Network(int hosts) : hosts_(hosts) {
  Execute({"sh", "-ec", kMakeHub, "sh", folder_.Write("hosts", ""),
           folder_.Write("resolv.conf", "nameserver 127.0.0.1\n")});
  for (int host = 0; host < hosts; ++host) {
    Execute({"sh", "-ec", kMakeHost, "sh", NamespaceOf(host), AddressOf(host)});
    Nft(host,
        "add table ip cuts; "
        "add chain ip cuts input { type filter hook input priority 0; }");
  }
}

std::string Network::AddressOf(int host) {
  return absl::StrCat("10.77.0.", host + 1);
}

void Network::Place(Daemon& daemon, int host) {
  std::vector<std::string>& prefix = daemon.options().prefix;
  const std::vector<std::string> enter = {"ip", "netns", "exec",
                                          NamespaceOf(host)};
  if (!prefix.empty() && prefix[0] == enter[0]) {
    prefix.erase(prefix.begin(), prefix.begin() + enter.size());
  }
  prefix.insert(prefix.begin(), enter.begin(), enter.end());
  daemon.options().host = AddressOf(host);
}

void Network::Cut(int host, int other) {
  constexpr char kDrop[] = "add rule ip cuts input ip saddr $0 drop";
  Nft(host, absl::Substitute(kDrop, AddressOf(other)));
  Nft(other, absl::Substitute(kDrop, AddressOf(host)));
}

void Network::Heal() {
  for (int host = 0; host < hosts_; ++host) Nft(host, "flush table ip cuts");
}

void Network::Forward(int front, int front_port, int back, int back_port) {
  Execute({"ip", "netns", "exec", NamespaceOf(front), "sh", "-c",
           "echo 1 > /proc/sys/net/ipv4/ip_forward"});
  Nft(front,
      absl::Substitute(
          "add table ip nat; "
          "add chain ip nat in { type nat hook prerouting priority -100; }; "
          "add chain ip nat out { type nat hook postrouting priority 100; }; "
          "add rule ip nat in tcp dport $0 dnat to $1:$2; "
          "add rule ip nat out masquerade",
          front_port, AddressOf(back), back_port));
  Nft(back, absl::Substitute(
                "add rule ip cuts input tcp dport $0 ip saddr != $1 drop",
                back_port, AddressOf(front)));
}

void Network::SetNames(const std::vector<std::pair<std::string, int>>& names) {
  std::string lines;
  for (const auto& [name, host] : names)
    absl::StrAppend(&lines, AddressOf(host), " ", name, "\n");
  folder_.Write("hosts", lines);
}

}  // namespace troupe::test
