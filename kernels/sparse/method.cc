#include "kernels/sparse/method.h"

#include <utility>

namespace hetd::sparse {

Number operator-(Number a) { return a.recorder->Compute(Opcode::kNegate, a.place); }
Number Sqrt(Number a) { return a.recorder->Compute(Opcode::kRoot, a.place); }
Number operator+(Number a, Number b) { return a.recorder->Compute(Opcode::kAdd, a.place, b.place); }
Number operator-(Number a, Number b) {
  return a.recorder->Compute(Opcode::kSubtract, a.place, b.place);
}
Number operator*(Number a, Number b) {
  return a.recorder->Compute(Opcode::kMultiply, a.place, b.place);
}
Number operator/(Number a, Number b) {
  return a.recorder->Compute(Opcode::kDivide, a.place, b.place);
}
Number DivideOrZero(Number a, Number b) {
  return a.recorder->Compute(Opcode::kDivideOrZero, a.place, b.place);
}

Number Dot(Vector x, Vector y) {
  const Number result = x.recorder->NewNumber();
  x.recorder->Add(Recording::VectorOp{.number = result.place, .x = {x.place}, .y = {y.place}});
  return result;
}

Number Norm(Vector x) { return Sqrt(Dot(x, x)); }

Vector Map::operator*(Vector x) const {
  const Vector result = x.recorder->NewResult();
  x.recorder->Add(Recording::Application{kind, x.place, result.place});
  return result;
}

NumberVariable::NumberVariable(Number initial) : self_(initial.recorder->NewNumber()) {
  *this = initial;
}

NumberVariable& NumberVariable::operator=(Number value) {
  self_.recorder->Add(Instruction{Opcode::kCopy, self_.place, value.place});
  return *this;
}

NumberVariable::operator Number() const {
  return self_.recorder->Compute(Opcode::kCopy, self_.place);
}

VectorVariable::VectorVariable(Combination initial) : Vector(initial.x.recorder->NewVariable()) {
  *this = initial;
}

VectorVariable& VectorVariable::operator=(Combination value) {
  recorder->Add(Recording::VectorOp{place, value.factor, {value.x.place}, {value.y}});
  return *this;
}

// The residual, and all that is made from it, is kScale times what it should be.
void Solution::operator+=(Multiple ax) const {
  Recorder& recorder = *ax.x.recorder;
  const Number factor = recorder.Compute(Opcode::kDivide, ax.factor.place, kScale);
  recorder.Add(Recording::VectorOp{
      Recording::kSolution, factor.place, {ax.x.place}, {Recording::kSolution}});
}

Recording Recorder::Record(void (*method)(Recorder&), bool is_complex) {
  Recorder recorder(is_complex);
  // A power of two brings the residual near 1, so that the squares of its elements stay in range.
  recorder.r = recorder.Compute(Opcode::kCopy, kScale) * recorder.r;
  method(recorder);
  return std::move(recorder.recording_);
}

void Recorder::SetFirstNorm(Number norm) {
  Add(Instruction{Opcode::kCopy, kFirstNorm, norm.place});
}

void Recorder::CountIteration(Number norm) {
  Add(Instruction{.opcode = Opcode::kCountIteration, .a = norm.place});
}

void Recorder::Iterate(absl::FunctionRef<void()> iteration, absl::FunctionRef<void()> ending) {
  part_ = &recording_.iterations.emplace_back();
  iteration();
  part_ = &recording_.endings.emplace_back();
  ending();
  part_ = &recording_.start;
}

void Recorder::RequirePositive(Number value, Breakdown otherwise) {
  Require(Opcode::kRequirePositive, value, otherwise);
}

void Recorder::RequireFinite(Number value, Breakdown otherwise) {
  Require(Opcode::kRequireFinite, value, otherwise);
}

void Recorder::RequireFiniteAndNonzero(Number value, Breakdown otherwise) {
  Require(Opcode::kRequireNonzero, value, otherwise);
}

void Recorder::Require(Opcode requirement, Number value, Breakdown otherwise) {
  recording_.breakdowns.push_back(otherwise);
  Add(Instruction{requirement, static_cast<int>(recording_.breakdowns.size()), value.place});
}

Number Recorder::Constant(double value) {
  const Number stored = NewNumber();
  recording_.numbers[stored.place] = value;
  return Compute(Opcode::kCopy, stored.place);
}

Number Recorder::NewNumber() {
  recording_.numbers.push_back(0);
  return {this, static_cast<int>(recording_.numbers.size()) - 1};
}

Number Recorder::Compute(Opcode opcode, int first, int second) {
  const Number result = NewNumber();
  Add(Instruction{opcode, result.place, first, second});
  return result;
}

}  // namespace hetd::sparse
