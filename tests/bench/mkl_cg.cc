#include "tests/bench/mkl_cg.h"

#include <algorithm>
#include <filesystem>
#include <map>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "tests/bench/open_mp.h"
#include "tests/bench/peer.h"
#include "tests/bench/stencil.h"

namespace hetd::bench {
namespace {

// The requests: how the matrix is stored, and whether MKL fuses the product with pᵀAp.
constexpr const char* kProducts[] = {"general mv", "general dotmv", "symmetric mv",
                                     "symmetric dotmv"};

// From mkl_spblas.h, which conda-forge's package lacks.
constexpr int kNoTranspose = 10, kGeneral = 20, kSymmetric = 21, kUpper = 41, kNonUnit = 50;
struct Description {
  int type;
  int triangle = kUpper;
  int diagonal = kNonUnit;
};

struct Mkl {
  absl::Status Bind(const SharedLibrary& library) {
    absl::Status status = library.Bind("mkl_sparse_d_create_csr", create);
    status.Update(library.Bind("mkl_sparse_set_mv_hint", hint_mv));
    status.Update(library.Bind("mkl_sparse_set_dotmv_hint", hint_dotmv));
    status.Update(library.Bind("mkl_sparse_optimize", optimise));
    status.Update(library.Bind("mkl_sparse_d_mv", mv));
    status.Update(library.Bind("mkl_sparse_d_dotmv", dotmv));
    status.Update(library.Bind("cblas_ddot", dot));
    return status;
  }

  int (*create)(void**, int, int, int, int*, int*, int*, double*) = nullptr;
  int (*hint_mv)(void*, int, Description, int) = nullptr;
  int (*hint_dotmv)(void*, int, Description, int) = nullptr;
  int (*optimise)(void*) = nullptr;
  int (*mv)(int, double, void*, Description, const double*, double, double*) = nullptr;
  int (*dotmv)(int, double, void*, Description, const double*, double, double*, double*) = nullptr;
  double (*dot)(int, const double*, int, const double*, int) = nullptr;
};

// The matrix, as MKL keeps it for one of kProducts. It lasts as long as the process.
class MklProduct {
 public:
  MklProduct(const Mkl& mkl, const Stencil& system, const std::string& name)
      : mkl_(mkl),
        is_fused_(name.ends_with("dotmv")),
        description_{name.starts_with("symmetric") ? kSymmetric : kGeneral},
        csr_(system, description_.type == kSymmetric) {}

  // MKL may repack the matrix. Like hetd's packing, this is done once and is not timed.
  absl::Status Inspect() {
    constexpr int kExpectedCalls = 100'000;
    if (handle_ != nullptr) return absl::OkStatus();
    const auto hint = is_fused_ ? mkl_.hint_dotmv : mkl_.hint_mv;
    if (mkl_.create(&handle_, 0, csr_.rows, csr_.rows, csr_.starts.data(), &csr_.starts[1],
                    csr_.columns(), csr_.values.get()) == 0 &&
        hint(handle_, kNoTranspose, description_, kExpectedCalls) == 0 &&
        mkl_.optimise(handle_) == 0) {
      return absl::OkStatus();
    }
    return absl::InternalError("MKL refused the matrix");
  }

  // Sets q = A p, and returns pᵀq. A failure shows in the solution.
  static double Apply(void* product, const double* p, double* q) {
    const auto& [mkl, is_fused, description, csr, handle] = *static_cast<MklProduct*>(product);
    if (!is_fused) {
      mkl.mv(kNoTranspose, 1, handle, description, p, 0, q);
      return mkl.dot(csr.rows, p, 1, q, 1);
    }
    double pq = 0;
    mkl.dotmv(kNoTranspose, 1, handle, description, p, 0, q, &pq);
    return pq;
  }

 private:
  const Mkl& mkl_;
  const bool is_fused_;
  const Description description_;
  PeerMatrix csr_;
  void* handle_ = nullptr;
};

}  // namespace

absl::Status AddMklCg(const Setup& setup, std::vector<Runner>& runners) {
  const auto mkl = std::ranges::find_if(
      setup.peers, [](const std::string& path) { return absl::StrContains(path, "libmkl_rt"); });
  const std::filesystem::path open_mp =
      mkl == setup.peers.end() ? "" : std::filesystem::path(*mkl).replace_filename("libiomp5.so");
  if (!std::filesystem::exists(open_mp)) {
    LeaveOut("MKL", "no --peer names a libmkl_rt.so that has libiomp5.so beside it");
    return absl::OkStatus();
  }
  // MKL's product is far slower on GNU's OpenMP than on Intel's, so the vector operations run on
  // Intel's too. GNU's is still loaded, and must not confine the process to its first core.
  test::Environment environment = BestSettings(*mkl);
  environment["LD_PRELOAD"] += " " + open_mp.string();
  environment["OMP_PROC_BIND"] = "false";
  environment["KMP_BLOCKTIME"] = "20";                       // Its threads sleep by hetd's turn.
  environment["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1";  // For its repacked matrix.
  HETD_ASSIGN_OR_RETURN(const Timekeeper peer,
                        Timekeeper::Start({test::ProgramPath("hetd-bench"), "--serve-mkl-cg", *mkl,
                                           "--grid-edge", absl::StrCat(setup.grid_edge)},
                                          environment));
  std::vector<Runner> candidates;
  for (const char* product : kProducts)
    candidates.push_back(peer.AsRunner(absl::StrCat("MKL, ", product), product));
  HETD_ASSIGN_OR_RETURN(const size_t fastest, FindFastest(candidates, /*rounds=*/3));
  runners.push_back(candidates[fastest]);
  return absl::OkStatus();
}

absl::Status ServeMklCg(const std::string& library, int64_t edge) {
  HETD_ASSIGN_OR_RETURN(const OpenMp loops, OpenMp::BuildPeer("fused_cg.cc"));
  void (*solve)(int64_t, decltype(&MklProduct::Apply), void*, const double*, double*, double*,
                int) = nullptr;
  HETD_RETURN_IF_ERROR(loops.library.Bind("FusedCg", solve));
  HETD_ASSIGN_OR_RETURN(const SharedLibrary opened, SharedLibrary::Open(library));
  Mkl mkl;
  HETD_RETURN_IF_ERROR(mkl.Bind(opened));

  const Stencil system(edge);
  const int64_t n = std::ssize(system.rhs);
  const HugeArray x = AllocateHuge(n), work = AllocateHuge(3 * n);
  std::map<std::string, MklProduct> products;
  return AnswerRequests([&](const std::string& name) -> absl::StatusOr<double> {
    MklProduct& product = products.try_emplace(name, mkl, system, name).first->second;
    HETD_RETURN_IF_ERROR(product.Inspect());
    Settle();
    const Stopwatch watch;
    solve(n, MklProduct::Apply, &product, system.rhs.data(), x.get(), work.get(), kCgIterations);
    const double seconds = watch.seconds();
    HETD_RETURN_IF_ERROR(system.Check("MKL's", x.get()));
    return seconds;
  });
}

}  // namespace hetd::bench
