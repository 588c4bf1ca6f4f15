#include "api/write_fields.h"

#include <algorithm>
#include <utility>

#include "api/allowed_change.h"
#include "base/hash.h"
#include "base/limits.h"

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
  } else if (const Json::Array* items = value.as_array()) {
    out += '[';
    for (const Json& item : *items) {
      if (&item != items->data()) out += ',';
      write_canonical(out, item);
    }
    out += ']';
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

}  // namespace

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
          {.name = "replay_only",
           .type = FieldType::kBool,
           .help = "Give the first result under the idempotency key, or else fail. Never write.",
           .precondition = true,
           .incidental = true,
           .flag = kNoFlag},
          {.name = "on_conflict",
           .help = "What to do when another writer has changed the rows that this write matched.",
           .fallback = "fail",
           .choices = {"fail", "retry"},
           .incidental = true},
          {.name = "timeout",
           .type = FieldType::kDuration,
           .help = "How long to wait for other writers. If given, it also limits GQ's evaluation.",
           .fallback = 30,
           .incidental = true},
          {.name = "message",
           .type = FieldType::kText,
           .help = "A message to keep with the commit.",
           .letter = 'm'}};
}

Field unkept_message_field() {
  return {.name = "message",
          .type = FieldType::kText,
          .help = "Accepted as on every write, but not kept.",
          .letter = 'm'};
}

Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch, Action action) {
  return read_write_options(context, request, branch,
                            OG_TRY(write_rights(context, branch, action)));
}

Result<WriteOptions> read_write_options(const Context& context, const Request& request,
                                        std::string_view branch, WriteRights rights) {
  WriteOptions options{.branch = std::string(branch),
                       .actor = context.actor,
                       .message = request.optional_text("message"),
                       .timeout = *request.duration("timeout"),
                       .cancelled = context.interrupt.cancelled};
  options.rights = std::move(rights);
  if (request.given()["on_conflict"] == Json("retry")) options.on_conflict = OnConflict::kRetry;

  options.preconditions.commit = request.optional_text("if_commit");
  options.preconditions.replay_only = request.flag("replay_only");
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

}  // namespace omnigraph
