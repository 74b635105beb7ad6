#include "client/blas/settings.h"

#include <pthread.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <string>
#include <string_view>

#include "client/blas/launch.h"
#include "client/blas/thresholds.h"

namespace hetd::blas {
namespace {

namespace fs = std::filesystem;

std::string_view Variable(const char* name) {
  const char* const text = secure_getenv(name);
  return text != nullptr ? text : "";
}

std::optional<int64_t> ReadNumber(const char* name) {
  const std::string_view text = Variable(name);
  if (text.empty()) return std::nullopt;
  int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error == std::errc() && end == text.end() && number >= 0) return number;
  std::fprintf(stderr, "hetd: %s is not a whole number from 0 up, and is ignored\n", name);
  return std::nullopt;
}

// Never destroyed, since a program may compute while it exits.
class Ledger {
 public:
  static Ledger& Get() {
    static auto* const kLedger = new Ledger;
    return *kLedger;
  }

  // Every process that inherits the variables comes here, such as a shell around the program.
  void Write() const {
    std::string name = report_;
    const size_t mark = name.rfind("%p");
    if (mark != std::string::npos) name.replace(mark, 2, std::to_string(getpid()));
    const auto& [offloaded, local, trivial] = counts;
    const bool is_idle = offloaded + local + trivial == 0;
    if (name.empty() ||
        (mark == std::string::npos ? is_forked || (is_idle && Written() != written_before_)
                                   : is_idle))
      return;
    std::FILE* const file = std::fopen(name.c_str(), "we");
    if (file != nullptr) {
      std::fprintf(
          file, "{\"offloaded\": %" PRId64 ", \"local\": %" PRId64 ", \"trivial\": %" PRId64 "}\n",
          offloaded.load(), local.load(), trivial.load());
    }
    if (file == nullptr || std::fclose(file) != 0) {
      std::fprintf(stderr, "hetd: cannot write HETD_BLAS_REPORT, %s: %s\n", name.c_str(),
                   strerrordesc_np(errno));
    }
  }

  const std::optional<int64_t> min_size = ReadNumber("HETD_BLAS_MIN_SIZE");
  const int64_t most_power = ReadNumber(kPowerVariable).value_or(INT64_MAX);
  std::array<std::atomic<int64_t>, 3> counts{};  // By Route.
  bool is_forked = false;

 private:
  Ledger() {
    std::error_code ignored;
    report_ = fs::absolute(Variable("HETD_BLAS_REPORT"), ignored);
    written_before_ = Written();
    // A call's size is below three times its least extent.
    if (report_.empty()) unseen_below = min_size.value_or(kLeastDefaultSize) / 3;
    pthread_atfork(nullptr, nullptr, [] {
      Get().is_forked = true;
      for (std::atomic<int64_t>& count : Get().counts) count = 0;
    });
  }

  fs::file_time_type Written() const {
    std::error_code ignored;
    return fs::last_write_time(report_, ignored);
  }

  std::string report_;
  fs::file_time_type written_before_;
};

// Before the program can fork, or change its folder.
[[gnu::constructor]] void OpenLedger() { Ledger::Get(); }
[[gnu::destructor]] void CloseLedger() { Ledger::Get().Write(); }

}  // namespace

std::optional<int64_t> MinSize() { return Ledger::Get().min_size; }

int64_t MostPower() { return Ledger::Get().most_power; }

void Count(Route route) {
  Ledger::Get().counts[static_cast<int>(route)].fetch_add(1, std::memory_order_relaxed);
}

bool IsForked() { return Ledger::Get().is_forked; }

}  // namespace hetd::blas
