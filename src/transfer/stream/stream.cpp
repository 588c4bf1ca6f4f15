#include "transfer/stream/stream.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "text/text_input.h"
#include "transfer/stream/stream_text.h"

namespace omnigraph {
namespace {

// Of the line buffer. Enough to hide an object store's round trip, and small enough that other
// writers to the branch do not wait long behind it.
constexpr size_t kStreamBatchBytes = 12 * kMiB;

// Passes work from one stage of a stream to the next, with the bytes that it holds.
template <typename Item>
class StreamStageQueue {
 public:
  struct Taken {
    std::vector<Item> items;
    size_t held_bytes = 0;
  };

  void push(Item item, size_t held_bytes) {
    {
      const std::lock_guard lock(mutex_);
      waiting_.emplace_back(std::move(item), held_bytes);
    }
    changed_.notify_one();
  }

  void close() {
    {
      const std::lock_guard lock(mutex_);
      closed_ = true;
    }
    changed_.notify_one();
  }

  // Waits for an item, then takes what is there until it has `enough_bytes`. None once closed.
  Taken take(size_t enough_bytes) {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [&] { return closed_ || !waiting_.empty(); });
    Taken taken;
    for (; !waiting_.empty() && taken.held_bytes < enough_bytes; waiting_.pop_front()) {
      taken.items.push_back(std::move(waiting_.front().first));
      taken.held_bytes += waiting_.front().second;
    }
    return taken;
  }

 private:
  std::mutex mutex_;
  std::condition_variable changed_;
  std::deque<std::pair<Item, size_t>> waiting_;
  bool closed_ = false;
};

StreamChunk chunk_of_refused_line(Failure cause) {
  StreamChunk chunk;
  chunk.lines.emplace_back().malformed = std::move(cause).error();
  return chunk;
}

// Four stages, each on its own thread: parsing and formatting overlap committing, and a client that
// reads its acknowledgements late holds up none until its share of the memory is spent.
class StreamSession {
 public:
  StreamSession(Graph& graph, const WriteOptions& options, ByteSource& input, ByteSink& output,
                StreamMemory& memory, const StreamAccess& access)
      : graph_(graph),
        options_(options),
        access_(access),
        input_(input),
        output_(output),
        largest_chunk_bytes_(memory.lines.capacity_bytes()),
        text_share_(memory.text),
        line_share_(memory.lines) {}

  StreamOutcome run() {
    Status committed;
    Status formatted;
    Status acknowledged;
    std::array<std::jthread, 3> stages;
    Status parsed = catching([&] {
      stages[0] =
          std::jthread([&] { acknowledged = run_stage([&] { return write_acknowledgements(); }); });
      stages[1] = std::jthread([&] {
        formatted = run_stage([&] { return format_acknowledgements(); });
        acknowledgements_.close();
      });
      stages[2] = std::jthread([&] {
        committed = run_stage([&] { return commit_lines(); });
        answered_.close();
      });
      return parse_input();
    });
    chunks_.close();
    // A stage that could not be started closes no queue.
    if (!stages[2].joinable()) answered_.close();
    if (!stages[1].joinable()) acknowledgements_.close();
    stages = {};
    // A stage that fails cancels those before it, so the last one's failure is the cause.
    return {progress_, std::move(!acknowledged ? acknowledged
                                 : !formatted  ? formatted
                                 : !committed  ? committed
                                               : parsed)};
  }

 private:
  // What a stage throws may come after lines were committed, and before they were acknowledged.
  template <typename Stage>
  Status run_stage(const Stage& stage) {
    Status status = catching(stage, Reason::kInternal);
    if (status) return status;
    stopped_ = true;
    until_allocated([&] { input_.abandon(); });
    text_share_.abandon();
    line_share_.abandon();
    return status;
  }

  Status parse_input() {
    const std::unique_ptr<ByteSource> text = OG_TRY(open_text(input_, "the stream"));
    StreamTextReader reader(*text, text_share_, options_.timeout);
    while (std::optional<StreamTextReader::Lines> lines = OG_TRY(reader.next())) {
      StreamChunk chunk = OG_TRY(parse(*std::move(lines)));
      size_t bytes = chunk.size_bytes();
      if (bytes > largest_chunk_bytes_ && chunk.lines.size() == 1) {
        chunk = chunk_of_refused_line(
            over_limit("stream_line_memory_bytes", largest_chunk_bytes_, bytes));
        bytes = chunk.size_bytes();
      }
      if (chunk.lines.empty()) continue;
      OG_TRY(line_share_.take_fairly(bytes, options_.timeout));
      chunks_.push(std::move(chunk), bytes);
    }
    return {};
  }

  Result<StreamChunk> parse(StreamTextReader::Lines lines) {
    if (lines.skipped_bytes > 0) {
      return chunk_of_refused_line(over_limit("line_bytes", kMaxLineBytes, lines.skipped_bytes));
    }
    const BranchStatePtr head = OG_TRY(graph_.known_head(options_.branch));
    // A parser keeps buffers as large as the longest line that it has seen.
    if (lines.text.size() > 128 * kKiB)
      return StreamParser(head->snapshot, options_).parse(std::move(lines.text));
    if (!parser_ || parser_->schema() != head->snapshot.shared_schema())
      parser_.emplace(head->snapshot, options_);
    return parser_->parse(std::move(lines.text));
  }

  Status commit_lines() {
    while (true) {
      auto [chunks, held_bytes] = chunks_.take(kStreamBatchBytes);
      if (chunks.empty() || stopped_) return {};
      if (access_.may_write) OG_TRY(access_.may_write());
      answered_.push(OG_TRY(commit_stream_chunks(graph_, options_, std::move(chunks), progress_,
                                                 access_.shown)),
                     held_bytes);
    }
  }

  // Apart from writing, so that only text waits for a late client, and not the far larger lines.
  Status format_acknowledgements() {
    while (true) {
      auto [batches, held_bytes] = answered_.take(1);
      if (batches.empty()) return {};
      OG_ASSERT(batches.size() == 1);  // since each holds some bytes
      std::string text = batches.front().acknowledgements();
      batches.clear();
      const size_t kept_bytes = std::min(text.capacity(), held_bytes);
      line_share_.release(held_bytes - kept_bytes);
      acknowledgements_.push(std::move(text), kept_bytes);
    }
  }

  Status write_acknowledgements() {
    while (true) {
      const auto [texts, held_bytes] = acknowledgements_.take(1);
      if (texts.empty()) return {};
      for (const std::string& text : texts) OG_TRY(output_.write(text));
      line_share_.release(held_bytes);
    }
  }

  Graph& graph_;
  const WriteOptions& options_;
  const StreamAccess& access_;
  ByteSource& input_;
  ByteSink& output_;
  size_t largest_chunk_bytes_;
  StreamShare text_share_;
  StreamShare line_share_;

  std::optional<StreamParser> parser_;
  StreamStageQueue<StreamChunk> chunks_;
  StreamStageQueue<AnsweredLines> answered_;
  StreamStageQueue<std::string> acknowledgements_;
  StreamProgress progress_;
  std::atomic<bool> stopped_ = false;
};

}  // namespace

StreamOutcome run_stream(Graph& graph, const WriteOptions& options, ByteSource& input,
                         ByteSink& output, StreamMemory& memory, const StreamAccess& access) {
  if (const Result<BranchStatePtr> head = graph.known_head(options.branch); !head) {
    return {.status = Failure(head.error())};
  }
  return StreamSession(graph, options, input, output, memory, access).run();
}

}  // namespace omnigraph
