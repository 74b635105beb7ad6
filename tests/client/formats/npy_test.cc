#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/descriptor.h"
#include "tests/client/formats/reading.h"

namespace hetd::formats {
namespace {

using testing::FieldsAre;

template <typename T>
std::string Bytes(const std::vector<T>& values, std::endian order = std::endian::little) {
  std::string bytes;
  for (const T value : values) {
    auto element = std::bit_cast<std::array<char, sizeof(T)>>(value);
    if (order != std::endian::native) std::ranges::reverse(element);
    bytes.append(element.data(), element.size());
  }
  return bytes;
}

std::string Framed(const std::string& dictionary, char version = 1) {
  const std::string length = Bytes<uint32_t>({static_cast<uint32_t>(dictionary.size())});
  return std::string("\x93NUMPY") + version + '\0' + length.substr(0, version == 1 ? 2 : 4) +
         dictionary;
}

std::string Dictionary(const std::string& descr, const std::string& shape, bool fortran = false) {
  return absl::StrCat("{'descr': '", descr, "', 'fortran_order': ", fortran ? "True" : "False",
                      ", 'shape': (", shape, "), }\n");
}

std::string Npy(const std::string& descr, const std::string& shape, bool fortran = false) {
  return Framed(Dictionary(descr, shape, fortran));
}

template <typename T>
std::string Vector(const std::string& descr, const std::vector<T>& values) {
  return Npy(descr, absl::StrCat(values.size(), ",")) +
         Bytes(values, descr[0] == '>' ? std::endian::big : std::endian::little);
}

absl::StatusOr<std::vector<double>> ReadFromPipe(const std::string& bytes) {
  std::array<int, 2> ends{};
  EXPECT_EQ(pipe2(ends.data(), O_CLOEXEC), 0);
  const Descriptor reading(ends[0]);
  EXPECT_EQ(write(Descriptor(ends[1]).get(), bytes.data(), bytes.size()), std::ssize(bytes));
  return ReadPath(absl::StrCat("/dev/fd/", reading.get()));
}

TEST(Npy, ReadsEveryVersionAndALongHeader) {
  const std::string data = Bytes<double>({1, 2});
  for (const char version : {1, 2, 3}) {
    const std::string padding(version == 1 ? 40000 : 200000, ' ');
    EXPECT_TRUE(ReadsAs(Framed(Dictionary("<f8", "2,"), version) + data, {1, 2}));
    EXPECT_TRUE(ReadsAs(Framed(Dictionary("<f8", "2,").append(padding), version) + data, {1, 2}));
  }
  EXPECT_THAT(Open(Framed(Dictionary("<f8", "2,"), 4)), IsRefused("version 4.0 is unknown"));
  EXPECT_THAT(Open(Framed("", 2).substr(0, 8) + "\xFF\xFF\xFF\xFF"),
              IsRefused("header of 4294967295 bytes is longer than the limit"));
}

TEST(Npy, ReadsHeadersOfOtherWriters) {
  for (const std::string dictionary : {
           "{'descr': '<f8', 'fortran_order': False, 'shape': (1L, 2L), }",
           "{u'descr': u'<f8', u'fortran_order': False, u'shape': (1, 2)}",
           R"({"shape":(1,2,),"fortran_order":True,"descr":"<f8"})",
           " { 'descr' : '<f8' ,\n 'fortran_order' : False , 'shape' : ( 2 , ) } ",
       }) {
    EXPECT_TRUE(ReadsAs(Framed(dictionary) + Bytes<double>({1, 2}), {1, 2})) << dictionary;
  }
}

TEST(Npy, ReadsEveryElementTypeInEitherByteOrder) {
  EXPECT_TRUE(ReadsAs(Vector<uint8_t>("|b1", {0, 1, 255}), {0, 1, 1}));
  EXPECT_TRUE(ReadsAs(Vector<int8_t>("|i1", {-128, 3}), {-128, 3}));
  EXPECT_TRUE(ReadsAs(Vector<uint8_t>("|u1", {255, 3}), {255, 3}));
  for (const std::string order : {"<", ">"}) {
    EXPECT_TRUE(ReadsAs(Vector<int16_t>(order + "i2", {-300, 3}), {-300, 3}));
    EXPECT_TRUE(ReadsAs(Vector<int32_t>(order + "i4", {-70000, 3}), {-70000, 3}));
    EXPECT_TRUE(ReadsAs(Vector<int64_t>(order + "i8", {-5000000000, 3}), {-5e9, 3}));
    EXPECT_TRUE(ReadsAs(Vector<uint16_t>(order + "u2", {65000, 3}), {65000, 3}));
    EXPECT_TRUE(ReadsAs(Vector<uint32_t>(order + "u4", {4000000000, 3}), {4e9, 3}));
    EXPECT_TRUE(ReadsAs(Vector<uint64_t>(order + "u8", {UINT64_MAX, 3}), {0x1p64, 3}));
    EXPECT_TRUE(ReadsAs(Vector<uint16_t>(order + "f2", {0x3C00, 0xC100, 0x7BFF, 1, 0}),
                        {1, -2.5, 65504, 0x1p-24, 0}));
    EXPECT_TRUE(ReadsAs(Vector<float>(order + "f4", {0.1F, 3}), {0.1F, 3}));
    EXPECT_TRUE(ReadsAs(Vector<double>(order + "f8", {0.1, 3}), {0.1, 3}));
  }
}

// The larger shapes take several blocks, and have rows longer than a block.
TEST(Npy, ReadsEitherOrderIntoEitherLayoutAndSparesThePadding) {
  for (const auto& [rows, cols] : {std::pair{2, 3}, {701, 503}, {2, 270001}, {270001, 1}}) {
    std::vector<int32_t> data(rows * cols);
    std::iota(data.begin(), data.end(), 0);
    for (const bool fortran : {false, true}) {
      const std::string bytes = Npy("<i4", absl::StrCat(rows, ", ", cols), fortran) + Bytes(data);
      const auto stored =
          (fortran ? ColumnMajor<int32_t> : RowMajor<int32_t>)(data.data(), rows, cols);
      for (const auto& [down, across] : {std::pair{1, rows + 1}, {cols + 1, 1}}) {
        std::vector<float> memory((rows + 1) * (cols + 1), -1);
        std::vector<float> expected = memory;
        for (int i = 0; i < rows; ++i) {
          for (int j = 0; j < cols; ++j) expected[i * down + j * across] = stored(i, j);
        }
        ASSERT_OK_AND_ASSIGN(const auto reader, Open(bytes));
        ASSERT_OK(reader->Read(StridedMatrix<float>{memory.data(), rows, cols, down, across}));
        EXPECT_TRUE(memory == expected) << rows << " x " << cols << ", Fortran order " << fortran;
      }
    }
  }
}

TEST(Npy, TheHeaderTellsRankAndKind) {
  const std::string data(64, '\0');
  ASSERT_OK_AND_ASSIGN(const auto scalar, Open(Npy("<f4", "") + data));
  EXPECT_THAT(scalar->header(), FieldsAre(1, 1, 0, ElementKind::kReal, 4, std::nullopt));
  ASSERT_OK_AND_ASSIGN(const auto vector, Open(Npy("<u2", "3,") + data));
  EXPECT_THAT(vector->header(), FieldsAre(3, 1, 1, ElementKind::kUnsigned, 2, std::nullopt));
  ASSERT_OK_AND_ASSIGN(const auto matrix, Open(Npy("<c16", "1, 2") + data));
  EXPECT_THAT(matrix->header(), FieldsAre(1, 2, 2, ElementKind::kComplex, 16, std::nullopt));
  EXPECT_THAT(Read(Npy("<c8", "1,") + data), IsRefused("input: the elements are complex"));
  EXPECT_THAT(Open(Npy("<f8", "2, 2, 2") + data), IsRefused("has 3 dimensions, (2, 2, 2)"));
  EXPECT_TRUE(ReadsAs(Npy("<f8", "") + Bytes<double>({5}), {5}));
  EXPECT_TRUE(ReadsAs(Npy("<f8", "0, 3"), {}));
}

TEST(Npy, RefusesOtherElementsByName) {
  EXPECT_THAT(Open(Npy("|O", "2,")), IsRefused("input: the elements are Python objects (\"|O\")"));
  EXPECT_THAT(Open(Npy("<U5", "2,")), IsRefused("strings (\"<U5\")"));
  EXPECT_THAT(Open(Npy("<M8[s]", "2,")), IsRefused("dates"));
  EXPECT_THAT(Open(Npy("<f16", "2,")), IsRefused("long doubles"));
  EXPECT_THAT(Open(Npy("", "2,")), IsRefused("unknown type"));
  EXPECT_THAT(Open(Framed("{'descr': [('x', '<f8')], 'fortran_order': False, 'shape': (2,), }")),
              IsRefused("the elements are structured"));
}

TEST(Npy, RefusesMalformedHeaders) {
  EXPECT_THAT(Open(Npy("<f8", "-1,")), IsRefused("expected a size, found \"-1"));
  EXPECT_THAT(Open(Npy("<f8", "1 2")), IsRefused("expected ',' or ')'"));
  EXPECT_THAT(Open(Framed("{'descr': '<f8")), IsRefused("expected a string"));
  EXPECT_THAT(Open(Framed("{'descr': '<f8', 'shape': ()}")), IsRefused("lacks the key \"fortran"));
  EXPECT_THAT(Open(Framed("{'shape': (), 'shape': ()}")), IsRefused("repeated key \"shape\""));
}

TEST(Npy, RefusesATruncatedFileOnOpening) {
  const std::string whole = Vector<double>("<f8", {1, 2, 3});
  EXPECT_THAT(Open(whole.substr(0, whole.size() - 5)),
              IsRefused("truncated: the shape (3) needs 24 bytes of data, and 5 are missing"));
  for (size_t size = 6; size < whole.size(); ++size) {
    EXPECT_THAT(Open(whole.substr(0, size)), IsRefused("truncated")) << size;
  }
}

TEST(Npy, RefusesAnOverflowingSizeWithTheBytesNeeded) {
  EXPECT_THAT(Open(Npy("<f8", "4294967296, 4294967296")),
              IsRefused("needs 147573952589676412928 bytes"));
  EXPECT_THAT(Open(Npy("<f8", "0, 99999999999999999999999")), IsRefused("more than any memory"));
}

TEST(Npy, RefusesNonFiniteValuesOnRequestNamingTheCell) {
  const std::string data = Bytes<double>({0, 0, 0, std::nan(""), 0, 0});
  EXPECT_THAT(Read(Npy("<f8", "2, 3") + data, kFinite),
              IsRefused("input: cell [1, 0]: the value nan is not finite"));
  EXPECT_THAT(Read(Npy("<f8", "2, 3", true) + data, kFinite), IsRefused("cell [1, 1]"));
  std::vector<double> large(300000);
  large.back() = 1e39;
  EXPECT_THAT(Read<float>(Vector("<f8", large), kFinite),
              IsRefused("cell [299999]: the value 1e+39 overflows f32"));
  EXPECT_THAT(Read(Vector<uint16_t>("<f2", {0xFC00}), kFinite), IsRefused("-inf is not finite"));
  ASSERT_OK_AND_ASSIGN(const auto values, Read(Npy("<f8", "6,") + data));
  EXPECT_TRUE(std::isnan(values[3]));
}

TEST(Npy, IntegerDestinationsLoseNothing) {
  EXPECT_TRUE(ReadsAs<int64_t>(Vector<int64_t>("<i8", {INT64_MAX}), {INT64_MAX}));
  EXPECT_TRUE(ReadsAs<int32_t>(Vector<double>("<f8", {-0x1p31, 4}), {INT32_MIN, 4}));
  EXPECT_THAT(Read<int32_t>(Vector<double>("<f8", {1, 0.5})),
              IsRefused("cell [1]: the value 0.5 is not exact in i32"));
  EXPECT_THAT(Read<int32_t>(Vector<float>("<f4", {0x1p31F})), IsRefused("not exact in i32"));
  EXPECT_THAT(Read<int64_t>(Vector<double>("<f8", {0x1p63})), IsRefused("not exact in i64"));
  EXPECT_THAT(Read<int32_t>(Vector<int64_t>("<i8", {-2147483649})), IsRefused("overflows i32"));
  EXPECT_THAT(Read<int64_t>(Vector<uint64_t>("<u8", {UINT64_MAX})), IsRefused("overflows i64"));
}

TEST(MatrixReader, ReadsEitherFormatFromAPipe) {
  const std::string npy = Vector<double>("<f8", {1, 2});
  for (const std::string& bytes :
       {npy, std::string("%%MatrixMarket matrix array real general\n2 1\n1\n2\n")}) {
    ASSERT_OK_AND_ASSIGN(const auto values, ReadFromPipe(bytes));
    EXPECT_EQ(values, (std::vector<double>{1, 2}));
  }
  EXPECT_THAT(ReadFromPipe(npy.substr(0, npy.size() - 3)), IsRefused("and 3 are missing"));
}

TEST(MatrixReader, SaysWhatOtherFilesAre) {
  EXPECT_THAT(Open(""), IsRefused("input: the file is empty"));
  EXPECT_THAT(Open("\x1F\x8B\x08"), IsRefused("the gzip file is truncated"));
  EXPECT_THAT(Open("\x89HDF"), IsRefused("HDF5"));
  EXPECT_THAT(Open("\xFF\xFE%"), IsRefused("UTF-16"));
  EXPECT_THAT(Open("entrée\n\xC2\x9B\xE9"),
              IsRefused(R"(%%MatrixMarket banner: it starts with "entrée\n\xc2\x9b\xe9")"));
  const test::TemporaryDirectory folder;
  EXPECT_THAT(MatrixReader::Open(folder.path()), IsRefused("Is a directory"));
  EXPECT_THAT(MatrixReader::Open(folder / "a.mtx"),
              test::FailsWith(absl::StatusCode::kNotFound, "a.mtx"));
}

TEST(MatrixReader, RefusesAnotherSizeAndASecondRead) {
  ASSERT_OK_AND_ASSIGN(const auto reader, Open(Vector<double>("<f8", {1, 2})));
  std::array<double, 2> values{};
  EXPECT_THAT(reader->Read(ColumnMajor(values.data(), 1, 2)), IsRefused("is 2 x 1, and 1 x 2"));
  EXPECT_OK(reader->Read(ColumnMajor(values.data(), 2, 1)));
  EXPECT_THAT(reader->Read(ColumnMajor(values.data(), 2, 1)),
              test::FailsWith(absl::StatusCode::kFailedPrecondition, "read already"));
}

}  // namespace
}  // namespace hetd::formats
