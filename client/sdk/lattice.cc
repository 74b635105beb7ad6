#include "hetd/lattice.h"

#include <algorithm>
#include <atomic>
#include <cmath>
#include <limits>
#include <mutex>
#include <numbers>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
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

// The errors from compressibility are about 5% at these.
constexpr double kMaxMach = 0.3;
constexpr double kMinCrossingsInPeriod = 20;  // Of sound, from an inlet to an outlet.

enum BufferAt : uint8_t { kPopulations, kWords, kLinks, kValueTable, kWaveform, kClock, kForm };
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

// Of the links' values, and at first of the populations.
template <typename T>
constexpr double kDatum = std::is_same_v<T, float> ? 1 : 0;

std::vector<std::string> WarnOfMach(double mach) {
  if (mach <= kMaxMach) return {};
  return {
      absl::StrFormat("the Mach number reaches %.3g: above %g the fluid is far from incompressible",
                      mach, kMaxMach)};
}

template <typename T>
absl::Status StoreLinks(const std::vector<SpecialLink>& links, const Geometry& geometry,
                        int dimensions, const Buffer& table, const Buffer& numbers) {
  HETD_ASSIGN_OR_RETURN(const View<int32_t> places, table.Write<int32_t>());
  HETD_ASSIGN_OR_RETURN(const View<T> values, numbers.Write<T>());
  for (int64_t i = 0; i < std::ssize(links); ++i) {
    const SpecialLink& link = links[i];
    const Surface::Kind kind = geometry.surfaces[link.surface].kind;
    places(0, i) = link.cell[0];
    places(1, i) = dimensions == 3 ? link.cell[1] : 0;
    places(2, i) = link.cell[dimensions - 1];
    places(3, i) = link.direction | static_cast<int>(kind) << SpecialLink::kKindShift |
                   link.surface << SpecialLink::kSurfaceShift;
    values(kDistance, i) = link.distance;
    values(kAmount, i) = link.amount - (kind == Surface::Kind::kOutlet ? kDatum<T> : 0);
    values(kLeft, i) = values(kEntered, i) =
        (1 - kDatum<T>)*LatticeWeight(dimensions, link.direction);
  }
  return absl::OkStatus();
}

}  // namespace

struct Lattice::Form {
  std::once_flag conversion;
  std::atomic<bool> is_whole = false;
};

double FlowField::PeakMach() const {
  double peak = 0;
  for (int64_t row = 0; row < extent_[1] * extent_[2]; ++row) {
    for (Cell cell = {0, row % extent_[1], row / extent_[1]}; cell[0] < extent_[0]; ++cell[0]) {
      const auto [ux, uy, uz] = (*this)(cell).velocity;
      peak = std::max(peak, ux * ux + uy * uy + uz * uz);
    }
  }
  return std::sqrt(3 * peak);
}

std::vector<std::string> FlowField::Warnings() const { return WarnOfMach(PeakMach()); }

absl::Span<const Cell> LatticeDirections(int dimensions) {
  return dimensions == 2 ? absl::MakeConstSpan(kDirections2d) : absl::MakeConstSpan(kDirections3d);
}

double LatticeWeight(int dimensions, int direction) {
  if (direction > 2 * dimensions) return 1.0 / 36;
  if (dimensions == 2) return direction == 0 ? 4.0 / 9 : 1.0 / 9;
  return direction == 0 ? 1.0 / 3 : 1.0 / 18;
}

absl::StatusOr<double> Lattice::BytesFor(const LatticeSpec& spec) {
  constexpr int64_t kMaxIndex = std::numeric_limits<int32_t>::max();
  const auto is_finite = [](double value) { return std::isfinite(value); };
  if (spec.dimensions() < 2 || spec.dimensions() > 3 || std::ranges::min(spec.size) < 1 ||
      std::ranges::max(spec.size) > kMaxIndex) {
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
  if (spec.inflow.waveform.size() > 1 && !(spec.inflow.period > 0)) {
    return absl::InvalidArgumentError("a waveform needs a period");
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
  internal::LinkedGeometry linked;
  {
    HETD_ASSIGN_OR_RETURN(const auto words, lattice.buffers_[kWords].Overwrite<int32_t>());
    HETD_ASSIGN_OR_RETURN(linked,
                          internal::LinkGeometry(spec, geometry, words.data(), shape.pitch));
  }
  lattice.fluid_cells_ = linked.fluid_cells;
  lattice.links_ = std::ssize(linked.links);
  lattice.fastest_ = linked.fastest;
  lattice.wall_faces_ = linked.wall_faces;
  lattice.passage_ = linked.passage;

  const int64_t columns = std::max<int64_t>(lattice.links_, 1);  // A buffer is never empty.
  HETD_RETURN_IF_ERROR(add("links", ElementType::kI32, 4, columns));
  HETD_RETURN_IF_ERROR(add("link values", spec.type, kLinkValues, columns));
  HETD_RETURN_IF_ERROR(add("waveform", ElementType::kF64, std::ssize(spec.inflow.waveform), 1));
  HETD_RETURN_IF_ERROR(add("clock", ElementType::kI64, 1, 1));
  if (spec.type == ElementType::kF32) {
    HETD_RETURN_IF_ERROR(add("form", ElementType::kI64, 2, 1));
    lattice.form_ = std::make_shared<Form>();
  }
  HETD_RETURN_IF_ERROR(InPrecision(spec.type, [&]<typename T>(T) {
    return StoreLinks<T>(linked.links, geometry, spec.dimensions(), lattice.buffers_[kLinks],
                         lattice.buffers_[kValueTable]);
  }));
  HETD_ASSIGN_OR_RETURN(const auto waveform, lattice.buffers_[kWaveform].Overwrite<double>());
  std::ranges::copy(spec.inflow.waveform, waveform.data());
  HETD_RETURN_IF_ERROR(lattice.Initialise([](const Cell&) { return Flow(); }));
  return lattice;
}

std::vector<std::string> Lattice::Warnings(double speed) const {
  using std::numbers::sqrt3;
  std::vector<std::string> warnings = WarnOfMach(std::max(speed, fastest_) * sqrt3);
  const double crossing = static_cast<double>(passage_) * sqrt3;
  const auto [least, most] = std::ranges::minmax(spec_.inflow.waveform);
  if (least < most && spec_.inflow.period < kMinCrossingsInPeriod * crossing) {
    warnings.push_back(absl::StrFormat(
        "sound takes %.0f steps from the inlet to an outlet, so with a period of %.0f steps the "
        "fluid resonates; an incompressible one needs a period of at least %.0f",
        crossing, spec_.inflow.period, kMinCrossingsInPeriod * crossing));
  }
  // In a slit of width H, BGK adds (16 Λ − 3) / 2H² to the mean speed.
  const double width = 2 * static_cast<double>(fluid_cells_) / static_cast<double>(wall_faces_);
  const double slip = 8 * (std::pow(spec_.tau - 0.5, 2) - kMagic) / (width * width);
  if (spec_.collision == Collision::kBgk && spec_.tau > 1.5 && slip > 0.05) {
    warnings.push_back(absl::StrFormat(
        "with tau = %.3g the fluid slips along walls, by about %.0f%% of its mean speed; use a tau "
        "near 1, or TRT",
        spec_.tau, 100 * slip));
  }
  return warnings;
}

const Buffer& Lattice::clock() const { return buffers_[kClock]; }

double Lattice::datum() const { return form_ != nullptr && !form_->is_whole ? 1 : 0; }

const Buffer& Lattice::populations() const {
  // It can fail only with the job, and then so does each use of the buffer.
  if (form_ != nullptr) std::call_once(form_->conversion, [this] { MakeWhole().IgnoreError(); });
  return stored();
}

// Requests find the form in a buffer, so that those which were made before this stay right.
absl::Status Lattice::MakeWhole() const {
  HETD_ASSIGN_OR_RETURN(const View<int64_t> form, buffers_[kForm].Write<int64_t>());
  form(0) = 1;
  form_->is_whole = true;
  // Writing would hide that the steps have failed.
  HETD_RETURN_IF_ERROR(stored().Read<float>().status());
  HETD_ASSIGN_OR_RETURN(const View<float> f, stored().Write<float>());
  const LatticeLayout place = layout();
  const auto [nx, ny, nz] = spec_.extent();
  for (int64_t row = 0; row < ny * nz; ++row) {
    for (int k = 0; k < std::ssize(LatticeDirections(spec_.dimensions())); ++k) {
      const double weight = LatticeWeight(spec_.dimensions(), k);
      for (float& value : absl::MakeSpan(f.data() + place({0, row % ny, row / ny}, k), nx)) {
        value = static_cast<float>(value + weight);
      }
    }
  }
  return absl::OkStatus();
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
  Task task =
      Request(form_ != nullptr ? "lbm_relative_steps" : "lbm_steps",
              {buffers_[kLinks], buffers_[kValueTable], buffers_[kWaveform], buffers_[kClock]});
  if (form_ != nullptr) task.operands.push_back({buffers_[kForm]});
  const double odd_tau =
      spec_.collision == Collision::kTrt ? 0.5 + kMagic / (spec_.tau - 0.5) : spec_.tau;
  task.scalars.insert(task.scalars.end(),
                      {count, spec_.tau, odd_tau, links_, spec_.inflow.period, spec_.inflow.ramp});
  return task;
}

absl::Status Lattice::Initialise(const std::function<Flow(const Cell&)>& flow) const {
  // Stepping again after a failure needs all that steps write to be sound.
  HETD_RETURN_IF_ERROR(clock().Write<int64_t>().status());
  if (form_ != nullptr) {
    HETD_ASSIGN_OR_RETURN(const View<int64_t> form, buffers_[kForm].Write<int64_t>());
    form(1) = 0;
  }
  HETD_ASSIGN_OR_RETURN(const View<const int32_t> words, buffers_[kWords].Read<int32_t>());
  const int64_t pitch = Shape(spec_).pitch;
  const double offset = datum();
  return InPrecision(spec_.type, [&]<typename T>(T) -> absl::Status {
    HETD_RETURN_IF_ERROR(buffers_[kValueTable].Write<T>().status());
    HETD_ASSIGN_OR_RETURN(const View<T> f, stored().Overwrite<T>());
    const LatticeLayout place = layout();
    const Cell extent = spec_.extent();
    const absl::Span<const Cell> directions = LatticeDirections(spec_.dimensions());
    const auto dot = [](const auto& a, const Vector3& b) {
      return a[0] * b[0] + a[1] * b[1] + a[2] * b[2];
    };
    std::vector<Flow> flows(extent[0]);
    for (int64_t row = 0; row < extent[1] * extent[2]; ++row) {
      const Cell first = {0, row % extent[1], row / extent[1]};
      for (int64_t x = 0; x < extent[0]; ++x) {
        const auto& [density, u] = flows[x] = flow({x, first[1], first[2]});
        if (density > 0 && std::isfinite(density + dot(u, u))) continue;
        if (words.data()[row * pitch + x] == internal::kSolidWord) continue;
        return absl::InvalidArgumentError(absl::StrCat(
            "the flow must be finite and its density above 0, unlike that of cell ", x, ", ",
            first[1], spec_.dimensions() == 3 ? absl::StrCat(", ", first[2]) : ""));
      }
      for (int k = 0; k < std::ssize(directions); ++k) {
        const Cell c = directions[k];
        const double w = LatticeWeight(spec_.dimensions(), k);
        // After a collision the momentum is half a force ahead of the velocity.
        const double pushed = 1.5 * dot(c, spec_.force);
        T* line = f.data() + place(first, k);
        for (const auto& [density, u] : flows) {
          const double cu = dot(c, u);
          *line++ =
              w * (density * (1 + 3 * cu + 4.5 * cu * cu - 1.5 * dot(u, u)) - offset + pushed);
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
  FlowField field;
  field.datum_ = datum();
  const Run run = job.Submit(
      Request(field.datum_ != 0 ? "lbm_relative_fields" : "lbm_fields", {buffer}), options);
  HETD_RETURN_IF_ERROR(run.Wait());
  field.extent_ = spec_.extent();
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
    HETD_ASSIGN_OR_RETURN(const auto values, buffers_[kValueTable].Read<T>());
    std::vector<Load> loads(surfaces_);
    for (int64_t i = 0; i < links_; ++i) {
      const int k = places(3, i) % (1 << SpecialLink::kKindShift);
      Load& load = loads.at(places(3, i) >> SpecialLink::kSurfaceShift);
      const double left = values(kLeft, i), entered = values(kEntered, i);
      const double momentum =
          left + entered - 2 * (1 - kDatum<T>)*LatticeWeight(spec_.dimensions(), k);
      const Cell& c = LatticeDirections(spec_.dimensions())[k];
      for (int axis = 0; axis < 3; ++axis) load.force[axis] -= momentum * c[axis];
      load.inflow += values(kDistance, i) == 0.5 ? entered - left : values(kAmount, i);
    }
    return loads;
  });
}

}  // namespace hetd
