#include "api/changes/change_parser.h"

#include <algorithm>
#include <cstring>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "blob/blob_value.h"
#include "text/input_error.h"
#include "text/json_values.h"
#include "transfer/input/line_parser.h"

namespace omnigraph {
namespace {

std::vector<std::string> names_in(const Json& list) {
  std::vector<std::string> names;
  for (const Json& name : items_of(list)) names.push_back(plain(name));
  return names;
}

Result<Value> read_listed_value(const Json& listed, const Type& type) {
  if (listed.is_null() || !type.is(Scalar::kBlob)) return property_from_json(listed, type);
  if (const std::string* text = listed.as_string()) return listed_blob_from_text(*text);
  return listed_blob_from_etag(listed["size"].as_uint().value_or(0), plain(listed["etag"]));
}

// An image spells its values as a load line does. It must have an object of `properties`.
Result<Entity> read_entity(const EntityType& type, const std::string& id, const Json& image) {
  Entity entity{.id = id};
  if (type.is_edge()) {
    const std::string* source = image["endpoints"]["from"].as_string();
    const std::string* target = image["endpoints"]["to"].as_string();
    if (source == nullptr || target == nullptr) {
      return fail(Reason::kInvalidInput, "an edge needs endpoints, with the ids 'from' and 'to'");
    }
    entity.source_id = *source;
    entity.target_id = *target;
  }
  entity.values.resize(type.properties.size());
  for (const auto& [name, listed] : *image["properties"].as_object()) {
    const std::optional<size_t> place = type.index_of(name);
    if (!place) {
      return fail(Reason::kInvalidInput, "unknown property {} of {}", in_quotes(name), type.name);
    }
    const Type& declared = type.properties[*place].type;
    Result<Value> value = read_listed_value(listed, declared);
    if (!value) return about_property(value.error(), type.name, name);
    entity.values[*place] = *std::move(value);
  }

  if (type.key.empty()) {
    if (id.empty()) return fail(Reason::kInvalidInput, "'id' is empty");
    return entity;
  }
  const std::string derived = OG_TRY(id_from_key(type, entity));
  if (derived == id) return entity;
  return fail(Reason::kInvalidInput, "id {} does not match {}, which {}'s @key gives",
              in_quotes(id), in_quotes(derived), type.name);
}

Result<std::optional<RowImage>> read_image(const RowChange& change, const Json& image) {
  if (image["properties"].as_object() == nullptr) return std::nullopt;
  Result<Entity> row = read_entity(*change.type, change.id, image);
  if (row) return RowImage{change.type, *std::move(row)};
  return Failure(row.error().within(fmt::format("{} {}", change.type->name, in_quotes(change.id))));
}

Result<RowChange> read_row_change(const Json& json, const Schema& schema, bool with_before) {
  const std::string* kind = json["kind"].as_string();
  const std::string* name = json["type"]["name"].as_string();
  const std::string* id = json["id"].as_string();
  const auto* op = std::ranges::find(kChangeOpNames, plain(json["op"]));
  const bool has_image = json["after"]["properties"].as_object() != nullptr;
  if (kind == nullptr || name == nullptr || id == nullptr || op == kChangeOpNames.end() ||
      has_image == (*op == op_name(ChangeOp::kDelete))) {
    return fail(Reason::kInvalidInput,
                "a change needs kind, type, id and op, and after unless it is a delete");
  }
  const EntityType* type = schema.find_table(*kind + ':' + *name);
  if (type == nullptr) {
    return fail(Reason::kInvalidInput, "unknown type {}", in_quotes(*kind + ':' + *name));
  }
  RowChange change{find_shared_type(schema, type->id), *id,
                   static_cast<ChangeOp>(op - kChangeOpNames.begin())};
  if (with_before) change.before = OG_TRY(read_image(change, json["before"]));
  change.after = OG_TRY(read_image(change, json["after"]));
  return change;
}

Result<std::optional<SchemaChange>> read_schema_change(const Json& block) {
  const std::string* source = block["schema_source"].as_string();
  const Json& steps = block["schema_steps"];
  if (source == nullptr) {
    if (block["schema_source"].is_null() && items_of(steps).empty()) return std::nullopt;
    return fail(Reason::kInvalidInput, "a block with schema_steps needs its schema_source");
  }
  if (steps.as_array() == nullptr) {
    return fail(Reason::kInvalidInput, "a block with schema_source needs its schema_steps");
  }
  SchemaChange change{.source = *source};
  change.steps = steps_from_json(steps);
  return change;
}

}  // namespace

Result<ReceivedChangeBlock> read_change_block(Json block) {
  ReceivedChangeBlock received{.digest = sha256(block.text()),
                               .change_count = items_of(block["changes"]).size()};
  if (const std::string* message = block["cause"]["message"].as_string()) {
    received.message = *message;
  }
  received.schema = OG_TRY(read_schema_change(block));
  received.read_change = [whole = std::make_shared<const Json>(std::move(block))](
                             size_t index, const Schema& schema, bool with_before) {
    return read_row_change(items_of((*whole)["changes"])[index], schema, with_before);
  };
  return received;
}

Result<PurgeRecord> read_purge(const Json& json) {
  const auto id = Ulid::parse(plain(json["purge_id"]));
  PurgeRecord record{.id = id.value_or(Ulid{}),
                     .kind = json["kind"] == Json("edge") ? EntityKind::kEdge : EntityKind::kNode,
                     .type_names = names_in(json["type_names"]),
                     .property_names = names_in(json["property_names"]),
                     .leaves_empty = json["leaves_empty"] == Json(true)};
  // A lost list of properties must not turn this into a purge of whole rows.
  bool is_valid = id && !record.type_names.empty() &&
                  json["property_names"].as_array() != nullptr &&
                  json["id_digests"].as_array() != nullptr;
  for (const Json& text : items_of(json["id_digests"])) {
    const std::string digest = from_hex(plain(text)).value_or("");
    is_valid = is_valid && digest.size() == sizeof(IdDigest);
    if (is_valid) std::memcpy(record.rows.emplace_back().data(), digest.data(), digest.size());
  }
  if (is_valid) return record;
  return fail(Reason::kInvalidInput,
              "a purge in the feed needs purge_id, type_names, property_names and id_digests");
}

}  // namespace omnigraph
