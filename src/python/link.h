#pragma once

#include <atomic>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "api/connection.h"
#include "api/gq/plain_calls.h"
#include "api/remote.h"
#include "python/rows.h"

namespace omnigraph::python {

// A call as Python words it.
struct Call {
  std::string operation;
  std::variant<std::string, Json> fields;  // JSON, as text or parsed
  std::optional<std::string> actor;
};

// An operation's result. Most callers never look at most of one, so it is put together on demand.
class Reply {
 public:
  Reply() = default;
  Reply(Json result) : held_(std::move(result)) {}
  Reply(ReadReply read) : held_(std::move(read)) {}
  Reply(WriteReply write) : held_(std::move(write)) {}

  const Json& json();
  // "affected_nodes" or "affected_edges", or the "row_count" of JSON. 0 if there is none.
  uint64_t count(std::string_view member) const;

 private:
  std::variant<Json, ReadReply, WriteReply> held_;
};

struct Answer {
  Reply result;
  std::shared_ptr<Rows> rows;  // a query's or a plain write's, which the result then lacks
};

using Cancelled = std::shared_ptr<std::atomic<bool>>;

// The way to one graph, in this process or through a server. Safe to share between threads.
class Link {
 public:
  // With `init`, that call makes the graph first. `queries` may name stored ones.
  static Result<std::shared_ptr<Link>> open(const std::string& location, const std::string& queries,
                                            const std::optional<Call>& init);
  // If `renews_token`, each request has the one that set_token() was last given.
  static std::shared_ptr<Link> connect(ServerAddress address, bool renews_token);
  ~Link();

  bool is_remote() const { return is_remote_; }
  ThreadPool& threads() const { return context_.environment->threads(); }

  void set_token(std::string token);
  // Joins the pages of a listing. Through a server, a query's answer goes to `streams.arrow`.
  Result<Answer> perform(Call call, Streams streams, const Cancelled& cancelled);
  // As perform() of `query` and `mutate`, on a graph in this process: see api/gq/plain_calls.h.
  // None if the call takes perform().
  Result<std::optional<Answer>> read_plainly(const PlainCall& call);
  Result<std::optional<Answer>> write_plainly(const PlainCall& call, std::atomic<bool>& cancelled);
  // Cancels the calls that are running and waits for them, unless a signal's handler raises.
  Status close();

 private:
  class Running;

  Context context_{.environment = system_environment(), .owns_process = true};
  bool is_remote_ = false;

  std::mutex mutex_;
  std::shared_ptr<Database> database_;
  std::shared_ptr<RemoteConnection> remote_;
  std::shared_ptr<const void> idle_file_closer_;
  std::string token_;
  std::vector<std::atomic<bool>*> running_;
  std::condition_variable call_ended_;
  bool is_closed_ = false;
};

}  // namespace omnigraph::python
