#include "formats/files/interrupts.h"

#include <atomic>
#include <csignal>

#include "io/files.h"

namespace graphrw {
namespace {

std::atomic<int> holders = 0;
std::atomic<int> waiting_signal = 0;

void EndProcessUnlessHeld() {
  const int signal = waiting_signal;
  if (signal == 0 || holders > 0) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

void OnSignal(int signal) {
  waiting_signal = signal;
  EndProcessUnlessHeld();
}

}  // namespace

HeldInterrupts::HeldInterrupts() { ++holders; }

HeldInterrupts::~HeldInterrupts() {
  --holders;
  EndProcessUnlessHeld();
}

absl::Status CheckNotInterrupted() {
  return waiting_signal == 0 ? absl::OkStatus() : absl::CancelledError("it was interrupted");
}

void CleanUpWhenInterrupted() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGQUIT}) {
    // A signal that the caller ignores, as nohup does, stays ignored.
    if (std::signal(signal, OnSignal) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

}  // namespace graphrw
