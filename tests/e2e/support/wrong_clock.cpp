// Preloaded into a program, to put its wall clock $CLOCK_OFFSET_SECONDS ahead, and by one more
// second for each byte of the file $CLOCK_OFFSET_FILE, which a test may change meanwhile. Unlike
// libfaketime, it allocates nothing, so the server's allocator can read the clock while it starts.

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstdlib>
#include <ctime>

extern "C" int clock_gettime(clockid_t clock, timespec* time) noexcept {
  const auto result = static_cast<int>(::syscall(SYS_clock_gettime, clock, time));
  const char* offset = std::getenv("CLOCK_OFFSET_SECONDS");
  if (offset != nullptr && (clock == CLOCK_REALTIME || clock == CLOCK_REALTIME_COARSE)) {
    time->tv_sec += std::strtol(offset, nullptr, 10);
    const char* path = std::getenv("CLOCK_OFFSET_FILE");
    if (struct stat file{}; path != nullptr && ::stat(path, &file) == 0)
      time->tv_sec += file.st_size;
  }
  return result;
}
