#include "api/changes/change_json.h"

#include <utility>

#include "base/strings.h"
#include "blob/blob_value.h"

namespace omnigraph {
namespace {

Json listed_value_json(const Value& value, const Type& type, Encoding encoding) {
  if (const std::string* text = unconverted_text(value)) return Json::Raw{*text};
  if (value.is_null() || !type.is(Scalar::kBlob)) return value_to_json(value, type, encoding);
  // RowImage::of() has decoded it.
  const Blob blob = *Blob::decode(value.as_string());
  Json shown = blob.object ? Json::object({{"size", blob.size()}, {"etag", blob.etag()}})
                           : Json(blob.text());
  return encoding == Encoding::kTagged ? Json::object({{"$blob", std::move(shown)}}) : shown;
}

// What a change and a total begin with.
Json heading_of_type(const EntityType& type) {
  return Json::object(
      {{"kind", entity_kind_name(type.kind)},
       {"type", Json::object({{"id", type_id_text(type.id)}, {"name", type.name}})}});
}

void add_op_and_images(Json& json, const RowChange& change, Encoding encoding) {
  json.set("op", op_name(change.op));
  if (change.before) json.set("before", image_json(change.before, encoding));
  if (change.after) json.set("after", image_json(change.after, encoding));
}

// Of a Conflict or a ConflictTotal.
Json heading_of_conflict(const auto& conflict) {
  return Json::object({{"kind", conflict_kind_name(conflict.kind)},
                       {"entity_kind", entity_kind_name(conflict.entity_kind)},
                       {"type_name", conflict.type_name}});
}

Json conflict_json(const Conflict& conflict) {
  Json json = heading_of_conflict(conflict);
  json.set("entity_id", conflict.entity_id).set("message", conflict.message);
  if (!conflict.id.empty()) {
    Json sides;
    for (const Side side : conflict.sides) sides.push(side_name(side));
    json.set("conflict_id", conflict.id).set("sides", std::move(sides));
  }
  json.set("base", image_json(conflict.base)).set("source", image_json(conflict.source));
  return std::move(json.set("target", image_json(conflict.target)));
}

}  // namespace

Json image_json(const std::optional<RowImage>& image, Encoding encoding) {
  if (!image) return {};
  const auto& [type, row] = *image;
  Json::Object properties;
  for (size_t place = 0; place < row.values.size(); ++place) {
    if (row.values[place].is_null() && encoding == Encoding::kGq2) continue;
    const Property& property = type->properties[place];
    properties.emplace_back(property.name,
                            listed_value_json(row.values[place], property.type, encoding));
  }
  Json json;
  json.set("properties", std::move(properties));
  if (type->is_edge()) {
    json.set("endpoints", Json::object({{"from", row.source_id}, {"to", row.target_id}}));
  }
  return json;
}

Json changes_json(std::span<const RowChange> changes, Encoding encoding) {
  Json::Array listed;
  listed.reserve(changes.size());
  for (const RowChange& change : changes) {
    Json& json = listed.emplace_back(heading_of_type(*change.type)).set("id", change.id);
    add_op_and_images(json, change, encoding);
  }
  return listed;
}

Json totals_json(std::span<const ChangeTotal> totals) {
  Json::Array listed;
  for (const ChangeTotal& total : totals) {
    Json& json = listed.emplace_back(heading_of_type(*total.type));
    for (size_t op = 0; op < total.counts.size(); ++op)
      json.set(kChangeOpNames[op], total.counts[op]);
    if (total.is_dropped) json.set("dropped", true);
  }
  return listed;
}

Json cause_json(const Commit& commit) {
  const auto id_json = [](const std::optional<Ulid>& id) { return id ? Json(id->text()) : Json(); };
  Json cause = Json::object({{"graph_commit_id", commit.id.text()},
                             {"parent_commit_id", id_json(commit.parent)},
                             {"merged_parent_commit_id", id_json(commit.merged_parent)},
                             {"authored_branch", commit.branch},
                             {"actor_id", commit.actor},
                             {"authored_at", commit.created_at.count()},
                             {"message", commit.message},
                             {"manifest_version", commit.version}});
  if (commit.publisher) cause.set("published_by", *commit.publisher);
  return cause;
}

Json change_block_json(const ChangeBlock& block, Encoding encoding) {
  Json json;
  json.set("cause", cause_json(block.commit));
  if (block.is_continued) json.set("continued", true);
  if (block.schema) {
    json.set("schema_steps", steps_json(block.schema->steps));
    json.set("schema_source", block.schema->source);
  }
  json.set("changes", changes_json(block.changes, encoding));
  if (block.precedes_purge) json.set("precedes_purge", true);
  return json;
}

Json history_entry_json(const RowHistory::Entry& entry, Encoding encoding) {
  Json json = cause_json(entry.commit);
  add_op_and_images(json.set("contributor", entry.contributor), entry.change, encoding);
  return json;
}

std::string type_id_text(TypeId type) { return fmt::format("{:016x}", std::to_underlying(type)); }

Json purge_json(const PurgeRecord& purge) {
  const auto names_json = [](const auto& names) { return Json::Array(names.begin(), names.end()); };
  Json::Array digests;
  for (const IdDigest& row : purge.rows) {
    digests.emplace_back(to_hex(std::string(row.begin(), row.end())));
  }
  return Json::object({{"purge_id", purge.id.text()},
                       {"purged_at", purge.time.count()},
                       {"actor_id", purge.actor},
                       {"kind", entity_kind_name(purge.kind)},
                       {"type_names", names_json(purge.type_names)},
                       {"property_names", names_json(purge.property_names)},
                       {"leaves_empty", purge.leaves_empty},
                       {"id_digests", std::move(digests)}});
}

Json feed_page_json(const FeedPage& page, const ChangeFilter& filter, Encoding encoding,
                    Json::Array purges) {
  Json json;
  if (!purges.empty()) json.set("purges", std::move(purges));
  Json::Array blocks;
  for (const ChangeBlock& block : page.blocks) blocks.push_back(change_block_json(block, encoding));
  json.set("blocks", std::move(blocks));
  json.set(page.next.position ? "next_page_token" : "cursor", page.next.encode(filter));
  if (!page.next.position) json.set("caught_up", page.caught_up);
  const bool has_skipped = page.skipped_to != page.after;
  if (!page.blocks.empty() || has_skipped) json.set("after_commit_id", page.after.text());
  if (has_skipped) json.set("skipped_to_commit_id", page.skipped_to.text());
  return json;
}

Json conflict_totals_json(std::span<const ConflictTotal> totals) {
  Json::Array listed;
  for (const ConflictTotal& total : totals) {
    Json& json = listed.emplace_back(heading_of_conflict(total));
    if (total.side) json.set("side", side_name(*total.side));
    json.set("count", total.count);
  }
  return listed;
}

Error with_conflicts(const Error& error, const ConflictReport& report) {
  Json::Array listed;
  for (const Conflict& conflict : report.listed) listed.push_back(conflict_json(conflict));
  const Error detailed = error.with("merge_conflicts", std::move(listed))
                             .with("merge_conflict_count", report.count)
                             .with("merge_conflict_totals", conflict_totals_json(report.open))
                             .with("settled_conflicts", conflict_totals_json(report.settled))
                             .with("conflict_digest", report.digest);
  return report.next_offset ? detailed.with("next_conflict_offset", *report.next_offset) : detailed;
}

}  // namespace omnigraph
