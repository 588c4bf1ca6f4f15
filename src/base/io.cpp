#include "base/io.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <memory>
#include <string>

#include "base/file.h"

namespace omnigraph {
namespace {

class DescriptorSource final : public ByteSource {
 public:
  DescriptorSource() = default;
  explicit DescriptorSource(File file)
      : file_(std::move(file)), descriptor_(file_.descriptor()), name_(file_.path()) {}
  ~DescriptorSource() override {
    if (abandoned_ >= 0) close(abandoned_);
  }

  Result<size_t> read(std::span<char> into) override {
    while (true) {
      std::array<pollfd, 2> waits{
          {{.fd = descriptor_, .events = POLLIN}, {.fd = abandoned_, .events = POLLIN}}};
      if (poll(waits.data(), waits.size(), -1) < 0 && errno == EINTR) continue;
      if (waits[1].revents != 0) return fail(Reason::kCancelled, "stopped reading '{}'", name_);
      const ssize_t got = ::read(descriptor_, into.data(), into.size());
      if (got >= 0) return static_cast<size_t>(got);
      // Some parents hand down a pipe that does not block.
      if (errno != EAGAIN && errno != EINTR) {
        return fail(Reason::kInvalidInput, "{}", file_failure("read", name_).error().message());
      }
    }
  }

  std::optional<uint64_t> size() const override {
    struct stat status{};
    if (fstat(descriptor_, &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
    return status.st_size;
  }

  void abandon() override { eventfd_write(abandoned_, 1); }

 private:
  File file_;
  int descriptor_ = STDIN_FILENO;
  std::string name_ = "standard input";
  int abandoned_ = eventfd(0, EFD_CLOEXEC);
};

}  // namespace

Result<size_t> StringSource::read(std::span<char> into) {
  const size_t size = rest_.copy(into.data(), into.size());
  rest_.remove_prefix(size);
  return size;
}

Status StringSink::write(std::string_view bytes) {
  text += bytes;
  return {};
}

Result<std::unique_ptr<ByteSource>> open_source(const std::string& path) {
  if (path == "-") return std::make_unique<DescriptorSource>();
  Result<File> file = File::open(path, O_RDONLY);
  if (file) return std::make_unique<DescriptorSource>(*std::move(file));
  if (file.error().reason() == Reason::kNotFound) return Failure(std::move(file).error());
  // An input that cannot be read is the caller's to fix, not a store's outage to wait out.
  return fail(Reason::kInvalidInput, "{}", file.error().message());
}

}  // namespace omnigraph
