#include "client/cli/status_report.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"

namespace hetd::cli {
namespace {

constexpr double kMebibyte = 1 << 20;

const char* NameOf(JobClass job_class) {
  return job_class == JobClass::kInteractive  ? "interactive"
         : job_class == JobClass::kBackground ? "background"
                                              : "normal";
}

}  // namespace

JsonObject ToJson(const JobStatus& job) {
  JsonObject json;
  json.SetText("id", job.id);
  json.SetText("state", job.state);
  json.SetText("name", job.name);
  json.SetText("user", job.user);
  json.SetText("class", NameOf(job.job_class));
  json.SetText("cause", job.error.message());
  json.SetText("waits_for", job.waits_for);
  json.SetText("binding_limit", job.binding_limit);
  json.SetInteger("cores", job.cores);
  json.SetList("accelerators", job.accelerators);
  json.SetReal("age_seconds", job.age_seconds);
  json.SetReal("queued_seconds", job.queued_seconds);
  json.SetReal("compiling_seconds", job.compiling_seconds);
  json.SetReal("copying_seconds", job.copying_seconds);
  json.SetReal("computing_seconds", job.computing_seconds);
  json.SetReal("cpu_seconds", job.cpu_seconds);
  json.SetInteger("memory_bytes", job.memory_bytes);
  json.SetInteger("device_bytes", job.device_bytes);
  json.SetInteger("executor_pid", job.executor_pid);
  json.SetInteger("buffer_bytes", job.buffer_bytes);
  json.SetInteger("disk_bytes", job.disk_bytes);
  json.SetInteger("processes", job.processes);
  json.SetInteger("threads", job.threads);
  if (!job.arguments.empty()) json.SetList("arguments", job.arguments);
  if (!job.progress_note.empty()) {
    json.SetReal("progress", job.progress);
    json.SetText("progress_note", job.progress_note);
  }
  return json;
}

void AddTo(JsonObject& json, const NodeStatus& status) {
  std::vector<JsonObject> devices(status.devices.size()), jobs(status.jobs.size());
  for (size_t i = 0; i < devices.size(); ++i) {
    const DeviceStatus& device = status.devices[i];
    devices[i].SetText("name", device.name);
    devices[i].SetText("hold", device.hold);
    devices[i].SetReal("busy_seconds", device.busy_seconds);
    devices[i].SetInteger("bytes_in_use", device.bytes_in_use);
    devices[i].SetInteger("memory_bytes", device.memory_bytes);
  }
  std::ranges::transform(status.jobs, jobs.begin(),
                         [](const JobStatus& job) { return ToJson(job); });
  json.SetList("devices", devices);
  json.SetList("jobs", jobs);
  json.SetInteger("busy_jobs", status.busy_jobs);
  json.SetInteger("busy_users", status.busy_users);
  json.SetInteger("queued_jobs", status.queued_jobs);
  if (!status.store_error.empty()) json.SetText("store_error", status.store_error);
}

std::string DeviceTable(const NodeStatus& status, const NodeStatus* before, double seconds) {
  std::string text = absl::StrFormat("%-12s %8s %21s  %s\n", "DEVICE",
                                     before != nullptr ? "BUSY" : "BUSY s", "MiB IN USE", "STATE");
  for (size_t i = 0; i < status.devices.size(); ++i) {
    const DeviceStatus& device = status.devices[i];
    std::string busy = absl::StrFormat("%.1f", device.busy_seconds);
    if (before != nullptr && i < before->devices.size()) {
      const double part = (device.busy_seconds - before->devices[i].busy_seconds) / seconds;
      busy = absl::StrFormat("%.0f%%", 100 * std::clamp(part, 0.0, 1.0));
    }
    absl::StrAppendFormat(&text, "%-12s %8s %9.0f of %8.0f  %s\n", device.name, busy,
                          device.bytes_in_use / kMebibyte, device.memory_bytes / kMebibyte,
                          device.hold.empty() ? "in service" : device.hold);
  }
  return text;
}

std::string JobTable(const NodeStatus& status, const NodeStatus* before, double seconds) {
  std::string text = absl::StrFormat(
      "%-8s  %-10s %-11s %-9s %5s %7s %8s %7s %8s %5s  %s\n", "ID", "USER", "CLASS", "STATE",
      "CORES", before != nullptr ? "CPU" : "CPU s", "QUEUED s", "MiB", "DISK MiB", "PROCS", "NAME");
  for (const JobStatus& job : status.jobs) {
    std::string cpu = absl::StrFormat("%.1f", job.cpu_seconds);
    if (before != nullptr) {
      const auto earlier = std::ranges::find(before->jobs, job.id, &JobStatus::id);
      const double used =
          job.cpu_seconds - (earlier != before->jobs.end() ? earlier->cpu_seconds : 0);
      cpu = absl::StrFormat("%.0f%%", 100 * used / seconds);
    }
    absl::StrAppendFormat(&text, "%.8s  %-10s %-11s %-9s %5d %7s %8.1f %7.0f %8.0f %5d  %s\n",
                          job.id, Printable(job.user), NameOf(job.job_class), job.state, job.cores,
                          cpu, job.queued_seconds, job.memory_bytes / kMebibyte,
                          job.disk_bytes / kMebibyte, job.processes, Printable(job.name));
  }
  return text;
}

JsonObject ToJson(const NameInfo& name) {
  JsonObject json, notes;
  for (const auto& [key, text] : name.notes) notes.SetText(key, text);
  json.SetText("owner", name.owner);
  json.SetText("name", name.name);
  json.SetInteger("buffers", std::ssize(name.buffers));
  json.SetInteger("bytes", name.bytes);
  json.SetReal("seconds_left", absl::ToDoubleSeconds(name.time_left));
  json.SetList("readers", name.readers);
  json.SetBool("public", name.is_public);
  json.SetObject("notes", notes);
  return json;
}

std::string TimeLeft(const NameInfo& name) {
  return absl::FormatDuration(absl::Ceil(name.time_left, absl::Seconds(1)));
}

std::string NameTable(const std::vector<NameInfo>& names) {
  std::string text = absl::StrFormat("%-10s %-24s %15s %9s %10s  %s\n", "OWNER", "NAME",
                                     "FIRST BUFFER", "MiB", "TIME LEFT", "READERS");
  for (const NameInfo& name : names) {
    const BufferSpec& first = name.buffers.at(0);
    absl::StrAppendFormat(
        &text, "%-10s %-24s %15s %9.1f %10s  %s\n", Printable(name.owner), name.name,
        absl::StrFormat("%d x %d", first.rows, first.cols), name.bytes / kMebibyte, TimeLeft(name),
        name.is_public ? "everyone" : Printable(absl::StrJoin(name.readers, ",")));
  }
  return text;
}

}  // namespace hetd::cli
