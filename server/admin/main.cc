// hetd-admin: the daemon's certificate, the credentials of its remote users, and its store.
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <iostream>

#include "CLI/CLI.hpp"
#include "absl/functional/function_ref.h"
#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "base/digest.h"
#include "base/files.h"
#include "base/random_id.h"
#include "base/status_macros.h"
#include "server/admin/certificate.h"
#include "server/admin/credentials.h"
#include "server/admin/owner.h"
#include "server/admin/store_commands.h"
#include "server/admin/users.h"

namespace hetd::admin {
namespace {

namespace fs = std::filesystem;

constexpr absl::Duration kDay = absl::Hours(24);
constexpr absl::Duration kCertificateLife = absl::Hours(24 * 3650);

struct Flags {
  std::string state = "/var/lib/hetd";
  std::string user, token_file, certificate, id, backup;
  std::vector<std::string> hosts;
  double days = 365;
};

void Print(const Credential& credential) {
  absl::PrintF("%.12s  %-11s  %-12s  until %s\n", credential.digest, credential.kind,
               credential.user,
               absl::FormatTime("%F %T UTC", credential.expiry, absl::UTCTimeZone()));
}

absl::Status Add(const Flags& flags, const Credential& credential) {
  HETD_RETURN_IF_ERROR(UserNamed(credential.user).status());
  HETD_RETURN_IF_ERROR(
      AsOwnerOf(flags.state, [&] { return Credentials(flags.state).Add(credential); }));
  Print(credential);
  return absl::OkStatus();
}

// `first` is done only once the token's file has been written.
absl::Status MakeToken(const Flags& flags, absl::FunctionRef<absl::Status()> first) {
  HETD_RETURN_IF_ERROR(UserNamed(flags.user).status());
  HETD_ASSIGN_OR_RETURN(const std::string secret, UnguessableId());
  const std::string token = "hetd_" + secret;
  HETD_RETURN_IF_ERROR(WritePrivateFile(flags.token_file, token + "\n"));
  absl::Status status = first();
  if (status.ok())
    status = Add(flags, {Digest(token), "token", flags.user, absl::Now() + flags.days * kDay});
  if (!status.ok()) unlink(flags.token_file.c_str());
  return status;
}

absl::Status MakeKeyPair(Flags flags) {
  if (flags.hosts.empty()) {
    std::array<char, HOST_NAME_MAX + 1> name{};
    gethostname(name.data(), HOST_NAME_MAX);
    flags.hosts = {name.data(), "localhost", "127.0.0.1", "::1"};
  }
  HETD_ASSIGN_OR_RETURN(const KeyPair pair,
                        MakeCertificate(flags.hosts, absl::Now() + kCertificateLife));
  const fs::path state = flags.state, certificate = state / kCertificatePath;
  std::error_code ignored;  // What follows names what is wrong.
  fs::create_directories(state, ignored);
  return AsOwnerOf(flags.state, [&]() -> absl::Status {
    fs::create_directory(certificate.parent_path(), ignored);
    HETD_RETURN_IF_ERROR(WritePrivateFile(state / kKeyPath, pair.key));
    HETD_RETURN_IF_ERROR(WritePrivateFile(certificate, pair.certificate));
    chmod(certificate.c_str(), 0644);
    std::cout << "Clients take a copy of " << certificate.string() << " as HETD_CA_FILE.\n";
    return absl::OkStatus();
  });
}

absl::Status ManageCredentials(const std::string& command, const Flags& flags) {
  if (command == "init") return MakeToken(flags, [&] { return MakeKeyPair(flags); });
  if (command == "token") return MakeToken(flags, absl::OkStatus);
  if (command == "trust") {
    HETD_ASSIGN_OR_RETURN(const std::string pem, ReadSmallFile(flags.certificate));
    HETD_ASSIGN_OR_RETURN(const CertificateFacts facts, Examine(pem));
    return Add(flags, {facts.digest, "certificate", flags.user, facts.expiry});
  }
  return AsOwnerOf(flags.state, [&]() -> absl::Status {
    const Credentials credentials(flags.state);
    if (command == "revoke") return credentials.Revoke(flags.id).status();
    HETD_ASSIGN_OR_RETURN(const std::vector<Credential> all, credentials.List());
    std::ranges::for_each(all, Print);
    return absl::OkStatus();
  });
}

// False if the store is not sound.
absl::StatusOr<bool> Run(const std::string& command, const Flags& flags) {
  if (command == "backup") return BackUpState(flags.state, flags.backup);
  if (command == "check") return CheckStore(flags.state);
  if (command == "repair") return RepairStore(flags.state);
  HETD_RETURN_IF_ERROR(ManageCredentials(command, flags));
  return true;
}

}  // namespace
}  // namespace hetd::admin

int main(int argc, char** argv) {
  hetd::admin::Flags flags;
  CLI::App app("Lets users on other machines in, and looks after the stored jobs.", "hetd-admin");
  app.require_subcommand(1);
  auto* const init = app.add_subcommand("init", "Make the daemon's certificate and a first token");
  auto* const token = app.add_subcommand("token", "Make a token");
  auto* const trust = app.add_subcommand("trust", "Accept a client's certificate");
  auto* const list = app.add_subcommand("list", "List the tokens and certificates");
  auto* const revoke = app.add_subcommand("revoke", "Withdraw one, at once");
  auto* const backup = app.add_subcommand("backup", "Copy the state, even while the daemon runs");
  auto* const check = app.add_subcommand("check", "Read the whole store, and say what is wrong");
  auto* const repair = app.add_subcommand("repair", "Rebuild the store's database");
  for (CLI::App* command : {init, token, trust, list, revoke, backup, check, repair})
    command->add_option("--state", flags.state, "The daemon's folder")->capture_default_str();
  for (CLI::App* command : {init, token, trust})
    command->add_option("--user", flags.user, "A login name or a uid, to act as")->required();
  for (CLI::App* command : {init, token}) {
    command->add_option("-o,--output", flags.token_file, "A new file for the token")->required();
    command->add_option("--days", flags.days, "How long the token lasts")
        ->capture_default_str()
        ->check(CLI::Range(0.0, 36500.0));
  }
  init->add_option("--host", flags.hosts, "The names and addresses by which clients will call")
      ->delimiter(',');
  trust->add_option("CERTIFICATE", flags.certificate, "A file in PEM")->required();
  revoke->add_option("ID", flags.id, "As `list` shows it")->required();
  backup->add_option("FOLDER,-o,--output", flags.backup, "A new folder")->required();
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : 2;
  }
  const absl::StatusOr<bool> is_sound =
      hetd::admin::Run(app.get_subcommands()[0]->get_name(), flags);
  if (is_sound.ok()) return *is_sound ? 0 : 1;
  std::cerr << "hetd-admin: " << is_sound.status().message() << '\n';
  return 2;
}
