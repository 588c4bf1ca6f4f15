#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "api/operation.h"
#include "api/pending_rows.h"

namespace omnigraph {

// The bytes that go with a request, for an operation that has an input or streams its output.
struct Streams {
  std::function<Result<std::unique_ptr<ByteSource>>()> open_input;
  bool input_repeats = false;  // opening it again gives the same bytes
  ByteSink* output = nullptr;
  // If set, it may get a query's rows, which the result then lacks.
  RowSink* rows = nullptr;
  // Only through a server. If set, it may get a query's whole result as Arrow's IPC stream, and the
  // call then gives null.
  ByteSink* arrow = nullptr;
  // Only through a server, which refuses the call unless this is the token's actor.
  std::optional<std::string> expected_actor;
  std::function<void(const Progress&)> progress;
  std::shared_ptr<const std::atomic<bool>> cancelled;
  // Only through a server, and with `cancelled`. A cancelled call then waits to learn its outcome,
  // until this is set too.
  std::shared_ptr<const std::atomic<bool>> abandoned;
};

// A way to one graph, in this process or through a server, with the same results and errors.
class Connection {
 public:
  virtual ~Connection() = default;

  // In the result, Json::Raw stands only for values and rows of the graph, and for the items of
  // a listing that is not `described`.
  virtual Result<Json> call(const Request& request, const Streams& streams) = 0;
};

// Performs each call with a copy of one context. Safe to share between threads.
class DirectConnection final : public Connection {
 public:
  explicit DirectConnection(Context context) : context_(std::move(context)) {}
  Result<Json> call(const Request& request, const Streams& streams) override;

 private:
  Context context_;
};

// Performs one call with the streams put into `context`, which keeps what the operation opened.
Result<Json> perform_with(Context& context, const Request& request, const Streams& streams);

}  // namespace omnigraph
