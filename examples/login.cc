// A client that stashes requests until it has logged in: become, stash, a
// repeating timer, ask and pipe-to.
#include <chrono>
#include <iostream>
#include <string>
#include <utility>

#include "troupe/core/system.h"

struct LogIn {};
struct Token {
  std::string value;
};
struct Request {
  std::string page;
};
struct Retry {};

// Lets a client in at its third attempt.
class Server : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<LogIn>;

  absl::StatusOr<Token> On(LogIn) {
    if (++attempts_ < 3) return absl::UnavailableError("try again");
    return Token{"t0k3n"};
  }

 private:
  int attempts_ = 0;
};

class Client : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Request, Token>;

  explicit Client(troupe::Ref<Server> server) : server_(std::move(server)) {
    StartTimer("login", Retry{}, std::chrono::milliseconds(20),
               troupe::Repeat::kFixedDelay);
    Become([this](Request request) { Stash(std::move(request)); },
           [this](Retry) { server_.Ask(LogIn{}).PipeTo(Self()); },
           [](const troupe::Failure& failure) {
             std::cout << "login failed: " << failure.status.message() << '\n';
           },
           [this](Token token) {
             CancelTimer("login");
             BecomeReady(std::move(token));
             UnstashAll();
           });
  }

  std::string On(const Request& request) {
    return request.page + " with " + token_.value;
  }

  // An attempt that was under way when another succeeded still answers.
  void On(const Token&) {}

 private:
  void BecomeReady(Token token) {
    token_ = std::move(token);
    Unbecome();
  }

  const troupe::Ref<Server> server_;
  Token token_;
};

int main() {
  troupe::ActorSystem system;
  const auto client =
      system.Spawn<Client>("client", system.Spawn<Server>("server"));
  auto first = client.Ask(Request{"/inbox"});
  auto second = client.Ask(Request{"/drafts"});
  for (const absl::StatusOr<std::string>& page :
       {first.Wait(), second.Wait()}) {
    if (!page.ok()) return 1;
    std::cout << *page << '\n';
  }
}
