#include "transfer/load/load_result.h"

#include <utility>

namespace omnigraph {

Json LoadResult::to_json() const {
  Json::Array listed;
  for (const LoadedTable& table : tables) {
    listed.push_back(Json::object(
        {{"edge", table.kind == EntityKind::kEdge}, {"name", table.name}, {"rows", table.rows}}));
  }
  Json record = Json::object({{"tables", std::move(listed)}, {"branch_created", branch_created}});
  if (rejected) record.set("rejected", *rejected).set("faults", faults_json(faults));
  if (rejects) record.set("rejects", *rejects);
  return record;
}

LoadResult LoadResult::from_json(const Json& record) {
  LoadResult result{.branch_created = record["branch_created"] == Json(true),
                    .rejected = record["rejected"].as_uint(),
                    .faults = faults_from_json(record["faults"])};
  for (const Json& table : items_of(record["tables"])) {
    result.tables.push_back({table["edge"] == Json(true) ? EntityKind::kEdge : EntityKind::kNode,
                             plain(table["name"]), table["rows"].as_uint().value_or(0)});
  }
  if (const std::string* kept = record["rejects"].as_string()) result.rejects = *kept;
  return result;
}

}  // namespace omnigraph
