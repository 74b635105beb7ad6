// `het solve` on two public matrices, as a user would run it and then on each device alone. The
// files are read and the answers checked by none of the code that `het` uses.
#include <algorithm>
#include <cmath>
#include <complex>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "hetd/node.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/het.h"

namespace hetd::bench {
namespace {

using Number = std::complex<long double>;

struct Entry {
  int64_t row;
  int64_t col;
  Number value;
};

struct Entries {
  int64_t rows = 0;
  std::vector<Entry> entries;
};

// As much of Matrix Market as these files and their solutions need.
absl::StatusOr<Entries> Read(const std::string& path) {
  std::ifstream file(path);
  std::string banner, sizes;
  std::getline(file, banner);
  while (std::getline(file, sizes) && sizes.starts_with('%')) continue;
  const auto is = [&](const char* word) { return absl::StrContains(banner, word); };
  Entries matrix;
  int64_t cols = 0, count = 0;
  std::istringstream(sizes) >> matrix.rows >> cols >> count;
  if (is("array")) count = matrix.rows * cols;
  for (int64_t i = 0; i < count && file; ++i) {
    int64_t row = i % matrix.rows + 1, col = i / matrix.rows + 1;
    double real = 0, imaginary = 0;
    if (!is("array")) file >> row >> col;
    file >> real;
    if (is("complex")) file >> imaginary;
    if (std::min(row, col) < 1 || std::max(row, col) > matrix.rows)
      file.setstate(std::ios::failbit);
    matrix.entries.push_back({row - 1, col - 1, {real, imaginary}});
    if (is("symmetric") && row != col)
      matrix.entries.push_back({col - 1, row - 1, {real, imaginary}});
  }
  if (!file || count == 0) return absl::DataLossError(path + " cannot be read as finite numbers");
  return matrix;
}

// HPL's, for the right-hand side whose solution is all ones. It passes below 16.
double Residual(const Entries& a, const Entries& x, double roundoff) {
  std::vector<Number> b(a.rows), product(a.rows);
  std::vector<long double> sums(a.rows);
  for (const auto& [row, col, value] : a.entries) {
    b[row] += value;
    product[row] += value * x.entries[col].value;
    sums[row] += std::abs(value);
  }
  long double error = 0, x_norm = 0, b_norm = 0;
  for (int64_t i = 0; i < a.rows; ++i) {
    error = std::max(error, std::abs(product[i] - b[i]));
    x_norm = std::max(x_norm, std::abs(x.entries[i].value));
    b_norm = std::max(b_norm, std::abs(b[i]));
  }
  return error / (roundoff * a.rows * (std::ranges::max(sums) * x_norm + b_norm));
}

// With no device, the daemon chooses. Returns the line for the report.
absl::StatusOr<std::string> Solve(const std::string& path, const std::string& method,
                                  const DeviceInfo* device, const std::string& address) {
  const test::TemporaryDirectory folder;
  const bool is_f32 = device != nullptr && !device->has_f64;
  std::vector<std::string> arguments = {
      "solve",          path,        "--method", method,      "-o",
      folder / "x.mtx", "--timeout", "120",      "--address", address};
  if (device != nullptr) arguments.insert(arguments.end(), {"--on", device->name});
  if (is_f32) arguments.insert(arguments.end(), {"--precision", "f32"});
  HETD_ASSIGN_OR_RETURN(const Figures solved, Het(arguments));

  HETD_ASSIGN_OR_RETURN(const Entries a, Read(path));
  HETD_ASSIGN_OR_RETURN(const Entries x, Read(folder / "x.mtx"));
  if (std::ssize(x.entries) != a.rows)
    return absl::InternalError("the solution has the wrong size");
  const double residual = Residual(a, x, is_f32 ? 0x1p-24 : 0x1p-53);
  if (!(residual < 16)) return absl::InternalError(absl::StrCat("the residual is ", residual));
  std::string line = absl::StrFormat("residual %.2g%s; %.3g s; tasks:", residual,
                                     is_f32 ? " in f32" : "", solved.at("/seconds"));
  for (const auto& [key, tasks] : solved) {
    absl::string_view name = key;
    if (!absl::ConsumePrefix(&name, "/tasks_by_device/") || tasks == 0) continue;
    if (device != nullptr && name != device->name) return absl::InternalError("it ran elsewhere");
    absl::StrAppendFormat(&line, " %.0f on %s", tasks, name);
  }
  return line;
}

}  // namespace

absl::Status Matrices(const Setup&) {
  Heading("Public matrices");
  if (!exists(test::PublicMatrices())) {
    Figure("not solved", test::PublicMatrices().string() + " is absent");
    return absl::OkStatus();
  }
  HETD_ASSIGN_OR_RETURN(const auto daemon, test::Daemon::Start({"--share-gpus"}));
  HETD_ASSIGN_OR_RETURN(const Inventory inventory, ListDevices({daemon->address()}));
  std::vector<const DeviceInfo*> places = {nullptr};
  for (const DeviceInfo& device : inventory.devices) places.push_back(&device);
  absl::Status status;
  for (const DeviceInfo* device : places) {
    for (const auto& [name, method] : {std::pair<std::string, std::string>("bcsstk13", "lu"),
                                       {"bcsstk13", "cholesky"},
                                       {"young1c", "lu"}}) {
      // Its condition number is 5e10, so rounded to f32 it need not be definite.
      if (method == "cholesky" && device != nullptr && !device->has_f64) continue;
      const absl::StatusOr<std::string> line =
          Solve(test::PublicMatrices() / (name + ".mtx"), method, device, daemon->address());
      Figure(absl::StrCat(name, ", ", method, ", ",
                          device != nullptr ? "on " + device->name : "by default"),
             line.value_or(absl::StrCat("FAILED: ", line.status().message())));
      status.Update(line.status());
    }
  }
  return status;
}

}  // namespace hetd::bench
