// Each mistake must give exactly one error, with the text that it is marked by.
#include <memory>
#include <string>

#include "troupe/core/system.h"

struct Add {};
struct Get {};
struct Count {};
struct Told {};
struct Asked {};
struct Other {};

class Counter : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Add, Get>;
  void On(const Add&) {}
  Count On(const Get&) { return {}; }
};

class Forgetful : public troupe::Actor {
 public:
  using Accepts = troupe::Messages<Add>;
};

troupe::Task<> Use(const std::string&) { co_return; }

troupe::Task<> Try(troupe::ActorSystem& system, troupe::Ref<Counter> counter) {
  counter.Tell(troupe::Broadcast{Add{}});
  // Error: does not accept this message type
  counter.Tell(Told{});
  // Error: does not accept this message type
  static_cast<void>(co_await counter.Ask(Asked{}));
  // Error: does not accept this message type
  counter.Tell(troupe::Broadcast{Other{}});
  // Error: replies with another type
  static_cast<void>(co_await counter.Ask<Other>(Get{}));
  // Error: has no public On method
  system.Spawn<Forgetful>();
  // Error: lacks a message of the protocol
  troupe::Ref<troupe::Protocol<troupe::Call<Get, Other>>> narrow = counter;
  // Error: must be constructible from copies of these arguments
  system.Spawn<Counter>("counter", 1);
  // Error: an event must be copyable
  system.events().Publish(std::make_unique<int>());
  // Error: will be destroyed at the end of the full-expression
  troupe::Task<> dangling = Use(std::string("temporary"));

  co_return;
}
