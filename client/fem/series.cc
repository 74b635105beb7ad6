#include "client/fem/series.h"

#include <algorithm>
#include <filesystem>
#include <optional>
#include <system_error>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "client/fem/options.h"
#include "client/formats/decimal.h"

namespace hetd::fem {
namespace {

constexpr size_t kEnding = 4;  // The length of each output's.

std::string StemOf(const std::string& path) {
  return path.substr(0, path.size() - std::min(path.size(), kEnding));
}

std::string Numbered(const std::string& path, int64_t step) {
  return absl::StrFormat("%s_%08d", StemOf(path), step);
}

// Of an output that is not for VTK.
std::string FramePath(const std::string& path, int64_t step) {
  return Numbered(path, step) + path.substr(path.size() - kEnding);
}

bool IsFrameStep(const Options& options, int64_t step) {
  return options.every != 0 && step <= StepCount(options) &&
         (step % options.every == 0 || step == StepCount(options));
}

}  // namespace

absl::Status CheckFrames(const Options& options) {
  for (const std::string& input : options.files().inputs) {
    const std::optional<int64_t> step =
        formats::ParseInteger(StemOf(input.substr(input.rfind('_') + 1)));
    if (!step || !IsFrameStep(options, *step)) continue;
    for (const std::string& path : options.outputs) {
      if (std::error_code missing;
          std::filesystem::equivalent(input, FramePath(path, *step), missing)) {
        return absl::InvalidArgumentError(
            absl::StrCat(input, " is an input, and a frame of ", path,
                         " would replace it. Give the output another name"));
      }
    }
  }
  return absl::OkStatus();
}

std::vector<std::string> CollectionPaths(const Options& options) {
  std::map<std::string, std::string> by_stem;
  for (const std::string& path : options.outputs) {
    if (absl::EndsWithIgnoreCase(path, ".pvd")) {
      by_stem[StemOf(path)] = path;
    } else if (options.every != 0 && IsForVtk(path)) {
      by_stem.try_emplace(StemOf(path), StemOf(path) + ".pvd");
    }
  }
  std::vector<std::string> paths;
  paths.reserve(by_stem.size());
  for (const auto& [stem, path] : by_stem) paths.push_back(path);
  return paths;
}

Series::Series(const Model& model, const SolutionFiles& files)
    : model_(model), files_(files), table_("time") {
  for (const std::string& path : CollectionPaths(model.options())) collections_[path];
  for (size_t i = 1; i <= model.options().probes.size(); ++i) absl::StrAppend(&table_, ",u_", i);
  table_ += "\n";
}

bool Series::HasFrameAt(int64_t step) const {
  const Options& options = model_.options();
  return options.every == 0 ? !collections_.empty() : IsFrameStep(options, step);
}

absl::Status Series::WriteFrames(int64_t step, double time, const Result& result,
                                 const Control& control) {
  std::vector<formats::Output> outputs;
  for (const auto& [collection, frames] : collections_) {
    const std::string path = formats::VtkFramePath(Numbered(collection, step) + ".vtu");
    outputs.push_back(files_.OutputOf(path, result, time));
  }
  for (const std::string& path : model_.options().outputs) {
    if (model_.options().every == 0 || IsForVtk(path)) continue;
    outputs.push_back(files_.OutputOf(FramePath(path, step), result, time));
  }
  HETD_RETURN_IF_ERROR(WriteOutputs(outputs, control.guard_writes));
  for (auto output = outputs.begin(); auto& [collection, frames] : collections_) {
    const std::string& path = output++->path;
    frames.push_back({time, path.substr(path.rfind('/') + 1)});
  }
  has_frames_ = true;
  return absl::OkStatus();
}

void Series::AddRow(double time, const std::vector<Probe>& probes) {
  if (model_.options().series.empty()) return;
  table_ += formats::FormatReal(time);
  for (const Probe& probe : probes) absl::StrAppend(&table_, ",", formats::FormatReal(probe.u[0]));
  table_ += "\n";
}

std::vector<formats::Output> Series::Outputs() const {
  std::vector<formats::Output> outputs;
  outputs.reserve(collections_.size() + 1);
  for (const auto& collection : collections_) {
    outputs.push_back({collection.first, [&collection](formats::OutputFile& file) {
                         return file.Write(FormatVtkCollection(collection.second));
                       }});
  }
  const std::string& path = model_.options().series;
  if (!path.empty()) outputs.push_back(formats::TextOutput(path, table_));
  return outputs;
}

}  // namespace hetd::fem
