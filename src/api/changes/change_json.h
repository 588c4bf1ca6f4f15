#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/json.h"
#include "history/feed/feed.h"
#include "history/feed/row_history.h"
#include "history/merge/conflicts.h"
#include "value/value_json.h"

// How changes and conflicts appear in a result, as docs/changes.md and docs/branches.md have it.
namespace omnigraph {

// {properties, endpoints?: {from, to}}, or null. Values are spelled as load reads them.
Json image_json(const std::optional<RowImage>& image, Encoding encoding = Encoding::kDefault);
Json changes_json(std::span<const RowChange> changes, Encoding encoding);
Json totals_json(std::span<const ChangeTotal> totals);
Json cause_json(const Commit& commit);
Json change_block_json(const ChangeBlock& block, Encoding encoding);
Json history_entry_json(const RowHistory::Entry& entry, Encoding encoding);
// In a change, `type.id`.
std::string type_id_text(TypeId type);

Json purge_json(const PurgeRecord& purge);
// `purges` stands for the page's, of which a caller may not see everything.
Json feed_page_json(const FeedPage& page, const ChangeFilter& filter, Encoding encoding,
                    Json::Array purges = {});

Json conflict_totals_json(std::span<const ConflictTotal> totals);
// For MergeOptions::report_conflicts.
Error with_conflicts(const Error& error, const ConflictReport& report);

}  // namespace omnigraph
