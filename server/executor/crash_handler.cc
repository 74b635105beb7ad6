#include "server/executor/crash_handler.h"

#include <array>
#include <csignal>
#include <string_view>

#include "scheduler/runtime/running_kernel.h"

namespace hetd::executor {
namespace {

link::DemandPage* last_page = nullptr;
std::array<struct sigaction, NSIG> earlier_actions;

void OnFault(int number, siginfo_t* info, void* /*context*/) {
  if (const char* const kernel = scheduler::running_kernel) {
    auto& text = last_page->running;
    text[std::string_view(kernel).copy(text.data(), text.size() - 1)] = '\0';
    last_page->is_running = 1;
  }
  sigaction(number, &earlier_actions[number], nullptr);
  // A faulting instruction runs again. A signal that was sent has to be sent again.
  if (info->si_code <= 0) raise(number);
}

}  // namespace

void InstallCrashHandler(link::DemandPage& page) {
  last_page = &page;
  struct sigaction action{};
  action.sa_sigaction = OnFault;
  action.sa_flags = SA_SIGINFO | SA_ONSTACK;
  for (const int number : {SIGSEGV, SIGBUS, SIGILL, SIGABRT})
    sigaction(number, &action, &earlier_actions[number]);
}

}  // namespace hetd::executor
