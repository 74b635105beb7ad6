#include "kernels/dense/counts.h"

#include <algorithm>
#include <cmath>

#include "kernels/dense/cpu/columns.h"
#include "kernels/dense/cpu/product.h"

namespace hetd::dense::counts {
namespace {

constexpr double kLineBytes = 64;

double Rows(const Tile& tile) { return static_cast<double>(tile.rows()); }
double Cols(const Tile& tile) { return static_cast<double>(tile.cols()); }

// How often `size` must be halved to be at most `leaf`.
double Levels(double size, double leaf) { return std::max(std::log2(size / leaf), 0.0); }

// Where a product finds an operand.
enum class Source : uint8_t { kMemory, kCache, kPacked };

Source LeftSource(const std::optional<Tile>& packed) {
  return packed ? Source::kPacked : Source::kMemory;
}

// Follows the host's primitives through a kernel.
class Counter {
 public:
  Counter(const Tile& tile, Work& work)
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
  void Exchange(double count, const Tile& a) {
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
void FactorOnDevice(const Tile& a, Work& work) {
  work.steps = Cols(a);
  work.bytes *= std::max(std::log2(work.steps / 4), 1.0);
}

// And a triangular solve goes by blocks of rows.
void SolveOnDevice(const Tile& t, Work& work) { work.steps = Cols(t) / 32; }

void Reflect(const Tile& v, const Tile& a, Source reflectors, Work& work) {
  SolveOnDevice(v, work);
  const double rows = Rows(v), order = Cols(v), cols = Cols(a);
  Counter counter(v, work);
  counter.Multiply(order, cols, rows, Source::kMemory, Source::kMemory);
  counter.Substitute(order, cols, Source::kCache);
  counter.Multiply(rows, cols, order, reflectors, Source::kCache);
}

}  // namespace

void Product(const Tile& a, const Tile& c, const std::optional<Tile>& packed, Work& work) {
  // The host turns a product whose result is stored by rows.
  const bool turns = c.transposed;
  const double m = Rows(c), n = Cols(c), k = Cols(a);
  Counter(c, work).Multiply(turns ? n : m, turns ? m : n, k, LeftSource(packed), Source::kMemory,
                            work.flops / (IsComplex(c.type()) ? 4 : 1) / (2 * m * n * k));
}

void Triangle(const Tile& t, const Tile& b, Work& work) {
  SolveOnDevice(t, work);
  Counter(t, work).Substitute(Cols(t), Cols(b), Source::kMemory);
}

void Pack(const Tile& a, const Tile& packed, Work& work) {
  Counter counter(a, work);
  counter.Pack(Rows(a) * Cols(a));
  counter.Move(Rows(packed));
  counter.Serialise(0, 1);
}

void Lu(const Tile& a, Work& work) {
  FactorOnDevice(a, work);
  Counter counter(a, work);
  counter.Factor(Rows(a), Cols(a), /*products=*/1, /*slowness=*/1);
  counter.Serialise(Cols(a), 1.3 * Cols(a));
  counter.ShareTop(Cols(a), 12);
}

// An exchange touches a cache line in each of two rows, however tall the tile.
void Laswp(const Tile& pivots, const Tile& a, Work& work) {
  work.bytes *= std::min(8 * Rows(pivots) / Rows(a), 1.0);
  Counter(a, work).Exchange(Rows(pivots), a);
}

void LuUpdate(const Tile& panel, const Tile& a, const std::optional<Tile>& packed, Work& work) {
  SolveOnDevice(panel, work);
  const double order = Cols(panel), cols = Cols(a);
  Counter counter(panel, work);
  counter.Exchange(order, a);
  counter.Substitute(order, cols, Source::kCache);
  counter.Multiply(Rows(panel) - order, cols, order, LeftSource(packed), Source::kCache);
}

// Below its square top, a Cholesky panel is one triangular solve.
void Cholesky(const Tile& a, Work& work) {
  const double order = Cols(a);
  work.steps = order / 8;
  Counter counter(a, work);
  counter.Substitute(order, Rows(a), Source::kMemory);
  counter.Serialise(2 * order / 3, order / 32);
  counter.ShareTop(order, 8);
}

void Qr(const Tile& a, Work& work) {
  FactorOnDevice(a, work);
  Counter counter(a, work);
  counter.Factor(Rows(a), Cols(a), /*products=*/3, /*slowness=*/10);
  counter.Serialise(5 * Cols(a), 3.5 * Cols(a));
  counter.ShareTop(Cols(a), 48);
  work.on_cores->extra_flops += work.flops / 2;  // To couple the reflectors.
}

void Reflection(const Tile& v, const Tile& a, const std::optional<Tile>& packed, Work& work) {
  Reflect(v, a, LeftSource(packed), work);
}

// The square top costs little to pack, so that is not counted.
void TopReflection(const Tile& v, const Tile& a, const Tile& sums, Work& work) {
  Reflect(v, a, Source::kPacked, work);
  work.on_cores->moved_bytes += static_cast<double>(sums.bytes());
}

}  // namespace hetd::dense::counts
