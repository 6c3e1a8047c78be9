#ifndef TROUPE_TESTS_SIM_NETWORK_H_
#define TROUPE_TESTS_SIM_NETWORK_H_

#include <chrono>
#include <cstdint>
#include <map>
#include <random>
#include <set>
#include <utility>

#include "troupe/core/time.h"

namespace troupe::sim {

// Unlike the standard distributions, the same with every library.
class Random {
 public:
  explicit Random(uint64_t seed) : engine_(seed) {}

  uint64_t Next() { return engine_(); }
  int Below(int bound) { return static_cast<int>(Next() % bound); }
  bool Percent(int chance) { return chance > 0 && Below(100) < chance; }
  Duration Between(Duration low, Duration high) {
    return low + Duration(Next() % ((high - low).count() + 1));
  }

 private:
  std::mt19937_64 engine_;
};

// How all links behave. Only delay applies to the data lane.
struct Weather {
  Duration min_delay = std::chrono::microseconds(100);
  Duration max_delay = std::chrono::milliseconds(2);
  int loss_percent = 0;
  int duplicate_percent = 0;
  int straggler_percent = 0;  // Packets that take up to 8 s.
};

// Decides the fate of messages between nodes, which it knows by number.
class Network {
 public:
  explicit Network(Random& random) : random_(random) {}

  Weather weather;

  void CutOneWay(int from, int to) { cuts_.insert({from, to}); }
  void Cut(int a, int b) { cuts_.insert({{a, b}, {b, a}}); }
  void Heal() { cuts_.clear(); }
  bool IsCut(int from, int to) const { return cuts_.contains({from, to}); }

  // How many copies of a control packet arrive, and after how long each.
  int Copies(int from, int to) {
    if (IsCut(from, to) || random_.Percent(weather.loss_percent)) return 0;
    return random_.Percent(weather.duplicate_percent) ? 2 : 1;
  }
  Duration ControlDelay() {
    return random_.Between(weather.min_delay,
                           random_.Percent(weather.straggler_percent)
                               ? std::chrono::seconds(8)
                               : weather.max_delay);
  }

  // When a data message arrives: never before the one sent before it.
  Duration DataArrival(int from, int to, Duration now) {
    Duration& last = last_arrival_[{from, to}];
    last = std::max(
        last, now + random_.Between(weather.min_delay, weather.max_delay));
    return last;
  }

 private:
  Random& random_;
  std::set<std::pair<int, int>> cuts_;
  std::map<std::pair<int, int>, Duration> last_arrival_;
};

}  // namespace troupe::sim

#endif  // TROUPE_TESTS_SIM_NETWORK_H_
