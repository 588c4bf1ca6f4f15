#include "python/link.h"

#include <functional>
#include <tuple>
#include <utility>

#include "api/all_pages.h"
#include "base/exceptions.h"
#include "base/strings.h"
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
  Answer answer{OG_TRY(call_for_all_pages(request, std::cref(perform_page)))};
  if (!pending) return answer;
  ArrowField schema = pending->arrow_schema();
  answer.rows = OG_TRY(Rows::open(std::move(schema), *answer.result["row_count"].as_uint(),
                                  std::make_unique<LocalBatches>(*std::move(pending))));
  return answer;
}

}  // namespace

// A call's hold on the graph, which close() waits for.
class Link::Running {
 public:
  Running(Link& link, std::atomic<bool>& cancelled) : link_(link), cancelled_(cancelled) {
    const std::lock_guard lock(link.mutex_);
    if (link.is_closed_) return;
    context = link.context_;
    remote = link.remote_;
    link.running_.push_back(&cancelled);
  }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() {
    context.reset();
    remote.reset();
    const std::lock_guard lock(link_.mutex_);
    std::erase(link_.running_, &cancelled_);
    if (link_.is_closed_) link_.call_ended_.notify_all();
  }

  std::optional<Context> context;  // none if the link is closed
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
  context.database = OG_TRY(Database::open(location, std::move(options)));
  static std::atomic<pid_t> closing_process = 0;
  if (closing_process.exchange(::getpid()) != ::getpid()) close_idle_files_from_now_on();
  return link;
}

std::shared_ptr<Link> Link::connect(ServerAddress address, bool renews_token) {
  auto link = std::make_shared<Link>();
  if (renews_token) {
    address.renewed_token = [self = link.get()](std::string_view) -> Result<std::string> {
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
  if (context_.database)
    std::ignore = catching([&] { return context_.graph().finish_maintenance(); });
}

Result<Answer> Link::perform(Call call, Streams streams, const Cancelled& cancelled) {
  const Request request = OG_TRY(catching([&] { return request_of(call); }));
  OG_TRY(check_streams(request.operation(), streams));
  streams.cancelled = cancelled;
  const auto run = [&]() -> Result<Answer> {
    Running running(*this, *cancelled);
    if (!running.context) return fail(Reason::kUsage, "the graph has been closed");
    running.context->actor = streams.expected_actor = call.actor;
    if (!is_remote_) return perform_here(*running.context, request, streams);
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

Status Link::close() {
  std::unique_lock lock(mutex_);
  is_closed_ = true;
  for (std::atomic<bool>* cancelled : running_) *cancelled = true;
  while (!call_ended_.wait_for(lock, kSignalInterval, [&] { return running_.empty(); })) {
    lock.unlock();
    OG_TRY(run_signal_handlers());
    lock.lock();
  }
  const std::shared_ptr<Database> database = std::move(context_.database);
  remote_.reset();
  lock.unlock();
  if (database) std::ignore = database->graph().finish_maintenance();
  return {};
}

}  // namespace omnigraph::python
