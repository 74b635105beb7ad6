#include "client/formats/json_syntax.h"

#include <nlohmann/json.hpp>
#include <set>

#include "absl/strings/str_cat.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

using Json = nlohmann::json;

class SyntaxChecker : public nlohmann::json_sax<Json> {
 public:
  const absl::Status& status() const { return status_; }

  bool null() override { return Count(); }
  bool boolean(bool) override { return Count(); }
  bool number_integer(int64_t) override { return Count(); }
  bool number_unsigned(uint64_t) override { return Count(); }
  bool number_float(double, const std::string&) override { return Count(); }
  bool string(std::string&) override { return Count(); }
  bool binary(binary_t&) override { return Count(); }
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(std::string& name) override {
    levels_.back().key = name;
    return levels_.back().keys.insert(name).second ||
           Refuse(absl::StrCat(Path(), Quote(name), " is given twice"));
  }

  bool parse_error(size_t, const std::string&, const Json::exception& error) override {
    // The message opens with the library's own id in brackets, and may quote a very long token.
    const absl::string_view message = error.what();
    return Refuse(message.substr(message.find("] ") + 2, 300));
  }

 private:
  // Below Protobuf's own limit, whose message says less.
  static constexpr size_t kMaxDepth = 48;

  struct Level {
    std::set<std::string> keys;  // None in a list.
    std::string key;
    int64_t values = 0;
  };

  bool Count() {
    if (!levels_.empty()) ++levels_.back().values;
    return true;
  }
  bool Enter() {
    levels_.emplace_back();
    return levels_.size() <= kMaxDepth ||
           Refuse(absl::StrCat("objects and lists nest more than ", kMaxDepth, " deep"));
  }
  bool Leave() {
    levels_.pop_back();
    return Count();
  }
  bool Refuse(absl::string_view cause) {
    status_ = absl::InvalidArgumentError(cause);
    return false;
  }

  // Of the innermost object, such as "steps[2].repeat: ".
  std::string Path() const {
    std::string path;
    for (size_t i = 0; i + 1 < levels_.size(); ++i) {
      const Level& level = levels_[i];
      path += level.keys.empty() ? absl::StrCat("[", level.values, "]")
                                 : absl::StrCat(i == 0 ? "" : ".", level.key);
    }
    return path.empty() ? path : path + ": ";
  }

  std::vector<Level> levels_;
  absl::Status status_;
};

}  // namespace

absl::Status CheckJsonSyntax(absl::string_view text) {
  SyntaxChecker checker;
  Json::sax_parse(text.begin(), text.end(), &checker);
  return checker.status();
}

}  // namespace hetd::formats
