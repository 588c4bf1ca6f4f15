#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "log/position.h"
#include "storage/object_store.h"

// The keys of a graph's own objects. See docs/formats/layout.md.
namespace omnigraph {

// There while a backup extends this copy's logs, which then end at different moments.
inline constexpr std::string_view kUnfinishedKey = "backup-unfinished";
inline constexpr std::string_view kBranchesPrefix = "branches/";
inline constexpr std::string_view kCatalogRunsPrefix = "catalog/names/";
inline constexpr std::string_view kCondemnedPrefix = "retention/condemned/";
inline constexpr std::string_view kPinsPrefix = "pins/";
inline constexpr std::string_view kNoticesPrefix = "compactions/";
inline constexpr std::string_view kFleetPrefix = "fleet/";

// "branches/7/", "catalog/" or "retention/".
std::string owner_prefix(BranchId log);
// The branch that a key under kBranchesPrefix belongs to.
std::optional<BranchId> branch_of_key(std::string_view key);

std::string log_prefix(BranchId log);
// The object that holds one record, or the file whose first slot this is.
std::string slot_key(BranchId log, Slot slot);
std::optional<Slot> slot_of_name(std::string_view name);
std::string hint_key(BranchId log);
std::string watermark_key(BranchId log);
std::string turn_key(BranchId log);
// The log that a record, a file, a watermark or a hint belongs to.
std::optional<BranchId> log_of_key(std::string_view key);

std::string origin_key(BranchId branch);
// `rewrite` is the id of the latest rewrite of history; zero if there has been none.
std::string anchor_key(CommitPosition position, Ulid rewrite);

}  // namespace omnigraph
