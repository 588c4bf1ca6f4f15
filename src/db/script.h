#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/interrupt.h"
#include "base/json.h"
#include "lang/ir/settings.h"
#include "query/query_cache.h"

namespace omnigraph {

// One query of a GQ source, or the statement that the source is.
struct Script {
  // `name` picks one of several queries. The source's own settings go over those given.
  static Result<Script> choose(std::shared_ptr<CompiledSource> source, std::string_view name,
                               Settings settings);

  const QueryFile& file() const { return source->parsed(); }
  bool writes() const;
  // Null unless it is a query with such a clause.
  const ProposalClause* proposal() const;
  // kInvalidQuery unless it can be run as a read, or as a write.
  Status check_reads() const;
  Status check_writes() const;
  // `query`; kInvalidQuery for a statement.
  Result<size_t> query_number() const;

  std::shared_ptr<CompiledSource> source;
  std::optional<size_t> query;  // none if the source is a statement
  Settings settings;
};

// One run of a query. What it refers to need only outlive the function that it is passed to.
struct ScriptCall {
  const Script& script;
  // An object keyed without '$', or null. Each value gets its type from the query's declaration.
  const Json& parameters;
  Interrupt interrupt;
  std::optional<uint64_t> memory_limit_bytes;  // in place of the script's setting
  // The default limit, and the most that the field above or a setting can ask for.
  std::optional<uint64_t> memory_ceiling_bytes;
};

// The id after `as unattached branch on`, as it is written or passed. None without that clause.
Result<std::optional<std::string>> base_of_proposal(const Script& script, const Json& parameters);

}  // namespace omnigraph
