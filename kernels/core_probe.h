// Measures what dense kernels cost a core beyond their arithmetic.
#pragma once

#include <optional>

#include "scheduler/device/device.h"
#include "scheduler/device/rates.h"
#include "scheduler/operation/call.h"

namespace hetd::kernels {

// From `./dev bench model` on Zen 3 and Zen 5 cores, rounded towards the slower. It takes a core's
// rate to be the peak of its FMA units.
inline constexpr scheduler::CoreCosts kUsualCoreCosts{.product_rate = 0.94,
                                                      .pass_flops = 10,
                                                      .pack_flops = 12,
                                                      .panel_flops = 36,
                                                      .exposed_traffic = 0.09,
                                                      .column_seconds = 7e-7,
                                                      .fork_seconds = 7e-7};

// The usual costs, with this host's times for a fork and for a panel's column. That takes about two
// milliseconds. The others are differences of long timings, which so short a probe would get wrong.
scheduler::CoreCosts ProbeCore(scheduler::Device& host);

struct CallTiming {
  double seconds = 0;
  double serial_seconds = 0;  // Outside of the loops that a gang would have shared.
  int forks = 0;
};

// Runs a dense call on this thread, as the leader of a gang whose followers never come, or with no
// team at all.
CallTiming TimeCall(scheduler::Device& host, const scheduler::Call& call, bool as_gang);

// The same in a real gang of the host's first core and its last, if it has two. It runs the
// call twice and times the second, for which each core has its rows and its working memory.
std::optional<double> TimeOnTwoCores(scheduler::Device& host, const scheduler::Call& call);

}  // namespace hetd::kernels
