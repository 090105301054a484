// The function that libFuzzer calls. Each fuzzer includes this once.
#pragma once

#include "checks.h"

// NOLINTNEXTLINE(misc-definitions-in-headers)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  graphrw::Fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
