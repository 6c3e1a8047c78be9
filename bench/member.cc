#include "bench/member.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <thread>
#include <utility>

#include "troupe/core/check.h"

namespace troupe::bench {
namespace {

std::string FreeAddress() {
  const int probe = socket(AF_INET, SOCK_STREAM, 0);
  sockaddr_in address = {.sin_family = AF_INET,
                         .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t size = sizeof address;
  TROUPE_CHECK(bind(probe, reinterpret_cast<sockaddr*>(&address), size) == 0);
  getsockname(probe, reinterpret_cast<sockaddr*>(&address), &size);
  close(probe);
  return "127.0.0.1:" + std::to_string(ntohs(address.sin_port));
}

}  // namespace

Member::Member(const std::string& seed, const Deploy& deploy)
    : data_dir_(std::filesystem::temp_directory_path() /
                ("troupe-bench-" + std::to_string(getpid()))) {
  Config config;
  config.name = "troupe";
  config.listen = FreeAddress();
  config.cluster.data_dir = data_dir_;
  config.cluster.min_members = kNodes;
  if (!seed.empty()) config.cluster.seeds = {seed};
  Types types;
  deploy(config, types);
  node_ = Node::Start(std::move(config), std::move(types),
                      {.log = [](const LogRecord&) {}})
              .value();
}

Member::~Member() {
  // There is nobody left to hand over to.
  node_->cluster().Stop();
  node_ = nullptr;
  std::filesystem::remove_all(data_dir_);
}

void Member::AwaitWhole() const {
  TROUPE_CHECK(node_->cluster().AwaitReady(std::chrono::minutes(1)).ok());
  while (std::ranges::count(node_->cluster().state().view->members,
                            MemberStatus::kUp,
                            &troupe::Member::status) < kNodes)
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
}

}  // namespace troupe::bench
