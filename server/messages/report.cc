#include "server/messages/report.h"

#include <cmath>
#include <map>
#include <string>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "proto/wire.h"
#include "scheduler/operation/kernel.h"

namespace hetd::messages {
namespace {

void AddCount(const std::string& name, int64_t count, v1::Count& entry) {
  entry.set_name(name);
  entry.set_count(count);
}

class TraceWriter {
 public:
  TraceWriter(const Devices& devices, double origin) : devices_(devices), origin_(origin) {}

  void Add(const scheduler::Trace::TaskSpan& span) {
    const auto [kernel, is_new] = kernels_.try_emplace(span.kernel, kernels_.size());
    if (is_new) trace_.add_kernels(wire::AsUtf8(span.kernel->name));
    AddRow(/*is_link=*/false, span.device, span.worker);
    AddSpan(span.fetch, span.start, span.end, kernel->second, span.index);
  }

  void Add(const scheduler::Trace::TransferSpan& span) {
    AddRow(/*is_link=*/true, span.from, span.to);
    AddSpan(span.start, span.start, span.end, 0, span.bytes);
  }

  v1::Trace Take() { return std::move(trace_); }

 private:
  std::string NameOf(int space) const {
    return space == scheduler::kHostSpace ? "host" : devices_[space].name();
  }

  void AddRow(bool is_link, int first, int second) {
    const auto [row, is_new] = rows_.try_emplace({is_link, first, second}, rows_.size());
    trace_.add_row(row->second);
    if (!is_new) return;
    v1::Trace::Row& added = *trace_.add_rows();
    added.set_is_link(is_link);
    added.set_name(is_link ? absl::StrCat(NameOf(first), " to ", NameOf(second))
                   : second == scheduler::kNoWorker ? NameOf(first) + "/caller"
                                                    : absl::StrCat(NameOf(first), "/", second));
  }

  void AddSpan(double fetch, double start, double end, uint32_t kernel, int64_t number) {
    const auto nanoseconds = [this](double time) { return std::llround(1e9 * (time - origin_)); };
    trace_.add_start(nanoseconds(fetch));
    trace_.add_wait(nanoseconds(start) - nanoseconds(fetch));
    trace_.add_run(nanoseconds(end) - nanoseconds(start));
    trace_.add_kernel(kernel);
    trace_.add_number(number);
  }

  const Devices& devices_;
  const double origin_;
  v1::Trace trace_;
  std::map<std::tuple<bool, int, int>, uint32_t> rows_;
  std::map<const scheduler::Kernel*, uint32_t> kernels_;
};

}  // namespace

v1::RunReport ToWire(scheduler::RunReport report, const Devices& devices) {
  v1::RunReport out;
  if (const scheduler::FailurePtr& cause = report.failure) {
    v1::Failure& failure = *out.mutable_failure();
    *failure.mutable_error() = wire::ToError(cause->status);
    failure.set_run(cause->run);
    failure.set_task(cause->task);
    failure.set_kernel(cause->kernel);
    failure.set_device(cause->device);
  }
  out.set_tasks(report.tasks);
  out.set_tasks_skipped(report.tasks_skipped);
  for (int device = 0; device < devices.size(); ++device) {
    const scheduler::DeviceUse& use = report.by_device[device];
    if (!scheduler::Has(report.devices, device)) continue;
    if (use.tasks > 0) AddCount(devices[device].name(), use.tasks, *out.add_tasks_by_device());
    v1::DeviceUse& added = *out.add_use();
    added.set_device(devices[device].name());
    added.set_busy_seconds(use.busy_seconds);
    added.set_transfer_seconds(use.transfer_seconds);
  }
  std::map<std::string, int64_t> by_name;  // Kernels of different modules may share one.
  for (const auto& [kernel, count] : report.tasks_by_kernel) by_name[kernel->name] += count;
  for (const auto& [name, count] : by_name) AddCount(name, count, *out.add_tasks_by_kernel());
  out.set_bytes_copied(report.bytes_copied);
  out.set_flops_done(report.flops);
  out.set_seconds(report.seconds);
  out.set_dot(std::move(report.dot));
  for (const std::string& line : report.warnings) out.add_warnings(wire::AsUtf8(line));
  for (const std::string& line : report.explanation) out.add_explanation(wire::AsUtf8(line));
  return out;
}

v1::Trace ToWire(const scheduler::Trace::Spans& spans, const TraceFrame& frame) {
  TraceWriter writer(frame.devices, frame.origin);
  for (const auto& span : spans.tasks) writer.Add(span);
  for (const auto& span : spans.transfers) writer.Add(span);
  v1::Trace trace = writer.Take();
  trace.set_dropped(spans.dropped);
  return trace;
}

}  // namespace hetd::messages
