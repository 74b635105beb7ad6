// A library opened at run time.
#pragma once

#include <string>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"

namespace hetd {

// The library stays loaded for the life of the process: drivers keep threads and exit handlers
// that unloading would pull the code from.
class SharedLibrary {
 public:
  // `name` is a soname or a path. The error carries the dynamic loader's reason.
  static absl::StatusOr<SharedLibrary> Open(const std::string& name);

  // Points `function` at `symbol`, or fails naming both the symbol and the library.
  template <typename Function>
  absl::Status Bind(const std::string& symbol, Function*& function) const {
    function = reinterpret_cast<Function*>(Find(symbol));
    return function != nullptr ? absl::OkStatus()
                               : absl::NotFoundError(name_ + " has no symbol " + symbol);
  }

  // Whether `symbol` is a function of the library itself, and not of one that it needs. The library
  // must have been opened by its path.
  bool Defines(const std::string& symbol) const;

 private:
  SharedLibrary(std::string name, void* handle) : name_(std::move(name)), handle_(handle) {}
  void* Find(const std::string& symbol) const;

  std::string name_;
  void* handle_;
};

}  // namespace hetd
