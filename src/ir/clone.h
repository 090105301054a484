// Copying a module.
#pragma once

#include <memory>

#include "ir/module.h"

namespace graphrw {

// The copy shares the elements of tensors. It has the same names and pins, but no inferred shapes.
std::unique_ptr<Module> CloneModule(const Module& original);

// The same for all of a function but its name. `function` is empty so far.
void CloneFunction(const Function& original, Function& function);

}  // namespace graphrw
