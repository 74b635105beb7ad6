// A field over a plane as a figure, with a title, axes and a colour bar.
#pragma once

#include <cmath>
#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/formats/png.h"

namespace hetd::formats {

struct PlotAxis {
  std::string label;
  double low, high;
};

// The field, on a grid of spots that is finer than the figure's pixels. Both axes have one scale,
// unless the plot would then be a mere line.
class Plot {
 public:
  struct Spot {
    float value = NAN;  // NaN where there is no field.
    float light = 1;    // Less darkens the colour, to give a surface its shape.
  };

  // Where an axis of space points in an oblique view, and how much it is shortened.
  struct Arrow {
    std::string label;
    double right, up;
  };

  // With arrows, the figure has those in the place of a frame and rulers.
  Plot(PlotAxis x, PlotAxis y, std::vector<Arrow> arrows = {});

  const PlotAxis& x() const { return x_; }
  const PlotAxis& y() const { return y_; }
  const std::vector<Arrow>& arrows() const { return arrows_; }
  int64_t width() const { return width_; }
  int64_t height() const { return height_; }
  // From the bottom left.
  Spot& at(int64_t i, int64_t j) { return spots_[i + j * width_]; }
  const std::vector<Spot>& spots() const { return spots_; }

 private:
  PlotAxis x_, y_;
  std::vector<Arrow> arrows_;
  int64_t width_, height_;
  std::vector<Spot> spots_;
};

struct ColourScale {
  // The last runs from blue to red, and the others from dark to light.
  enum class Range : uint8_t { kOfValues, kFromZero, kAroundZero };

  std::string label;
  Range range = Range::kOfValues;
  double outliers = 0;  // The share of the spots that may lie beyond an end of the scale.
  double base = 0;  // With kOfValues, spots may hold differences from this, to keep their digits.
  std::vector<double> hidden = {};  // Values that the scale spans, though no spot may show them.
};

// Where there is no field it is white, or grey if `is_on_solid`.
absl::StatusOr<Picture> DrawFigure(const Plot& plot, const std::string& title,
                                   const ColourScale& scale, bool is_on_solid);

}  // namespace hetd::formats
