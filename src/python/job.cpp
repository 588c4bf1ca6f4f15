#include "python/job.h"

#include <functional>
#include <utility>

#include "api/errors.h"
#include "api/json_text.h"
#include "arrow/ipc.h"
#include "base/exceptions.h"

namespace omnigraph::python {
namespace {

// The job waits while this much of its output has not been taken.
constexpr size_t kMostHeldOutputBytes = kMiB;

// An upload's thread may outlast its call, so these share what they read.
class SharedBytes final : public ByteSource {
 public:
  explicit SharedBytes(std::shared_ptr<const JobInput> input)
      : input_(std::move(input)), rest_(std::get<std::string>(*input_)) {}
  Result<size_t> read(std::span<char> into) override { return rest_.read(into); }
  std::optional<uint64_t> size() const override { return rest_.size(); }

 private:
  std::shared_ptr<const JobInput> input_;
  StringSource rest_;
};

class SharedFile final : public ByteSource {
 public:
  SharedFile(std::shared_ptr<const JobInput> input, uint64_t size)
      : input_(std::move(input)), size_(size) {}
  Result<size_t> read(std::span<char> into) override {
    const size_t count = OG_TRY(std::get<File>(*input_).read_at(offset_, into.data(), into.size()));
    offset_ += count;
    return count;
  }
  std::optional<uint64_t> size() const override { return size_; }

 private:
  std::shared_ptr<const JobInput> input_;
  uint64_t size_;
  uint64_t offset_ = 0;
};

Result<std::unique_ptr<ByteSource>> open_input(const std::shared_ptr<JobInput>& input) {
  if (auto* source = std::get_if<std::unique_ptr<ByteSource>>(input.get()))
    return std::move(*source);
  const File* file = std::get_if<File>(input.get());
  if (file == nullptr) return std::make_unique<SharedBytes>(input);
  const uint64_t size = OG_TRY(file->size());
  return std::make_unique<SharedFile>(input, size);
}

Result<File> temporary_copy(ByteSource& source, const Interrupt& interrupt) {
  File file = OG_TRY(File::temporary());
  std::string piece(256 * kKiB, '\0');
  for (uint64_t offset = 0; const size_t count = OG_TRY(source.read(piece)); offset += count) {
    OG_TRY(interrupt.check());
    OG_TRY(file.write_at(offset, std::string_view(piece).substr(0, count)));
  }
  return file;
}

}  // namespace

// The job's output, as the Arrow stream of a server. Dropping it ends the job.
class Job::RemoteBatches final : public BatchSource, private ByteSource {
 public:
  explicit RemoteBatches(std::shared_ptr<Job> job) : job_(std::move(job)) {}
  RemoteBatches(const RemoteBatches&) = delete;
  RemoteBatches& operator=(const RemoteBatches&) = delete;
  // This may be as the process exits, when no thread should still be inside libcurl.
  ~RemoteBatches() override {
    job_->cancel();
    job_->join(std::chrono::seconds(1));
  }

  Result<ArrowHead> read_head() {
    ArrowHead head = OG_TRY(from_server(read_arrow_head(OG_TRY(next_message()))));
    schema_ = head.schema;
    return head;
  }

  Result<std::optional<ArrowColumn>> next() override {
    const std::string message = OG_TRY(next_message());
    if (!message.empty()) return from_server(read_arrow_batch(schema_, message));
    OG_TRY(reader_.peek(1));  // waits for the reply to end
    return std::nullopt;
  }

 private:
  // What cannot be read is no fault of the caller's input.
  template <typename T>
  static Result<T> from_server(Result<T> read) {
    if (read || read.error().reason() != Reason::kInvalidInput) return read;
    return fail(Reason::kStorageUnavailable, "in the server's answer, {}", read.error().message());
  }

  Result<std::string> next_message() {
    if (OG_TRY(reader_.peek(1)) != "{") return from_server(read_arrow_message(reader_, 2 * kGiB));
    for (size_t size = 2;; ++size) {
      const std::string_view line = OG_TRY(reader_.peek(size));
      if (line.size() < size || line.ends_with('\n')) return Failure(error_from_reply(500, line));
    }
  }

  Result<size_t> read(std::span<char> into) override {
    if (taken_bytes_ == piece_.size()) {
      while (!job_->wait(kSignalInterval)) OG_TRY(run_signal_handlers());
      piece_ = job_->take_output();
      taken_bytes_ = 0;
      if (piece_.empty() && !*job_->outcome_) return Failure(job_->outcome_->error());
    }
    const size_t count = piece_.copy(into.data(), into.size(), taken_bytes_);
    taken_bytes_ += count;
    return count;
  }

  std::shared_ptr<Job> job_;
  ChunkReader reader_{*this, "the server's answer"};
  ArrowField schema_;
  std::string piece_;
  size_t taken_bytes_ = 0;
};

Result<std::shared_ptr<Job>> Job::start(const std::shared_ptr<Link>& link, Call call,
                                        JobInput input) {
  auto job = std::make_shared<Job>();
  const bool has_started =
      link->threads().spawn([job, held = link, call = std::move(call),
                             input = std::make_shared<JobInput>(std::move(input))]() mutable {
        Result<Answer> outcome = catching([&] { return job->run(*held, call, std::move(*input)); });
        // Otherwise this thread could be the one to close the graph, while the process exits.
        held.reset();
        const std::lock_guard lock(job->mutex_);
        job->outcome_.emplace(std::move(outcome));
        job->changed_.notify_all();
      });
  if (has_started) return job;
  return fail(Reason::kResourceLimit, "the system refuses to start a thread");
}

Result<Answer> Job::run(Link& link, const Call& call, JobInput input) {
  Streams streams{.input_repeats = link.is_remote(), .output = this, .arrow = this};
  // If a server's reply is lost, the same bytes are sent again.
  if (auto* source = std::get_if<std::unique_ptr<ByteSource>>(&input); source && link.is_remote()) {
    input = OG_TRY(temporary_copy(**source, {.cancelled = cancelled_}));
  }
  if (!std::holds_alternative<std::monostate>(input)) {
    streams.open_input = std::bind_front(open_input, std::make_shared<JobInput>(std::move(input)));
  }
  streams.progress = [self = shared_from_this()](const Progress& now) {
    const std::lock_guard lock(self->mutex_);
    self->progress_ = {std::string(now.stage), now.done, now.total, now.in_bytes};
  };
  return link.perform(call, std::move(streams), cancelled_);
}

// Link::close() sets the flag without waking anyone.
Status Job::write(std::string_view bytes) {
  std::unique_lock lock(mutex_);
  while (output_.size() >= kMostHeldOutputBytes && !*cancelled_) {
    changed_.wait_for(lock, kSignalInterval);
  }
  if (*cancelled_) return fail(Reason::kCancelled, "the call was cancelled");
  output_ += bytes;
  changed_.notify_all();
  return {};
}

bool Job::wait(std::chrono::duration<double> patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return outcome_ || !output_.empty(); });
}

bool Job::join(std::chrono::duration<double> patience) {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, patience, [&] { return outcome_.has_value(); });
}

std::string Job::take_output() {
  const std::lock_guard lock(mutex_);
  changed_.notify_all();
  return std::exchange(output_, {});
}

Result<Answer> Job::take_answer() {
  if (const std::lock_guard lock(mutex_); output_.empty()) {
    if (!outcome_) return fail(Reason::kUsage, "the call has not ended");
    return std::exchange(*outcome_, Answer());
  }
  auto batches = std::make_unique<RemoteBatches>(shared_from_this());
  ArrowHead head = OG_TRY(batches->read_head());
  Answer answer{read_json_text(head.result, 1)};
  const uint64_t row_count = answer.result.count("row_count");
  answer.rows = OG_TRY(Rows::open(std::move(head.schema), row_count, std::move(batches)));
  return answer;
}

std::optional<JobProgress> Job::progress() {
  const std::lock_guard lock(mutex_);
  return progress_;
}

void Job::cancel() {
  const std::lock_guard lock(mutex_);
  *cancelled_ = true;
  changed_.notify_all();
}

}  // namespace omnigraph::python
