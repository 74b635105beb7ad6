#include "kernels/fem/faces.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "base/fem/face_hash.h"
#include "base/status_macros.h"

namespace hetd::fem {
namespace {

using CellPair = std::pair<int32_t, int32_t>;

// What a chunk of nodes finds.
struct Findings {
  std::vector<Side> boundary;
  std::vector<CellPair> neighbours;  // If they are wanted.
  std::optional<CellPair> fold;      // Two cells on the same side of a face.
};

// Pairs the faces whose least node is a given one. Both sides of such a face lie among the cells
// round that node, so nodes are independent, and each needs only a small hash table.
class FaceMatcher {
 public:
  FaceMatcher(const Mesh& mesh, absl::Span<const uint8_t> is_mirrored, bool lists_neighbours)
      : mesh_(mesh), is_mirrored_(is_mirrored), lists_neighbours_(lists_neighbours) {}

  void Match(int32_t node, Findings& findings) {
    ListSides(node);
    const int bits = std::bit_width(sides_.size()) + 1;
    slots_.assign(size_t{1} << bits, -1);
    partners_.assign(sides_.size(), -1);
    for (int32_t i = 0; i < std::ssize(sides_); ++i) {
      const Side& side = sides_[i];
      size_t slot = HashNode(HashNode(side.face[1], 32) + side.face[2], bits);
      while (slots_[slot] >= 0 && !HaveOneFace(sides_[slots_[slot]], side))
        slot = (slot + 1) & (slots_.size() - 1);
      const int32_t other = slots_[slot];
      if (other < 0) {
        slots_[slot] = i;
      } else if (sides_[other].is_reversed != side.is_reversed && partners_[other] < 0) {
        partners_[other] = i;
        partners_[i] = other;
        if (lists_neighbours_) findings.neighbours.emplace_back(sides_[other].cell, side.cell);
      } else {
        const bool is_other = sides_[other].is_reversed == side.is_reversed;
        findings.fold = {sides_[is_other ? other : partners_[other]].cell, side.cell};
        return;
      }
    }
    const int64_t before = std::ssize(findings.boundary);
    for (size_t i = 0; i < sides_.size(); ++i) {
      if (partners_[i] < 0) findings.boundary.push_back(sides_[i]);
    }
    std::ranges::sort(findings.boundary.begin() + before, findings.boundary.end(), {}, &Side::face);
  }

 private:
  static bool HaveOneFace(const Side& a, const Side& b) {
    return ((a.face[1] ^ b.face[1]) | (a.face[2] ^ b.face[2]) | (a.face[3] ^ b.face[3])) == 0;
  }

  void ListSides(int32_t node) {
    mesh_.PrefetchCellsAhead(node);
    sides_.clear();
    for (const int32_t cell : mesh_.CellsAround(node)) {
      const Cell whole = mesh_.cell(cell);
      if (whole.element != element_) LearnShape(*whole.element);
      const absl::Span<const int32_t> nodes = whole.nodes.first(faces_at_.size());
      uint32_t with_node = 0, with_lesser = 0;  // A bit for each face.
      for (size_t i = 0; i < nodes.size(); ++i) {
        with_node |= faces_at_[i] & -static_cast<uint32_t>(nodes[i] == node);
        with_lesser |= faces_at_[i] & -static_cast<uint32_t>(nodes[i] < node);
      }
      for (uint32_t left = with_node & ~with_lesser; left != 0; left &= left - 1)
        AddSide(node, cell, nodes, faces_[std::countr_zero(left)]);
    }
  }

  void LearnShape(const Element& element) {
    element_ = &element;
    faces_ = element.faces;
    faces_at_.assign(element.corners, 0);
    for (size_t face = 0; face < faces_.size(); ++face) {
      for (const int32_t corner : CornersOf(faces_[face])) faces_at_[corner] |= 1U << face;
    }
  }

  // In a collapsed cell, a quadrangle may be a triangle, and a face may have no area at all.
  void AddSide(int32_t least, int32_t cell, absl::Span<const int32_t> nodes, const Face& corners) {
    Face ring;
    int count = 0, start = 0;
    for (int32_t last = nodes[CornersOf(corners).back()]; const int32_t at : CornersOf(corners)) {
      ring[count] = nodes[at];
      if (std::exchange(last, nodes[at]) == nodes[at]) continue;
      start = nodes[at] == least ? count : start;
      ++count;
    }
    if (count == 2 && corners[2] < 0) {
      sides_.push_back(
          {{least, ring[1 - start], -1, -1}, (start == 1) != (is_mirrored_[cell] != 0), cell});
    }
    if (count < 3) return;
    const auto after = [&](int i) { return ring[start + i - (start + i < count ? 0 : count)]; };
    const int32_t next = after(1), previous = after(count - 1);
    const int32_t low = std::min(next, previous), high = std::max(next, previous);
    sides_.push_back({count == 3 ? Face{least, low, high, -1} : Face{least, low, after(2), high},
                      (next > previous) != (is_mirrored_[cell] != 0), cell});
  }

  const Mesh& mesh_;
  const absl::Span<const uint8_t> is_mirrored_;
  const bool lists_neighbours_;

  // Of the type of cell that it met last.
  const Element* element_ = nullptr;
  absl::Span<const Face> faces_;
  std::vector<uint32_t> faces_at_;  // For each corner, a bit for each face that has it.

  std::vector<Side> sides_;
  std::vector<int32_t> partners_;  // For each side, the other side of its face, or −1.
  std::vector<int32_t> slots_;     // The first side of each face, by open addressing.
};

// Adds to sums that threads share. Cells that follow each other mostly have the same nodes, so it
// gathers their terms first.
class Tally {
 public:
  explicit Tally(absl::Span<uint64_t> sums) : sums_(sums) {}
  Tally(const Tally&) = delete;
  Tally& operator=(const Tally&) = delete;
  ~Tally() {
    for (const Slot& slot : slots_) Flush(slot);
  }

  void Add(int32_t node, uint64_t term) {
    Slot& slot = slots_[HashNode(node, kBits)];
    if (slot.node != node) Flush(std::exchange(slot, {node}));
    slot.sum += term;
  }

 private:
  static constexpr int kBits = 9;
  struct Slot {
    int32_t node = 0;
    uint64_t sum = 0;
  };

  void Flush(const Slot& slot) const {
    if (slot.sum != 0)
      std::atomic_ref(sums_[slot.node]).fetch_add(slot.sum, std::memory_order_relaxed);
  }

  const absl::Span<uint64_t> sums_;
  std::array<Slot, 1 << kBits> slots_;
};

// Adds each face's hash to its least node, with a sign for the side that the cell lies on. Only a
// node whose sum is not zero can then have a face that is open or folded, but for a chance of 2⁻⁶⁴.
// Any cell but a sound tetrahedron leaves all its corners to be looked at.
void TallyFaces(const Cell& cell, bool is_mirrored, Tally& sums) {
  const int32_t* const nodes = cell.nodes.data();
  int ranks[4] = {}, swaps = is_mirrored ? 1 : 0;
  bool is_sound = cell.element->figure == Figure::kTetrahedron;
  if (is_sound) {
    const auto order = [&](int i, int j) {
      const int is_swapped = nodes[i] > nodes[j] ? 1 : 0;
      ranks[i] += is_swapped;
      ranks[j] += 1 - is_swapped;
      swaps += is_swapped;
      is_sound &= nodes[i] != nodes[j];
    };
    order(0, 1), order(0, 2), order(0, 3), order(1, 2), order(1, 3), order(2, 3);
  }
  if (!is_sound) {
    for (const int32_t node : cell.nodes.first(cell.element->corners)) sums.Add(node, 1);
    return;
  }
  int32_t sorted[4];
  for (int i = 0; i < 4; ++i) sorted[ranks[i]] = nodes[i];
  const auto [a, b, c, d] = HashOppositeFaces(sorted);
  const uint64_t sign = swaps % 2 == 0 ? 1 : -1;
  sums.Add(sorted[1], sign * a);
  sums.Add(sorted[0], sign * (c - b - d));
}

absl::StatusOr<std::vector<Findings>> MatchFaces(Team& team, const Mesh& mesh,
                                                 bool lists_neighbours) {
  LargeVector<uint8_t> is_mirrored(mesh.cell_count());
  std::vector<uint64_t> sums(mesh.node_count(), lists_neighbours ? 1 : 0);
  const auto orient = [&](int64_t first, int64_t end) {
    for (int64_t i = first; i < end; ++i) is_mirrored[i] = mesh.cell(i).IsMirrored() ? 1 : 0;
    Tally tally(absl::MakeSpan(sums));
    for (int64_t i = first; i < end && !lists_neighbours; ++i)
      TallyFaces(mesh.cell(i), is_mirrored[i] != 0, tally);
  };
  HETD_RETURN_IF_ERROR(ForEachChunk(team, mesh.cell_count(), kChunkCells, orient));
  const auto match = [&](int64_t first, int64_t end, Findings& findings) {
    FaceMatcher matcher(mesh, is_mirrored, lists_neighbours);
    for (auto node = static_cast<int32_t>(first); node < end && !findings.fold; ++node) {
      if (sums[node] != 0) matcher.Match(node, findings);
    }
  };
  return MapChunks<Findings>(team, mesh.node_count(), kChunkRows, match);
}

}  // namespace

absl::StatusOr<LargeVector<Side>> FindBoundary(Team& team, const Mesh& mesh) {
  HETD_ASSIGN_OR_RETURN(const auto parts, MatchFaces(team, mesh, /*lists_neighbours=*/false));
  LargeVector<Side> boundary;
  for (const auto& [sides, neighbours, fold] : parts) {
    if (fold) {
      return absl::InvalidArgumentError(absl::StrFormat(
          "the mesh is tangled: %s and %s lie on the same side of a face that they share",
          mesh.NameOf(fold->first), mesh.NameOf(fold->second)));
    }
    boundary.insert(boundary.end(), sides.begin(), sides.end());
  }
  return boundary;
}

absl::StatusOr<DisjointSets> JoinAcrossFaces(Team& team, const Mesh& mesh) {
  HETD_ASSIGN_OR_RETURN(const auto parts, MatchFaces(team, mesh, /*lists_neighbours=*/true));
  DisjointSets bodies(mesh.cell_count());
  for (const Findings& part : parts) {
    for (const auto& [one, other] : part.neighbours) bodies.Join(other, one);
  }
  return bodies;
}

}  // namespace hetd::fem
