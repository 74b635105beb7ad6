#include "kernels/sparse/fusion.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/types/span.h"

namespace hetd::sparse {
namespace {

using Application = Recording::Application;
using Input = Recording::Input;
using MapKind = Recording::MapKind;
using MapStep = FusedMethod::MapStep;
using PassStep = FusedMethod::PassStep;
using Statement = Recording::Statement;
using VectorOp = Recording::VectorOp;

constexpr int kNone = Recording::kNone;

bool Reads(const VectorOp& op, int vector) {
  return vector != kNone && (op.x.vector == vector || op.y.vector == vector);
}

bool Reads(const Statement& statement, int vector) {
  if (const auto* op = std::get_if<VectorOp>(&statement)) return Reads(*op, vector);
  const auto* application = std::get_if<Application>(&statement);
  return application != nullptr && application->in == vector;
}

bool MustKeepOrder(const VectorOp& a, const VectorOp& b) {
  return Reads(a, b.out) || Reads(b, a.out) || (!a.is_dot() && a.out == b.out);
}

// Whether those that read `result` could read `source` instead, and scale it if they must.
bool CanReadInPlace(absl::Span<const Statement> later, int result, int source, bool must_scale) {
  bool is_overwritten = false;
  for (const Statement& statement : later) {
    const auto* op = std::get_if<VectorOp>(&statement);
    if (Reads(statement, result) && (is_overwritten || (must_scale && op == nullptr))) return false;
    is_overwritten = is_overwritten || (op != nullptr && op->out == source);
  }
  return true;
}

// Fuses one part of a method, and appends its instructions to the method's state.
class Fuser {
 public:
  Fuser(bool fuses_products, const Preconditioner& m, int variables, FusedMethod& method)
      : fuses_products_(fuses_products), m_(m), method_(method), next_vector_(variables) {}

  FusedMethod::Part Fuse(absl::Span<const Statement> statements) && {
    for (size_t i = 0; i < statements.size(); ++i) {
      if (const auto* instruction = std::get_if<Instruction>(&statements[i])) {
        Take(*instruction);
      } else if (const auto* op = std::get_if<VectorOp>(&statements[i])) {
        Take(VectorOp{op->out, op->number, Find(op->x.vector), Find(op->y.vector)});
      } else {
        Take(std::get<Application>(statements[i]), statements.subspan(i + 1));
      }
    }
    Flush([](const VectorOp&) { return true; });
    if (!waiting_.empty()) ComputeNumbers();
    method_.vectors = std::max(method_.vectors, next_vector_);
    return std::move(steps_);
  }

 private:
  Input Find(int vector) const {
    return vector >= Recording::kFirstResult ? results_.at(vector) : Input{vector};
  }

  // What comes before a requirement is done even if it fails, and nothing after it is.
  void Take(const Instruction& instruction) {
    waiting_.push_back(instruction);
    if (!instruction.is_requirement()) return;
    Flush([](const VectorOp&) { return true; });
    if (steps_.empty() || !std::holds_alternative<ScalarStep>(steps_.back())) BeginScalarStep();
    ComputeNumbers();
  }

  void Take(const VectorOp& op) {
    const auto is_factor = [&](const Instruction& any) { return any.result == op.number; };
    const auto gives_factor = [&](const VectorOp& any) {
      return any.is_dot() && any.number == op.number;
    };
    if (std::ranges::any_of(waiting_, is_factor) || std::ranges::any_of(pending_, gives_factor))
      ComputeNumbers();
    pending_.push_back(op);
  }

  void Take(const Application& application, absl::Span<const Statement> later) {
    const Input in = Find(application.in);
    if (application.map != MapKind::kPreconditioner || std::holds_alternative<LinearMap*>(m_)) {
      Flush([&](const VectorOp& op) { return op.out == in.vector; });
      results_[application.out] = {next_vector_++};
      steps_.emplace_back(MapStep{{application.map, in.vector, results_[application.out].vector}});
      return;
    }
    const bool is_scaled = std::holds_alternative<DiagonalScaling>(m_);
    if (is_scaled && CanScaleProduct(application.in, later)) {
      OpenProduct()->is_scaled = true;
      results_[application.out] = in;
    } else if (CanReadInPlace(later, application.out, in.vector, is_scaled)) {
      results_[application.out] = {in.vector, is_scaled};
    } else {
      results_[application.out] = {next_vector_++};
      pending_.push_back({.out = results_[application.out].vector, .x = {in.vector, is_scaled}});
    }
  }

  // Whether `result` has just come from a product, and nothing else reads it.
  bool CanScaleProduct(int result, absl::Span<const Statement> later) {
    const MapStep* const product = OpenProduct();
    if (product == nullptr || product->is_scaled || product->out != Find(result).vector)
      return false;
    return std::ranges::none_of(pending_,
                                [&](const auto& op) { return Reads(op, product->out); }) &&
           std::ranges::none_of(later, [&](const auto& any) { return Reads(any, result); });
  }

  // The last step, if it is a product that can take on more work.
  MapStep* OpenProduct() {
    MapStep* const step = steps_.empty() ? nullptr : std::get_if<MapStep>(&steps_.back());
    return step != nullptr && step->map == MapKind::kOperator && fuses_products_ ? step : nullptr;
  }

  // Places the waiting instructions as early as they can be: after the latest sums.
  void ComputeNumbers() {
    Flush([](const VectorOp& op) { return op.is_dot(); });
    if (!last_scalar_step_) BeginScalarStep();
    for (const Instruction& instruction : std::exchange(waiting_, {})) Append(instruction);
  }

  void BeginScalarStep(bool takes_sums = false) {
    const auto place = static_cast<int>(method_.state.size());
    steps_.emplace_back(ScalarStep{place, place, takes_sums, !last_scalar_step_.has_value()});
    last_scalar_step_ = steps_.size() - 1;
  }

  void Append(const Instruction& instruction) {
    const auto [opcode, result, a, b] = instruction;
    for (const int word : {static_cast<int>(opcode), result, a, b}) method_.state.push_back(word);
    std::get<ScalarStep>(steps_[*last_scalar_step_]).end += Instruction::kWords;
  }

  // Makes steps of the pending operations that are due, and of those that must come before them.
  void Flush(absl::FunctionRef<bool(const VectorOp&)> is_due) {
    std::vector<VectorOp> due;
    for (auto op = pending_.end(); op != pending_.begin();) {
      const auto must_follow = [&](const VectorOp& later) { return MustKeepOrder(*op, later); };
      --op;
      if (!is_due(*op) && std::ranges::none_of(due, must_follow)) continue;
      due.insert(due.begin(), *op);
      op = pending_.erase(op);
    }
    std::vector<VectorOp> updates, dots;
    for (const VectorOp& op : due) {
      // A pass makes its updates first, so one that overwrites an inner product's input must wait.
      const auto reads_out = [&](const VectorOp& dot) { return Reads(dot, op.out); };
      const bool fits =
          op.is_dot() ? dots.size() < kSums
                      : updates.size() < Pass::kMaxUpdates && std::ranges::none_of(dots, reads_out);
      if (!fits) AddPass(std::exchange(updates, {}), std::exchange(dots, {}));
      (op.is_dot() ? dots : updates).push_back(op);
    }
    if (!due.empty()) AddPass(updates, dots);
  }

  void AddPass(const std::vector<VectorOp>& updates, const std::vector<VectorOp>& dots) {
    if (updates.empty() && GiveToProduct(dots)) return;
    PassStep step;
    const auto role_of = [&](int vector, scheduler::Access access) {
      auto known = std::ranges::find(step.vectors, vector, &FusedMethod::VectorAccess::vector);
      if (known == step.vectors.end()) {
        known = step.vectors.insert(known, {vector, access});
      } else if (known->access == scheduler::Access::kRead && Writes(access)) {
        known->access = scheduler::Access::kReadWrite;
      }
      return static_cast<int8_t>(known - step.vectors.begin());
    };
    const auto input_of = [&](Input input) -> Pass::Input {
      if (input.vector == kNone) return {};
      step.uses_diagonal = step.uses_diagonal || input.is_scaled;
      return {role_of(input.vector, scheduler::Access::kRead), input.is_scaled};
    };
    for (const VectorOp& op : updates) {
      Pass::Update& update = step.pass.updates[step.pass.update_count++];
      update = {.factor_at = op.number, .x = input_of(op.x), .y = input_of(op.y)};
      update.out = role_of(op.out, scheduler::Access::kWrite);
    }
    for (const VectorOp& op : dots)
      step.pass.dots[step.pass.dot_count++] = {input_of(op.x), input_of(op.y)};
    steps_.emplace_back(std::move(step));
    if (!dots.empty()) BeginScalarStep(/*takes_sums=*/true);
    for (int sum = kLatestSums; const VectorOp& op : dots)
      Append({Opcode::kCopy, op.number, sum++});
  }

  // It can take the inner products of its result with itself and with one other vector.
  bool GiveToProduct(const std::vector<VectorOp>& dots) {
    MapStep* const product = OpenProduct();
    if (product == nullptr) return false;
    int against = kNone;
    std::vector<Instruction> copies;
    for (const VectorOp& dot : dots) {
      if (dot.x.is_scaled || dot.y.is_scaled || !Reads(dot, product->out)) return false;
      const int other = dot.x.vector == product->out ? dot.y.vector : dot.x.vector;
      if (other != product->out && against != kNone && other != against) return false;
      if (other != product->out) against = other;
      copies.push_back({Opcode::kCopy, dot.number, kLatestSums + (other == product->out ? 1 : 0)});
    }
    product->has_sums = true;
    product->against = against;
    BeginScalarStep(/*takes_sums=*/true);
    for (const Instruction& copy : copies) Append(copy);
    return true;
  }

  const bool fuses_products_;
  const Preconditioner& m_;
  FusedMethod& method_;
  int next_vector_;                          // Each part uses the same places for its results.
  absl::flat_hash_map<int, Input> results_;  // Where those of A and M⁻¹ are to be read.
  std::vector<VectorOp> pending_;
  std::vector<Instruction> waiting_;
  FusedMethod::Part steps_;
  std::optional<size_t> last_scalar_step_;
};

}  // namespace

FusedMethod Fuse(const Method& method, bool fuses_products, const Preconditioner& m,
                 bool is_complex) {
  if (std::holds_alternative<LinearMap*>(m) && method.for_costly != nullptr)
    return Fuse(*method.for_costly, fuses_products, m, is_complex);
  Recording recording = Recorder::Record(method.record, is_complex);
  FusedMethod fused{.source = method,
                    .numbers = static_cast<int>(recording.numbers.size()),
                    .state = std::move(recording.numbers),
                    .breakdowns = std::move(recording.breakdowns)};
  const auto fuse = [&](const Recording::Part& part) {
    return Fuser(fuses_products, m, recording.variables, fused).Fuse(part);
  };
  fused.start = fuse(recording.start);
  std::ranges::transform(recording.iterations, std::back_inserter(fused.iterations), fuse);
  std::ranges::transform(recording.endings, std::back_inserter(fused.endings), fuse);
  return fused;
}

}  // namespace hetd::sparse
