#include "client/fem/expression.h"

#include <muParser.h>

#include <cmath>
#include <numbers>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "base/text.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"
#include "client/formats/option.h"

namespace hetd::fem {

size_t FindAssignment(const std::string& text) {
  for (size_t at = text.size(); at-- > 0;) {
    const bool ends_comparison =
        at > 0 && absl::string_view("<>!=").find(text[at - 1]) != absl::string_view::npos;
    if (text[at] == '=' && !ends_comparison && text[at + 1] != '=') return at;
  }
  return std::string::npos;
}

std::vector<Values> PartsOf(const Values& values) {
  if (const auto* numbers = std::get_if<std::vector<double>>(&values))
    return {numbers->begin(), numbers->end()};
  const auto* text = std::get_if<std::string>(&values);
  if (text == nullptr) return {values};
  std::vector<std::string> parts(1);
  for (int depth = 0; const char letter : *text) {
    depth += letter == '(' ? 1 : letter == ')' ? -1 : 0;
    if (letter == ',' && depth == 0) {
      parts.emplace_back();
    } else {
      parts.back() += letter;
    }
  }
  for (std::string& part : parts) absl::StripAsciiWhitespace(&part);
  return {parts.begin(), parts.end()};
}

absl::StatusOr<Expression> Expression::Parse(const std::string& flag, const Values& given) {
  if (std::holds_alternative<std::vector<double>>(given))
    return absl::InvalidArgumentError(flag + ": expected one number, not an array");
  const auto* number = std::get_if<double>(&given);
  Expression result;
  result.flag_ = flag;
  result.text_ = number != nullptr ? formats::FormatReal(*number) : std::get<std::string>(given);
  const auto refuse = [&](const std::string& cause) {
    const absl::Status status =
        formats::Expected("a finite number, or an expression in x, y, z, t and pi", result.text_);
    return absl::InvalidArgumentError(absl::StrCat(flag, ": ", status.message(), cause));
  };
  // Fortran's 1.5-100 is a difference here.
  const size_t sign = result.text_.find_first_of("+-", 1);
  if (sign == std::string::npos || absl::ascii_isalpha(result.text_[sign - 1]))
    result.constant_ = formats::ParseReal(result.text_);
  if (FindAssignment(result.text_) != std::string::npos) return refuse("; to compare, write ==");
  if (PartsOf(result.text_).size() > 1) return refuse(", which has several values");
  try {
    if (!result.constant_) {
      const Evaluator trial(result, 0);
      const double value = trial.parser_->Eval();
      const mu::varmap_type& used = trial.parser_->GetUsedVar();
      result.uses_time_ = used.contains("t");
      if (used.empty()) result.constant_ = value;
    }
  } catch (const mu::ParserError& error) {
    return refuse(": " + Printable(error.GetMsg().substr(0, 200)));
  }
  if (!std::isfinite(result.constant_.value_or(0))) return refuse("");
  return result;
}

absl::StatusOr<double> Expression::ParseNumber(const std::string& flag, const Values& given) {
  HETD_ASSIGN_OR_RETURN(const Expression expression, Parse(flag, given));
  if (expression.constant_) return *expression.constant_;
  return WithContext(flag, formats::Expected("a number", expression.text_));
}

absl::Status Expression::CheckSteady(const char* reason) const {
  if (!uses_time_) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat(flag_, ": ", formats::Quote(text_), " depends on t, ", reason));
}

Evaluator::Evaluator(const Expression& expression, double time)
    : expression_(expression), time_(time) {
  if (expression.constant_) return;
  parser_ = std::make_unique<mu::Parser>();
  for (int axis = 0; const char* const name : {"x", "y", "z"})
    parser_->DefineVar(name, &place_[axis++]);
  parser_->DefineVar("t", &time_);
  parser_->DefineConst("pi", std::numbers::pi);
  parser_->SetExpr(absl::StrReplaceAll(expression.text_, {{"**", "^"}}));
}

Evaluator::~Evaluator() = default;

double Evaluator::At(const space::Vector3& place) {
  if (parser_ == nullptr) return *expression_.constant_;
  place_ = place;
  const double value = parser_->Eval();
  if (std::isfinite(value) || !status_.ok()) return value;
  status_ = absl::InvalidArgumentError(
      absl::StrFormat("%s: %s is not finite at (%.6g, %.6g, %.6g)%s", expression_.flag_,
                      formats::Quote(expression_.text_), place[0], place[1], place[2],
                      expression_.uses_time_ ? absl::StrFormat(" when t = %.6g", time_) : ""));
  return value;
}

}  // namespace hetd::fem
