#include "kernels/jit/disk_cache.h"

#include <chrono>
#include <filesystem>
#include <string>

#include "tests/support/files.h"
#include "tests/support/status_matchers.h"

namespace hetd::jit {
namespace {

namespace fs = std::filesystem;

class DiskCacheTest : public testing::Test {
 protected:
  // Whether the cache had to compile.
  bool Compiles(const DiskCache& cache, std::initializer_list<absl::string_view> key) const {
    bool compiled = false;
    const auto binary = cache.Get(key, [&] {
      compiled = true;
      return binary_;
    });
    EXPECT_EQ(binary.value_or(""), binary_);
    return compiled;
  }

  void AgeEntries() {
    for (const auto& entry : fs::directory_iterator(directory_ / "programs")) {
      fs::last_write_time(entry, entry.last_write_time() - std::chrono::hours(1));
    }
  }

  const std::string binary_ = std::string("\0\r\n\xff", 4) + std::string(996, 'x');
  const test::TemporaryDirectory directory_;
};

TEST_F(DiskCacheTest, EveryPartOfTheKeyCounts) {
  const DiskCache cache(directory_.path());
  EXPECT_TRUE(Compiles(cache, {"ab", "c"}));
  EXPECT_TRUE(Compiles(cache, {"a", "bc"}));
  EXPECT_TRUE(Compiles(cache, {"ab", "d"}));
  EXPECT_FALSE(Compiles(DiskCache(directory_.path()), {"ab", "c"}));
}

TEST_F(DiskCacheTest, AFailureIsNotKept) {
  const DiskCache cache(directory_.path());
  EXPECT_THAT(cache.Get({"a"}, [] { return absl::InternalError("no compiler"); }),
              test::FailsWith(absl::StatusCode::kInternal, "no compiler"));
  EXPECT_TRUE(Compiles(cache, {"a"}));
}

TEST_F(DiskCacheTest, AnEntryThatWasCutShortIsCompiledAgain) {
  const DiskCache cache(directory_.path());
  EXPECT_TRUE(Compiles(cache, {"a"}));
  for (const int bytes : {500, 64, 0}) {
    fs::resize_file(*fs::directory_iterator(directory_ / "programs"), bytes);
    EXPECT_TRUE(Compiles(cache, {"a"}));
    EXPECT_FALSE(Compiles(cache, {"a"}));
  }
}

TEST_F(DiskCacheTest, TheEntryUsedLongestAgoMakesRoom) {
  const DiskCache cache(directory_.path(), 2500);
  for (const char* key : {"a", "b", "a", "c"}) {
    Compiles(cache, {key});
    AgeEntries();
  }
  EXPECT_FALSE(Compiles(cache, {"a"}));
  EXPECT_FALSE(Compiles(cache, {"c"}));
  EXPECT_TRUE(Compiles(cache, {"b"}));
}

TEST_F(DiskCacheTest, AFolderThatCannotBeWrittenCostsOnlyTime) {
  test::WriteFile(directory_ / "file", "");
  const DiskCache cache(directory_ / "file");
  EXPECT_TRUE(Compiles(cache, {"a"}));
  EXPECT_TRUE(Compiles(cache, {"a"}));
}

}  // namespace
}  // namespace hetd::jit
