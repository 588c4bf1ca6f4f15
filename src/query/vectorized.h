#pragma once

// Marks a loop that is compiled for several instruction sets, of which the loader picks the best.
// ThreadSanitizer's runtime is not ready when that choice is made.
#if defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define OG_VECTORIZED
#endif
#endif

#if !defined(OG_VECTORIZED)
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define OG_VECTORIZED __attribute__((target_clones("avx2", "default")))
#else
#define OG_VECTORIZED
#endif
#endif
