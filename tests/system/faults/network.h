#ifndef TROUPE_TESTS_SYSTEM_FAULTS_NETWORK_H_
#define TROUPE_TESTS_SYSTEM_FAULTS_NETWORK_H_

#include <functional>
#include <string>
#include <vector>

#include "tests/system/harness/daemon.h"

namespace troupe::test {

// Hosts in network namespaces, joined by a bridge that leads nowhere else. The
// test reaches all of them, whatever is cut. It needs root, ip and nft.
class Network {
 public:
  // Runs `test` on a thread with network and mount namespaces of its own. So
  // the machine's are untouched, and the kernel removes everything when the
  // thread and its processes end, however that comes. Start daemons within it.
  // False if this process may not make namespaces.
  [[nodiscard]] static bool Run(int hosts,
                                const std::function<void(Network&)>& test);

  static std::string AddressOf(int host);

  // Has the daemon run on that host from its next start.
  void Place(Daemon& daemon, int host);

  // Loses all packets between the two, and tells neither.
  void Cut(int host, int other);
  void Heal();

  // Sends connections for a port of `front` on to a port of `back`, as NAT
  // does. Other hosts can no longer dial that port of `back` themselves.
  void Forward(int front, int front_port, int back, int back_port);

  // Sets the names that resolve, on all hosts. One may have several hosts.
  void SetNames(const std::vector<std::pair<std::string, int>>& names);

 private:
  explicit Network(int hosts);

  const int hosts_;
  const TempDir folder_;
};

}  // namespace troupe::test

#endif  // TROUPE_TESTS_SYSTEM_FAULTS_NETWORK_H_
