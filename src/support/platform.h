// What only Linux offers. Elsewhere each of these does the same with plain POSIX, or is only a hint
// and does nothing.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>

namespace graphrw {

// How many cores this process may use, as `taskset` or a container's cpuset limits them.
int CoreCount();

// Asks for huge pages behind memory that is about to be written.
void AdviseHugePages(void* start, size_t bytes);
// Maps the pages of a mapped file ahead of their use.
void PopulatePages(const void* start, size_t bytes);
// Makes the heap one stretch of huge pages that keeps what is freed. It is a program's to call, and
// not a library's.
void PrepareHeap();

// Reserves blocks for a file without changing its size. It is false only if the disk is full.
bool ReserveBlocks(int file, int64_t bytes);
// Opens a file in `folder` that has no name, so that a killed process leaves nothing behind. The
// result is negative where that cannot be done.
int OpenUnnamedFile(const char* folder, mode_t mode);
bool NameUnnamedFile(int file, const char* path);
// Swaps two paths in one step, or fails and changes nothing.
bool ExchangePaths(const char* a, const char* b);

}  // namespace graphrw
