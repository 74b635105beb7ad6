// hetd/c.h: dense and sparse systems, whose solutions are chosen first and multiplied out here.
#include <cmath>
#include <limits>

#include "tests/client/c/fixture.h"

namespace hetd::test {
namespace {

using testing::DoubleNear;
using testing::Pointwise;

constexpr int kOrder = 40;

// A tridiagonal matrix, which is symmetric and positive definite if `drift` is 0.
struct Bar {
  explicit Bar(double drift = 0) {
    for (int i = 0; i < kOrder; ++i) x.push_back(std::sin(i + 1));
    for (int i = 0; i < kOrder; ++i) {
      for (int j = std::max(i - 1, 0); j < std::min(i + 2, kOrder); ++j) {
        const double value = i == j ? 3 + i % 5 : -1 + drift * (j - i);
        columns.push_back(j);
        values.push_back(value);
        dense[i + j * kOrder] = value;
        b[i] += value * x[j];
      }
      starts.push_back(static_cast<int32_t>(values.size()));
    }
  }

  hetd_csr csr() const {
    return {kOrder,        kOrder,   std::ssize(values), starts.data(), columns.data(),
            values.data(), HETD_I32, HETD_I32,           HETD_F64,      0};
  }

  std::vector<int32_t> starts = {0}, columns;
  std::vector<double> values, x;
  std::vector<double> b = std::vector<double>(kOrder);
  std::vector<double> dense = std::vector<double>(size_t{kOrder} * kOrder);
};

class CSolversTest : public CTest {
 protected:
  hetd_sparse* Pack(const hetd_csr& csr) {
    return Own(hetd_sparse_free, hetd_sparse_create, job_, &csr);
  }
  hetd_solver* Prepare(const Bar& bar, const hetd_solver_options& options) {
    return Own(hetd_solver_free, hetd_solver_create, Pack(bar.csr()), &options);
  }

  template <typename Start, typename Index, typename Real>
  void ExpectProduct(int base) {
    std::vector<Start> starts = {0, 3, 3, 4};
    std::vector<Index> columns = {1, 0, 1, 1};
    const std::vector<Real> values = {1, 2, 4, 8};
    for (Start& start : starts) start += base;
    for (Index& column : columns) column += base;
    const hetd_sparse* a = Pack({3, 2, 4, starts.data(), columns.data(), values.data(),
                                 kTypeOf<Start>, kTypeOf<Index>, kTypeOf<Real>, base});
    const hetd_buffer* y = Zeros(kTypeOf<Real>, 3);
    const hetd_arg args[] = {hetd_sparse_arg(a), hetd_array(Store<Real>({1, 10})), hetd_array(y)};
    ASSERT_C(hetd_call(job_, "spmv", 3, args, nullptr));
    EXPECT_THAT(Load<Real>(hetd_whole(y)), testing::ElementsAre(52, 0, 80));
  }
};

TEST_F(CSolversTest, EachDenseMethodSolves) {
  for (int method = 0; method <= HETD_AUTO; ++method) {
    const Bar bar(method == HETD_CHOLESKY ? 0 : 0.5);
    const hetd_tile b = hetd_whole(Store(bar.b));
    const hetd_solve_options options = {.on = "cpu", .tile = 16, .method = method};
    hetd_solve_report report;
    ASSERT_C(hetd_solve(job_, hetd_whole(Store(bar.dense, kOrder)), b, &options, &report));
    EXPECT_THAT(Load(b), Pointwise(DoubleNear(1e-13), bar.x)) << method;
    EXPECT_TRUE(report.rcond > 0.01 && report.rcond < 1 && report.residual < 16);
    EXPECT_FALSE(report.singular_to_working_precision || report.unstable);
  }
}

TEST_F(CSolversTest, TheMethodsAreTheOnesNamed) {
  const auto solve = [&](const std::vector<double>& a, int method) {
    const hetd_solve_options options = {.method = method};
    const hetd_tile b = hetd_whole(Store(std::vector<double>(a.size() / 2, 1)));
    return hetd_solve(job_, hetd_whole(Store(a, 2)), b, &options, nullptr);
  };
  EXPECT_C(solve({0, 1, 2, 0}, HETD_LU));
  EXPECT_THAT(solve({0, 1, 2, 0}, HETD_LU_NOPIVOT), Returns(HETD_FAILED_PRECONDITION, "pivot"));
  EXPECT_THAT(solve({0, 1, 2, 0}, HETD_CHOLESKY), Refuses("not symmetric"));
  EXPECT_C(solve({1, 1, 1, 0, 1, 2}, HETD_QR));
  EXPECT_THAT(solve({1, 1, 1, 0, 1, 2}, HETD_LU), Refuses("must be square"));
  EXPECT_THAT(solve({1, 0, 0, NAN}, HETD_MIXED), Refuses("NaN"));
  EXPECT_THAT(solve({1, 0, 0, 1}, 7), Refuses("the method is 7"));
  EXPECT_THAT(solve({1, 0, 0, 1}, -1), Refuses("the method is -1"));
}

TEST_F(CSolversTest, ANearlySingularMatrixWarnsUntilTheNextSolve) {
  hetd_solve_report report;
  const hetd_tile b = hetd_whole(Store({1, 1}));
  ASSERT_C(hetd_solve(job_, hetd_whole(Store({1, 1, 1, 1 + 0x1p-52}, 2)), b, nullptr, &report));
  EXPECT_TRUE(report.singular_to_working_precision);
  EXPECT_THAT(hetd_last_warnings(), testing::HasSubstr("singular to working precision"));
  EXPECT_EQ(hetd_solve(job_, hetd_whole(Store({1, 1, 1, 1}, 2)), b, nullptr, &report),
            HETD_FAILED_PRECONDITION);
  EXPECT_STREQ(hetd_last_warnings(), "");
}

TEST_F(CSolversTest, FactorsServeManySolvesAndLaterJobs) {
  const Bar bar(0.5);
  hetd_solve_report report;
  hetd_factorization* factors = Own(hetd_factorization_free, hetd_factorization_create, job_,
                                    Store(bar.dense, kOrder), nullptr, &report);
  EXPECT_GT(report.rcond, 0.01);
  const auto expect_solution = [&] {
    const hetd_tile b = hetd_whole(Store(bar.b));
    ASSERT_C(hetd_factorization_solve(factors, b, nullptr, nullptr));
    EXPECT_THAT(Load(b), Pointwise(DoubleNear(1e-13), bar.x));
  };
  expect_solution();
  ASSERT_C(hetd_factorization_keep(factors, "from-c", 600));
  expect_solution();

  const hetd_solver* solver = Prepare(bar, {});
  const hetd_sparse* matrix = Pack(bar.csr());
  const hetd_tile b = hetd_whole(Store(bar.b));
  hetd_job_close(std::exchange(job_, OpenJob()));
  const auto is_closed = Returns(HETD_CANCELLED, "the job was closed");
  hetd_solver* late = nullptr;
  EXPECT_THAT(hetd_factorization_solve(factors, b, nullptr, nullptr), is_closed);
  EXPECT_THAT(hetd_factorization_keep(factors, "late", 0), is_closed);
  EXPECT_THAT(hetd_solver_create(matrix, nullptr, &late), is_closed);
  EXPECT_THAT(hetd_solver_solve(solver, b, b, nullptr, nullptr), is_closed);

  EXPECT_THAT(hetd_factorization_open(job_, "none", &factors), Returns(HETD_NOT_FOUND, "none"));
  factors = Own(hetd_factorization_free, hetd_factorization_open, job_, "from-c");
  expect_solution();
}

TEST_F(CSolversTest, CsrOfEveryTypeAndBaseMultiplies) {
  for (const int base : {0, 1}) {
    ExpectProduct<int32_t, int32_t, double>(base);
    ExpectProduct<int32_t, int64_t, float>(base);
    ExpectProduct<int64_t, int32_t, float>(base);
    ExpectProduct<int64_t, int64_t, double>(base);
  }
  const int32_t starts[] = {1, 1};
  Pack({1, 1, 0, starts, nullptr, nullptr, HETD_I32, HETD_I32, HETD_F64, 1});
}

TEST_F(CSolversTest, BadCsrIsRefused) {
  Bar bar;
  const auto with = [&](auto hetd_csr::* member, auto value) {
    hetd_csr csr = bar.csr();
    csr.*member = value;
    hetd_sparse* matrix = nullptr;
    return hetd_sparse_create(job_, &csr, &matrix);
  };
  EXPECT_THAT(with(&hetd_csr::starts, nullptr), Refuses("csr.starts is null"));
  EXPECT_THAT(with(&hetd_csr::columns, nullptr), Refuses("csr.columns is null"));
  EXPECT_THAT(with(&hetd_csr::values, nullptr), Refuses("csr.values is null"));
  EXPECT_THAT(with(&hetd_csr::rows, -1), Refuses("rows is -1"));
  EXPECT_THAT(with(&hetd_csr::rows, 0), Refuses("0 x 40"));
  EXPECT_THAT(with(&hetd_csr::rows, std::numeric_limits<int64_t>::max()), Refuses("too large"));
  EXPECT_THAT(with(&hetd_csr::entries, -1), Refuses("is -1"));
  EXPECT_THAT(with(&hetd_csr::entries, 5), Refuses("starts["));
  EXPECT_THAT(with(&hetd_csr::cols, 39), Refuses("the column 39 is not from 0 to 38"));
  EXPECT_THAT(with(&hetd_csr::start_type, HETD_F32), Refuses("csr.start_type is 1"));
  EXPECT_THAT(with(&hetd_csr::column_type, 0), Refuses("csr.column_type is 0"));
  EXPECT_THAT(with(&hetd_csr::value_type, HETD_CF64), Refuses("csr.value_type is 6"));
  EXPECT_THAT(with(&hetd_csr::base, 2), Refuses("the base is 2"));
  EXPECT_THAT(with(&hetd_csr::base, 1), Refuses("count from 0"));
  for (int32_t& start : bar.starts) ++start;
  for (int32_t& column : bar.columns) ++column;
  bar.columns[3] = std::numeric_limits<int32_t>::min();
  EXPECT_THAT(with(&hetd_csr::base, 1), Refuses("entry 3, in row 1"));
}

TEST_F(CSolversTest, IterationsFollowTheirOptions) {
  hetd_solver_report report;
  const auto solve = [&](const Bar& bar, const hetd_solver_options& options, double error) {
    const hetd_tile x = hetd_whole(Zeros(HETD_F64, kOrder));
    const hetd_code code =
        hetd_solver_solve(Prepare(bar, options), hetd_whole(Store(bar.b)), x, nullptr, &report);
    EXPECT_THAT(Load(x), Pointwise(DoubleNear(error), bar.x));
    return code;
  };
  EXPECT_C(solve(Bar(), {}, 1e-7));
  EXPECT_TRUE(report.relative_residual > 1e-12 && report.relative_residual <= 1e-8);
  const int64_t with_jacobi = report.iterations;
  EXPECT_EQ(report.preconditioner, HETD_JACOBI);
  const std::vector<double> ones(kOrder, 1);
  EXPECT_C(solve(Bar(0.9),
                 {.method = HETD_GMRES,
                  .preconditioner = HETD_AMG,
                  .modes = 1,
                  .near_null_space = ones.data()},
                 1e-7));
  EXPECT_EQ(report.preconditioner, HETD_AMG);
  EXPECT_C(solve(Bar(), {.preconditioner = HETD_NO_PRECONDITIONER}, 1e-7));
  EXPECT_GT(report.iterations, with_jacobi);
  EXPECT_C(solve(Bar(0.9), {.method = HETD_BICGSTAB, .tolerance = 1e-13}, 1e-12));
  EXPECT_C(solve(Bar(), {.max_iterations = 3, .fixed_iterations = 1}, 0.1));
  EXPECT_EQ(report.iterations, 3);
  EXPECT_EQ(solve(Bar(), {.max_iterations = 4}, 0.1), HETD_FAILED_PRECONDITION);
  EXPECT_EQ(report.iterations, 4);
  EXPECT_GT(report.relative_residual, 1e-8);

  const hetd_sparse* matrix = Pack(Bar().csr());
  for (const auto& [options, says] : {std::pair{hetd_solver_options{.method = 4}, "method is 4"},
                                      {{.block_size = 7}, "block size"},
                                      {{.modes = 1}, "near_null_space"},
                                      {{.preconditioner = -1}, "preconditioner is -1"},
                                      {{.tolerance = -1}, "negative"},
                                      {{.max_iterations = -1}, "negative"}}) {
    hetd_solver* solver = nullptr;
    EXPECT_THAT(hetd_solver_create(matrix, &options, &solver), Refuses(says));
  }
}

TEST_F(CSolversTest, NullPointersAreRefusedByName) {
  const hetd_buffer* one = Store({1});
  const hetd_tile x = hetd_whole(one), none = {};
  const std::nullptr_t no = nullptr;
  const Bar bar;
  const hetd_csr csr = bar.csr();
  hetd_factorization* factors =
      Own(hetd_factorization_free, hetd_factorization_create, job_, one, no, no);
  hetd_solver* solver = Prepare(bar, {});
  hetd_sparse* matrix = nullptr;
  EXPECT_THAT(hetd_solve(no, x, x, no, no), Refuses("job is null"));
  EXPECT_THAT(hetd_solve(job_, none, x, no, no), Refuses("buffer of a is null"));
  EXPECT_THAT(hetd_solve(job_, x, none, no, no), Refuses("buffer of b is null"));
  EXPECT_THAT(hetd_factorization_solve(no, x, no, no), Refuses("factors is null"));
  EXPECT_THAT(hetd_factorization_solve(factors, none, no, no), Refuses("b is null"));
  EXPECT_THAT(hetd_factorization_keep(no, "a", 0), Refuses("factors is null"));
  EXPECT_THAT(hetd_factorization_keep(factors, no, 0), Refuses("name is null"));
  EXPECT_THAT(hetd_factorization_create(no, one, no, no, &factors), Refuses("job is null"));
  EXPECT_THAT(hetd_factorization_create(job_, no, no, no, &factors), Refuses("a is null"));
  EXPECT_THAT(hetd_factorization_open(no, "a", &factors), Refuses("job is null"));
  EXPECT_THAT(hetd_factorization_open(job_, no, &factors), Refuses("name is null"));
  EXPECT_THAT(hetd_sparse_create(no, &csr, &matrix), Refuses("job is null"));
  EXPECT_THAT(hetd_sparse_create(job_, no, &matrix), Refuses("csr is null"));
  EXPECT_THAT(hetd_solver_solve(no, x, x, no, no), Refuses("solver is null"));
  EXPECT_THAT(hetd_solver_solve(solver, none, x, no, no), Refuses("b is null"));
  EXPECT_THAT(hetd_solver_solve(solver, x, none, no, no), Refuses("x is null"));
  EXPECT_THAT(hetd_solver_create(no, no, &solver), Refuses("matrix is null"));
  const hetd_arg nothing = hetd_sparse_arg(no);
  EXPECT_THAT(hetd_call(job_, "spmv", 1, &nothing, no), Refuses("is null"));
  hetd_factorization_free(no);
  hetd_sparse_free(no);
  hetd_solver_free(no);
}

}  // namespace
}  // namespace hetd::test
