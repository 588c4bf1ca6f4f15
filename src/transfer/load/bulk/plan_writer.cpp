#include "transfer/load/bulk/plan_writer.h"

#include <algorithm>
#include <map>
#include <mutex>
#include <numeric>
#include <optional>
#include <utility>

#include "base/thread_pool.h"
#include "segment/segment_writer.h"
#include "text/input_error.h"
#include "transfer/load/stored_endpoints.h"
#include "write/constraints.h"
#include "write/kept_values.h"
#include "write/stream_state.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

constexpr size_t kDeletionsPerBatch = 64 * 1024;

// A cell of a column, without the copy that a Value would make.
struct CellView {
  static CellView of(const Column& column, size_t row) {
    if (column.is_null(row)) return {};
    if (column.layout == Layout::kWords) return {.is_null = false, .word = column.words[row]};
    return {.is_null = false, .bytes = column.bytes[row]};
  }
  void append_to(Column& column) const {
    if (is_null) return column.append_null();
    column.layout == Layout::kWords ? column.append_word(word) : column.append_view(bytes);
  }
  bool operator==(const CellView&) const = default;

  bool is_null = true;
  int64_t word = 0;
  std::string_view bytes;
};

class PlanWriter {
 public:
  PlanWriter(TablePlan& plan, const PlanContext& context)
      : plan_(plan),
        staged_(*plan.staged),
        type_(plan.type()),
        context_(context),
        store_(context.preview.store()),
        writer_(store_, type_),
        first_id_(store_.environment().new_ulid()) {}

  Status write() {
    if (type_.cardinality != Cardinality{}) {
      plan_.sources.resize(context_.preview.table(type_.source).ordinal_limit());
    }
    if (staged_.is_all_left_out()) return {};
    if (staged_.rows_with_ids == 0) {
      plan_.generated_ids = {plan_.first_added, static_cast<uint32_t>(plan_.added_count),
                             first_id_};
      writer_.set_id_ranges({*plan_.generated_ids});
    }
    if (!plan_.deleted.empty()) OG_TRY(write_deletions());
    if (!type_.is_edge() && plan_.matched_count > 0) OG_TRY(write_replaced_rows());
    if (plan_.added_count > 0) OG_TRY(write_added_rows());
    // Sorting the indexes needs the memory more.
    endpoints_.reset();
    plan_.rows = OG_TRY(writer_.finish());
    return {};
  }

 private:
  using MakeBatch = std::function<Result<RowBatch>(size_t index)>;

  Status write_deletions() {
    SegmentWriter writer(store_, type_);
    for (std::span<const Ordinal> rest = plan_.deleted; !rest.empty();) {
      const auto ordinals = rest.first(std::min(rest.size(), kDeletionsPerBatch));
      rest = rest.subspan(ordinals.size());
      RowBatch batch(type_);
      batch.ordinals.assign(ordinals.begin(), ordinals.end());
      batch.states.assign(ordinals.size(), RowState::kDeleted);
      if (type_.is_edge()) {
        const Column sources = OG_TRY(plan_.base.gather(kSourceColumn, ordinals));
        const Column targets = OG_TRY(plan_.base.gather(kTargetColumn, ordinals));
        batch.sources.assign(sources.words.begin(), sources.words.end());
        batch.targets.assign(targets.words.begin(), targets.words.end());
      }
      note_sources(batch);
      OG_TRY(writer.append(batch));
    }
    plan_.deletions = OG_TRY(writer.finish());
    return {};
  }

  // A segment's ordinals ascend, and the input is in any order: so rows are dealt into ranges of
  // ordinals that fit in memory, and each range is sorted.
  Status write_replaced_rows() {
    const std::vector<Ordinal> starts = range_starts();
    Spool spool(context_.options.tuning.memory_bytes / 2);
    std::vector<std::vector<Spool::Piece>> ranges(starts.size());
    std::mutex mutex;
    OG_TRY(store_.threads().parallel_for(staged_.parts.size(), [&](size_t index, size_t) -> Status {
      const StagedTable::Part& part = staged_.parts[index];
      StagedRows rows = OG_TRY(staged_.read(part));
      std::vector<std::vector<uint32_t>> dealt(starts.size());
      for (uint32_t row = 0; row < rows.size(); ++row) {
        const Ordinal ordinal = plan_.existing[part.first_row + row];
        rows.ordinals.append_word(ordinal);
        if (ordinal == kNoOrdinal) continue;
        dealt[std::ranges::upper_bound(starts, ordinal) - starts.begin() - 1].push_back(row);
      }
      for (size_t range = 0; range < dealt.size(); ++range) {
        if (dealt[range].empty()) continue;
        Spool::Piece piece = OG_TRY(spool.put(select(rows, dealt[range]).encode()));
        const std::lock_guard lock(mutex);
        ranges[range].push_back(std::move(piece));
      }
      return {};
    }));
    return append_batches(ranges.size(),
                          [&](size_t range) { return sorted_range(spool, ranges[range]); });
  }

  std::vector<Ordinal> range_starts() const {
    const uint64_t range_bytes = 4 * context_.options.tuning.chunk_bytes;
    const uint64_t range_rows =
        std::max<uint64_t>(1, range_bytes * staged_.row_count / staged_.size_bytes());
    std::vector<Ordinal> starts;
    uint64_t seen = 0;
    for (Ordinal ordinal = 0; ordinal < plan_.matched.size(); ++ordinal) {
      if (plan_.matched[ordinal] && seen++ % range_rows == 0) starts.push_back(ordinal);
    }
    return starts;
  }

  Result<RowBatch> sorted_range(const Spool& spool, std::span<const Spool::Piece> pieces) const {
    StagedRows rows(type_);
    std::vector<uint32_t> order;
    for (const Spool::Piece& piece : pieces) {
      const StagedRows some =
          StagedRows::decode(type_, OG_TRY(spool.get(piece)), StagedRows::Columns::kAll);
      order.resize(some.size());
      std::iota(order.begin(), order.end(), 0);
      rows.append_rows(some, order);
    }
    order.resize(rows.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::sort(order, {}, [&](uint32_t row) { return rows.ordinals.words[row]; });
    rows = select(rows, order);

    RowBatch batch(type_);
    batch.ordinals.assign(rows.ordinals.words.begin(), rows.ordinals.words.end());
    batch.states.assign(rows.size(), RowState::kReplaced);
    OG_TRY(fill(batch, std::move(rows), batch.ordinals));
    return batch;
  }

  Status write_added_rows() {
    if (type_.is_edge()) {
      endpoints_ = OG_TRY(StoredEndpoints::open(context_.input, staged_, context_.preview,
                                                context_.options.tuning));
    }
    std::vector<Ordinal> first_ordinals;
    Ordinal next = plan_.first_added;
    for (const StagedTable::Part& part : staged_.parts) {
      first_ordinals.push_back(next);
      for (uint32_t row = 0; row < part.row_count; ++row)
        next += plan_.adds(part.first_row + row) ? 1 : 0;
    }
    return append_batches(staged_.parts.size(), [&](size_t index) {
      return added_rows_of(staged_.parts[index], first_ordinals[index]);
    });
  }

  Result<RowBatch> added_rows_of(const StagedTable::Part& part, Ordinal first_ordinal) const {
    StagedRows rows = OG_TRY(staged_.read(part));
    std::vector<uint32_t> added;
    std::vector<Ordinal> existing;
    for (uint32_t row = 0; row < part.row_count; ++row) {
      if (!plan_.adds(part.first_row + row)) continue;
      added.push_back(row);
      if (!plan_.existing.empty()) existing.push_back(plan_.existing[part.first_row + row]);
    }
    RowBatch batch(type_);
    if (added.empty()) return batch;
    if (added.size() < rows.size()) rows = select(rows, added);
    batch.ordinals.resize(rows.size());
    std::iota(batch.ordinals.begin(), batch.ordinals.end(), first_ordinal);
    OG_TRY(fill(batch, std::move(rows), existing));
    return batch;
  }

  // `existing` is each row's ordinal in the base, and may be empty if none has one.
  Status fill(RowBatch& batch, StagedRows rows, std::span<const Ordinal> existing) const {
    if (type_.is_edge()) OG_TRY(resolve_endpoints(batch, rows));
    if (context_.options.mode == LoadMode::kUpsert) OG_TRY(complete_upserts(rows, existing));
    if (!existing.empty()) OG_TRY(move_streams(batch, existing));
    OG_TRY(mark_rows(batch, rows, existing));
    batch.properties = std::move(rows.properties);
    if (staged_.rows_with_ids == 0) return {};
    batch.ids = std::move(rows.ids);
    for (size_t row = 0; row < batch.ids.size(); ++row) {
      if (staged_.has_id(batch.ids.bytes[row])) continue;
      batch.ids.bytes[row] = batch.ids.store(first_id_.plus(batch.ordinals[row]).text());
    }
    return {};
  }

  Status resolve_endpoints(RowBatch& batch, StagedRows& rows) const {
    const StagedInput& input = context_.input;
    StoredEndpoints::Ordinals ends = OG_TRY(endpoints_->find(rows));
    batch.sources = std::move(ends.sources);
    batch.targets = std::move(ends.targets);
    for (size_t row = 0; row < rows.size(); ++row) {
      const bool lacks_source = batch.sources[row] == kNoOrdinal;
      if (!lacks_source && batch.targets[row] != kNoOrdinal) continue;
      return at_line(
          missing_endpoint(*input.schema, type_, lacks_source ? kSourceColumn : kTargetColumn,
                           (lacks_source ? rows.source_ids : rows.target_ids).bytes[row]),
          input.file, rows.lines.words[row]);
    }
    return {};
  }

  Status complete_upserts(StagedRows& rows, std::span<const Ordinal> existing) const {
    const size_t width = type_.properties.size();
    const std::vector<Ordinal> none(existing.empty() ? rows.size() : 0, kNoOrdinal);
    // Only the columns that some row leaves out are read, with the texts of those that are vectors.
    std::map<size_t, Column> stored;
    for (size_t place = 0; place < width; ++place) {
      size_t row = 0;
      while (row < rows.size() && rows.is_given(row, place)) ++row;
      if (row == rows.size()) continue;
      stored.try_emplace(place);
      if (const auto text = type_.embedded_text_of(place)) stored.try_emplace(*text);
    }
    std::vector<Column> completed;
    for (auto& [place, column] : stored) {
      column = OG_TRY(
          plan_.base.gather(type_.properties[place].column, existing.empty() ? none : existing));
      completed.emplace_back(column.layout);
      completed.back().keep_memory_of(column);
      completed.back().keep_memory_of(rows.properties[place]);
    }

    std::vector<CellView> old_cells(width);
    std::vector<CellView> cells(width);
    for (size_t row = 0; row < rows.size(); ++row) {
      for (const auto& [place, column] : stored) {
        old_cells[place] = CellView::of(column, row);
        cells[place] = CellView::of(rows.properties[place], row);
      }
      // A new row keeps the defaults that it was staged with.
      if (!existing.empty() && existing[row] != kNoOrdinal) {
        keep_values_not_given(type_, old_cells, cells,
                              [&](size_t place) { return rows.is_given(row, place); });
      }
      auto column = completed.begin();
      for (const auto& [place, unused] : stored) {
        cells[place].append_to(*column++);
        const Property& property = type_.properties[place];
        if (!cells[place].is_null || !property.is_required()) continue;
        const Error missing = RowChecker(type_).check(place, Value()).error();
        return at_line(missing.with("property", property.name), context_.input.file,
                       rows.lines.words[row]);
      }
    }
    auto column = completed.begin();
    for (const auto& [place, unused] : stored) rows.properties[place] = std::move(*column++);
    return {};
  }

  Status move_streams(RowBatch& batch, std::span<const Ordinal> existing) const {
    const Column old = OG_TRY(plan_.base.gather(kStreamColumn, existing));
    if (std::ranges::all_of(old.bytes, &std::string_view::empty)) return {};
    for (const std::string_view stored : old.bytes) {
      const std::string moved = OG_TRY(moved_stream_state(stored, context_.load_id));
      moved.empty() ? batch.notes(kStreamColumn).append_null()
                    : batch.notes(kStreamColumn).append_copy(moved);
    }
    return {};
  }

  Status mark_rows(RowBatch& batch, const StagedRows& rows,
                   std::span<const Ordinal> existing) const {
    // No other branch can write a row whose id is generated here.
    const Dependence dependence = staged_.rows_with_ids > 0 ? context_.dependence : Dependence();
    if (dependence.empty()) {
      if (existing.empty()) return {};
      const Column stored = OG_TRY(plan_.base.gather(kMarksColumn, existing));
      if (std::ranges::all_of(stored.bytes, &std::string_view::empty)) return {};
    }
    std::vector<Ordinal> live(existing.begin(), existing.end());
    std::erase(live, kNoOrdinal);
    const std::vector<Row> old = OG_TRY(plan_.base.rows(live));
    const MarkOrigin origin = MarkOrigin::provisional(context_.load_id);
    const std::string if_new = OG_TRY(marks_after_write({}, {}, dependence, origin));
    auto before = old.begin();
    std::vector<Value> values(type_.properties.size());
    for (size_t row = 0; row < batch.ordinals.size(); ++row) {
      std::string marks = if_new;
      if (!existing.empty() && existing[row] != kNoOrdinal) {
        for (size_t index = 0; index < values.size(); ++index) {
          values[index] = rows.properties[index].value(row, type_.properties[index].type);
        }
        const auto written = differing_properties(type_, before->values, values);
        marks = OG_TRY(marks_after_write(before->marks, written, dependence, origin));
        ++before;
      }
      marks.empty() ? batch.notes(kMarksColumn).append_null()
                    : batch.notes(kMarksColumn).append_copy(marks);
    }
    return {};
  }

  StagedRows select(const StagedRows& rows, std::span<const uint32_t> chosen) const {
    StagedRows selected(type_);
    selected.append_rows(rows, chosen);
    return selected;
  }

  // Makes as many batches at once as there are cores, and appends them in order.
  Status append_batches(size_t count, const MakeBatch& make_batch) {
    for (size_t first = 0; first < count; first += worker_count()) {
      OG_TRY(context_.options.interrupt.check());
      std::vector<std::optional<RowBatch>> batches(std::min(worker_count(), count - first));
      OG_TRY(store_.threads().parallel_for(batches.size(), [&](size_t index, size_t) -> Status {
        batches[index] = OG_TRY(make_batch(first + index));
        return {};
      }));
      for (const std::optional<RowBatch>& batch : batches) {
        note_sources(*batch);
        OG_TRY(writer_.append(*batch));
        context_.on_rows_written(batch->ordinals.size());
      }
    }
    return {};
  }

  void note_sources(const RowBatch& batch) {
    if (plan_.sources.empty()) return;
    for (const Ordinal source : batch.sources) plan_.sources[source] = true;
  }

  TablePlan& plan_;
  const StagedTable& staged_;
  const EntityType& type_;
  const PlanContext& context_;
  SegmentStore& store_;
  SegmentWriter writer_;
  Ulid first_id_;
  std::optional<StoredEndpoints> endpoints_;
};

}  // namespace

Status write_plan(TablePlan& plan, const PlanContext& context) {
  return PlanWriter(plan, context).write();
}

}  // namespace omnigraph
