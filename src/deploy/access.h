#pragma once

#include <cstdint>
#include <string_view>

namespace omnigraph {

// The actions that a policy speaks of.
enum class Action : uint8_t {
  kRead,
  kExport,
  kChange,
  kSchemaApply,
  kBranchCreate,
  kBranchDelete,
  kBranchMerge,
  kAdmin,
  kInvokeQuery,
  kGraphList,
  kMaintain,
  kReclaim,
  kCommitPublish,
  kCommitDrop,
  kPropose,
  // Omnigraph's policies may name these two. No operation asks for them.
  kBranchClaim,
  kConfigManage,
};

// What an operation is about to do. Read, export, change, propose and maintain name a `branch`;
// schema_apply, branch_delete, commit_publish and commit_drop a `target_branch`; branch_create and
// branch_merge both. Empty is none.
struct Access {
  Action action = Action::kRead;
  std::string_view branch;
  std::string_view target_branch;
  bool on_some_branch = false;  // a rule of any scope will do
  // Of invoke_query: asks to run this stored query on `branch` with no right to read or change it.
  std::string_view query;
  // With no branch named: besides a rule for every branch, any rule with `branches` will do.
  bool on_named_branches = false;
  bool is_probe = false;     // a refusal will not be shown, so it needs no message
  bool is_proposal = false;  // of a change or a merge: a rule for `propose` will do too
};

}  // namespace omnigraph
