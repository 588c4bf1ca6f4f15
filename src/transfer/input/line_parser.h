#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "table/snapshot.h"
#include "text/spellings.h"
#include "transfer/input/input_columns.h"
#include "write/draft_writer.h"

namespace omnigraph {

// The id that a type with a @key gives the row, which fails if a part of the key is null.
Result<std::string> id_from_key(const EntityType& type, const Entity& entity);

// A member of `$stream`. It points into the parser, and lasts until the next line.
struct StreamMember {
  std::string_view name;
  std::string_view text;  // empty unless the value is a string
  bool is_null = false;
};

// One JSON record, typed. Whether its values satisfy the schema's rules, required ones included,
// is for a RowChecker to say.
struct LoadLine {
  const EntityType* type = nullptr;  // null for the line that `--format jsonl` puts above rows
  Entity entity;            // its id is empty only if there is no key and the line gives none
  std::vector<bool> given;  // by property: whether `data` names it, even as null
  std::string former_id;    // an old export's spelling of a keyed node's id, if it differs
  Remarks remarks;

  // Only on the lines of a stream.
  bool is_delete = false;            // then the entity has nothing but its id
  std::vector<StreamMember> stream;  // empty unless `$stream` is an object
};

enum class LineGrammar : uint8_t { kLoad, kStream };

// Reuses its buffers from line to line, so keep one per thread.
class LineParser {
 public:
  // Lines are typed by the snapshot's schema, which the parser keeps alive. If `flat` has a type,
  // every line is a row of it, and may have its properties and ends as its own members.
  LineParser(const Snapshot& snapshot, LineGrammar grammar, Spellings spellings = {},
             ColumnNames flat = {});
  LineParser(LineParser&& other) noexcept;
  ~LineParser();

  // Overwrites `line`. A failure names the cause and, in its `property` detail, the property; the
  // caller adds the place. After one, `line.type` and `line.stream` are set if they were readable.
  Status parse(std::string_view text, LoadLine& line);
  // A list, a vector or a Json as JSON, or a Blob as its text, which is how a CSV cell holds them.
  Result<Value> parse_cell(std::string_view text, const Type& type, Remarks& remarks);

 private:
  class Reader;
  std::unique_ptr<Reader> reader_;
};

}  // namespace omnigraph
