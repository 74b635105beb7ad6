// het exec: becomes a program, with the drop-in BLAS and LAPACK in front of its own.

#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/blas/launch.h"
#include "client/blas/watcher.h"
#include "client/cli/commands/command.h"

namespace hetd::cli {
namespace {

namespace fs = std::filesystem;

absl::StatusOr<std::string> FindLibrary() {
  std::error_code error;
  const fs::path folder = fs::read_symlink("/proc/self/exe", error).parent_path();
  std::string library = (folder / HETD_BIN_TO_LIB / "libhetd-blas.so").lexically_normal();
  if (!fs::is_regular_file(library, error))
    return absl::NotFoundError(library + " is not installed");
  if (library.find_first_of(": ") != std::string::npos) {
    return absl::InvalidArgumentError(library +
                                      " has a space or a colon, which LD_PRELOAD cannot hold");
  }
  return library;
}

class ExecCommand : public Command {
 public:
  Usage DeclareUsage() override {
    return {.name = "exec",
            .summary = "Run the program after --, sending its large BLAS and LAPACK calls to hetd",
            .rest = &words_};
  }

  absl::StatusOr<Report> Execute(Session& session) const override {
    if (words_.empty())
      return absl::InvalidArgumentError("give a program: het exec -- PROGRAM ...");
    const std::string& address = session.connection().address;
    HETD_ASSIGN_OR_RETURN(std::string preload, FindLibrary());
    // Some libraries, such as a sanitizer's, must come first.
    if (const char* earlier = std::getenv("LD_PRELOAD"))
      preload = absl::StrCat(earlier, ":", preload);
    setenv("LD_PRELOAD", preload.c_str(), /*replace=*/1);
    if (!address.empty()) setenv("HETD_ADDRESS", address.c_str(), /*replace=*/1);
    const absl::StatusOr<Inventory> node = ListDevices({.address = address});
    if (!node.ok()) {
      absl::FPrintF(
          stderr, "het: warning: %s; calls stay in the program's own BLAS until a daemon answers\n",
          node.status().message());
    }
    blas::PrepareEnvironment(node.ok() ? &*node : nullptr);
    blas::StartWatcher(absl::StrCat(
        "het: warning: could reach no BLAS or LAPACK in ", Printable(words_[0]),
        ", so nothing was sent to hetd; it uses none on this node, or has one that is linked "
        "statically or found with dlsym\n"));
    std::vector<std::string> words = words_;
    std::vector<char*> argv(words.size() + 1);
    for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
    execvp(argv[0], argv.data());
    const int error = errno;
    blas::DismissWatcher();
    return absl::InvalidArgumentError(
        absl::StrCat("cannot run ", Printable(words[0]), ": ", strerrordesc_np(error)));
  }

 private:
  std::vector<std::string> words_;
};

}  // namespace

std::unique_ptr<Command> MakeExecCommand() { return std::make_unique<ExecCommand>(); }

}  // namespace hetd::cli
