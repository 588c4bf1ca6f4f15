#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lang/ir/ir.h"
#include "lang/schema/schema.h"

namespace omnigraph {

// `as commit`, or `as unattached branch` with at most one of the two bases.
struct ProposalClause {
  bool is_unattached = false;
  std::optional<std::string> base;       // `on "id"`
  std::optional<size_t> base_parameter;  // `on $name`, by its place among the parameters
};

// What a file says of one of its queries, without a schema.
struct QueryDeclaration {
  std::string name;
  std::optional<std::string> description;
  std::optional<std::string> instruction;
  std::vector<ir::Parameter> parameters;
  bool is_mutation = false;
  std::optional<ProposalClause> proposal;
  std::string text;  // from `query` to the closing brace
};

struct BranchStatement {
  enum class Kind : uint8_t { kCreate, kDelete, kList, kMerge, kMergeBase, kDiff };
  Kind kind = Kind::kList;
  std::string branch;                      // not checked as a branch name
  std::string other = "main";              // after `from`, `into` or `to`
  std::optional<std::string> from_commit;  // `create … from commit "id"`
  bool as_commit = false;
  bool dry_run = false;
  bool compares_points = false;           // `diff a to b`, where either may be a commit
  std::optional<std::string> page_token;  // `diff … after page "token"`
  std::optional<uint64_t> limit;          // `diff … limit n`
};

struct CommitStatement {
  bool publishes = false;  // or else it drops
  std::string id;          // not checked as a commit's id
};

struct CsvStatement {
  std::string uri;
  EntityKind kind = EntityKind::kNode;
  std::string type;  // not looked up
  std::string mode;  // append, merge, upsert or overwrite; `insert` and `replace` are the first two
  char delimiter = ',';
  bool header = false;
  std::vector<std::string> columns;  // not empty unless there is a header
};

struct ShowStatement {
  std::string name;  // a setting's, or "all"
};

// std::monostate in a file of queries.
using FileStatement =
    std::variant<std::monostate, BranchStatement, CommitStatement, CsvStatement, ShowStatement>;

}  // namespace omnigraph
