// What is done to an optimized module, outside the rules, before it is written.
#pragma once

#include "absl/status/status.h"
#include "engine/target.h"
#include "ir/module.h"

namespace graphrw {

// Gives each composite its final name, after which its parts are named. A second run then names
// them alike.
void NameComposites(Module& module, const Target& target);

// Names the new nodes, drops colocation with nodes that are gone, and writes shields, fed ports and
// default attributes as a file has to hold them.
void Finish(Module& module, const Target& target);

// Lists the nodes that `target` refuses, each with the reason.
absl::Status CheckRunsOn(const Module& module, const Target& target);

}  // namespace graphrw
