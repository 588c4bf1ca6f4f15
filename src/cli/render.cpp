#include "cli/render.h"

#include <algorithm>
#include <span>
#include <vector>

#include "api/json_text.h"
#include "cli/terminal.h"
#include "text/csv_text.h"
#include "value/calendar.h"

namespace omnigraph {
namespace {

bool is_number_cell(const Json& cell) {
  if (cell.as_raw() == nullptr) return cell.as_number().has_value();
  return cell.as_raw()->text.find_first_of("-0123456789") == 0;
}

// As in Omnigraph, a query's rows follow a line about the query.
std::string metadata_line(const Json& result) {
  if (result.find("query_name") == nullptr || result.find("rows") == nullptr) return {};
  Json metadata = Json::object({{"kind", "metadata"}});
  for (const auto& [key, value] : *result.as_object()) {
    if (key != "rows") metadata.set(key, value);
  }
  return metadata.text() + '\n';
}

}  // namespace

ResultPrinter::ResultPrinter(const Operation& operation, Presentation presentation,
                             ByteSink& output)
    : operation_(operation), presentation_(std::move(presentation)), output_(output) {}

ResultPrinter::Layout ResultPrinter::choose_layout(bool is_listed) const {
  const std::string& format = presentation_.format;
  if (format == "json") return Layout::kJson;
  if (format == "jsonl") return Layout::kJsonLines;
  if (format == "csv") return Layout::kCsv;
  if (format == "kv") return is_listed ? Layout::kNumberedFields : Layout::kFields;
  if (!is_listed) return operation_.describe == nullptr ? Layout::kFields : Layout::kNone;
  return operation_.listing.described ? Layout::kNone : Layout::kTable;
}

void ResultPrinter::choose_columns(const Json& result, std::span<const Json> rows, bool is_listed) {
  if (is_listed) {
    columns_.assign(operation_.listing.columns.begin(), operation_.listing.columns.end());
    shows_times_ = !columns_.empty();
    if (shows_times_) return;
    for (const Json& name : items_of(result["columns"])) columns_.push_back(plain(name));
    if (!columns_.empty()) return;
  }
  for (const Json& row : rows) {
    const Json opened = open_raw(row, 1);
    if (opened.as_object() == nullptr) continue;
    for (const auto& [key, value] : *opened.as_object()) {
      if (std::ranges::count(columns_, key) == 0) columns_.push_back(key);
    }
  }
}

// Prints what comes before the rows, of which `rows` are those that are known already.
void ResultPrinter::start(const Json& result, std::span<const Json> rows, bool is_listed) {
  layout_ = choose_layout(is_listed);
  if (layout_ == Layout::kJson) {
    constexpr std::string_view kRowsMember = "\n  \"rows\": [";
    text_ = json_indented(result) + '\n';
    const size_t place = text_.find(kRowsMember);
    OG_ASSERT(place != std::string::npos);
    after_rows_ = text_.substr(place + kRowsMember.size());
    text_.resize(place + kRowsMember.size());
    return;
  }
  if (layout_ == Layout::kJsonLines) {
    text_ = metadata_line(result);
    return;
  }
  if (layout_ != Layout::kNone) choose_columns(result, rows, is_listed);
  if (layout_ == Layout::kCsv) {
    for (const std::string& column : columns_) {
      if (!text_.empty()) text_ += ',';
      write_csv_text(text_, column);
      is_json_.push_back(std::ranges::count(items_of(result["json_columns"]), Json(column)) > 0);
    }
    text_ += '\n';
    return;
  }

  const bool is_described =
      layout_ == Layout::kNone || (layout_ != Layout::kFields && !operation_.listing.described);
  if (is_described && operation_.describe != nullptr) text_ = operation_.describe(result);
  if (layout_ == Layout::kTable) {
    std::vector<std::string> header;
    header.reserve(columns_.size());
    for (const std::string& name : columns_) header.push_back(printable(name));
    table_.emplace(std::move(header), presentation_.column_width, presentation_.wrap_cells);
  }
}

Status ResultPrinter::begin(const Json& result) {
  start(result, {}, true);
  return {};
}

Status ResultPrinter::add(const Json& row) {
  ++row_count_;
  if (layout_ == Layout::kJson) {
    text_ += row_count_ > 1 ? ",\n    " : "\n    ";
    write_indented(text_, row.text(), 2);
  } else if (layout_ == Layout::kJsonLines) {
    row.write(text_);
    text_ += '\n';
  } else if (row.as_raw() != nullptr) {
    add_cells(open_raw(row, 1));
  } else {
    add_cells(row);
  }
  if (text_.size() + (table_ ? table_->held_bytes() : 0) < flush_at_bytes_) return {};
  flush_at_bytes_ = kResultPieceBytes;
  return flush();
}

void ResultPrinter::add_cells(const Json& row) {
  if (layout_ == Layout::kNumberedFields) {
    text_ += fmt::format("{}row {}\n", row_count_ > 1 ? "\n" : "", row_count_);
  }
  const Json::Object* members = row.as_object();
  for (size_t column = 0; column < columns_.size(); ++column) {
    const bool is_in_order = members != nullptr && column < members->size() &&
                             (*members)[column].first == columns_[column];
    // A plain value is a row with one cell.
    const Json& cell = is_in_order                         ? (*members)[column].second
                       : members == nullptr && column == 0 ? row
                                                           : row[columns_[column]];
    // A float that is not finite is spelt as a string, or as null.
    cell.as_raw() != nullptr ? add_cell(column, open_raw(cell, 0)) : add_cell(column, cell);
  }
  if (layout_ == Layout::kCsv) text_ += '\n';
}

void ResultPrinter::add_cell(size_t column, const Json& cell) {
  if (layout_ == Layout::kCsv) {
    if (column > 0) text_ += ',';
    if (is_number_cell(cell)) {
      cell.write(text_);
    } else if (!cell.is_null()) {
      write_csv_text(text_, is_json_[column] ? cell.text() : plain(cell));
    }
    return;
  }
  const std::optional<std::string> time = time_in(column, cell);
  std::string text = time ? *time : printable(plain(cell));
  if (table_) return table_->add_cell(std::move(text), !time && is_number_cell(cell));
  text_ += fmt::format("{}:{}{}\n", printable(columns_[column]), text.empty() ? "" : " ", text);
}

std::optional<std::string> ResultPrinter::time_in(size_t column, const Json& cell) const {
  if (!shows_times_ || !columns_[column].ends_with("_at") || !cell.as_int()) return std::nullopt;
  const int64_t milliseconds = *cell.as_int() / 1000;
  if (!is_valid_datetime(milliseconds)) return std::nullopt;
  return format_datetime(milliseconds);
}

Status ResultPrinter::flush() {
  if (table_ && row_count_ > 0) table_->write(text_);
  Status written = output_.write(text_);
  text_.clear();
  return written;
}

Status ResultPrinter::finish(const Json& result) {
  if (!layout_) {
    if (presentation_.format == "json") return output_.write(json_indented(result) + '\n');
    const Json& member = result[operation_.listing.member];
    const Json opened = member.as_raw() != nullptr ? open_raw(member, 1) : Json();
    const Json::Array* listed = (opened.is_null() ? member : opened).as_array();
    const std::span<const Json> rows =
        listed != nullptr ? std::span(*listed) : std::span(&result, 1);
    start(result, rows, listed != nullptr);
    if (layout_ == Layout::kNone) return flush();
    for (const Json& row : rows) OG_TRY(add(row));
  }
  if (layout_ == Layout::kJson) {
    text_.append(row_count_ > 0 ? "\n  " : "").append(after_rows_);
  } else if (layout_ > Layout::kCsv && (row_count_ == 0 || (table_ && columns_.empty()))) {
    text_ += "(no rows)\n";
  }
  return flush();
}

}  // namespace omnigraph
