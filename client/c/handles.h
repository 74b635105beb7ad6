// What lies behind the handles of hetd/c.h.
#pragma once

#include <memory>

#include "hetd/c.h"
#include "hetd/graph.h"
#include "hetd/job.h"
#include "hetd/kernel.h"
#include "hetd/run.h"
#include "hetd/solve.h"
#include "hetd/sparse.h"

// The only lasting owner of its job. Other handles watch it, since they may be used after it ends.
struct hetd_job {
  std::shared_ptr<const hetd::Job> job;
};

struct hetd_buffer {
  hetd::Buffer buffer;
};

// Owns a hetd::View of any type.
struct hetd_hold {
  std::shared_ptr<void> view;
};

struct hetd_kernel {
  hetd::Kernel kernel;
};

struct hetd_graph {
  hetd::Graph graph;
  bool is_torn = false;  // An exception has left a part of a step in it.
};

struct hetd_run {
  hetd::Run run;
};

struct hetd_factorization {
  std::weak_ptr<const hetd::Job> job;
  hetd::Factorization factors;
};

struct hetd_sparse {
  std::weak_ptr<const hetd::Job> job;
  hetd::SparseMatrix matrix;
  hetd_buffer handle;  // The matrix's, for a hetd_arg to point to.
};

struct hetd_solver {
  std::weak_ptr<const hetd::Job> job;
  hetd::IterativeSolver solver;
};

namespace hetd::c {

// Keeps a handle's job for one call. If it has ended, this fails as the SDK's own calls then do.
inline absl::StatusOr<std::shared_ptr<const Job>> JobOf(const auto& handle) {
  if (std::shared_ptr<const Job> job = handle.job.lock()) return job;
  return absl::CancelledError("the job was closed");
}

}  // namespace hetd::c
