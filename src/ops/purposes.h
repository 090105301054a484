// What an op is for in a model that was built for training. TensorFlow names these ops by family,
// such as the dozens of `ResourceApply...` optimizers, so they are not listed one by one.
#pragma once

#include <cstdint>

#include "ir/op.h"

namespace graphrw {

enum Purpose : uint8_t {
  kFeeding = 1 << 0,
  kProducing = 1 << 1,  // Data from elsewhere: a queue, a file, a random generator.
  kHoldingVariable = 1 << 2,
  kAssigning = 1 << 3,
  kInitializing = 1 << 4,
  kCheckpointing = 1 << 5,
  kTraining = 1 << 6,
  kSummarizing = 1 << 7,
};

// One of those, or 0.
uint8_t PurposeOf(Op op);

// Does it draw numbers from a generator of its own?
bool IsRandom(Op op);

// Does it only test or print values, as Assert, CheckNumerics and PrintV2 do?
bool IsCheck(Op op);

// Does it read values out of encoded text, as DecodeWav and ParseExample do?
bool IsDecoder(Op op);

// Is it part of a queue or of a dataset's iterator?
bool IsInputPipeline(Op op);

}  // namespace graphrw
