// A real daemon and a job on it, reached only through hetd/c.h.
#pragma once

#include <complex>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "hetd/c.h"
#include "tests/support/daemon.h"
#include "tests/support/status_matchers.h"

#define ASSERT_C(call) ASSERT_EQ(call, HETD_OK) << hetd_last_error()
#define EXPECT_C(call) EXPECT_EQ(call, HETD_OK) << hetd_last_error()

namespace hetd::test {

MATCHER_P2(Returns, code, text, "") {
  *result_listener << "and the message is: " << hetd_last_error();
  return arg == code && std::string(hetd_last_error()).find(text) != std::string::npos;
}
inline auto Refuses(const char* text) { return Returns(HETD_INVALID_ARGUMENT, text); }

template <typename T>
inline constexpr hetd_type kTypeOf = std::is_same_v<T, float>                 ? HETD_F32
                                     : std::is_same_v<T, double>              ? HETD_F64
                                     : std::is_same_v<T, int32_t>             ? HETD_I32
                                     : std::is_same_v<T, int64_t>             ? HETD_I64
                                     : std::is_same_v<T, std::complex<float>> ? HETD_CF32
                                                                              : HETD_CF64;

class CTest : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_OK_AND_ASSIGN(daemon_, Daemon::Shared({"--devices", "cpu"}));
    job_ = OpenJob();
    ASSERT_NE(job_, nullptr);
  }

  // After the job, since any order is allowed.
  void TearDown() override {
    hetd_job_close(job_);
    for (const auto& free : frees_) free();
  }

  hetd_job* OpenJob() const {
    const std::string address = daemon_->address();
    const hetd_job_options options = {.address = address.c_str()};
    hetd_job* job = nullptr;
    EXPECT_C(hetd_job_open(&options, &job));
    return job;
  }

  // Calls a function whose last argument takes a new handle, which lasts until the test ends.
  template <typename Handle>
  Handle* Own(void (*free)(Handle*), auto make, auto... arguments) {
    Handle* handle = nullptr;
    EXPECT_C(make(arguments..., &handle));
    frees_.emplace_back([=] { free(handle); });
    return handle;
  }

  hetd_graph* NewGraph() { return Own(hetd_graph_free, hetd_graph_create); }
  hetd_run* Submit(const hetd_graph* graph, const hetd_run_options& options = {}) {
    return Own(hetd_run_free, hetd_submit, job_, graph, &options);
  }
  hetd_buffer* Zeros(hetd_type type, int64_t rows, int64_t cols = 1,
                     const hetd_buffer_options& options = {}) {
    return Own(hetd_buffer_free, hetd_buffer_create, job_, type, rows, cols, &options);
  }

  // Both list the elements by columns.
  template <typename T = double>
  hetd_buffer* Store(const std::vector<T>& values, int64_t cols = 1,
                     const hetd_buffer_options& options = {}) {
    hetd_buffer* buffer = Zeros(kTypeOf<T>, std::ssize(values) / cols, cols, options);
    auto next = values.begin();
    Visit<T>(hetd_whole(buffer), HETD_OVERWRITE, [&](T& element) { element = *next++; });
    return buffer;
  }
  template <typename T = double>
  static std::vector<T> Load(const hetd_tile& tile) {
    std::vector<T> values;
    Visit<T>(tile, HETD_READ, [&](const T& element) { values.push_back(element); });
    return values;
  }

  template <typename T>
  static void Visit(const hetd_tile& tile, int access, const auto& visit) {
    hetd_view view;
    ASSERT_C(hetd_view_open(tile, kTypeOf<T>, access, &view));
    for (int64_t j = 0; j < view.cols; ++j) {
      for (int64_t i = 0; i < view.rows; ++i)
        visit(static_cast<T*>(view.data)[i * view.row_stride + j * view.col_stride]);
    }
    hetd_view_close(&view);
  }

  std::shared_ptr<Daemon> daemon_;
  hetd_job* job_ = nullptr;

 private:
  std::vector<std::function<void()>> frees_;
};

}  // namespace hetd::test
