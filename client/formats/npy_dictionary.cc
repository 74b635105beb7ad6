#include "client/formats/npy_dictionary.h"

#include "absl/status/status.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status_macros.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

class DictionaryParser {
 public:
  explicit DictionaryParser(absl::string_view text) : rest_(absl::StripAsciiWhitespace(text)) {}

  absl::StatusOr<NpyDictionary> Parse() {
    if (!Take("{")) return Expected("'{'");
    std::vector<absl::string_view> missing = {"descr", "fortran_order", "shape"};
    while (!Take("}")) {
      HETD_ASSIGN_OR_RETURN(const absl::string_view key, TakeString());
      if (std::erase(missing, key) == 0) {
        return absl::InvalidArgumentError("the header has an unknown or repeated key " +
                                          Quote(key));
      }
      if (!Take(":")) return Expected("':'");
      HETD_RETURN_IF_ERROR(TakeValue(key));
      if (!Take(",") && !Sees("}")) return Expected("',' or '}'");
    }
    if (!rest_.empty()) return Expected("its end");
    if (!missing.empty()) {
      return absl::InvalidArgumentError("the header lacks the key " + Quote(missing.front()));
    }
    return result_;
  }

 private:
  bool Sees(absl::string_view token) const { return absl::StartsWith(rest_, token); }

  absl::string_view Advance(size_t count) {
    const absl::string_view taken = rest_.substr(0, count);
    rest_ = absl::StripLeadingAsciiWhitespace(rest_.substr(taken.size()));
    return taken;
  }

  bool Take(absl::string_view token) { return Sees(token) && !Advance(token.size()).empty(); }

  absl::Status Expected(absl::string_view what) const {
    return absl::InvalidArgumentError(
        absl::StrCat("the header is malformed: expected ", what, ", found ", Quote(rest_)));
  }

  absl::StatusOr<absl::string_view> TakeString() {
    Take("u");  // Python 2 marks Unicode strings.
    const size_t end = Sees("'") || Sees("\"") ? rest_.find(rest_[0], 1) : absl::string_view::npos;
    if (end == absl::string_view::npos) return Expected("a string");
    return Advance(end + 1).substr(1, end - 1);
  }

  absl::Status TakeValue(absl::string_view key) {
    if (key == "shape") return TakeShape();
    if (key == "fortran_order") {
      result_.fortran_order = Take("True");
      return result_.fortran_order || Take("False") ? absl::OkStatus() : Expected("True or False");
    }
    if (Sees("[") || Sees("(") || Sees("{")) {
      return absl::InvalidArgumentError("the elements are structured, " + Quote(rest_) +
                                        "; save one field as an array of numbers");
    }
    HETD_ASSIGN_OR_RETURN(result_.descr, TakeString());
    return absl::OkStatus();
  }

  absl::Status TakeShape() {
    if (!Take("(")) return Expected("a shape");
    while (!Take(")")) {
      const absl::string_view digits = Advance(rest_.find_first_not_of("0123456789"));
      if (digits.empty()) return Expected("a size");
      result_.shape.push_back(digits);
      Take("L");  // Python 2 marks long integers.
      if (!Take(",") && !Sees(")")) return Expected("',' or ')'");
    }
    return absl::OkStatus();
  }

  absl::string_view rest_;  // Never starts with white space.
  NpyDictionary result_;
};

}  // namespace

absl::StatusOr<NpyDictionary> ParseNpyDictionary(absl::string_view text) {
  return DictionaryParser(text).Parse();
}

}  // namespace hetd::formats
