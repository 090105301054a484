// Code that is compiled against glibc 2.32 or later reads this, which glibc 2.28 lacks. Zero is
// always safe: it says that the process may have several threads.
extern "C" {
[[gnu::visibility("hidden")]] char __libc_single_threaded = 0;  // NOLINT: the name is glibc's.
}
