#include "server/admin/users.h"

#include <pwd.h>

#include <array>
#include <climits>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "proto/wire.h"

namespace hetd {

std::string NameOf(uid_t user) {
  std::array<char, 16384> room{};
  passwd entry{};
  passwd* found = nullptr;
  getpwuid_r(user, &entry, room.data(), room.size(), &found);
  return found != nullptr ? wire::AsUtf8(found->pw_name) : absl::StrCat(user);
}

absl::StatusOr<uid_t> UserNamed(const std::string& name) {
  if (uid_t number = 0; absl::SimpleAtoi(name, &number)) return number;
  std::array<char, 16384> room{};
  passwd entry{};
  passwd* found = nullptr;
  if (name.size() < LOGIN_NAME_MAX)
    getpwnam_r(name.c_str(), &entry, room.data(), room.size(), &found);
  if (found != nullptr && name == found->pw_name) return found->pw_uid;
  return absl::NotFoundError(absl::StrCat("there is no user ", wire::Quoted(name)));
}

}  // namespace hetd
