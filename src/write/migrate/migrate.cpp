#include "write/migrate/migrate.h"

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/strings.h"
#include "lang/migration/conversion.h"
#include "write/migrate/convert_rows.h"
#include "write/migrate/table_checks.h"

namespace omnigraph {
namespace {

Result<bool> has_stored_value(const Table& table, ColumnId column) {
  for (size_t index = 0; index < table.row_group_count(); ++index) {
    const RowGroup row_group = OG_TRY(table.row_group(index));
    const ColumnPtr cells = OG_TRY(table.read(row_group, column));
    for (size_t row = 0; row < row_group.ordinals.size(); ++row) {
      if (!cells->is_null(row)) return true;
    }
  }
  return false;
}

bool drops_anything(const MigrationPlan& plan) {
  return std::ranges::count(plan.steps, MigrationStep::Effect::kLosesData, &MigrationStep::effect) >
         0;
}

std::string row_text(const BrokenRule& rule, const Violation& row) {
  // The messages about several rows name them.
  if (row.kind != Violation::Kind::kValue) return row.message;
  return rule.code == "OG-MF-104" ? fmt::format("{} has no value", in_quotes(row.id))
                                  : fmt::format("{}: {}", in_quotes(row.id), row.message);
}

Failure refusal_by_rows(const std::vector<BrokenRule>& broken) {
  std::vector<std::string> lines;
  Json::Array rules;
  for (const BrokenRule& rule : broken) {
    lines.push_back(fmt::format("{}: cannot {}, because of {} {}:", rule.code, rule.change,
                                rule.row_count, rule.row_count == 1 ? "row" : "rows"));
    Json::Array rows;
    for (const Violation& row : rule.rows) {
      lines.push_back("  " + row_text(rule, row));
      rows.push_back(Json::object({{"id", row.id}, {"message", row.message}}));
    }
    if (rule.row_count > rule.rows.size()) {
      lines.push_back(fmt::format("  and {} more", rule.row_count - rule.rows.size()));
    }
    rules.push_back(Json::object({{"code", rule.code},
                                  {"change", rule.change},
                                  {"row_count", rule.row_count},
                                  {"rows", std::move(rows)}}));
  }
  return Failure(make_error(Reason::kConstraintViolation, "{}", fmt::join(lines, "\n"))
                     .with("diagnostic", Json::object({{"code", broken.front().code}}))
                     .with("broken_rules", std::move(rules)));
}

// The editor starts from `accepted`.
Status migrate_rows(const MigrationPlan& plan, const Snapshot& accepted, SnapshotEditor& editor,
                    const std::function<Status()>& go_on) {
  constexpr size_t kRowsShown = 5;
  editor.set_schema(plan.result);
  std::vector<BrokenRule> broken = OG_TRY(convert_rows(accepted, editor, kRowsShown, go_on));
  if (broken.empty()) {
    broken = OG_TRY(find_broken_rules(accepted.schema(), editor.snapshot(), kRowsShown));
  }
  return broken.empty() ? Status() : refusal_by_rows(broken);
}

bool reads_rows(const Schema& accepted, const Schema& next) {
  return has_new_rules(accepted, next) ||
         std::ranges::any_of(next.types, [&](const EntityTypePtr& type) {
           const EntityType* old = accepted.find(type->id);
           return old != nullptr && needs_converting(*old, *type);
         });
}

bool keeps_values(const Property& property, const EntityType& next) {
  const std::optional<size_t> place = next.index_of(property.id);
  return place && !route_between(property, next.properties[*place])->clears_values();
}

}  // namespace

Status check_rows_allow(const MigrationPlan& plan, const Snapshot& snapshot,
                        const Interrupt& interrupt) {
  SnapshotEditor discarded(snapshot, {});
  return migrate_rows(plan, snapshot, discarded, [&] { return interrupt.check(); });
}

Result<std::vector<std::string>> discarded_data(const MigrationPlan& plan,
                                                const Snapshot& snapshot) {
  std::vector<std::string> discarded;
  for (const EntityTypePtr& type : snapshot.schema().types) {
    const EntityType* kept = plan.result->find(type->id);
    if (kept == nullptr) {
      if (snapshot.table(type->id).row_count() > 0) {
        discarded.push_back("the rows of " + type->name);
      }
      continue;
    }
    for (const Property& property : type->properties) {
      if (keeps_values(property, *kept)) continue;
      if (!OG_TRY(has_stored_value(snapshot.table(type->id), property.column))) continue;
      discarded.push_back(fmt::format("the values of {}.{}", type->name, property.name));
    }
  }
  return discarded;
}

Status check_nothing_is_discarded(const MigrationPlan& plan, const Snapshot& snapshot) {
  const std::vector<std::string> discarded = OG_TRY(discarded_data(plan, snapshot));
  if (discarded.empty()) return {};
  return fail(Reason::kInvalidInput,
              "this would lose data ({}), which the new schema leaves out; pass --allow-data-loss "
              "to go ahead, or mark a new name with @rename_from",
              fmt::join(discarded, ", "));
}

Json MigrationResult::to_json() const {
  return Json::object({{"steps", steps_json(steps)}, {"manifest_version", manifest_version}});
}

MigrationResult MigrationResult::from_json(const Json& record) {
  return {steps_from_json(record["steps"]), record["manifest_version"].as_uint().value_or(0)};
}

Result<OutcomeOf<MigrationResult>> apply_schema(Graph& graph, const Schema& desired,
                                                const WriteOptions& options, DataLoss data_loss) {
  WriteOptions aside = options;
  aside.placement = Placement::kAside;
  const Prepare migrate = [&](Draft& draft) -> Result<WriteResult> {
    const Snapshot& accepted = draft.base.snapshot;
    const MigrationPlan plan = plan_migration(accepted.schema(), desired);
    OG_TRY(plan.require_supported());
    const bool refuses_loss = data_loss == DataLoss::kRefuse && drops_anything(plan);
    const uint64_t rows = refuses_loss || reads_rows(accepted.schema(), *plan.result)
                              ? rows_of_redefined_types(accepted, *plan.result)
                              : 0;
    const auto go_on = [&] { return draft.check_size(rows); };
    OG_TRY(go_on());
    if (refuses_loss) OG_TRY(check_nothing_is_discarded(plan, accepted));
    if (schemas_differ(accepted.schema(), *plan.result)) {
      OG_TRY(migrate_rows(plan, accepted, draft.editor, go_on));
      draft.at_commit.emplace_back([steps = plan.steps](Draft& commit, WriteResult& result) {
        result = MigrationResult{steps, commit.label.version};
        return true;
      });
    }
    return MigrationResult{plan.steps, draft.base.commit.version};
  };
  return outcome_as<MigrationResult>(graph.write(aside, migrate));
}

}  // namespace omnigraph
