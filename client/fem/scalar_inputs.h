// A scalar problem's conditions, as the SDK's arrays at any time, and the flows that a solution has
// through them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "client/fem/expression.h"
#include "client/fem/scalar_materials.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// Constants go to the executor as coefficients and fluxes. Sources and fluxes that vary are
// integrated here, and go as loads on the nodes. A film goes as its values at the quadrature
// points.
class ScalarInputs {
 public:
  // `file` must outlive it.
  explicit ScalarInputs(const formats::GmshMesh& file) : file_(file) {}
  ScalarInputs(const ScalarInputs&) = delete;
  ScalarInputs& operator=(const ScalarInputs&) = delete;

  absl::Status Load(const Options& options);

  const SetNumbers& sets() const { return materials_.sets; }
  const std::vector<double>& coefficients() const { return materials_.coefficients; }
  const std::vector<double>& capacities() const { return materials_.capacities; }
  const std::vector<Flux>& fluxes() const { return fluxes_; }
  // At time 0.
  const std::vector<double>& fixed() const { return fixed_; }
  const std::vector<double>& initial() const { return initial_; }
  // Those that do not depend on time. It is empty if there are none.
  const std::vector<double>& loads() const { return loads_; }

  // Whether a fixed value or a load does.
  bool depends_on_time() const { return depends_on_time_; }
  // Sets the fixed values that depend on time, and adds the loads that do.
  absl::Status AddAt(double time, absl::Span<double> fixed, absl::Span<double> loads) const;
  bool has_changing_ambients() const { return has_changing_ambients_; }
  // Sets those of one of the fluxes, if they depend on time.
  absl::Status SetAmbients(double time, size_t flux, absl::Span<double> values) const;
  // Adds the loads of all the sources that are no constants, at time 0.
  absl::Status AddSources(bool upwinds, absl::Span<double> loads) const;

  // All but the flux.
  absl::StatusOr<Flows> FlowsOf(const FemSolution& solution, double time) const;

 private:
  struct Held {
    std::string group;
    std::vector<int32_t> nodes;  // Those for which it is the last condition.
    Expression value;            // A default one stands for an array.
  };
  // What flows in is `value`, or else transfer × (value − u).
  struct Surface {
    std::string group;
    formats::MeshPart faces;
    Expression value;
    std::optional<Expression> transfer = {};  // If it is of Robin's kind.
  };
  // The faces of one kind in a surface.
  struct Patch {
    size_t surface;
    int kind;
    std::vector<double> transfers = {}, ambients = {};
  };

  absl::Status LoadHeld(const Options& options);
  absl::Status LoadSurface(const GroupValues& given, bool is_robin);
  absl::Status LoadFilm(Patch& patch) const;
  absl::Status LoadFluxes();
  // At the patch's quadrature points.
  absl::StatusOr<std::vector<double>> ValuesOn(const Patch& patch, const Expression& expression,
                                               double time) const;
  absl::Status LoadInitial(const Options& options);
  absl::Status LoadSteadyLoads(const Options& options);
  absl::Status SetNodes(const Held& held, double time, absl::Span<double> values) const;
  // These two return the total, and add the loads unless `loads` is empty.
  absl::StatusOr<double> Integrate(const Surface& surface, double time,
                                   absl::Span<double> loads) const;
  absl::StatusOr<double> Integrate(const ScalarMaterials::Source& source, double time, bool upwinds,
                                   absl::Span<double> loads) const;

  const formats::GmshMesh& file_;
  ScalarMaterials materials_;
  std::vector<Held> held_;
  std::vector<Surface> surfaces_;
  std::vector<Patch> patches_;
  std::vector<Flux> fluxes_;  // One for each patch.
  std::vector<double> fixed_, initial_, loads_;
  double steady_source_ = 0;  // The total of the sources that are in `loads_`.
  bool upwinds_ = false, depends_on_time_ = false, has_changing_ambients_ = false;
};

}  // namespace hetd::fem
