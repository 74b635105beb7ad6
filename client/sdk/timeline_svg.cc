// A timeline as a picture.
#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "client/sdk/journal_state.h"
#include "proto/wire.h"

namespace hetd::internal {
namespace {

// In pixels.
constexpr int kLeft = 130;
constexpr int kWidth = 1200;
constexpr int kRight = 30;
constexpr int kTop = 56;
constexpr int kRow = 16;
constexpr int kLegendColumns = 6;
// A span that reaches no further than this past those before it is left out, which bounds the file.
constexpr double kFinest = 0.25;

constexpr const char* kWaitColour = "#d9d9d9";
constexpr const char* kCopyColour = "#555555";

// The first are Okabe and Ito's, which readers with any colour vision can tell apart.
std::string ColourOf(size_t kernel) {
  constexpr const char* kColours[] = {"#0072b2", "#e69f00", "#009e73", "#d55e00",
                                      "#56b4e9", "#cc79a7", "#f0e442"};
  return kernel < std::size(kColours) ? kColours[kernel]
                                      : absl::StrFormat("hsl(%d,45%%,45%%)", kernel * 137 % 360);
}

// XML has no way to write control characters.
std::string Escaped(const std::string& text) {
  std::string printable = wire::AsUtf8(text);
  std::ranges::replace_if(printable, absl::ascii_iscntrl, ' ');
  return absl::StrReplaceAll(printable, {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

class Picture {
 public:
  explicit Picture(const Timeline& timeline)
      : timeline_(timeline), scale_(kWidth / std::max(timeline.seconds, 1e-9)) {}

  std::string Draw(const std::string& title) {
    const int bottom = kTop + kRow * static_cast<int>(timeline_.rows.size());
    const int legend_rows = static_cast<int>(timeline_.kernels.size() + 1) / kLegendColumns + 1;
    absl::StrAppendFormat(&svg_,
                          R"(<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 %d %d" )"
                          R"(font-family="sans-serif" font-size="11">)"
                          "\n<title>%s</title>\n"
                          R"(<rect width="100%%" height="100%%" fill="white"/>)",
                          kLeft + kWidth + kRight, bottom + kRow * (legend_rows + 2),
                          Escaped(title));
    Text(kLeft, 22, title, R"(font-size="15")");
    Axis(bottom);
    for (int i = 0; i < std::ssize(timeline_.rows); ++i) Row(timeline_.rows[i], kTop + i * kRow);
    Legend(bottom + kRow);
    return std::move(svg_) + "\n</svg>\n";
  }

 private:
  void Text(double x, int y, const std::string& text, const char* style) {
    absl::StrAppendFormat(&svg_, "\n<text x=\"%.1f\" y=\"%d\" %s>%s</text>", x, y, style,
                          Escaped(text));
  }

  void Box(double x, int y, double width, const std::string& colour) {
    absl::StrAppendFormat(&svg_,
                          "\n<rect x=\"%.2f\" y=\"%d\" width=\"%.2f\" height=\"%d\" fill=\"%s\"/>",
                          x, y + 1, width, kRow - 2, colour);
  }

  // Ticks at 1, 2 or 5 times a power of ten.
  void Axis(int bottom) {
    const double rough = kWidth / scale_ / 10;
    const double power = std::pow(10, std::floor(std::log10(rough)));
    const double step = power * (rough > 5 * power ? 10 : rough > 2 * power ? 5 : 2);
    const auto [unit, name] = step >= 0.1    ? std::pair(1.0, "s")
                              : step >= 1e-4 ? std::pair(1e-3, "ms")
                                             : std::pair(1e-6, "µs");
    for (int tick = 0; tick * step * scale_ <= kWidth; ++tick) {
      const double x = kLeft + tick * step * scale_;
      absl::StrAppendFormat(&svg_, "\n<path d=\"M%.1f %dV%d\" stroke=\"#e5e5e5\"/>", x, kTop - 4,
                            bottom);
      Text(x, kTop - 8, absl::StrFormat("%g %s", tick * step / unit, name),
           R"(text-anchor="middle")");
    }
  }

  void Row(const Timeline::Row& row, int y) {
    Text(kLeft - 6, y + kRow - 4, row.name, R"(text-anchor="end")");
    double drawn = -1;
    for (const Timeline::Span& span : row.spans) {
      const double launch = (span.start + span.wait) * scale_, width = span.run * scale_;
      if (span.wait * scale_ >= kFinest)
        Box(kLeft + span.start * scale_, y, span.wait * scale_, kWaitColour);
      if (launch + width < drawn + kFinest) continue;
      // A hairline parts neighbours that are wide enough to spare one.
      Box(kLeft + launch, y, width > 3 ? width - 0.5 : std::max(width, kFinest),
          row.is_link ? kCopyColour : ColourOf(span.kernel));
      drawn = launch + width;
    }
  }

  void Legend(int top) {
    int place = 0;
    const auto entry = [&](const std::string& name, const std::string& colour) {
      const int x = kLeft + place % kLegendColumns * (kWidth / kLegendColumns);
      const int y = top + place++ / kLegendColumns * kRow;
      Box(x, y, kRow, colour);
      Text(x + kRow + 4, y + kRow - 4, name, "");
    };
    for (size_t i = 0; i < timeline_.kernels.size(); ++i) entry(timeline_.kernels[i], ColourOf(i));
    entry("waiting for tiles", kWaitColour);
    entry("copy", kCopyColour);
  }

  const Timeline& timeline_;
  const double scale_;  // Pixels for a second.
  std::string svg_;
};

}  // namespace

std::string SvgOf(const Timeline& timeline, const std::string& title) {
  return Picture(timeline).Draw(title);
}

}  // namespace hetd::internal
