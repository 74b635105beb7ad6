#include "kernels/dense/counts.h"

#include <algorithm>
#include <cmath>

#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/product.h"
#include "kernels/dense/flops.h"
#include "scheduler/operation/kernel.h"

namespace hetd::dense::counts {
namespace {

using flops::Cols;
using flops::Rows;

constexpr double kLineBytes = 64;

// How often `size` must be halved to be at most `leaf`.
double Levels(double size, double leaf) { return std::max(std::log2(size / leaf), 0.0); }

// Where a product finds an operand.
enum class Source : uint8_t { kMemory, kCache, kPacked };

Source LeftSource(const Call& call, size_t tiles) {
  return call.operands.size() > tiles ? Source::kPacked : Source::kMemory;
}

// Follows the host's primitives through a kernel.
class Counter {
 public:
  Counter(const scheduler::Tile& tile, Work& work)
      : reals_(IsComplex(tile.type()) ? 2 : 1),
        bytes_(SizeOf(tile.type())),
        counts_(work.on_cores.emplace()) {}

  // Of m × k and k × n, of which the part `stored` is wanted.
  void Multiply(double m, double n, double k, Source left, Source right, double stored = 1) {
    if (m == 0) return;
    const double passed = stored * m * n * std::ceil(k * bytes_ / cpu::kSliverBytes);
    counts_.passed += reals_ * passed;
    counts_.streamed_bytes += 2 * bytes_ * passed;
    Pack(k * n, right);
    if (m >= k) counts_.packed_by_each += reals_ * k * n;
    const double read = m * k * std::ceil(n / cpu::kBandColumns);
    if (left == Source::kPacked || n <= cpu::kUnpackedColumns) {
      counts_.streamed_bytes += (left == Source::kPacked ? reals_ : 1) * bytes_ * read;
    } else {
      Pack(read, left);
    }
    Begin();
  }

  void Pack(double elements, Source source = Source::kMemory) {
    counts_.packed += reals_ * elements;
    if (source == Source::kMemory) Move(elements);
  }
  void Move(double elements) { counts_.moved_bytes += bytes_ * elements; }

  // The right-hand sides are packed, and copied back.
  void Substitute(double order, double sides, Source source) {
    Pack(order * order / 2);
    counts_.packed += 2 * reals_ * order * sides;
    counts_.packed_by_each += reals_ * order * order / 2;  // One packs while the others wait.
    if (source == Source::kMemory) counts_.streamed_bytes += 2 * bytes_ * order * sides;
    Begin();
  }

  // In a matrix stored by columns, each far row costs a cache line, unless it shares one.
  void Exchange(double count, const scheduler::Tile& a) {
    const double lines = static_cast<double>(a.rows()) * bytes_ / kLineBytes;
    const double near = count * bytes_;
    const double far = a.transposed ? near : -std::expm1(-count / lines) * lines * kLineBytes;
    const auto cols = static_cast<double>(a.cols());
    counts_.moved_bytes += 2 * cols * std::min(near + far, lines * kLineBytes);
    counts_.packed += 2 * reals_ * count * cols;
    Begin();
  }

  // By halves. Each level of the recursion updates half of the panel by the other half, in
  // `products` products, and the wide ones pack it. `slowness` compares its narrow steps with LU's.
  void Factor(double m, double n, double products, double slowness) {
    const double half = reals_ * m * n / 2, bytes = bytes_ * m * n;
    counts_.passed += half * Levels(n, cpu::kStripWidth);
    counts_.packed += products * half * Levels(n, 2 * cpu::kUnpackedColumns);
    counts_.in_panels += slowness * reals_ * m * n;
    counts_.moved_bytes += bytes;
    counts_.streamed_bytes += bytes * (1 + 2 * products * Levels(bytes, kCacheBytes));
  }

  // A gang's cores pass a panel's square top to and fro. That is counted as if each packed it so
  // many `times`, which are fitted to gangs of two.
  void ShareTop(double n, double times) { counts_.packed_by_each += times * reals_ * n * n; }

  void Serialise(double columns, double forks) {
    counts_.columns += columns;
    counts_.forks += forks;
  }

 private:
  // A primitive takes about a microsecond to set up its loops and to warm its first cache lines.
  void Begin() {
    counts_.extra_flops += 5e4;
    counts_.forks += 1;
  }

  const double reals_;
  const double bytes_;
  scheduler::CoreWork& counts_;
};

// On an accelerator, a factorisation goes column by column, and each level of its recursion passes
// over the tile.
void FactorOnDevice(const Call& call, Work& work) {
  work.steps = Cols(call, 0);
  work.bytes *= std::max(std::log2(work.steps / 4), 1.0);
}

// And a triangular solve goes by blocks of rows.
void SolveOnDevice(const Call& call, Work& work) { work.steps = Cols(call, 0) / 32; }

}  // namespace

void Product(const Call& call, Work& work) {
  // The host turns a product whose result is stored by rows.
  const bool turns = call.tile(2).transposed;
  const double m = Rows(call, 2), n = Cols(call, 2), k = Cols(call, 0);
  Counter(call.tile(2), work)
      .Multiply(turns ? n : m, turns ? m : n, k, LeftSource(call, 3), Source::kMemory,
                call.kernel->flops(call) / (2 * m * n * k));
}

void Triangle(const Call& call, Work& work) {
  SolveOnDevice(call, work);
  Counter(call.tile(0), work).Substitute(Cols(call, 0), Cols(call, 1), Source::kMemory);
}

void Pack(const Call& call, Work& work) {
  Counter counter(call.tile(0), work);
  counter.Pack(Rows(call, 0) * Cols(call, 0));
  counter.Move(Rows(call, 1));
  counter.Serialise(0, 1);
}

void Lu(const Call& call, Work& work) {
  FactorOnDevice(call, work);
  Counter counter(call.tile(0), work);
  counter.Factor(Rows(call, 0), Cols(call, 0), /*products=*/1, /*slowness=*/1);
  counter.Serialise(Cols(call, 0), 1.3 * Cols(call, 0));
  counter.ShareTop(Cols(call, 0), 12);
}

// An exchange touches a cache line in each of two rows, however tall the tile.
void Laswp(const Call& call, Work& work) {
  work.bytes *= std::min(8 * Rows(call, 0) / Rows(call, 1), 1.0);
  Counter(call.tile(1), work).Exchange(Rows(call, 0), call.tile(1));
}

void LuUpdate(const Call& call, Work& work) {
  SolveOnDevice(call, work);
  const double order = Cols(call, 0), cols = Cols(call, 2);
  Counter counter(call.tile(0), work);
  counter.Exchange(order, call.tile(2));
  counter.Substitute(order, cols, Source::kCache);
  counter.Multiply(Rows(call, 0) - order, cols, order, LeftSource(call, 3), Source::kCache);
}

// Below its square top, a Cholesky panel is one triangular solve.
void Cholesky(const Call& call, Work& work) {
  const double order = Cols(call, 0);
  work.steps = order / 8;
  Counter counter(call.tile(0), work);
  counter.Substitute(order, Rows(call, 0), Source::kMemory);
  counter.Serialise(2 * order / 3, order / 32);
  counter.ShareTop(order, 8);
}

void Qr(const Call& call, Work& work) {
  FactorOnDevice(call, work);
  Counter counter(call.tile(0), work);
  counter.Factor(Rows(call, 0), Cols(call, 0), /*products=*/3, /*slowness=*/10);
  counter.Serialise(5 * Cols(call, 0), 3.5 * Cols(call, 0));
  counter.ShareTop(Cols(call, 0), 48);
  work.on_cores->extra_flops += work.flops / 2;  // To couple the reflectors.
}

void Reflection(const Call& call, Work& work) {
  SolveOnDevice(call, work);
  const double rows = Rows(call, 0), order = Cols(call, 0), cols = Cols(call, 3);
  Counter counter(call.tile(0), work);
  counter.Multiply(order, cols, rows, Source::kMemory, Source::kMemory);
  counter.Substitute(order, cols, Source::kCache);
  counter.Multiply(rows, cols, order, LeftSource(call, 4), Source::kCache);
}

void TopReflection(const Call& call, Work& work) {
  Reflection(call, work);
  work.on_cores->moved_bytes += static_cast<double>(call.tile(4).bytes());
}

}  // namespace hetd::dense::counts
