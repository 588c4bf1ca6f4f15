#include "write/mutation/mutation_result.h"

#include <span>
#include <utility>

namespace omnigraph {
namespace {

Json type_as_json(const Type& type) {
  if (type.is_vector())
    return Type{.scalar = type.scalar, .shape = type.shape, .dimensions = type.dimensions}.text();
  if (type.is_list()) return Json::array({type_as_json(type.element())});
  if (type.scalar != Scalar::kObject) return scalar_name(type.scalar);
  Json::Object members;
  for (const TypeField& field : type.fields)
    members.emplace_back(field.name, type_as_json(field.type));
  return members;
}

Json types_of_columns(std::span<const ResultColumn> columns, Json::Object members = {}) {
  for (const ResultColumn& column : columns) {
    if (column.entity.empty()) {
      members.emplace_back(column.name, type_as_json(column.type));
      continue;
    }
    Json entity = types_of_columns(column.members, {{"@id", scalar_name(Scalar::kString)}});
    members.emplace_back(column.name, column.type.is_list() ? Json::array({entity}) : entity);
  }
  return members;
}

}  // namespace

Result<SpeltRows> SpeltRows::of(const QueryResult& rows, Encoding encoding) {
  SpeltRows spelt;
  for (const ResultColumn& column : rows.columns) spelt.columns.push_back(column.name);
  OG_TRY(rows.write_rows(spelt.text, encoding));
  if (encoding == Encoding::kTagged) spelt.row_type = types_of_columns(rows.columns);
  return spelt;
}

void SpeltRows::add_to(Json& result) && {
  result.set("columns", Json::Array(columns.begin(), columns.end()));
  result.set("rows", Json::Raw{std::move(text)});
  if (is_withheld) result.set("rows_withheld", true);
  if (is_purged) result.set("rows_purged", true);
  if (!row_type.is_null()) result.set("row_type", std::move(row_type));
}

Json MutationResult::to_json() && {
  Json::Object members;
  members.reserve(9);  // with room for what callers add
  members.emplace_back("query_name", std::move(query_name));
  members.emplace_back("affected_nodes", affected_nodes);
  members.emplace_back("affected_edges", affected_edges);
  Json result(std::move(members));
  if (spelt) std::move(*spelt).add_to(result);
  if (!json_columns.empty()) {
    result.set("json_columns", Json::Array(json_columns.begin(), json_columns.end()));
  }
  return result;
}

MutationResult MutationResult::from_json(const Json& record) {
  MutationResult result{.query_name = plain(record["query_name"]),
                        .affected_nodes = record["affected_nodes"].as_uint().value_or(0),
                        .affected_edges = record["affected_edges"].as_uint().value_or(0),
                        .json_columns = plain_items(record["json_columns"])};
  if (const Json::Raw* rows = record["rows"].as_raw()) {
    result.spelt = SpeltRows{.columns = plain_items(record["columns"]),
                             .text = rows->text,
                             .row_type = record["row_type"],
                             .is_withheld = record["rows_withheld"] == Json(true),
                             .is_purged = record["rows_purged"] == Json(true)};
  }
  return result;
}

}  // namespace omnigraph
