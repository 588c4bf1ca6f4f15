#include "transfer/load/arrow_layout.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>

#include "arrow/ipc.h"
#include "base/strings.h"
#include "transfer/load/flat_rows.h"

namespace omnigraph {
namespace {

// What pandas calls the row labels of a frame that has been filtered or sorted.
constexpr std::string_view kUnnamedIndexStart = "__index_level_";

Result<std::vector<InputColumn>> find_arrow_columns(const ArrowField& schema,
                                                    const ColumnNames& names) {
  const InputColumn ignored{InputColumn::Role::kIgnored};
  std::vector<InputColumn> columns;
  std::vector<InputColumn> named;
  std::string_view first_name;
  for (const ArrowField& field : schema.children) {
    const std::optional<InputColumn> column =
        field.name.starts_with(kUnnamedIndexStart) ? ignored : names.find(field.name);
    if (!column) return Failure(names.unknown(field.name));
    columns.push_back(*column);
    if (column == ignored) continue;
    if (column->is_id_or_property()) {
      if (first_name.empty()) first_name = field.name;
      OG_TRY(check_same_prefix(field.name, first_name));
    }
    if (std::ranges::count(named, *column) > 0) {
      return fail(Reason::kInvalidInput, "repeated column {}", in_quotes(field.name));
    }
    named.push_back(*column);
  }
  return columns;
}

}  // namespace

bool starts_like_arrow(std::string_view start) {
  return start.starts_with(kArrowMessageStart) || start.starts_with(kArrowFileStart);
}

Result<ArrowLayout> read_arrow_layout(ChunkReader& reader, const ColumnNames& names,
                                      const LoadOptions& options) {
  if (names.type == nullptr) {
    return fail(Reason::kInvalidInput, "a table's rows need their type to be named, with --type");
  }
  if (options.csv->insists_on_csv()) {
    return fail(Reason::kInvalidInput, "this is Arrow, so the options of CSV do not apply");
  }
  ArrowLayout layout{.type = names.type};
  layout.is_file = OG_TRY(reader.peek(kArrowFileStart.size())) == kArrowFileStart;
  if (layout.is_file) reader.skip(kArrowFileStart.size());
  const std::string head = OG_TRY(read_arrow_message(reader, kMaxSourceBytes));
  layout.schema = OG_TRY(read_arrow_head(head)).schema;
  layout.columns = OG_TRY(find_arrow_columns(layout.schema, names));
  OG_TRY(require_columns(*layout.type, layout.columns, options.mode));
  return layout;
}

Result<TextChunk> ArrowChunks::next() {
  TextChunk chunk{.first_line = read_.rows + 1};
  if (has_ended_) return chunk;
  chunk.text = OG_TRY(read_arrow_message(reader_, kMaxLineBytes));
  has_ended_ = chunk.text.empty();
  if (has_ended_) {
    OG_TRY(read_to_end());
  } else {
    OG_TRY(read_.add(chunk.text));
  }
  return chunk;
}

// An upload can still be refused at its end.
Status ArrowChunks::read_to_end() {
  while (const size_t size = OG_TRY(reader_.peek(kMiB)).size()) {
    if (!layout_.is_file) return fail(Reason::kInvalidInput, "more follows the Arrow stream's end");
    reader_.skip(size);
  }
  return {};
}

}  // namespace omnigraph
