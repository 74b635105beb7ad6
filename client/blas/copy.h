// Moves operands between a program's arrays and the pool.
#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <span>

#include "client/blas/protocol.h"

namespace hetd::blas {

// Stored by columns. Its shape and type are kept elsewhere.
struct Array {
  Array() = default;
  Array(const void* first, int64_t leading)
      : data(static_cast<std::byte*>(const_cast<void*>(first))), stride(leading) {}

  std::byte* data = nullptr;
  int64_t stride = 0;
};

// `uplo` is 'L' or 'U' for one triangle with its diagonal, and otherwise takes it all. `columns`,
// if there are any, says which column of `from` each of `to` is.
void Copy(const Extent& extent, char uplo, const Array& from, const Array& to,
          std::span<const int32_t> columns = {});

std::complex<double> ElementOf(const Array& a, ElementType type, int64_t i, int64_t j);

}  // namespace hetd::blas
