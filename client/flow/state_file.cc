#include "client/flow/state_file.h"

#include <algorithm>
#include <cmath>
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

// The versions differ only in that the first has no checksum.
constexpr char kMagic[] = "hetd-checkpoint", kFirstVersion[] = "1", kVersion[] = "2";
constexpr char kReading[] = "reading", kDifferences[] = "differences";
constexpr char kAnotherCase[] = "the checkpoint is of another case";

// Of the physics that a restart must share. Checkpoints hold it, so it may never change.
std::string Fingerprint(const Case& flow) {
  const LatticeSpec& spec = flow.spec;
  const Inflow inflow = flow.given_inflow.value_or(spec.inflow);
  std::string text = absl::StrCat(spec.tau, spec.collision == Collision::kTrt ? " trt " : " bgk ",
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
    absl::StrAppend(&text, ";", flow.geometry.surfaces[port.surface].flow_rate.value_or(0));
  }
  const std::vector<uint8_t>& solid = flow.geometry.solid;
  return Digest(text + Digest({reinterpret_cast<const char*>(solid.data()), solid.size()}));
}

// Calls visit(direction, its populations along x) in the order of a state.
template <typename T>
absl::Status ForEachLine(const Lattice& lattice, const View<T>& view, const auto& visit) {
  const int64_t directions = std::ssize(LatticeDirections(lattice.spec().dimensions()));
  const auto [nx, ny, nz] = lattice.spec().extent();
  const LatticeLayout layout = lattice.layout();
  for (int64_t row = 0; row < directions * nz * ny; ++row) {
    const auto k = static_cast<int>(row / ny / nz);
    T* const first = view.data() + layout({0, row % ny, row / ny % nz}, k);
    HETD_RETURN_IF_ERROR(visit(k, absl::Span<T>(first, nx)));
  }
  return absl::OkStatus();
}

using Sink = absl::FunctionRef<absl::Status(absl::string_view)>;

// Each is what the lattice stores, plus `datum` times its weight.
template <typename T>
absl::Status WritePopulations(const Lattice& lattice, double datum, Sink write) {
  HETD_ASSIGN_OR_RETURN(const View<const T> view, lattice.stored().Read<T>());
  std::vector<T> values(lattice.spec().size[0]);
  return ForEachLine(lattice, view, [&](int k, absl::Span<const T> line) {
    const double rest = datum * LatticeWeight(lattice.spec().dimensions(), k);
    std::ranges::transform(line, values.begin(), [&](T value) { return value + rest; });
    return write({reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)});
  });
}

absl::Status WriteArray(const Lattice& lattice, Sink write) {
  const LatticeSpec& spec = lattice.spec();
  HETD_RETURN_IF_ERROR(write(NpyHeaderFor(spec, std::ssize(LatticeDirections(spec.dimensions())))));
  return spec.type == ElementType::kF32 ? WritePopulations<float>(lattice, lattice.datum(), write)
                                        : WritePopulations<double>(lattice, lattice.datum(), write);
}

std::string FormatReadings(absl::Span<const Reading> readings) {
  std::string text;
  for (const auto& [step, shear, inflows] : readings) {
    absl::StrAppend(&text, kReading, ",", step, ",", formats::FormatReal(shear));
    for (const double inflow : inflows) absl::StrAppend(&text, ",", formats::FormatReal(inflow));
    text += '\n';
  }
  return text;
}

std::string WhyAnotherCase(const Case& flow) {
  std::string why = absl::StrCat(
      kAnotherCase,
      ": give that run's flags again, or use --init to start a new case from its state");
  if (flow.is_vessel() && flow.tau_for_speed != flow.spec.tau) {
    absl::StrAppend(&why,
                    ". If an earlier version of hetd wrote it, the default time step has changed: "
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
  if (!(shape.size() == 3 && shape[0] == 9) && !(shape.size() == 4 && shape[0] == 19)) {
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
  const LatticeLayout layout = lattice.layout();
  return formats::ReadElements(file_, header_, [&](absl::Span<const int64_t> index, double value) {
    Cell cell = {};
    std::ranges::reverse_copy(index.subspan(1), cell.begin());
    value -= datum * LatticeWeight(dimensions, static_cast<int>(index[0]));
    return !mask.IsFluid(cell) ||
           std::isfinite(view.data()[layout(cell, index[0])] = static_cast<T>(value));
  });
}

absl::Status StateFile::ReadInto(const Case& flow, const Lattice& lattice) {
  Case sized{.spec = flow.spec};
  HETD_RETURN_IF_ERROR(SetSize(size(), file_.path(), sized));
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

// What may follow the line "end": readings, and then an f32 lattice's differences from rest.
absl::Status StateFile::ReadAppendices(const Case& flow, const Lattice& lattice, History& history) {
  HETD_ASSIGN_OR_RETURN(std::vector<std::string> fields, ReadFields(','));
  while (fields[0] == kReading) {
    if (fields.size() != 3 + flow.ports.size()) return Damaged();
    const int64_t previous = history.readings.empty() ? 0 : history.readings.back().step;
    Reading& reading = history.readings.emplace_back(Reading{
        formats::ParseInteger(fields[1]).value_or(0), formats::ParseReal(fields[2]).value_or(NAN),
        std::vector<double>(flow.ports.size())});
    double sum = reading.shear;
    for (size_t i = 0; i < flow.ports.size(); ++i) {
      sum += reading.inflows[i] = formats::ParseReal(fields[3 + i]).value_or(NAN);
    }
    if (reading.step <= previous || reading.step > history.step || std::isnan(sum)) {
      return Damaged();
    }
    HETD_ASSIGN_OR_RETURN(fields, ReadFields(','));
  }
  if (fields[0].empty() || fields[0].starts_with("checksum ")) return absl::OkStatus();
  if (fields[0] != kDifferences) return Damaged();
  if (lattice.datum() == 0) return absl::OkStatus();  // It goes on in f64.
  HETD_ASSIGN_OR_RETURN(const View<float> view, lattice.stored().Write<float>());
  return ForEachLine(lattice, view, [&](int, absl::Span<float> line) -> absl::Status {
    const absl::Span<char> bytes(reinterpret_cast<char*>(line.data()), line.size() * sizeof(float));
    HETD_ASSIGN_OR_RETURN(const size_t count, file_.Read(bytes));
    return count == bytes.size() ? absl::OkStatus() : Damaged();
  });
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
  const bool is_same = fields[3] == Fingerprint(flow);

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
  if (!is_same) return file_.Refuse(WhyAnotherCase(flow));
  HETD_ASSIGN_OR_RETURN(const View<int64_t> clock, lattice.clock().Overwrite<int64_t>());
  clock(0) = history.step;
  return history;
}

bool IsOfAnotherCase(const absl::Status& status) {
  return absl::StrContains(status.message(), kAnotherCase);
}

absl::Status WriteState(const Lattice& lattice, formats::OutputFile& file) {
  return WriteArray(lattice, [&](absl::string_view bytes) { return file.Write(bytes); });
}

absl::Status WriteCheckpoint(const Case& flow, const Lattice& lattice, const History& history,
                             formats::OutputFile& file) {
  Checksum checksum;
  const auto write = [&](absl::string_view bytes) {
    checksum.Add(bytes);
    return file.Write(bytes);
  };
  HETD_RETURN_IF_ERROR(WriteArray(lattice, write));
  HETD_RETURN_IF_ERROR(write(
      absl::StrFormat("%s %s %d %s\n%send\n%s", kMagic, kVersion, history.step, Fingerprint(flow),
                      FormatForces(history.forces), FormatReadings(history.readings))));
  if (lattice.datum() != 0) {
    HETD_RETURN_IF_ERROR(write(absl::StrCat(kDifferences, "\n")));
    HETD_RETURN_IF_ERROR(WritePopulations<float>(lattice, /*datum=*/0, write));
  }
  return file.Write(checksum.Line());
}

}  // namespace hetd::flow
