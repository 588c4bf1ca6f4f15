#include "api/pending_rows.h"

#include <utility>

#include "api/errors.h"
#include "arrow/ipc.h"
#include "base/exceptions.h"
#include "base/memory_budget.h"
#include "db/arrow_rows.h"

namespace omnigraph {

Result<bool> PendingRows::fetch(const Context& context) {
  if (rows_taken_ == answer_.rows.row_count()) return false;
  if (row_ < answer_.rows.batch().row_count) return true;
  OG_TRY(context.allow({Action::kRead, branch_}));
  const Result<bool> has_batch = answer_.advance();
  if (!has_batch) {
    const Error& error = has_batch.error();
    return Failure(context.may_see_rows_in_errors(branch_) ? error : without_rows(error));
  }
  OG_ASSERT(*has_batch);
  row_ = 0;
  return true;
}

Result<bool> PendingRows::write_json(const Context& context, std::string& out,
                                     size_t enough_bytes) {
  return catching([&]() -> Result<bool> {
    MemoryReservation memory;
    while (out.size() < enough_bytes && OG_TRY(fetch(context))) {
      const QueryResult& batch = answer_.rows.batch();
      const RowWriter writer(batch, context.encoding);
      for (; row_ < batch.row_count && out.size() < enough_bytes; ++row_) {
        if (rows_taken_++ > 0) out += ',';
        writer.write(out, row_);
        // The text is copied when it grows, and again on its way out.
        OG_TRY(memory.cover(2 * out.size()));
      }
    }
    return rows_taken_ < answer_.rows.row_count();
  });
}

Status PendingRows::send(const Context& context, RowSink& sink) {
  while (OG_TRY(fetch(context))) {
    const QueryResult& batch = answer_.rows.batch();
    const RowWriter writer(batch, context.encoding);
    std::string text;
    for (; row_ < batch.row_count; ++row_, ++rows_taken_) {
      if (sink.reads_members()) {
        OG_TRY(sink.add(writer.object(row_)));
        continue;
      }
      text.clear();
      writer.write(text, row_);
      OG_TRY(sink.add(Json::Raw{text}));
    }
  }
  return {};
}

const ArrowField& PendingRows::arrow_schema() {
  if (!arrow_schema_) arrow_schema_ = arrow_schema_of(answer_.rows.batch());
  return *arrow_schema_;
}

Result<std::optional<ArrowColumn>> PendingRows::next_arrow(const Context& context) {
  return catching([&]() -> Result<std::optional<ArrowColumn>> {
    if (!OG_TRY(fetch(context))) return std::nullopt;
    OG_ASSERT(row_ == 0);
    ArrowColumn batch = OG_TRY(arrow_batch_of(answer_.rows.batch(), arrow_schema()));
    row_ = batch.length;
    rows_taken_ += batch.length;
    return batch;
  });
}

Result<bool> PendingRows::write_arrow(const Context& context, std::string& out,
                                      size_t enough_bytes) {
  return catching([&]() -> Result<bool> {
    while (out.size() < enough_bytes) {
      const std::optional<ArrowColumn> batch = OG_TRY(next_arrow(context));
      if (!batch) {
        out += kArrowEnd;
        return false;
      }
      write_arrow_batch(out, arrow_schema(), *batch);
    }
    return true;
  });
}

}  // namespace omnigraph
