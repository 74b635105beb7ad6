#include "scheduler/graph/admission.h"

namespace hetd::scheduler {

bool Admission::Join(RunId run, const Footprint& footprint) {
  int ahead = 0;
  const auto follow = [&](RunId earlier) {
    line_.at(earlier).behind.push_back(run);
    ++ahead;
  };
  for (const auto& [buffer, use] : footprint.uses()) {
    Claims& claims = claims_[buffer];
    if (claims.writer) follow(*claims.writer);
    if (use.written.empty()) {
      claims.readers.insert(run);
    } else {
      for (const RunId reader : claims.readers) follow(reader);
      claims = {.writer = run};
    }
  }
  line_[run].ahead = ahead;
  return ahead == 0;
}

std::vector<RunId> Admission::Leave(RunId run, const Footprint& footprint) {
  for (const auto& [buffer, use] : footprint.uses()) {
    const auto entry = claims_.find(buffer);
    Claims& claims = entry->second;
    if (claims.writer == run) claims.writer.reset();
    claims.readers.erase(run);
    if (!claims.writer && claims.readers.empty()) claims_.erase(entry);
  }
  std::vector<RunId> admitted;
  const auto place = line_.extract(run);
  for (const RunId later : place.mapped().behind) {
    if (--line_.at(later).ahead == 0) admitted.push_back(later);
  }
  return admitted;
}

}  // namespace hetd::scheduler
