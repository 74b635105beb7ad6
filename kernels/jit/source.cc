#include "kernels/jit/source.h"

#include <algorithm>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "base/byte_count.h"
#include "base/status_macros.h"

namespace hetd::jit {
namespace {

using TokenSpan = absl::Span<const Token>;

constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

// The place of the bracket that closes the one at `open`, or the end.
size_t Closing(TokenSpan tokens, size_t open, absl::string_view closer) {
  int depth = 0;
  size_t at = open;
  for (; at < tokens.size(); ++at) {
    if (tokens[at].text == tokens[open].text) ++depth;
    if (tokens[at].text == closer && --depth == 0) break;
  }
  return at;
}

}  // namespace

std::string WithOwnLines(absl::string_view name, absl::string_view text) {
  return absl::StrCat("#line 1 \"", absl::CEscape(name), "\"\n",
                      absl::StripPrefix(text, kByteOrderMark), "\n\n");
}

absl::Status InUsersTerms(const absl::Status& error) {
  return {error.code(), absl::StrReplaceAll(error.message(), {{kUserPrefix, ""}})};
}

absl::StatusOr<std::unique_ptr<const Source>> Source::Parse(std::string name, std::string text) {
  if (text.size() > kMaxSourceBytes) {
    return absl::OutOfRangeError(
        absl::StrCat(name, ": a kernel's source may take at most ", ByteCount(kMaxSourceBytes)));
  }
  if (text.find('\0') != std::string::npos) {
    return absl::InvalidArgumentError(name + ": it holds zero bytes; save it as UTF-8 text");
  }
  std::unique_ptr<Source> source(new Source(std::move(name), std::move(text)));
  HETD_RETURN_IF_ERROR(source->FindFunctions());
  return source;
}

Source::Source(std::string name, std::string text)
    : name_(std::move(name)),
      text_(std::move(text)),
      tokens_(Tokenize(absl::StripPrefix(text_, kByteOrderMark))) {}

absl::Status Source::Refuse(const Token& at, absl::string_view cause) const {
  return absl::InvalidArgumentError(absl::StrCat(name_, ":", at.line, ": ", cause));
}

absl::Status Source::FindFunctions() {
  for (const std::vector<Token>& directive : tokens_.directives) {
    if (directive[0].text == "include") {
      return Refuse(directive[0], "kernels cannot include files, and have C's maths without");
    }
    for (const Token& token : directive) outside_functions_.insert(token.text);
  }
  const TypeNames types(tokens_);
  for (TokenSpan rest = tokens_.code; !rest.empty();) {
    if (rest[0].text == "KERNEL" || rest[0].text == "FUNCTION") {
      HETD_RETURN_IF_ERROR(ReadFunction(rest, types));
    } else {
      outside_functions_.insert(rest[0].text);
      rest.remove_prefix(1);
    }
  }
  if (kernels_.empty()) return absl::InvalidArgumentError(name_ + ": it defines no KERNEL");
  return absl::OkStatus();
}

absl::Status Source::ReadFunction(TokenSpan& rest, const TypeNames& types) {
  const size_t open = std::ranges::find(rest, "(", &Token::text) - rest.begin();
  const size_t close = Closing(rest, open, ")");
  if (open < 2 || !rest[open - 1].IsWord() || close + 1 >= rest.size() ||
      (rest[close + 1].text != "{" && rest[close + 1].text != ";")) {
    return Refuse(rest[0], absl::StrCat("expected a type, a name, parameters and a body after ",
                                        rest[0].text));
  }
  const absl::string_view name = rest[open - 1].text;
  const bool has_body = rest[close + 1].text == "{";
  const size_t last = has_body ? Closing(rest, close + 1, "}") : close + 1;
  if (last == rest.size()) return Refuse(rest[0], absl::StrCat(name, " has no closing brace"));

  if (rest[0].text == "KERNEL" && has_body) {
    const auto signature =
        ParseSignature(rest.subspan(1, open - 1), rest.subspan(open + 1, close - open - 1), types);
    if (!signature.ok()) {
      return Refuse(rest[0], absl::StrCat("kernel ", name, ": ", signature.status().message()));
    }
    // The same kernel may stand on both sides of an #if.
    const auto same = std::ranges::find(kernels_, name, &Signature::name);
    if (same == kernels_.end()) {
      kernels_.push_back(*signature);
    } else if (*same != *signature) {
      return Refuse(rest[0], absl::StrCat("there is another kernel named ", name));
    }
  }
  functions_.push_back({name, rest.first(last + 1)});
  rest.remove_prefix(last + 1);
  return absl::OkStatus();
}

Source::Words Source::ReachedFrom(const Signature& kernel) const {
  absl::flat_hash_map<absl::string_view, std::vector<TokenSpan>> definitions;
  for (const Function& function : functions_) definitions[function.name].push_back(function.tokens);

  std::vector<absl::string_view> unread(outside_functions_.begin(), outside_functions_.end());
  unread.emplace_back(kernel.name);
  Words reached;
  while (!unread.empty()) {
    const absl::string_view word = unread.back();
    unread.pop_back();
    if (!reached.insert(word).second) continue;
    for (const TokenSpan tokens : definitions[word]) {
      for (const Token& token : tokens) unread.push_back(token.text);
    }
  }
  return reached;
}

std::string Source::Renamed(absl::string_view text) const {
  std::string macros;
  for (const Function& function : functions_) {
    const absl::string_view name = function.name;
    absl::StrAppend(&macros, "#undef ", name, "\n#define ", name, " ", kUserPrefix, name, "\n");
  }
  return macros + WithOwnLines(name_, text);
}

std::string Source::Text() const { return Renamed(text_); }

std::string Source::TextFor(const Signature& kernel) const {
  const Words reached = ReachedFrom(kernel);
  std::string text = text_;
  for (const Function& function : functions_) {
    if (reached.contains(function.name)) continue;
    for (const Token& token : function.tokens) {
      std::fill_n(text.begin() + (token.text.data() - text_.data()), token.text.size(), ' ');
    }
  }
  return Renamed(text);
}

bool Source::NeedsF64(const Signature& kernel) const {
  return ReachedFrom(kernel).contains("double");
}

}  // namespace hetd::jit
