// What the drop-in library and its relay say to each other, one struct in each packet.
//
// The library lives in a program that may have a gRPC, a Protobuf and an Abseil of its own, so the
// job belongs to a process beside it: the relay. For each call, the library sends a Problem and
// gets a Place for each operand. It copies the operands there and says kRun, gets kDone or kFailed,
// copies the results out and says kDone.
#pragma once

#include <array>
#include <complex>
#include <cstdint>

#include "hetd/tile.h"

namespace hetd::blas {

inline constexpr int kRelaySocket = 3;  // The relay's descriptor for its end.
inline constexpr int kMaxOperands = 4;
inline constexpr int kPoolSlots = 16;

// Their operands are in the order of LAPACK's, with tau after a in kGels, and the eigenvectors
// after the values in kHeevd.
enum class Routine : uint8_t {
  kGemm,
  kSyrk,
  kHerk,
  kTrsm,
  kTrmm,
  kGetrf,
  kGetrs,
  kGesv,
  kPotrf,
  kPotrs,
  kPosv,
  kGeqrf,
  kGels,
  kHeevd,  // And ?syevd.
  kGesdd,
  // Forms of kGesv that return no factors, and fail at a bad pivot.
  kSolve,
  kAutoSolve,  // It has no pivots.
  kInvert,     // b is the identity, and becomes U⁻¹ L⁻¹.
};

// Letters are BLAS's, in capitals.
struct Operation {
  Routine routine;
  char side = 'L';
  char uplo = 'L';
  char trans_a = 'N';
  char trans_b = 'N';
  char diag = 'N';
  std::complex<double> alpha = 1;
  std::complex<double> beta = 0;
  char job = 'N';
};

struct Extent {
  ElementType type = ElementType::kF64;
  int64_t rows = 0;
  int64_t cols = 0;
  bool is_result = false;
};

struct Problem {
  Operation operation;
  int least_power = 0;  // A node with less, by PowerOf, declines it.
  int count = 0;
  std::array<Extent, kMaxOperands> operands;
};

// Where an operand's columns lie. When a slot has a new buffer, its segment's descriptor comes with
// the packet.
struct Place {
  int slot = -1;  // Or -1, which ends the call, if it is declined or there is no room.
  int64_t segment_bytes = 0;
  int64_t offset = 0;
  int64_t stride = 0;
};

enum class Word : uint8_t { kRun, kDone, kFailed };

}  // namespace hetd::blas
