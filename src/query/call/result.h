#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "lang/schema/schema.h"
#include "segment/column.h"
#include "value/type.h"
#include "value/value_json.h"

namespace omnigraph {

struct ResultColumn {
  std::string name;
  Type type;
  ColumnPtr cells;  // for whole nodes and edges, their ids

  // Of whole nodes and edges: their types' table keys, and the object's members after "@id".
  std::string entity;
  std::vector<ResultColumn> members;
  // Of lists of nodes or edges, whose cells are lists of ids and whose members have a cell for each
  // element: for each row, and one more, where its elements begin.
  std::vector<uint32_t> starts;

  // "I64?", "node:Person" for a whole node, or "[node:Person]" for a list of them.
  std::string type_text() const;
};

// Rows, held by column. Owns or shares all its memory, so it may outlive the snapshot.
struct QueryResult {
  std::vector<ResultColumn> columns;
  size_t row_count = 0;

  // The names of the columns of the type Json. In JSON, nothing else tells their strings from a
  // String.
  std::vector<std::string> json_columns() const;
  // Appends a JSON array with an object for each row.
  Status write_rows(std::string& out, Encoding encoding) const;
};

// Spells the rows of a result, which must outlive it, as JSON.
class RowWriter {
 public:
  RowWriter(const QueryResult& result, Encoding encoding);

  // Appends the row's object.
  void write(std::string& out, size_t row) const;
  // The same object, for a reader of its members.
  Json object(size_t row) const;

 private:
  // A column, with its name escaped once.
  struct Member {
    const ResultColumn* column;
    std::string label;
    std::vector<Member> members;
  };

  static std::vector<Member> members_for(std::span<const ResultColumn> columns);
  bool is_object(const ResultColumn& column) const;
  void write_members(std::string& out, std::span<const Member> members, size_t row) const;
  void write_entity(std::string& out, const Member& member, std::string_view id, size_t cell) const;
  void write_entities(std::string& out, const Member& member, size_t row) const;
  void write_value(std::string& out, const Member& member, size_t row) const;

  Encoding encoding_;
  std::vector<Member> members_;
};

}  // namespace omnigraph
