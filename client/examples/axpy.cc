// y += alpha x on whatever devices the node has: buffers, views and one request.

#include <cstdint>
#include <iostream>

#include "hetd/hetd.h"

namespace {

absl::Status RunAxpy() {
  constexpr int64_t kSize = 1'000'000;
  const auto job = hetd::Job::Open();
  if (!job.ok()) return job.status();
  const auto x = job->CreateVector<double>(kSize);
  if (!x.ok()) return x.status();
  const auto y = job->CreateVector<double>(kSize);
  if (!y.ok()) return y.status();

  {  // A view is the shared pages themselves. It must end before a task may use them.
    const auto values = x->Overwrite<double>();
    if (!values.ok()) return values.status();
    for (int64_t i = 0; i < kSize; ++i) (*values)(i) = static_cast<double>(i);
  }

  hetd::Graph graph;
  graph.Add(hetd::Fill(*y, 1.0));
  graph.Add(hetd::TiledAxpy(2.0, *x, *y));
  if (absl::Status status = job->Submit(graph).Wait(); !status.ok()) return status;

  const auto result = y->Read<double>();
  if (!result.ok()) return result.status();
  for (int64_t i = 0; i < kSize; ++i) {
    if ((*result)(i) != static_cast<double>(2 * i + 1)) return absl::InternalError("y is wrong");
  }
  std::cout << "y = 2 x + 1 holds for " << kSize << " elements\n";
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = RunAxpy();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
