// Peers that run in processes of their own, and time themselves when they are asked to.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "base/descriptor.h"
#include "tests/bench/measure.h"
#include "tests/support/process.h"

namespace hetd::bench {

// A program whose standard input is a socket, on which it answers each request with some seconds.
// It checks its own results, and exits if one is wrong. Copies refer to the same process.
class Timekeeper {
 public:
  static absl::StatusOr<Timekeeper> Start(const std::vector<std::string>& argv,
                                          const test::Environment& environment);

  absl::StatusOr<double> Ask(const std::string& request) const;
  // The two halves of Ask, so that several programs can work at once.
  void Send(const std::string& request) const;
  absl::StatusOr<double> Receive() const;

  // Each of its turns is one request, and it keeps the program alive.
  Runner AsRunner(std::string name, std::string request) const;

 private:
  std::shared_ptr<Descriptor> socket_;
  std::shared_ptr<test::Process> process_;
};

// The program's own side. It returns only with an error.
absl::Status AnswerRequests(absl::FunctionRef<absl::StatusOr<double>(const std::string&)> answer);

}  // namespace hetd::bench
