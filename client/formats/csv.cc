#include "client/formats/csv.h"

#include <algorithm>
#include <array>
#include <deque>
#include <limits>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "base/status_macros.h"
#include "client/formats/decimal.h"
#include "client/formats/entry_reader.h"

namespace hetd::formats {
namespace {

using Cells = std::vector<absl::string_view>;

constexpr int64_t kMaxTitleLines = 100;

// For absl::StrSplit: a character that is not between quotes.
struct Unquoted {
  absl::string_view Find(absl::string_view text, size_t at) const {
    for (bool is_quoted = false; at < text.size(); ++at) {
      if (text[at] == separator && !is_quoted) return text.substr(at, 1);
      is_quoted ^= text[at] == '"';
    }
    return text.substr(text.size());
  }

  char separator;
};

// A comma gives way to a semicolon or a tab, since then it may mark decimals.
char SeparatorOf(absl::string_view line) {
  line = absl::StripAsciiWhitespace(line);
  if (absl::StrContains(line, ",\t") && !absl::StrContains(line, ';')) return ',';
  for (const char separator : {';', '\t', ','}) {
    if (!Unquoted{separator}.Find(line, 0).empty()) return separator;
  }
  return ' ';
}

// Without blanks and quotes around them, and without the empty ones at the end.
Cells Split(absl::string_view line, char separator) {
  Cells cells;
  for (absl::string_view cell : absl::StrSplit(line, Unquoted{separator})) {
    cell = absl::StripAsciiWhitespace(cell);
    if (separator == ' ' && cell.empty()) continue;
    if (cell.size() > 1 && cell.front() == '"' && cell.back() == '"')
      cell = absl::StripAsciiWhitespace(cell.substr(1, cell.size() - 2));
    cells.push_back(cell);
  }
  while (!cells.empty() && cells.back().empty()) cells.pop_back();
  return cells;
}

std::optional<double> ParseCell(absl::string_view cell) {
  if (!absl::StrContains(cell, ',')) return ParseReal(cell);
  return ParseReal(absl::StrReplaceAll(cell, {{",", "."}}));
}

bool IsNumber(absl::string_view cell) { return ParseCell(cell).has_value(); }

// Not a number, nor a mistyped or missing one.
bool IsLabel(absl::string_view cell) {
  const auto means_missing = [&](absl::string_view word) {
    return absl::EqualsIgnoreCase(cell, word);
  };
  return !cell.empty() && !IsNumber(cell) && !absl::StrContains("0123456789+-.#", cell.front()) &&
         !absl::StartsWith(cell, "\u2212") && cell != "NA" &&
         std::ranges::none_of(std::array{"n/a", "null", "none"}, means_missing);
}

// As "1,234", and unlike "0,123" and "1,23".
bool MayMarkThousands(absl::string_view number) {
  const auto digits = absl::StripPrefix(absl::StripPrefix(number, "-"), "+");
  const size_t comma = digits.find(',');
  return comma >= 1 && comma <= 3 && digits[0] != '0' && digits.size() == comma + 4 &&
         std::ranges::all_of(digits.substr(comma + 1), absl::ascii_isdigit);
}

class TableReader {
 public:
  explicit TableReader(InputFile file) : file_(std::move(file)) {}

  absl::StatusOr<Table> Read(int64_t max_values) && {
    while (std::ssize(values_) <= max_values) {
      HETD_ASSIGN_OR_RETURN(const std::optional<absl::string_view> text, file_.ReadLine());
      if (!text) break;
      HETD_RETURN_IF_ERROR(TakeLine(absl::StripPrefix(*text, kByteOrderMark)));
    }
    if (cols_ == 0) return file_.Refuse("there is no row of numbers");
    HETD_RETURN_IF_ERROR(thousands_);
    const int64_t rows = std::ssize(values_) / cols_;
    if (opens_with_a_count_ && whole_numbers_ == cols_ && rows > cols_ && cols_ > 1) {
      return file_.Refuse(
          "the first row may be data or pandas' numbers for the columns; save it with "
          "header=False, or write that row with decimal points");
    }
    if (may_be_one_column_ && whole_numbers_ == std::ssize(values_)) {
      return file_.Refuse(
          "the heading names one column, so the commas may mark decimals or separate two columns; "
          "save it with decimal points, or with a heading for each column");
    }
    return Table{cols_, std::move(values_), Headings()};
  }

 private:
  // Between blanks, a unit in brackets belongs to the name before it.
  std::vector<std::string> Headings() const {
    std::vector<std::string> headings;
    const absl::string_view line =
        absl::StripPrefix(absl::StripAsciiWhitespace(last_heading_), "#");
    const char separator = SeparatorOf(line);
    for (const absl::string_view cell : Split(line, separator)) {
      if (separator == ' ' && !headings.empty() && absl::StrContains("([", cell.front())) {
        absl::StrAppend(&headings.back(), " ", cell);
      } else {
        headings.emplace_back(cell);
      }
    }
    if (has_labels_ && std::ssize(headings) == cols_ + 1) headings.erase(headings.begin());
    if (std::ssize(headings) != cols_) headings.clear();
    return headings;
  }

  absl::Status TakeLine(absl::string_view line) {
    const absl::string_view text = absl::StripLeadingAsciiWhitespace(line);
    const bool is_spreadsheet_error =
        absl::StartsWith(text, "#N/A") || absl::StartsWith(text, "#DIV/0!") ||
        absl::StartsWith(text, "#VALUE!") || absl::StartsWith(text, "#NUM!");
    if (cols_ == 0 && headings_ == 0 && absl::StartsWith(text, "#"))
      last_heading_ = std::string(text);
    if (text.empty() || (text.front() == '#' && !is_spreadsheet_error)) return absl::OkStatus();
    // Below a heading with semicolons, "1,5" is one number.
    if (cols_ == 0 && !(separator_ == ';' && IsNumber(absl::StripAsciiWhitespace(line))))
      separator_ = SeparatorOf(line);
    const Cells cells = Split(line, separator_);
    if (cells.empty()) return absl::OkStatus();
    if (cols_ > 0) return TakeRow(cells);

    if (IsHeading(cells)) {
      // pandas and R leave the corner above their row labels empty.
      has_labels_ = cells.front().empty();
      heading_width_ = std::ssize(cells);
      last_heading_ = std::string(line);
      is_heading_quoted_ = text.front() == '"';
      if (++headings_ <= kMaxTitleLines) return absl::OkStatus();
      return file_.RefuseLine("there is still no row of numbers");
    }
    if (!has_labels_ && headings_ > 0 && IsLabel(cells.front())) {
      has_labels_ = true;
      if_not_a_label_ = RefuseCell(0, cells.front(), "is not a number");
    }
    const bool is_wider = std::ssize(cells) == heading_width_ + 1;
    // R's write.table quotes its names, and gives the column of row names no heading.
    has_labels_ |= is_wider && is_heading_quoted_ && text.front() == '"' && text.back() != '"';
    if (cells.size() == 1) has_labels_ = false;
    may_be_one_column_ = is_wider && heading_width_ == 1 && separator_ == ',' && !has_labels_;
    cols_ = std::ssize(cells) - (has_labels_ ? 1 : 0);
    opens_with_a_count_ = headings_ == 0 && IsCount(cells);
    return TakeRow(cells);
  }

  // "0", "1", "2" and so on.
  static bool IsCount(absl::Span<const absl::string_view> cells) {
    for (size_t j = 0; j < cells.size(); ++j) {
      if (cells[j] != absl::StrCat(j)) return false;
    }
    return true;
  }

  bool IsHeading(const Cells& cells) const {
    const bool is_prose = separator_ == ' ' && IsLabel(cells.front());
    const bool is_from_pandas = cells.front().empty() && IsCount(absl::MakeSpan(cells).subspan(1));
    return is_prose || is_from_pandas ||
           (std::ranges::none_of(cells, IsNumber) && std::ranges::any_of(cells, IsLabel));
  }

  absl::Status TakeRow(const Cells& cells) {
    const int64_t first = has_labels_ ? 1 : 0;
    if (has_labels_ && IsNumber(cells.front())) HETD_RETURN_IF_ERROR(if_not_a_label_);
    if (std::ssize(cells) - first != cols_) {
      return file_.RefuseLine(absl::StrFormat("the row has %d numbers, and the first row has %d",
                                              std::ssize(cells) - first, cols_));
    }
    for (int64_t j = first; j < std::ssize(cells); ++j) {
      const std::optional<double> value = ParseCell(cells[j]);
      if (!value) return RefuseCell(j, cells[j], "is not a number");
      HETD_RETURN_IF_ERROR(NoteSpelling(j, cells[j]));
      values_.push_back(*value);
    }
    return absl::OkStatus();
  }

  // A comma in a number marks decimals, if the file as a whole leaves no doubt of it.
  absl::Status NoteSpelling(int64_t column, absl::string_view number) {
    const bool has_point = absl::StrContains(number, '.');
    const bool has_comma = absl::StrContains(number, ',');
    if (has_comma && !MayMarkThousands(number)) {
      thousands_ = absl::OkStatus();
    } else if (has_comma && !has_commas_) {
      thousands_ = RefuseCell(column, number,
                              "has a comma that may mark decimals or thousands; save the numbers "
                              "with decimal points and no marks for thousands");
    }
    has_points_ |= has_point;
    has_commas_ |= has_comma;
    if (has_points_ && has_commas_)
      return RefuseCell(column, number, "leaves the file with both points and commas in numbers");
    const bool is_whole = std::ranges::all_of(absl::StripPrefix(number, "-"), absl::ascii_isdigit);
    whole_numbers_ += is_whole ? 1 : 0;
    if (separator_ == ',' && column > 0 && is_whole && number.size() > 1 && number[0] == '0') {
      return RefuseCell(column, number,
                        "looks like the end of a number with a comma; save with decimal points");
    }
    return absl::OkStatus();
  }

  absl::Status RefuseCell(int64_t column, absl::string_view cell, absl::string_view cause) const {
    return file_.RefuseLine(absl::StrFormat("column %d: %s %s", column + 1, Quote(cell), cause));
  }

  InputFile file_;
  char separator_ = ',';
  int64_t headings_ = 0;
  int64_t heading_width_ = -1;  // Of the last one.
  std::string last_heading_;    // Or else the last comment above the numbers, as NumPy writes it.
  bool is_heading_quoted_ = false;
  bool may_be_one_column_ = false;
  bool has_labels_ = false;
  absl::Status if_not_a_label_;  // Text at the top of a column of numbers is a mistake in them.
  int64_t cols_ = 0;
  std::deque<double> values_;  // By rows.

  bool has_points_ = false;
  bool has_commas_ = false;
  absl::Status thousands_;  // The refusal, while every comma could mark them.
  bool opens_with_a_count_ = false;
  int64_t whole_numbers_ = 0;
};

}  // namespace

bool LooksLikeCsv(absl::string_view start) {
  // A percent sign opens the comments of a Matrix Market file that has lost its banner.
  start = absl::StripLeadingAsciiWhitespace(absl::StripPrefix(start, kByteOrderMark));
  if (absl::StrContains(start, '\0') || absl::StartsWith(start, "%") ||
      absl::StartsWith(start, "$"))
    return false;
  return std::ranges::any_of(Cells(absl::StrSplit(start, absl::ByAnyChar("\r\n,;\t \""))),
                             IsNumber);
}

absl::StatusOr<std::unique_ptr<MatrixReader>> ReadCsv(InputFile file) {
  const std::string path = file.path();
  HETD_ASSIGN_OR_RETURN(Table table,
                        ReadTable(std::move(file), std::numeric_limits<int64_t>::max()));
  const int64_t cols = table.columns, rows = std::ssize(table.values) / cols;
  return MakeEntryReader(path, {.rows = rows, .cols = cols, .rank = cols == 1 ? 1 : 2},
                         [values = std::move(table.values), cols](EntryVisitor visit) {
                           int64_t at = 0;
                           for (const double value : values) {
                             visit(at / cols, at % cols, value);
                             ++at;
                           }
                         });
}

absl::StatusOr<Table> ReadTable(InputFile file, int64_t max_values) {
  return TableReader(std::move(file)).Read(max_values);
}

}  // namespace hetd::formats
