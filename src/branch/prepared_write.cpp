#include "branch/prepared_write.h"

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "blob/blob_finder.h"
#include "log/planted_bug.h"
#include "table/fold.h"
#include "table/segment_stack.h"

namespace omnigraph {
namespace {

bool has_table(const Snapshot& snapshot, TypeId table) {
  return table < kFirstDeclaredType || snapshot.schema().find(table) != nullptr;
}

// Unlike have_same_types(), this also compares what is not a type, such as the retired ids.
bool have_same_schema(const Snapshot& left, const Snapshot& right) {
  return left.shared_schema() == right.shared_schema() ||
         encode_schema(left.schema()) == encode_schema(right.schema());
}

Result<std::optional<Row>> row_or_none(const Table& table, Ordinal ordinal) {
  if (ordinal == kNoOrdinal) return std::nullopt;
  return OG_TRY(table.row(ordinal));
}

}  // namespace

bool is_overtaken(const BranchState& base, const BranchState& now, Reliance relies_on,
                  std::span<const TypeId> tables) {
  // Its rows and segments may hold what has been purged since.
  if (base.rewrite != now.rewrite && !is_planted(PlantedBug::kInstallAcrossRewrite)) return true;
  if (relies_on == Reliance::kOwnChecks) return false;
  if (relies_on == Reliance::kWholeBranch && now.commit.id != base.commit.id) return true;
  if (!have_same_schema(base.snapshot, now.snapshot)) return true;
  const BaseChanges changes(base, now);
  return std::ranges::any_of(
      tables, [&](TypeId table) { return !is_tombstone_table(table) && changes.changed(table); });
}

PreparedWrite::PreparedWrite(BranchStatePtr base, Draft draft, WriteResult result, TablesRead read)
    : base_(std::move(base)),
      endpoints_seen_in_(base_),
      after_(draft.editor.snapshot().without_record_of_reads()),
      label_(draft.label),
      changes_(draft.editor.changes()),
      read_(std::move(read)),
      relies_on_(draft.relies_on),
      merged_source_(std::move(draft.merged_source)),
      steps_(std::move(draft.at_commit)),
      result_(std::move(result)) {
  OG_ASSERT(relies_on_ != Reliance::kOwnChecks || changes_->empty());
  for (const Table* table : after_.tables()) {
    const TypeId id = table->type().id;
    const bool is_new = !has_table(base_->snapshot, id);
    if (is_new || table->version() == label_.version ||
        table->last_commit() != base_->snapshot.table(id).last_commit()) {
      written_.push_back(id);
    }
  }
}

bool PreparedWrite::has_read(TypeId table) const {
  return std::ranges::binary_search(read_.whole, table);
}

bool PreparedWrite::has_written(TypeId table) const {
  return std::ranges::find(written_, table) != written_.end();
}

bool PreparedWrite::exceeds(WriteSize size) const {
  return !changes_ || changes_->size() > size.bytes ||
         after_.tail_rows() > base_->snapshot.tail_rows() + size.rows;
}

bool PreparedWrite::writes_tombstones() const {
  return std::ranges::any_of(written_, is_tombstone_table);
}

Status PreparedWrite::write_segments(GraphContext& context) {
  pin_.emplace(OG_TRY(LoadPin::take(context)));
  // In segments, the Blobs that rewritten rows have kept would look new too.
  if (!merged_source_) {
    const ChangeSummary summary = OG_TRY(summarize_changes(*changes_, "a prepared write"));
    new_blobs_ = OG_TRY(blobs_brought_in(base_->snapshot, after_, summary));
  }
  OG_TRY(fold_tails_of(after_, written_));
  // Otherwise the next write to each table would wait for these round trips.
  if (context.options.background_maintenance) {
    OG_TRY(context.logs->objects().overlap(written_.size(), [&](size_t index) {
      return after_.table(written_[index]).segments().open_all();
    }));
  }
  changes_.reset();
  return {};
}

Result<std::optional<WriteResult>> PreparedWrite::install(Draft& draft) const {
  OG_ASSERT(draft.editor.changes().empty() && draft.base.branch_id == base_->branch_id);
  WriteResult result = result_;
  if (!OG_TRY(put_changes(draft, result))) {
    draft.editor = SnapshotEditor(draft.base.snapshot, draft.label);
    return std::nullopt;
  }
  draft.merged_source = merged_source_;
  draft.new_blobs = new_blobs_;
  if (relies_on_ != Reliance::kOwnChecks) draft.has_checked_bulk_rights = true;
  return std::optional<WriteResult>(std::move(result));
}

Result<bool> PreparedWrite::put_changes(Draft& draft, WriteResult& result) const {
  // Rows that are replayed were read first, but whole tables replace what is there.
  std::vector<TypeId> inputs = read_.whole;
  if (!changes_) {
    std::ranges::copy_if(written_, std::back_inserter(inputs),
                         [&](TypeId table) { return has_table(base_->snapshot, table); });
  }
  const bool skips_check = is_planted(PlantedBug::kSkipCheckOfAsideReads) && !changes_;
  if (skips_check) inputs.clear();
  if (is_overtaken(*base_, draft.base, relies_on_, inputs)) return false;
  if (!skips_check && lost_its_ordinals(draft.base.snapshot)) return false;
  if (!keeps_its_endpoints(draft.base)) return false;

  const BaseChanges changes(*base_, draft.base);
  if (changes_) {
    const auto is_contested = [&](TypeId table) {
      return is_tombstone_table(table) && changes.changed(table);
    };
    if (std::ranges::any_of(written_, is_contested)) return false;
    OG_TRY(draft.editor.replay(*changes_));
  } else {
    adopt_tables(draft.editor);
  }
  if (relies_on_ != Reliance::kOwnChecks) {
    for (const TypeId table : {kDeletedStreamTable, kDetachedMarksTable}) {
      if (!OG_TRY(keep_tombstones_of_others(table, changes, draft))) return false;
    }
  }
  for (const CommitStep& step : steps_) {
    if (!OG_TRY(step(draft, result))) return false;
  }
  return true;
}

// A cleanup may have taken the earlier segments. The next attempt reports any other failure.
bool PreparedWrite::keeps_its_endpoints(const BranchState& now) const {
  if (relies_on_ == Reliance::kOwnChecks) return true;
  const BaseChanges changes(*endpoints_seen_in_, now);
  return std::ranges::all_of(read_.endpoints, [&](TypeId table) {
    return has_table(now.snapshot, table) && changes.keeps_every_row(table).value_or(false);
  });
}

bool PreparedWrite::follow_endpoints_to(BranchStatePtr now) {
  if (!keeps_its_endpoints(*now)) return false;
  endpoints_seen_in_ = std::move(now);
  return true;
}

// A load sets ordinals aside without changing its table.
bool PreparedWrite::lost_its_ordinals(const Snapshot& now) const {
  return std::ranges::any_of(written_, [&](TypeId table) {
    if (!has_table(base_->snapshot, table) || !has_table(now, table) ||
        (is_tombstone_table(table) && !changes_)) {
      return false;
    }
    const Ordinal limit = base_->snapshot.table(table).ordinal_limit();
    return after_.table(table).ordinal_limit() != limit &&
           now.table(table).ordinal_limit() != limit;
  });
}

void PreparedWrite::adopt_tables(SnapshotEditor& editor) const {
  if (after_.shared_schema() != base_->snapshot.shared_schema()) {
    editor.set_schema(after_.shared_schema());
  }
  editor.inherit_format(after_);
  for (const TypeId id : written_) {
    const Table& table = after_.table(id);
    if (table.last_commit() == label_.id) {
      editor.adopt_as_written(table);
    } else {
      editor.adopt(table, table.version() == label_.version);  // a fast-forward took it over
    }
  }
}

// A tombstone matters only to a write that reads its type. Marks come and go with that type's rows
// or with a merge, which are both noticed, but a stream can leave a token and touch no row.
Result<bool> PreparedWrite::keep_tombstones_of_others(TypeId table, const BaseChanges& changes,
                                                      Draft& draft) const {
  const bool checks_types = table == kDeletedStreamTable && has_read(table);
  if (!checks_types && !has_written(table)) return true;
  for (const DiffCandidate& change : OG_TRY(changes.changed_rows(table))) {
    const auto before = OG_TRY(row_or_none(base_->snapshot.table(table), change.left));
    const auto theirs = OG_TRY(row_or_none(draft.base.snapshot.table(table), change.right));
    if (theirs == before) continue;
    // Such a key begins with the id of the row's type.
    if (checks_types && has_read(ByteReader(change.id).fixed<TypeId>())) return false;
    if (!has_written(table)) continue;

    const Ordinal ordinal = OG_TRY(after_.table(table).find(change.id)).value_or(kNoOrdinal);
    if (OG_TRY(row_or_none(after_.table(table), ordinal)) != before) return false;
    if (!theirs) {
      draft.editor.erase(table, ordinal, *before);
    } else if (before) {
      draft.editor.replace(table, ordinal, *theirs);
    } else {
      OG_TRY(draft.editor.add(table, *theirs));
    }
  }
  return true;
}

}  // namespace omnigraph
