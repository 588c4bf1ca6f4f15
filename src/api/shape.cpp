#include "api/shape.h"

#include <algorithm>
#include <cctype>
#include <string>
#include <utility>

#include "base/error.h"
#include "base/strings.h"

namespace omnigraph {
namespace {

constexpr std::pair<std::string_view, std::string_view> kNamedShapes[] = {
    {"Commit",
     "{graph_commit_id: string, manifest_version: integer, graph_manifest_version: integer,"
     " manifest_branch: string, graph_branch: string, parent_commit_id: string?,"
     " merged_parent_commit_id: string?, actor_id: string?, created_at: integer, message: string?,"
     " operation_id: string, kind: 'published'|'unpublished'|'unattached', published: boolean,"
     " root_commit_id?: string, published_commit_id?: string, published_by?: string,"
     " redacted?: boolean}"},
    {"ReadResult",
     "{query_name: string, target: {branch: string?, snapshot: string?}, row_count: integer,"
     " columns: [string], rows: [object], graph_commit_id?: string, manifest_version?: integer,"
     " table_versions?: object, column_types?: [string], json_columns?: [string], digest?: string,"
     " now_ms?: integer, ranking?: {by: 'nearest'|'bm25'|'rrf', order: 'ascending'|'descending',"
     "   exhaustive: boolean, score_columns: [string]}, schema_steps?: [object],"
     " page?: {from_commit_id: string, to_commit_id: string, base_commit_id?: string,"
     "   next_page_token?: string}}"},
    {"WriteResult",
     "{branch: string, query_name: string, affected_nodes: integer, affected_edges: integer,"
     " actor_id: string?, commit: Commit?, columns?: [string], json_columns?: [string],"
     " rows?: [object], row_type?: object, outcome?: object,"
     " replayed?: boolean, rows_purged?: boolean, rows_withheld?: boolean}"},
    {"Cause",
     "{graph_commit_id: string, parent_commit_id: string?, merged_parent_commit_id: string?,"
     " authored_branch: string, actor_id: string?, authored_at: integer, message: string?,"
     " manifest_version: integer, published_by?: string}"},
    {"Image", "{properties: object, endpoints?: {from: string, to: string}}"},
    {"Change",
     "{kind: 'node'|'edge', type: {id: string, name: string}, id: string,"
     " op: 'insert'|'update'|'delete', before?: Image, after?: Image}"},
    {"ChangeTotal",
     "{kind: 'node'|'edge', type: {id: string, name: string}, insert: integer, update: integer,"
     " delete: integer, dropped?: boolean}"},
    {"ConflictTotal",
     "{kind: string, entity_kind: 'node'|'edge', type_name: string, side?: 'source'|'target',"
     " count: integer}"},
    {"BranchDiff",
     "{source: string, target: string, source_commit_id: string, target_commit_id: string,"
     " merge_base_commit_id: string, merge_base_commit_ids: [string], base_commit_id: string,"
     " from_commit_id: string, to_commit_id: string, cause: Cause, schema_steps: [object],"
     " changes?: [Change], totals?: [ChangeTotal], next_page_token?: string}"},
    {"Block",
     "{cause: Cause, changes: [Change], schema_steps?: [object], schema_source?: string, "
     "continued?: boolean, precedes_purge?: boolean}"},
    {"LoadFaults",
     "{kind: 'unreadable'|'bad_value'|'missing_endpoint'|'key_conflict'|'not_unique'|'cardinality',"
     " subject: string?, count: integer, examples: [string]}"},
    {"PolicyRule",
     "{id: string, actions: [string], scope?: 'protected'|'unprotected', branches?: [string],"
     " types?: [string], hide?: [string], queries?: [string]}"},
    {"BrokenRule",
     "{code: string, change: string, row_count: integer, rows: [{id: string, message: string}]}"},
    {"Error",
     "{error: string, reason: string,"
     " code: 'bad_request'|'api_contract_mismatch'|'unauthorized'|'forbidden'|'not_found'"
     "   |'method_not_allowed'|'conflict'|'change_feed_gap'|'precondition_failed'|'actor_mismatch'"
     "   |'payload_too_large'|'range_not_satisfiable'|'too_many_requests'|'internal'"
     "   "
     "|'service_unavailable'|'recovery_required'|'unattached_cannot_publish'|'branch_start_refusal'"
     ","
     " disposition: {effects: 'none'|'partial'|'unknown',"
     "   action: 'fix'|'refresh'|'retry'|'recover'},"
     " diagnostic?: {code?: string?, file?: string?, line?: integer, column?: integer},"
     " precondition_failure?: {kind: string, expected: string, actual?: string?, table?: string,"
     "   id?: string?, values?: object},"
     " branch_start_refusal?: {reason: string, graph_commit_id: string},"
     " read_set_conflict?: {member: string, expected?: string?, actual?: string?},"
     " key_conflict?: {entity_kind: 'node'|'edge', type_name: string, entity_id?: string?},"
     " merge_conflicts?: [{kind: string, entity_kind: 'node'|'edge', type_name: string,"
     "   entity_id?: string?, message: string, conflict_id?: string, sides?: ['source'|'target'],"
     "   base?: any, source?: any, target?: any}],"
     " merge_conflict_totals?: [ConflictTotal], settled_conflicts?: [ConflictTotal],"
     " conflict_digest?: string, next_conflict_offset?: integer, stale_conflict_ids?: [string],"
     " merge_conflict_count?: integer, faults?: [LoadFaults], broken_rules?: [BrokenRule],"
     " resource_limit?: {resource: string, limit: integer, actual: integer},"
     " recovery_required?: {operation_id: string?}, change_feed_gap?: object,"
     " blob_precondition_failure?: {current_etag: string?},"
     " blob_range?: {start: integer, end: integer, length: integer}, object?: string,"
     " step?: integer}"},
};

class ShapeReader {
 public:
  explicit ShapeReader(std::string_view text) : rest_(text) {}

  Json whole() {
    Json schema = shape();
    OG_ASSERT(trim(rest_).empty());
    return schema;
  }

 private:
  Json shape() {
    Json::Array alternatives;
    do {
      alternatives.push_back(single());
      if (take('?')) alternatives.push_back(Json::object({{"type", "null"}}));
    } while (take('|'));
    if (alternatives.size() == 1) return alternatives.front();

    Json::Array words;
    for (const Json& alternative : alternatives) {
      if (const Json* word = alternative.find("const")) words.push_back(*word);
    }
    if (words.size() < alternatives.size()) return Json::object({{"anyOf", alternatives}});
    return Json::object({{"type", "string"}, {"enum", words}});
  }

  Json single() {
    if (take('{')) return members();
    if (take('[')) return closed(Json::object({{"type", "array"}, {"items", shape()}}), ']');
    if (take('\'')) return closed(Json::object({{"const", word()}}), '\'');
    const std::string name(word());
    if (name == "any") return Json::object();
    if (std::islower(name.front()) != 0) return Json::object({{"type", name}});
    OG_ASSERT(std::ranges::any_of(kNamedShapes, [&](auto named) { return named.first == name; }));
    return Json::object({{"$ref", "#/components/schemas/" + name}});
  }

  Json members() {
    Json properties = Json::object();
    Json required = Json::array();
    while (!take('}')) {
      const std::string_view key = word();
      if (!take('?')) required.push(key);
      OG_ASSERT(take(':'));
      properties.set(key, shape());
      take(',');
    }
    return Json::object({{"type", "object"}, {"properties", properties}, {"required", required}});
  }

  Json closed(Json schema, char sign) {
    OG_ASSERT(take(sign));
    return schema;
  }

  std::string_view word() {
    rest_ = trim(rest_);
    const std::string_view found = rest_.substr(0, rest_.find_first_of(" \n{}[]:,|?'"));
    OG_ASSERT(!found.empty());
    rest_.remove_prefix(found.size());
    return found;
  }

  bool take(char sign) {
    rest_ = trim(rest_);
    if (!rest_.starts_with(sign)) return false;
    rest_.remove_prefix(1);
    return true;
  }

  std::string_view rest_;
};

}  // namespace

Json shape_schema(std::string_view shape) { return ShapeReader(shape).whole(); }

Json named_shapes() {
  Json schemas;
  for (const auto& [name, shape] : kNamedShapes) schemas.set(name, shape_schema(shape));
  return schemas;
}

}  // namespace omnigraph
