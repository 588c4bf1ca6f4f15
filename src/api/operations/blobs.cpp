#include <algorithm>
#include <limits>
#include <optional>
#include <string>
#include <utility>

#include "api/authorized_input.h"
#include "api/commit_json.h"
#include "api/describe.h"
#include "api/errors.h"
#include "api/http_conditions.h"
#include "api/operations/all.h"
#include "api/state_fields.h"
#include "api/write_fields.h"
#include "base/strings.h"
#include "blob/blob_value.h"
#include "write/blob_cell.h"

namespace omnigraph {
namespace {

constexpr std::string_view kOctetStream = "application/octet-stream";

BlobCell requested_blob_cell(const Request& request) {
  return {request.text("entity") == "edge" ? EntityKind::kEdge : EntityKind::kNode,
          request.text("type"), request.text("id"), request.text("property")};
}

Json blob_selector_json(const Request& request) {
  Json selector = Json::object();
  for (const char* name : {"entity", "type", "id", "property"}) {
    selector.set(name, request.text(name));
  }
  return selector;
}

struct FoundBlob {
  std::string commit;
  Value reference;
};

Result<FoundBlob> find_requested_blob(const Context& context, const Request& request) {
  const auto [state, visible] = OG_TRY(read_visible_state(context, request));
  const BlobCell cell = requested_blob_cell(request);
  Value reference = OG_TRY(read_blob_cell(state->snapshot, cell, visible));
  if (reference.is_null()) return fail(Reason::kNotFound, "{} is null", cell.label());
  return FoundBlob{state->commit.id.text(), std::move(reference)};
}

Failure etag_mismatch(const Request& request, std::string_view field, const Json& actual) {
  const Json detail =
      Json::object({{"kind", "etag"}, {"expected", request.text(field)}, {"actual", actual}});
  return Failure(make_error(Reason::kPreconditionFailed, "precondition {} failed: {} has {}", field,
                            requested_blob_cell(request).label(),
                            actual.is_null() ? "no ETag" : "the ETag " + plain(actual))
                     .with("precondition_failure", detail)
                     .with("blob_precondition_failure", Json::object({{"current_etag", actual}})));
}

bool fails_if_match(const Request& request, std::string_view etag) {
  return request.has("if_match") &&
         !lists_entity_tag(request.text("if_match"), etag, TagComparison::kStrong);
}

bool fails_if_none_match(const Request& request, std::string_view etag) {
  return lists_entity_tag(request.text("if_none_match"), etag, TagComparison::kWeak);
}

// Answers one GET or HEAD, or `blob get`.
class BlobDelivery {
 public:
  BlobDelivery(Context& context, const Request& request) : context_(context), request_(request) {}

  Status run(bool with_content) {
    const FoundBlob found = OG_TRY(find_requested_blob(context_, request_));
    const Blob blob = OG_TRY(Blob::decode(found.reference.as_string()));
    add_header("Omnigraph-Snapshot-Id", found.commit);
    if (blob.external_uri) return redirect(*blob.external_uri);

    const std::string etag = blob.etag();
    add_header("ETag", etag);
    add_header("Accept-Ranges", "bytes");
    if (fails_if_match(request_, etag)) return etag_mismatch(request_, "if_match", etag);
    const bool is_unchanged = fails_if_none_match(request_, etag);
    if (with_content && !is_unchanged) return send(blob, OG_TRY(wanted_range(blob.size(), etag)));
    if (is_unchanged) context_.reply.status = 304;
    add_header("Content-Length", std::to_string(blob.size()));
    return {};
  }

 private:
  void add_header(std::string name, std::string value) {
    context_.reply.headers.emplace_back(std::move(name), std::move(value));
  }

  Status redirect(std::string_view uri) {
    if (context_.owns_process) {
      return fail(Reason::kInvalidInput,
                  "the Blob is the external reference {}, which is not fetched; see `blob stat`",
                  Json(uri).text());
    }
    context_.reply.status = 302;
    add_header("Location", std::string(uri));
    add_header("Cache-Control", "no-store");
    add_header("Content-Length", "0");
    return {};
  }

  Result<std::optional<WantedRange>> wanted_range(uint64_t size, std::string_view etag) const {
    if (request_.has("offset") || request_.has("length")) {
      if (request_.has("range")) {
        return fail(Reason::kInvalidInput, "give either Range, or offset and length");
      }
      const uint64_t offset = request_.count("offset").value_or(0);
      const std::optional<uint64_t> length = request_.count("length");
      if (length && (*length == 0 || *length > std::numeric_limits<uint64_t>::max() - offset)) {
        return fail(Reason::kInvalidInput, "the length must be above 0, and end below 2^64");
      }
      if (size == 0 && offset == 0) return std::nullopt;
      return WantedRange{offset, length ? offset + *length : std::max(offset, size)};
    }
    if (request_.has("if_range") && request_.text("if_range") != etag) return std::nullopt;
    return parse_range_header(request_.text("range"), size);
  }

  Status send(const Blob& blob, const std::optional<WantedRange>& wanted) {
    const uint64_t size = blob.size();
    ByteRange range{0, size};
    if (wanted) {
      if (wanted->start >= size) return refuse_range(*wanted, size);
      const uint64_t end = std::min(wanted->end, size);
      range = {wanted->start, end - wanted->start};
      context_.reply.status = 206;
      add_header("Content-Range", fmt::format("bytes {}-{}/{}", range.offset, end - 1, size));
    }
    add_header("Content-Length", std::to_string(range.size));
    add_header("X-Content-Type-Options", "nosniff");
    Status sent =
        blob.read(context_.graph().objects(), range, *context_.output, context_.interrupt);
    // If nothing has gone out yet, the error is the reply, and these headers are not its own.
    if (!sent) context_.reply = {};
    return sent;
  }

  // No reason has the status 416, so over HTTP this writes the error itself.
  Status refuse_range(WantedRange wanted, uint64_t size) {
    const Json detail =
        Json::object({{"start", wanted.start}, {"end", wanted.end}, {"length", size}});
    const Error error =
        make_error(Reason::kInvalidInput, "the range starts at {}, but the Blob has only {} bytes",
                   wanted.start, size)
            .with("code", "range_not_satisfiable")
            .with("blob_range", detail);
    if (context_.owns_process) return Failure(error);
    context_.reply.status = 416;
    add_header("Content-Range", fmt::format("bytes */{}", size));
    add_header("Content-Type", "application/json");
    return context_.output->write(error_body(error).text());
  }

  Context& context_;
  const Request& request_;
};

template <bool kWithContent>
Result<Json> deliver_blob(Context& context, const Request& request) {
  OG_TRY(BlobDelivery(context, request).run(kWithContent));
  return Json();
}

Result<Json> stat_blob(Context& context, const Request& request) {
  const FoundBlob found = OG_TRY(find_requested_blob(context, request));
  const Blob blob = OG_TRY(Blob::decode(found.reference.as_string()));
  Json result = Json::object({{"selector", blob_selector_json(request)}});
  if (blob.external_uri) {
    result.set("kind", "external").set("uri", *blob.external_uri);
  } else {
    result.set("kind", "managed").set("size", blob.size()).set("etag", blob.etag());
  }
  Json target = Json::object();
  for (const char* name : {"branch", "snapshot"}) {
    if (request.has(name)) target.set(name, request.text(name));
  }
  target.set("resolved_snapshot", found.commit);
  result.set("target", std::move(target));
  return result;
}

Status check_blob_write(const Request& request, const Value& present) {
  if (present.is_null()) {
    return request.has("if_match") ? etag_mismatch(request, "if_match", {}) : Status();
  }
  const Blob blob = OG_TRY(Blob::decode(present.as_string()));
  // An external Blob has no tag, so only "*" names it.
  const std::string etag = blob.external_uri ? "*" : blob.etag();
  const Json actual = blob.external_uri ? Json() : Json(etag);
  if (fails_if_match(request, etag)) return etag_mismatch(request, "if_match", actual);
  if (fails_if_none_match(request, etag)) return etag_mismatch(request, "if_none_match", actual);
  return {};
}

// Puts the input, or without one clears.
Result<Json> write_blob(Context& context, const Request& request) {
  const std::string& branch = request.text("branch");
  const WriteOptions options = OG_TRY(read_write_options(context, request, branch));
  OG_TRY(context.allow({Action::kChange, branch}));
  BlobCondition condition;
  if (request.has("if_match") || request.has("if_none_match")) {
    // A failed condition tells the present tag.
    OG_TRY(context.allow({Action::kRead, branch}));
    condition = [&](const Value& present) { return check_blob_write(request, present); };
  }
  const BlobCell cell = requested_blob_cell(request);
  Json result = Json::object({{"selector", blob_selector_json(request)}, {"branch", branch}});
  if (!request.operation().input) {
    const WriteOutcome cleared = OG_TRY(clear_blob(context.graph(), cell, options, condition));
    return with_commit(result.set("kind", "null"), context, cleared);
  }
  AuthorizedInput input(context, [&] { return context.allow({Action::kChange, branch}); });
  const auto outcome =
      OG_TRY(put_blob(context.graph(), cell, input, options, condition, context.interrupt));
  result.set("kind", "managed").set("size", outcome.result.size).set("etag", outcome.result.etag);
  context.reply.headers.emplace_back("ETag", outcome.result.etag);
  return with_commit(std::move(result), context, outcome);
}

std::string describe_blob_write(const Json& result) {
  if (result["etag"].is_null()) return describe_commit(result);
  return fmt::format("stored {}, ETag {}\n", counted(result["size"], "byte"),
                     plain(result["etag"])) +
         describe_commit(result);
}

std::vector<Field> blob_selector_fields() {
  const auto part = [](std::string_view name, std::string_view help, std::string_view value_name) {
    return Field{.name = name,
                 .help = help,
                 .required = true,
                 .flag = kNoFlag,
                 .positional = true,
                 .value_name = value_name};
  };
  std::vector<Field> fields = {part("entity", "Whether the row is a node or an edge.", "ENTITY"),
                               part("type", "The row's type.", "TYPE"),
                               part("id", "The row's id.", "ID"),
                               part("property", "The Blob property.", "PROPERTY")};
  fields.front().choices = {"node", "edge"};
  return fields;
}

std::vector<Field> blob_read_fields() {
  const auto header = [](std::string_view name, std::string_view carrier, std::string_view help) {
    return Field{
        .name = name, .type = FieldType::kText, .help = help, .header = carrier, .flag = kNoFlag};
  };
  return join_fields(
      {blob_selector_fields(),
       state_fields(),
       {header("if_match", "If-Match", "Fail unless the ETag is one of these."),
        header("if_none_match", "If-None-Match", "Send nothing if the ETag is one of these."),
        header("range", "Range",
               "One range of bytes. Anything else is ignored, and so it is by HEAD."),
        header("if_range", "If-Range", "Ignore the range unless this is the ETag.")}});
}

std::vector<Field> blob_write_fields() {
  return join_fields({blob_selector_fields(),
                      {branch_field("The branch to write."),
                       {.name = "if_match",
                        .help = "Write only if the Blob has this ETag, or with * if there is one.",
                        .precondition = true,
                        .header = "If-Match",
                        .value_name = "ETAG"},
                       {.name = "if_none_match",
                        .help = "Write only if it has not, or with * if the property is null.",
                        .precondition = true,
                        .header = "If-None-Match",
                        .value_name = "ETAG"}},
                      write_fields()});
}

void add_blob_reads(std::vector<Operation>& table) {
  table.push_back({
      .name = "blob_get",
      .command = "blob get",
      .summary = "Write a Blob's bytes",
      .details = "An external Blob is not fetched: a server redirects to it.",
      .example = "omnigraph blob get node Document manual body --out manual.pdf --store docs.omni",
      .filters = true,
      .fields = join_fields({blob_read_fields(),
                             {{.name = "offset",
                               .type = FieldType::kCount,
                               .help = "Start at this byte.",
                               .value_name = "N"},
                              {.name = "length",
                               .type = FieldType::kCount,
                               .help = "At most this many bytes.",
                               .value_name = "N"}}}),
      .output_media_type = kOctetStream,
      .routes = {{"GET", "/blob", "getBlob"}},
      .result = "string",
      .reasons = {Reason::kPreconditionFailed},
      .run = deliver_blob<true>,
  });
  table.push_back({
      .name = "blob_head",
      .summary = "The headers of a whole Blob, without reading it",
      .filters = true,
      .fields = blob_read_fields(),
      .output_media_type = kOctetStream,
      .routes = {{"HEAD", "/blob", "headBlob"}},
      .result = "string",
      .reasons = {Reason::kPreconditionFailed},
      .run = deliver_blob<false>,
  });
  table.push_back({
      .name = "blob_stat",
      .command = "blob stat",
      .summary = "Show a Blob's size and ETag, or its external URI",
      .example = "omnigraph blob stat node Document manual body --store docs.omni",
      .filters = true,
      .fields = join_fields({blob_selector_fields(), state_fields()}),
      .routes = {{"GET", "/blob/stat", "statBlob"}},
      .result = "{selector: object, kind: string, size?: integer, etag?: string, uri?: string,"
                " target: {branch?: string, snapshot?: string, resolved_snapshot: string}}",
      .run = stat_blob,
  });
}

}  // namespace

void add_blob_operations(std::vector<Operation>& table) {
  add_blob_reads(table);
  table.push_back({
      .name = "blob_put",
      .command = "blob put",
      .summary = "Store bytes of any size as the Blob of an existing row",
      .example = "omnigraph blob put node Document manual body --data manual.pdf --store docs.omni",
      .writes = true,
      .filters = true,
      .fields = blob_write_fields(),
      .input = Input{.help = "The bytes.", .media_type = kOctetStream},
      .routes = {{"PUT", "/blob", "putBlob", Body::kRaw}},
      .result = "{selector: object, branch: string, kind: 'managed', size: integer, etag: string,"
                " actor_id: string?, commit: Commit?, replayed?: boolean}",
      .run = write_blob,
      .describe = describe_blob_write,
  });
  table.push_back({
      .name = "blob_clear",
      .command = "blob clear",
      .summary = "Set a row's Blob to null",
      .example = "omnigraph blob clear node Document manual body --store docs.omni",
      .writes = true,
      .filters = true,
      .fields = blob_write_fields(),
      .routes = {{"DELETE", "/blob", "clearBlob"}},
      .result = "{selector: object, branch: string, kind: 'null', actor_id: string?,"
                " commit: Commit?, replayed?: boolean}",
      .run = write_blob,
      .describe = describe_blob_write,
  });
}

}  // namespace omnigraph
