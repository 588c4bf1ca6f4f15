#include "api/line_batches.h"

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <span>
#include <string>
#include <thread>
#include <utility>

#include "base/limits.h"
#include "text/text_input.h"

namespace omnigraph {
namespace {

// By default nginx refuses a body of more than 1 MiB.
constexpr size_t kMostLineBatchBytes = 1'000'000;
// The server holds their acknowledgements until it has committed the last.
constexpr size_t kMostLinesInBatch = 10'000;

// Owns its text, since the thread of an upload can outlast the request.
class LineBatch final : public ByteSource {
 public:
  explicit LineBatch(std::string text) : text_(std::move(text)), source_(text_) {}
  LineBatch(const LineBatch&) = delete;
  LineBatch& operator=(const LineBatch&) = delete;

  Result<size_t> read(std::span<char> into) override { return source_.read(into); }
  std::optional<uint64_t> size() const override { return source_.size(); }

 private:
  std::string text_;
  StringSource source_;
};

// Reads a batch ahead, on a thread of its own.
class LineGatherer {
 public:
  explicit LineGatherer(ByteSource& input) : input_(input), reader_([this] { finish(gather()); }) {}
  LineGatherer(const LineGatherer&) = delete;
  LineGatherer& operator=(const LineGatherer&) = delete;
  ~LineGatherer() {
    finish(fail(Reason::kCancelled, "the stream has stopped"));
    input_.abandon();
  }

  // Waits for a whole line. Empty at the end.
  Result<std::string> next_batch() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return !lines_.empty() || end_; });
    if (lines_.empty()) OG_TRY(*end_);
    size_t size = 0;
    for (size_t count = 0; count < kMostLinesInBatch && size < lines_.size(); ++count) {
      const size_t further = std::min(lines_.find('\n', size), lines_.size() - 1) + 1;
      if (count > 0 && further > kMostLineBatchBytes) break;
      size = further;
    }
    std::string batch = lines_.substr(0, size);
    lines_.erase(0, size);
    changed_.notify_all();
    return batch;
  }

 private:
  Status gather() {
    const std::unique_ptr<ByteSource> text = OG_TRY(open_text(input_, "the stream"));
    std::string buffer(kMostLineBatchBytes, '\0');
    std::string unfinished;
    while (const size_t count = OG_TRY(text->read(buffer))) {
      const std::string_view arrived(buffer.data(), count);
      const size_t whole = arrived.rfind('\n') + 1;
      if (whole > 0) OG_TRY(add(std::exchange(unfinished, {}).append(arrived.substr(0, whole))));
      // This much of a line is enough for the server to refuse it.
      if (unfinished.size() <= kMaxLineBytes) unfinished += arrived.substr(whole);
    }
    return add(unfinished);
  }

  Status add(std::string_view lines) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return lines_.size() < kMostLineBatchBytes || end_; });
    if (end_) return *end_;
    lines_ += lines;
    changed_.notify_all();
    return {};
  }

  void finish(Status status) {
    const std::lock_guard lock(mutex_);
    if (!end_) end_ = std::move(status);
    changed_.notify_all();
  }

  ByteSource& input_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::string lines_;
  std::optional<Status> end_;
  std::jthread reader_;  // last, so that it ends before the rest is destroyed
};

// Each request numbers its acknowledgements from zero.
class RenumberingSink final : public ByteSink {
 public:
  explicit RenumberingSink(ByteSink& next) : next_(next) {}

  Status write(std::string_view bytes) override {
    constexpr std::string_view kStart = R"({"ordinal":)";
    unfinished_ += bytes;
    std::string lines;
    std::string_view rest = unfinished_;
    while (const size_t size = rest.find('\n') + 1) {
      const std::string_view line = rest.substr(0, size);
      if (!line.starts_with(kStart) || !line.contains(',')) {
        return fail(Reason::kStorageUnavailable, "the answer is not an acknowledgement");
      }
      lines.append(kStart).append(std::to_string(count_++)).append(line.substr(line.find(',')));
      rest.remove_prefix(size);
    }
    unfinished_.erase(0, unfinished_.size() - rest.size());
    return lines.empty() ? Status() : next_.write(lines);
  }

 private:
  ByteSink& next_;
  std::string unfinished_;
  uint64_t count_ = 0;
};

}  // namespace

std::unique_ptr<ByteSource> line_batch(std::string lines) {
  return std::make_unique<LineBatch>(std::move(lines));
}

Status send_in_line_batches(ByteSource& input, ByteSink& output, const SendLineBatch& send) {
  LineGatherer gatherer(input);
  RenumberingSink acknowledgements(output);
  while (true) {
    const std::string batch = OG_TRY(gatherer.next_batch());
    if (batch.empty()) return {};
    OG_TRY(send(batch, acknowledgements));
  }
}

}  // namespace omnigraph
