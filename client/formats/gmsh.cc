#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/gmsh_builder.h"
#include "client/formats/gmsh_scanner.h"
#include "hetd/formats/mesh.h"

namespace hetd::formats {
namespace {

// Each element is listed in each of its entity's groups.
constexpr size_t kMaxGroups = 256;

// A count in the file is only a claim, so room is made for no more than the file could hold, and
// loops end at a mistake.
class Parser {
 public:
  explicit Parser(InputFile& file) : file_(file), in_(file) {}

  absl::StatusOr<GmshMesh> Read() && {
    for (std::string section; !(section = in_.OpenSection()).empty();) {
      const bool has_nodes = section == "Nodes" || section == "ParametricNodes";
      if (section == "MeshFormat") {
        ReadFormat();
      } else if (version_ == 0 && (has_nodes || section == "NOD")) {
        in_.Fail("there is no $MeshFormat: version 1 is not read; save as 2.2 or 4.1");
      } else if (section == "PhysicalNames") {
        ReadNames();
      } else if (version_ == 4 && (section == "Entities" || section == "PartitionedEntities")) {
        ReadEntities(section != "Entities");
      } else if (has_nodes) {
        version_ == 2 ? ReadNodes2(section != "Nodes") : ReadNodes4();
      } else if (section == "Elements") {
        version_ == 2 ? ReadElements2() : ReadElements4();
      } else {
        in_.SkipSection();
        continue;
      }
      in_.CloseSection();
    }
    HETD_RETURN_IF_ERROR(in_.status());
    if (version_ == 0) return file_.Refuse("this is not a Gmsh mesh: it has no $MeshFormat");
    absl::StatusOr<GmshMesh> mesh = std::move(builder_).Finish(/*may_repeat=*/version_ == 2);
    if (!mesh.ok()) return file_.Refuse(mesh.status().message());
    if (mesh->dimension == 2 && model_dimension_ == 3) {
      return file_.Refuse(
          "the model has volumes, but the file has no cells of them. Mesh it in three dimensions, "
          "and if it has physical groups, put its volumes in one");
    }
    if (partitions_.size() == 1 && partition_count_ != 1)
      mesh->lone_partition = *partitions_.begin();
    if (partition_count_ == 0) mesh->absent_volume = FindAbsentVolume();
    return mesh;
  }

 private:
  void Repeat(int64_t count, const auto& read) {
    for (; count > 0 && in_.ok(); --count) read();
  }

  std::optional<int64_t> FindAbsentVolume() {
    std::set<int64_t> borders;
    std::set<std::set<int64_t>> filled;  // Drawing a disc twice leaves an unmeshed twin.
    for (const int64_t volume : meshed_volumes_) {
      borders.insert(surfaces_of_[volume].begin(), surfaces_of_[volume].end());
      if (model_dimension_ == 2) filled.insert(surfaces_of_[volume]);
    }
    for (const auto& [volume, surfaces] : surfaces_of_) {
      const bool borders_unnamed = std::ranges::any_of(surfaces, [&](int64_t surface) {
        return borders.contains(surface) && groups_of_[{model_dimension_ - 1, surface}].empty();
      });
      if (borders_unnamed && !meshed_volumes_.contains(volume) && !filled.contains(surfaces))
        return volume;
    }
    return std::nullopt;
  }

  void ReadFormat() {
    const std::string version(in_.Word());
    is_4_0_ = version == "4" || version == "4.0";
    version_ = is_4_0_ || version == "4.1"                   ? 4
               : version == "2" || version.starts_with("2.") ? 2
                                                             : 0;
    if (version_ == 0)
      in_.Fail(absl::StrCat("version ", Quote(version), " is not read; save as 2.2 or 4.1"));
    const int64_t is_binary = in_.TextInteger(), size = in_.TextInteger();
    if (is_binary == 0) return;
    if (size != 8 && (size != 4 || version_ != 4))
      in_.Fail(absl::StrCat("a data size of ", size, " is not read"));
    in_.BecomeBinary(size == 4 ? 4 : 8);
  }

  void ReadNames() {
    Repeat(in_.TextInteger(), [&] {
      const auto dimension = static_cast<int>(in_.TextInteger());
      std::string& name = builder_.GroupOf(dimension, in_.TextInteger()).name;
      name = std::string(absl::StripSuffix(absl::StripPrefix(in_.RestOfLine(), "\""), "\""));
    });
  }

  // A sign only gives an orientation.
  int64_t UnsignedTag() { return std::abs(std::max<int64_t>(in_.Int(), -INT64_MAX)); }
  void SkipReals(int64_t count) {
    Repeat(count, [&] { in_.Real(); });
  }

  void ReadEntities(bool are_partitioned) {
    if (are_partitioned) {
      partition_count_ = in_.Size();
      Repeat(in_.Size(), [&] {
        ghosts_.insert(in_.Int());
        in_.Int();
      });
    }
    const int64_t counts[] = {in_.Size(), in_.Size(), in_.Size(), in_.Size()};
    model_dimension_ = std::max(model_dimension_, counts[3] > 0 ? 3 : 2);
    for (int dimension = 0; dimension < 4; ++dimension) {
      Repeat(counts[dimension], [&] {
        const int64_t entity = in_.Int();
        std::vector<int64_t>& groups = groups_of_[{dimension, entity}];
        // A seam between partitions carries the groups of the entity that it cuts.
        const bool is_seam = are_partitioned && in_.Int() != dimension;
        if (are_partitioned) {
          in_.Int();
          Repeat(in_.Size(), [&] {
            const int64_t partition = in_.Int();
            if (dimension == model_dimension_) partition_of_[entity] = partition;
          });
        }
        SkipReals(dimension == 0 && !is_4_0_ ? 3 : 6);
        std::set<int64_t> tags;
        Repeat(in_.Size(), [&] { tags.insert(UnsignedTag()); });
        if (tags.size() > kMaxGroups)
          in_.Fail(absl::StrCat("an entity is in more than the limit of ", kMaxGroups, " groups"));
        if (!is_seam) groups.assign(tags.begin(), tags.end());
        Repeat(dimension > 0 ? in_.Size() : 0, [&] {
          const int64_t border = UnsignedTag();
          if (dimension == model_dimension_) surfaces_of_[entity].insert(border);
        });
      });
    }
  }

  void ReadNode(int64_t tag) {
    const std::array point = {in_.Real(), in_.Real(), in_.Real()};
    if (tag < 0 || !std::isfinite(point[0]) || !std::isfinite(point[1]) ||
        !std::isfinite(point[2])) {
      in_.Fail(
          absl::StrCat("node ", tag, " has a negative tag, or a coordinate that is not finite"));
    }
    builder_.AddNode(tag, point);
  }

  int64_t ExpectNodes(int64_t count) {
    builder_.ReserveNodes(std::clamp<int64_t>(count, 0, in_.MaxNumbers() / 4));
    return count;
  }

  void ReadNodes2(bool are_parametric) {
    Repeat(ExpectNodes(in_.TextInteger()), [&] {
      ReadNode(in_.Int());
      if (!are_parametric) return;
      const int64_t dimension = in_.Int();
      in_.Int();
      SkipReals(dimension < 3 ? dimension : 0);
    });
  }

  // Calls `read_block`, which returns its count, on each block of a section of version 4.
  void ReadBlocks(const auto& read_block) {
    const int64_t blocks = in_.Size(), declared = in_.Size();
    Repeat(is_4_0_ ? 0 : 2, [&] { in_.Size(); });
    uint64_t found = 0;
    Repeat(blocks, [&] { found += read_block(); });
    if (std::cmp_not_equal(found, declared)) {
      in_.Fail(
          absl::StrCat("the section declares ", declared, " entries, and its blocks hold ", found));
    }
  }

  // A block's dimension and entity, which version 4.0 has the other way round.
  std::pair<int64_t, int64_t> ReadEntityOfBlock() {
    const int64_t first = in_.Int(), second = in_.Int();
    return is_4_0_ ? std::pair(second, first) : std::pair(first, second);
  }

  // Of a node or an element.
  int64_t ReadTag() { return version_ == 2 || is_4_0_ ? in_.Int() : in_.Size(); }

  void ReadNodes4() {
    ReadBlocks([&] {
      const int64_t dimension = ReadEntityOfBlock().first;
      const int64_t parameters = in_.Int() != 0 ? dimension : 0, count = ExpectNodes(in_.Size());
      if (is_4_0_) {
        Repeat(count, [&] {
          ReadNode(ReadTag());
          SkipReals(parameters);
        });
        return count;
      }
      std::vector<int64_t> tags;
      Repeat(count, [&] { tags.push_back(ReadTag()); });
      auto next = tags.begin();
      in_.TakeRows<double>(std::ssize(tags), 3 + std::clamp<int64_t>(parameters, 0, INT32_MAX),
                           [&](auto row) { builder_.AddNode(*next++, {row[0], row[1], row[2]}); });
      for (const int64_t tag : absl::MakeSpan(tags).subspan(next - tags.begin())) {
        ReadNode(tag);
        SkipReals(parameters);
      }
      return count;
    });
  }

  static bool IsKnown(int64_t type) { return type >= 1 && type <= GmshMesh::kKinds; }

  void ReadElement(int64_t type, int64_t tag, absl::Span<const int64_t> groups,
                   bool is_kept = true) {
    if (!IsKnown(type)) {
      in_.Fail(absl::StrCat("element ", tag, " is of a higher order or an unknown kind (type ",
                            type, "); mesh with Mesh.ElementOrder = 1 or 2"));
      return;
    }
    const auto kind = static_cast<GmshMesh::Kind>(type - 1);
    int64_t nodes[std::ranges::max(GmshMesh::kNodes)];
    for (int i = 0; i < GmshMesh::kNodes[kind]; ++i) nodes[i] = ReadTag();
    if (is_kept)
      builder_.AddElement(kind, tag, absl::MakeSpan(nodes, GmshMesh::kNodes[kind]), groups);
  }

  // In a binary file, one header serves a run of elements.
  void ReadElements2() {
    int64_t type = 0, in_run = 0, labels = 0;
    Repeat(in_.TextInteger(), [&] {
      while (in_.is_binary() && in_run <= 0 && in_.ok()) {
        type = in_.Int(), in_run = in_.Int(), labels = in_.Int();
      }
      --in_run;
      const int64_t tag = in_.Int();
      if (!in_.is_binary()) type = in_.Int(), labels = in_.Int();
      const int64_t group = labels > 0 ? UnsignedTag() : 0;
      for (int64_t i = 1; i < labels && in_.ok(); ++i) {
        const int64_t label = in_.Int();  // The entity, a count of partitions, and then its own.
        if (i == 3 && label > 0) partitions_.insert(label);
      }
      ReadElement(type, tag, absl::MakeSpan(&group, group != 0 ? 1 : 0));
    });
  }

  // Those of a block that can be read in bulk. Returns how many that leaves.
  int64_t TakeElements(int64_t type, int64_t count, absl::Span<const int64_t> groups) {
    const auto kind = static_cast<GmshMesh::Kind>(type - 1);
    const int width = 1 + GmshMesh::kNodes[kind];
    builder_.ReserveElements(kind, std::min(count, in_.MaxNumbers() / width));
    return in_.TakeRows<int64_t>(count, width, [&](absl::Span<const int64_t> row) {
      builder_.AddElement(kind, row[0], row.subspan(1), groups);
    });
  }

  void ReadElements4() {
    ReadBlocks([&] {
      const auto [dimension, entity] = ReadEntityOfBlock();
      const int64_t type = in_.Int(), count = in_.Size();
      const std::vector<int64_t>& groups = groups_of_[{dimension, entity}];
      const bool are_cells = dimension == model_dimension_;
      if (are_cells && count > 0) meshed_volumes_.insert(entity);
      if (are_cells && count > 0 && partition_of_.contains(entity))
        partitions_.insert(partition_of_[entity]);
      const bool is_kept = !are_cells || !ghosts_.contains(entity);
      const int64_t left = IsKnown(type) && is_kept ? TakeElements(type, count, groups) : count;
      Repeat(left, [&] { ReadElement(type, ReadTag(), groups, is_kept); });
      return count;
    });
  }

  InputFile& file_;
  GmshScanner in_;
  GmshBuilder builder_;
  int version_ = 0;
  bool is_4_0_ = false;
  // Of its entities, if it lists them. In a plane model, surfaces stand for the volumes below.
  int model_dimension_ = 0;
  int64_t partition_count_ = 0;              // Version 2 does not state it.
  std::set<int64_t> partitions_;             // Those that the file holds.
  std::map<int64_t, int64_t> partition_of_;  // By volume.
  std::set<int64_t> meshed_volumes_;
  std::map<int64_t, std::set<int64_t>> surfaces_of_;  // By volume.
  std::set<int64_t> ghosts_;  // Entities that repeat the cells of other partitions.
  std::map<std::pair<int64_t, int64_t>, std::vector<int64_t>>
      groups_of_;  // By dimension and entity.
};

}  // namespace

absl::StatusOr<GmshMesh> ReadGmsh(const std::string& path) {
  HETD_ASSIGN_OR_RETURN(InputFile file, InputFile::Open(path));
  return Parser(file).Read();
}

}  // namespace hetd::formats
