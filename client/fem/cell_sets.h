// The properties of a mesh's cells, as a table of distinct records and each cell's number in it.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <iterator>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "base/status_context.h"
#include "base/status_macros.h"
#include "hetd/fem/model.h"

namespace hetd::fem {

// For each kind of cell, the number of each one's record.
using SetNumbers = std::array<std::vector<int32_t>, formats::GmshMesh::kKinds>;

template <typename Record>
class CellSets {
 public:
  // There is one record for all cells, or one for each in the file's order.
  CellSets(const formats::GmshMesh& file, std::vector<Record> records)
      : file_(file), records_(std::move(records)) {
    for (const auto kind : file.cell_kinds()) {
      numbers_[kind] = file.blocks[kind].places;
      if (records_.size() == 1) std::ranges::fill(numbers_[kind], 0);
    }
  }

  // Calls change(Record&) on the records of a group of cells, or of all if its name is empty.
  absl::Status Change(const std::string& flag, const std::string& name, const auto& change) {
    if (name.empty()) {
      std::ranges::for_each(records_, change);
      return absl::OkStatus();
    }
    const auto group = FindGroup(file_, name, {file_.dimension});
    if (!group.ok()) return WithContext(flag, group.status());
    std::vector<int32_t> changed(records_.size(), -1);
    for (const auto kind : file_.cell_kinds()) {
      const std::vector<int32_t> before = numbers_[kind];
      for (const int32_t cell : (*group)->members[kind]) {
        if (changed[before[cell]] < 0) {
          changed[before[cell]] = static_cast<int32_t>(records_.size());
          change(records_.emplace_back(Record(records_[before[cell]])));
        }
        numbers_[kind][cell] = changed[before[cell]];
      }
    }
    return absl::OkStatus();
  }

  // Refuses cells whose record `lacks` something.
  absl::Status CheckNone(const auto& lacks, const char* what, const std::string& advice) const {
    int64_t count = 0;
    std::string first;
    for (const auto kind : file_.cell_kinds()) {
      for (int32_t cell = 0; cell < std::ssize(numbers_[kind]); ++cell) {
        if (lacks(records_[numbers_[kind][cell]]) && count++ == 0)
          first = DescribeCell(file_, kind, cell);
      }
    }
    if (count == 0) return absl::OkStatus();
    return absl::InvalidArgumentError(absl::StrCat(count, " of the ", file_.cells,
                                                   " cells have no ", what, ", such as ", first,
                                                   ". ", advice));
  }

  // Calls take(record) on those that are in use, and returns the cells' numbers among them.
  SetNumbers Finish(const auto& take) && {
    std::vector<int32_t> kept(records_.size(), -1);
    for (int32_t count = 0; std::vector<int32_t> & numbers : numbers_) {
      for (int32_t& number : numbers) {
        if (kept[number] < 0) {
          kept[number] = count++;
          take(records_[number]);
        }
        number = kept[number];
      }
    }
    return std::move(numbers_);
  }

 private:
  const formats::GmshMesh& file_;
  std::vector<Record> records_;
  SetNumbers numbers_;
};

// In the order in which they take effect: a value without a group is for the cells that have no
// other.
inline std::vector<GroupValues> DefaultsFirst(const std::vector<GroupValues>& given) {
  std::vector<GroupValues> sorted;
  for (const bool is_default : {true, false}) {
    std::ranges::copy_if(given, std::back_inserter(sorted),
                         [&](const GroupValues& one) { return one.group.empty() == is_default; });
  }
  return sorted;
}

}  // namespace hetd::fem
