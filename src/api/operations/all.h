#pragma once

#include <vector>

#include "api/operation.h"

namespace omnigraph {

// Each is defined by the file of its area, in this directory.
void add_graph_operations(std::vector<Operation>& table);
void add_query_operations(std::vector<Operation>& table);
void add_transaction_operations(std::vector<Operation>& table);
void add_lint_operations(std::vector<Operation>& table);
void add_served_graph_operations(std::vector<Operation>& table);
void add_transfer_operations(std::vector<Operation>& table);
void add_stream_operations(std::vector<Operation>& table);
void add_branch_operations(std::vector<Operation>& table);
void add_commit_operations(std::vector<Operation>& table);
void add_proposal_operations(std::vector<Operation>& table);
void add_merge_operations(std::vector<Operation>& table);
void add_diff_operations(std::vector<Operation>& table);
void add_change_operations(std::vector<Operation>& table);
void add_replica_operations(std::vector<Operation>& table);
void add_migration_operations(std::vector<Operation>& table);
void add_embed_operations(std::vector<Operation>& table);
void add_cleanup_operations(std::vector<Operation>& table);
void add_purge_operations(std::vector<Operation>& table);
void add_blob_operations(std::vector<Operation>& table);
void add_cluster_operations(std::vector<Operation>& table);
void add_policy_operations(std::vector<Operation>& table);
void add_operator_operations(std::vector<Operation>& table);

// In the order in which help lists them.
inline constexpr void (*kOperationAreas[])(std::vector<Operation>&) = {
    add_graph_operations,    add_query_operations,     add_transaction_operations,
    add_transfer_operations, add_lint_operations,      add_served_graph_operations,
    add_branch_operations,   add_merge_operations,     add_diff_operations,
    add_commit_operations,   add_proposal_operations,  add_change_operations,
    add_replica_operations,  add_migration_operations, add_stream_operations,
    add_embed_operations,    add_blob_operations,      add_cleanup_operations,
    add_purge_operations,    add_operator_operations,  add_cluster_operations,
    add_policy_operations,
};

}  // namespace omnigraph
