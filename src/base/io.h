#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/error.h"

namespace omnigraph {

// Bytes that arrive over time: a file, a pipe or a request body. One reader at a time.
class ByteSource {
 public:
  virtual ~ByteSource() = default;

  // Waits for at least one byte and gives what has arrived, without waiting to fill `into`.
  // Zero is the clean end; input that was cut off is an error.
  virtual Result<size_t> read(std::span<char> into) = 0;
  // The whole size, where it is known beforehand.
  virtual std::optional<uint64_t> size() const { return std::nullopt; }
  // From any thread: makes a read that is waiting, and all later ones, end or fail at once. A
  // source that can wait for long must override it.
  virtual void abandon() {}
};

// Where streamed output goes. Waits while the receiver is behind; kCancelled once it has gone.
class ByteSink {
 public:
  virtual ~ByteSink() = default;

  // The bytes are passed on at once, so write them in large pieces.
  virtual Status write(std::string_view bytes) = 0;
};

// `bytes` must outlive the source.
class StringSource final : public ByteSource {
 public:
  explicit StringSource(std::string_view bytes) : rest_(bytes), size_(bytes.size()) {}
  Result<size_t> read(std::span<char> into) override;
  std::optional<uint64_t> size() const override { return size_; }

 private:
  std::string_view rest_;
  uint64_t size_;
};

class StringSink final : public ByteSink {
 public:
  Status write(std::string_view bytes) override;
  std::string text;
};

// A file by its path, or standard input for "-".
Result<std::unique_ptr<ByteSource>> open_source(const std::string& path);

}  // namespace omnigraph
