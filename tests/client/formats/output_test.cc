#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <cstdint>
#include <filesystem>
#include <iterator>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "client/formats/matrix_writer.h"
#include "client/formats/output_file.h"
#include "tests/client/formats/reading.h"

namespace hetd::formats {
namespace {

namespace fs = std::filesystem;
using test::ReadFile;
using testing::HasSubstr;

// Makes writes past `bytes` fail while it lives, as on a full disk.
class FileSizeLimit {
 public:
  explicit FileSizeLimit(rlim_t bytes) : handler_(std::signal(SIGXFSZ, SIG_IGN)) {
    getrlimit(RLIMIT_FSIZE, &previous_);
    const rlimit limit{bytes, previous_.rlim_max};
    setrlimit(RLIMIT_FSIZE, &limit);
  }
  ~FileSizeLimit() {
    setrlimit(RLIMIT_FSIZE, &previous_);
    std::signal(SIGXFSZ, handler_);
  }

 private:
  sighandler_t handler_;
  rlimit previous_{};
};

class Output : public testing::Test {
 protected:
  absl::StatusOr<OutputFile> Stage(const std::string& name, const std::string& bytes) {
    HETD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(folder_ / name));
    HETD_RETURN_IF_ERROR(file.Write(bytes));
    return file;
  }

  absl::Status Save(const std::string& name, const MatrixSource& matrix, int rank = 2) {
    HETD_ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(folder_ / name));
    HETD_RETURN_IF_ERROR(WriteMatrix(matrix, rank, file));
    return file.Commit();
  }

  int64_t FileCount() const { return std::distance(fs::directory_iterator(folder_.path()), {}); }

  template <typename T>
  void ExpectRoundTrips() {
    using Limits = std::numeric_limits<T>;
    std::vector<T> memory(20, static_cast<T>(10. / 3));
    memory[0] = Limits::lowest();
    memory[1] = Limits::max();
    memory[2] = Limits::min();
    memory[4] = Limits::denorm_min();
    for (const auto& [down, across] : {std::pair{1, 2}, {3, 1}, {1, 4}, {2, 5}, {7, 2}}) {
      const StridedMatrix<const T> matrix{memory.data(), 2, 3, down, across};
      const std::vector<T> expected = {matrix(0, 0), matrix(0, 1), matrix(0, 2),
                                       matrix(1, 0), matrix(1, 1), matrix(1, 2)};
      for (const std::string name : {"x.mtx", "x.npy"}) {
        ASSERT_OK(Save(name, matrix));
        EXPECT_TRUE(ReadsAs(ReadFile(folder_ / name), expected)) << name << down << across;
      }
    }
  }

  test::TemporaryDirectory folder_;
};

TEST_F(Output, MatricesOfEveryTypeAndLayoutReadBackExactly) {
  ExpectRoundTrips<float>();
  ExpectRoundTrips<double>();
  ExpectRoundTrips<int32_t>();
  ExpectRoundTrips<int64_t>();
}

TEST_F(Output, MatrixMarketIsAnArrayByColumns) {
  const std::vector<double> values = {1, 0.1, -3, 1e-300};
  ASSERT_OK(Save("x.MTX", RowMajor(values.data(), 2, 2)));
  EXPECT_EQ(ReadFile(folder_ / "x.MTX"),
            "%%MatrixMarket matrix array real general\n2 2\n1\n-3\n0.1\n1e-300\n");
}

TEST_F(Output, TheRankSetsTheShapeOfAnAlignedNpy) {
  const std::vector<float> values = {1, 2};
  ASSERT_OK(Save("x.npy", ColumnMajor(values.data(), 2, 1), 1));
  const std::string bytes = ReadFile(folder_ / "x.npy");
  EXPECT_THAT(bytes, HasSubstr("f4', 'fortran_order': False, 'shape': (2,), }"));
  ASSERT_EQ(bytes.size(), 128 + 8);
  EXPECT_EQ(bytes[127], '\n');
  ASSERT_OK(Save("x.npy", ColumnMajor(values.data(), 2, 1), 2));
  EXPECT_THAT(ReadFile(folder_ / "x.npy"), HasSubstr("'shape': (2, 1)"));
  ASSERT_OK(Save("x.npy", ColumnMajor(values.data(), 1, 1), 0));
  EXPECT_THAT(ReadFile(folder_ / "x.npy"), HasSubstr("'shape': ()"));
  EXPECT_THAT(Save("x.npy", ColumnMajor(values.data(), 1, 2), 1), IsRefused("with rank 1"));
}

TEST_F(Output, NamesAreCheckedWithoutCreatingAnything) {
  EXPECT_OK(CheckMatrixOutputPath(folder_ / "x.npy"));
  EXPECT_THAT(CheckMatrixOutputPath(folder_ / "x.csv"), IsRefused("must end in .mtx or .npy"));
  EXPECT_THAT(CheckMatrixOutputPath(folder_ / "no/x.npy"), IsRefused("its folder does not exist"));
  EXPECT_THAT(CheckOutputPath(folder_ / "no/"), IsRefused("its folder does not exist"));
  EXPECT_THAT(CheckOutputPath(folder_.path()), IsRefused("it is a folder"));
  EXPECT_THAT(CheckOutputPath(folder_ / std::string(300, 'x')), IsRefused("too long"));
  EXPECT_THAT(CheckOutputPath(""), IsRefused("empty"));
  EXPECT_EQ(FileCount(), 0);
}

TEST_F(Output, NothingChangesWithoutACommit) {
  test::WriteFile(folder_ / "old", "before");
  ASSERT_OK(Stage("old", std::string(1 << 20, 'x')));
  ASSERT_OK(Stage("new", "bytes"));
  EXPECT_EQ(ReadFile(folder_ / "old"), "before");
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Output, SeveralFilesAppearOnCommit) {
  const std::string large(1 << 20, 'x');
  std::vector<OutputFile> files;
  for (const std::string name : {"a", "b"}) {
    ASSERT_OK_AND_ASSIGN(OutputFile file, Stage(name, name));
    ASSERT_OK(file.Write(large));
    files.push_back(std::move(file));
  }
  EXPECT_FALSE(fs::exists(folder_ / "a"));
  ASSERT_OK(OutputFile::CommitAll(absl::MakeSpan(files)));
  EXPECT_TRUE(ReadFile(folder_ / "a") == "a" + large);
  EXPECT_TRUE(ReadFile(folder_ / "b") == "b" + large);
  EXPECT_EQ(FileCount(), 2);
  EXPECT_THAT(files[0].Write("late"),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "closed"));
}

TEST_F(Output, AFullDiskChangesNoDestination) {
  test::WriteFile(folder_ / "fits", "before");
  std::vector<OutputFile> files;
  files.push_back(Stage("fits", "after").value());
  files.push_back(Stage("large", std::string(2000, 'x')).value());
  absl::Status status;
  {
    const FileSizeLimit limit(1000);
    status = OutputFile::CommitAll(absl::MakeSpan(files));
  }
  EXPECT_THAT(status,
              test::FailsWith(absl::StatusCode::kResourceExhausted, "large: cannot be written"));
  EXPECT_EQ(files[1].Commit(), status);
  files.clear();
  EXPECT_EQ(ReadFile(folder_ / "fits"), "before");
  EXPECT_EQ(FileCount(), 1);
}

TEST_F(Output, OneThatCannotTakeItsNameTakesTheOthersBack) {
  test::WriteFile(folder_ / "old", "before");
  std::vector<OutputFile> files;
  files.push_back(Stage("old", "after").value());
  files.push_back(Stage("new", "after").value());
  files.push_back(Stage("blocked", "after").value());
  fs::create_directory(folder_ / "blocked");
  EXPECT_THAT(OutputFile::CommitAll(absl::MakeSpan(files)),
              IsRefused("blocked: cannot be written"));
  files.clear();
  EXPECT_EQ(ReadFile(folder_ / "old"), "before");
  EXPECT_TRUE(fs::is_directory(folder_ / "blocked"));
  EXPECT_EQ(FileCount(), 2);
}

TEST_F(Output, TwoOutputsCannotShareAName) {
  std::vector<OutputFile> files;
  files.push_back(Stage("x", "1").value());
  files.push_back(Stage("./x", "2").value());
  EXPECT_THAT(OutputFile::CommitAll(absl::MakeSpan(files)), IsRefused("two outputs"));
  EXPECT_FALSE(fs::exists(folder_ / "x"));
}

TEST_F(Output, KeepsLinksAndPermissions) {
  fs::create_symlink("target", folder_ / "link");
  ASSERT_OK(Stage("link", "first").value().Commit());
  fs::permissions(folder_ / "target", fs::perms{0640});
  ASSERT_OK(Stage("link", "second").value().Commit());
  EXPECT_TRUE(fs::is_symlink(folder_ / "link"));
  EXPECT_EQ(ReadFile(folder_ / "target"), "second");
  EXPECT_EQ(fs::status(folder_ / "target").permissions(), fs::perms{0640});
}

TEST_F(Output, WritesAPipeInPlace) {
  const std::string pipe = folder_ / "pipe";
  ASSERT_EQ(mkfifo(pipe.c_str(), 0600), 0);
  const Descriptor reading(open(pipe.c_str(), O_RDONLY | O_NONBLOCK | O_CLOEXEC));
  ASSERT_OK(Stage("pipe", "bytes").value().Commit());
  std::string received(5, '\0');
  EXPECT_EQ(read(reading.get(), received.data(), received.size()), 5);
  EXPECT_EQ(received, "bytes");
  EXPECT_TRUE(fs::is_fifo(pipe));
}

}  // namespace
}  // namespace hetd::formats
