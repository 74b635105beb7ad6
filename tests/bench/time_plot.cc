#include "tests/bench/time_plot.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"

namespace hetd::bench {
namespace {

constexpr double kPlotWidth = 760, kPlotHeight = 500;
constexpr double kLeft = 90, kRight = 730, kTop = 66, kBottom = 436;  // Of the frame.

// Whole decades, laid between two coordinates.
struct Axis {
  Axis(const std::vector<double>& values, double from, double to)
      : first(static_cast<int>(std::floor(std::log10(std::ranges::min(values))))),
        last(
            std::max(first + 1, static_cast<int>(std::ceil(std::log10(std::ranges::max(values)))))),
        start(from),
        end(to) {}

  double At(double value) const { return AtDecade(std::log10(value)); }
  double AtDecade(double decade) const {
    return start + (end - start) * (decade - first) / (last - first);
  }

  int first;
  int last;
  double start;
  double end;
};

std::string Text(double x, double y, const char* anchor, const std::string& text,
                 const std::string& attributes = "") {
  return absl::StrFormat("<text x='%.1f' y='%.1f' text-anchor='%s' %s>%s</text>\n", x, y, anchor,
                         attributes, absl::StrReplaceAll(text, {{"&", "&amp;"}, {"<", "&lt;"}}));
}

std::string Line(double x1, double y1, double x2, double y2, const char* colour) {
  return absl::StrFormat("<line x1='%.1f' y1='%.1f' x2='%.1f' y2='%.1f' stroke='%s'/>\n", x1, y1,
                         x2, y2, colour);
}

std::string PowerOfTen(int decade) {
  return "10" + absl::StrReplaceAll(absl::StrCat(decade), {{"-", "⁻"},
                                                           {"0", "⁰"},
                                                           {"1", "¹"},
                                                           {"2", "²"},
                                                           {"3", "³"},
                                                           {"4", "⁴"},
                                                           {"5", "⁵"},
                                                           {"6", "⁶"},
                                                           {"7", "⁷"},
                                                           {"8", "⁸"},
                                                           {"9", "⁹"}});
}

std::string TimeOfDecade(int decade) {
  constexpr const char* kUnits[] = {"s", "ms", "µs", "ns"};
  const int thousands = std::clamp((2 - decade) / 3, 0, 3);
  return absl::StrFormat("%g %s", std::pow(10, decade + 3 * thousands), kUnits[thousands]);
}

std::string Grid(const Axis& sizes, const Axis& times) {
  std::string svg;
  for (int decade = sizes.first; decade <= sizes.last; ++decade) {
    const double x = sizes.AtDecade(decade);
    svg += Line(x, kTop, x, kBottom, "#ddd") + Text(x, kBottom + 22, "middle", PowerOfTen(decade));
  }
  for (int decade = times.first; decade <= times.last; ++decade) {
    const double y = times.AtDecade(decade);
    svg += Line(kLeft, y, kRight, y, "#ddd") + Text(kLeft - 8, y + 5, "end", TimeOfDecade(decade));
  }
  return svg + Line(kLeft, kTop, kLeft, kBottom, "#444") +
         Line(kLeft, kBottom, kRight, kBottom, "#444");
}

struct Position {
  double x;
  double y;
};

// A dashed curve has hollow marks, so that the picture also reads in grey.
std::string Stroke(const Curve& curve, const std::vector<Position>& positions) {
  std::string points, marks;
  for (const auto [x, y] : positions) {
    absl::StrAppendFormat(&points, "%.1f,%.1f ", x, y);
    absl::StrAppendFormat(&marks, "<circle cx='%.1f' cy='%.1f' r='3' fill='%s'/>\n", x, y,
                          curve.is_dashed ? "white" : curve.colour);
  }
  return absl::StrFormat(
      "<g stroke='%s' stroke-width='1.8'>\n<polyline points='%s' fill='none'%s/>\n%s</g>\n",
      curve.colour, points, curve.is_dashed ? " stroke-dasharray='6,4'" : "", marks);
}

}  // namespace

std::string TimePlot::ToSvg() const {
  std::vector<double> all_sizes, all_times;
  for (const Curve& curve : curves) {
    for (const auto [size, seconds] : curve.points) {
      all_sizes.push_back(size);
      all_times.push_back(seconds);
    }
  }
  const Axis sizes(all_sizes, kLeft, kRight), times(all_times, kBottom, kTop);

  std::string svg = absl::StrFormat(
      "<svg xmlns='http://www.w3.org/2000/svg' width='%1$g' height='%2$g' viewBox='0 0 %1$g %2$g' "
      "font-family='sans-serif' font-size='14'>\n<rect width='%1$g' height='%2$g' fill='white'/>\n",
      kPlotWidth, kPlotHeight);
  const double middle = (kLeft + kRight) / 2;
  svg += Text(middle, 28, "middle", title, "font-size='18'");
  svg += Text(middle, 50, "middle", subtitle, "fill='#555'");
  svg += Text(middle, kBottom + 48, "middle", size_label);
  svg += Text(-(kTop + kBottom) / 2, 22, "middle", time_label, "transform='rotate(-90)'");
  svg += Grid(sizes, times);

  double legend_y = kTop;  // Times grow with size, so the upper left corner is free.
  for (const Curve& curve : curves) {
    std::vector<Position> positions;
    positions.reserve(curve.points.size());
    for (const auto [size, seconds] : curve.points)
      positions.push_back({sizes.At(size), times.At(seconds)});
    legend_y += 20;
    svg += Stroke(curve, positions);
    svg += Stroke(curve, {{kLeft + 16, legend_y}, {kLeft + 52, legend_y}});
    svg += Text(kLeft + 62, legend_y + 5, "start", curve.name);
  }
  return svg + "</svg>\n";
}

}  // namespace hetd::bench
