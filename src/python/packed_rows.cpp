#include "python/packed_rows.h"

#include <optional>
#include <utility>

#include "arrow/ipc.h"
#include "base/io.h"
#include "text/chunk_reader.h"

namespace omnigraph::python {
namespace {

class PackedBatches final : public BatchSource {
 public:
  explicit PackedBatches(std::string packed) : packed_(std::move(packed)) {}
  PackedBatches(const PackedBatches&) = delete;
  PackedBatches& operator=(const PackedBatches&) = delete;

  Result<ArrowField> read_schema() {
    const std::string message = OG_TRY(read_arrow_message(reader_, packed_.size()));
    ArrowHead head = OG_TRY(read_arrow_head(message));
    schema_ = std::move(head.schema);
    return schema_;
  }

  Result<std::optional<ArrowColumn>> next() override {
    const std::string message = OG_TRY(read_arrow_message(reader_, packed_.size()));
    if (message.empty()) return std::nullopt;
    return read_arrow_batch(schema_, message);
  }

 private:
  std::string packed_;
  StringSource source_{packed_};
  ChunkReader reader_{source_, "a pickled result"};
  ArrowField schema_;
};

}  // namespace

Result<std::string> pack_rows(RowsPass& pass) {
  std::string packed;
  write_arrow_head(packed, {pass.schema(), {}});
  while (const std::optional<Batch> batch = OG_TRY(pass.next())) {
    if (batch->columns->length > 0) write_arrow_batch(packed, pass.schema(), *batch->columns);
  }
  packed += kArrowEnd;
  return packed;
}

Result<std::shared_ptr<Rows>> unpack_rows(std::string packed, uint64_t row_count) {
  auto batches = std::make_unique<PackedBatches>(std::move(packed));
  ArrowField schema = OG_TRY(batches->read_schema());
  return Rows::open(std::move(schema), row_count, std::move(batches));
}

}  // namespace omnigraph::python
