#include "base/fem/element.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"

namespace hetd::fem {
namespace {

// Corners are named by digits.
struct Outline {
  const char* name;
  const char* plural;
  int dimension;
  const char* places;   // Of the corners. A minus stands for −1.
  const char* middles;  // The corners round each further node of the second order.
  const char* faces;
};

// By Figure.
constexpr Outline kOutlines[] = {
    {"point", "points", 0, "000", "", ""},
    {"line", "lines", 1, "000 100", "01", ""},
    {"triangle", "triangles", 2, "000 100 010", "01 12 20", "01 12 20"},
    {"quadrangle", "quadrangles", 2, "000 100 110 010", "01 12 23 30 0123", "01 12 23 30"},
    {"tetrahedron", "tetrahedra", 3, "000 100 010 001", "01 12 20 30 32 31", "021 013 032 123"},
    {"prism", "prisms", 3, "000 100 010 001 101 011", "01 02 03 12 14 25 34 35 45 0143 0352 1254",
     "021 345 0143 1254 2035"},
    {"hexahedron", "hexahedra", 3, "000 100 110 010 001 101 111 011",
     "01 03 04 12 15 23 26 37 45 47 56 67 0321 0154 0473 1265 2376 4567 01234567",
     "0321 4567 0154 1265 2376 3047"},
    {"pyramid", "pyramids", 3, "--0 1-0 110 -10 001", "01 03 04 12 14 23 24 34 0321",
     "0321 014 124 234 304"}};

using enum Figure;

// Each one's figure and number of nodes, by Gmsh's type.
constexpr std::pair<Figure, int> kGmshTypes[] = {
    {kLine, 2},         {kTriangle, 3},    {kQuadrangle, 4}, {kTetrahedron, 4}, {kHexahedron, 8},
    {kPrism, 6},        {kPyramid, 5},     {kLine, 3},       {kTriangle, 6},    {kQuadrangle, 9},
    {kTetrahedron, 10}, {kHexahedron, 27}, {kPrism, 18},     {kPyramid, 14},    {kPoint, 1},
    {kQuadrangle, 8},   {kHexahedron, 20}, {kPrism, 15},     {kPyramid, 13}};

const Outline& OutlineOf(const Element& element) {
  return kOutlines[static_cast<int>(element.figure)];
}

std::vector<absl::string_view> Words(absl::string_view text) {
  return absl::StrSplit(text, ' ', absl::SkipEmpty());
}

// Replaces B by A⁻¹ B, by Gauss and Jordan's method. Each row is that of A and then that of B.
void Eliminate(std::vector<std::vector<double>>& rows) {
  for (auto pivot = rows.begin(); pivot != rows.end(); ++pivot) {
    const int64_t k = pivot - rows.begin();
    const auto size = [k](const std::vector<double>& row) { return std::abs(row[k]); };
    std::iter_swap(pivot, std::ranges::max_element(pivot, rows.end(), {}, size));
    for (const double divisor = (*pivot)[k]; double& value : *pivot) value /= divisor;
    for (std::vector<double>& row : rows) {
      const double factor = &row == &*pivot ? 0 : row[k];
      for (size_t j = 0; j < row.size() && factor != 0; ++j) row[j] -= factor * (*pivot)[j];
    }
  }
  for (std::vector<double>& row : rows) row.erase(row.begin(), row.begin() + std::ssize(rows));
}

// A term's value and derivatives. At a pyramid's apex they are the limits along its axis.
std::array<double, 4> TermAt(const std::array<int, 4>& powers, const Point& at) {
  std::array<double, 4> values, slopes;
  for (int a = 0; a < 3; ++a) {
    values[a] = powers[a] == 0 ? 1 : powers[a] == 1 ? at[a] : at[a] * at[a];
    slopes[a] = powers[a] == 2 ? 2 * at[a] : powers[a];
  }
  const double inverse = powers[3] == 0 || at[2] == 1 ? 0 : 1 / (1 - at[2]);
  values[3] = powers[3] == 0 ? 1 : powers[3] == -1 ? inverse : inverse * inverse;
  slopes[3] = -powers[3] * values[3] * inverse;
  const double across = values[0] * values[1], along = values[2] * values[3];
  return {across * along, slopes[0] * values[1] * along, values[0] * slopes[1] * along,
          across * (slopes[2] * values[3] + values[2] * slopes[3])};
}

// Whether xⁱ yʲ zᵏ is in the element's space. A pyramid's is Bergot, Cohen and Duruflé's, in which
// that term is divided by (1 − z) to the power of min(i, j).
bool HasTerm(const Element& element, int i, int j, int k) {
  const int order = element.order;
  if ((element.dimension < 3 && k > 0) || (element.dimension < 2 && j > 0)) return false;
  const int degree = element.figure == kTriangle || element.figure == kTetrahedron ? i + j + k
                     : element.figure == kPrism                                    ? i + j
                     : element.figure == kPyramid ? std::max(i, j) + k
                                                  : 0;
  if (degree > order) return false;
  if (element.nodes == element.quadratic->nodes || order == 1) return true;
  // Without nodes amid quadrangles, a term may be quadratic along only one direction.
  return (element.figure == kPrism ? (i + j) / 2 : i / 2 + j / 2) + k / 2 <= 1;
}

}  // namespace

class ElementBuilder {
 public:
  static std::vector<Element> BuildAll() {
    std::vector<Element> all(std::size(kGmshTypes));
    for (int type = 1; Element & element : all) Describe(type++, element);
    for (Element& element : all) {
      element.linear = element.quadratic = &element;
      for (const Element& other : all) {
        if (other.figure != element.figure) continue;
        if (other.nodes < element.linear->nodes) element.linear = &other;
        if (other.nodes > element.quadratic->nodes) element.quadratic = &other;
      }
      AddShapeFunctions(element);
      AddSides(all, element);
    }
    for (Element& element : all) AddSamples(element);
    return all;
  }

 private:
  static void Describe(int gmsh_type, Element& element) {
    element.gmsh_type = gmsh_type;
    std::tie(element.figure, element.nodes) = kGmshTypes[gmsh_type - 1];
    const Outline& outline = OutlineOf(element);
    element.dimension = outline.dimension;
    element.corners = static_cast<int>(Words(outline.places).size());
    element.order = element.nodes > element.corners ? 2 : 1;
    const std::string prefix = element.order == 1 ? "" : absl::StrCat(element.nodes, "-node ");
    element.name = prefix + outline.name;
    element.plural = prefix + outline.plural;
    for (int i = 0; i < element.corners; ++i) element.parents.push_back(1U << i);
    for (const uint8_t middle : CornerSets(outline.middles)) element.parents.push_back(middle);
    element.parents.resize(element.nodes);
    if (element.figure == kQuadrangle) element.quadrangle_nodes = element.nodes;
  }

  static Point PlaceAmid(const Element& element, unsigned corners) {
    Point place = {};
    for (int corner = 0; const absl::string_view digits : Words(OutlineOf(element).places)) {
      if ((corners >> corner++ & 1) == 0) continue;
      for (int a = 0; a < 3; ++a) place[a] += digits[a] == '-' ? -1 : digits[a] - '0';
    }
    for (double& part : place) part /= std::popcount(corners);
    return place;
  }

  // Each is 1 at its own node and 0 at the others.
  static void AddShapeFunctions(Element& element) {
    const int count = element.nodes, base = element.dimension == 0 ? 1 : element.order + 1;
    for (int digits = 0; digits < base * base * base; ++digits) {
      const int i = digits % base, j = digits / base % base, k = digits / base / base;
      if (HasTerm(element, i, j, k))
        element.terms_.push_back({i, j, k, element.figure == kPyramid ? -std::min(i, j) : 0});
    }
    std::vector<Point>& places = element.places;
    for (const uint8_t parents : element.parents) places.push_back(PlaceAmid(element, parents));
    std::vector rows(count, std::vector<double>(2L * count));
    for (int term = 0; term < count; ++term) {
      for (int i = 0; i < count; ++i) rows[term][i] = TermAt(element.terms_[term], places[i])[0];
      rows[term][count + term] = 1;
    }
    Eliminate(rows);
    // They are all multiples of a quarter, which takes the elimination's rounding away.
    for (const std::vector<double>& row : rows) {
      for (const double factor : row) element.factors_.push_back(std::round(4 * factor) / 4);
    }
    for (const auto& [x, y, z] : places) {
      const Point image = element.dimension == 1 ? Point{1 - x} : Point{y, x, z};
      element.mirror.push_back(static_cast<int>(std::ranges::find(places, image) - places.begin()));
    }
    element.centre = PlaceAmid(element, (1U << element.corners) - 1);
    element.at_centre = element.ShapesAt(element.centre);
  }

  static void AddSides(const std::vector<Element>& all, Element& element) {
    for (const absl::string_view digits : Words(OutlineOf(element).faces)) {
      Face face = {-1, -1, -1, -1};
      for (size_t i = 0; i < digits.size(); ++i) face[i] = digits[i] - '0';
      element.faces.push_back(face);
      // It is the largest element whose nodes the cell all has.
      Element::Side side = {};
      for (const Element& other : all) {
        if (other.dimension != element.dimension - 1 || other.corners != std::ssize(digits))
          continue;
        std::vector<int> nodes;
        for (const uint8_t parents : other.parents) {
          unsigned in_cell = 0;
          for (int i = 0; i < other.corners; ++i) in_cell |= (parents >> i & 1U) << face[i];
          nodes.push_back(element.NodeAmid(in_cell));
        }
        if (std::ranges::min(nodes) >= 0 && nodes.size() > side.nodes.size())
          side = {&other, std::move(nodes)};
      }
      if (digits.size() == 4) element.quadrangle_nodes = static_cast<int>(side.nodes.size());
      element.sides.push_back(std::move(side));
    }
  }

  static void AddSamples(Element& element) {
    const int corners = element.corners;
    element.extrapolation.assign(corners, std::vector<double>(corners));
    for (const auto& [at, weight] : QuadratureOn(element.figure, element.order)) {
      element.samples.push_back({weight, element.ShapesAt(at)});
      const Shapes linear = element.linear->ShapesAt(at);
      for (int i = 0; i < corners; ++i) {
        std::vector<double>& row = element.extrapolation[i];
        for (int j = 0; j < corners; ++j) row[j] += weight * linear[i][0] * linear[j][0];
        row.push_back(weight * linear[i][0]);
      }
    }
    Eliminate(element.extrapolation);
  }
};

std::vector<uint8_t> CornerSets(absl::string_view lists) {
  std::vector<uint8_t> sets;
  for (const absl::string_view digits : Words(lists)) {
    sets.push_back(0);
    for (const char digit : digits) sets.back() |= 1U << (digit - '0');
  }
  return sets;
}

absl::Span<const Element> Element::All() {
  static const auto& all = *new std::vector(ElementBuilder::BuildAll());
  return all;
}

const Element* Element::Find(int64_t dimension, int64_t nodes) {
  for (const Element& element : All()) {
    if (element.dimension == dimension && element.nodes == nodes) return &element;
  }
  return nullptr;
}

const Element* Element::OfCellType(int64_t type) {
  return type < 200 ? Find(3 - type / 100, type % 100) : nullptr;
}

const Element* Element::FaceWith(int64_t face_nodes) const {
  const Element* const face = Find(dimension - 1, face_nodes);
  return face != nullptr && ConformsTo(*face) ? face : nullptr;
}

bool Element::ConformsTo(const Element& other) const {
  return order == other.order &&
         (std::max(dimension, other.dimension) < 3 || quadrangle_nodes == other.quadrangle_nodes ||
          quadrangle_nodes * other.quadrangle_nodes == 0);
}

int Element::NodeAmid(uint8_t corner_set) const {
  const auto found = std::ranges::find(parents, corner_set);
  return found == parents.end() ? -1 : static_cast<int>(found - parents.begin());
}

Shapes Element::ShapesAt(const Point& at) const {
  Shapes shapes = {};
  for (int term = 0; term < nodes; ++term) {
    const std::array<double, 4> values = TermAt(terms_[term], at);
    for (int i = 0; i < nodes; ++i) {
      for (int a = 0; a < 4; ++a) shapes[i][a] += factors_[i * nodes + term] * values[a];
    }
  }
  return shapes;
}

}  // namespace hetd::fem
