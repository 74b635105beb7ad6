#include "client/graphs/graph_steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "client/formats/input_file.h"
#include "client/graphs/tile_notation.h"

namespace hetd::graphs {
namespace {

using Step = v1::GraphFile::Step;
using Steps = google::protobuf::RepeatedPtrField<Step>;
using StepIds = std::map<std::string, StepId>;

struct DeclaredArgument {
  absl::string_view operation;
  absl::string_view name;
  bool is_tile;
  bool is_optional;
  double fallback;  // Of an optional scalar.
};

// Each operation's arguments stand together, in their order.
constexpr DeclaredArgument kDeclaredArguments[] = {
#include "operation_signatures.inc"
};

// The declared arguments of the step's operation, if the step names no others.
absl::StatusOr<std::vector<DeclaredArgument>> SignatureOf(const Step& step) {
  std::vector<DeclaredArgument> signature;
  std::vector<absl::string_view> names;
  for (const DeclaredArgument& argument : kDeclaredArguments) {
    if (argument.operation != step.kernel()) continue;
    signature.push_back(argument);
    names.push_back(argument.name);
  }
  if (signature.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "there is no kernel ", formats::Quote(step.kernel()), " that takes named arguments"));
  }
  for (const auto& [name, value] : step.arguments()) {
    if (std::ranges::count(names, absl::string_view(name)) > 0) continue;
    return absl::InvalidArgumentError(absl::StrCat(step.kernel(), " has no argument ",
                                                   formats::Quote(name), "; it takes ",
                                                   absl::StrJoin(names, ", ")));
  }
  return signature;
}

class GraphBuilder {
 public:
  GraphBuilder(const Parameters& parameters, const GraphBuffers& buffers)
      : parameters_(parameters), buffers_(buffers) {}

  absl::StatusOr<Graph> Build(const Steps& steps) {
    if (steps.empty()) return Refuse("there are no steps");
    const std::string prefix = place_.empty() ? "" : place_ + ".";
    Graph graph;
    StepIds ids;
    for (int i = 0; i < steps.size(); ++i) {
      place_ = absl::StrCat(prefix, "steps[", i, "]");
      HETD_RETURN_IF_ERROR(AddStep(steps[i], ids, graph));
    }
    return graph;
  }

  // Where Build stopped.
  const std::string& place() const { return place_; }

 private:
  static absl::Status Refuse(absl::string_view cause) { return absl::InvalidArgumentError(cause); }

  absl::Status AddStep(const Step& step, StepIds& ids, Graph& graph) {
    if (!step.kernel().empty() + step.has_repeat() + !step.result().empty() != 1) {
      return Refuse("a step has exactly one of kernel, repeat and result");
    }
    if (!step.arguments().empty() &&
        (step.kernel().empty() || !step.tiles().empty() || !step.scalars().empty())) {
      return Refuse("arguments go with a kernel, in place of tiles and scalars");
    }
    if (ids.contains(step.id()))
      return Refuse("the id " + formats::Quote(step.id()) + " is given twice");
    StepOptions options = {.priority = step.priority(), .on = {step.on().begin(), step.on().end()}};
    for (const std::string& id : step.after()) {
      const auto found = ids.find(id);
      if (found == ids.end()) {
        return Refuse("after: no earlier step of this list has the id " + formats::Quote(id));
      }
      options.after.push_back(found->second);
    }
    HETD_ASSIGN_OR_RETURN(const StepId added, step.has_repeat() ? AddLoop(step, options, graph)
                                              : step.result().empty()
                                                  ? AddTask(step, options, graph)
                                                  : AddResult(step, options, graph));
    if (!step.id().empty()) ids.emplace(step.id(), added);
    return absl::OkStatus();
  }

  absl::StatusOr<StepId> AddTask(const Step& step, const StepOptions& options, Graph& graph) const {
    Task task = {.kernel = step.kernel()};
    if (!step.arguments().empty()) HETD_RETURN_IF_ERROR(AddNamedArguments(step, task));
    for (const std::string& text : step.tiles()) {
      HETD_ASSIGN_OR_RETURN(const Operand operand, ParseOperand(text, buffers_));
      task.operands.push_back(operand);
    }
    for (int i = 0; i < step.scalars_size(); ++i) {
      const absl::StatusOr<Scalar> scalar = parameters_.Evaluate(step.scalars(i));
      if (!scalar.ok()) return WithContext(absl::StrCat("scalars[", i, "]"), scalar.status());
      task.scalars.push_back(*scalar);
    }
    return graph.Add(task, options);
  }

  absl::Status AddNamedArguments(const Step& step, Task& task) const {
    HETD_ASSIGN_OR_RETURN(const std::vector<DeclaredArgument> signature, SignatureOf(step));
    for (const DeclaredArgument& declared : signature) {
      const auto given = step.arguments().find(std::string(declared.name));
      if (given != step.arguments().end()) {
        HETD_RETURN_IF_ERROR(WithContext(absl::StrCat("arguments.", declared.name),
                                         AddArgument(declared, given->second, task)));
      } else if (!declared.is_optional) {
        return Refuse(absl::StrCat(step.kernel(), " needs the argument ", declared.name));
      } else if (declared.is_tile) {
        task.operands.emplace_back();
      } else {
        google::protobuf::Value fallback;
        fallback.set_number_value(declared.fallback);
        HETD_RETURN_IF_ERROR(AddArgument(declared, fallback, task));
      }
    }
    return absl::OkStatus();
  }

  absl::Status AddArgument(const DeclaredArgument& declared, const google::protobuf::Value& value,
                           Task& task) const {
    if (!declared.is_tile) {
      HETD_ASSIGN_OR_RETURN(const Scalar scalar, parameters_.Evaluate(value));
      task.scalars.push_back(scalar);
    } else if (value.has_string_value()) {
      HETD_ASSIGN_OR_RETURN(const Operand operand, ParseOperand(value.string_value(), buffers_));
      task.operands.push_back(operand);
    } else {
      return Refuse("expected a tile, in quotes");
    }
    return absl::OkStatus();
  }

  absl::StatusOr<StepId> AddResult(const Step& step, const StepOptions& options, Graph& graph) {
    HETD_RETURN_IF_ERROR(CheckName(step.result()));
    if (!results_.insert(step.result()).second) {
      return Refuse("the result " + formats::Quote(step.result()) + " is given twice");
    }
    if (step.tiles_size() != 1 || !step.scalars().empty()) {
      return Refuse("a result takes one tile and no scalars");
    }
    HETD_ASSIGN_OR_RETURN(const Tile tile, OneElement(step.tiles(0)));
    return graph.AddResult(step.result(), tile, options);
  }

  absl::StatusOr<StepId> AddLoop(const Step& step, const StepOptions& options, Graph& graph) {
    if (!step.tiles().empty() || !step.scalars().empty()) {
      return Refuse("a loop takes no tiles or scalars");
    }
    place_ += ".repeat";
    const v1::GraphFile::Repeat& loop = step.repeat();
    const absl::StatusOr<int64_t> times = parameters_.EvaluateCount(loop.times(), 0);
    if (!times.ok()) return WithContext("times", times.status());
    std::optional<Until> until;
    if (loop.has_until()) {
      const absl::StatusOr<Until> condition = Condition(loop.until());
      if (!condition.ok()) return WithContext("until", condition.status());
      until = *condition;
    }
    HETD_ASSIGN_OR_RETURN(const Graph body, Build(loop.steps()));
    return graph.Repeat(body, *times, until, options);
  }

  absl::StatusOr<Until> Condition(const v1::GraphFile::Until& until) const {
    if (!until.has_below() && !until.has_above()) return Refuse("give below or above");
    HETD_ASSIGN_OR_RETURN(const Tile tile, OneElement(until.tile()));
    HETD_ASSIGN_OR_RETURN(const Scalar threshold,
                          parameters_.Evaluate(until.has_below() ? until.below() : until.above()));
    return until.has_below() ? Until::Below(tile, threshold) : Until::Above(tile, threshold);
  }

  absl::StatusOr<Tile> OneElement(const std::string& text) const {
    HETD_ASSIGN_OR_RETURN(const Operand operand, ParseOperand(text, buffers_));
    const Tile& tile = operand.tile;
    if (tile.rows() == 1 && tile.cols() == 1) return tile;
    return Refuse(absl::StrFormat("tile %s is %d x %d, and must be 1 x 1", formats::Quote(text),
                                  tile.rows(), tile.cols()));
  }

  const Parameters& parameters_;
  const GraphBuffers& buffers_;
  std::set<std::string> results_;
  std::string place_;
};

}  // namespace

absl::StatusOr<Graph> BuildGraph(const v1::GraphFile& file, const Parameters& parameters,
                                 const GraphBuffers& buffers) {
  GraphBuilder builder(parameters, buffers);
  absl::StatusOr<Graph> graph = builder.Build(file.steps());
  if (graph.ok() || builder.place().empty()) return graph;
  return WithContext(builder.place(), graph.status());
}

}  // namespace hetd::graphs
