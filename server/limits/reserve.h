// How much of a shared resource one user may take, so that some is always left for the others.
#pragma once

#include <cstdint>
#include <filesystem>

namespace hetd::limits {

struct Supply {
  int64_t free;
  int64_t total;
};

// Of the file system that holds `path`, for an unprivileged user. Endless if it does not say.
Supply DiskSupply(const std::filesystem::path& path);

// What a user who has `held` may add, which is negative if they have too much already. `reserve`
// is a fraction of the total. Only users who hold less than that much may draw on it, and each of
// them leaves the same fraction of what they find. So nobody takes all of it.
int64_t RoomFor(int64_t held, Supply supply, double reserve);

}  // namespace hetd::limits
