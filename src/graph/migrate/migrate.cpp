#include "graph/migrate/migrate.h"

#include <string>
#include <vector>

#include "base/text.h"
#include "graph/migrate/table_checks.h"

namespace omnigraph {

Status check_rows_allow(const MigrationPlan& plan, const Snapshot& snapshot) {
  SnapshotEditor migrated(snapshot, {});
  migrated.set_schema(plan.result);
  for (const RowCheck& check : plan.checks) {
    const Table& table = migrated.snapshot().table(check.type);
    const bool is_unique = check.kind == RowCheck::Kind::kUnique;
    const std::vector<Violation> found =
        OG_TRY(is_unique ? check_stored_unique(table, check.columns, 1)
                         : check_stored_values(table, check.columns[0], 1));
    if (found.empty()) continue;
    const std::string cause =
        is_unique ? found[0].message : fmt::format("{} has no value", in_quotes(found[0].id));
    return Failure(
        make_error(Reason::kConstraintViolation, "{}: {}: {}", check.code, check.text, cause)
            .with("diagnostic", Json::object({{"code", check.code}})));
  }
  return {};
}

Result<WriteOutcome> apply_schema(Graph& graph, const Schema& desired,
                                  const WriteOptions& options) {
  return graph.write(options, [&](Draft& draft) -> Result<Json> {
    const Snapshot& accepted = draft.base.snapshot;
    const MigrationPlan plan = plan_migration(accepted.schema(), desired);
    OG_TRY(plan.require_supported());
    OG_TRY(check_rows_allow(plan, accepted));
    const bool changes = schemas_differ(accepted.schema(), *plan.result);
    if (changes) draft.editor.set_schema(plan.result);
    return Json::object(
        {{"steps", plan.steps_json()},
         {"manifest_version", changes ? draft.stamp.version : draft.base.commit.version}});
  });
}

}  // namespace omnigraph
