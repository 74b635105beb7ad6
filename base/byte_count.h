// Sizes in messages.
#pragma once

#include <string>

namespace hetd {

// "512 bytes", or "8000000000 bytes (7.45 GiB)". A double, since refused sizes overflow integers.
std::string ByteCount(double bytes);

}  // namespace hetd
