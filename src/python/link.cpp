#include "python/link.h"

#include <functional>
#include <tuple>
#include <utility>

#include "api/all_pages.h"
#include "base/exceptions.h"
#include "base/strings.h"
#include "db/arrow_rows.h"
#include "db/stored_queries.h"
#include "storage/local/descriptor_pool.h"
#include "text/json_parse.h"

namespace omnigraph::python {
namespace {

class LocalBatches final : public BatchSource {
 public:
  explicit LocalBatches(PendingRows rows) : rows_(std::move(rows)) {}
  Result<std::optional<ArrowColumn>> next() override { return rows_.next_arrow({}); }

 private:
  PendingRows rows_;
};

// Takes the fields out of the call.
Result<Request> request_of(Call& call) {
  const Operation* operation = find_operation(call.operation);
  if (operation == nullptr) {
    std::vector<std::string> known;
    for (const Operation& each : operations()) known.emplace_back(each.name);
    return fail(Reason::kUsage, "there is no operation {}{}", in_quotes(call.operation),
                did_you_mean(call.operation, known));
  }
  if (Json* parsed = std::get_if<Json>(&call.fields))
    return Request::make(*operation, std::move(*parsed));
  return Request::make(*operation, OG_TRY(parse_json(std::get<std::string>(call.fields))));
}

Status check_streams(const Operation& operation, const Streams& streams) {
  if (operation.scope != Scope::kGraph) {
    return fail(Reason::kUsage, "'{}' is not an operation on an open graph", operation.name);
  }
  if (operation.input.has_value() != static_cast<bool>(streams.open_input)) {
    return fail(Reason::kUsage, "'{}' {} data", operation.name,
                operation.input ? "needs" : "takes no");
  }
  if (operation.output_media_type.empty() || streams.output != nullptr) return {};
  return fail(Reason::kUsage, "'{}' streams its output", operation.name);
}

Result<Answer> perform_here(Context& context, const Request& request, const Streams& streams) {
  context.interrupt.started = context.environment->steady_time();
  std::optional<PendingRows> pending;
  const auto perform_page = [&](const Request& page) {
    context.rows = &pending;
    return perform_with(context, page, streams);
  };
  Json result = OG_TRY(call_for_all_pages(request, std::cref(perform_page)));
  if (!pending) return Answer{std::move(result)};
  const uint64_t row_count = *result["row_count"].as_uint();
  ArrowField schema = pending->arrow_schema();
  auto batches = std::make_unique<LocalBatches>(*std::move(pending));
  return Answer{std::move(result),
                OG_TRY(Rows::open(std::move(schema), row_count, std::move(batches)))};
}

Result<std::shared_ptr<Rows>> whole_rows(const QueryResult& batch) {
  ArrowField schema = arrow_schema_of(batch);
  ArrowColumn columns = OG_TRY(arrow_batch_of(batch, schema));
  return std::make_shared<Rows>(std::move(schema), std::move(columns));
}

// Leaves the result without rows, as a query's is. Null if they stay in it, as JSON.
std::shared_ptr<Rows> take_returned_rows(MutationResult& result) {
  if (!result.rows || !result.spelt) return nullptr;
  // The write has committed, so a lack of memory must not fail it.
  Result<std::shared_ptr<Rows>> rows = catching([&] { return whole_rows(*result.rows); });
  if (!rows) return nullptr;
  result.rows.reset();
  result.spelt = SpeltRows{.columns = std::move(result.spelt->columns), .text = "[]"};
  return *std::move(rows);
}

}  // namespace

const Json& Reply::json() {
  if (const auto* read = std::get_if<ReadReply>(&held_)) held_ = read->json();
  if (auto* write = std::get_if<WriteReply>(&held_)) held_ = std::move(*write).json();
  return std::get<Json>(held_);
}

uint64_t Reply::count(std::string_view member) const {
  if (const auto* write = std::get_if<WriteReply>(&held_)) {
    const MutationResult& written = write->outcome.result;
    return member == "affected_nodes" ? written.affected_nodes : written.affected_edges;
  }
  const Json* result = std::get_if<Json>(&held_);
  return result != nullptr ? (*result)[member].as_uint().value_or(0) : 0;
}

// A call's hold on the graph, which close() waits for.
class Link::Running {
 public:
  Running(Link& link, std::atomic<bool>& cancelled) : link_(link), cancelled_(cancelled) {
    const std::lock_guard lock(link.mutex_);
    if (link.is_closed_) return;
    database = link.database_;
    remote = link.remote_;
    link.running_.push_back(&cancelled);
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    database.reset();
    remote.reset();
    const std::lock_guard lock(link_.mutex_);
    std::erase(link_.running_, &cancelled_);
    if (link_.is_closed_) link_.call_ended_.notify_all();
  }

  Status check_open() const {
    return database || remote ? Status() : fail(Reason::kUsage, "the graph has been closed");
  }

  std::shared_ptr<Database> database;
  std::shared_ptr<RemoteConnection> remote;

 private:
  Link& link_;
  std::atomic<bool>& cancelled_;
};

Result<std::shared_ptr<Link>> Link::open(const std::string& location, const std::string& queries,
                                         const std::optional<Call>& init) {
  auto link = std::make_shared<Link>();
  Context& context = link->context_;
  context.location = location;
  DatabaseOptions options = OG_TRY(DatabaseOptions::from_variables(context.environment));
  options.graph.background_maintenance = true;
  if (!queries.empty()) options.stored_queries = OG_TRY(StoredQueries::read(queries));
  if (init) {
    Context first = context;
    first.actor = init->actor;
    Call call = *init;
    OG_TRY(omnigraph::perform(first, OG_TRY(request_of(call))));
  }
  link->database_ = OG_TRY(Database::open(location, std::move(options)));
  link->idle_file_closer_ = DescriptorPool::of_process()->keep_closing_idle();
  return link;
}

std::shared_ptr<Link> Link::connect(ServerAddress address, bool renews_token) {
  auto link = std::make_shared<Link>();
  if (renews_token) {
    address.token_source = [self = link.get()](std::string_view) -> Result<std::string> {
      const std::lock_guard lock(self->mutex_);
      return self->token_;
    };
  }
  link->remote_ =
      std::make_shared<RemoteConnection>(std::move(address), link->context_.environment);
  link->is_remote_ = true;
  return link;
}

void Link::set_token(std::string token) {
  const std::lock_guard lock(mutex_);
  token_ = std::move(token);
}

// A fold that fails loses nothing, and the next writer tries it again.
Link::~Link() {
  if (database_) std::ignore = catching([&] { return database_->graph().finish_maintenance(); });
}

Result<Answer> Link::perform(Call call, Streams streams, const Cancelled& cancelled) {
  const Request request = OG_TRY(catching([&] { return request_of(call); }));
  OG_TRY(check_streams(request.operation(), streams));
  streams.cancelled = cancelled;
  const auto run = [&]() -> Result<Answer> {
    Running running(*this, *cancelled);
    OG_TRY(running.check_open());
    streams.expected_actor = call.actor;
    if (!is_remote_) {
      Context context = context_;
      context.database = running.database;
      context.actor = call.actor;
      return perform_here(context, request, streams);
    }
    if (request.operation().routes.empty()) {
      return fail(Reason::kUsage, "'{}' needs the graph's own path or bucket, not a server",
                  call.operation);
    }
    if (!request.operation().runs_gq || request.may_write()) streams.arrow = nullptr;
    return Answer{OG_TRY(call_for_all_pages(
        request, [&](const Request& page) { return running.remote->call(page, streams); }))};
  };
  return catching(run, request.may_write() ? Reason::kInternal : Reason::kResourceLimit);
}

Result<std::optional<Answer>> Link::read_plainly(const PlainCall& call) {
  if (is_remote_) return std::nullopt;
  return catching([&]() -> Result<std::optional<Answer>> {
    std::atomic<bool> never_read = false;  // It ends too soon to be worth cancelling.
    const Running running(*this, never_read);
    OG_TRY(running.check_open());
    Result<std::optional<QueryAnswer>> read = plain_read(*running.database, call);
    if (!read) return Failure(std::move(read).error());
    if (!*read) return std::nullopt;
    return Answer{ReadReply(**read, call.branch), OG_TRY(whole_rows((*read)->rows.batch()))};
  });
}

Result<std::optional<Answer>> Link::write_plainly(const PlainCall& call,
                                                  std::atomic<bool>& cancelled) {
  if (is_remote_) return std::nullopt;
  const auto run = [&]() -> Result<std::optional<Answer>> {
    const Running running(*this, cancelled);
    OG_TRY(running.check_open());
    std::optional<WriteReply> reply = OG_TRY(plain_write(*running.database, call));
    if (!reply) return std::nullopt;
    std::shared_ptr<Rows> rows = take_returned_rows(reply->outcome.result);
    return Answer{*std::move(reply), std::move(rows)};
  };
  return catching(run, Reason::kInternal);
}

Status Link::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  for (std::atomic<bool>* cancelled : running_) *cancelled = true;
  while (!call_ended_.wait_for(lock, kSignalInterval, [&] { return running_.empty(); })) {
    lock.unlock();
    OG_TRY(run_signal_handlers());
    lock.lock();
  }
  const std::shared_ptr<Database> database = std::move(database_);
  const std::shared_ptr<const void> idle_file_closer = std::move(idle_file_closer_);
  remote_.reset();
  lock.unlock();
  if (database) std::ignore = database->graph().finish_maintenance();
  return {};
}

}  // namespace omnigraph::python
