// From a mesh file to a written solution: a whole `het fem` against scikit-fem with PyAMG.
#include <string>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "tests/bench/benchmarks.h"
#include "tests/bench/het.h"
#include "tests/bench/workloads.h"
#include "tests/support/files.h"

namespace hetd::bench {
namespace {

// The number that the peer's script prints.
absl::StatusOr<double> AskPeer(const Setup& setup, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), {setup.skfem, "-B", PeerSource("skfem_solve.py")});
  const test::ProgramResult ran = test::RunProgram(arguments);
  if (double number = 0; ran.exit_code == 0 && absl::SimpleAtod(ran.out, &number)) return number;
  return absl::InternalError(absl::StripAsciiWhitespace(ran.err));
}

absl::Status Race(const Setup& setup, const std::string& order) {
  const test::TemporaryDirectory folder;
  const std::string mesh = folder / "cube.msh", ours = folder / "ours.vtu",
                    theirs = folder / "theirs.vtu";
  HETD_ASSIGN_OR_RETURN(
      const double cells,
      AskPeer(setup, {"make", mesh, absl::StrFormat("%.0f", 55 * setup.scale), order}));
  const auto solve = [&] {
    return Het({"fem", mesh, "--dirichlet", "boundary=0", "--source", "1", "--tolerance", "1e-8",
                "-o", ours, "--address", setup.daemon->address()})
        .status();
  };
  std::vector<Runner> runners = {
      {absl::StrFormat("het fem, %.0f tetrahedra %s", cells, order), [&] { return Timed(solve); }},
      {"scikit-fem with PyAMG", [&] { return AskPeer(setup, {"solve", mesh, theirs}); }}};
  HETD_RETURN_IF_ERROR(InTurn(setup.RoundsOr(7), runners));
  Judge(runners, [](double seconds) { return absl::StrFormat("%.2f s", seconds); }, 10);
  HETD_ASSIGN_OR_RETURN(const double difference, AskPeer(setup, {"compare", ours, theirs}));
  if (difference < 1e-6) return absl::OkStatus();
  return absl::InternalError(absl::StrCat("the two solutions differ by ", difference));
}

}  // namespace

absl::Status FemFile(const Setup& setup) {
  Heading("Poisson's equation, from a Gmsh file to a .vtu");
  if (setup.skfem.empty()) {
    LeaveOut("scikit-fem", "no --skfem names a Python that has it");
    return absl::OkStatus();
  }
  HETD_RETURN_IF_ERROR(Race(setup, "in rows"));
  return Race(setup, "at random");
}

}  // namespace hetd::bench
