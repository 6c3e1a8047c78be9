#include "tests/core/puppet.h"

#include <utility>

#include "troupe/core/host.h"

namespace troupe {

Puppet::Puppet(Script script)
    : script_(std::move(script)), name_(NameOf(Self())) {
  NoteHook("new");
}

Puppet::~Puppet() { NoteHook("delete"); }

void Puppet::On(int n) {
  sum_ += n;
  Note(std::to_string(n));
}

void Puppet::On(const Terminated& terminated) {
  Note("lost " + terminated.actor.Path());
}

void Puppet::Note(const std::string& text) {
  if (script_.mail != nullptr) script_.mail->push_back(name_ + " " + text);
}

void Puppet::NoteHook(const std::string& hook) {
  if (script_.hooks != nullptr) script_.hooks->push_back(name_ + " " + hook);
}

void Puppet::PreStart() {
  NoteHook("start");
  if (script_.on_start) script_.on_start(*this);
}

void Puppet::PostStop() {
  NoteHook("stop");
  if (script_.on_stop) script_.on_stop(*this);
}

void Puppet::PreRestart(const std::exception& cause) {
  NoteHook(std::string("pre-restart ") + cause.what());
  if (!script_.keep_children) Actor::PreRestart(cause);
}

void Puppet::PostRestart(const std::exception& cause) {
  NoteHook("post-restart");
  Actor::PostRestart(cause);
}

Supervision Always(Directive directive) {
  return {.decide = [directive](const std::exception&) { return directive; }};
}

std::string TextOf(const absl::Status& status) {
  return std::string(status.message());
}

Lines PathsOf(const std::vector<AnyRef>& actors) {
  Lines paths;
  for (const AnyRef& actor : actors) paths.push_back(actor.Path());
  return paths;
}

void Occupy(const AnyRef& actor, Duration duration) {
  actor.Tell(DoAsync{
      [duration](Puppet& self) -> Task<> { co_await self.Sleep(duration); }});
}

PuppetTest::PuppetTest(SystemOptions options) : system_(std::move(options)) {}

Props PuppetTest::PropsOf(ActorOptions options, Script script) {
  script.hooks = &hooks_;
  script.mail = &mail_;
  return Props::Of<Puppet>(std::move(script)).With(std::move(options));
}

Ref<Puppet> PuppetTest::Start(std::string_view name, ActorOptions options,
                              Script script) {
  return system_.Spawn(PropsOf(std::move(options), std::move(script)), name)
      .As<Puppet>();
}

Ref<Puppet> PuppetTest::StartUnder(const AnyRef& parent, std::string_view name,
                                   ActorOptions options, Script script) {
  AnyRef child;
  In(parent,
     [&](Puppet& self) { child = self.Spawn(PropsOf(options, script), name); });
  return child.As<Puppet>();
}

Lines PuppetTest::Hooks() {
  system_.RunUntilIdle();
  return std::exchange(hooks_, {});
}

Lines PuppetTest::Mail() {
  system_.RunUntilIdle();
  return std::exchange(mail_, {});
}

void PuppetTest::In(const AnyRef& actor, std::function<void(Puppet&)> step) {
  Await(actor.Ask(Do{std::move(step)}));
}

}  // namespace troupe
