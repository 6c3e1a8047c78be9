#include "tests/sim/world.h"

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "cluster/src/change.h"
#include "cluster/src/voters.h"
#include "tests/sim/node.h"

namespace troupe::sim {

using namespace std::chrono_literals;

World::World(uint64_t seed, WorldOptions options)
    : options_(options),
      tracing_(std::getenv("TROUPE_SIM_SEED") != nullptr),
      random_(seed),
      history_(options.check_leases) {}

World::~World() = default;

std::string World::AddressOf(int index) {
  return absl::StrCat("n", index, ":1");
}

Node& World::node(int index) {
  while (size() <= index) {
    nodes_.push_back(std::make_unique<Node>(*this, size()));
  }
  return *nodes_[index];
}

bool World::Form(int count) {
  for (int i = 0; i < count; ++i) node(i).Start();
  return RunUntilWhole(10s);
}

void World::Partition(const std::vector<int>& side) {
  for (int other = 0; other < size(); ++other) {
    if (membership::Contains(side, other)) continue;
    for (const int inside : side) network_.Cut(inside, other);
  }
}

int World::Locate(const std::string& address) const {
  const auto found = listening_.find(address);
  return found == listening_.end() ? -1 : found->second;
}

World::Event& World::Schedule(Duration at) {
  if (free_slots_.empty()) {
    free_slots_.push_back(static_cast<uint32_t>(events_.size()));
    events_.push_back(std::make_unique<Event>());
  }
  const uint32_t slot = free_slots_.back();
  free_slots_.pop_back();
  agenda_.push_back({at, ++scheduled_, slot});
  std::push_heap(agenda_.begin(), agenda_.end());
  return *events_[slot];
}

void World::After(Duration delay, std::function<void()> action) {
  Event& event = Schedule(now_ + delay);
  event.kind = Event::Kind::kAction;
  event.action = std::move(action);
}

void World::RunFor(Duration duration) {
  const Duration end = now_ + duration;
  while (status_.ok() && !agenda_.empty() && agenda_.front().at <= end) {
    std::pop_heap(agenda_.begin(), agenda_.end());
    const Entry entry = agenda_.back();
    agenda_.pop_back();
    now_ = entry.at;
    Event& event = *events_[entry.slot];
    if (event.kind == Event::Kind::kAction) {
      event.action();
    } else {
      nodes_[event.node]->Handle(event);
    }
    event.action = nullptr;
    event.message.reset();
    free_slots_.push_back(entry.slot);
    if (options_.plugin != nullptr) Check(options_.plugin->Check());
  }
  if (status_.ok()) now_ = end;
}

bool World::RunUntil(const std::function<bool()>& done, Duration limit) {
  for (const Duration end = now_ + limit; status_.ok(); RunFor(10ms)) {
    if (done()) return true;
    if (now_ >= end) break;
  }
  return false;
}

bool World::RunUntilWhole(Duration limit) {
  return RunUntil([&] { return IsWhole(); }, limit);
}

bool World::IsWhole() const {
  const View* view = nullptr;
  size_t running = 0;
  for (const auto& node : nodes_) {
    if (!node->running()) continue;
    ++running;
    const View& own = *node->disk().view;
    if (view == nullptr) view = &own;
    if (own.lineage != view->lineage || own.number != view->number ||
        node->leaving() || node->paused() || node->phase() != NodePhase::kUp ||
        !node->unreachable().empty() || node->disk().vote.has_change()) {
      return false;
    }
  }
  return view != nullptr && view->members.size() == running &&
         membership::BetterVoters(*view).empty();
}

std::string World::Describe() const {
  std::string text =
      absl::StrCat(status_.ToString(), "\nat ", FormatDuration(now_));
  for (const auto& node : nodes_) {
    absl::StrAppend(&text, "\n", node->address(),
                    node->running() ? " " : " stopped, was ",
                    std::string(ToString(node->phase())), " (", node->reason(),
                    ") ", node->disk().holding ? "holds " : "has left ",
                    sim::Describe(*node->disk().view));
  }
  return text;
}

void World::Check(const absl::Status& status) {
  if (!status.ok()) Fail(std::string(status.message()));
}

void World::Fail(std::string_view why) {
  if (!status_.ok()) return;
  Trace("FAILURE", why);
  status_ = absl::InternalError(
      absl::StrCat("at ", FormatDuration(now_), ": ", std::string(why)));
}

void World::Trace(std::string_view who, std::string_view text) const {
  if (!tracing_) return;
  std::fprintf(stderr, "%10.6f %.*s %.*s\n",
               std::chrono::duration<double>(now_).count(),
               static_cast<int>(who.size()), who.data(),
               static_cast<int>(text.size()), text.data());
}

}  // namespace troupe::sim
