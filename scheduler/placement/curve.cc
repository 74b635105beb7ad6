#include "scheduler/placement/curve.h"

#include <algorithm>
#include <cmath>
#include <mutex>

namespace hetd::scheduler {
namespace {

constexpr double kMinSeconds = 1e-7;

// Further off, a ratio may be all fixed costs on one side and none on the other.
constexpr int kFarthestClass = 4;

// A lone sample may be an outlier, so it is believed only this far above what was expected.
constexpr double kMaxFirstRatio = 3;

// A full ring's median moves slowly, and finding it is most of a sample's cost.
constexpr uint32_t kSamplesBetweenMedians = 4;

constexpr uint32_t kMaxInMean = 256;

// Beyond this factor, a difference is no longer noise.
bool AreAlike(float a, float b) { return a < 2 * b && b < 2 * a; }

int ClassOf(double nominal) {
  return std::clamp(std::ilogb(nominal / kMinSeconds), 0, Curve::kClasses - 1);
}

}  // namespace

double Curve::Ratio(double nominal) const {
  const int size = ClassOf(nominal);
  for (int distance = 0; distance <= kFarthestClass; ++distance) {
    for (const int near : {size + distance, size - distance}) {
      if (near < 0 || near >= kClasses) continue;
      const float ratio = answers_[near].load(std::memory_order_relaxed);
      if (ratio > 0) return ratio;
    }
  }
  return 0;
}

void Curve::Learn(double nominal, double measured) {
  if (!(measured > 0)) return;
  const std::unique_lock lock(lock_, std::try_to_lock);
  if (!lock) return;
  Add(ClassOf(nominal), static_cast<float>(measured / nominal), Ratio(nominal));
  if (!has_learned()) has_learned_.store(true, std::memory_order_relaxed);
}

void Curve::Add(int size, float ratio, double expected) {
  Ring& ring = rings_[size];
  ring.ratios[ring.count++ % kSamples] = ratio;
  if (const float median = answers_[size].load(std::memory_order_relaxed);
      AreAlike(ratio, median)) {
    ring.in_mean = AreAlike(ring.mean, median) ? std::min(ring.in_mean + 1, kMaxInMean) : 1;
    ring.mean += (ratio - ring.mean) / static_cast<float>(ring.in_mean);
  }
  if (ring.count > kSamples && ring.count % kSamplesBetweenMedians != 0) return;
  // Of two middles the lower, since whatever disturbs a task makes it slower.
  std::array ratios = ring.ratios;
  const uint32_t count = std::min<uint32_t>(ring.count, kSamples);
  auto* const middle = ratios.begin() + (statistic_ == Statistic::kMedian ? (count - 1) / 2 : 0);
  std::nth_element(ratios.begin(), middle, ratios.begin() + count);
  double most = count == 1 ? kMaxFirstRatio * std::max(expected, 1.0) : *middle;
  // Until the ring is full, all may have been slowed alike.
  if (statistic_ == Statistic::kLeast && count < kSamples) most = expected > 0 ? expected : 1;
  answers_[size].store(std::min(*middle, static_cast<float>(most)), std::memory_order_relaxed);
}

std::vector<Curve::Class> Curve::Save() {
  const std::lock_guard lock(lock_);
  std::vector<Class> classes;
  for (int size = 0; size < kClasses; ++size) {
    const Ring& ring = rings_[size];
    if (ring.count == 0) continue;
    const float median = answers_[size].load(std::memory_order_relaxed);
    const bool knows_better =
        statistic_ == Statistic::kMedian && ring.in_mean > kSamples && AreAlike(ring.mean, median);
    const float scale = knows_better ? ring.mean / median : 1;
    Class& saved = classes.emplace_back(size);
    for (uint32_t i = ring.count - std::min<uint32_t>(ring.count, kSamples); i < ring.count; ++i) {
      saved.ratios.push_back(scale * ring.ratios[i % kSamples]);
    }
  }
  return classes;
}

void Curve::Restore(const Class& saved) {
  for (const float ratio : saved.ratios) Add(saved.size, ratio, 0);
}

}  // namespace hetd::scheduler
