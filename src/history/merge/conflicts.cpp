#include "history/merge/conflicts.h"

#include <algorithm>
#include <memory>
#include <string_view>

#include "base/bytes.h"
#include "base/hash.h"
#include "base/strings.h"
#include "blob/blob_value.h"
#include "branch/write_rights.h"
#include "lang/migration/migration.h"

namespace omnigraph {
namespace {

// Short enough to type. To pass for a given row, another would still need 2^64 tries.
std::string short_hash(std::string_view bytes) {
  const Sha256 hash = sha256(bytes);
  return to_hex(bytes_of(hash).substr(0, 8));
}

bool is_hidden_place(const EntityType& type, size_t place, const EntityType& shown) {
  return &shown != &type && !shown.index_of(type.properties[place].id);
}

// If so, the clash may be about them, and a choice of side would decide them unseen.
bool differs_in_hidden_values(const ConflictList::Clash& clash, const EntityType& shown) {
  for (size_t place = 0; place < clash.type.properties.size(); ++place) {
    if (!is_hidden_place(clash.type, place, shown)) continue;
    const Value* seen = nullptr;
    for (const RowVersion* version : {&clash.base, &clash.source, &clash.target}) {
      if (version->ambiguous) return true;
      if (!version->entity) continue;
      const Value& value = version->entity->values[place];
      if (seen != nullptr && !has_same_content(*seen, value)) return true;
      seen = &value;
    }
  }
  return false;
}

// The base is left out: a caller may have no right to read it, and could test guesses against this.
std::string conflict_id_of(const ConflictList::Clash& clash, const EntityType& shown) {
  std::string bytes;
  ByteWriter out(bytes);
  out.varint(std::to_underlying(clash.type.id));
  out.sized(clash.id);
  for (const RowVersion* version : {&clash.source, &clash.target}) {
    const std::optional<Entity>& row = version->entity;
    out.byte(row ? 1 : 0);
    if (!row) continue;
    out.sized(row->source_id);
    out.sized(row->target_id);
    for (size_t place = 0; place < row->values.size(); ++place) {
      if (!is_hidden_place(clash.type, place, shown)) row->values[place].encode(out);
    }
  }
  return short_hash(bytes);
}

Error outdated_review(const std::string& message, const std::string& expected, Json actual) {
  return Error(Reason::kPreconditionFailed, message + "; review the merge again")
      .with("precondition_failure",
            Json::object(
                {{"kind", "conflicts"}, {"expected", expected}, {"actual", std::move(actual)}}));
}

}  // namespace

ConflictList::ConflictList(Baseline& base, const Snapshot& source, const Draft& draft,
                           const ConflictReview& review, std::optional<Side> prefer)
    : base_(&base),
      source_(&source),
      target_(&draft.base.snapshot),
      write_(&draft.options),
      review_(&review),
      prefer_(prefer) {
  const Visibility& visible = write_->rights.visible;
  if (!visible.is_everything()) visible_ = visible.of(target_->shared_schema());
}

Status ConflictList::check_change_is_visible(const EntityType& type, const RowVersion& base,
                                             const RowVersion& source) const {
  if (!visible_ || base.ambiguous || source.has_same_values(base)) return {};
  if (!visible_->shows(type)) return denial_of(type);
  for (size_t place = 0; source.entity && place < type.properties.size(); ++place) {
    const Property& property = type.properties[place];
    // A vector is cleared with its text.
    const size_t decisive = type.embedded_text_of(place).value_or(place);
    if (visible_->shows(type, type.properties[decisive])) continue;
    const Value& unchanged = base.entity ? base.entity->values[place] : property.default_value;
    if (!has_same_content(source.entity->values[place], unchanged)) return denial_of(type);
  }
  return {};
}

Result<const EntityType*> ConflictList::shown_type(const EntityType& type) const {
  const EntityType* shown = visible_ ? visible_->schema()->find(type.id) : &type;
  if (shown == nullptr) return denial_of(type);
  return shown;
}

Failure ConflictList::denial_of(const EntityType& type) const {
  return unwritable(*write_, target_->shared_schema(), type);
}

Result<std::optional<Side>> ConflictList::settle(const Clash& clash) {
  const EntityType& shown = *OG_TRY(shown_type(clash.type));
  if (differs_in_hidden_values(clash, shown)) return denial_of(clash.type);
  const std::string conflict_id = conflict_id_of(clash, shown);
  clash_ids_ += conflict_id;
  std::optional<Side> side = prefer_;
  if (const auto chosen = review_->choices.find(conflict_id); chosen != review_->choices.end()) {
    side = chosen->second;
    choices_used_.insert(conflict_id);
  }
  if (side && side == clash.only.value_or(*side)) {
    // Keeping the target's row writes nothing, but no later merge will bring the source's.
    if (const Visibility& writable = write_->rights.writable; !writable.is_everything()) {
      const SchemaPtr schema = writable.narrow(target_->shared_schema());
      const EntityType* open = schema->find(clash.type.id);
      if (open == nullptr || differs_in_hidden_values(clash, *open)) return denial_of(clash.type);
    }
    tally(clash.type, clash.kind, side);
    return side;
  }
  rows_.emplace(clash.type.id, clash.id);
  if (Conflict* listed =
          OG_TRY(record(clash.kind, clash.type, clash.type, clash.id, clash.message))) {
    listed->id = conflict_id;
    listed->sides =
        clash.only ? std::vector{*clash.only} : std::vector{Side::kSource, Side::kTarget};
  }
  return std::nullopt;
}

Status ConflictList::add(ConflictKind kind, const EntityType& type, const std::string& id,
                         const std::string& message) {
  // These messages do not say which properties they quote.
  OG_TRY(shown_type(type));
  if (visible_ &&
      ((kind == ConflictKind::kUniqueViolation && !visible_->shows_every_unique_of(type)) ||
       (kind == ConflictKind::kValueConstraintViolation && !visible_->shows_all_of(type)))) {
    return denial_of(type);
  }
  if (rows_.emplace(type.id, id).second) OG_TRY(record(kind, type, type, id, message));
  return {};
}

Status ConflictList::add_loss(const EntityType& type, const std::string& id,
                              const std::string& message, bool is_accepted) {
  // The target has dropped the property, so no rule that names what may be written covers it.
  if (!write_->rights.writable.is_everything()) return denial_of(type);
  if (is_accepted) {
    tally(type, ConflictKind::kDeleteVsUpdate, Side::kTarget);
  } else {
    OG_TRY(record(ConflictKind::kDeleteVsUpdate, type, type, id, message));
  }
  return {};
}

Status ConflictList::add(const Violation& violation, const Schema& merged) {
  const EntityType& type = *merged.find(violation.type);
  if (violation.kind == Violation::Kind::kCardinality) {
    if (rows_.contains({type.source, violation.id}) ||
        !miscounted_.emplace(type.id, violation.id).second) {
      return {};
    }
    OG_TRY(record(ConflictKind::kCardinalityViolation, type, *merged.find(type.source),
                  violation.id, violation.message));
    return {};
  }
  return add(violation.kind == Violation::Kind::kUnique ? ConflictKind::kUniqueViolation
                                                        : ConflictKind::kValueConstraintViolation,
             type, violation.id, violation.message);
}

Result<Conflict*> ConflictList::record(ConflictKind kind, const EntityType& type,
                                       const EntityType& row_type, const std::string& id,
                                       const std::string& message) {
  OG_TRY(shown_type(type));
  if (report_.count++ == 0) {
    report_.first = fmt::format("{} {}: {}", type.name, in_quotes(id), message);
  }
  tally(type, kind, std::nullopt);
  const ConflictPage& page = review_->page;
  if (page.type_name && *page.type_name != type.name) return nullptr;
  if (page.kind && *page.kind != conflict_kind_name(kind)) return nullptr;
  if (count_in_filter_++ < page.offset || report_.listed.size() >= page.limit) return nullptr;

  const auto shown = std::make_shared<const EntityType>(*OG_TRY(shown_type(row_type)));
  const auto image = [&](std::vector<RowVersion> found) -> Result<std::optional<RowImage>> {
    if (found[0].ambiguous || !found[0].entity) return std::nullopt;
    return OG_TRY(RowImage::of(shown, *std::move(found[0].entity), target_->store()));
  };
  Conflict conflict{kind, type.kind, type.name, id, message};
  conflict.base = OG_TRY(image(OG_TRY(base_->read(*shown, {&id, 1}))));
  conflict.source = OG_TRY(image(OG_TRY(read_versions(*source_, *shown, {&id, 1}))));
  conflict.target = OG_TRY(image(OG_TRY(read_versions(*target_, *shown, {&id, 1}))));
  return &report_.listed.emplace_back(std::move(conflict));
}

void ConflictList::tally(const EntityType& type, ConflictKind kind, std::optional<Side> side) {
  std::vector<ConflictTotal>& totals = side ? report_.settled : report_.open;
  // Conflicts come type by type, so the match is near the end.
  const auto known = std::find_if(totals.rbegin(), totals.rend(), [&](const ConflictTotal& total) {
    return total.kind == kind && total.side == side && total.entity_kind == type.kind &&
           total.type_name == type.name;
  });
  if (known == totals.rend()) {
    totals.push_back({kind, type.kind, type.name, side, 1});
  } else {
    ++known->count;
  }
}

// The target's schema decides which of the source's values a merge would drop.
std::string ConflictList::digest() const {
  return short_hash(clash_ids_ +
                    (visible_ ? print_schema(*visible_->schema()) : target_->schema().source));
}

Status ConflictList::check_decisions() const {
  Json::Array stale;
  for (const auto& [conflict_id, side] : review_->choices) {
    if (!choices_used_.contains(conflict_id)) stale.emplace_back(conflict_id);
  }
  if (!stale.empty()) {
    const std::string first = plain(stale.front());
    const std::string message =
        fmt::format("no conflict has the id {}, which changes with its row", in_quotes(first));
    return Failure(outdated_review(message, first, {}).with("stale_conflict_ids", stale));
  }
  if (!review_->digest || *review_->digest == digest()) return {};
  return Failure(outdated_review("the conflicts are no longer those that were reviewed",
                                 *review_->digest, digest()));
}

Result<ConflictReport> ConflictList::finish() && {
  OG_TRY(check_decisions());
  report_.digest = digest();
  const uint64_t next = review_->page.offset + report_.listed.size();
  if (next < count_in_filter_) report_.next_offset = next;
  return std::move(report_);
}

}  // namespace omnigraph
