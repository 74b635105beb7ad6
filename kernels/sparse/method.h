// The terms in which a Krylov method is written: an operator, a preconditioner, vectors and
// numbers.
//
// A method is a function that states its recurrences once, as the textbook does. Nothing is
// computed then. Each expression is recorded, fusion.h packs the record into few passes over
// memory, and krylov.h runs those, on whatever devices have the rows. cg.cc is the shortest
// example.
//
// A Number or a Vector lasts for the part in which it was made: the start, or one iteration. What
// one part leaves for another is a variable.
#pragma once

#include <cstdint>
#include <variant>
#include <vector>

#include "absl/functional/function_ref.h"
#include "kernels/sparse/steering.h"

namespace hetd::sparse {

// What a method cannot go on from.
struct Breakdown {
  const char* message;  // " at iteration N" follows it.
  // Whether starting again from the iterate helps. If not, the system is at fault.
  bool is_mended_by_restart = false;
};

// A method's statements, in order. Vectors and numbers are known by their places.
struct Recording {
  static constexpr int kNone = -1;
  // The method's own variables follow these two. The results of A and M⁻¹ count from kFirstResult.
  static constexpr int kSolution = 0, kResidual = 1, kFirstResult = 1 << 20;

  struct Input {
    int vector = kNone;
    bool is_scaled = false;  // By a diagonal preconditioner. Only fusion sets it.
  };
  // out = number x + y, where no number is 1 and no y is 0. Without `out`, number = x·y.
  struct VectorOp {
    bool is_dot() const { return out == kNone; }

    int out = kNone;
    int number = kNone;
    Input x, y;
  };
  enum class MapKind : uint8_t { kOperator, kPreconditioner, kTurn };  // The last is i times.
  struct Application {
    MapKind map;
    int in, out;
  };
  using Statement = std::variant<Instruction, VectorOp, Application>;
  using Part = std::vector<Statement>;

  Part start;
  std::vector<Part> iterations, endings;  // See Recorder::Iterate.
  int variables = kResidual + 1;
  std::vector<double> numbers = std::vector<double>(kFields);  // Their values at first.
  std::vector<Breakdown> breakdowns;
};

class Recorder;

struct Number {
  Recorder* recorder;
  int place;
};

struct Vector {
  Recorder* recorder;
  int place;
};

Number operator-(Number a);
Number operator+(Number a, Number b);
Number operator-(Number a, Number b);
Number operator*(Number a, Number b);
Number operator/(Number a, Number b);
// a / b if b is above 0, and otherwise 0.
Number DivideOrZero(Number a, Number b);
Number Sqrt(Number a);

Number Dot(Vector x, Vector y);
Number Norm(Vector x);

// What a vector can be set to: x, a x, or y + a x.
struct Combination {
  // NOLINTNEXTLINE(google-explicit-constructor)
  Combination(Vector alone) : x(alone) {}
  Combination(int factor_place, Vector scaled, int added_place)
      : factor(factor_place), x(scaled), y(added_place) {}

  int factor = Recording::kNone;
  Vector x;
  int y = Recording::kNone;
};
struct Multiple {
  // NOLINTNEXTLINE(google-explicit-constructor)
  operator Combination() const { return {factor.place, x, Recording::kNone}; }

  Number factor;
  Vector x;
};
inline Multiple operator*(Number a, Vector x) { return {a, x}; }
inline Combination operator+(Vector y, Multiple ax) { return {ax.factor.place, ax.x, y.place}; }

// A or M⁻¹.
struct Map {
  Vector operator*(Vector x) const;

  Recording::MapKind kind;
};

class NumberVariable {
 public:
  NumberVariable(Number initial);  // NOLINT(google-explicit-constructor)
  NumberVariable(const NumberVariable& other) : NumberVariable(Number(other)) {}
  NumberVariable(NumberVariable&&) noexcept = default;
  NumberVariable& operator=(const NumberVariable& other) { return *this = Number(other); }
  NumberVariable& operator=(Number value);

  // Its value now, which later assignments leave as it is.
  operator Number() const;  // NOLINT(google-explicit-constructor)

 private:
  friend class Recorder;
  NumberVariable(Recorder* owner, int at) : self_{owner, at} {}

  Number self_;
};

// As a Vector it stands for whatever it holds when that is used.
class VectorVariable : public Vector {
 public:
  explicit VectorVariable(Combination initial);
  VectorVariable(const VectorVariable& other) : VectorVariable(Combination(other)) {}
  VectorVariable(VectorVariable&&) noexcept = default;
  VectorVariable& operator=(const VectorVariable& other) { return *this = Combination(other); }
  VectorVariable& operator=(Combination value);

  void operator+=(Multiple ax) { *this = *this + ax; }
  void operator-=(Multiple ax) { *this += -ax.factor * ax.x; }

 private:
  friend class Recorder;
  VectorVariable(Recorder* owner, int at) : Vector{owner, at} {}
};

// The iterate, which a method only adds to.
class Solution {
 public:
  void operator+=(Multiple ax) const;
};

// What a method is given. The start is all that it records outside Iterate.
class Recorder {
 public:
  static Recording Record(void (*method)(Recorder&), bool is_complex);

  // Says what the residual's norm is at first, and counts an iteration that has brought it to
  // `norm`. The start has the one, and each iteration the other.
  void SetFirstNorm(Number norm);
  void CountIteration(Number norm);

  // Records an iteration. If there are several they take turns, as the steps of restarted GMRES do.
  // `ending` brings x up to date if the method stops after this one.
  void Iterate(absl::FunctionRef<void()> iteration, absl::FunctionRef<void()> ending = [] {});

  // Unless the value is as required, the method stops at this point.
  void RequirePositive(Number value, Breakdown otherwise);
  void RequireFinite(Number value, Breakdown otherwise);
  void RequireFiniteAndNonzero(Number value, Breakdown otherwise);

  Number Constant(double value);
  // Variables that the method will set before it reads them.
  NumberVariable UnsetNumber() { return {this, NewNumber().place}; }
  VectorVariable UnsetVector() { return {this, NewVariable().place}; }

  // For the expressions above.
  Number NewNumber();
  Number Compute(Opcode opcode, int first, int second = 0);
  Vector NewVariable() { return {this, recording_.variables++}; }
  Vector NewResult() { return {this, next_result_++}; }
  void Add(Recording::Statement statement) { part_->push_back(statement); }

  const bool is_complex;  // See coefficients.h.
  const Map a = {Recording::MapKind::kOperator};
  const Map m = {Recording::MapKind::kPreconditioner};
  const Solution x = {};
  VectorVariable r{this, Recording::kResidual};  // It starts as b − A x.

 private:
  explicit Recorder(bool complex) : is_complex(complex) {}
  void Require(Opcode requirement, Number value, Breakdown otherwise);

  Recording recording_;
  Recording::Part* part_ = &recording_.start;
  int next_result_ = Recording::kFirstResult;
};

struct Method {
  // What r holds between iterations. The stopping test can read it, or else goes by its norm.
  // Unless it is plain, a diagonal preconditioner is on the left.
  enum class Residual : uint8_t { kPlain, kPreconditioned, kStale };

  void (*record)(Recorder&);
  Residual residual;
  bool needs_positive_definite;
  bool can_diverge = false;  // On a matrix that it is meant for, and without a breakdown.
  // Another form, if there is one, for a preconditioner that takes passes of its own.
  const Method* for_costly = nullptr;
};

extern const Method kCg;        // cg.cc
extern const Method kBicgstab;  // bicgstab.cc
extern const Method kGmres;     // gmres.cc

}  // namespace hetd::sparse
