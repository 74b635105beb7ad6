// A function of a shared library, own_tasks.cc, as a task on each block column of a matrix.

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <filesystem>
#include <iostream>

#include "hetd/hetd.h"

namespace {

absl::Status SortColumns(const std::filesystem::path& folder) {
  constexpr int64_t kRows = 1000, kCols = 64;
  const auto library = hetd::Library::Read(folder / "libown_tasks.so");
  if (!library.ok()) return library.status();
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto a = job->CreateMatrix<double>(kRows, kCols);
  if (!a.ok()) return a.status();
  {
    const auto values = a->Overwrite<double>();
    if (!values.ok()) return values.status();
    for (int64_t i = 0; i < kRows * kCols; ++i) values->data()[i] = std::sin(i);
  }

  hetd::Graph graph;
  const hetd::TileGrid blocks = a->Tiles(kRows, 8);
  for (int64_t j = 0; j < blocks.cols(); ++j) {
    graph.Add(library->Call("sort_columns", {InOut(blocks(0, j))}));
  }
  if (absl::Status status = job->Submit(graph).Wait(); !status.ok()) return status;

  const auto sorted = a->Read<double>();
  if (!sorted.ok()) return sorted.status();
  for (int64_t j = 0; j < kCols; ++j) {
    if (!std::ranges::is_sorted(sorted->flat().subspan(j * kRows, kRows))) {
      return absl::InternalError("a column is out of order");
    }
  }
  std::cout << "all " << kCols << " columns are in order\n";
  return absl::OkStatus();
}

}  // namespace

int main(int, char** argv) {
  const absl::Status status = SortColumns(std::filesystem::path(argv[0]).parent_path());
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
