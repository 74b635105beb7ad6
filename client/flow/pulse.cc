#include "client/flow/pulse.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace hetd::flow {
namespace {

using Complex = std::complex<double>;
using std::numbers::pi;

// Replaces x by Σ x[j] exp(2πi jk/n), for n a power of two.
void Fourier(std::vector<Complex>& x) {
  const size_t n = x.size();
  std::vector<Complex> next(n);
  for (size_t done = 1, rest = n / 2; rest > 0; done *= 2, rest /= 2) {
    for (size_t k = 0; k < done; ++k) {
      const Complex turn = std::polar(1.0, pi * static_cast<double>(k) / static_cast<double>(done));
      for (size_t j = 0; j < rest; ++j) {
        const Complex even = x[2 * k * rest + j], odd = turn * x[(2 * k + 1) * rest + j];
        next[k * rest + j] = even + odd;
        next[(k + done) * rest + j] = even - odd;
      }
    }
    x.swap(next);
  }
}

// The part of a harmonic that is kept: all up to a fifth of the pipe's own note, and none of that.
double Kept(double harmonic, double rings) {
  const double fading = std::clamp((harmonic / rings - 0.2) / 0.8, 0.0, 1.0);
  return (1 + std::cos(pi * fading)) / 2;
}

// The part of a harmonic's impedance that accelerates the fluid.
Complex Inertia(double harmonic, double womersley) {
  return {0, harmonic * womersley * womersley / 8};
}

double Peak(const std::vector<double>& values) {
  const auto [least, most] = std::ranges::minmax(values);
  return std::max(most, -least);
}

}  // namespace

Pulse::Pulse(const std::vector<double>& waveform, double womersley) : womersley_(womersley) {
  const size_t size = waveform.size(), fine = std::bit_ceil(std::max<size_t>(4 * size, 4096));
  harmonics_.resize(fine);
  for (size_t i = 0; i < fine; ++i) {
    const size_t sample = i * size / fine;
    const double part = static_cast<double>(i * size % fine) / static_cast<double>(fine);
    harmonics_[i] = std::lerp(waveform[sample], waveform[(sample + 1) % size], part);
  }
  Fourier(harmonics_);
  harmonics_.resize(fine / 2);
  for (Complex& harmonic : harmonics_) harmonic = 2.0 * conj(harmonic) / static_cast<double>(fine);
  harmonics_[0] /= 2;
}

std::vector<double> Pulse::Response(const auto& gain) const {
  std::vector<Complex> terms(2 * harmonics_.size());
  terms[0] = harmonics_[0];
  for (size_t k = 1; k < harmonics_.size(); ++k) {
    terms[k] = harmonics_[k] * gain(static_cast<double>(k));
  }
  Fourier(terms);
  std::vector<double> values(terms.size());
  std::ranges::transform(terms, values.begin(), [](Complex term) { return term.real(); });
  return values;
}

// Over Poiseuille's. It is within 4% of Womersley's, and needs no Bessel functions.
Complex Pulse::Impedance(double harmonic) const {
  const Complex inertia = Inertia(harmonic, womersley_);
  return inertia + std::sqrt(1.0 + inertia / 2.0);
}

std::vector<double> Pulse::Rounded(double rings) const {
  return Response([&](double k) { return Kept(k, rings); });
}

// The pipe is a transmission line. With γ its propagation constant times its length, the outflow is
// the inflow over cosh γ, and the pressure drop is the incompressible one times tanh γ / γ.
double Pulse::Error(double rings) const {
  const auto gamma = [&](double k) {
    const Complex inertia = Inertia(k, womersley_);
    return Complex(0, pi / 2 * k / rings) * std::sqrt(Impedance(k) / inertia);
  };
  const std::vector<double> flow = Response([](double) { return 1.0; }), inflow = Rounded(rings);
  const std::vector<double> outflow = Response(
      [&](double k) { return k < rings ? Kept(k, rings) / std::cosh(gamma(k)) : Complex(); });
  double miss = 0;
  for (size_t i = 0; i < flow.size(); ++i) {
    miss = std::max({miss, std::abs(inflow[i] - flow[i]), std::abs(outflow[i] - flow[i]),
                     std::abs(outflow[i] - inflow[i])});
  }
  // The true pressure jumps at each corner, where its series would overshoot without a bell.
  const double bell = std::max(4 * rings, 200.0);
  const std::vector<double> exact =
      Response([&](double k) { return std::exp(-std::pow(k / bell, 2)) * Impedance(k); });
  const auto [least, most] = std::ranges::minmax(Response([&](double k) {
    return k < rings ? Kept(k, rings) * Impedance(k) * std::tanh(gamma(k)) / gamma(k) : Complex();
  }));
  const auto [exact_least, exact_most] = std::ranges::minmax(exact);
  return std::max({miss / Peak(flow), std::abs(most - exact_most) / Peak(exact),
                   std::abs(least - exact_least) / Peak(exact)});
}

double Pulse::RingsNeeded() const {
  constexpr double kFewest = 10, kGrowth = 1.125, kWantedError = 0.025;
  // The search ends well above the harmonics that hold nearly all of the variance.
  double variance = 0;
  for (size_t k = 1; k < harmonics_.size(); ++k) variance += norm(harmonics_[k]);
  size_t main = 0;
  for (double held = 0; held < 0.95 * variance;) held += norm(harmonics_[++main]);
  const double most = std::max(64.0, 16.0 * static_cast<double>(main));

  double rings = kFewest;
  while (rings < most && Error(rings) > kWantedError) rings *= kGrowth;
  return rings;
}

// The stress of harmonic k goes with its impedance less its inertia, and the error that cells make
// in it with the square of its own Womersley number, which is k times the first one's.
double Pulse::WomersleyAtWall() const {
  constexpr int kHarmonics = 20;
  double total = norm(harmonics_[0]), weighted = 0;
  for (int k = 1; k <= kHarmonics; ++k) {
    const Complex inertia = Inertia(k, womersley_);
    const double power = norm(harmonics_[k] * (Impedance(k) - inertia));
    total += power;
    weighted += power * k * k;
  }
  return total > 0 ? womersley_ * std::pow(weighted / total, 0.25) : 0;
}

}  // namespace hetd::flow
