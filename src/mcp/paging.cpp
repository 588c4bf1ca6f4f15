#include "mcp/paging.h"

#include <algorithm>
#include <cstdint>
#include <optional>
#include <utility>

#include "api/errors.h"
#include "api/json_text.h"
#include "mcp/page.h"
#include "mcp/page_token.h"

namespace omnigraph {
namespace {

constexpr size_t kDefaultPageRows = 100;
// Leaves room for the other members of a page of changes.
constexpr size_t kChangesBytes = kPageBytes - 4 * kKiB;

bool has_field(const Operation& operation, std::string_view name) {
  return operation.find_field(name) != nullptr;
}

// Whether its results have rows, and it has no pages of its own.
bool counts_rows(const Operation& operation) {
  return !operation.listing.member.empty() && !operation.listing.paged;
}

Json with_pins(Json fields, const Json& pins) {
  for (const auto& [name, value] : *pins.as_object()) fields.set(name, value);
  return fields;
}

// How many changes fit in a page. An item is a change, or a commit with its changes.
size_t changes_that_fit(const Json& listed) {
  size_t count = 0;
  size_t bytes = 0;
  const auto fits = [&](const Json& part) {
    bytes += part.text().size() + 1;
    return bytes <= kChangesBytes;
  };
  const Json items = open_raw(listed, 1);
  for (const Json& item : items_of(items)) {
    Json heading = open_raw(item, 1);
    const bool is_commit = heading.find("changes") != nullptr;
    const Json changes = is_commit ? open_raw(heading["changes"], 1) : Json::array({item});
    if (is_commit && !fits(heading.set("changes", Json::array()))) return count;
    for (const Json& change : items_of(changes)) {
      if (!fits(change)) return count;
      ++count;
    }
  }
  return count;
}

class Pager {
 public:
  Pager(const PagedCall& call, Json fields, size_t most_rows)
      : call_(call), operation_(call.operation), fields_(std::move(fields)), most_rows_(most_rows) {
    if (operation_.listing.paged && fields_["limit"].is_null()) {
      fields_.set("limit", kDefaultPageRows);
    }
  }

  Result<ToolAnswer> first_page() {
    if (call_.writes && has_field(operation_, "idempotency_key") &&
        fields_["idempotency_key"].is_null()) {
      pins_.set("idempotency_key", call_.new_idempotency_key());
    }
    OG_TRY(run(with_pins(fields_, pins_), {}));
    if (page_->is_whole()) return answer(std::nullopt);
    return answer(call_.writes ? pins_of_write() : pins_of_read());
  }

  Result<ToolAnswer> later_page(const PageToken& token) {
    std::optional<Error> out_of_reach;
    Json fields = with_pins(fields_, token.pins);
    if (call_.writes) {
      // Whatever the token says, the call cannot write.
      if (fields["dry_run"] != Json(true)) fields.set("replay_only", true).erase("wait");
    } else if (token.pins.find("snapshot") != nullptr) {
      // The caller of a stored query may have no right to name a commit. Its denial is logged, so
      // the commit is asked for only if the head has other rows.
      if (operation_.name == "invoke_query") {
        OG_TRY(run(fields_, token.place));
        if (page_->digest() == token.digest) return answer(token.pins);
      }
      OG_TRY(run(std::move(fields.set("branch", nullptr).set("at", nullptr)), token.place));
      if (page_->digest() == token.digest) return answer(token.pins);
      if (failure_ && failure_->reason() == Reason::kForbidden) {
        out_of_reach = failure_->within("the branch has moved on since the earlier page");
      }
      // Some reads cannot be given a snapshot; the head may still have the same rows.
      fields = fields_;
      if (const Json* now = token.pins.find("now_ms")) fields.set("now_ms", *now);
    }
    OG_TRY(run(std::move(fields), token.place));
    if (page_->digest() == token.digest) return answer(token.pins);
    if (failure_ && !(call_.writes && is_of_the_write(*failure_))) return Failure(*failure_);
    if (out_of_reach) return Failure(*out_of_reach);
    if (call_.writes) {
      return fail(Reason::kInvalidInput,
                  "the result of the earlier page cannot be given again, and this call has written "
                  "nothing. Every page needs the same arguments");
    }
    if (!page_->result()["now_ms"].is_null() && !has_field(operation_, "now_ms")) {
      return fail(Reason::kInvalidInput,
                  "the rows are not those of the earlier page, and a stored query always has the "
                  "present time for now(). Start again, with a larger page_size if you can");
    }
    return fail(
        Reason::kInvalidInput,
        "the rows are not those of the earlier page. Start again with the same arguments on "
        "every page, and give a query an order");
  }

 private:
  // Such a failure would tell the caller to make the write again, or to change it.
  static bool is_of_the_write(const Error& error) {
    return error.reason() == Reason::kPreconditionFailed ||
           error.reason() == Reason::kIdempotencyConflict ||
           error.reason() == Reason::kMergeConflict;
  }

  // A failure of the call is put into the page, since its body may be long too.
  Status run(Json fields, const JsonPlace& place) {
    page_.emplace(operation_.listing.member, place, most_rows_);
    Result<Json> result = call_.call(fields, counts_rows(operation_) ? &*page_ : nullptr);
    if (result && place.empty() && operation_.listing.paged && pin_shorter_page(*result)) {
      result = call_.call(with_pins(std::move(fields), pins_), nullptr);
    }
    failure_ = result ? std::nullopt : std::optional(result.error());
    if (result) return page_->finish(*std::move(result));
    return page_.emplace("", place, most_rows_).finish(error_body(*failure_));
  }

  // An operation with pages of its own is asked for fewer changes, so that its own tokens go on
  // where the page ends. False if there is no need.
  bool pin_shorter_page(const Json& result) {
    const Json* listed = result.find(operation_.listing.member);
    if (listed == nullptr || result.text().size() <= kPageBytes) return false;
    pins_.set("limit", std::max<size_t>(changes_that_fit(*listed), 1));
    // A feed that started "now" would now start later.
    const Json* after = result.find("after_commit_id");
    if (after != nullptr && fields_["cursor"].is_null() && fields_["page_token"].is_null()) {
      pins_.set("start", "after:" + plain(*after));
    }
    return true;
  }

  std::optional<Json> pins_of_read() {
    const std::string commit = page_->commit();
    if (!commit.empty() && has_field(operation_, "snapshot")) pins_.set("snapshot", commit);
    const Json* now = page_->result().find("now_ms");
    if (now != nullptr && has_field(operation_, "now_ms")) pins_.set("now_ms", *now);
    return pins_;
  }

  std::optional<Json> pins_of_write() const {
    const Json& result = page_->result();
    if (!failure_ && !result["commit"].is_null()) {
      return has_field(operation_, "replay_only") ? std::optional(pins_) : std::nullopt;
    }
    if (!has_field(operation_, "dry_run")) return std::nullopt;
    Json pins = Json::object({{"dry_run", true}});
    if (const Json* id = result.find("transaction_id")) pins.set("transaction_id", *id);
    return pins;
  }

  ToolAnswer answer(const std::optional<Json>& pins) const {
    return {page_->json(pins), failure_.has_value()};
  }

  const PagedCall& call_;
  const Operation& operation_;
  Json fields_;
  const size_t most_rows_;
  Json pins_ = Json::object();

  // Of the last run.
  std::optional<ResultPage> page_;
  std::optional<Error> failure_;
};

Result<ToolAnswer> try_for_page(const PagedCall& call, Json arguments) {
  Json paging;
  // `page_size` is offered only for reads, but a write's rows take it too.
  for (const Field& field : paging_fields(call.operation, false)) {
    // Some models give every argument, and an empty one where they have nothing to say.
    if (const Json& value = arguments[field.name]; !value.is_null() && value != Json("")) {
      const Status checked = check_value(field, value);
      if (!checked) return Failure(checked.error().within(fmt::format("field '{}'", field.name)));
      paging.set(field.name, value);
    }
    arguments.erase(field.name);
  }
  const bool is_counted = counts_rows(call.operation) && !call.writes;
  const size_t most_rows =
      paging["page_size"].as_uint().value_or(is_counted ? kDefaultPageRows : SIZE_MAX);
  if (most_rows == 0) return fail(Reason::kInvalidInput, "field 'page_size' must be at least 1");

  Pager pager(call, std::move(arguments), most_rows);
  const std::string* token = paging["page"].as_string();
  if (token == nullptr) return pager.first_page();
  if (paging_fields(call.operation, call.writes).empty()) {
    return fail(Reason::kInvalidInput, "this tool has no further pages");
  }
  return pager.later_page(OG_TRY(PageToken::parse(*token)));
}

}  // namespace

std::vector<Field> paging_fields(const Operation& operation, bool writes) {
  if (writes && !has_field(operation, "replay_only")) return {};
  std::vector<Field> fields = {
      {.name = "page", .help = "For more: page.next of the last result, with the same arguments."}};
  if (counts_rows(operation) && !writes) {
    fields.push_back({.name = "page_size",
                      .type = FieldType::kCount,
                      .help = "The most rows on a page; 100 by default."});
  }
  return fields;
}

ToolAnswer call_for_page(const PagedCall& call, Json arguments) {
  Result<ToolAnswer> answer = try_for_page(call, std::move(arguments));
  return answer ? *std::move(answer) : tool_refusal(answer.error());
}

ToolAnswer tool_refusal(const Error& error) {
  ResultPage page("", {}, 0);
  const Status finished = page.finish(error_body(error));
  OG_ASSERT(finished.has_value());  // only rows can fail
  return {page.json(std::nullopt), true};
}

}  // namespace omnigraph
