#pragma once

#include <map>
#include <string>
#include <string_view>

#include "branch/graph.h"
#include "support/results.h"
#include "write/draft_writer.h"

namespace omnigraph::testing {

inline constexpr std::string_view kNotesSchema = "node Note { name: String @key text: String }";

inline Result<WriteOutcome> put_note(Graph& graph, const std::string& branch,
                                     const std::string& name) {
  return graph.write({.branch = branch}, [&](Draft& draft) -> Result<Json> {
    const Entity note{.values = {Value(name), Value(name)}};
    OG_TRY(DraftWriter(draft).put(*draft.base.snapshot.schema().types[0], note));
    return Json();
  });
}

// By branch.
inline std::map<std::string, Commit> head_commits(Graph& graph) {
  std::map<std::string, Commit> heads;
  for (const BranchInfo& branch : must(graph.branches())) {
    heads[branch.name] = must(graph.head(branch.name))->commit;
  }
  return heads;
}

}  // namespace omnigraph::testing
