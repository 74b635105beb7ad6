#include "server/limits/reserve.h"

#include <sys/statvfs.h>

#include <algorithm>

namespace hetd::limits {
namespace {

constexpr int64_t kEndless = int64_t{1} << 60;

int64_t Part(double fraction, int64_t amount) {
  return static_cast<int64_t>(fraction * static_cast<double>(amount));
}

}  // namespace

Supply DiskSupply(const std::filesystem::path& path) {
  struct statvfs disk{};
  if (statvfs(path.c_str(), &disk) != 0 || disk.f_blocks == 0) return {kEndless, kEndless};
  const auto bytes = [&](uint64_t blocks) {
    return static_cast<int64_t>(std::min<uint64_t>(blocks, kEndless / disk.f_frsize) *
                                disk.f_frsize);
  };
  const Supply blocks{bytes(disk.f_bavail), bytes(disk.f_blocks)};
  // Once inodes are scarce, no larger a part of it is free than of those.
  if (disk.f_favail >= disk.f_files / 4) return blocks;
  const double inodes = static_cast<double>(disk.f_favail) / static_cast<double>(disk.f_files);
  return {std::min(blocks.free, Part(inodes, blocks.total)), blocks.total};
}

int64_t RoomFor(int64_t held, Supply supply, double reserve) {
  const int64_t reserved = Part(reserve, supply.total);
  const int64_t found = std::min(supply.free + held, reserved);
  return std::max(supply.free - reserved, found - Part(reserve, found) - held);
}

}  // namespace hetd::limits
