#include "client/cli/commands/job_ids.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "base/status_context.h"
#include "base/text.h"

namespace hetd::cli {

Option IdOption(std::string& id) {
  const Setter set = [&id](const std::string& text) {
    id = text;
    return text.empty() ? Expected("a job's id", text) : absl::OkStatus();
  };
  return {"ID", "", "A job's id, or the start of it", set, Option::Count::kRequired};
}

Option IdsOption(std::vector<std::string>& ids) {
  const Setter add = [&ids](const std::string& text) {
    return IdOption(ids.emplace_back()).set(text);
  };
  return {"ID", "", "Jobs' ids, or the starts of them", add, Option::Count::kRepeated};
}

absl::StatusOr<Report> ForEachId(const std::vector<std::string>& ids,
                                 absl::FunctionRef<absl::StatusOr<Report>(size_t index)> act) {
  if (ids.empty()) return absl::InvalidArgumentError("ID is required");
  if (ids.size() == 1) return act(0);
  Report all;
  std::vector<JsonObject> each;
  each.reserve(ids.size());
  int failures = 0;
  for (size_t i = 0; i < ids.size(); ++i) {
    absl::StatusOr<Report> acted = act(i);
    const bool is_reported = acted.ok();
    Report one = is_reported ? *std::move(acted) : Report{.failure = acted.status()};
    if (!is_reported) one.json.SetText("id", ids[i]);
    absl::StrAppend(&all.text, i == 0 ? "" : "\n", "== ", Printable(ids[i]), "\n", one.text);
    all.warnings.insert(all.warnings.end(), one.warnings.begin(), one.warnings.end());
    if (!one.failure.ok()) {
      ++failures;
      all.AddLine("error", one.failure.message());
      all.failure.Update(WithContext("job " + ids[i], one.failure));
      SetError(one.failure, one.json);
    }
    each.push_back(std::move(one.json));
  }
  all.json.SetList("jobs", each);
  all.failure =
      WithContext(absl::StrCat(failures, " of ", ids.size(), " failed, first"), all.failure);
  return all;
}

}  // namespace hetd::cli
