#include "kernels/fem/integration/variants.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

using scheduler::ElementType;
using scheduler::Knob;
using scheduler::Launch;
using scheduler::Tunable;

// Streaming stores pass the cache, and staged ones go through local memory to be coalesced.
std::vector<Knob> KnobsOf(const scheduler::DeviceInfo& device, const Element& element) {
  Knob group{"group"};
  for (const int size : kGroupSizes) group.values.push_back(absl::StrCat(size));
  if (!IsUnrolled(element)) {
    const Knob kept{"points", {"all", "half", "quarter"}};
    return device.is_host ? std::vector{kept} : std::vector{kept, group};
  }
  Knob order{"order", {"points", "rows"}};
  if (element.figure == Figure::kPrism) order.values.insert(order.values.begin(), "levels");
  if (device.is_host) return {order, {"stores", {"streaming", "cached"}}};
  return {order,
          {"stores", {"staged", "direct"}},
          {"coefficients", {"registers", "local"}},
          {"geometry", {"registers", "local"}},
          group};
}

std::string TunableName(const Element& element, ElementType type) {
  return absl::StrCat("integrate ", element.name, " ", NameOf(type));
}

// In the order of their CellTypes.
std::vector<Tunable> TunablesOf(bool are_unrolled) {
  std::vector<const Element*> elements;
  for (const Element& element : Element::All()) {
    if (element.dimension >= 2 && IsUnrolled(element) == are_unrolled) elements.push_back(&element);
  }
  std::ranges::sort(elements, {}, &Element::cell_type);
  std::vector<Tunable> all;
  for (const ElementType type : {ElementType::kF32, ElementType::kF64}) {
    for (const Element* const element : elements) {
      all.push_back(
          {TunableName(*element, type), type == ElementType::kF64,
           [element](const scheduler::DeviceInfo& device) { return KnobsOf(device, *element); },
           [type, element](const Launch& launch) {
             return PrepareTuningProblem(launch, type, *element);
           }});
    }
  }
  return all;
}

template <typename Real>
void WriteShapesAs(const Element& element, Real* to) {
  for (const auto& [weight, shapes] : element.samples) {
    for (int i = 0; i < element.nodes; ++i) to = std::ranges::copy(shapes[i], to).out;
    *to++ = static_cast<Real>(weight);
  }
}

}  // namespace

void WriteShapes(const Element& element, ElementType type, std::byte* table) {
  type == ElementType::kF32 ? WriteShapesAs(element, reinterpret_cast<float*>(table))
                            : WriteShapesAs(element, reinterpret_cast<double*>(table));
}

const std::vector<Tunable>& UnrolledTunables() {
  static const auto& tunables = *new std::vector(TunablesOf(/*are_unrolled=*/true));
  return tunables;
}

const std::vector<Tunable>& TabulatedTunables() {
  static const auto& tunables = *new std::vector(TunablesOf(/*are_unrolled=*/false));
  return tunables;
}

absl::Status Integrate(const Launch& launch, const Element& element,
                       const scheduler::Tuning& tuning) {
  if (!launch.device.info().is_host) return IntegrateOnDevice(launch, element, tuning);
  return IsUnrolled(element) ? IntegrateUnrolledOnHost(launch, tuning)
                             : IntegrateTabulatedOnHost(launch, element, tuning);
}

absl::Status IntegrateTuned(const Launch& launch, const Element& element, bool may_tune) {
  const Tunable& tunable =
      *std::ranges::find(IsUnrolled(element) ? UnrolledTunables() : TabulatedTunables(),
                         TunableName(element, launch.tiles[kLoads].type), &Tunable::name);
  HETD_ASSIGN_OR_RETURN(const scheduler::Tuning tuning,
                        launch.tuner->Choose(tunable, launch, may_tune));
  return Integrate(launch, element, tuning);
}

}  // namespace hetd::fem
