// What only Linux offers, with plain POSIX in its place elsewhere.
#pragma once

namespace graphrw {

// How many cores this process may use, as `taskset` or a container's cpuset limits them.
int CoreCount();

}  // namespace graphrw
