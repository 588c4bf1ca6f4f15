#include "segment/segment_writer.h"

#include <algorithm>

#include "base/memory_budget.h"
#include "base/thread_pool.h"
#include "segment/column_pager.h"
#include "segment/index_builder.h"
#include "segment/order_watcher.h"
#include "segment/page_layout.h"
#include "segment/segment_file.h"
#include "segment/table_layout.h"

namespace omnigraph {
namespace {

constexpr size_t kRowsWorthThreads = 8192;
constexpr size_t kBytesPerBufferedPosting = 2 * sizeof(Posting);  // sorting takes a copy
// Shorter runs would need more memory to merge than they save.
constexpr size_t kPostingsAlwaysBuffered = 256 * 1024;

template <typename T>
const Column& as_words(const std::vector<T>& numbers, Column& scratch) {
  scratch.words.resize(numbers.size());
  for (size_t i = 0; i < numbers.size(); ++i) scratch.words[i] = static_cast<int64_t>(numbers[i]);
  return scratch;
}

// Zero is what these columns mean by null, and a column of nulls is not stored.
template <typename T>
const Column& as_words_unless_zero(const std::vector<T>& numbers, Column& scratch) {
  const bool all_zero = std::ranges::all_of(numbers, [](T number) { return number == T{}; });
  return all_zero ? scratch : as_words(numbers, scratch);
}

}  // namespace

RowBatch::RowBatch(const EntityType& type) {
  for (const Property& property : type.properties)
    properties.emplace_back(layout_of(property.type));
}

Column& RowBatch::notes(ColumnId column) {
  OG_ASSERT(holds_notes(column));
  return column == kProbedNotesColumn ? probed_notes : scanned_notes;
}

const Column& RowBatch::notes(ColumnId column) const {
  OG_ASSERT(holds_notes(column));
  return column == kProbedNotesColumn ? probed_notes : scanned_notes;
}

struct SegmentWriter::State {
  struct ColumnOutput {
    SectionId section;
    ColumnPager pager;
  };

  State(SegmentStore& store, const EntityType& entity_type, SegmentWriterOptions given)
      : options(given),
        threads(store.threads()),
        is_local(store.objects().directory()),
        type(entity_type),
        layout(type),
        ref{.id = store.environment().new_ulid(), .index_set = layout.index_set()},
        file(store.objects(), ref.id),
        indexes(IndexBuilder::for_type(type, layout)) {
    std::vector<ColumnId> stored = {kIdColumn, kProbedNotesColumn, kStateColumn, kOriginColumn,
                                    kScannedNotesColumn};
    if (type.is_edge()) stored.insert(stored.end(), {kSourceColumn, kTargetColumn});
    for (const Property& property : type.properties) {
      if (layout.stored_column(property.column) != kIdColumn) stored.push_back(property.column);
    }
    for (const ColumnId column : stored) {
      columns.push_back(
          {SectionId::column(column), ColumnPager(layout_of(type, column), page_bytes(column))});
    }
    for (const OrderedIndex& index : ordered_indexes(type, layout))
      orders.emplace_back(type, index);
  }

  bool has_small_id_pages() const {
    return is_local && options.id_layout == PageLayout::kForPointReads;
  }

  size_t page_bytes(ColumnId column) const {
    if (column == kIdColumn && has_small_id_pages()) return kPointReadIdPageBytes;
    const bool is_small = is_local && page_layout_of(column) == PageLayout::kForPointReads;
    return is_small ? kPointReadPageBytes : ColumnPager::kUsualPageBytes;
  }

  Status run_tasks(size_t count, size_t rows, const std::function<Status(size_t)>& task) {
    if (rows >= kRowsWorthThreads) {
      return threads.parallel_for(count, [&](size_t index, size_t) { return task(index); });
    }
    for (size_t index = 0; index < count; ++index) OG_TRY(task(index));
    return {};
  }

  // Short of memory a writer spills sooner. It is never refused, since folds are what frees memory.
  bool must_spill(size_t postings) {
    const size_t bytes = postings * kBytesPerBufferedPosting;
    if (postings >= kPostingsAlwaysBuffered &&
        (spillable_bytes(bytes) < bytes || !memory.cover(bytes))) {
      options.most_buffered_postings = std::min(options.most_buffered_postings, postings);
    }
    return postings >= options.most_buffered_postings;
  }

  const Column& cells_of(const RowBatch& batch, ColumnId column, Column& scratch) const {
    if (column == kIdColumn) return batch.ids;
    if (holds_notes(column)) return batch.notes(column);
    if (column == kSourceColumn) return as_words(batch.sources, scratch);
    if (column == kTargetColumn) return as_words(batch.targets, scratch);
    if (column == kStateColumn) return as_words_unless_zero(batch.states, scratch);
    if (column == kOriginColumn) return as_words_unless_zero(batch.origins, scratch);
    return batch.properties[*type.index_of(column)];
  }

  Status add_cells(ColumnOutput& output, const RowBatch& batch) {
    Column scratch;
    const Column& cells = cells_of(batch, static_cast<ColumnId>(output.section.argument), scratch);
    OG_ASSERT(cells.size() == 0 ||
              (cells.size() == batch.ordinals.size() && cells.layout == output.pager.layout()));
    output.pager.add(cells, batch.ordinals.size());
    return write_pages(output);
  }

  Status write_pages(ColumnOutput& output) {
    const bool is_words = output.pager.layout() == Layout::kWords;
    return file.add(output.section, is_words ? PageType::kWords : PageType::kBytes,
                    output.pager.take_pages());
  }

  Status write_index(IndexBuilder& index) {
    const bool is_small = has_small_id_pages() &&
                          index.section() == SectionId{SectionKind::kIndex, layout.id_index().id};
    return index.write(file, is_small ? kPointReadPagePostings : IndexBuilder::kUsualPagePostings);
  }

  void count_rows(const RowBatch& batch) {
    OG_ASSERT(ref.row_count == 0 || batch.ordinals.front() > ref.last_ordinal);
    OG_ASSERT(std::ranges::adjacent_find(batch.ordinals, std::greater_equal<>()) ==
              batch.ordinals.end());
    OG_ASSERT(!type.is_edge() || (batch.sources.size() == batch.ordinals.size() &&
                                  batch.targets.size() == batch.ordinals.size()));
    if (ref.row_count == 0) ref.first_ordinal = batch.ordinals.front();
    ref.last_ordinal = batch.ordinals.back();
    ref.row_count += batch.ordinals.size();
    ref.replaced_count += std::ranges::count(batch.states, RowState::kReplaced);
    ref.deleted_count += std::ranges::count(batch.states, RowState::kDeleted);
    const size_t added = std::ranges::find(batch.states, RowState::kAdded) - batch.states.begin();
    if (added < batch.ordinals.size()) {
      ref.first_added_ordinal = std::min(ref.first_added_ordinal, batch.ordinals[added]);
    }
  }

  SegmentWriterOptions options;
  ThreadPool& threads;
  const bool is_local;
  MemoryReservation memory;
  const EntityType type;
  const TableLayout layout;
  SegmentRef ref;
  SegmentFile file;
  std::vector<IndexBuilder> indexes;
  std::vector<OrderWatcher> orders;
  std::vector<IdRange> id_ranges;
  std::vector<ColumnOutput> columns;
  // Held back to lie beside the footer, since finding any row starts with them.
  ColumnOutput ordinals{{SectionKind::kOrdinals}, ColumnPager(Layout::kWords)};
};

SegmentWriter::SegmentWriter(SegmentStore& store, const EntityType& type,
                             SegmentWriterOptions options)
    : state_(std::make_unique<State>(store, type, options)) {}
SegmentWriter::SegmentWriter(SegmentWriter&& other) noexcept = default;
SegmentWriter::~SegmentWriter() = default;

uint64_t SegmentWriter::row_count() const { return state_->ref.row_count; }

void SegmentWriter::set_id_ranges(std::vector<IdRange> ranges) {
  state_->id_ranges = std::move(ranges);
}

Status SegmentWriter::append(const RowBatch& batch) {
  State& state = *state_;
  const size_t rows = batch.ordinals.size();
  if (rows == 0) return {};
  state.count_rows(batch);

  const size_t column_count = state.columns.size();
  OG_TRY(state.run_tasks(column_count + state.indexes.size() + 1, rows, [&](size_t task) -> Status {
    if (task < column_count) return state.add_cells(state.columns[task], batch);
    if (task - column_count < state.indexes.size()) {
      state.indexes[task - column_count].add(batch);
    } else {
      Column scratch;
      state.ordinals.pager.add(as_words(batch.ordinals, scratch), rows);
      for (OrderWatcher& order : state.orders) order.add(batch, state.id_ranges);
    }
    return {};
  }));

  size_t buffered = 0;
  for (IndexBuilder& index : state.indexes) buffered += index.sorter().buffered();
  if (!state.must_spill(buffered)) return {};
  return state.run_tasks(state.indexes.size(), buffered,
                         [&](size_t task) { return state.indexes[task].sorter().spill(); });
}

Result<SegmentRef> SegmentWriter::finish() {
  State& state = *state_;
  SegmentRef& ref = state.ref;
  OG_ASSERT(ref.row_count > 0);
  for (State::ColumnOutput& column : state.columns) {
    column.pager.end_page();
    OG_TRY(state.write_pages(column));
  }
  OG_TRY(state.run_tasks(state.indexes.size(), ref.row_count,
                         [&](size_t task) { return state.write_index(state.indexes[task]); }));
  for (const OrderWatcher& order : state.orders) OG_TRY(order.write(state.file));

  state.file.begin_metadata();
  if (ref.last_ordinal - ref.first_ordinal + 1 != ref.row_count) {
    state.ordinals.pager.end_page();
    OG_TRY(state.write_pages(state.ordinals));
  }
  OG_TRY(state.file.finish(ref));
  return ref;
}

}  // namespace omnigraph
