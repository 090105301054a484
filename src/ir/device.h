// The devices that nodes ask for.
//
// In the main graph a device is a demand: a session without soft placement, such as TensorFlow
// Serving's, fails unless the machine has that device and the op has a kernel for it. In a function
// that is called, a device is only a wish.
#pragma once

#include <string>

#include "absl/strings/string_view.h"
#include "ir/node.h"

namespace graphrw {

bool IsOnEveryMachine(absl::string_view device);

// The device that `node`, a node of a function, can safely demand once it is taken out of a call
// on `call_device`.
std::string DeviceOutsideCall(const Node& node, absl::string_view call_device);

}  // namespace graphrw
