#include "admin/purge/purge_plan.h"

#include <algorithm>
#include <mutex>

#include "admin/purge/kept_history.h"
#include "base/strings.h"
#include "table/adjacency.h"
#include "text/json_parse.h"
#include "write/constraints.h"
#include "write/stream_state.h"
#include "write/write_marks.h"

namespace omnigraph {
namespace {

std::string place_of_head(const BranchState& head) {
  const std::string branch = in_quotes(public_name(head.branch));
  if (!is_hidden_name(head.branch)) return "on branch " + branch;
  return fmt::format("in commit '{}', a proposal for branch {}", head.commit.id.text(), branch);
}

// What the kept schemas call some types or properties.
template <typename Id>
class Namings {
 public:
  void add(Id id, const std::string& name, bool is_at_a_head) {
    names_[id].insert(name);
    if (is_at_a_head) present_names_[id].insert(name);
  }

  // Everything that has had the name, but what has been renamed only if nothing else has.
  std::set<Id> find(const std::string& name) const {
    std::set<Id> found;
    std::set<Id> renamed;
    for (const auto& [id, names] : names_) {
      if (!names.contains(name)) continue;
      const auto present = present_names_.find(id);
      (present == present_names_.end() || present->second.contains(name) ? found : renamed)
          .insert(id);
    }
    return found.empty() ? renamed : found;
  }

  // By the first of the names that is known.
  std::set<Id> find_any(const std::vector<std::string>& names) const {
    for (const std::string& name : names) {
      if (std::set<Id> found = find(name); !found.empty()) return found;
    }
    return {};
  }

  // `first`, and then the other names of what it names.
  std::vector<std::string> synonyms(const std::string& first) const {
    std::vector<std::string> all{first};
    for (const Id id : find(first)) {
      std::ranges::copy_if(names_.at(id), std::back_inserter(all), [&](const std::string& name) {
        return std::ranges::count(all, name) == 0;
      });
    }
    return all;
  }

  std::vector<std::string> all() const {
    std::vector<std::string> known;
    for (const auto& [id, names] : names_) known.insert(known.end(), names.begin(), names.end());
    return known;
  }

 private:
  std::map<Id, std::set<std::string>> names_;
  std::map<Id, std::set<std::string>> present_names_;
};

Status check_edge_count(const BranchState& head, const EntityType& edge,
                        std::span<const Ordinal> edges, std::span<const Ordinal> nodes) {
  const Table& table = head.snapshot.table(edge.id);
  std::map<Ordinal, uint64_t> lost;
  const Column sources = OG_TRY(table.gather(kSourceColumn, edges));
  for (const int64_t source : sources.words) {
    ++lost[static_cast<Ordinal>(source)];
  }
  AdjacencyReader adjacency(table, Direction::kForward, false);
  for (const auto& [source, count] : lost) {
    if (std::ranges::binary_search(nodes, source)) continue;
    const uint64_t left = OG_TRY(adjacency.of(source)).nodes.size() - count;
    if (allows_edge_count(edge, left)) continue;
    const std::string id = OG_TRY(head.snapshot.table(edge.source).id_of(source));
    return Failure(cardinality_violation(edge, id, left)
                       .within(fmt::format("after the purge, {}", place_of_head(head))));
  }
  return {};
}

Status check_edge_counts(const BranchState& head, const Erasure& erasure) {
  std::optional<OrdinalsByType> targets;
  for (const EntityTypePtr& edge : head.snapshot.schema().types) {
    if (!edge->is_edge() || edge->cardinality.minimum == 0) continue;
    if (!targets) targets = OG_TRY(find_targets(head.snapshot, erasure));
    OG_TRY(check_edge_count(head, *edge, (*targets)[edge->id], (*targets)[edge->source]));
  }
  return {};
}

class PurgePlanner {
 public:
  PurgePlanner(Graph& survey, KeptHistory history, std::vector<SchemaPtr> schemas)
      : survey_(survey), history_(std::move(history)), schemas_(std::move(schemas)) {
    erasure_.salt = {survey.environment().random(), survey.environment().random()};
  }

  Result<PurgePlan> plan(const PurgeRequest& request) {
    PurgeRecord record{.id = survey_.environment().new_ulid(), .actor = request.actor};
    const EntityType& named = *OG_TRY(find_type(request.type));
    record.kind = named.kind;
    record.type_names = type_namings(named.kind).synonyms(named.name);
    types_ = type_namings(named.kind).find(named.name);
    if (request.property) {
      const Namings<PropertyId> namings = property_namings();
      choose_properties(namings.find(*request.property));
      if (erasure_.properties.empty()) {
        return fail(Reason::kNotFound, "{} has no property {}{}", named.name,
                    in_quotes(*request.property), did_you_mean(*request.property, namings.all()));
      }
      record.property_names = namings.synonyms(*request.property);
      record.leaves_empty = erasure_.leaves_empty = OG_TRY(must_leave_empty());
      OG_TRY(check_vectors_may_be_null());
    }

    const std::set<std::string> ids(request.ids.begin(), request.ids.end());
    for (const std::string& id : ids) {
      record.rows.push_back(record.digest_of(id));
      for (const TypeId type : types_) erasure_.ids[type].insert(id);
    }
    // The order of the ids would tell something about them.
    std::ranges::sort(record.rows);
    const bool removes_rows = erasure_.removes_rows();
    for (const BranchStatePtr& head : history_.live_heads()) {
      if (removes_rows) OG_TRY(check_edge_counts(*head, erasure_));
    }
    PurgePlan made = OG_TRY(finish(std::move(record), ids));
    made.checks_edge_counts = removes_rows;
    return made;
  }

  Result<PurgePlan> plan(PurgeRecord record) {
    types_ = type_namings(record.kind).find_any(record.type_names);
    if (!record.property_names.empty()) {
      choose_properties(property_namings().find_any(record.property_names));
      erasure_.leaves_empty = record.leaves_empty;
      if (erasure_.properties.empty()) types_.clear();
    }
    std::ranges::sort(record.rows);
    std::set<std::string> ids;
    OG_TRY(history_.visit_ids(types_, [&](std::string_view id) {
      if (std::ranges::binary_search(record.rows, record.digest_of(id))) ids.emplace(id);
    }));
    for (const TypeId type : types_) erasure_.ids[type].insert(ids.begin(), ids.end());
    return finish(std::move(record), ids);
  }

 private:
  // Calls visit(type, head) for each type of each kept schema, and again with each live head's.
  template <typename Visit>
  void visit_types(const Visit& visit) const {
    for (const SchemaPtr& schema : schemas_) {
      for (const EntityTypePtr& type : schema->types)
        visit(*type, static_cast<const BranchState*>(nullptr));
    }
    for (const BranchStatePtr& head : history_.live_heads()) {
      for (const EntityTypePtr& type : head->snapshot.schema().types) visit(*type, head.get());
    }
  }

  Result<const EntityType*> find_type(const std::string& key) const {
    for (const BranchStatePtr& head : history_.live_heads()) {
      if (const EntityType* type = head->snapshot.schema().find_table(key)) return type;
    }
    for (const SchemaPtr& schema : schemas_) {
      if (const EntityType* type = schema->find_table(key)) return type;
    }
    std::vector<std::string> known;
    visit_types([&](const EntityType& type, const BranchState*) { known.push_back(type.name); });
    return fail(Reason::kNotFound, "type {} not found{}", in_quotes(key), did_you_mean(key, known));
  }

  Namings<TypeId> type_namings(EntityKind kind) const {
    Namings<TypeId> namings;
    visit_types([&](const EntityType& type, const BranchState* head) {
      if (type.kind == kind) namings.add(type.id, type.name, head != nullptr);
    });
    return namings;
  }

  Namings<PropertyId> property_namings() const {
    Namings<PropertyId> namings;
    visit_types([&](const EntityType& type, const BranchState* head) {
      if (!types_.contains(type.id)) return;
      for (const Property& property : type.properties) {
        namings.add(property.id, property.name, head != nullptr);
      }
    });
    return namings;
  }

  void choose_properties(std::set<PropertyId> properties) {
    erasure_.properties = std::move(properties);
    visit_types([&](const EntityType& type, const BranchState*) {
      for (size_t place = 0; place < type.properties.size() && types_.contains(type.id); ++place) {
        const std::optional<size_t> text = type.embedded_text_of(place);
        if (text && erasure_.properties.contains(type.properties[*text].id)) {
          erasure_.vectors.insert(type.properties[place].id);
        }
      }
    });
  }

  // One value has to stand in for all of history, since states share their segments.
  Result<bool> must_leave_empty() const {
    bool was_ever_required = false;
    bool may_be_empty = true;
    std::optional<std::string> required;
    std::optional<std::string> key;
    visit_types([&](const EntityType& type, const BranchState* head) {
      for (size_t place = 0; place < type.properties.size() && types_.contains(type.id); ++place) {
        const Property& property = type.properties[place];
        if (!erasure_.properties.contains(property.id)) continue;
        const std::string name = fmt::format("{}.{}", type.name, property.name);
        const auto has_it = [&](const Members& members) {
          return std::ranges::count(members, property.column) > 0;
        };
        if (has_it(type.key)) key = name;
        was_ever_required |= property.is_required();
        if (head == nullptr) continue;
        if (property.is_required()) required = fmt::format("{} {}", name, place_of_head(*head));
        const Value empty = empty_value(property.type);
        may_be_empty = may_be_empty && !empty.is_null() &&
                       std::ranges::none_of(type.uniques, has_it) &&
                       RowChecker(type).check(place, empty).has_value();
      }
    });
    if (key)
      return fail(Reason::kInvalidInput, "{} is part of the row's id; purge the whole row", *key);
    if (!required || may_be_empty) return was_ever_required && may_be_empty;
    return fail(Reason::kConstraintViolation,
                "{} can be neither null nor empty; make it nullable first, or purge the whole row",
                *required);
  }

  // A vector that has lost its @embed may have become required.
  Status check_vectors_may_be_null() const {
    for (const BranchStatePtr& head : history_.live_heads()) {
      for (const EntityTypePtr& type : head->snapshot.schema().types) {
        for (const Property& property : type->properties) {
          if (!property.is_required() || !erasure_.vectors.contains(property.id)) continue;
          return fail(Reason::kConstraintViolation,
                      "{}.{} {} was made from that text and cannot be null; make it "
                      "nullable first, or purge the whole row",
                      type->name, property.name, place_of_head(*head));
        }
      }
    }
    return {};
  }

  // A keyed edge that was streamed and deleted leaves its id behind, which spells those of its
  // ends.
  Status add_ids_of_deleted_edges(const std::set<std::string>& nodes,
                                  std::map<TypeId, StringSet>& ids) const {
    std::map<TypeId, EntityType> edges;
    visit_types([&](const EntityType& type, const BranchState*) {
      const bool joins_targets = types_.contains(type.source) || types_.contains(type.target);
      if (type.is_edge() && joins_targets && !type.key.empty()) edges.try_emplace(type.id, type);
    });
    if (edges.empty()) return {};
    return history_.visit_ids({kDeletedStreamTable}, [&](std::string_view key) {
      const auto [type, id] = parse_deleted_stream_key(key);
      const auto found = edges.find(type);
      if (found == edges.end()) return;
      const EntityType& edge = found->second;
      const Json members =
          edge.key.size() == 1 ? Json::array({id}) : parse_json(id).value_or(Json());
      for (size_t place = 0; place < std::min(edge.key.size(), items_of(members).size()); ++place) {
        const bool is_end = (edge.key[place] == kSourceColumn && types_.contains(edge.source)) ||
                            (edge.key[place] == kTargetColumn && types_.contains(edge.target));
        if (is_end && nodes.contains(plain(items_of(members)[place]))) ids[type].emplace(id);
      }
    });
  }

  // Those of the `found` edges that also have a kept version between nodes that stay.
  Result<std::map<TypeId, StringSet>> edges_that_stay(
      const std::map<TypeId, StringSet>& found) const {
    std::map<TypeId, StringSet> movable;
    visit_types([&](const EntityType& type, const BranchState*) {
      // A key holds both ends.
      if (type.key.empty() && !types_.contains(type.id) && found.contains(type.id)) {
        movable.try_emplace(type.id, found.at(type.id));
      }
    });
    std::map<TypeId, StringSet> staying;
    if (movable.empty()) return staying;
    std::mutex mutex;
    const auto add = [&](const Snapshot& snapshot, TypeId type,
                         std::span<const Ordinal> edges) -> Status {
      const Table& table = snapshot.table(type);
      const auto ids_at = [&](ColumnId end, TypeId nodes) -> Result<Column> {
        const Column ends = OG_TRY(table.gather(end, edges));
        const std::vector<Ordinal> ordinals(ends.words.begin(), ends.words.end());
        return snapshot.table(nodes).gather(kIdColumn, ordinals);
      };
      const EntityType& edge = table.type();
      const Column ids = OG_TRY(table.gather(kIdColumn, edges));
      const Column sources = OG_TRY(ids_at(kSourceColumn, edge.source));
      const Column targets = OG_TRY(ids_at(kTargetColumn, edge.target));
      const std::lock_guard lock(mutex);
      for (size_t row = 0; row < edges.size(); ++row) {
        if (!erasure_.names(edge.source, sources.bytes[row]) &&
            !erasure_.names(edge.target, targets.bytes[row])) {
          staying[type].emplace(ids.bytes[row]);
        }
      }
      return {};
    };
    OG_TRY(history_.visit_rows(movable, add));
    return staying;
  }

  // Finds the rows, and adds what they leave in internal tables once they are deleted.
  Result<PurgePlan> finish(PurgeRecord record, const std::set<std::string>& ids) {
    Survey survey(survey_, erasure_);
    OG_TRY(history_.add_to(survey));

    PurgeReport report{.record = std::move(record),
                       .branches = {survey.found_on.begin(), survey.found_on.end()}};
    for (const std::string& id : ids) {
      const auto has_it = [&](TypeId type) { return survey.found_ids[type].contains(id); };
      if (std::ranges::none_of(types_, has_it)) report.absent_ids.push_back(id);
    }
    report.rows = ids.size() - report.absent_ids.size();
    std::map<TypeId, StringSet> deleted = erasure_.ids;
    for (const auto& [type, found] : survey.found_ids) {
      if (types_.contains(type)) continue;
      report.edges += found.size();
      deleted[type] = found;
    }
    if (erasure_.removes_rows()) OG_TRY(add_ids_of_deleted_edges(ids, deleted));
    // A merge still needs to know who took an edge that had been pointed elsewhere.
    std::map<TypeId, StringSet> staying = OG_TRY(edges_that_stay(survey.found_ids));
    for (const auto& [type, of_type] : deleted) {
      for (const std::string& id : of_type) {
        erasure_.ids[kDeletedStreamTable].insert(deleted_stream_key(type, id));
        if (staying[type].contains(id)) continue;
        erasure_.ids[kDetachedMarksTable].insert(
            {detached_marks_key(type, id), cascade_marks_key(type, id)});
      }
    }
    return PurgePlan{std::move(erasure_), std::move(report), history_.live_heads()};
  }

  Graph& survey_;
  KeptHistory history_;
  std::vector<SchemaPtr> schemas_;
  std::set<TypeId> types_;
  Erasure erasure_;
};

Result<PurgePlanner> open_planner(Graph& survey, const RetentionRecord& retention,
                                  const Interrupt& interrupt) {
  KeptHistory history = OG_TRY(KeptHistory::open(survey, retention, interrupt));
  std::vector<SchemaPtr> schemas = OG_TRY(history.schemas());
  return PurgePlanner(survey, std::move(history), std::move(schemas));
}

}  // namespace

Status check_plan_still_fits(const PurgePlan& plan, const BranchState& head) {
  const auto is_this_head = [&](const BranchStatePtr& planned) {
    return planned->commit.id == head.commit.id;
  };
  if (std::ranges::any_of(plan.heads, is_this_head)) return {};
  if (plan.checks_edge_counts) return check_edge_counts(head, plan.erasure);
  if (plan.erasure.removes_rows()) return {};
  // What a property is left as, and which vectors go with it, follow from its type's definitions.
  for (const EntityTypePtr& type : head.snapshot.schema().types) {
    const auto has_it = [&](const BranchStatePtr& planned) {
      const EntityType* known = planned->snapshot.schema().find(type->id);
      return known != nullptr && *known == *type;
    };
    if (plan.erasure.ids.contains(type->id) && std::ranges::none_of(plan.heads, has_it)) {
      return fail(Reason::kOverloaded, "{} has been changed meanwhile", type->name);
    }
  }
  return {};
}

Result<PurgePlan> plan_purge(Graph& survey, const RetentionRecord& retention,
                             const PurgeRequest& request) {
  if (request.ids.empty()) return fail(Reason::kInvalidInput, "a purge needs the id of a row");
  if (request.ids.size() > kMostPurgedIds) {
    return over_limit("purged_ids", kMostPurgedIds, request.ids.size());
  }
  return OG_TRY(open_planner(survey, retention, request.interrupt)).plan(request);
}

Result<PurgePlan> plan_repeated_purge(Graph& survey, const RetentionRecord& retention,
                                      const PurgeRecord& record, const Interrupt& interrupt) {
  return OG_TRY(open_planner(survey, retention, interrupt)).plan(record);
}

}  // namespace omnigraph
