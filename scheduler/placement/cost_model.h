// Predicts how long a task takes on each device, and a copy on each link. It starts from counts of
// operations and bytes and the devices' rates, and every task corrects it.
#pragma once

#include <atomic>
#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "scheduler/device/device.h"
#include "scheduler/operation/work.h"
#include "scheduler/placement/curve.h"

namespace hetd::scheduler {

struct Kernel;

// What has been learned of one kernel or link on one device, in a form that can be stored.
struct MeasuredCurve {
  std::string subject;
  int device;
  bool is_f64;
  std::vector<Curve::Class> classes;
};

// All that a model is made from.
struct ModelData {
  std::vector<Rates> rates;  // By device. Those that are missing take the defaults.
  std::vector<MeasuredCurve> lessons;
};

// Thread-safe. It reads no clock, and all times are in seconds.
class CostModel {
 public:
  // One kernel's curves. They last as long as the model.
  class Costs {
   public:
    explicit Costs(size_t devices) : curves_(2 * devices) {}

   private:
    friend class CostModel;
    Curve& curve(int device, bool is_f64) { return curves_[2 * device + (is_f64 ? 1 : 0)]; }

    std::vector<Curve> curves_;
    bool uses_team_ = false;
  };

  // The devices must outlive it.
  CostModel(absl::Span<Device* const> devices, ModelData knowledge);

  Costs& Of(const Kernel& kernel);

  // A task's time once its tiles are in place: from the rates alone, and with what has been learned
  // and the lease as it is now.
  double Nominal(const Costs& costs, const Work& work, int device) const;
  double Seconds(Costs& costs, const Work& work, int device) const;
  // How many such tasks the device runs side by side: with all its workers, or the leased ones.
  int NominalLanes(const Costs& costs, int device) const;
  int Lanes(const Costs& costs, int device) const;
  // How long a task keeps the whole device from others.
  double Load(Costs& costs, const Work& work, int device) const {
    return Seconds(costs, work, device) * GangOf(work, device) / Lanes(costs, device);
  }
  // The time of a task that gathers cores, if it had so many from its start.
  double GangSeconds(Costs& costs, const Work& work, int cores) const;
  void Learn(Costs& costs, const Work& work, int device, double seconds);

  // For a copy between two spaces, by way of the host if it must.
  double Transfer(int from, int to, double bytes) const;
  // For one that was direct.
  void LearnTransfer(int from, int to, double bytes, double seconds);

  // What is still to pay before the device's first task. A job that has computed for as long as the
  // start takes will probably go on, so the figure falls as it does.
  double Startup(int device) const;
  bool IsStarted(int device) const { return Has(started_.load(std::memory_order_relaxed), device); }
  // Whether a task that loses this much on the device is worth it, to see how the device does now.
  // True counts as a use.
  bool ClaimTrial(int device, double loss);
  void NoteUse(int device);

  // Of the devices that are the same cores, keeps only the best for this work.
  DeviceSet Contenders(Costs& costs, const Work& work, DeviceSet devices) const;

  void SetLeased(int device, int workers);
  DeviceSet leased() const { return leased_.load(std::memory_order_relaxed); }

  const Rates& rates(int device) const { return devices_[device].rates; }
  const DeviceInfo& info(int device) const { return *devices_[device].info; }
  int host() const { return host_; }  // Or kNoDevice.
  DeviceSet all() const { return all_; }
  // Those with processors of their own.
  DeviceSet accelerators() const { return all_ & ~on_cores_; }
  bool Reaches(int device, int peer) const { return Has(devices_[device].peers, peer); }
  // The space in which the device finds tiles without a copy.
  int SpaceOf(int device) const;

  // How long the job has computed, roughly.
  double spent() const {
    return 1e-9 * static_cast<double>(spent_nanoseconds_.load(std::memory_order_relaxed));
  }
  // The curves that have had samples since the model was made.
  std::vector<MeasuredCurve> NewMeasurements();

 private:
  struct Record {
    const DeviceInfo* info = nullptr;
    Rates rates;
    DeviceSet peers = 0;
    DeviceSet twins = 0;  // Of the same make.
    std::atomic<int> leased = 0;
    std::atomic<double> last_use = 0;  // In spent().
  };

  struct Link {
    Curve& curve;
    double nominal;
  };

  Costs& Named(const std::string& subject, Curve::Statistic statistic);
  double Share(const Costs& costs, int device) const;
  int GangOf(const Work& work, int device) const;
  double NominalNow(const Costs& costs, const Work& work, int device) const;
  double Ratio(Costs& costs, const Work& work, int device, double nominal) const;
  Link LinkOf(int from, int to, double bytes) const;

  std::vector<Record> devices_;
  int host_ = kNoDevice;
  DeviceSet all_ = 0;
  DeviceSet on_cores_ = 0;
  std::atomic<DeviceSet> leased_ = 0;
  std::atomic<DeviceSet> started_ = 0;
  alignas(64) std::atomic<int64_t> spent_nanoseconds_ = 0;

  std::mutex mutex_;
  std::multimap<std::string, MeasuredCurve> stored_;  // Until their subject comes up.
  std::map<std::string, Costs> costs_;
  Costs* uploads_ = nullptr;
  Costs* downloads_ = nullptr;
  Costs* peer_copies_ = nullptr;
};

}  // namespace hetd::scheduler
