#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "api/operation.h"
#include "api/pending_rows.h"
#include "base/io.h"
#include "cli/text_table.h"

namespace omnigraph {

struct Presentation {
  std::string format = "table";        // or json, jsonl, csv, kv
  std::optional<size_t> column_width;  // of a table; wider cells are cut short
  bool wrap_cells = false;             // or go on in the next line
};

// Prints one result of an operation. Rows that come apart from it are printed as they come, but
// only once there are many, so that a small result which fails has printed nothing.
class ResultPrinter final : public RowSink {
 public:
  ResultPrinter(const Operation& operation, Presentation presentation, ByteSink& output);

  Status begin(const Json& result) override;
  Status add(const Json& row) override;
  bool reads_members() const override { return layout_ > Layout::kJsonLines; }

  // Prints whatever is left of the result, which is all of it if begin() was not called.
  Status finish(const Json& result);

 private:
  enum class Layout : uint8_t { kJson, kJsonLines, kCsv, kFields, kNumberedFields, kTable, kNone };

  Layout choose_layout(bool is_listed) const;
  void start(const Json& result, std::span<const Json> rows, bool is_listed);
  void choose_columns(const Json& result, std::span<const Json> rows, bool is_listed);
  void add_cells(const Json& row);
  void add_cell(size_t column, const Json& cell);
  std::optional<std::string> time_in(size_t column, const Json& cell) const;
  Status flush();

  const Operation& operation_;
  const Presentation presentation_;
  ByteSink& output_;

  std::optional<Layout> layout_;  // once it has begun
  std::vector<std::string> columns_;
  std::vector<bool> is_json_;  // by column, in CSV
  bool shows_times_ = false;   // the columns are ours, so one that ends in "_at" is microseconds
  std::optional<TextTable> table_;
  std::string after_rows_;  // of kJson
  uint64_t row_count_ = 0;
  std::string text_;
  size_t flush_at_bytes_ = kWholeResultBytes;
};

}  // namespace omnigraph
