// An actor that does what a test tells it to, and a fixture around it.
#ifndef TROUPE_TESTS_CORE_PUPPET_H_
#define TROUPE_TESTS_CORE_PUPPET_H_

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <chrono>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "troupe/core/system.h"
#include "troupe/core/task_function.h"
#include "troupe/testkit/testkit.h"

namespace troupe {

using std::chrono_literals::operator""h;
using std::chrono_literals::operator""ms;
using std::chrono_literals::operator""s;
using ::testing::Contains;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testkit::Await;
using testkit::AwaitError;
using testkit::Probe;
using testkit::TestSystem;

using Lines = std::vector<std::string>;

class Puppet;

struct Do {
  std::function<void(Puppet&)> run;
};
struct DoAsync {
  TaskFunction<void(Puppet&)> run;
};
struct Throw {};
struct Get {};

struct Script {
  Lines* hooks = nullptr;  // Gets "NAME hook" for each.
  Lines* mail = nullptr;   // Gets "NAME 7", "NAME timeout" or "NAME lost X".
  std::function<void(Puppet&)> on_start;
  std::function<void(Puppet&)> on_stop;
  bool keep_children = false;
};

class Puppet : public Actor {
 public:
  using Accepts =
      Messages<Do, DoAsync, Throw, Get, int, Terminated, ReceiveTimeout>;

  explicit Puppet(Script script = {});
  ~Puppet() override;

  void On(const Do& step) { step.run(*this); }
  Task<> On(const DoAsync& step) { co_await step.run(*this); }
  void On(Throw) { throw std::runtime_error("boom"); }
  int On(Get) { return sum_; }
  void On(int n);
  void On(const Terminated& terminated);
  void On(ReceiveTimeout) { Note("timeout"); }

  void Note(const std::string& text);

  using Actor::Become, Actor::BecomeStacked, Actor::CancelTimer, Actor::Child,
      Actor::Children, Actor::Forward, Actor::HasTimer, Actor::Parent,
      Actor::Reply, Actor::RunBlocking, Actor::RunTask, Actor::Select,
      Actor::Self, Actor::Sender, Actor::SetReceiveTimeout, Actor::SetReentrant,
      Actor::SetSupervision, Actor::Sleep, Actor::Spawn, Actor::StartTimer,
      Actor::Stash, Actor::Stop, Actor::System, Actor::Unbecome,
      Actor::Unhandled, Actor::UnstashAll, Actor::Unwatch, Actor::Watch,
      Actor::WatchWith;

 private:
  void PreStart() override;
  void PostStop() override;
  void PreRestart(const std::exception& cause) override;
  void PostRestart(const std::exception& cause) override;
  void NoteHook(const std::string& hook);

  const Script script_;
  const std::string name_;
  int sum_ = 0;
};

Supervision Always(Directive directive);
std::string TextOf(const absl::Status& status);
Lines PathsOf(const std::vector<AnyRef>& actors);

// Keeps an actor from its mail for a while.
void Occupy(const AnyRef& actor, Duration duration);

class PuppetTest : public ::testing::Test {
 protected:
  explicit PuppetTest(SystemOptions options = {});

  // These start a puppet that writes to Hooks() and Mail().
  Ref<Puppet> Start(std::string_view name, ActorOptions options = {},
                    Script script = {});
  Ref<Puppet> StartUnder(const AnyRef& parent, std::string_view name,
                         ActorOptions options = {}, Script script = {});

  // Runs the actors, and gives what they have noted since the last call.
  Lines Hooks();
  Lines Mail();

  // Runs `step` in the actor, after its other mail.
  void In(const AnyRef& actor, std::function<void(Puppet&)> step);

  Props PropsOf(ActorOptions options, Script script);

  Lines hooks_;
  Lines mail_;
  TestSystem system_;
  Probe probe_{system_};
};

}  // namespace troupe

#endif  // TROUPE_TESTS_CORE_PUPPET_H_
