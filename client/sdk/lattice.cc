#include "hetd/lattice.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/status_macros.h"
#include "client/sdk/lattice_links.h"

namespace hetd {
namespace {

using internal::SpecialLink;

constexpr Cell kDirections2d[] = {{0, 0}, {1, 0},   {-1, 0}, {0, 1}, {0, -1},
                                  {1, 1}, {-1, -1}, {1, -1}, {-1, 1}};
constexpr Cell kDirections3d[] = {{0, 0, 0},   {1, 0, 0},  {-1, 0, 0},  {0, 1, 0},   {0, -1, 0},
                                  {0, 0, 1},   {0, 0, -1}, {1, 1, 0},   {-1, -1, 0}, {1, 0, 1},
                                  {-1, 0, -1}, {0, 1, 1},  {0, -1, -1}, {1, -1, 0},  {-1, 1, 0},
                                  {1, 0, -1},  {-1, 0, 1}, {0, 1, -1},  {0, -1, 1}};

// Λ = (τ⁺ − ½)(τ⁻ − ½), which puts a straight wall exactly halfway.
constexpr double kMagic = 3.0 / 16;

enum BufferAt : uint8_t { kPopulations, kWords, kLinks, kValues, kWaveform, kClock };
enum LinkValue : uint8_t { kDistance, kAmount, kLeft, kEntered, kLinkValues };

// A buffer's column is a layer: a plane of rows in three dimensions, and one row in two.
struct Shape {
  explicit Shape(const LatticeSpec& spec)
      : directions(std::ssize(LatticeDirections(spec.dimensions()))),
        element_bytes(spec.type == ElementType::kF32 ? 4 : 8),
        aligned(64 / element_bytes),
        pitch((spec.size[0] + 2 + aligned - 1) / aligned * aligned),
        rows(spec.dimensions() == 3 ? spec.size[1] : 1),
        layers(spec.size.back()) {}

  int64_t populations_in_layer() const { return rows * directions * pitch + aligned; }

  int64_t directions, element_bytes, aligned, pitch, rows, layers;
};

LatticeLayout LayoutOf(int dimensions, int64_t row, int64_t layer, int64_t k) {
  return dimensions == 3 ? LatticeLayout{row, layer, k} : LatticeLayout{layer, 0, k};
}

template <typename Work>
auto InPrecision(ElementType type, const Work& work) {
  return type == ElementType::kF32 ? work(float{}) : work(double{});
}

template <typename T>
absl::Status StoreLinks(const std::vector<SpecialLink>& links, const Geometry& geometry,
                        int dimensions, const Buffer& table, const Buffer& numbers) {
  HETD_ASSIGN_OR_RETURN(const View<int32_t> places, table.Write<int32_t>());
  HETD_ASSIGN_OR_RETURN(const View<T> values, numbers.Write<T>());
  for (int64_t i = 0; i < std::ssize(links); ++i) {
    const SpecialLink& link = links[i];
    const auto kind = static_cast<int>(geometry.surfaces[link.surface].kind);
    places(0, i) = link.cell[0];
    places(1, i) = dimensions == 3 ? link.cell[1] : 0;
    places(2, i) = link.cell[dimensions - 1];
    places(3, i) = link.direction | kind << SpecialLink::kKindShift |
                   link.surface << SpecialLink::kSurfaceShift;
    values(kDistance, i) = link.distance;
    values(kAmount, i) = link.amount;
    values(kLeft, i) = values(kEntered, i) = LatticeWeight(dimensions, link.direction);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Span<const Cell> LatticeDirections(int dimensions) {
  return dimensions == 2 ? absl::MakeConstSpan(kDirections2d) : absl::MakeConstSpan(kDirections3d);
}

double LatticeWeight(int dimensions, int direction) {
  if (direction > 2 * dimensions) return 1.0 / 36;
  if (dimensions == 2) return direction == 0 ? 4.0 / 9 : 1.0 / 9;
  return direction == 0 ? 1.0 / 3 : 1.0 / 18;
}

absl::StatusOr<double> Lattice::BytesFor(const LatticeSpec& spec) {
  constexpr int64_t kMostIndex = std::numeric_limits<int32_t>::max();
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (spec.dimensions() < 2 || spec.dimensions() > 3 || std::ranges::min(spec.size) < 1 ||
      std::ranges::max(spec.size) > kMostIndex) {
    return absl::InvalidArgumentError(
        absl::StrCat("a lattice has two or three extents from 1 to 2^31 - 1, unlike ",
                     absl::StrJoin(spec.size, " x ")));
  }
  if (spec.type != ElementType::kF32 && spec.type != ElementType::kF64) {
    return absl::InvalidArgumentError("a lattice holds f32 or f64");
  }
  if (!(spec.tau > 0.5) || !is_finite(spec.tau)) {
    return absl::InvalidArgumentError(
        absl::StrCat("tau is ", spec.tau, ", and must be above 1/2 for a positive viscosity"));
  }
  if (!std::ranges::all_of(spec.force, is_finite) ||
      (spec.dimensions() == 2 && spec.force[2] != 0)) {
    return absl::InvalidArgumentError("the force must be finite, and lie in the lattice's axes");
  }
  if (spec.inflow.waveform.empty() || !std::ranges::all_of(spec.inflow.waveform, is_finite)) {
    return absl::InvalidArgumentError(
        "the inflow's waveform needs at least one sample, all finite");
  }
  const Shape shape(spec);
  return static_cast<double>(shape.layers) * static_cast<double>(shape.rows * shape.pitch) *
         static_cast<double>(shape.directions * shape.element_bytes + sizeof(int32_t));
}

absl::StatusOr<Lattice> Lattice::Create(const Job& job, const LatticeSpec& spec,
                                        const Geometry& geometry) {
  HETD_ASSIGN_OR_RETURN(const double bytes, BytesFor(spec));
  if (bytes > 0x1p62) {
    return absl::OutOfRangeError(absl::StrCat("the lattice needs ", bytes, " bytes"));
  }
  HETD_RETURN_IF_ERROR(internal::CheckGeometry(spec, geometry));
  const Shape shape(spec);
  Lattice lattice;
  lattice.spec_ = spec;
  lattice.surfaces_ = std::ssize(geometry.surfaces);
  const auto add = [&](const char* name, ElementType type, int64_t rows, int64_t cols) {
    auto buffer = job.CreateBuffer({type, rows, cols, {.name = name}});
    if (buffer.ok()) lattice.buffers_.push_back(*buffer);
    return buffer.status();
  };
  // The largest comes first, so that a lattice which does not fit is refused before any other.
  HETD_RETURN_IF_ERROR(add("populations", spec.type, shape.populations_in_layer(), shape.layers));
  HETD_RETURN_IF_ERROR(add("words", ElementType::kI32, shape.rows * shape.pitch, shape.layers));
  HETD_ASSIGN_OR_RETURN(const auto words, lattice.buffers_[kWords].Overwrite<int32_t>());
  HETD_ASSIGN_OR_RETURN(const internal::LinkedGeometry linked,
                        internal::LinkGeometry(spec, geometry, words.data(), shape.pitch));
  lattice.fluid_cells_ = linked.fluid_cells;
  lattice.links_ = std::ssize(linked.links);

  const int64_t columns = std::max<int64_t>(lattice.links_, 1);  // A buffer is never empty.
  HETD_RETURN_IF_ERROR(add("links", ElementType::kI32, 4, columns));
  HETD_RETURN_IF_ERROR(add("link values", spec.type, kLinkValues, columns));
  HETD_RETURN_IF_ERROR(add("waveform", ElementType::kF64, std::ssize(spec.inflow.waveform), 1));
  HETD_RETURN_IF_ERROR(add("clock", ElementType::kI64, 1, 1));
  HETD_RETURN_IF_ERROR(InPrecision(spec.type, [&]<typename T>(T) {
    return StoreLinks<T>(linked.links, geometry, spec.dimensions(), lattice.buffers_[kLinks],
                         lattice.buffers_[kValues]);
  }));
  HETD_ASSIGN_OR_RETURN(const auto waveform, lattice.buffers_[kWaveform].Overwrite<double>());
  std::ranges::copy(spec.inflow.waveform, waveform.data());
  HETD_RETURN_IF_ERROR(lattice.Initialise([](const Cell&) { return Flow(); }));
  return lattice;
}

LatticeLayout Lattice::layout() const {
  const Shape shape(spec_);
  return LayoutOf(spec_.dimensions(), shape.directions * shape.pitch, shape.populations_in_layer(),
                  shape.pitch);
}

Task Lattice::Request(const char* name, std::initializer_list<Tile> more_tiles) const {
  const Shape shape(spec_);
  Task task{name,
            {{buffers_[kPopulations]}, {buffers_[kWords]}},
            {shape.directions, spec_.size[0], shape.rows, spec_.slabs, spec_.force[0],
             spec_.force[1], spec_.force[2]}};
  for (const Tile& tile : more_tiles) task.operands.push_back({tile});
  return task;
}

Task Lattice::Steps(int64_t count) const {
  Task task = Request("lbm_steps",
                      {buffers_[kLinks], buffers_[kValues], buffers_[kWaveform], buffers_[kClock]});
  const double odd_tau =
      spec_.collision == Collision::kTrt ? 0.5 + kMagic / (spec_.tau - 0.5) : spec_.tau;
  task.scalars.insert(task.scalars.end(),
                      {count, spec_.tau, odd_tau, links_, spec_.inflow.period, spec_.inflow.ramp});
  return task;
}

absl::Status Lattice::Initialise(const std::function<Flow(const Cell&)>& flow) const {
  // Stepping again after a failure needs all that steps write to be sound.
  HETD_RETURN_IF_ERROR(clock().Write<int64_t>().status());
  return InPrecision(spec_.type, [&]<typename T>(T) -> absl::Status {
    HETD_RETURN_IF_ERROR(buffers_[kValues].Write<T>().status());
    HETD_ASSIGN_OR_RETURN(const View<T> f, populations().Overwrite<T>());
    const LatticeLayout place = layout();
    const Cell extent = spec_.extent();
    const absl::Span<const Cell> directions = LatticeDirections(spec_.dimensions());
    const auto dot = [](const auto& a, const Vector3& b) {
      return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    };
    std::vector<Flow> flows(extent[0]);
    for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
      const Cell first = {0, row % extent[1], row / extent[1]};
      for (int64_t x = 0; x < extent[0]; ++x) flows[x] = flow({x, first[1], first[2]});
      for (int k = 0; k < std::ssize(directions); ++k) {
        const Cell c = directions[k];
        const double w = LatticeWeight(spec_.dimensions(), k);
        // After a collision the momentum is half a force ahead of the velocity.
        const double pushed = 1.5 * dot(c, spec_.force);
        T* line = f.data() + place(first, k);
        for (const auto& [density, u] : flows) {
          const double cu = dot(c, u);
          *line++ = w * (density * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * dot(u, u)) + pushed);
        }
      }
    }
    return absl::OkStatus();
  });
}

absl::StatusOr<FlowField> Lattice::Fields(const Job& job, const RunOptions& options) const {
  const Shape shape(spec_);
  const int64_t cells = shape.rows * spec_.size[0], values = (1 + spec_.dimensions()) * cells;
  HETD_ASSIGN_OR_RETURN(const Buffer buffer,
                        job.CreateBuffer({spec_.type, values, shape.layers, {.name = "fields"}}));
  const Run run = job.Submit(Request("lbm_fields", {buffer}), options);
  HETD_RETURN_IF_ERROR(run.Wait());
  FlowField field;
  field.layout_ = LayoutOf(spec_.dimensions(), spec_.size[0], values, cells);
  field.dimensions_ = spec_.dimensions();
  field.report_ = run.report();
  const auto open = [&]<typename T>(const T*& data) -> absl::Status {
    HETD_ASSIGN_OR_RETURN(View<const T> view, buffer.Read<T>());
    data = view.data();
    field.report_.bytes_copied += view.bytes_copied();
    field.view_ = std::make_shared<View<const T>>(std::move(view));
    return absl::OkStatus();
  };
  HETD_RETURN_IF_ERROR(spec_.type == ElementType::kF32 ? open(field.f32_) : open(field.f64_));
  return field;
}

absl::StatusOr<std::vector<Load>> Lattice::Loads() const {
  return InPrecision(spec_.type, [&]<typename T>(T) -> absl::StatusOr<std::vector<Load>> {
    HETD_ASSIGN_OR_RETURN(const auto places, buffers_[kLinks].Read<int32_t>());
    HETD_ASSIGN_OR_RETURN(const auto values, buffers_[kValues].Read<T>());
    std::vector<Load> loads(surfaces_);
    for (int64_t i = 0; i < links_; ++i) {
      const int k = places(3, i) % (1 << SpecialLink::kKindShift);
      Load& load = loads.at(places(3, i) >> SpecialLink::kSurfaceShift);
      const double left = values(kLeft, i), entered = values(kEntered, i);
      const double momentum = left + entered - 2 * LatticeWeight(spec_.dimensions(), k);
      const Cell& c = LatticeDirections(spec_.dimensions())[k];
      for (int axis = 0; axis < 3; ++axis) load.force[axis] -= momentum * c[axis];
      load.inflow += values(kDistance, i) == 0.5 ? entered - left : values(kAmount, i);
    }
    return loads;
  });
}

}  // namespace hetd
