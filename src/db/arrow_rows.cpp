#include "db/arrow_rows.h"

#include <cstring>
#include <span>
#include <utility>

#include "base/memory_budget.h"

namespace omnigraph {
namespace {

ArrowField arrow_field_of(std::string name, const Type& type) {
  ArrowField field{std::move(name)};
  const auto as = [&](ArrowKind kind, uint32_t width = 0) {
    field.kind = kind;
    field.width = width;
    return std::move(field);
  };
  if (type.shape != Shape::kScalar) {
    const Type item = type.is_vector() ? Type{.scalar = Scalar::kF32} : type.element();
    field.children.push_back(arrow_field_of("item", item));
    return type.is_vector() ? as(ArrowKind::kFixedList, type.dimensions) : as(ArrowKind::kList);
  }
  switch (type.scalar) {
    case Scalar::kBool: return as(ArrowKind::kBool, 1);
    case Scalar::kI32: return as(ArrowKind::kInt, 4);
    case Scalar::kI64: return as(ArrowKind::kInt, 8);
    case Scalar::kU32: return as(ArrowKind::kUInt, 4);
    case Scalar::kU64: return as(ArrowKind::kUInt, 8);
    case Scalar::kF32: return as(ArrowKind::kFloat, 4);
    case Scalar::kF64: return as(ArrowKind::kFloat, 8);
    case Scalar::kDate: return as(ArrowKind::kDate, 4);
    case Scalar::kDateTime:
      field.scale = 3;
      field.is_utc = true;
      return as(ArrowKind::kTimestamp, 8);
    case Scalar::kObject:
      for (const TypeField& member : type.fields) {
        field.children.push_back(arrow_field_of(member.name, member.type));
      }
      return as(ArrowKind::kStruct);
    default: field.is_json = type.scalar == Scalar::kJson; return as(ArrowKind::kText);
  }
}

ArrowField arrow_field_of(const ResultColumn& column) {
  ArrowField field = arrow_field_of(column.name, column.type);
  if (column.entity.empty()) return field;
  ArrowField& entity = column.type.is_list() ? field.children.front() : field;
  entity.kind = ArrowKind::kStruct;
  entity.children.push_back({"@id", ArrowKind::kText});
  for (const ResultColumn& member : column.members) {
    entity.children.push_back(arrow_field_of(member));
  }
  return field;
}

template <typename Narrow>
void append_narrowed(std::span<const int64_t> words, std::string& values) {
  const size_t start = values.size();
  values.resize(start + words.size() * sizeof(Narrow));
  char* out = values.data() + start;
  for (const int64_t word : words) {
    const auto value = std::same_as<Narrow, float> ? static_cast<Narrow>(float_of_word(word))
                                                   : static_cast<Narrow>(word);
    std::memcpy(out, &value, sizeof value);
    out += sizeof value;
  }
}

void append_words(const ArrowField& field, std::span<const int64_t> words, ArrowColumn& out) {
  if (field.width == 8) {
    out.values.append(reinterpret_cast<const char*>(words.data()), words.size_bytes());
  } else if (field.width == 1) {
    append_narrowed<uint8_t>(words, out.values);
  } else if (field.kind == ArrowKind::kFloat) {
    append_narrowed<float>(words, out.values);
  } else {
    append_narrowed<uint32_t>(words, out.values);
  }
  out.add_rows(words.size());
}

void append_vector(std::string_view floats, ArrowColumn& out) {
  out.children.front().values += floats;
  out.children.front().add_rows(floats.size() / sizeof(float));
  out.add_rows(1);
}

// For a whole node or edge, the value is its id, and the other members are left to the caller.
void append_value(const ArrowField& field, const Value& value, ArrowColumn& out) {
  const bool is_entity = !field.children.empty() && field.children.front().name == "@id";
  if (is_entity) {
    append_value(field.children.front(), value, out.children.front());
    out.add_rows(1);
    if (value.is_null()) out.mark_null(out.length - 1);
  } else if (value.is_null()) {
    out.append_null(field);
  } else if (field.has_fixed_width()) {
    const int64_t word = word_of(value);
    append_words(field, {&word, 1}, out);
  } else if (field.has_bytes()) {
    out.append_bytes(value.as_string());
  } else if (field.kind == ArrowKind::kFixedList) {
    std::string unused;
    append_vector(bytes_of(value, unused), out);
  } else {
    const Value::List& parts = value.as_list();
    for (size_t index = 0; index < parts.size(); ++index) {
      const size_t child = field.has_items() ? 0 : index;
      append_value(field.children[child], parts[index], out.children[child]);
    }
    if (field.has_items()) out.offsets.push_back(static_cast<int32_t>(out.children[0].length));
    out.add_rows(1);
  }
}

// Two moves that overlap cost far less than a call of memcpy().
template <size_t kPiece>
void copy_both_ends(char* to, const char* from, size_t size) {
  std::memcpy(to, from, kPiece);
  std::memcpy(to + size - kPiece, from + size - kPiece, kPiece);
}

void copy_text(char* to, const char* from, size_t size) {
  if (size >= 4 && size < 8) {
    copy_both_ends<4>(to, from, size);
  } else if (size >= 8 && size <= 16) {
    copy_both_ends<8>(to, from, size);
  } else if (size > 0) {
    std::memcpy(to, from, size);
  }
}

// The texts of a page lie one after another, and are then copied as one.
void copy_texts(std::span<const std::string_view> texts, size_t total_bytes, ArrowColumn& out) {
  out.offsets.resize(texts.size() + 1);
  out.values.resize(total_bytes);
  int32_t* const offsets = out.offsets.data();
  char* const values = out.values.data();
  size_t end = 0;
  for (size_t row = 0; row < texts.size();) {
    const char* const from = texts[row].data();
    size_t size = 0;
    do {
      size += texts[row].size();
      offsets[++row] = static_cast<int32_t>(end + size);
    } while (row < texts.size() && texts[row].data() == from + size);
    copy_text(values + end, from, size);
    end += size;
  }
  out.length = texts.size();
}

class ArrowBatchMaker {
 public:
  Status fill(const ArrowField& field, const ResultColumn& column, ArrowColumn& out) {
    const Column& cells = *column.cells;
    size_t bytes = 0;
    for (const std::string_view cell : cells.bytes) bytes += cell.size();
    // Arrow's offsets have 32 bits.
    if (bytes > INT32_MAX) return over_limit("bytes of one batch of a column", INT32_MAX, bytes);
    OG_TRY(memory_.cover(2 * (held_bytes_ += bytes)));

    if (field.has_fixed_width()) {
      append_words(field, cells.words, out);
      out.nulls = cells.nulls;
    } else if (field.has_bytes()) {
      copy_texts(cells.bytes, bytes, out);
      out.nulls = cells.nulls;
    } else {
      for (size_t row = 0; row < cells.size(); ++row) {
        if (field.kind == ArrowKind::kFixedList && !cells.is_null(row)) {
          append_vector(cells.bytes[row], out);
        } else {
          append_value(field, cells.value(row, column.type), out);
        }
      }
    }
    if (column.entity.empty()) return {};
    const ArrowField& entity = field.has_items() ? field.children.front() : field;
    ArrowColumn& entities = field.has_items() ? out.children.front() : out;
    for (size_t index = 0; index < column.members.size(); ++index) {
      ArrowColumn& member = entities.children[index + 1];
      OG_TRY(fill(entity.children[index + 1], column.members[index], member));
      OG_ASSERT(member.length == entities.length);
    }
    return {};
  }

 private:
  MemoryReservation memory_;
  size_t held_bytes_ = 0;
};

}  // namespace

ArrowField arrow_schema_of(const QueryResult& rows) {
  ArrowField schema{.kind = ArrowKind::kStruct};
  schema.children.reserve(rows.columns.size());
  for (const ResultColumn& column : rows.columns) schema.children.push_back(arrow_field_of(column));
  return schema;
}

Result<ArrowColumn> arrow_batch_of(const QueryResult& rows, const ArrowField& schema) {
  ArrowColumn batch(schema);
  batch.length = rows.row_count;
  if (rows.row_count == 0) return batch;
  ArrowBatchMaker maker;
  for (size_t index = 0; index < rows.columns.size(); ++index) {
    OG_TRY(maker.fill(schema.children[index], rows.columns[index], batch.children[index]));
    OG_ASSERT(batch.children[index].length == batch.length);
  }
  return batch;
}

}  // namespace omnigraph
