// A flow from its settings to its results and their files, as `het lbm` has it. Link hetd::flow. To
// step a lattice yourself, see voxelise.h and lattice.h.
//
//   auto simulation = flow::Simulation::Create(job, {.preset = "cavity"}, {.outputs = {"u.vti"}});
//   auto result = std::move(*simulation).Run();
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "hetd/control.h"
#include "hetd/flow/voxelise.h"
#include "hetd/job.h"

namespace hetd::flow {

inline const std::vector<std::string> kPictures = {"speed", "vorticity", "pressure",
                                                   "wall-shear-stress", "osi"};

// For a run that a supervisor may stop and start again, as the daemon does a stored job's. Such a
// run writes checkpoints unasked, in a small part of its time, and goes on from the latest.
struct Recovery {
  std::string checkpoint;  // Where they go, unless Options::checkpoint is set.
  std::string latest;      // A second link to the latest. If it exists, the run resumes from it.
  std::function<void()> on_started{};  // From then on, `wants_suspension` is asked regularly.
  // Once it is true, the run writes a checkpoint and returns Cancelled.
  std::function<bool()> wants_suspension{};
  // Is told why `latest` is of no use, before the run starts anew.
  std::function<void(const absl::Status&)> on_restart{};
};

// A run's files. The members are named after the command's options, and messages call them by
// those.
struct Options {
  // With those that `settings` names.
  formats::Files files(const Settings& settings) const;

  std::string init{};                  // Populations to start from.
  std::string restart{};               // A checkpoint of the same case, to go on from.
  std::vector<std::string> outputs{};  // The fields, each as .vti, .vtp, .png or .npy.
  std::string picture{};               // What a .png shows: by default the speed.
  int64_t every = 0;         // Writes the outputs as a series too, at every so many steps.
  std::string forces{};      // The force on the obstacle over time, as CSV.
  std::string save_state{};  // The populations, as .npy.
  // Is written now and then, at a timeout or a cancellation, and at the end.
  std::string checkpoint{};
  absl::Duration checkpoint_every = absl::Minutes(10);
  std::optional<Recovery> recovery{};
  std::string series{};  // The openings and the probes over time, as CSV.
};

struct Steadiness {
  bool is_steady = false;
  // Of the velocity over the last `interval` steps, as a fraction. None after too few steps.
  std::optional<double> change;
  int64_t interval = 0;
};

struct ObstacleLoad {
  struct Shedding {
    double strouhal;
    double peak_drag;
    double peak_lift;
    bool is_regular;  // Otherwise it is the strongest frequency of a turbulent wake.
  };

  Vector3 force = {};                // In the case's units. It is NaN if no step was taken.
  std::optional<double> drag, lift;  // Coefficients, for an obstacle in a stream.
  std::optional<Shedding> shedding;  // If the lift swings.
};

// In SI units.
struct VesselFlow {
  bool is_mean = false;         // Over the last period of a waveform, or the time to average.
  std::vector<double> inflows;  // By opening. They are negative for an outlet.
  double mean_wall_shear_stress = 0;
  std::vector<double> pressures;  // By opening.
  bool is_of_period = false;      // Which of the two the means cover.
};

// At the last step, in the case's units.
struct Probe {
  Vector3 place = {};
  Vector3 velocity = {};
  double pressure = 0;
};

struct Result {
  Description description;
  int64_t steps = 0;  // From the start of the case, and so with those before a checkpoint.
  std::optional<int64_t> resumed_at_step;  // By a Recovery.
  double mlups = 0;
  FlowField field;  // In lattice units: see Description::units.
  double peak_mach = 0;
  std::optional<Steadiness> steadiness;  // If the run was to stop once it was steady.
  std::optional<ObstacleLoad> obstacle;
  std::optional<VesselFlow> vessel;
  std::vector<std::string> warnings;  // Besides those of the description.
  Work work;
  std::vector<Probe> probes{};
  double pressure_level = 0;  // To add to the field's pressures: see Lattice::PressureLevel.
};

class Simulation {
 public:
  // Checks the settings and the outputs' paths, voxelises, and sets the lattice to its first state.
  // The job must outlive the result.
  static absl::StatusOr<Simulation> Create(const Job& job, const Settings& settings,
                                           const Options& options = {});
  // The same, but it asks for the job only once the case is known to be sound. Each call of
  // `open_job` must give the same one.
  using JobSource = absl::FunctionRef<absl::StatusOr<std::reference_wrapper<const Job>>()>;
  static absl::StatusOr<Simulation> Create(JobSource open_job, const Settings& settings,
                                           const Options& options = {});

  Simulation(Simulation&& other) noexcept;
  ~Simulation();

  const Description& description() const;
  const Lattice& lattice() const;

  // Steps the flow to its end, and writes its files on the way and afterwards.
  absl::StatusOr<Result> Run(const Control& control = {}) &&;

  struct Start;

 private:
  explicit Simulation(std::unique_ptr<Start> start);

  std::unique_ptr<Start> start_;
};

}  // namespace hetd::flow
