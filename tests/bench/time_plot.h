// A picture of time against size, with both axes logarithmic.
#pragma once

#include <string>
#include <vector>

namespace hetd::bench {

struct Curve {
  struct Point {
    double size = 0;
    double seconds = 0;
  };

  std::string name;
  std::string colour;  // As SVG writes it.
  bool is_dashed = false;
  std::vector<Point> points{};
};

struct TimePlot {
  // There must be a point, and all must be positive.
  std::string ToSvg() const;

  std::string title;
  std::string subtitle;
  std::string size_label;
  std::string time_label;
  std::vector<Curve> curves{};
};

}  // namespace hetd::bench
