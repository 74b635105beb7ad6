// A number, or a formula in x, y, z, t and pi, which muParser evaluates.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "base/vector3.h"
#include "hetd/fem/model.h"

namespace mu {
class Parser;
}

namespace hetd::fem {

// The place of the last '=' that is no part of a comparison such as <=, or npos.
size_t FindAssignment(const std::string& text);

// Cuts text at the commas that lie outside brackets. An array gives its numbers.
std::vector<Values> PartsOf(const Values& values);

class Expression {
 public:
  // Refusals, now and when it is evaluated, begin with `flag`.
  static absl::StatusOr<Expression> Parse(const std::string& flag, const Values& given);
  // One that must not vary.
  static absl::StatusOr<double> ParseNumber(const std::string& flag, const Values& given);

  // Its value, if it depends on nothing.
  const std::optional<double>& constant() const { return constant_; }
  bool uses_time() const { return uses_time_; }
  // Refuses one that uses t, for the reason given.
  absl::Status CheckSteady(const char* reason) const;

 private:
  friend class Evaluator;

  std::string flag_, text_;
  std::optional<double> constant_;
  bool uses_time_ = false;
};

// An expression at one time, for one thread. The expression must outlive it.
class Evaluator {
 public:
  Evaluator(const Expression& expression, double time);
  Evaluator(const Evaluator&) = delete;
  Evaluator& operator=(const Evaluator&) = delete;
  ~Evaluator();

  double At(const space::Vector3& place);
  // Names the first place at which the value was not finite.
  const absl::Status& status() const { return status_; }

 private:
  friend class Expression;

  const Expression& expression_;
  space::Vector3 place_ = {};
  double time_;
  std::unique_ptr<mu::Parser> parser_;  // Null for a constant.
  absl::Status status_;
};

}  // namespace hetd::fem
