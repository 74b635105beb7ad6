// How short a time step a pulsatile flow needs.
//
// Blood in a rigid vessel is incompressible, but a lattice carries sound at 1/√3 cells a step. So
// the vessel rings like an organ pipe that is closed at the inlet, once in the time that sound
// takes to run its length four times. The step must be short enough for a period of the waveform to
// last many rings, and the waveform's corners must be rounded, or each would strike the pipe.
#pragma once

#include <complex>
#include <cstdint>
#include <numbers>
#include <vector>

namespace hetd::flow {

inline double StepsPerAcousticPeriod(double length) { return 4 * length * std::numbers::sqrt3; }

// A waveform that enters a rigid pipe. `rings` is always the number in one of its periods.
class Pulse {
 public:
  // The samples are as in an Inflow, and not all equal. Womersley's number is R √(ω/ν).
  Pulse(const std::vector<double>& waveform, double womersley);

  // The waveform without the harmonics that would ring.
  std::vector<double> Rounded(double rings) const;
  // How far that leaves the flows and the extremes of the pressure drop from those of an
  // incompressible fluid with the true waveform, as a fraction of their peaks.
  double Error(double rings) const;
  // The fewest that give a small error. Where the waveform has jumps or noise, none may.
  double RingsNeeded() const;
  // Womersley's number for the harmonics that make up the shear stress on the wall.
  double WomersleyAtWall() const;

 private:
  // The waveform over time, with each harmonic k multiplied by gain(k).
  std::vector<double> Response(const auto& gain) const;
  std::complex<double> Impedance(double harmonic) const;

  double womersley_;
  std::vector<std::complex<double>> harmonics_;  // From the mean on.
};

}  // namespace hetd::flow
