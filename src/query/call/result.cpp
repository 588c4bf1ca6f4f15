#include "query/call/result.h"

#include <span>
#include <utility>

#include "base/json.h"
#include "base/json_out.h"
#include "base/memory_budget.h"

namespace omnigraph {

RowWriter::RowWriter(const QueryResult& result, Encoding encoding)
    : encoding_(encoding), members_(members_for(result.columns)) {}

std::vector<RowWriter::Member> RowWriter::members_for(std::span<const ResultColumn> columns) {
  std::vector<Member> members;
  members.reserve(columns.size());
  for (const ResultColumn& column : columns) {
    std::string label;
    JsonOut pieces(label);
    pieces.put_string(column.name);
    pieces.put(':');
    pieces.flush();
    members.push_back({&column, std::move(label), members_for(column.members)});
  }
  return members;
}

bool RowWriter::is_object(const ResultColumn& column) const {
  return !column.entity.empty() && encoding_ != Encoding::kClassic;
}

void RowWriter::write(std::string& out, size_t row) const {
  out += '{';
  write_members(out, members_, row);
}

// `out` ends inside an object, which this closes. The commonest cells are spelt here.
void RowWriter::write_members(std::string& out, std::span<const Member> members, size_t row) const {
  bool is_first = out.back() == '{';
  JsonOut pieces(out);
  for (const Member& member : members) {
    const ResultColumn& column = *member.column;
    const bool is_null = column.cells->is_null(row);
    if (is_null && encoding_ == Encoding::kGq2) continue;
    if (!std::exchange(is_first, false)) pieces.put(',');
    pieces.put(member.label);
    if (is_null) {
      pieces.put("null");
    } else if (column.type.is(Scalar::kString) && !is_object(column)) {
      pieces.put_string(column.cells->bytes[row]);
    } else if (column.type.is_integer() && !column.type.is(Scalar::kU64)) {
      pieces.put_integer(column.cells->words[row]);
    } else {
      write_value(pieces.flush(), member, row);
    }
  }
  pieces.put('}');
  pieces.flush();
}

void RowWriter::write_entity(std::string& out, const Member& member, std::string_view id,
                             size_t cell) const {
  out += "{\"@id\":";
  write_json_string(out, id);
  write_members(out, member.members, cell);
}

void RowWriter::write_entities(std::string& out, const Member& member, size_t row) const {
  const ResultColumn& column = *member.column;
  const Value ids = column.cells->value(row, column.type);
  size_t cell = column.starts[row];
  out += '[';
  for (const Value& id : ids.as_list()) {
    if (cell > column.starts[row]) out += ',';
    if (id.is_null()) {
      out += "null";
    } else {
      write_entity(out, member, id.as_string(), cell);
    }
    ++cell;
  }
  out += ']';
}

// Of a cell that is not null.
void RowWriter::write_value(std::string& out, const Member& member, size_t row) const {
  const Column& cells = *member.column->cells;
  const Type& type = member.column->type;
  if (is_object(*member.column)) {
    type.is_list() ? write_entities(out, member, row)
                   : write_entity(out, member, cells.bytes[row], row);
  } else {
    write_value_json(out, cells.value(row, type), type, encoding_);
  }
}

Json RowWriter::object(size_t row) const {
  Json::Object object;
  object.reserve(members_.size());
  for (const Member& member : members_) {
    const ResultColumn& column = *member.column;
    const bool is_null = column.cells->is_null(row);
    if (is_null && encoding_ == Encoding::kGq2) continue;
    if (!is_null && is_object(column)) {
      Json::Raw entity;
      write_value(entity.text, member, row);
      object.emplace_back(column.name, std::move(entity));
    } else {
      const Value value = column.cells->value(row, column.type);
      object.emplace_back(column.name, value_to_json(value, column.type, encoding_));
    }
  }
  return object;
}

std::string ResultColumn::type_text() const {
  if (entity.empty()) return type.text();
  return type.is_list() ? '[' + entity + ']' : entity;
}

std::vector<std::string> QueryResult::json_columns() const {
  std::vector<std::string> names;
  for (const ResultColumn& column : columns) {
    if (column.type.is(Scalar::kJson)) names.push_back(column.name);
  }
  return names;
}

Status QueryResult::write_rows(std::string& out, Encoding encoding) const {
  const RowWriter writer(*this, encoding);
  MemoryReservation memory;
  out += '[';
  for (size_t row = 0; row < row_count; ++row) {
    if (row > 0) out += ',';
    writer.write(out, row);
    // The text is copied when it grows, and again on its way out.
    OG_TRY(memory.cover(2 * out.size()));
  }
  out += ']';
  return {};
}

}  // namespace omnigraph
