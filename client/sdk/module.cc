#include "client/sdk/module.h"

#include <array>
#include <cerrno>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/byte_count.h"
#include "base/digest.h"
#include "hetd/kernel.h"
#include "hetd/library.h"
#include "proto/wire.h"

namespace hetd {
namespace {

absl::Status TooLarge(const std::string& name) {
  return absl::OutOfRangeError(
      absl::StrCat(name, ": a library, or a source with its variants, may take at most ",
                   ByteCount(wire::kMaxPayloadBytes)));
}

std::shared_ptr<const internal::Module> Seal(const std::string& name, v1::Load load) {
  auto module = std::make_shared<internal::Module>();
  if (load.ByteSizeLong() > wire::kMaxPayloadBytes) {
    module->refusal = TooLarge(name);
    return module;
  }
  load.set_name(wire::AsUtf8(name));
  load.set_module(Digest(load.SerializeAsString()));
  *module->request.mutable_load() = std::move(load);
  return module;
}

}  // namespace

Source::Source(std::string text, const SourceOptions& options) {
  v1::Load load;
  load.mutable_source()->set_text(std::move(text));
  for (const NativeVariant& variant : options.variants) {
    v1::Source::Variant& added = *load.mutable_source()->add_variants();
    added.set_kernel(wire::AsUtf8(variant.kernel));
    added.set_language(wire::AsUtf8(variant.language));
    added.set_name(wire::AsUtf8(variant.name));
    added.set_text(variant.text);
    added.mutable_group_size()->Add(variant.group_size.begin(), variant.group_size.end());
  }
  module_ = Seal(options.name, std::move(load));
}

Library::Library(const std::string& name, std::string bytes) {
  v1::Load load;
  load.set_library(std::move(bytes));
  module_ = Seal(name, std::move(load));
}

absl::StatusOr<Library> Library::Read(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  std::string bytes;
  for (std::array<char, 1 << 16> block{}; file;) {
    bytes.append(block.data(), file.read(block.data(), block.size()).gcount());
    if (bytes.size() > wire::kMaxPayloadBytes) return TooLarge(path);
  }
  if (!file.eof()) return absl::ErrnoToStatus(errno, path);
  return Library(path, std::move(bytes));
}

}  // namespace hetd
