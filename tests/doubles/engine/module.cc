#include "tests/doubles/engine/module.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/status_macros.h"
#include "kernels/jit/disk_cache.h"
#include "tests/doubles/engine/fibers.h"
#include "tests/support/files.h"
#include "tests/support/process.h"

namespace hetd::doubles {
namespace {

constexpr char kCommonShim[] =
#include "abi.h.inc"
#include "shims/common.h.inc"
    ;
constexpr char kCudaShim[] =
#include "shims/cuda.h.inc"
    ;
constexpr char kOpenClShim[] =
#include "shims/opencl.h.inc"
    ;

constexpr char kCompiler[] =
    "c++ -std=gnu++17 -w -Wno-narrowing -O2 -fno-strict-aliasing -fno-math-errno -fno-exceptions "
    "-fno-diagnostics-show-caret -fPIC -shared -Wl,-Bsymbolic";

std::string ShimFor(Dialect dialect) {
  switch (dialect) {
    case Dialect::kCuda:
      return absl::StrCat("#define __CUDACC__ 1\n#define __CUDACC_RTC__ 1\n",
                          "#define __CUDA_ARCH__ 900\n", kCudaShim);
    case Dialect::kHip:
      return absl::StrCat("#define __HIP__ 1\n#define __HIPCC__ 1\n#define __HIPCC_RTC__ 1\n",
                          "#define __HIP_DEVICE_COMPILE__ 1\n", kCudaShim);
    case Dialect::kOpenCl:
      return absl::StrCat("#define cl_khr_fp64 1\n", kOpenClShim);
    case Dialect::kOpenClWithoutF64:
      break;
  }
  return kOpenClShim;
}

// OpenCL has one word for a variable that a group shares and for a pointer to one.
std::string DeclareLocalMemory(absl::string_view text) {
  const std::vector<absl::string_view> pieces = absl::StrSplit(text, "hetd_local_mark");
  std::string result(pieces.front());
  for (const absl::string_view piece : absl::MakeSpan(pieces).subspan(1)) {
    const bool is_pointer = piece.find('*') < piece.find_first_of("[;,)");
    absl::StrAppend(&result, is_pointer ? "" : "static thread_local", piece);
  }
  return result;
}

// Appends an abi::Entry for each marked function. The compiler works out the signatures.
std::string ExportEntries(absl::string_view text) {
  constexpr absl::string_view kMark = "hetd_entry_mark";
  std::map<std::string, std::string> entries;  // A kernel may be declared twice.
  const std::vector<absl::string_view> pieces = absl::StrSplit(text, kMark);
  for (const absl::string_view piece : absl::MakeSpan(pieces).subspan(1)) {
    absl::string_view head = piece.substr(0, piece.find('(', piece.find("void")));
    head = absl::StripTrailingAsciiWhitespace(head);
    const std::string name(head.substr(head.find_last_of(" \n") + 1));
    entries[name] = absl::StrCat("extern \"C\" const hetd_shim::abi::Entry hetd_entry_", name,
                                 " = hetd_shim::Describe<", name, ">::kEntry;\n");
  }
  std::string result = absl::StrReplaceAll(text, {{kMark, ""}});
  for (const auto& [name, entry] : entries) result += entry;
  return result;
}

absl::StatusOr<std::string> RunCompiler(const char* option, const std::string& input,
                                        absl::string_view text, const std::string& output) {
  test::WriteFile(input, std::string(text));
  std::vector<std::string> argv = absl::StrSplit(kCompiler, ' ');
  argv.insert(argv.end(), {option, input, "-o", output});
  const test::ProgramResult result = test::RunProgram(argv, {{"LC_ALL", "C"}});
  if (result.exit_code == 0) return test::ReadFile(output);
  if (result.exit_code == 1) return absl::InvalidArgumentError(result.err);
  return absl::FailedPreconditionError(absl::StrCat("a double needs c++ on PATH. ", result.err));
}

absl::StatusOr<std::string> Build(absl::string_view text) {
  const test::TemporaryDirectory scratch;
  HETD_ASSIGN_OR_RETURN(const std::string expanded,
                        RunCompiler("-E", scratch / "in.cc", text, scratch / "in.ii"));
  return RunCompiler("-pipe", scratch / "out.ii", ExportEntries(DeclareLocalMemory(expanded)),
                     scratch / "out.so");
}

// Code is loaded from there, so a folder that someone else has made is not used.
std::filesystem::path CacheFolder() {
  const std::filesystem::path folder =
      std::filesystem::temp_directory_path() / absl::StrCat("hetd-doubles-", getuid());
  mkdir(folder.c_str(), S_IRWXU);
  struct stat found = {};
  return lstat(folder.c_str(), &found) == 0 && found.st_uid == getuid() ? folder : "";
}

// Where `index` lies in a box of `size`, the first axis running fastest.
void Unflatten(size_t index, const std::array<unsigned, 3>& size, unsigned (&place)[3]) {
  place[0] = index % size[0];
  place[1] = index / size[0] % size[1];
  place[2] = index / size[0] / size[1];
}

size_t Volume(const std::array<unsigned, 3>& size) { return size_t{size[0]} * size[1] * size[2]; }

}  // namespace

void Kernel::Run(const Grid& grid, void* const* arguments) const {
  const auto& [groups, size] = grid;
  std::vector<abi::WorkItem> items(Volume(size), {.group_size = {size[0], size[1], size[2]},
                                                  .groups = {groups[0], groups[1], groups[2]},
                                                  .barrier = Barrier});
  for (size_t i = 0; i < items.size(); ++i) Unflatten(i, size, items[i].local_id);
  // Backwards, because a kernel may assume no order.
  for (size_t group = Volume(groups); group-- > 0;) {
    unsigned id[3];
    Unflatten(group, groups, id);
    RunGroup(items.size(), [&](unsigned i) {
      std::ranges::copy(id, items[i].group_id);
      entry_->run(&items[i], arguments);
    });
  }
}

absl::StatusOr<std::string> Module::Compile(absl::string_view source, Dialect dialect) {
  const std::string text =
      absl::StrCat(kCommonShim, ShimFor(dialect), "#line 1 \"program\"\n", source, "\n");
  HETD_ASSIGN_OR_RETURN(
      const std::string code,
      jit::DiskCache(CacheFolder()).Get({text, kCompiler}, [&] { return Build(text); }));
  return absl::Base64Escape(code);
}

absl::StatusOr<Module> Module::Load(absl::string_view binary) {
  std::string code;
  if (!absl::Base64Unescape(binary, &code)) return absl::InvalidArgumentError("a damaged binary");

  static auto& mutex = *new std::mutex;
  static auto& loaded = *new std::map<std::string, Module>;
  const std::lock_guard lock(mutex);
  if (const auto found = loaded.find(code); found != loaded.end()) return found->second;

  const test::TemporaryDirectory scratch;
  test::WriteFile(scratch / "module.so", code);
  HETD_ASSIGN_OR_RETURN(SharedLibrary library, SharedLibrary::Open(scratch / "module.so"));
  return loaded.emplace(std::move(code), Module(std::move(library))).first->second;
}

absl::StatusOr<Kernel> Module::Find(const std::string& name) const {
  void (*unmangled)() = nullptr;
  const abi::Entry* entry = nullptr;
  if (!library_.Bind(name, unmangled).ok() || !library_.Bind("hetd_entry_" + name, entry).ok()) {
    return absl::NotFoundError("the module has no kernel " + name);
  }
  return Kernel(name, *entry);
}

}  // namespace hetd::doubles
