#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "base/json.h"
#include "lang/ir/ir.h"
#include "lang/ir/settings.h"
#include "lang/ir/statements.h"
#include "lang/schema/schema.h"

namespace omnigraph {
namespace syntax {
struct ParsedFile;
}

// A parsed .gq file: settings, then either queries or one statement. Immutable, and cheap to copy.
class QueryFile {
 public:
  // `file` names the source in diagnostics. Failures are kInvalidQuery or kResourceLimit.
  static Result<QueryFile> parse(std::string_view source, std::string_view file);

  const std::vector<SettingChange>& settings() const;
  const std::vector<QueryDeclaration>& queries() const;
  const FileStatement& statement() const;
  // Whether `explain` stands before the file's one query or CsvStatement.
  bool is_explain() const;
  // Whether the statement changes anything, and so belongs to `mutate`. `explain` never does.
  bool statement_writes() const;
  // Whether it is `branch merge … dry run`: a read, which `mutate` takes too.
  bool is_dry_run() const;
  // "branch create", "load csv", "show": the statement's `query_name`.
  std::string statement_name() const;
  // At most the memory that this holds.
  uint64_t size_bytes() const;

  // The place in queries() of the one named, or with an empty name of the only one.
  Result<size_t> pick(std::string_view name) const;
  // Checks that query against the schema. Failures are kInvalidQuery, with `diagnostic`.
  Result<ir::QueryPtr> compile(size_t query, SchemaPtr schema) const;

 private:
  explicit QueryFile(std::shared_ptr<const syntax::ParsedFile> parsed);

  std::shared_ptr<const syntax::ParsedFile> parsed_;
};

// Parses, picks and compiles in one step.
Result<ir::QueryPtr> compile_query(std::string_view source, SchemaPtr schema,
                                   std::string_view name = {});

// The value of each parameter, from a JSON object or null. A Blob is its string, still unread.
// Failures are kInvalidInput, or kConstraintViolation for a value that its property cannot hold.
Result<std::vector<Value>> bind_parameters(std::span<const ir::Parameter> parameters,
                                           const Json& given);

}  // namespace omnigraph
