#include "core/src/crowding.h"

#include <algorithm>
#include <cmath>

namespace troupe::internal {
namespace {

constexpr double kNetworkBoundShare = 0.08;
constexpr double kSampleWeight = 0.125;

void Blend(double& average, double sample) {
  average += kSampleWeight * (sample - average);
}

}  // namespace

int Crowding::Limit(int parallelism, const Sample& sample, int cores,
                    int (*runnable)()) {
  const std::chrono::duration<double> worked =
      (sample.now - last_.now) * std::max(sample.awake, 1);
  if (worked.count() > 0)
    Blend(polling_share_,
          std::min((sample.polling - last_.polling) / worked, 1.0));
  last_ = sample;
  if (polling_share_ < kNetworkBoundShare) return parallelism;
  // The thread that asks is running too.
  Blend(other_threads_, std::max(runnable() - sample.awake - 1, 0));
  return std::clamp(cores - static_cast<int>(std::lround(other_threads_)), 1,
                    parallelism);
}

}  // namespace troupe::internal
