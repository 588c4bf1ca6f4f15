#include "api/common.h"

#include <algorithm>
#include <utility>

#include "base/calendar.h"
#include "base/hash.h"
#include "base/limits.h"
#include "base/text.h"
#include "graph/graph.h"

namespace omnigraph {
namespace {

// The same value has the same text, in whatever order its members were sent.
void write_canonical(std::string& out, const Json& value) {
  if (const Json::Object* members = value.as_object()) {
    std::vector<const Json::Member*> sorted;
    for (const Json::Member& member : *members) sorted.push_back(&member);
    std::ranges::sort(sorted, {}, &Json::Member::first);
    out += '{';
    for (const Json::Member* member : sorted) {
      write_json_string(out, member->first);
      write_canonical(out, member->second);
      out += ',';
    }
    out += '}';
  } else {
    value.write(out);
  }
}

Sha256 request_digest(const Request& request) {
  const Operation& operation = request.operation();
  Json::Object members;
  for (const Field& field : operation.fields) {
    const Json& value = request.json(field.name);
    const bool empty = value.is_null() || value == Json::object() || value == Json(false);
    if (!empty && !field.incidental) members.emplace_back(field.name, value);
  }
  std::string text(operation.name);
  write_canonical(text, Json(std::move(members)));
  return sha256(text);
}

Result<Microseconds> parse_moment(std::string_view text) {
  if (const auto days = parse_date(text)) return std::chrono::days(*days);
  const auto milliseconds = parse_datetime(text);
  if (!milliseconds) return Failure(milliseconds.error().within("field 'at'"));
  // Commits are timed more finely than this can be spelled; take in the whole millisecond.
  return std::chrono::milliseconds(*milliseconds) + Microseconds(999);
}

}  // namespace

std::vector<Field> join_fields(std::initializer_list<std::vector<Field>> groups) {
  std::vector<Field> fields;
  for (const auto& group : groups) fields.insert(fields.end(), group.begin(), group.end());
  return fields;
}

Field branch_field(std::string_view help) {
  return {.name = "branch", .help = help, .fallback = "main", .value_name = "BRANCH"};
}

Field encoding_field() {
  return {.name = "encoding",
          .help = "Spell values exactly as that dialect of Omnigraph does.",
          .choices = {"gq2", "classic"}};
}

std::vector<Field> state_fields() {
  return {branch_field("The branch to read."),
          {.name = "snapshot",
           .help = "Read the graph as of this commit.",
           .excludes = {"branch", "at"},
           .value_name = "COMMIT"},
          {.name = "at",
           .help = "Read the branch as it was at this time (ISO 8601; UTC without an offset).",
           .value_name = "TIME"}};
}

static Result<BranchStatePtr> find_state(const Context& context, const Request& request,
                                         Action action) {
  Graph& graph = context.graph();
  if (request.has("snapshot")) {
    const Ulid id = OG_TRY(parse_commit_id(request.text("snapshot")));
    BranchStatePtr state = OG_TRY(graph.state_at(id));
    OG_TRY(context.allow({action, state->commit.branch}));
    return state;
  }
  const std::string& branch = request.text("branch");
  OG_TRY(context.allow({action, branch}));
  if (!request.has("at")) return graph.head(branch);

  const Microseconds time = OG_TRY(parse_moment(request.text("at")));
  BranchStatePtr state = OG_TRY(graph.state_at_time(branch, time));
  // Before it was made, a branch shows rows of its parent that it may never have held.
  if (state->commit.branch != branch) OG_TRY(context.allow({action, state->commit.branch}));
  return state;
}

Result<BranchStatePtr> read_state(const Context& context, const Request& request, Action action) {
  context.state_read = OG_TRY(find_state(context, request, action));
  return context.state_read;
}

std::vector<Field> write_fields() {
  return {{.name = "if_commit",
           .help = "Write only if this commit is still the branch's head.",
           .precondition = true,
           .value_name = "COMMIT"},
          {.name = "if_manifest_version",
           .type = FieldType::kCount,
           .help = "Write only if the branch is still at this version.",
           .precondition = true},
          {.name = "if_table_versions",
           .type = FieldType::kVersions,
           .help = "Write only if each table named (node:Task, or Task) is still at its version.",
           .precondition = true,
           .aliases = {"if_table_version"},
           .flag = "if-table-version"},
          {.name = "idempotency_key",
           .help = "For 24 hours, the same request with this key gets the first result again.",
           .incidental = true,
           .header = "Idempotency-Key",
           .value_name = "KEY"},
          {.name = "on_conflict",
           .help = "What to do when another writer has changed the rows that this write matched.",
           .fallback = "fail",
           .choices = {"fail", "retry"},
           .incidental = true},
          {.name = "timeout",
           .type = FieldType::kDuration,
           .help = "How long to keep trying to commit.",
           .fallback = 30,
           .incidental = true},
          {.name = "message",
           .type = FieldType::kText,
           .help = "A message to keep with the commit.",
           .letter = 'm'}};
}

Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch) {
  WriteOptions options{.branch = std::string(branch),
                       .actor = context.actor,
                       .message = request.optional_text("message"),
                       .timeout = *request.duration("timeout")};
  if (request.text("on_conflict") == "retry") options.on_conflict = OnConflict::kRetry;

  options.preconditions.commit = request.optional_text("if_commit");
  options.preconditions.manifest_version = request.count("if_manifest_version");
  if (const Json::Object* versions = request.json("if_table_versions").as_object()) {
    for (const auto& [table, version] : *versions) {
      options.preconditions.table_versions.emplace_back(table, *version.as_uint());
    }
  }

  if (const std::string& key = request.text("idempotency_key"); !key.empty()) {
    if (key.size() > kMaxNameBytes) {
      return over_limit("idempotency key bytes", kMaxNameBytes, key.size());
    }
    options.idempotency = Idempotency{key, request_digest(request)};
  }
  return options;
}

Json with_commit(Json result, const Context& context, const WriteOutcome& outcome) {
  return with_commit(std::move(result), context.actor, outcome);
}

Json with_commit(Json result, const std::optional<std::string>& actor,
                 const WriteOutcome& outcome) {
  result.set("actor_id", actor);
  result.set("commit", outcome.commit ? commit_json(*outcome.commit) : Json());
  if (outcome.replayed) result.set("replayed", true);
  return result;
}

Result<Ulid> parse_commit_id(std::string_view text) {
  if (const auto id = Ulid::parse(text)) return *id;
  return fail(Reason::kNotFound, "commit {} not found: an id has {} digits and capital letters",
              in_quotes(text), Ulid::kTextSize);
}

Json commit_json(const Commit& commit) {
  const auto id_json = [](const std::optional<Ulid>& id) { return id ? Json(id->text()) : Json(); };
  Json::Object members;
  members.reserve(11);
  members.emplace_back("graph_commit_id", commit.id.text());
  members.emplace_back("manifest_version", commit.version);
  members.emplace_back("graph_manifest_version", commit.version);
  members.emplace_back("manifest_branch", commit.branch);
  members.emplace_back("graph_branch", commit.branch);
  members.emplace_back("parent_commit_id", id_json(commit.parent));
  members.emplace_back("merged_parent_commit_id", id_json(commit.merged_parent));
  members.emplace_back("actor_id", commit.actor);
  members.emplace_back("created_at", commit.created_at.count());
  members.emplace_back("message", commit.message);
  members.emplace_back("operation_id", commit.operation_id);
  return members;
}

std::span<const Json> items_of(const Json& value) {
  return value.as_array() != nullptr ? *value.as_array() : std::span<const Json>();
}

std::string plain(const Json& value) {
  if (value.is_null()) return {};
  return value.as_string() != nullptr ? *value.as_string() : value.text();
}

std::string describe_commit(const Json& result) {
  const Json& commit = result["commit"];
  if (commit.is_null()) return "nothing changed, so there is no commit\n";
  return fmt::format("commit {}, version {}{}\n", plain(commit["graph_commit_id"]),
                     plain(commit["graph_manifest_version"]),
                     result["replayed"] == Json(true) ? " (replayed)" : "");
}

std::string counted(const Json& count, std::string_view noun) {
  return fmt::format("{} {}{}", plain(count), noun, count.as_uint() == 1 ? "" : "s");
}

}  // namespace omnigraph
