#include "mcp/line_transport.h"

#include <condition_variable>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>
#include <vector>

#include "base/exceptions.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/thread_pool.h"
#include "mcp/protocol.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

constexpr size_t kMcpWorkers = 8;
constexpr size_t kMaxWaitingCalls = 64;

// Tool calls run on threads, so that a long one holds up neither others nor its own cancellation.
class McpSession {
 public:
  McpSession(const McpAccess& access, ByteSink& output) : access_(access), output_(output) {}
  ~McpSession() { calls_.drain(); }

  void take(std::string_view text, Result<Json> message) {
    if (!message) {
      send(mcp_parse_failure(text, message.error()));
    } else if ((*message)["method"] == Json("notifications/cancelled")) {
      cancel((*message)["params"]["requestId"]);
    } else if ((*message)["method"] == Json("tools/call")) {
      enqueue(std::move(*message));
    } else if (const auto reply = answer_mcp(access_, *message)) {
      send(*reply);
    }
  }

  Status output_status() {
    const std::lock_guard lock(output_mutex_);
    return output_status_;
  }

 private:
  using Cancelled = std::shared_ptr<std::atomic<bool>>;

  void enqueue(Json message) {
    const std::string id = message["id"].text();
    const auto cancelled = std::make_shared<std::atomic<bool>>(false);
    const std::function<void()> call =
        [this, id, cancelled, message = std::make_shared<const Json>(std::move(message))] {
          if (!*cancelled) answer(*message, cancelled);
          const std::lock_guard lock(mutex_);
          unanswered_.erase(id);
          --call_count_;
          call_ended_.notify_one();
        };
    std::unique_lock lock(mutex_);
    call_ended_.wait(lock, [&] { return call_count_ < kMcpWorkers + kMaxWaitingCalls; });
    unanswered_[id] = cancelled;
    ++call_count_;
    lock.unlock();
    // If the system refuses a thread, the call still gets its answer.
    if (!calls_.submit(call)) call();
  }

  void cancel(const Json& id) {
    const std::lock_guard lock(mutex_);
    if (const auto found = unanswered_.find(id.text()); found != unanswered_.end())
      *found->second = true;
  }

  void answer(const Json& message, const Cancelled& cancelled) {
    const auto try_to_answer = [&] {
      const std::optional<Json> reply = answer_mcp(access_, message, cancelled);
      if (reply && !*cancelled) send(*reply);
      return Status();
    };
    const Status answered = catching(try_to_answer, Reason::kInternal);
    if (answered) return;
    until_allocated([&] { send(mcp_refusal(answered.error()).set("id", message["id"])); });
  }

  void send(const Json& reply) {
    const std::string line = reply.text() + '\n';
    const std::lock_guard lock(output_mutex_);
    if (output_status_) output_status_ = output_.write(line);
  }

  const McpAccess& access_;
  ByteSink& output_;
  std::mutex output_mutex_;
  Status output_status_;

  std::mutex mutex_;
  std::map<std::string, Cancelled> unanswered_;
  size_t call_count_ = 0;  // running or waiting
  std::condition_variable call_ended_;
  TaskQueue calls_{access_.environment->threads(), kMcpWorkers, SIZE_MAX};
};

}  // namespace

Status serve_mcp_lines(const McpAccess& access, ByteSource& input, ByteSink& output) {
  McpSession session(access, output);
  std::string line;
  size_t line_bytes = 0;  // of which only those within the limit are kept
  const auto end_line = [&] {
    if (line_bytes > kMaxLineBytes) {
      session.take(line, over_limit("message bytes", kMaxLineBytes, line_bytes));
    } else if (!trim(line).empty()) {
      session.take(line, parse_json(line));
    }
    line.clear();
    line_bytes = 0;
  };

  std::vector<char> buffer(64 * kKiB);
  while (const size_t count = OG_TRY(input.read(buffer))) {
    for (std::string_view rest(buffer.data(), count); !rest.empty();) {
      const std::string_view piece = rest.substr(0, rest.find('\n'));
      line_bytes += piece.size();
      if (line_bytes <= kMaxLineBytes) line += piece;
      if (piece.size() == rest.size()) break;
      end_line();
      rest.remove_prefix(piece.size() + 1);
    }
    OG_TRY(session.output_status());
  }
  end_line();
  return {};
}

}  // namespace omnigraph
