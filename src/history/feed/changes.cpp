#include "history/feed/changes.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "lang/migration/migration.h"

namespace omnigraph {
namespace {

constexpr size_t kCachedIdLists = 4;

bool is_kept(const std::vector<std::string>& kept, std::string_view value) {
  return kept.empty() || std::ranges::count(kept, value) > 0;
}

std::vector<EntityTypePtr> in_listing_order(const Schema& schema) {
  std::vector<EntityTypePtr> types = schema.types;
  std::ranges::sort(types, {},
                    [](const EntityTypePtr& type) { return std::pair(type->kind, type->id); });
  return types;
}

void mark_rename(std::vector<Annotation>& annotations, const std::string* old_name,
                 const std::string& name) {
  std::erase_if(annotations, [](const Annotation& note) { return note.name == "rename_from"; });
  if (old_name != nullptr && *old_name != name) {
    annotations.push_back({.name = "rename_from", .argument = Value(*old_name)});
  }
}

}  // namespace

bool ChangeFilter::keeps(const EntityType& type) const {
  return is_kept(kinds, entity_kind_name(type.kind)) && is_kept(types, type.name);
}

bool ChangeFilter::keeps(ChangeOp op) const { return is_kept(ops, op_name(op)); }

Result<ChangedIdCache::Ids> ChangedIdCache::find_or_make(
    const std::string& key, const std::function<Result<std::vector<std::string>>()>& make) {
  {
    const std::scoped_lock lock(mutex_);
    for (const auto& [known, ids] : recent_) {
      if (known == key) return ids;
    }
  }
  Ids ids = std::make_shared<const std::vector<std::string>>(OG_TRY(make()));
  if (ids->size() > kRowsPerComparison) {
    const std::scoped_lock lock(mutex_);
    recent_.emplace_back(key, ids);
    if (recent_.size() > kCachedIdLists) recent_.pop_front();
  }
  return ids;
}

Diff::Diff(Graph& graph, const BranchState& after)
    : commits_(graph), commit_(after.commit.id), after_(after.snapshot) {}

Result<std::unique_ptr<Diff>> Diff::between(Graph& graph, const BranchStatePtr& before,
                                            const BranchStatePtr& after) {
  auto diff = std::make_unique<Diff>(graph, *after);
  diff->commits_.states_read().add(before);
  diff->commits_.states_read().add(after);
  diff->bases_ = {before->commit.id};
  diff->before_.emplace(before->snapshot);
  diff->set_before_schema(OG_TRY(diff->before_->schema()));
  return diff;
}

Result<std::unique_ptr<Diff>> Diff::of_commit(Graph& graph, const LoggedCommit& logged) {
  const Commit& commit = logged.commit;
  // The parent first: from there its child is one step forward.
  const BranchStatePtr before = OG_TRY(graph.state_at(commit.parent.value_or(commit.id)));
  const BranchStatePtr after = OG_TRY(graph.state_at(commit.id));
  auto diff = OG_TRY(between(graph, before, after));
  if (!commit.parent) diff->set_before_schema(std::make_shared<Schema>());
  diff->logged_changes_ = logged.changes;
  return diff;
}

Result<std::unique_ptr<Diff>> Diff::since_merge_base(Graph& graph, const BranchState& source,
                                                     const BranchState& target) {
  auto diff = std::make_unique<Diff>(graph, source);
  OG_TRY(diff->commits_.states_read().explain(diff->start_at_merge_base(source, target)));
  return diff;
}

Status Diff::start_at_merge_base(const BranchState& source, const BranchState& target) {
  const CommitGraph::Node* source_node = OG_TRY(commits_.add(source));
  const CommitGraph::Node* target_node = OG_TRY(commits_.add(target));
  const auto bases = OG_TRY(commits_.merge_bases(*source_node, *target_node));
  for (const CommitGraph::Node* base : bases) bases_.push_back(base->state->commit.id);
  before_.emplace(commits_, bases);
  set_before_schema(OG_TRY(before_->schema()));
  return {};
}

void Diff::set_before_schema(SchemaPtr schema) {
  whole_before_schema_ = std::move(schema);
  restrict_to({});
}

void Diff::restrict_to(const Visibility& visibility) {
  before_schema_ = visibility.narrow(whole_before_schema_);
  after_schema_ = visibility.narrow(after_.shared_schema());
  continued_schema_ = before_schema_ == after_schema_
                          ? before_schema_
                          : without_namesakes(before_schema_, *after_schema_);
}

bool Diff::replaces_type(TypeId type) const {
  return continued_schema_ != whole_before_schema_ && whole_before_schema_->find(type) != nullptr &&
         continued_schema_->find(type) == nullptr;
}

Result<std::optional<std::vector<std::string>>> Diff::written_ids(TypeId type) {
  if (!logged_changes_) return std::nullopt;
  if (!summary_) summary_ = OG_TRY(summarize_changes(*logged_changes_, commit_.text()));
  if (summary_->sets_schema) return std::nullopt;
  std::vector<std::string> ids;
  const auto table = std::ranges::find(summary_->tables, type, &ChangeSummary::TableChanges::type);
  if (table == summary_->tables.end()) return ids;
  if (table->in_bulk) return std::nullopt;
  ids.assign(table->ids.begin(), table->ids.end());
  sort_distinct(ids);
  return ids;
}

Result<ChangedIdCache::Ids> Diff::changed_ids(TypeId type, ChangedIdCache* cache) {
  using Ids = std::vector<std::string>;
  std::string key =
      fmt::format("{} {} {}", std::to_underlying(type), replaces_type(type), commit_.text());
  for (const Ulid base : bases_) key += base.text();
  ChangedIdCache unshared;
  return (cache != nullptr ? *cache : unshared).find_or_make(key, [&]() -> Result<Ids> {
    if (std::optional<Ids> written = OG_TRY(written_ids(type))) return *std::move(written);
    if (!replaces_type(type)) return before_->changed_ids(after_, type);
    Ids all;
    OG_TRY(append_ids_with_value(after_.table(type), kIdColumn, all));
    sort_distinct(all);
    return all;
  });
}

EntityTypePtr Diff::earlier_type(const EntityTypePtr& type) const {
  EntityTypePtr earlier = find_shared_type(*before_schema_, type->id);
  return earlier ? earlier : type;
}

Result<bool> Diff::compare(const EntityTypePtr& type, std::span<const std::string> ids,
                           const std::function<Result<bool>(const Difference&)>& visit) {
  const EntityTypePtr old_type = earlier_type(type);
  const Projection projection(*old_type, *type);
  std::vector<RowVersion> befores = replaces_type(type->id) ? std::vector<RowVersion>(ids.size())
                                                            : OG_TRY(before_->read(*old_type, ids));
  std::vector<RowVersion> afters = OG_TRY(read_versions(after_, *type, ids));
  for (size_t index = 0; index < ids.size(); ++index) {
    std::optional<Entity>& before = befores[index].entity;
    RowVersion projected = befores[index];
    if (before) projected.entity->values = projection(std::move(projected.entity->values));
    if (projected.has_same_values(afters[index])) continue;
    if (!OG_TRY(visit({ids[index], before, afters[index].entity}))) return false;
  }
  return true;
}

Result<RowChange> Diff::take_change(const EntityTypePtr& type, const Difference& found) const {
  RowChange change{type, found.id, found.op()};
  SegmentStore& blobs = after_.store();
  if (found.before) {
    change.before = OG_TRY(RowImage::of(earlier_type(type), *std::move(found.before), blobs));
  }
  if (found.after) change.after = OG_TRY(RowImage::of(type, *std::move(found.after), blobs));
  return change;
}

Result<std::vector<ChangeTotal>> Diff::totals(const PageRequest& request) {
  return commits_.states_read().explain(count_changes(request));
}

Result<std::vector<ChangeTotal>> Diff::count_changes(const PageRequest& request) {
  std::vector<ChangeTotal> totals;
  for (const EntityTypePtr& type : in_listing_order(*after_schema_)) {
    if (!request.filter.keeps(*type)) continue;
    ChangeTotal total{type};
    const auto count = [&](const Difference& found) -> Result<bool> {
      if (request.filter.keeps(found.op())) ++total.counts.at(std::to_underlying(found.op()));
      return true;
    };
    const ChangedIdCache::Ids ids = OG_TRY(changed_ids(type->id, request.cache));
    OG_TRY(for_each_id_batch(*ids, request.interrupt,
                             [&](auto some) { return compare(type, some, count); }));
    if (std::ranges::max(total.counts) > 0) totals.push_back(std::move(total));
  }
  for (const EntityTypePtr& type : in_listing_order(*before_schema_)) {
    if (after_schema_->find(type->id) != nullptr && !replaces_type(type->id)) continue;
    if (!request.filter.keeps(*type) || !request.filter.keeps(ChangeOp::kDelete)) continue;
    const Table* table = find_declared_table(before_->newest_base(), type->id);
    totals.push_back({type, {0, 0, table != nullptr ? table->row_count() : 0}, true});
  }
  return totals;
}

Result<ChangePage> Diff::page(const PageRequest& request,
                              const std::optional<ChangePosition>& from) {
  return commits_.states_read().explain(read_page(request, from));
}

Result<ChangePage> Diff::read_page(const PageRequest& request,
                                   const std::optional<ChangePosition>& from) {
  ChangePage page;
  for (const EntityTypePtr& type : in_listing_order(*after_schema_)) {
    if (!request.filter.keeps(*type)) continue;
    if (from && std::tie(type->kind, type->id) < std::tie(from->kind, from->type)) continue;
    const auto add = [&](const Difference& found) -> Result<bool> {
      if (!request.filter.keeps(found.op())) return true;
      if (page.changes.size() >= request.max_changes || page.bytes >= request.max_bytes) {
        page.next = {type->kind, type->id, found.id};
        return false;
      }
      page.changes.push_back(OG_TRY(take_change(type, found)));
      page.bytes += page.changes.back().size_bytes();
      return true;
    };

    const ChangedIdCache::Ids ids = OG_TRY(changed_ids(type->id, request.cache));
    std::span<const std::string> rest = *ids;
    if (from && from->type == type->id)
      rest = {std::ranges::lower_bound(rest, from->id), rest.end()};
    // Batches grow, so that a short page reads little and a sparse filter still reads in bulk.
    for (size_t batch = std::min<size_t>(request.max_changes, 64) + 1; !rest.empty();
         batch = std::min(2 * batch, kRowsPerComparison)) {
      OG_TRY(request.interrupt.check());
      const auto some = rest.first(std::min(batch, rest.size()));
      rest = rest.subspan(some.size());
      if (!OG_TRY(compare(type, some, add))) return page;
    }
  }
  return page;
}

Result<std::optional<RowChange>> Diff::change_of(TypeId type, const std::string& id) {
  std::optional<RowChange> change;
  const EntityTypePtr declared = find_shared_type(*after_schema_, type);
  if (!declared) return change;
  const auto keep = [&](const Difference& found) -> Result<bool> {
    change = OG_TRY(take_change(declared, found));
    return true;
  };
  OG_TRY(commits_.states_read().explain(compare(declared, {&id, 1}, keep)));
  return change;
}

std::vector<MigrationStep> Diff::schema_steps() const {
  return compare_schemas(*continued_schema_, *after_schema_);
}

std::optional<SchemaChange> Diff::schema_change() const {
  if (before_schema_ == after_schema_) return std::nullopt;
  std::vector<MigrationStep> steps = schema_steps();
  if (steps.empty() && !reorders_properties()) return std::nullopt;
  return SchemaChange{std::move(steps), migration_source()};
}

bool Diff::reorders_properties() const {
  return std::ranges::any_of(after_schema_->types, [&](const EntityTypePtr& type) {
    const EntityType* old = before_schema_->find(type->id);
    return old != nullptr &&
           !std::ranges::equal(old->properties, type->properties, {}, &Property::id, &Property::id);
  });
}

std::string Diff::migration_source() const {
  Schema schema = *after_schema_;
  for (EntityTypePtr& shared : schema.types) {
    EntityType type = *shared;
    const EntityType* old = continued_schema_->find(type.id);
    mark_rename(type.annotations, old != nullptr ? &old->name : nullptr, type.name);
    for (Property& property : type.properties) {
      const auto place = old != nullptr ? old->index_of(property.id) : std::nullopt;
      mark_rename(property.annotations, place ? &old->properties[*place].name : nullptr,
                  property.name);
    }
    shared = std::make_shared<EntityType>(std::move(type));
  }
  return print_schema(schema);
}

}  // namespace omnigraph
