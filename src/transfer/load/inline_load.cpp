#include "transfer/load/inline_load.h"
#include "table/endpoints.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "text/input_error.h"
#include "transfer/load/load_rules.h"
#include "transfer/load/row_selection.h"
#include "write/constraints.h"
#include "write/draft_writer.h"
#include "write/kept_values.h"

namespace omnigraph {
namespace {

class InlineLoad {
 public:
  InlineLoad(Draft& draft, const StagedInput& input, LoadMode mode)
      : writer_(draft), input_(input), mode_(mode), dependence_(dependence_of(draft.options)) {}

  Status run() {
    OG_TRY(prefetch());
    if (mode_ == LoadMode::kOverwrite) {
      for (const StagedTable& table : input_.tables) OG_TRY(erase_rows_not_in(table));
    }
    for (const StagedTable& table : input_.tables) {
      for (const StagedTable::Part& part : table.parts) OG_TRY(put_part(table, part));
    }
    return validate();
  }

 private:
  struct WrittenRow {
    TypeId type{};
    Ordinal ordinal = kNoOrdinal;
    uint64_t line = 0;
  };

  const Table& table_of(TypeId type) const { return writer_.snapshot().table(type); }

  // The rows are written one by one, which on an object store would take round trips for each type.
  Status prefetch() const {
    SegmentStore& store = writer_.snapshot().store();
    if (store.objects().directory()) return {};
    return input_.overlap_tables(store, 0, input_.tables.size(), [&](size_t index) -> Status {
      const StagedTable& staged = input_.tables[index];
      const EntityType& type = *staged.type;
      for (const StagedTable::Part& part : staged.parts) {
        const StagedRows rows = OG_TRY(staged.read(part));
        if (type.is_edge()) {
          OG_TRY(Endpoints(writer_.snapshot(), type.source).find_many(rows.source_ids.bytes));
          OG_TRY(Endpoints(writer_.snapshot(), type.target).find_many(rows.target_ids.bytes));
        }
        // This also fetches the rest of each row that it finds.
        if (staged.rows_with_ids > 0) OG_TRY(table_of(type.id).find_many(rows.ids.bytes));
      }
      return {};
    });
  }

  Status erase_rows_not_in(const StagedTable& staged) {
    const Table table = table_of(staged.type->id);
    if (table.row_count() == 0) return {};
    HashSet<Ordinal> kept;
    for (const StagedTable::Part& part : staged.parts) {
      const StagedRows rows = OG_TRY(staged.read(part, StagedRows::Columns::kIds));
      const std::vector<Ordinal> found = OG_TRY(table.find_many(rows.ids.bytes));
      for (uint32_t row = 0; row < found.size(); ++row) {
        if (!staged.is_left_out(part.first_row + row)) kept.insert(found[row]);
      }
    }
    std::vector<Ordinal> gone;
    for (size_t index = 0; index < table.row_group_count(); ++index) {
      const RowGroup row_group = OG_TRY(table.row_group(index));
      std::ranges::copy_if(row_group.ordinals, std::back_inserter(gone),
                           [&](Ordinal ordinal) { return !kept.contains(ordinal); });
    }
    std::ranges::sort(gone);
    for (const EntityTypePtr& edge : input_.schema->types) {
      if (!edge->is_edge() || input_.find(edge->id) != nullptr) continue;
      OG_TRY(check_no_edge_needs(table_of(edge->id), table, gone));
    }
    OG_TRY(writer_.erase_all(*staged.type, gone, dependence_));
    return {};
  }

  Status put_part(const StagedTable& table, const StagedTable::Part& part) {
    const StagedRows rows = OG_TRY(table.read(part));
    for (uint32_t row = 0; row < rows.size(); ++row) {
      if (table.is_left_out(part.first_row + row)) continue;
      const uint64_t line = rows.lines.words[row];
      const Result<Ordinal> ordinal = put_row(table, rows, row);
      if (!ordinal) return at_line(ordinal.error(), input_.file, line);
      written_.push_back({table.type->id, *ordinal, line});
    }
    return {};
  }

  Result<Ordinal> put_row(const StagedTable& table, const StagedRows& rows, size_t row) {
    const EntityType& type = *table.type;
    Entity entity = rows.entity(type, row);
    if (type.is_edge()) {
      entity.source_id = std::string(input_.endpoint_id(type.source, entity.source_id));
      entity.target_id = std::string(input_.endpoint_id(type.target, entity.target_id));
    }
    if (mode_ == LoadMode::kUpsert && table.has_id(entity.id)) {
      if (const std::optional<Ordinal> existing = OG_TRY(table_of(type.id).find(entity.id))) {
        const Row old = OG_TRY(table_of(type.id).row(*existing));
        keep_values_not_given(type, old.values, entity.values,
                              [&](size_t place) { return rows.is_given(row, place); });
      }
    }
    const DraftWriter::Written written =
        OG_TRY(writer_.put(type, std::move(entity), {}, dependence_));
    if (written.replaced && mode_ == LoadMode::kAppend) {
      return Failure(key_conflict(type, rows.ids.bytes[row]));
    }
    return written.ordinal;
  }

  Status validate() {
    const std::vector<Violation> found = OG_TRY(writer_.violations(1));
    if (found.empty()) return {};
    const Error error(Reason::kConstraintViolation, found[0].message);
    const TypeId type = type_of_violating_row(found[0], *input_.schema);
    const std::optional<Ordinal> ordinal = OG_TRY(table_of(type).find(found[0].id));
    const auto row = std::ranges::find_if(written_, [&](const WrittenRow& written) {
      return written.type == type && written.ordinal == ordinal;
    });
    return row == written_.end() ? Failure(error) : at_line(error, input_.file, row->line);
  }

  DraftWriter writer_;
  const StagedInput& input_;
  LoadMode mode_;
  Dependence dependence_;
  std::vector<WrittenRow> written_;
};

}  // namespace

Status load_inline(Draft& draft, StagedInput& input, const LoadOptions& options) {
  uint64_t rows = 0;
  for (const StagedTable& table : input.tables) rows += table.row_count;
  OG_TRY(draft.check_size(rows));
  const Snapshot before = draft.editor.snapshot();
  OG_TRY(select_rows(input, before, options));
  const Status loaded = InlineLoad(draft, input, options.mode).run();
  if (loaded) return {};
  return Failure(with_all_faults(loaded.error(), input, before, options));
}

}  // namespace omnigraph
