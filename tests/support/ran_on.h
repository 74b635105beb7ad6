// How a case tells the GPU bundle's table which device it ran on.
#pragma once

#include <iostream>
#include <string>

namespace hetd::test {

inline void SayRanOn(const std::string& model) {
  std::cout << "[  DEVICE  ] " << model << '\n' << std::flush;
}

}  // namespace hetd::test
