#include "client/reports/computations.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"
#include "client/reports/fem.h"
#include "client/reports/node.h"

namespace hetd::reports {
namespace {

void AddConvergence(const linear::Convergence& convergence, Report& report) {
  const auto& [iterations, relative_residual, error_estimate, preconditioning] = convergence;
  if (error_estimate && std::isfinite(*error_estimate))
    report.json.SetReal("error_estimate", *error_estimate);
  report.json.SetInteger("iterations", iterations);
  report.json.SetReal("relative_residual", relative_residual);
  report.AddLine("residual", absl::StrFormat("%.3g of the right-hand side, after %d iterations",
                                             relative_residual, iterations));
  const auto& [used, fallback, levels] = preconditioning;
  std::string text = linear::kPreconditioners.at(static_cast<size_t>(used));
  report.json.SetText("preconditioner", text);
  if (levels > 0) {
    report.json.SetInteger("levels", levels);
    absl::StrAppend(&text, ", with ", levels, levels == 1 ? " level" : " levels");
  }
  if (!fallback.empty()) {
    report.json.SetText("fallback", fallback);
    absl::StrAppend(&text, ": ", fallback);
  }
  report.AddLine("precond", text);
}

void AddIterativeSolve(const linear::Solution& solution, Report& report) {
  report.json.SetInteger("n", solution.cols);
  report.json.SetText("method", solution.method);
  report.json.SetText("precision", NameOf(solution.type));
  report.json.SetInteger("entries", solution.entries);
  report.AddLine("system", absl::StrFormat("%s: n = %d with %d entries, %s in %s", solution.name,
                                           solution.cols, solution.entries, solution.method,
                                           NameOf(solution.type)));
  AddConvergence(*solution.convergence, report);
}

void AddResidual(const linear::Residual& residual, bool is_fit, Report& report) {
  report.json.SetReal("residual", residual.scaled);
  report.json.SetReal("residual_norm", residual.length);
  report.AddLine("residual",
                 absl::StrFormat("%.3g (%s: passes below %g)", residual.scaled,
                                 is_fit ? "of the normal equations" : "HPL's", kResidualLimit));
  if (is_fit)
    report.AddLine("misfit", absl::StrFormat("%.6g (the length of A x - b)", residual.length));
}

void AddFactoring(const linear::Solution& solution, Report& report) {
  const SolveReport& solved = *solution.direct;
  const double seconds = absl::ToDoubleSeconds(solved.factor_time);
  const double gflops = *solution.factor_flops / seconds / 1e9;
  report.json.SetReal("factor_seconds", seconds);
  report.json.SetReal("gflops", gflops);
  report.json.SetInteger("factor_tasks", solved.factorization.tasks);
  report.json.SetInteger("tile", solved.factorization.integer_results.at("plan.tile"));
  report.AddLine("factored", absl::StrFormat("in %.3g s, at %.1f GFLOP/s", seconds, gflops));
  report.json.SetText("factor_precision", solved.factor_precision);
  if (solved.backward_error) report.json.SetReal("backward_error", *solved.backward_error);
  if (solution.method != "mixed" && !solved.backward_error && !solved.fell_back) return;
  report.json.SetInteger("refinements", solved.refinements);
  report.json.SetBool("fell_back", solved.fell_back);
  if (solved.fell_back && solution.method == "mixed" && !solved.backward_error) {
    report.AddLine("refined", "in vain, so it was factored again in f64");
  } else if (solved.refinements > 0 || solved.fell_back || solution.method.starts_with("mixed")) {
    report.AddLine(
        "refined",
        absl::StrCat(solved.refinements, " times, from factors in ", solved.factor_precision,
                     solved.fell_back ? ", after faster ones did not serve" : ""));
  }
}

void AddDirectSolve(const linear::Solution& solution, Report& report) {
  report.json.SetInteger("n", solution.cols);
  report.json.SetInteger("rows", solution.rows);
  report.json.SetText("method", solution.method);
  report.json.SetText("type", NameOf(solution.type));
  report.json.SetText("precision", NameOf(PartOf(solution.type)));
  report.json.SetReal("rcond", solution.direct->rcond);
  const std::string size = solution.rows == solution.cols
                               ? absl::StrCat("n = ", solution.cols)
                               : absl::StrCat(solution.rows, " x ", solution.cols);
  report.AddLine("system", absl::StrFormat("%s: %s, %s in %s", solution.name, size, solution.method,
                                           NameOf(solution.type)));
  report.AddLine("rcond", absl::StrFormat("%.3g", solution.direct->rcond));
  if (solution.residual) {
    AddResidual(*solution.residual, solution.rows > solution.cols, report);
  } else if (solution.x) {
    report.json.SetReal("residual", NAN);  // Only A's factors were kept.
  }
  if (solution.factor_flops) AddFactoring(solution, report);
  if (const std::optional<NameInfo>& kept = solution.kept) {
    report.json.SetObject("kept", ToJson(*kept));
    report.AddLine("kept", absl::StrCat("as ", linear::kKept, Printable(kept->owner), "/",
                                        kept->name, ", for ", TimeLeft(*kept)));
  }
}

}  // namespace

Report OfSolution(const linear::Solution& solution) {
  Report report{.warnings = solution.warnings};
  (solution.direct ? AddDirectSolve : AddIterativeSolve)(solution, report);
  report.AddWork(solution.work);
  return report;
}

Report OfFem(const fem::Model& model, const fem::Result& result) {
  Report report{.warnings = result.warnings};
  AddMesh(model, result, report);
  if (result.solution || result.elastic) {
    (result.solution ? AddScalarSolution : AddElasticSolution)(model, result, report);
    const IterationReport& last =
        result.solution ? result.solution->iteration : result.elastic->iteration;
    AddConvergence(
        {last.iterations, last.relative_residual, last.error_estimate, last.preconditioning},
        report);
  }
  report.AddWork(result.work);
  return report;
}

Report OfGraph(const graphs::Outcome& outcome) {
  Report report{.warnings = outcome.warnings};
  JsonObject results;
  for (const auto& [name, value] : outcome.results) {
    results.SetReal(name, value);
    absl::StrAppend(&report.text, name, " = ", formats::FormatReal(value), "\n");
  }
  for (const auto& [name, value] : outcome.integer_results) {
    results.SetInteger(name, value);
    absl::StrAppend(&report.text, name, " = ", value, "\n");
  }
  report.json.SetObject("results", results);
  report.AddWork(outcome.work);
  return report;
}

Report OfKernel(const graphs::Outcome& outcome) {
  Report report;
  for (const auto& [name, value] : outcome.results) {
    report.json.SetReal(name, value);
    report.AddLine(name, formats::FormatReal(value));
  }
  for (const auto& [name, value] : outcome.integer_results) {
    report.json.SetInteger(name, value);
    report.AddLine(name, absl::StrCat(value));
  }
  report.AddWork(outcome.work);
  return report;
}

Report OfTuning(const diagnostics::Tuning& tuning) {
  Report report{.failure = tuning.failure};
  std::vector<JsonObject> trials;
  std::string heading;
  for (const diagnostics::Trial& trial : tuning.trials) {
    JsonObject& json = trials.emplace_back();
    json.SetText("device", trial.device);
    json.SetText("kernel", trial.kernel);
    json.SetText("variant", trial.variant);
    json.SetText("verdict", trial.verdict);
    json.SetReal("seconds_each", trial.seconds_each);
    const std::string own = trial.kernel + " on " + trial.device + "\n";
    if (std::exchange(heading, own) != own) report.text += own;
    absl::StrAppendFormat(&report.text, "  %-6s %9.2f ns  %s\n",
                          trial.verdict == "right" ? "" : trial.verdict, 1e9 * trial.seconds_each,
                          trial.variant);
  }
  report.json.SetList("trials", trials);
  report.AddWork(tuning.work);
  return report;
}

Report OfPrediction(const SimulateOptions& options, const Prediction& prediction) {
  const RunReport& run = prediction.run;
  const double bound = std::max(
      {prediction.work_seconds, prediction.critical_path_seconds, prediction.link_seconds});
  const double flops = run.flops_done / run.seconds;
  const std::string node = formats::Quote(prediction.node);
  Report report{.title = absl::StrFormat("simulated: %s of order %d on %s", options.method,
                                         options.order, node)};
  report.json.SetBool("simulated", true);
  report.json.SetText("node", prediction.node);
  report.json.SetList("devices", prediction.devices);
  report.json.SetInteger("n", options.order);
  report.json.SetText("method", options.method);
  report.json.SetText("precision", options.precision);
  report.json.SetInteger("tile", prediction.tile);
  report.json.SetReal("gflops", flops / 1e9);
  report.json.SetReal("peak_gflops", prediction.peak_flops / 1e9);
  JsonObject bounds;
  bounds.SetReal("seconds", bound);
  bounds.SetReal("work", prediction.work_seconds);
  bounds.SetReal("critical_path", prediction.critical_path_seconds);
  bounds.SetReal("links", prediction.link_seconds);
  report.json.SetObject("lower_bound", bounds);

  report.AddLine("SIMULATED", absl::StrCat("on ", node, "; nothing was computed"));
  report.AddLine("work", absl::StrFormat("%s in %s, n = %d, tile %d", options.method,
                                         options.precision, options.order, prediction.tile));
  report.AddLine("speed", absl::StrFormat("%.1f GFLOP/s, %.0f%% of the enabled devices' peak",
                                          flops / 1e9, 100 * flops / prediction.peak_flops));
  report.AddLine("bound",
                 absl::StrFormat("%.3g s (work %.3g, critical path %.3g, links %.3g)", bound,
                                 prediction.work_seconds, prediction.critical_path_seconds,
                                 prediction.link_seconds));
  Work work;
  work.Add(run, absl::Seconds(run.seconds));
  report.AddWork(work);
  return report;
}

}  // namespace hetd::reports
