#include "client/reports/spectrum.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace hetd::reports {
namespace {

constexpr size_t kMaxValuesInText = 10;
constexpr size_t kMaxValuesInJson = 40'000;  // A stored job's report may take 1 MiB.

// A long list loses its middle.
std::string ListValues(absl::Span<const double> values, int digits) {
  const auto join = [digits](absl::Span<const double> some) {
    return absl::StrJoin(some, " ", [digits](std::string* text, double value) {
      absl::StrAppendFormat(text, "%.*g", digits, value);
    });
  };
  if (values.size() <= kMaxValuesInText) return join(values);
  return absl::StrCat(join(values.first(3)), " ... ", join(values.last(3)));
}

}  // namespace

Report OfSpectrum(const linear::Spectrum& spectrum) {
  const bool is_eigen = spectrum.decomposition == linear::Decomposition::kEigen;
  const std::vector<double>& values = spectrum.values;
  const int64_t count = std::ssize(values), all = std::min(spectrum.rows, spectrum.cols);
  const auto [low, high] = std::ranges::minmax(values);
  Report report{.warnings = spectrum.warnings};
  report.json.SetInteger("n", spectrum.cols);
  report.json.SetInteger("rows", spectrum.rows);
  report.json.SetText("type", NameOf(spectrum.type));
  report.json.SetText("precision", NameOf(PartOf(spectrum.type)));
  report.json.SetInteger("count", count);
  report.json.SetReal("min", low);
  report.json.SetReal("max", high);
  if (values.size() <= kMaxValuesInJson) report.json.SetList("values", values);

  report.AddLine("matrix", absl::StrFormat("%s: %d x %d, in %s", spectrum.name, spectrum.rows,
                                           spectrum.cols, NameOf(spectrum.type)));
  report.AddLine(
      "found",
      absl::StrFormat("%s%d %s%s", count < all ? absl::StrCat("the largest ", count, " of ") : "",
                      all, is_eigen ? "eigenvalue" : "singular value", all == 1 ? "" : "s"));
  report.AddLine("values", ListValues(values, PartOf(spectrum.type) == ElementType::kF32 ? 6 : 10));
  if (const std::optional<linear::SpectrumErrors>& errors = spectrum.errors) {
    report.json.SetReal("residual", errors->residual);
    report.json.SetReal("orthogonality", errors->orthogonality);
    report.AddLine(
        "vectors",
        absl::StrFormat("residual %.3g, orthogonality %.3g (both pass below %g)", errors->residual,
                        errors->orthogonality, linear::kSpectrumErrorLimit));
  }
  report.AddWork(spectrum.work);
  return report;
}

}  // namespace hetd::reports
