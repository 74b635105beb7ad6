#include "client/cli/options/parser.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"

namespace hetd::cli {
namespace {

void AddOption(const Option& option, CLI::App& app) {
  if (option.count == Option::Count::kFlag) {
    app.add_flag_callback(
           option.names, [set = option.set] { set("").IgnoreError(); }, option.help)
        ->disable_flag_override();
    return;
  }
  const std::string name = option.names.substr(option.names.rfind(',') + 1);
  const CLI::callback_t callback = [name, set = option.set](const CLI::results_t& values) {
    for (const std::string& value : values) {
      const absl::Status status = set(value);
      if (!status.ok()) throw CLI::ValidationError(name, std::string(status.message()));
    }
    return true;
  };
  CLI::Option* added = app.add_option(option.names, callback, option.help);
  added->type_name(option.value_name)->required(option.count == Option::Count::kRequired);
  if (option.count != Option::Count::kRepeated) return;
  added->take_all();
  if (!name.starts_with('-')) added->expected(0, -1)->allow_extra_args();
}

// These go on both sides of the subcommand, so that each one's help lists them.
void AddCommonOptions(CommandLine& line, CLI::App& app) {
  AddOption(
      {"--address", "ADDRESS", "The daemon, as unix:PATH or HOST:PORT (default: HETD_ADDRESS)",
       SetText(line.address)},
      app);
  app.add_flag("--json")->description("Print one JSON object")->disable_flag_override();
}

using Words = absl::Span<const char* const>;

// Where `usage.rest` begins among the words that follow the command's name, or else their end.
const char* const* StartOfRest(const Usage& usage, Words words) {
  if (!usage.wraps_command) return std::find(words.begin(), words.end(), absl::string_view("--"));
  bool is_value = false;
  return std::ranges::find_if(words, [&](std::string_view word) {
    if (std::exchange(is_value, false)) return false;
    const auto option = std::ranges::find(usage.options, word, &Option::names);
    is_value =
        option == usage.options.end() ? word == "--address" : option->count != Option::Count::kFlag;
    return word == "--" || !word.starts_with('-');
  });
}

}  // namespace

absl::StatusOr<CommandLine> ParseCommandLine(absl::Span<const char* const> argv,
                                             absl::Span<const Usage> usages) {
  CommandLine line;
  CLI::App app("Computes on this node's CPUs and GPUs, through hetd.", "het");
  app.require_subcommand(0, 1);
  app.set_version_flag("--version", "", "Print the version and exit");
  AddCommonOptions(line, app);
  const auto* const dashes = std::find(argv.begin(), argv.end(), absl::string_view("--"));
  const auto* named = dashes;  // The first word that names a command.
  std::vector<std::string>* rest = nullptr;
  const char* const* start_of_rest = argv.end();
  for (const Usage& usage : usages) {
    if (const auto* word = std::find(argv.begin() + 1, named, usage.name); word != named) {
      named = word;
      rest = usage.rest;
      start_of_rest = StartOfRest(usage, argv.subspan(word + 1 - argv.begin()));
    }
    CLI::App* subcommand = app.add_subcommand(usage.name, usage.summary);
    for (const Option& option : usage.options) AddOption(option, *subcommand);
    AddCommonOptions(line, *subcommand);
    subcommand->callback([&line, index = &usage - usages.data()] { line.command = index; });
  }

  if (rest != nullptr && start_of_rest != argv.end()) {
    rest->assign(start_of_rest + (start_of_rest == dashes ? 1 : 0), argv.end());
    argv = argv.first(start_of_rest - argv.begin());
  }

  try {
    app.parse(static_cast<int>(argv.size()), argv.data());
  } catch (const CLI::CallForHelp&) {
    return CommandLine{.help = app.help()};
  } catch (const CLI::CallForVersion&) {
    return CommandLine{.version = true};
  } catch (const CLI::ParseError& error) {
    const std::vector<CLI::App*> given = app.get_subcommands();
    return absl::InvalidArgumentError(absl::StrCat(
        error.what(), " (see het ", given.empty() ? "" : given[0]->get_name() + " ", "--help)"));
  }
  if (!line.command) {
    return absl::InvalidArgumentError("a command is required (see het --help)");
  }
  return line;
}

bool WantsJson(absl::Span<const char* const> argv) {
  for (const absl::string_view argument : argv) {
    if (argument == "--") break;
    if (argument == "--json") return true;
  }
  return false;
}

}  // namespace hetd::cli
