#include "client/flow/state_file.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <optional>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/digest.h"
#include "base/status_macros.h"
#include "client/flow/field_files.h"
#include "client/formats/decimal.h"
#include "client/formats/npy_dense.h"

namespace hetd::flow {
namespace {

// The first version has no checksum and no appendices.
constexpr char kMagic[] = "hetd-checkpoint", kFirstVersion[] = "1", kVersion[] = "2";
constexpr char kReading[] = "reading", kCircuit[] = "circuit", kOpenMeans[] = "wall-open",
               kWholeMeans[] = "wall-whole", kDifferences[] = "differences";
constexpr char kAnotherCase[] = "the checkpoint is of another case";

absl::string_view BytesOf(const auto& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(values[0])};
}

// The first version knew a vessel by the mask of its whole box.
std::string DigestOfCells(const Case& flow, bool is_first_version) {
  if (flow.fluid == nullptr) return Digest(BytesOf(flow.geometry.solid));
  if (!is_first_version)
    return Digest(absl::StrJoin(flow.spec.size, " ") + Digest(BytesOf(flow.fluid->runs())));
  const Mask mask = flow.mask();
  std::vector<uint8_t> solid(mask.cells(), 1);
  flow.fluid->ForEach([&](const Cell& cell) { solid[mask.IndexOf(cell)] = 0; });
  return Digest(BytesOf(solid));
}

// Of the physics that a restart must share. Checkpoints hold it, so that of a case that was
// possible before may never change.
std::string Fingerprint(const Case& flow, bool is_first_version = false) {
  constexpr const char* kCollisions[] = {" bgk ", " trt ", " cumulant "};
  const LatticeSpec& spec = flow.spec;
  const Inflow inflow = flow.given_inflow.value_or(spec.inflow);
  std::string text = absl::StrCat(spec.tau, kCollisions[static_cast<int>(spec.collision)],
                                  absl::StrJoin(spec.force, " "), " ", inflow.period, " ",
                                  inflow.ramp, " ", absl::StrJoin(inflow.waveform, " "));
  for (const int side : flow.geometry.sides) {
    text += ";";
    if (side == Geometry::kPeriodic) continue;
    const Surface& surface = flow.geometry.surfaces[side];
    absl::StrAppend(&text, static_cast<int>(surface.kind), " ", surface.density, " ",
                    absl::StrJoin(surface.velocity, " "), surface.profile ? " profile" : "");
  }
  for (const Port& port : flow.ports) {
    const Surface& surface = flow.geometry.surfaces[port.surface];
    absl::StrAppend(&text, ";", surface.flow_rate.value_or(0));
    const auto [proximal, compliance, distal, initial] = surface.windkessel;
    if (surface.density != 1 || surface.windkessel != Windkessel())
      absl::StrAppend(&text, " ", surface.density - 1, " ", proximal, " ", compliance, " ", distal);
    if (port.side < 0 || Dot(port.normal, Outward(port.side)) != -1)
      absl::StrAppend(&text, " ", absl::StrJoin(port.normal, " "));
  }
  if (const auto& fluid = spec.rheology)
    absl::StrAppend(&text, ";", fluid->ratio, " ", fluid->time, " ", fluid->a, " ", fluid->n);
  return Digest(text + DigestOfCells(flow, is_first_version));
}

// A checkpoint would otherwise be far larger than the lattice.
bool IsInVastBox(const Case& flow) {
  constexpr int64_t kVastCells = 1 << 24, kMinRatio = 16;
  return flow.fluid != nullptr &&
         flow.mask().cells() > std::max(kVastCells, kMinRatio * flow.fluid->size());
}

// Calls visit(direction, the places of some of its populations) in the order of a state. A place is
// -1 for a cell that the lattice does not store.
absl::Status ForEachLine(const Case& flow, const Lattice& lattice, bool is_compact,
                         const auto& visit) {
  const auto [nx, ny, nz] = flow.spec.extent();
  const bool is_box = lattice.spec().storage == Storage::kBox;
  std::vector<int64_t> places;
  for (int k = 0; k < std::ssize(LatticeDirections(flow.spec.dimensions())); ++k) {
    for (int64_t i = 0; i < (is_compact ? std::ssize(flow.geometry.fluid) : ny * nz); ++i) {
      auto [cell, length] = is_compact ? flow.geometry.fluid[i] : CellRun{{0, i % ny, i / ny}, nx};
      places.resize(length);
      if (is_box) std::iota(places.begin(), places.end(), lattice.StoredAt(cell, k));
      for (int64_t x = 0; x < length && !is_box; ++x, ++cell[0])
        places[x] = lattice.StoredAt(cell, k);
      HETD_RETURN_IF_ERROR(visit(k, places));
    }
  }
  return absl::OkStatus();
}

using Sink = absl::FunctionRef<absl::Status(absl::string_view)>;

// Each is what the lattice stores, plus `datum` times its weight.
template <typename T>
absl::Status WritePopulations(const Case& flow, const Lattice& lattice, bool is_compact,
                              double datum, Sink write) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, lattice.stored().Read<T>());
  std::vector<T> values;
  return ForEachLine(flow, lattice, is_compact, [&](int k, const std::vector<int64_t>& places) {
    const double weight = LatticeWeight(flow.spec.dimensions(), k),
                 at_rest = (1 - lattice.datum()) * weight;
    values.resize(places.size());
    std::ranges::transform(places, values.begin(), [&](int64_t place) {
      return (place < 0 ? at_rest : view.data()[place]) + datum * weight;
    });
    return write(BytesOf(values));
  });
}

absl::Status WriteArray(const Case& flow, const Lattice& lattice, bool is_compact, Sink write) {
  LatticeSpec shape = flow.spec;
  if (is_compact) shape.size = {flow.fluid->size()};
  HETD_RETURN_IF_ERROR(
      write(NpyHeaderFor(shape, std::ssize(LatticeDirections(flow.spec.dimensions())))));
  return (shape.type == ElementType::kF32
              ? WritePopulations<float>
              : WritePopulations<double>)(flow, lattice, is_compact, lattice.datum(), write);
}

std::string LineOf(const char* name, std::initializer_list<absl::Span<const double>> parts) {
  std::string text = name;
  for (const absl::Span<const double> numbers : parts) {
    for (const double number : numbers) absl::StrAppend(&text, ",", formats::FormatReal(number));
  }
  return text + '\n';
}

absl::Status WriteAppendices(const Case& flow, const Lattice& lattice, const History& history,
                             Sink write) {
  for (const auto& [step, shear, values] : history.readings)
    HETD_RETURN_IF_ERROR(write(LineOf(kReading, {{static_cast<double>(step), shear}, values})));
  if (lattice.circuit()) {
    HETD_ASSIGN_OR_RETURN(const View<const double> view, lattice.circuit()->Read<double>());
    HETD_RETURN_IF_ERROR(write(LineOf(kCircuit, {view.flat()})));
  }
  for (const auto& [name, span] :
       {std::pair(kOpenMeans, &history.wall.open), {kWholeMeans, &history.wall.whole}}) {
    if (span->steps == 0) continue;
    HETD_RETURN_IF_ERROR(
        write(LineOf(name, {{span->steps, static_cast<double>(span->sums.size())}})));
    HETD_RETURN_IF_ERROR(write(BytesOf(span->sums)));
  }
  if (lattice.datum() == 0) return absl::OkStatus();
  HETD_RETURN_IF_ERROR(write(LineOf(kDifferences, {})));
  return WritePopulations<float>(flow, lattice, IsInVastBox(flow), /*datum=*/0, write);
}

std::string WhyAnotherCase(const Case& flow, bool is_first_version) {
  std::string why = absl::StrCat(
      kAnotherCase,
      ": give that run's flags again, or use --init to start a new case from its state");
  if (is_first_version && flow.is_vessel() && flow.tau_for_speed != flow.spec.tau) {
    absl::StrAppend(&why,
                    ". An earlier version of hetd wrote it, and the default time step has changed: "
                    "it restarts with its old --tau ",
                    formats::FormatReal(flow.tau_for_speed));
  }
  return why;
}

}  // namespace

absl::StatusOr<StateFile> StateFile::Open(const std::string& path) {
  HETD_ASSIGN_OR_RETURN(formats::InputFile file, formats::InputFile::Open(path));
  const auto checksum = std::make_shared<Checksum>();
  file.Tap([checksum](absl::string_view bytes) { checksum->Add(bytes); });
  HETD_ASSIGN_OR_RETURN(formats::NpyHeader header, formats::ReadNpyHeader(file));
  const std::vector<int64_t>& shape = header.shape;
  if (!(shape.size() == 3 && shape[0] == 9) &&
      !((shape.size() == 4 || shape.size() == 2) && shape[0] == 19)) {
    return file.Refuse(absl::StrCat("a state has the shape (9, NY, NX) or (19, NZ, NY, NX), not (",
                                    absl::StrJoin(shape, ", "), ")"));
  }
  return StateFile(std::move(file), std::move(header), checksum);
}

template <typename T>
absl::Status StateFile::Read(const Mask& mask, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(const View<T> view, lattice.stored().Write<T>());
  const double datum = lattice.datum();
  const int dimensions = lattice.spec().dimensions();
  return formats::ReadElements(file_, header_, [&](absl::Span<const int64_t> index, double value) {
    Cell cell = {};
    std::ranges::reverse_copy(index.subspan(1), cell.begin());
    if (is_compact()) cell = mask.fluid->CellAt(index[1]);
    const auto k = static_cast<int>(index[0]);
    value -= datum * LatticeWeight(dimensions, k);
    return !mask.IsFluid(cell) ||
           std::isfinite(view.data()[lattice.StoredAt(cell, k)] = static_cast<T>(value));
  });
}

absl::Status StateFile::ReadInto(const Case& flow, const Lattice& lattice) {
  Case sized{.spec = flow.spec};
  if (!is_compact()) {
    HETD_RETURN_IF_ERROR(SetSize(size(), file_.path(), sized));
  } else if (flow.fluid == nullptr || flow.fluid->size() != header_.shape[1]) {
    return file_.Refuse(absl::StrCat("a state of the shape (19, ", header_.shape[1],
                                     ") needs a --vessel with that many fluid cells"));
  }
  return flow.spec.type == ElementType::kF32 ? Read<float>(flow.mask(), lattice)
                                             : Read<double>(flow.mask(), lattice);
}

absl::StatusOr<std::vector<std::string>> StateFile::ReadFields(char separator) {
  HETD_ASSIGN_OR_RETURN(const std::optional<absl::string_view> line, file_.ReadLine());
  return std::vector<std::string>(absl::StrSplit(line.value_or(""), separator));
}

absl::Status StateFile::Damaged() const {
  return file_.Refuse("the end of the checkpoint is truncated or damaged");
}

absl::Status StateFile::Verify(bool needs_checksum) {
  std::vector<char> block(1 << 16);
  for (size_t count = block.size(); count == block.size();) {
    HETD_ASSIGN_OR_RETURN(count, file_.Read(absl::MakeSpan(block)));
  }
  if (!checksum_->EndsWithLine()) return needs_checksum ? Damaged() : absl::OkStatus();
  if (checksum_->Matches()) return absl::OkStatus();
  return file_.Refuse("the checkpoint is damaged: it does not match its checksum");
}

absl::Status StateFile::Finish() {
  const std::string start = absl::StrCat(kMagic, " ", kVersion);
  HETD_ASSIGN_OR_RETURN(const absl::string_view next, file_.Peek(start.size()));
  // Zeros are what a crash leaves in place of a file's last blocks.
  return Verify(next == start || (!next.empty() && next[0] == '\0'));
}

absl::Status StateFile::ReadBytes(void* to, size_t count) {
  HETD_ASSIGN_OR_RETURN(const size_t got, file_.Read({static_cast<char*>(to), count}));
  return got == count ? absl::OkStatus() : Damaged();
}

// A run with other probes than the checkpoint's has no values for them from before.
absl::Status StateFile::ReadReading(absl::Span<const double> numbers, const Case& flow,
                                    History& history) const {
  const int64_t step = numbers.size() < 2 ? 0 : formats::ExactInteger(numbers[0]).value_or(0);
  if (step <= (history.readings.empty() ? 0 : history.readings.back().step) || step > history.step)
    return Damaged();
  std::vector<double> values(numbers.begin() + 2, numbers.end());
  if (const size_t count = ColumnsOf(flow).size(); values.size() != count) {
    values.resize(count - flow.probes.size() * (1 + flow.spec.dimensions()), NAN);
    values.resize(count, NAN);
  }
  history.readings.push_back({step, numbers[1], std::move(values)});
  return absl::OkStatus();
}

absl::Status StateFile::ReadDifferences(const Case& flow, const Lattice& lattice) {
  if (lattice.datum() == 0) return absl::OkStatus();  // It goes on in f64.
  HETD_ASSIGN_OR_RETURN(const View<float> view, lattice.stored().Write<float>());
  std::vector<float> line;
  return ForEachLine(flow, lattice, is_compact(),
                     [&](int, const std::vector<int64_t>& places) -> absl::Status {
                       line.resize(places.size());
                       HETD_RETURN_IF_ERROR(ReadBytes(line.data(), line.size() * sizeof(float)));
                       for (size_t i = 0; i < line.size(); ++i) {
                         if (places[i] >= 0) view.data()[places[i]] = line[i];
                       }
                       return absl::OkStatus();
                     });
}

// What may follow the line "end". An f32 lattice's differences from rest come last.
absl::Status StateFile::ReadAppendices(const Case& flow, const Lattice& lattice, History& history) {
  while (true) {
    HETD_ASSIGN_OR_RETURN(const std::vector<std::string> fields, ReadFields(','));
    const std::string& name = fields[0];
    if (name.empty() || name.starts_with("checksum ")) return absl::OkStatus();
    if (name == kDifferences) return ReadDifferences(flow, lattice);
    std::vector<double> numbers;
    for (const std::string& field : absl::MakeSpan(fields).subspan(1)) {
      const std::optional<double> number = formats::ParseReal(field);
      if (!number) return Damaged();
      numbers.push_back(*number);
    }
    if (name == kReading) {
      HETD_RETURN_IF_ERROR(ReadReading(numbers, flow, history));
    } else if (name == kCircuit && lattice.circuit()) {
      HETD_ASSIGN_OR_RETURN(const View<double> view, lattice.circuit()->Write<double>());
      if (numbers.size() != view.flat().size()) return Damaged();
      std::ranges::copy(numbers, view.data());
    } else if ((name == kOpenMeans || name == kWholeMeans) && numbers.size() == 2 &&
               numbers[1] == static_cast<double>(flow.wall.size())) {
      WallMeans::Span& span = name == kOpenMeans ? history.wall.open : history.wall.whole;
      span = {numbers[0], std::vector<MeanStress>(flow.wall.size())};
      HETD_RETURN_IF_ERROR(ReadBytes(span.sums.data(), span.sums.size() * sizeof(MeanStress)));
    } else {
      return Damaged();
    }
  }
}

absl::StatusOr<History> StateFile::Resume(const Case& flow, const Lattice& lattice) {
  HETD_ASSIGN_OR_RETURN(std::vector<std::string> fields, ReadFields(' '));
  if (fields.size() < 2 || fields[0] != kMagic) {
    HETD_RETURN_IF_ERROR(Verify(/*needs_checksum=*/fields[0].starts_with('\0')));
    return file_.Refuse("this is a state, and no checkpoint; --init starts from it at step 0");
  }
  const bool has_checksum = fields[1] == kVersion;
  if (!has_checksum && fields[1] != kFirstVersion) {
    return file_.Refuse("the checkpoint has the unknown version " + formats::Quote(fields[1]));
  }
  if (fields.size() != 4) return Damaged();
  History history{formats::ParseInteger(fields[2]).value_or(-1)};
  if (history.step < 0) return Damaged();
  const bool is_same =
      fields[3] == Fingerprint(flow, /*is_first_version=*/!has_checksum && !is_compact());

  HETD_RETURN_IF_ERROR(ReadFields(',').status());  // The columns' names.
  while (true) {
    HETD_ASSIGN_OR_RETURN(fields, ReadFields(','));
    if (fields[0] == "end") break;
    if (fields.size() != 4) return Damaged();
    double values[4];
    for (int i = 0; i < 4; ++i) values[i] = formats::ParseReal(fields[i]).value_or(NAN);
    const std::optional<int64_t> step = formats::ExactInteger(values[0]);
    if (!step || std::isnan(values[1] + values[2] + values[3])) return Damaged();
    history.forces.push_back({*step, {values[1], values[2], values[3]}});
  }
  if (is_same) HETD_RETURN_IF_ERROR(ReadAppendices(flow, lattice, history));
  HETD_RETURN_IF_ERROR(Verify(has_checksum));
  if (!is_same) return file_.Refuse(WhyAnotherCase(flow, /*is_first_version=*/!has_checksum));
  HETD_ASSIGN_OR_RETURN(const View<int64_t> clock, lattice.clock().Overwrite<int64_t>());
  clock(0) = history.step;
  return history;
}

bool IsOfAnotherCase(const absl::Status& status) {
  return absl::StrContains(status.message(), kAnotherCase);
}

// In f32 it holds every population twice.
int64_t CheckpointBytes(const Case& flow) {
  return (IsInVastBox(flow) ? flow.fluid->size() : flow.mask().cells()) *
         std::ssize(LatticeDirections(flow.spec.dimensions())) * int64_t{sizeof(double)};
}

absl::Status WriteState(const Case& flow, const Lattice& lattice, formats::OutputFile& file) {
  return WriteArray(flow, lattice, /*is_compact=*/false,
                    [&](absl::string_view bytes) { return file.Write(bytes); });
}

absl::Status WriteCheckpoint(const Case& flow, const Lattice& lattice, const History& history,
                             formats::OutputFile& file) {
  Checksum checksum;
  const auto write = [&](absl::string_view bytes) {
    checksum.Add(bytes);
    return file.Write(bytes);
  };
  HETD_RETURN_IF_ERROR(WriteArray(flow, lattice, IsInVastBox(flow), write));
  HETD_RETURN_IF_ERROR(write(absl::StrFormat("%s %s %d %s\n%send\n", kMagic, kVersion, history.step,
                                             Fingerprint(flow), FormatForces(history.forces))));
  HETD_RETURN_IF_ERROR(WriteAppendices(flow, lattice, history, write));
  return file.Write(checksum.Line());
}

}  // namespace hetd::flow
