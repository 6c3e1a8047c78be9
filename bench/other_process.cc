#include "bench/other_process.h"

#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <iostream>

#include "troupe/core/check.h"

namespace troupe::bench {

Server::Server(const char* name, void (*serve)(const std::string&)) {
  All().emplace(name, serve);
}

std::map<std::string, void (*)(const std::string&)>& Server::All() {
  static auto* const all =
      new std::map<std::string, void (*)(const std::string&)>;
  return *all;
}

void Server::AnnounceAndWait(const std::string& address) {
  std::cout << address << std::endl;
  std::cin.get();
}

OtherProcess::OtherProcess(std::string server, std::string argument) {
  int ends[2];
  TROUPE_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  char program[] = "troupe-bench";
  char flag[] = "--serve";
  char* arguments[] = {program, flag, server.data(), argument.data(), nullptr};
  TROUPE_CHECK(posix_spawn(&pid_, "/proc/self/exe", &actions, nullptr,
                           arguments, environ) == 0);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  socket_ = ends[0];
  for (char c = 0; read(socket_, &c, 1) == 1 && c != '\n';) address_ += c;
  TROUPE_CHECK(!address_.empty());
}

OtherProcess::~OtherProcess() {
  close(socket_);
  waitpid(pid_, nullptr, 0);
}

}  // namespace troupe::bench
