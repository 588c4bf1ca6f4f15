#include <algorithm>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include "arrow/ipc.h"
#include "base/io.h"
#include "base/limits.h"
#include "base/memory_budget.h"
#include "blob/blob_value.h"
#include "text/input_error.h"
#include "text/json_parse.h"
#include "text/json_values.h"
#include "transfer/load/arrow_json.h"
#include "transfer/load/chunk_parser.h"
#include "transfer/load/flat_rows.h"
#include "value/value_size.h"

namespace omnigraph {
namespace {

// A cell of a list or a struct becomes a tree of Json, at 40 bytes or so for each value.
constexpr size_t kMostValuesInCell = 1 << 22;
constexpr size_t kMostNameBytes = kGiB;

size_t values_in(const ArrowField& field, const ArrowColumn& column, ArrowRange rows) {
  size_t count = rows.count;
  if (field.has_items() && rows.count > 0) {
    const size_t first = column.items(field, rows.first).first;
    const ArrowRange last = column.items(field, rows.first + rows.count - 1);
    rows = {first, last.first + last.count - first};
  }
  for (size_t index = 0; index < field.children.size(); ++index) {
    count += values_in(field.children[index], column.children[index], rows);
  }
  return count;
}

// The schema spells a struct's names once, but as Json each value has its own copy.
size_t bytes_of_names(const ArrowField& field, const ArrowColumn& column) {
  size_t bytes = 0;
  for (size_t index = 0; index < field.children.size(); ++index) {
    const ArrowField& child = field.children[index];
    if (field.kind == ArrowKind::kStruct) bytes += column.length * child.name.size();
    bytes += bytes_of_names(child, column.children[index]);
  }
  return bytes;
}

bool holds_kind(const ArrowField& field, ArrowKind kind) {
  return field.kind == kind || std::ranges::any_of(field.children, [&](const ArrowField& child) {
           return holds_kind(child, kind);
         });
}

// A row may take a few bits in the batch, but it is staged with a cell for every property.
uint64_t least_bytes_of_row(const EntityType& type) {
  constexpr uint64_t kCellBytes = 16;
  uint64_t bytes = 2 * kCellBytes;
  for (const Property& property : type.properties) {
    bytes += kCellBytes + heap_bytes(property.default_value);
  }
  return bytes;
}

// One cell of a batch.
struct ArrowCell {
  const ArrowField& field;
  const ArrowColumn& column;
  size_t row;

  bool is_null() const { return column.is_null(row); }
  bool is_integer() const {
    return field.kind == ArrowKind::kInt || field.kind == ArrowKind::kUInt;
  }
  int64_t integer() const { return column.integer(field, row); }
  Result<Json> json(Remarks& remarks) const {
    const size_t count = values_in(field, column, {row, 1});
    if (count > kMostValuesInCell) return over_limit("values in a cell", kMostValuesInCell, count);
    MemoryReservation memory;
    OG_TRY(memory.cover(count * sizeof(Json)));
    return arrow_json(field, column, row, remarks);
  }
};

std::optional<int64_t> float_word(double number, Scalar scalar) {
  const double held = scalar == Scalar::kF32 ? static_cast<float>(number) : number;
  return std::isfinite(held) ? std::optional(word_of_float(held)) : std::nullopt;
}

// None unless the cell is of the usual kind for the type, and fits it.
std::optional<int64_t> usual_word(const ArrowCell& cell, const Type& type, Remarks& remarks) {
  const ArrowKind kind = cell.field.kind;
  if (type.is_integer() && cell.is_integer()) {
    const int64_t word = cell.integer();
    const bool fits = kind == ArrowKind::kUInt && word < 0 ? type.scalar == Scalar::kU64
                                                           : integer_fits(word, type.scalar);
    if (fits) return word;
  } else if (type.is_float() && kind == ArrowKind::kFloat) {
    return float_word(cell.column.real(cell.field, cell.row), type.scalar);
  } else if (type.is(Scalar::kBool) && kind == ArrowKind::kBool) {
    return cell.integer();
  } else if (kind == ArrowKind::kDate || kind == ArrowKind::kTimestamp) {
    const Result<int64_t> time = arrow_milliseconds(cell.field, cell.column, cell.row, remarks);
    if (time && type.is(Scalar::kDateTime)) return *time;
    if (time && type.is(Scalar::kDate) && !cell.field.is_utc && *time % kMillisecondsPerDay == 0) {
      return *time / kMillisecondsPerDay;
    }
  }
  return std::nullopt;
}

class ArrowRowBuilder {
 public:
  ArrowRowBuilder(const ArrowLayout& layout, const ArrowColumn& batch, const Snapshot& snapshot,
                  const LoadOptions& options, ParsedRows& parsed)
      : layout_(layout),
        batch_(batch),
        snapshot_(snapshot),
        options_(options),
        rows_(parsed.rows),
        flat_(layout.columns, snapshot, options.mode, options.spellings, parsed) {}

  // On failure, `column` is the cell at fault, from 1.
  Status add(size_t row, uint64_t line, Remarks& remarks, size_t& column) {
    using enum InputColumn::Role;
    std::string_view id;
    for (column = 1; column <= layout_.columns.size(); ++column) {
      const ArrowCell cell = cell_at(column - 1, row);
      const auto [role, property] = layout_.columns[column - 1];
      if (role == kProperty) {
        OG_TRY(add_property(property, cell, remarks));
      } else if (role == kId && !cell.is_null()) {
        id = OG_TRY(id_in(cell, rows_.ids));
      } else if (role == kSource || role == kTarget) {
        Column& ids = role == kSource ? rows_.source_ids : rows_.target_ids;
        ids.append_view(OG_TRY(id_in(cell, ids)));
      }
    }
    column = 1;
    return flat_.end_row(line, id);
  }

  // The row as flat JSON, which loads with the same options.
  std::string rejected_text(size_t row) const {
    Json::Object members;
    for (size_t index = 0; index < layout_.columns.size(); ++index) {
      const auto [role, property] = layout_.columns[index];
      if (role == InputColumn::Role::kIgnored) continue;
      const ArrowCell cell = cell_at(index, row);
      Remarks unreported;
      Json value = cell.json(unreported).value_or("unreadable");
      const bool is_json_text = role == InputColumn::Role::kProperty && !cell.field.is_json &&
                                layout_.type->properties[property].type.is(Scalar::kJson) &&
                                cell.field.kind == ArrowKind::kText && !cell.is_null();
      if (is_json_text) value = parse_json(*value.as_string()).value_or(value);
      members.emplace_back(cell.field.name, std::move(value));
    }
    return Json(std::move(members)).text();
  }

 private:
  ArrowCell cell_at(size_t column, size_t row) const {
    return {layout_.schema.children[column], batch_.children[column], row};
  }

  static Result<std::string_view> id_in(const ArrowCell& cell, Column& owner) {
    if (!cell.is_null() && cell.field.kind == ArrowKind::kText) return cell.column.bytes(cell.row);
    if (cell.is_null() || !cell.is_integer()) {
      return fail(Reason::kInvalidInput, "'{}' must be a string or an integer{}", cell.field.name,
                  cell.is_null() ? ", not null" : "");
    }
    const fmt::format_int digits = cell.field.kind == ArrowKind::kInt
                                       ? fmt::format_int(cell.integer())
                                       : fmt::format_int(static_cast<uint64_t>(cell.integer()));
    return owner.store({digits.data(), digits.size()});
  }

  Status add_property(size_t index, const ArrowCell& cell, Remarks& remarks) {
    const Property& property = layout_.type->properties[index];
    const Type& type = property.type;
    Column& column = rows_.properties[index];
    if (cell.is_null()) {
      if (flat_.add_default(index)) return {};
      column.append_null();
    } else if (cell.field.kind == ArrowKind::kText) {
      const std::string_view text = cell.column.bytes(cell.row);
      if (!type.is(Scalar::kString)) return flat_.add_text(index, text, remarks);
      column.append_view(text);
    } else if (const std::optional<int64_t> word = usual_word(cell, type, remarks)) {
      column.append_word(*word);
    } else if (type.is_vector() && read_usual_vector(cell, type.dimensions)) {
      column.append_copy({reinterpret_cast<const char*>(floats_.data()), floats_.size() * 4});
    } else {
      const Result<Value> value = any_value(cell, type, remarks);
      if (!value) return about_property(value.error(), layout_.type->name, property.name);
      column.append(*value);
    }
    return flat_.check_added(index, column.is_null(column.size() - 1));
  }

  bool read_usual_vector(const ArrowCell& cell, size_t dimensions) {
    if (!cell.field.has_items() || cell.field.children[0].kind != ArrowKind::kFloat) return false;
    const auto [first, count] = cell.column.items(cell.field, cell.row);
    if (count != dimensions) return false;
    const ArrowColumn& items = cell.column.children[0];
    floats_.resize(count);
    for (size_t item = 0; item < count; ++item) {
      floats_[item] = static_cast<float>(items.real(cell.field.children[0], first + item));
      if (items.is_null(first + item) || !std::isfinite(floats_[item])) return false;
    }
    return true;
  }

  Result<Value> any_value(const ArrowCell& cell, const Type& type, Remarks& remarks) const {
    if (cell.field.kind == ArrowKind::kBinary && type.is(Scalar::kBlob)) {
      StringSource content(cell.column.bytes(cell.row));
      return blob_from_source(snapshot_.store(), content, options_.interrupt);
    }
    if (type.is(Scalar::kBlob)) return fail(Reason::kInvalidInput, "expected bytes or a URI");
    if (holds_kind(cell.field, ArrowKind::kBinary)) {
      return fail(Reason::kInvalidInput, "expected {}, got bytes", type.text());
    }
    if (type.scalar == Scalar::kString && (holds_kind(cell.field, ArrowKind::kDate) ||
                                           holds_kind(cell.field, ArrowKind::kTimestamp))) {
      return fail(Reason::kInvalidInput, "expected {}, got a date or time", type.text());
    }
    return property_from_json(OG_TRY(cell.json(remarks)), type);
  }

  const ArrowLayout& layout_;
  const ArrowColumn& batch_;
  const Snapshot& snapshot_;
  const LoadOptions& options_;
  StagedRows& rows_;
  FlatRowBuilder flat_;
  std::vector<float> floats_;
};

}  // namespace

Result<ParsedChunk> parse_arrow_chunk(const TextChunk& chunk, const ArrowLayout& layout,
                                      const Snapshot& snapshot, const LoadOptions& options) {
  Result<ArrowColumn> read = read_arrow_batch(layout.schema, chunk.text);
  if (!read) return at_line(read.error(), options.file, chunk.first_line);
  const auto batch = std::make_shared<const ArrowColumn>(*std::move(read));
  size_t name_bytes = 0;
  for (size_t index = 0; index < layout.columns.size(); ++index) {
    if (layout.columns[index].role == InputColumn::Role::kIgnored) continue;
    name_bytes += bytes_of_names(layout.schema.children[index], batch->children[index]);
  }
  if (name_bytes > kMostNameBytes) {
    return over_limit("bytes of the names in a batch's structs", kMostNameBytes, name_bytes);
  }
  MemoryReservation memory;
  OG_TRY(memory.cover(batch->size_bytes() + name_bytes +
                      batch->length * least_bytes_of_row(*layout.type)));

  ParsedChunk parsed(options);
  StagedRows& rows = parsed.tables.emplace_back(*layout.type).rows;
  rows.ids.keep(batch);
  ArrowRowBuilder builder(layout, *batch, snapshot, options, parsed.tables.front());
  for (size_t row = 0; row < batch->length && !parsed.faults.is_full(); ++row) {
    const uint64_t line = chunk.first_line + row;
    const std::string text = options.rejects_bytes ? builder.rejected_text(row) : "";
    const size_t row_count = rows.size();
    Remarks remarks;
    size_t column = 1;
    const Status added = builder.add(row, line, remarks, column);
    if (added) {
      if (options.rejects_bytes) rows.texts.append_copy(text);
      if (remarks.any()) parsed.remarks.add(remarks, line);
      continue;
    }
    rows.truncate(row_count);
    const Result<RowFault> fault = fault_of_row(added.error(), layout.type);
    if (!fault) return at_line(fault.error(), options.file, line, column);
    OG_TRY(parsed.faults.add(*fault, text, line, column));
  }
  return parsed;
}

}  // namespace omnigraph
