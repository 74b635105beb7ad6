#include "base/byte_count.h"

#include "absl/strings/str_format.h"

namespace hetd {

std::string ByteCount(double bytes) {
  double scaled = bytes;
  const char* unit = nullptr;
  for (const char* larger : {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"}) {
    if (scaled < 1024) break;
    scaled /= 1024;
    unit = larger;
  }
  if (unit == nullptr) return absl::StrFormat("%.0f bytes", bytes);
  return absl::StrFormat("%.0f bytes (%.2f %s)", bytes, scaled, unit);
}

}  // namespace hetd
