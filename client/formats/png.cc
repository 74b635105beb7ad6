#include "client/formats/png.h"

#include <png.h>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

absl::Status Refusal(const std::string& path, const char* action, const png_image& image) {
  return absl::InvalidArgumentError(
      absl::StrCat(path, ": cannot be ", action, " as PNG: ", image.message));
}

// A negative stride puts the bottom row first.
png_int_32 BottomUp(const png_image& image) {
  return -static_cast<png_int_32>(PNG_IMAGE_ROW_STRIDE(image));
}

}  // namespace

absl::StatusOr<Picture> ReadGreyPng(const std::string& path,
                                    absl::FunctionRef<absl::Status(int64_t, int64_t)> accept) {
  HETD_ASSIGN_OR_RETURN(const std::string bytes,
                        ReadWhole(path, size_t{1} << 30, "a picture may have at most 1 GiB"));
  png_image image{.version = PNG_IMAGE_VERSION};
  const absl::Cleanup free_image = [&] { png_image_free(&image); };
  if (png_image_begin_read_from_memory(&image, bytes.data(), bytes.size()) == 0) {
    return Refusal(path, "read", image);
  }
  Picture picture{image.width, image.height};
  HETD_RETURN_IF_ERROR(accept(picture.width, picture.height));
  image.format = PNG_FORMAT_GRAY;
  image.flags |= PNG_IMAGE_FLAG_16BIT_sRGB;  // Otherwise 16 bits would count as linear light.
  picture.samples.resize(picture.width * picture.height);
  const png_color white = {255, 255, 255};
  if (png_image_finish_read(&image, &white, picture.samples.data(), BottomUp(image), nullptr) ==
      0) {
    return Refusal(path, "read", image);
  }
  return picture;
}

absl::Status WriteColourPng(const Picture& picture, OutputFile& file) {
  png_image image{.version = PNG_IMAGE_VERSION,
                  .width = static_cast<png_uint_32>(picture.width),
                  .height = static_cast<png_uint_32>(picture.height),
                  .format = PNG_FORMAT_RGB};
  std::string bytes(PNG_IMAGE_PNG_SIZE_MAX(image), '\0');
  png_alloc_size_t size = bytes.size();
  if (png_image_write_to_memory(&image, bytes.data(), &size, /*convert_to_8_bit=*/0,
                                picture.samples.data(), BottomUp(image), nullptr) == 0) {
    return Refusal(file.path(), "written", image);
  }
  return file.Write({bytes.data(), size});
}

}  // namespace hetd::formats
