#include "client/formats/option.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/status_context.h"
#include "client/formats/decimal.h"
#include "client/formats/input_file.h"

namespace hetd::formats {
namespace {

// `parse` gives nothing for an item that is not one of `what`.
template <typename T, typename Parse>
Setter SetList(std::vector<T>& target, size_t min_count, size_t max_count, std::string what,
               Parse parse) {
  what = absl::StrCat(min_count, min_count == max_count ? "" : absl::StrCat(" to ", max_count), " ",
                      what);
  return [=, &target](const std::string& text) {
    target.clear();
    for (const absl::string_view item : absl::StrSplit(text, ',')) {
      const std::optional<T> value = parse(absl::StripAsciiWhitespace(item));
      if (!value || target.size() == max_count) return Expected(what, text);
      target.push_back(*value);
    }
    return target.size() < min_count ? Expected(what, text) : absl::OkStatus();
  };
}

std::optional<double> ParseFinite(absl::string_view text) {
  const std::optional<double> value = ParseReal(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

}  // namespace

absl::Status Expected(absl::string_view what, absl::string_view text) {
  return absl::InvalidArgumentError(absl::StrCat("expected ", what, ", not ", Quote(text)));
}

Setter SetFlag(bool& target) {
  return [&target](const std::string&) {
    target = true;
    return absl::OkStatus();
  };
}

Setter SetText(std::string& target) {
  return [&target](const std::string& text) {
    // An unset shell variable must not pass for an option left out.
    if (text.empty()) return absl::InvalidArgumentError("the value is empty");
    target = text;
    return absl::OkStatus();
  };
}

Setter SetInteger(int64_t& target, int64_t min_value) {
  return [&target, min_value](const std::string& text) {
    const std::optional<int64_t> value = ParseInteger(text);
    if (!value || *value < min_value) {
      return Expected(absl::StrCat("a whole number from ", min_value, " up"), text);
    }
    target = *value;
    return absl::OkStatus();
  };
}

Setter SetOptionalInteger(std::optional<int64_t>& target, int64_t min_value) {
  return [&target, min_value](const std::string& text) {
    return SetInteger(target.emplace(), min_value)(text);
  };
}

Setter SetPath(std::string& target, std::vector<std::string> endings) {
  return [&target, endings = std::move(endings)](const std::string& text) {
    target = text;
    const auto fits = [&](const std::string& ending) {
      return absl::EndsWithIgnoreCase(text, ending);
    };
    if (std::ranges::any_of(endings, fits)) return absl::OkStatus();
    return Expected("a name that ends in " + absl::StrJoin(endings, " or "), text);
  };
}

Setter SetPositive(std::optional<double>& target) {
  return [&target](const std::string& text) {
    target = ParseFinite(text);
    return target > 0 ? absl::OkStatus() : Expected("a number above 0", text);
  };
}

Setter SetSeconds(absl::Duration& target) {
  return [&target](const std::string& text) {
    const std::optional<double> seconds = ParseReal(text);
    if (!seconds || !(*seconds > 0)) return Expected("a number of seconds above 0", text);
    target = absl::Seconds(*seconds);
    return absl::OkStatus();
  };
}

Setter SetIntegers(std::vector<int64_t>& target, size_t min_count, size_t max_count,
                   int64_t min_value) {
  return SetList(target, min_count, max_count,
                 absl::StrCat("whole numbers from ", min_value, " up"),
                 [min_value](absl::string_view item) {
                   const std::optional<int64_t> value = ParseInteger(item);
                   return value >= min_value ? value : std::nullopt;
                 });
}

Setter SetReals(std::vector<double>& target, size_t min_count, size_t max_count) {
  return SetList(target, min_count, max_count, "finite numbers", ParseFinite);
}

Setter SetChoice(std::string& target, std::vector<std::string> choices) {
  return [&target, choices = std::move(choices)](const std::string& text) {
    const auto found = std::ranges::find_if(
        choices, [&](const std::string& choice) { return absl::EqualsIgnoreCase(choice, text); });
    if (found == choices.end()) return Expected(absl::StrJoin(choices, " or "), text);
    target = *found;
    return absl::OkStatus();
  };
}

Setter AddAssignment(std::map<std::string, std::string>& target) {
  return [&target](const std::string& text) {
    const std::pair<std::string, std::string> parts = absl::StrSplit(text, absl::MaxSplits('=', 1));
    if (parts.first.empty() || parts.second.empty()) {
      return Expected("a name, then '=', then a value", text);
    }
    if (!target.insert(parts).second) {
      return absl::InvalidArgumentError(Quote(parts.first) + " is given twice");
    }
    return absl::OkStatus();
  };
}

absl::Status CheckChoice(absl::string_view flag, const std::string& value,
                         const std::vector<std::string>& choices) {
  if (value.empty() || std::ranges::count(choices, value) > 0) return absl::OkStatus();
  return WithContext(flag, Expected(absl::StrJoin(choices, " or "), value));
}

absl::Status CheckPath(absl::string_view flag, const std::string& path,
                       const std::vector<std::string>& endings) {
  std::string unused;
  return path.empty() ? absl::OkStatus() : WithContext(flag, SetPath(unused, endings)(path));
}

absl::Status CheckAtLeast(absl::string_view flag, int64_t value, int64_t min_value) {
  int64_t unused = 0;
  return WithContext(flag, SetInteger(unused, min_value)(absl::StrCat(value)));
}

}  // namespace hetd::formats
