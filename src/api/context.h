#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/environment.h"
#include "base/error.h"
#include "base/interrupt.h"
#include "base/io.h"
#include "base/limits.h"
#include "db/database.h"
#include "db/readable.h"
#include "deploy/access.h"
#include "deploy/actor.h"
#include "lang/schema/visibility.h"
#include "value/value_json.h"

namespace omnigraph {

class PendingRows;
class Policy;
class Request;
class WriteRouter;
struct Operation;

// How an HTTP reply differs from a plain 200. A handler sets it before its first output.
struct ReplyHead {
  int status = 200;
  std::vector<std::pair<std::string, std::string>> headers;
};

struct Progress {
  std::string_view stage;  // "reading"
  uint64_t done = 0;
  std::optional<uint64_t> total;
  bool in_bytes = false;  // or else in rows
};

// One of a server's graphs.
struct GraphListing {
  std::string id;
  std::string location;
  bool admits_caller = false;            // its policy, if it has one, mentions the caller
  std::shared_ptr<const Policy> policy;  // may be null
};

// Gives the types and properties to which the caller may do this, or refuses with kForbidden.
using Authorizer = std::function<Result<Visibility>(const Access&)>;

// Who is calling an operation, and on what. A front makes one for each request.
struct Context {
  std::shared_ptr<Environment> environment;
  std::shared_ptr<Database> database;  // for Scope::kGraph
  std::string location;                // the graph's URI as this caller may see it
  std::string graph_id;                // empty unless a server serves the graph
  std::function<std::vector<GraphListing>()> served_graphs;  // for Scope::kServer

  std::optional<std::string> actor;
  ActorPtr identity;      // on a server with tokens: that actor, with its claims
  Authorizer authorizer;  // empty if everything is allowed
  // May be empty. For a denial that does not fail its request; the front logs the others.
  std::function<void(const Error&)> log_denial;
  const Operation* operation = nullptr;  // the one that is running
  // If not empty, the stored query that is running by a rule which names it. Questions about
  // reading and changing are then answered by that rule.
  std::string granted_query;
  // Set by a server that may pass a write to another. It gives the router for a request that makes
  // one commit from these scripts, and whose answer needs nothing but the WriteOutcome.
  std::function<std::shared_ptr<WriteRouter>(const Context&, const Request&,
                                             std::span<const Script>)>
      route_write;
  // Set by a front that sends the result of try_start() as it is: runs a task where it does that.
  HandOver hand_over;
  // The caller runs this very process, so it may name local files and raise limits.
  bool owns_process = false;

  Interrupt interrupt;
  size_t query_memory_bytes = kDefaultQueryMemoryBytes;
  Encoding encoding = Encoding::kDefault;

  ByteSource* input = nullptr;  // for an operation that declares `input`
  ByteSink* output = nullptr;   // for an operation that declares `output_media_type`
  // If set, a query leaves its rows here for the front to fetch, and not in its result.
  std::optional<PendingRows>* rows = nullptr;
  ReplyHead reply;
  mutable std::shared_ptr<const BranchState> state_read;  // the last that read_state() gave

  // May be empty. Called from any thread, by one at a time.
  std::function<void(const Progress&)> progress;

  Graph& graph() const { return database->graph(); }
  // Ask before reading or changing anything, for every branch whose rows the answer can show. If
  // the caller may do it to only some types or properties, this refuses unless the operation
  // declares that it `filters`.
  Status allow(const Access& access) const;
  // The same question, answered with those types and properties. It serves for any state of the
  // graph, however its names differ from main's.
  Result<Visibility> visibility(const Access& access) const;
  // Its two steps, for a caller that reads a state in between, and so may learn of a newer main.
  Result<Visibility> visibility_by_names(const Access& access) const;
  Result<Visibility> pinned_to_main(Visibility by_names) const;
  // As allow(), where a refusal only means that something is left out.
  bool is_allowed(Access access) const;
  // Whether an error may show values of the branch. A granted query can meet rows that are not for
  // its caller, such as another tenant's, so this takes a right of the caller's own.
  bool may_see_rows_in_errors(std::string_view branch) const;
  // As allow(), for work that may outlive the context. Empty if everything is allowed.
  std::function<Status(const Access&)> detached_allow() const;
  // The same for reads, to be asked by work that follows history from branch to branch.
  MayRead may_read() const;
};

}  // namespace omnigraph
