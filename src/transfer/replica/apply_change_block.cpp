#include "transfer/replica/apply_change_block.h"

#include <algorithm>
#include <limits>
#include <string>
#include <utility>
#include <vector>

#include "base/strings.h"
#include "blob/blob_value.h"
#include "lang/migration/migration.h"
#include "transfer/replica/carried_blobs.h"
#include "write/constraints.h"
#include "write/draft_writer.h"
#include "write/migrate/table_checks.h"

namespace omnigraph {
namespace {

bool may_be_left_by(const PurgeRecord& purge, const Violation& violation, const Schema& schema) {
  const auto is_purged = [&](TypeId id) {
    const EntityType& type = *schema.find(id);
    return type.kind == purge.kind && std::ranges::count(purge.type_names, type.name) > 0;
  };
  if (purge.property_names.empty()) {
    return violation.kind == Violation::Kind::kCardinality &&
           (is_purged(violation.type) || is_purged(schema.find(violation.type)->target));
  }
  if (!is_purged(violation.type)) return false;
  // The row that is named may be the other of the two that are now empty.
  if (violation.kind == Violation::Kind::kUnique) return purge.leaves_empty;
  return violation.kind == Violation::Kind::kValue &&
         std::ranges::binary_search(purge.rows, purge.digest_of(violation.id));
}

Status refuse_violations(const std::vector<Violation>& violations, const Schema& schema,
                         std::span<const PurgeRecord> purges) {
  for (const Violation& violation : violations) {
    const auto explains = [&](const PurgeRecord& purge) {
      return may_be_left_by(purge, violation, schema);
    };
    if (std::ranges::any_of(purges, explains)) continue;
    return fail(Reason::kConstraintViolation, "{}", violation.message);
  }
  return {};
}

// Writes a block's changes to a draft that has the block's schema.
class ChangeWriter {
 public:
  ChangeWriter(Draft& draft, const CarriedBlobs* blobs, bool compares)
      : start_(draft.editor.snapshot()), writer_(draft), blobs_(blobs), compares_(compares) {}

  // Changes are listed nodes first, so an edge finds its endpoints. Returns up to `limit`
  // violations.
  Result<std::vector<Violation>> write(const ReceivedChangeBlock& block, size_t limit) {
    for (size_t index = 0; index < block.change_count; ++index) {
      OG_TRY(write_change(OG_TRY(block.read_change(index, start_.schema(), compares_))));
    }
    // Last, since a node takes along the edges that have not been moved away from it.
    for (const auto& [type, ordinal] : deleted_nodes_) OG_TRY(writer_.erase(*type, ordinal));
    return writer_.violations(limit);
  }

 private:
  Status write_change(RowChange change) {
    const EntityType& type = *change.type;
    const Table& table = writer_.snapshot().table(type.id);
    const std::optional<Ordinal> ordinal = OG_TRY(table.find(change.id));
    const bool is_insert = change.op == ChangeOp::kInsert;
    if (ordinal && is_insert) return Failure(key_conflict(type, change.id));
    if (!ordinal && !is_insert) {
      return fail(Reason::kConstraintViolation, "it changes {} {}, which this branch lacks",
                  type.name, in_quotes(change.id));
    }
    if (ordinal && change.before) OG_TRY(check_unchanged(*change.before, *ordinal));
    if (change.after) {
      if (const Status stored = store_blobs(*change.after, ordinal); !stored) {
        return Failure(
            stored.error().within(fmt::format("{} {}", type.name, in_quotes(change.id))));
      }
      OG_TRY(writer_.put(type, std::move(change.after->row)));
    } else if (type.is_edge()) {
      OG_TRY(writer_.erase(type, *ordinal));
    } else {
      deleted_nodes_.emplace_back(&type, *ordinal);
    }
    return {};
  }

  // A row that is not as the source had it shows a lost change, or a write to the replica.
  Status check_unchanged(const RowImage& expected, Ordinal ordinal) {
    const EntityType& type = *expected.type;
    Row row = OG_TRY(writer_.snapshot().table(type.id).row(ordinal));
    const RowImage held =
        OG_TRY(RowImage::of(expected.type, {.values = std::move(row.values)}, start_.store()));
    for (size_t place = 0; place < type.properties.size(); ++place) {
      if (has_same_content(held.row.values[place], expected.row.values[place])) continue;
      return fail(Reason::kConstraintViolation,
                  "{} {} has another {} here than the source had before this change", type.name,
                  in_quotes(expected.row.id), type.properties[place].name);
    }
    return {};
  }

  // Turns the image's listed Blobs into references that a row can hold.
  Status store_blobs(RowImage& image, std::optional<Ordinal> ordinal) {
    for (size_t place = 0; place < image.row.values.size(); ++place) {
      Value& value = image.row.values[place];
      if (value.is_null() || !image.type->properties[place].type.is(Scalar::kBlob)) continue;
      value = OG_TRY(blob_object_of(value.as_string())
                         ? find_large_blob(*image.type, place, ordinal, value)
                         : store_listed_blob(start_.store(), std::move(value)));
    }
    return {};
  }

  // Its content came ahead of the block, or the row has it already.
  Result<Value> find_large_blob(const EntityType& type, size_t place,
                                std::optional<Ordinal> ordinal, const Value& listed) {
    Value value;
    if (ordinal) value = OG_TRY(writer_.snapshot().table(type.id).row(*ordinal)).values[place];
    if (has_same_content(listed, value)) return value;
    value = blobs_ != nullptr ? blobs_->find(listed) : Value();
    if (!value.is_null()) return value;
    return fail(Reason::kInvalidInput,
                "the input lacks the content of the Blob {}; read the feed with `changes follow "
                "--blobs`, or put what `blob get` gives into the block as \"base64:…\"",
                type.properties[place].name);
  }

  const Snapshot start_;
  DraftWriter writer_;
  const CarriedBlobs* blobs_;  // may be null
  bool compares_;
  std::vector<std::pair<const EntityType*, Ordinal>> deleted_nodes_;
};

}  // namespace

Status apply_change_block(const FeedStep& step, const Schema* desired,
                          std::span<const PurgeRecord> purges, Draft& draft) {
  const ReceivedChangeBlock& block = *step.block;
  const Schema& accepted = draft.base.snapshot.schema();
  if (desired != nullptr) {
    draft.editor.set_schema(OG_TRY(replay_migration(accepted, *desired, block.schema->steps)));
  }
  // A migration's earlier images follow another schema, and a filter may have left updates out.
  const bool compares = desired == nullptr && !step.is_filtered();
  const size_t limit = purges.empty() ? 1 : std::numeric_limits<size_t>::max();
  const std::vector<Violation> in_rows =
      OG_TRY(ChangeWriter(draft, step.blobs.get(), compares).write(block, limit));
  const Snapshot& result = draft.editor.snapshot();
  OG_TRY(refuse_violations(in_rows, result.schema(), purges));
  if (desired == nullptr) return {};
  const std::vector<Violation> of_new_rules = OG_TRY(check_new_rules(accepted, result, limit));
  return refuse_violations(of_new_rules, result.schema(), purges);
}

}  // namespace omnigraph
