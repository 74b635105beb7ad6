#include "client/formats/matrix_market_line.h"

#include <optional>

#include "base/status_macros.h"

namespace hetd::formats {
namespace {

bool IsSpace(char c) { return c == ' ' || (c >= '\t' && c <= '\r'); }

// Digits, signs and letters all come after '%', so most characters cost one comparison.
bool EndsWord(char c) { return c <= '%' && (c == '%' || IsSpace(c)); }

}  // namespace

void MatrixMarketLine::Split(absl::string_view line) {
  count = 0;
  const char* at = line.data();
  const char* const end = at + line.size();
  while (true) {
    while (at != end && IsSpace(*at)) ++at;
    if (at == end || *at == '%') return;
    const char* const word = at;
    while (at != end && !EndsWord(*at)) ++at;
    if (count < words.size()) words[count] = absl::string_view(word, at - word);
    ++count;
    text = absl::string_view(words[0].data(), at - words[0].data());
  }
}

absl::Status MatrixMarketLine::ReadFrom(InputFile& file) {
  count = 0;
  while (count == 0) {
    HETD_ASSIGN_OR_RETURN(const std::optional<absl::string_view> line, file.ReadLine());
    if (!line) break;
    Split(*line);
  }
  return absl::OkStatus();
}

}  // namespace hetd::formats
