// A value for every element of a buffer, stored once for each rectangle that shares it.
#pragma once

#include <algorithm>
#include <cstdint>
#include <iterator>
#include <utility>

#include "absl/container/btree_map.h"
#include "scheduler/memory/rect.h"

namespace hetd::scheduler {

// [0, size) cut into pieces, each with a value. Ranges passed in are non-empty and within bounds.
template <typename T>
class IntervalMap {
 public:
  IntervalMap(int64_t size, T value) { pieces_.emplace(size, Piece{0, std::move(value)}); }

  const T& At(int64_t position) const { return pieces_.upper_bound(position)->second.value; }

  // Calls visit(begin, end, const T&) on what each piece has of the range.
  template <typename Visit>
  void Read(int64_t begin, int64_t end, Visit&& visit) const {
    for (auto piece = pieces_.upper_bound(begin); begin < end; begin = piece++->first) {
      visit(begin, std::min(piece->first, end), piece->second.value);
    }
  }

  // Cuts at both ends of the range, and calls visit(begin, end, T&) on each piece between them.
  template <typename Visit>
  void Update(int64_t begin, int64_t end, Visit&& visit) {
    Walk(begin, end, visit);
  }

  // Like Update, and then joins those pieces into one, with the last one's value.
  template <typename Visit>
  T& Join(int64_t begin, int64_t end, Visit&& visit) {
    auto last = Walk(begin, end, visit);
    if (last->second.begin != begin) {
      last->second.begin = begin;
      last = pieces_.erase(pieces_.upper_bound(begin), last);
    }
    return last->second.value;
  }

 private:
  struct Piece {
    int64_t begin;
    T value;
  };
  using Pieces = absl::btree_map<int64_t, Piece>;  // By their ends.
  using Iterator = typename Pieces::iterator;

  // Returns the part before the cut.
  Iterator Cut(Iterator piece, int64_t position) {
    Piece head = piece->second;
    piece->second.begin = position;
    return pieces_.insert(piece, {position, std::move(head)});
  }

  template <typename Visit>
  Iterator Walk(int64_t begin, int64_t end, Visit& visit) {
    auto piece = pieces_.upper_bound(begin);
    if (piece->second.begin < begin) piece = std::next(Cut(piece, begin));
    for (;; ++piece) {
      if (piece->first > end) piece = Cut(piece, end);
      visit(piece->second.begin, piece->first, piece->second.value);
      if (piece->first == end) return piece;
    }
  }

  Pieces pieces_;
};

// Strips of columns, each cut into runs of rows of its own. The cuts follow the tiles that are
// used, and an assignment removes those inside it. So square tiles, shrinking block columns and
// halo strips each cost a few pieces, and nobody has to declare a grid or regrid between them.
template <typename T>
class RectMap {
 public:
  RectMap(const Rect& bounds, T value)
      : rows_(bounds.rows), strips_(bounds.cols, Strip(bounds.rows, std::move(value))) {}

  const T& At(int64_t row, int64_t col) const { return strips_.At(col).At(row); }

  // Calls visit(const Rect&, const T&) on rectangles that exactly cover `rect`.
  template <typename Visit>
  void Read(const Rect& rect, Visit&& visit) const {
    strips_.Read(rect.col, rect.end_col(), [&](int64_t left, int64_t right, const Strip& strip) {
      strip.Read(rect.row, rect.end_row(), [&](int64_t top, int64_t bottom, const T& value) {
        visit(Rect{top, left, bottom - top, right - left}, value);
      });
    });
  }

  // The same with values that it may change.
  template <typename Visit>
  void Update(const Rect& rect, Visit&& visit) {
    strips_.Update(rect.col, rect.end_col(), [&](int64_t left, int64_t right, Strip& strip) {
      strip.Update(rect.row, rect.end_row(), [&](int64_t top, int64_t bottom, T& value) {
        visit(Rect{top, left, bottom - top, right - left}, value);
      });
    });
  }

  // Calls visit(const T&) on the values in `rect`, and replaces them all with `value`.
  template <typename Visit>
  void Assign(const Rect& rect, const T& value, Visit&& visit) {
    const auto assign = [&](int64_t, int64_t, Strip& strip) {
      strip.Join(rect.row, rect.end_row(), [&](int64_t, int64_t, T& old) { visit(old); }) = value;
    };
    if (rect.rows == rows_) {
      strips_.Join(rect.col, rect.end_col(), assign);
    } else {
      strips_.Update(rect.col, rect.end_col(), assign);
    }
  }

 private:
  using Strip = IntervalMap<T>;

  int64_t rows_;
  IntervalMap<Strip> strips_;
};

}  // namespace hetd::scheduler
