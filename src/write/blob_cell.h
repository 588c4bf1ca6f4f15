#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "base/io.h"
#include "branch/graph.h"

// Reading and writing the Blob of one row.
namespace omnigraph {

struct BlobCell {
  EntityKind kind = EntityKind::kNode;
  std::string type;
  std::string id;
  std::string property;

  // "Document.body of 'a'".
  std::string label() const;
};

// The reference, or null. kNotFound if there is no such row; kInvalidInput unless the schema has
// such a Blob property, and it is visible.
Result<Value> read_blob_cell(const Snapshot& state, const BlobCell& cell,
                             const Visibility& visibility = {});

// Sees the reference that a write is about to replace, and may refuse. Empty for a blind write.
using BlobCondition = std::function<Status(const Value& present)>;

struct PutBlobResult {
  Json to_json() const { return Json::object({{"size", size}, {"etag", etag}}); }
  static PutBlobResult from_json(const Json& record) {
    return {record["size"].as_uint().value_or(0), plain(record["etag"])};
  }

  uint64_t size = 0;
  std::string etag;
};

// Stores all of `content`, under a pin, and then commits.
Result<OutcomeOf<PutBlobResult>> put_blob(Graph& graph, const BlobCell& cell, ByteSource& content,
                                          WriteOptions options, const BlobCondition& condition,
                                          const Interrupt& interrupt);
// Makes no commit if the cell is null already.
Result<WriteOutcome> clear_blob(Graph& graph, const BlobCell& cell, const WriteOptions& options,
                                const BlobCondition& condition);

}  // namespace omnigraph
