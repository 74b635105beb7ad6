// hetd/c.h: errors, jobs, buffers, kernels and graphs.
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <new>
#include <numeric>
#include <thread>

#include "tests/client/c/fixture.h"

namespace {
// Allocations that this thread may still make before one fails, or -1 for any number.
thread_local int allocations_left = -1;
}  // namespace

// These take the place of the library's own, which libhetd-c.so finds here too.
#ifndef __SANITIZE_ADDRESS__
void* operator new(size_t size) {
  const bool fails = allocations_left >= 0 && allocations_left-- == 0;
  if (void* const memory = fails ? nullptr : std::malloc(size)) return memory;
  throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t) noexcept { std::free(memory); }
#endif

namespace hetd::test {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

constexpr int64_t kHuge = std::numeric_limits<int64_t>::max();

// One source, so that the tests compile once.
constexpr char kSource[] = R"(
KERNEL void axpy(INDEX i, double alpha, IN(double) x, INOUT(double) y) { y[i] += alpha * x[i]; }
KERNEL double dot(INDEX i, IN(double) x, IN(double) y) { return x[i] * y[i]; }
KERNEL long digits(INDEX i, INDEX j, INDEX k, long base) { return base + i + 10 * j + 100 * k; }
KERNEL void mark(INDEX i, INDEX j, int rows, OUT(int) a) { a[i + rows * j] = 10 * i + j; }
)";

class CInterfaceTest : public CTest {
 protected:
  hetd_kernel* Compile(const char* name) {
    return Own(hetd_kernel_free, hetd_kernel_compile, job_, kSource, name);
  }

  hetd_graph* Endless(const hetd_buffer* x) {
    hetd_graph *body = NewGraph(), *graph = NewGraph();
    const hetd_arg args[] = {hetd_array(x), hetd_real(1)};
    EXPECT_C(hetd_graph_call(body, "fill", 2, args, nullptr));
    EXPECT_C(hetd_graph_repeat(graph, body, kHuge, nullptr, nullptr));
    return graph;
  }

  template <typename T>
  void ExpectTilesOf(const hetd_buffer_options& options) {
    const hetd_tile a = hetd_whole(Store<T>({1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12}, 4, options));
    const hetd_tile inner = hetd_block(a, 1, 1, 2, 3);
    EXPECT_EQ(Load<T>(inner), (std::vector<T>{5, 6, 8, 9, 11, 12}));
    EXPECT_EQ(Load<T>(hetd_transposed(inner)), (std::vector<T>{5, 8, 11, 6, 9, 12}));
    EXPECT_EQ(Load<T>(hetd_block(hetd_transposed(inner), 1, 0, 2, 1)), (std::vector<T>{8, 11}));
    Visit<T>(hetd_block(inner, 0, 1, 2, 1), HETD_WRITE, [](T& element) { element = -element; });
    EXPECT_EQ(Load<T>(a), (std::vector<T>{1, 2, 3, 4, 5, 6, 7, -8, -9, 10, 11, 12}));

    hetd_shape shape;
    ASSERT_C(hetd_tile_shape(hetd_transposed(inner), &shape));
    EXPECT_THAT(shape, testing::FieldsAre(3, 2, kTypeOf<T>, !options.row_major));
  }
};

TEST_F(CInterfaceTest, AJobHasItsOptionsAndAFailureLeavesNoHandle) {
  const std::string address = daemon_->address();
  hetd_job_options options = {address.c_str(), "from-c", nullptr, HETD_BACKGROUND, 1};
  const hetd_job* named = Own(hetd_job_close, hetd_job_open, &options);
  const std::string listed =
      RunProgram({ProgramPath("het"), "--address", address, "--json", "jobs"}).out;
  EXPECT_THAT(listed, testing::AllOf(HasSubstr("from-c"), HasSubstr("background"),
                                     HasSubstr(hetd_job_id(named))));

  hetd_job* job = job_;
  options.job_class = 3;
  EXPECT_THAT(hetd_job_open(&options, &job), Refuses("hetd_job_open: the job's class is 3"));
  EXPECT_EQ(job, nullptr);
  const TemporaryDirectory folder;
  const std::string nobody = "unix:" + folder / "nobody";
  options = {.address = nobody.c_str()};
  EXPECT_THAT(hetd_job_open(&options, &job), Returns(HETD_UNAVAILABLE, "nobody"));
}

TEST_F(CInterfaceTest, EachThreadHasItsOwnMessageWhichASuccessLeaves) {
  EXPECT_THAT(hetd_run_wait(nullptr), Refuses("run is null"));
  std::thread([] {
    EXPECT_STREQ(hetd_last_error(), "");
    EXPECT_THAT(hetd_graph_create(nullptr), Refuses("hetd_graph_create"));
  }).join();
  NewGraph();
  EXPECT_STREQ(hetd_last_error(), "hetd_run_wait: run is null");
}

TEST_F(CInterfaceTest, NullPointersAreRefusedByName) {
  hetd_buffer* buffer = Zeros(HETD_F64, 1);
  const hetd_tile x = hetd_whole(buffer), none = hetd_block(hetd_whole(nullptr), 0, 0, 1, 1);
  hetd_kernel* const dot = Compile("dot");
  hetd_graph* const graph = NewGraph();
  hetd_run* const run = Submit(graph);
  hetd_kernel* kernel = nullptr;
  hetd_run* other = nullptr;
  hetd_view view;
  hetd_shape shape;
  double real = 0;
  int64_t n = 1;
  const hetd_arg one = hetd_integer(1);
  const hetd_until until = {none, HETD_BELOW, one};
  const hetd_run_options unbound = {.parameter_count = 1};
  const std::nullptr_t no = nullptr;

  EXPECT_THAT(hetd_job_open(no, no), Refuses("the new handle is null"));
  EXPECT_THAT(hetd_buffer_create(no, HETD_F64, 1, 1, no, &buffer), Refuses("job is null"));
  EXPECT_THAT(hetd_tile_shape(none, &shape), Refuses("the buffer of the tile is null"));
  EXPECT_THAT(hetd_tile_shape(x, no), Refuses("shape is null"));
  EXPECT_THAT(hetd_view_open(none, HETD_F64, HETD_READ, &view), Refuses("the tile is null"));
  EXPECT_THAT(hetd_view_open(x, HETD_F64, HETD_READ, no), Refuses("view is null"));
  EXPECT_THAT(hetd_call(no, "fill", 0, no, no), Refuses("job is null"));
  EXPECT_THAT(hetd_call(job_, no, 0, no, no), Refuses("operation is null"));
  EXPECT_THAT(hetd_call(job_, "fill", 1, no, no), Refuses("args is null"));
  EXPECT_THAT(hetd_kernel_compile(no, "", no, &kernel), Refuses("job is null"));
  EXPECT_THAT(hetd_kernel_compile(job_, no, no, &kernel), Refuses("source is null"));
  EXPECT_THAT(hetd_parallel_for(no, dot, 1, &n, 0, no, no), Refuses("job is null"));
  EXPECT_THAT(hetd_parallel_for(job_, no, 1, &n, 0, no, no), Refuses("kernel is null"));
  EXPECT_THAT(hetd_parallel_for(job_, dot, 1, no, 0, no, no), Refuses("extents is null"));
  EXPECT_THAT(hetd_parallel_for(job_, dot, 1, &n, 2, no, no), Refuses("args is null"));
  EXPECT_THAT(hetd_parallel_reduce(no, dot, 1, &n, 0, no, 1, no, &real), Refuses("job is null"));
  EXPECT_THAT(hetd_parallel_reduce(job_, no, 1, &n, 0, no, 1, no, &real), Refuses("kernel is"));
  EXPECT_THAT(hetd_parallel_reduce_i64(job_, dot, 1, &n, 0, no, 1, no, no), Refuses("result is"));
  EXPECT_THAT(hetd_graph_call(no, "fill", 0, no, no), Refuses("graph is null"));
  EXPECT_THAT(hetd_graph_for(graph, no, 1, &one, 0, no, no), Refuses("kernel is null"));
  EXPECT_THAT(hetd_graph_for(graph, dot, 1, no, 0, no, no), Refuses("extents is null"));
  EXPECT_THAT(hetd_graph_reduce(graph, dot, 1, &one, 0, no, 1, no, no), Refuses("result is null"));
  EXPECT_THAT(hetd_graph_reduce_into(graph, dot, 1, &one, 0, no, 1, none, no), Refuses("result"));
  EXPECT_THAT(hetd_graph_repeat(graph, no, 1, no, no), Refuses("body is null"));
  EXPECT_THAT(hetd_graph_repeat(graph, graph, 1, &until, no), Refuses("condition's tile is null"));
  EXPECT_THAT(hetd_graph_result(graph, no, x), Refuses("name is null"));
  EXPECT_THAT(hetd_graph_result(graph, "x", none), Refuses("the tile is null"));
  EXPECT_THAT(hetd_submit(no, graph, no, &other), Refuses("job is null"));
  EXPECT_THAT(hetd_submit(job_, no, no, &other), Refuses("graph is null"));
  EXPECT_THAT(hetd_submit(job_, graph, &unbound, &other), Refuses("parameters is null"));
  EXPECT_THAT(hetd_run_wait_for(no, 0), Refuses("run is null"));
  EXPECT_THAT(hetd_run_cancel(no), Refuses("run is null"));
  EXPECT_THAT(hetd_run_progress(no, no), Refuses("run is null"));
  EXPECT_THAT(hetd_run_result(no, "x", &real), Refuses("run is null"));
  EXPECT_THAT(hetd_run_result(run, no, &real), Refuses("name is null"));
  EXPECT_THAT(hetd_run_result_i64(run, "x", no), Refuses("value is null"));
  EXPECT_C(hetd_run_wait(Submit(graph)));  // Nothing that was refused has been added.

  EXPECT_STREQ(hetd_job_id(no), "");
  hetd_job_close(no);
  hetd_buffer_free(no);
  hetd_view_close(no);
  hetd_view_close(&view);
  hetd_kernel_free(no);
  hetd_graph_free(no);
  hetd_run_free(no);
}

TEST_F(CInterfaceTest, BadChoicesCountsAndArgumentsAreRefused) {
  hetd_buffer* buffer = Zeros(HETD_F64, 1);
  const hetd_tile x = hetd_whole(buffer);
  hetd_kernel* const dot = Compile("dot");
  hetd_graph* const graph = NewGraph();
  hetd_view view;
  double real = 0;
  const int64_t n = 1;
  const std::nullptr_t no = nullptr;
  for (const int bad : {0, 7, -1, 258}) {
    EXPECT_THAT(hetd_buffer_create(job_, bad, 1, 1, no, &buffer), Refuses("the type is"));
    EXPECT_THAT(hetd_view_open(x, bad, HETD_READ, &view), Refuses("the type is"));
    EXPECT_THAT(hetd_view_open(x, HETD_F64, bad, &view), Refuses("the access is"));
    EXPECT_THAT(hetd_parallel_reduce(job_, dot, 1, &n, 0, no, bad, no, &real),
                Refuses("reduction"));
    const hetd_until until = {x, bad, hetd_real(0)};
    EXPECT_THAT(hetd_graph_repeat(graph, graph, 1, &until, no), Refuses("the comparison is"));
  }
  EXPECT_THAT(hetd_parallel_for(job_, dot, -1, &n, 0, no, no), Refuses("extents is -1"));
  EXPECT_THAT(hetd_parallel_for(job_, dot, 1, &n, -2, no, no), Refuses("args is -2"));
  EXPECT_THAT(hetd_graph_repeat(graph, graph, -1, no, no), Refuses("passes is -1"));
  const hetd_run_options nan = {.timeout = NAN};
  EXPECT_THAT(hetd_call(job_, "fill", 0, no, &nan), Refuses("the timeout is NaN"));

  for (const auto& [bad, says] : {std::pair{hetd_arg{}, "argument 2 of 2 was not made"},
                                  {hetd_array(no), "whose buffer is null"},
                                  {hetd_parameter(no), "whose name is null"},
                                  {hetd_parameter(std::string(64, 'p').c_str()), "63 bytes"}}) {
    const hetd_arg args[] = {hetd_part(x), bad};
    EXPECT_THAT(hetd_parallel_for(job_, dot, 1, &n, 2, args, no), Refuses(says));
    EXPECT_THAT(hetd_call(job_, "fill", 2, args, no), Refuses(says));
  }
  const hetd_arg omitted = hetd_omitted(), tiled = hetd_by_tile(x, 0, 0), array = hetd_part(x);
  EXPECT_THAT(hetd_parallel_for(job_, dot, 1, &n, 1, &omitted, no), Refuses("is omitted"));
  EXPECT_THAT(hetd_call(job_, "fill", 1, &tiled, no), Refuses("only a loop's argument"));
  EXPECT_THAT(hetd_graph_for(graph, dot, 1, &array, 0, no, no), Refuses("must be a number"));

  const hetd_arg p = hetd_parameter("p"), one = hetd_real(1);
  for (const auto& [second, says] : {std::pair{hetd_binding{p, one}, "\"p\" is given twice"},
                                     {{one, p}, "does not begin with a parameter"},
                                     {{p, array}, "must be a number"}}) {
    const hetd_binding bindings[] = {{p, one}, second};
    const hetd_run_options options = {.parameters = bindings, .parameter_count = 2};
    EXPECT_THAT(hetd_call(job_, "fill", 0, no, &options), Refuses(says));
  }
}

TEST_F(CInterfaceTest, AFailedAllocationIsACodeAndNeverLeavesAWrongGraph) {
#ifdef __SANITIZE_ADDRESS__
  GTEST_SKIP() << "the sanitizer has its own operator new";
#endif
  const hetd_buffer* x = Zeros(HETD_F64, 1);
  const hetd_arg args[] = {hetd_array(x), hetd_real(1)};
  hetd_buffer* buffer = nullptr;
  allocations_left = 0;
  const hetd_code created = hetd_buffer_create(job_, HETD_F64, 1, 1, nullptr, &buffer);
  EXPECT_THAT(created, Returns(HETD_RESOURCE_EXHAUSTED, "out of memory"));

  hetd_graph* const graph = NewGraph();
  hetd_run* run = nullptr;
  allocations_left = 0;
  hetd_code added = HETD_OK;
  while (added == HETD_OK) added = hetd_graph_call(graph, "fill", 2, args, nullptr);
  allocations_left = -1;
  EXPECT_THAT(added, Returns(HETD_RESOURCE_EXHAUSTED, "hetd_graph_call: this process is out of"));
  EXPECT_THAT(hetd_submit(job_, graph, nullptr, &run),
              Returns(HETD_FAILED_PRECONDITION, "only in part"));
  EXPECT_C(hetd_call(job_, "fill", 2, args, nullptr));
}

TEST_F(CInterfaceTest, TilesOfEveryTypeAndLayoutAreViewedInPlace) {
  for (const hetd_buffer_options& options :
       {hetd_buffer_options{}, {.stride = 5}, {.stride = 7, .row_major = 1}}) {
    ExpectTilesOf<float>(options);
    ExpectTilesOf<double>(options);
    ExpectTilesOf<int32_t>(options);
    ExpectTilesOf<int64_t>(options);
    ExpectTilesOf<std::complex<float>>(options);
    ExpectTilesOf<std::complex<double>>(options);
  }
  hetd_view view;
  const hetd_buffer* a = Zeros(HETD_F32, 3, 4, {.stride = 7, .row_major = 1});
  ASSERT_C(hetd_view_open(hetd_whole(a), HETD_F32, HETD_READ, &view));
  EXPECT_EQ(std::pair(view.row_stride, view.col_stride), std::pair(7L, 1L));
  hetd_view_close(&view);
  EXPECT_EQ(view.data, nullptr);
}

TEST_F(CInterfaceTest, TheSdksChecksOfBuffersAndViewsComeThrough) {
  hetd_buffer* buffer = nullptr;
  EXPECT_NE(hetd_buffer_create(job_, HETD_F64, -1, 1, nullptr, &buffer), HETD_OK);
  EXPECT_NE(hetd_buffer_create(job_, HETD_F64, kHuge, kHuge, nullptr, &buffer), HETD_OK);
  const hetd_tile x = hetd_whole(Zeros(HETD_F64, 4));
  hetd_view view;
  EXPECT_THAT(hetd_view_open(x, HETD_F32, HETD_READ, &view), Refuses("cannot be viewed as f32"));
  for (const hetd_tile& outside : {hetd_block(x, 3, 0, 2, 1), hetd_block(x, -1, 0, 1, 1),
                                   hetd_block(hetd_block(x, kHuge, 0, 1, 1), kHuge, 0, 1, 1),
                                   hetd_whole(Zeros(HETD_F64, 4, 1, {.scratch = 1}))}) {
    EXPECT_NE(hetd_view_open(outside, HETD_F64, HETD_READ, &view), HETD_OK);
  }

  const hetd_arg args[] = {hetd_part(x), hetd_real(3)};
  ASSERT_C(hetd_view_open(x, HETD_F64, HETD_READ, &view));
  EXPECT_THAT(hetd_call(job_, "fill", 2, args, nullptr), Returns(HETD_FAILED_PRECONDITION, "view"));
  hetd_view_close(&view);
  EXPECT_C(hetd_call(job_, "fill", 2, args, nullptr));
}

TEST_F(CInterfaceTest, AViewOutlivesItsBufferAndItsJob) {
  hetd_buffer* buffer = nullptr;
  ASSERT_C(hetd_buffer_create(job_, HETD_I32, 1, 1, nullptr, &buffer));
  const hetd_tile other = hetd_whole(Zeros(HETD_I32, 1));
  hetd_view view, late;
  ASSERT_C(hetd_view_open(hetd_whole(buffer), HETD_I32, HETD_WRITE, &view));
  *static_cast<int32_t*>(view.data) = 7;
  hetd_buffer_free(buffer);
  hetd_job_close(std::exchange(job_, nullptr));
  EXPECT_EQ(*static_cast<int32_t*>(view.data), 7);
  hetd_view_close(&view);
  EXPECT_NE(hetd_view_open(other, HETD_I32, HETD_READ, &late), HETD_OK);
}

TEST_F(CInterfaceTest, AnotherJobsBufferIsRefused) {
  const hetd_buffer* mine = Zeros(HETD_F64, 1);
  hetd_job* const other = OpenJob();
  const hetd_buffer* theirs =
      Own(hetd_buffer_free, hetd_buffer_create, other, HETD_F64, 1, 1, nullptr);
  const hetd_arg args[] = {hetd_array(theirs), hetd_real(1)};
  EXPECT_NE(hetd_call(job_, "fill", 2, args, nullptr), HETD_OK);
  EXPECT_THAT(Load(hetd_whole(mine)), ElementsAre(0));
  hetd_job_close(other);
}

TEST_F(CInterfaceTest, LoopsOfOneToThreeIndicesGiveTheirClosedForms) {
  const int64_t n = 1000;
  std::vector<double> counted(n);
  std::iota(counted.begin(), counted.end(), 1);
  const hetd_buffer *x = Store(counted), *y = Store(counted);
  const hetd_arg args[] = {hetd_real(2), hetd_by_tile(hetd_whole(x), 0, 0), hetd_array(y)};
  const hetd_run_options on_cpu = {.on = "cpu", .timeout = 600};
  ASSERT_C(hetd_parallel_for(job_, Compile("axpy"), 1, &n, 3, args, &on_cpu));
  double dot = 0;
  ASSERT_C(hetd_parallel_reduce(job_, Compile("dot"), 1, &n, 2, args + 1, HETD_SUM, nullptr, &dot));
  EXPECT_EQ(dot, 1000.0 * 1001 * 2001 / 2);

  const int64_t extents[] = {2, 3, 4};
  const hetd_buffer* a = Zeros(HETD_I32, 2, 3);
  const hetd_arg marks[] = {hetd_integer(2), hetd_array(a)};
  ASSERT_C(hetd_parallel_for(job_, Compile("mark"), 2, extents, 2, marks, nullptr));
  EXPECT_THAT(Load<int32_t>(hetd_whole(a)), ElementsAre(0, 10, 1, 11, 2, 12));

  const int64_t base = (int64_t{1} << 55) + 1;  // No double holds it.
  const hetd_arg from = hetd_integer(base);
  for (const auto& [reduction, expected] : {std::pair{HETD_SUM, 24 * base + 12 + 240 + 3600},
                                            {HETD_MIN, base},
                                            {HETD_MAX, base + 321}}) {
    int64_t result = 0;
    ASSERT_C(hetd_parallel_reduce_i64(job_, Compile("digits"), 3, extents, 1, &from, reduction,
                                      nullptr, &result));
    EXPECT_EQ(result, expected);
  }
}

TEST_F(CInterfaceTest, MistakesInKernelsNameTheirCause) {
  hetd_kernel* kernel = nullptr;
  EXPECT_THAT(hetd_kernel_compile(job_, "KERNEL void f(INDEX i, bogus x) {}", nullptr, &kernel),
              Refuses("bogus"));
  const hetd_arg x = hetd_array(Zeros(HETD_F64, 4)), args[] = {x, x};
  const int64_t extents[] = {4, 1, 1, 1}, too_far = 5;
  const auto reduce = [&](const char* name, int dimensions, const int64_t* range, int count,
                          const hetd_run_options& options = {}) {
    double result = 0;
    return hetd_parallel_reduce(job_, Compile(name), dimensions, range, count, args, HETD_SUM,
                                &options, &result);
  };
  EXPECT_C(reduce("dot", 1, extents, 2));
  EXPECT_THAT(reduce("nothing", 1, extents, 2), Refuses("nothing"));
  EXPECT_THAT(reduce("dot", 1, extents, 1), Refuses("argument"));
  EXPECT_NE(reduce("dot", 0, extents, 2), HETD_OK);
  EXPECT_NE(reduce("dot", 4, extents, 2), HETD_OK);
  EXPECT_NE(reduce("dot", 1, &too_far, 2), HETD_OK);
  EXPECT_NE(reduce("dot", 1, extents, 2, {.on = "cpu,abacus"}), HETD_OK);
  EXPECT_THAT(hetd_last_error(), HasSubstr("abacus"));
  int64_t integer = 0;
  EXPECT_THAT(hetd_parallel_reduce_i64(job_, Compile("dot"), 1, extents, 2, args, HETD_SUM, nullptr,
                                       &integer),
              Refuses("returns a real"));
}

TEST_F(CInterfaceTest, ThreadsShareAJobAndAKernel) {
  const hetd_kernel* axpy = Compile("axpy");
  const hetd_buffer *x = Store({1, 2}), *y = Zeros(HETD_F64, 2);
  const hetd_arg args[] = {hetd_real(1), hetd_array(x), hetd_array(y)};
  const int64_t n = 2;
  std::array<std::thread, 4> threads;
  for (std::thread& thread : threads) {
    thread = std::thread([&] {
      for (int i = 0; i < 25; ++i) EXPECT_C(hetd_parallel_for(job_, axpy, 1, &n, 3, args, nullptr));
    });
  }
  for (std::thread& thread : threads) thread.join();
  EXPECT_THAT(Load(hetd_whole(y)), ElementsAre(100, 200));
}

TEST_F(CInterfaceTest, AnOperationTakesComplexNumbersAndAdjoints) {
  using Complex = std::complex<double>;
  const hetd_tile a = hetd_whole(Store<Complex>({{1, 2}, {3, -1}}));
  const hetd_buffer *b = Store<Complex>({{0, 1}, {2, 0}}), *c = Zeros(HETD_CF64, 1);
  const hetd_arg args[] = {hetd_complex(0, 2), hetd_part(hetd_conjugated(hetd_transposed(a))),
                           hetd_array(b), hetd_integer(0), hetd_array(c)};
  ASSERT_C(hetd_call(job_, "tiled_gemm", 5, args, nullptr));
  // 2i ((1 - 2i) i + (3 + i) 2)
  EXPECT_THAT(Load<Complex>(hetd_whole(c)), ElementsAre(Complex(-6, 16)));
  EXPECT_THAT(hetd_call(job_, "tiled_gem", 5, args, nullptr), Refuses("tiled_gem"));
}

TEST_F(CInterfaceTest, AGraphLoopsOnParametersAndReturnsResults) {
  const hetd_buffer *x = Store({1, 1, 1}), *y = Zeros(HETD_F64, 3), *sum = Zeros(HETD_F64, 1);
  const std::string longest(63, 'n');
  const hetd_arg n = hetd_parameter(longest.c_str()), limit = hetd_parameter("limit");
  const hetd_arg args[] = {hetd_real(0.5), hetd_array(x), hetd_array(y)};
  const hetd_arg clear[] = {hetd_array(y), hetd_real(0)};
  const hetd_arg one = hetd_integer(1), ones[] = {one, one, one};
  const hetd_step_options step = {.on = "cpu", .priority = 1};
  const hetd_until until = {hetd_whole(sum), HETD_ABOVE, limit};
  hetd_graph *body = NewGraph(), *graph = NewGraph();
  ASSERT_C(hetd_graph_for(body, Compile("axpy"), 1, &n, 3, args, &step));
  ASSERT_C(hetd_graph_reduce_into(body, Compile("dot"), 1, &n, 2, args + 1, HETD_SUM,
                                  hetd_whole(sum), nullptr));
  ASSERT_C(hetd_graph_call(graph, "fill", 2, clear, nullptr));
  ASSERT_C(hetd_graph_repeat(graph, body, 100, &until, nullptr));
  ASSERT_C(hetd_graph_result(graph, "sum", hetd_whole(sum)));
  ASSERT_C(hetd_graph_reduce(graph, Compile("digits"), 3, ones, 1, &n, HETD_MAX, "n", nullptr));

  // Each pass adds n / 2 to the sum.
  for (const auto& [size, expected] : {std::pair{3, 10.5}, {2, 11.0}}) {
    const hetd_binding bindings[] = {{n, hetd_integer(size)}, {limit, hetd_real(10)}};
    const hetd_run* run = Submit(graph, {.parameters = bindings, .parameter_count = 2});
    double real = 0;
    int64_t integer = 0;
    ASSERT_C(hetd_run_result(run, "sum", &real));
    EXPECT_EQ(real, expected);
    ASSERT_C(hetd_run_result_i64(run, "n", &integer));
    ASSERT_C(hetd_run_result(run, "n", &real));
    EXPECT_EQ(integer, size);
    EXPECT_EQ(real, size);
    EXPECT_THAT(hetd_run_result_i64(run, "sum", &integer), Refuses("is a real"));
    EXPECT_THAT(hetd_run_result(run, "mean", &real), Returns(HETD_NOT_FOUND, "\"mean\""));
    hetd_run_report report;
    ASSERT_C(hetd_run_progress(run, &report));
    EXPECT_TRUE(report.done && report.tasks > 14 && report.seconds > 0);
  }
  double real = 0;
  EXPECT_NE(hetd_run_result(Submit(graph), "sum", &real), HETD_OK);
  EXPECT_THAT(hetd_last_error(), HasSubstr("parameter"));
}

TEST_F(CInterfaceTest, ARunCanBePolledCancelledAndTimedOut) {
  const hetd_buffer* x = Zeros(HETD_F64, 4);
  const hetd_run* run = Submit(Endless(x));
  EXPECT_EQ(hetd_run_wait_for(run, 0), HETD_DEADLINE_EXCEEDED);
  EXPECT_EQ(hetd_run_wait_for(run, 0.01), HETD_DEADLINE_EXCEEDED);
  hetd_run_report report;
  ASSERT_C(hetd_run_progress(run, &report));
  EXPECT_FALSE(report.done);
  ASSERT_C(hetd_run_cancel(run));
  EXPECT_EQ(hetd_run_wait(run), HETD_CANCELLED);
  hetd_view view;
  EXPECT_EQ(hetd_view_open(hetd_whole(x), HETD_F64, HETD_READ, &view), HETD_CANCELLED);
  EXPECT_EQ(hetd_run_wait(Submit(Endless(x), {.timeout = 0.01})), HETD_CANCELLED);
}

}  // namespace
}  // namespace hetd::test
