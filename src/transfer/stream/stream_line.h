#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "transfer/input/line_parser.h"
#include "transfer/stream/stream_token.h"

namespace omnigraph {

// One line of a stream, with everything worked out that does not depend on the stored rows.
struct StreamLine {
  // Set if the line could not be understood. The members below then hold what was readable.
  std::optional<Error> malformed;
  // Set if the row breaks a rule by itself. Not known yet for a patch.
  std::optional<Error> violation;

  const EntityType* type = nullptr;
  Row row;  // its id and values; an attempt to commit it fills in the rest
  std::string source_id;
  std::string target_id;
  std::vector<bool> given;  // of a patch

  StreamMode mode = StreamMode::kReplace;
  std::optional<WriteId> write_id;
  // With neither, the key must never have been streamed.
  std::optional<Sha256> predecessor_token;
  std::optional<WriteId> predecessor_write_id;
  Sha256 payload_digest{};
};

// Lines that arrived together.
struct StreamChunk {
  std::string text;               // whole lines, kept in case the schema changes before they commit
  SchemaPtr schema;               // that the lines were typed by
  std::vector<StreamLine> lines;  // one for each line of the text that is not blank

  // About the memory that the chunk needs until it has been acknowledged.
  size_t size_bytes() const;
};

// Reuses its buffers from chunk to chunk. For one thread.
class StreamParser {
 public:
  // Lines are read within the rights of `write`, and a type must be writable as a whole.
  explicit StreamParser(const Snapshot& snapshot, WriteOptions write = {});

  const SchemaPtr& schema() const { return schema_; }
  // Fails only if storage does, while a Blob is being stored.
  Result<StreamChunk> parse(std::string text);

 private:
  struct TypeTools {
    explicit TypeTools(const EntityType& type) : checker(type), hasher(type) {}
    RowChecker checker;
    PayloadHasher hasher;
  };

  Status parse_line(std::string_view text, StreamLine& line);

  SchemaPtr schema_;
  WriteOptions write_;
  VisibleSchema writable_;
  LineParser parser_;
  LoadLine parsed_;
  std::map<TypeId, TypeTools> tools_;
};

}  // namespace omnigraph
