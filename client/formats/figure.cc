#include "client/formats/figure.h"

#include <algorithm>
#include <array>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/types/span.h"
#include "base/status_macros.h"
#include "client/formats/lettering.h"

namespace hetd::formats {
namespace {

using Colour = std::array<double, 3>;

constexpr Colour kWhite = {255, 255, 255}, kInk = {32, 32, 32}, kSolid = {110, 110, 110};
constexpr Colour kRising[] = {{12, 14, 52}, {28, 84, 148}, {40, 168, 160}, {252, 240, 140}};
constexpr Colour kDiverging[] = {
    {16, 48, 124}, {96, 160, 216}, {252, 252, 252}, {236, 136, 96}, {140, 16, 32}};

// In pixels.
constexpr int kMaxWidth = 1200, kMaxHeight = 800, kMinSide = 24;
constexpr int kMinBarWidth = 560, kBarHeight = 20;
constexpr int kLeft = 104, kRight = 48, kTop = 56, kAxisRoom = 76, kBarRoom = 72;
constexpr int kTick = 6, kArrow = 44, kSmallText = 16, kText = 18, kLargeText = 20;
constexpr int kSpotsInPixel = 2;  // Along each axis.

Colour Mixed(const Colour& from, const Colour& to, double part) {
  return {std::lerp(from[0], to[0], part), std::lerp(from[1], to[1], part),
          std::lerp(from[2], to[2], part)};
}

struct Colouring {
  Colour operator()(double value) const {
    const double place = std::clamp((value - low) / (high - low), 0.0, 1.0) *
                         static_cast<double>(colours.size() - 1);
    const size_t first = std::min(static_cast<size_t>(place), colours.size() - 2);
    return Mixed(colours[first], colours[first + 1], place - static_cast<double>(first));
  }

  absl::Span<const Colour> colours;
  double low = 0, high = 1;
  bool is_exceeded = false;
};

Colouring ColouringOf(const Plot& plot, const ColourScale& scale) {
  using enum ColourScale::Range;
  std::vector<float> values;
  const auto add = [&](float value) {
    if (std::isfinite(value))
      values.push_back(scale.range == kAroundZero ? std::abs(value) : value);
  };
  for (const Plot::Spot& spot : plot.spots()) add(spot.value);
  for (const double value : scale.hidden) add(static_cast<float>(value));
  if (values.empty()) values.push_back(0);
  const auto outliers = static_cast<int64_t>(scale.outliers * static_cast<double>(values.size()));
  const auto ranked = [&](int64_t rank) {
    std::ranges::nth_element(values, values.begin() + rank);
    return double{values[rank]};
  };
  Colouring colouring{scale.range == kAroundZero ? absl::MakeConstSpan(kDiverging)
                                                 : absl::MakeConstSpan(kRising)};
  colouring.low = scale.range == kOfValues ? ranked(outliers) : 0;
  colouring.high = ranked(std::ssize(values) - 1 - outliers);
  if (!(colouring.high > colouring.low))
    colouring.high = colouring.low + std::max(std::abs(colouring.low), 1.0);
  if (scale.range == kAroundZero) colouring.low = -colouring.high;
  colouring.is_exceeded =
      std::ranges::max(values) > colouring.high + 0.05 * (colouring.high - colouring.low);
  return colouring;
}

// Calls visit(its part of the way, its text) on round numbers that lie at least `room` pixels
// apart.
void ForEachTick(double low, double high, int pixels, int room, const auto& visit) {
  const double least = (high - low) * room / pixels,
               power = std::pow(10, std::floor(std::log10(least)));
  const double step = power * (least <= power       ? 1
                               : least <= 2 * power ? 2
                               : least <= 5 * power ? 5
                                                    : 10);
  const int64_t first = std::llround(std::ceil(low / step - 1e-9));
  for (int64_t i = first; static_cast<double>(i) * step <= high + 1e-9 * step && i < first + pixels;
       ++i) {
    const double value = static_cast<double>(i) * step;
    visit((value - low) / (high - low), absl::StrFormat("%.12g", value));
  }
}

class Canvas {
 public:
  enum class Anchor : uint8_t { kStart, kMiddle, kEnd };

  Canvas(int width, int height, Lettering lettering)
      : picture_{width, height, std::vector<uint8_t>(3 * int64_t{width} * height, 255)},
        lettering_(std::move(lettering)) {}

  Picture Take() && { return std::move(picture_); }

  void Paint(int x, int y, const Colour& colour, double cover = 1) {
    if (x < 0 || y < 0 || x >= picture_.width || y >= picture_.height) return;
    uint8_t* const pixel = &picture_.samples[3 * (x + y * picture_.width)];
    for (int i = 0; i < 3; ++i)
      pixel[i] = static_cast<uint8_t>(std::lround(std::lerp(pixel[i], colour[i], cover)));
  }
  void Fill(int x, int y, int width, int height, const Colour& colour = kInk) {
    for (int i = 0; i < width * height; ++i) Paint(x + i % width, y + i / width, colour);
  }
  // Round the outside.
  void Frame(int x, int y, int width, int height) {
    for (const int at : {y - 1, y + height}) Fill(x - 1, at, width + 2, 1);
    for (const int at : {x - 1, x + width}) Fill(at, y, 1, height);
  }
  void Write(int x, int y, absl::string_view text, int size, Anchor anchor,
             bool is_upright = true) {
    const Lettering::Line line = lettering_.Set(text, size);
    const int shift = line.width * static_cast<int>(anchor) / 2;
    for (const auto& [along, above, cover] : line.dots) {
      Paint(is_upright ? x + along - shift : x - above, is_upright ? y + above : y + along - shift,
            kInk, cover / 255.0);
    }
  }
  // Below the line at `y`.
  void RuleBelow(int x, int y, int width, const PlotAxis& axis) {
    ForEachTick(axis.low, axis.high, width, 80, [&](double part, const std::string& text) {
      const int at = x + static_cast<int>(std::lround(part * (width - 1)));
      Fill(at, y - kTick, 1, kTick);
      Write(at, y - kTick - kSmallText - 2, text, kSmallText, Anchor::kMiddle);
    });
    Write(x + width / 2, y - kTick - kSmallText - kText - 12, axis.label, kText, Anchor::kMiddle);
  }
  // To the left of the line at `x`.
  void RuleBeside(int x, int y, int height, const PlotAxis& axis) {
    ForEachTick(axis.low, axis.high, height, 44, [&](double part, const std::string& text) {
      const int at = y + static_cast<int>(std::lround(part * (height - 1)));
      Fill(x - kTick, at, kTick, 1);
      Write(x - kTick - 4, at - kSmallText / 3, text, kSmallText, Anchor::kEnd);
    });
    Write(x - kLeft + kText + 12, y + height / 2, axis.label, kText, Anchor::kMiddle,
          /*is_upright=*/false);
  }
  void Point(int x, int y, const Plot::Arrow& arrow) {
    const auto along = [](double direction, double length) {
      return static_cast<int>(std::lround(direction * length));
    };
    for (int i = 0; i <= kArrow; ++i) Fill(x + along(arrow.right, i), y + along(arrow.up, i), 2, 2);
    const double reach = kArrow + 0.7 * kText / std::hypot(arrow.right, arrow.up);
    Write(x + along(arrow.right, reach), y + along(arrow.up, reach) - kText / 4, arrow.label, kText,
          Anchor::kMiddle);
  }

 private:
  Picture picture_;
  const Lettering lettering_;
};

}  // namespace

Plot::Plot(PlotAxis x, PlotAxis y, std::vector<Arrow> arrows)
    : x_(std::move(x)), y_(std::move(y)), arrows_(std::move(arrows)) {
  const double scale = std::min(kMaxWidth / (x_.high - x_.low), kMaxHeight / (y_.high - y_.low));
  const auto spots = [&](const PlotAxis& axis) {
    return kSpotsInPixel *
           std::max<int64_t>(std::llround(scale * (axis.high - axis.low)), kMinSide);
  };
  width_ = spots(x_);
  height_ = spots(y_);
  spots_.resize(width_ * height_);
}

absl::StatusOr<Picture> DrawFigure(const Plot& plot, const std::string& title,
                                   const ColourScale& scale, bool is_on_solid) {
  using enum Canvas::Anchor;
  const auto width = static_cast<int>(plot.width() / kSpotsInPixel),
             height = static_cast<int>(plot.height() / kSpotsInPixel);
  const int inner = std::max(width, kMinBarWidth), left = kLeft + (inner - width) / 2;
  const int bottom = kBarRoom + kBarHeight + kAxisRoom;
  HETD_ASSIGN_OR_RETURN(Lettering lettering, Lettering::Create());
  Canvas canvas(kLeft + inner + kRight, bottom + height + kTop, std::move(lettering));

  const Colouring colouring = ColouringOf(plot, scale);
  for (int pixel = 0; pixel < width * height; ++pixel) {
    const int x = pixel % width, y = pixel / width;
    for (int i = 0; i < kSpotsInPixel * kSpotsInPixel; ++i) {
      const auto [value, light] =
          plot.spots()[kSpotsInPixel * x + i % kSpotsInPixel +
                       (kSpotsInPixel * y + i / kSpotsInPixel) * plot.width()];
      const Colour colour = std::isfinite(value) ? Mixed({}, colouring(value), light)
                            : is_on_solid        ? kSolid
                                                 : kWhite;
      canvas.Paint(left + x, bottom + y, colour, 1.0 / (i + 1));
    }
  }
  canvas.Write(kLeft + inner / 2, bottom + height + kLargeText, title, kLargeText, kMiddle);
  for (const Plot::Arrow& arrow : plot.arrows()) canvas.Point(kLeft / 3, bottom - kArrow, arrow);
  if (plot.arrows().empty()) {
    canvas.Frame(left, bottom, width, height);
    canvas.RuleBelow(left, bottom, width, plot.x());
    canvas.RuleBeside(left, bottom, height, plot.y());
  }

  const int bar_width = std::max(inner * 2 / 3, kMinBarWidth),
            bar = kLeft + (inner - bar_width) / 2;
  for (int x = 0; x < bar_width; ++x)
    canvas.Fill(bar + x, kBarRoom, 1, kBarHeight,
                colouring(std::lerp(colouring.low, colouring.high, x / (bar_width - 1.0))));
  canvas.Frame(bar, kBarRoom, bar_width, kBarHeight);
  // A point shows that some values lie beyond the scale's end.
  for (int x = 0; x < kBarHeight / 2 && colouring.is_exceeded; ++x) {
    canvas.Fill(bar + bar_width + 1 + x, kBarRoom + x, 1, kBarHeight - 2 * x,
                colouring(colouring.high));
    if (colouring.low == -colouring.high)
      canvas.Fill(bar - 2 - x, kBarRoom + x, 1, kBarHeight - 2 * x, colouring(colouring.low));
  }
  canvas.RuleBelow(bar, kBarRoom, bar_width,
                   {scale.label, scale.base + colouring.low, scale.base + colouring.high});
  return std::move(canvas).Take();
}

}  // namespace hetd::formats
