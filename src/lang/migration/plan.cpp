#include <algorithm>
#include <memory>
#include <utility>

#include "base/hash.h"
#include "base/strings.h"
#include "lang/migration/conversion.h"
#include "lang/migration/former_texts.h"
#include "lang/migration/migration.h"
#include "lang/migration/rules.h"
#include "lang/migration/steps.h"
#include "lang/schema/declarations.h"

namespace omnigraph {
namespace migration {
namespace {

// A type or a property, as far as matching it with its earlier self needs.
struct Named {
  std::string name;
  std::string earlier_name;  // from @rename_from; may be empty
  std::string entity;
};

std::string renamed_from(const std::vector<Annotation>& annotations) {
  const auto found = std::ranges::find(annotations, "rename_from", &Annotation::name);
  return found == annotations.end() ? "" : found->argument.as_string();
}

std::string matching_name(bool is_edge, const std::string& type_name) {
  if (type_name.empty()) return type_name;
  return is_edge ? "edge:" + ascii_lower(type_name) : "node:" + type_name;
}

std::vector<Named> names_of(const Schema& schema) {
  std::vector<Named> names;
  for (const EntityTypePtr& type : schema.types) {
    const auto key = [&](const std::string& name) { return matching_name(type->is_edge(), name); };
    names.push_back({key(type->name), key(renamed_from(type->annotations)), type->table_key()});
  }
  return names;
}

std::vector<Named> names_of(const EntityType& type) {
  std::vector<Named> names;
  for (const Property& property : type.properties) {
    names.push_back({property.name, renamed_from(property.annotations),
                     type.table_key() + '.' + property.name});
  }
  return names;
}

// What another graph's steps say, by Named::entity.
struct Lineage {
  // Of what was renamed, and "" for what was added. Unlike hints, this can say that a name was
  // dropped and added again.
  StringMap<std::string> earlier_names;
  StringMap<std::string> conversions;  // each a Conversion::expression
};

Lineage lineage_of(std::span<const MigrationStep> steps) {
  using enum MigrationStep::Kind;
  Lineage lineage;
  for (const MigrationStep& step : steps) {
    const std::string type = step.type_kind + ':' + step.type_name;
    const std::string property = type + '.' + step.property_name;
    if (step.kind == kAddType || step.kind == kRenameType) {
      lineage.earlier_names[type] = matching_name(step.type_kind == "edge", step.earlier_name);
    } else if (step.kind == kAddProperty || step.kind == kRenameProperty) {
      lineage.earlier_names[property] = step.earlier_name;
    } else if (step.kind == kChangePropertyType && step.conversion) {
      lineage.conversions[property] = *step.conversion;
    }
  }
  return lineage;
}

// A program of format 1 would merge such a change wrongly, mostly as a drop and an addition.
bool is_change_of_format_2(const EntityType& before, const EntityType& after) {
  const PropertyIndex old_properties(before);
  return before.cardinality != after.cardinality ||
         std::ranges::any_of(after.properties, [&](const Property& property) {
           const Property* old = old_properties.find(property.id);
           return old != nullptr && (old->type.scalar != property.type.scalar ||
                                     old->type.is_enum() != property.type.is_enum());
         });
}

// Whether a @convert_from has been applied, or has stood in the schema since before its rows.
bool is_spent(const Annotation& hint, const Property& accepted) {
  return std::ranges::count(accepted.annotations, hint) > 0 ||
         std::ranges::any_of(accepted.conversions, [&](const Conversion& made) {
           return Value(made.from.text()) == hint.options[0].second &&
                  Value(made.expression) == hint.argument;
         });
}

// Whether the stored vectors of `before` were made from another text, or by another model.
bool has_outdated_vectors(const EntityType& old_type, const Property& before,
                          const EntityType& type, size_t place) {
  const Property& after = type.properties[place];
  const std::optional<size_t> text = type.embedded_text_of(place);
  if (!text || before.annotation("embed") == nullptr) return false;
  if (embedding_of(old_type, before) != embedding_of(type, after)) return true;
  const Property& old_text = old_type.properties[*old_type.index_of(type.properties[*text].id)];
  return before.type.dimensions != after.type.dimensions ||
         old_text.conversions != type.properties[*text].conversions;
}

// Gives a freshly parsed schema the ids and columns of the accepted one.
class Adopter {
 public:
  // With a lineage, hints are ignored.
  Adopter(const Schema& accepted, MigrationPlan& plan, const Lineage* lineage = nullptr)
      : accepted_(accepted), plan_(plan), lineage_(lineage) {
    const std::vector<uint64_t> ids = retired_between(accepted, Schema());
    taken_.insert(ids.begin(), ids.end());
  }

  Schema adopt(const Schema& desired) {
    const std::vector<Named> names = names_of(desired);
    const std::vector<std::optional<size_t>> earlier = match(names_of(accepted_), names);
    HashMap<TypeId, TypeId> ids = {{TypeId{}, TypeId{}}};
    for (size_t place = 0; place < names.size(); ++place) {
      ids[desired.types[place]->id] = earlier[place] ? accepted_.types[*earlier[place]]->id
                                                     : TypeId{new_id(names[place].name, 0)};
    }

    Schema result{.interfaces = desired.interfaces};
    for (size_t place = 0; place < names.size(); ++place) {
      auto type = std::make_shared<EntityType>(*desired.types[place]);
      type->id = ids.at(type->id);
      type->source = ids.at(type->source);
      type->target = ids.at(type->target);
      const EntityType* old = earlier[place] ? accepted_.types[*earlier[place]].get() : nullptr;
      adopt_properties(old, *type);
      if (old != nullptr) note_former_texts(*type, *old);
      if (old != nullptr && is_change_of_format_2(*old, *type)) result.format = 2;
      result.types.push_back(std::move(type));
    }
    result.retired_ids = retired_between(accepted_, result);
    result.format = std::max({result.format, accepted_.format, format_of_declarations(result)});
    return result;
  }

 private:
  uint64_t new_id(std::string_view name, uint64_t seed) {
    while (true) {
      seed = hash64(name, seed) | std::to_underlying(kFirstDeclaredType);
      if (taken_.insert(seed).second) return seed;
    }
  }

  // For each desired name, the place of the accepted one that it continues.
  std::vector<std::optional<size_t>> match(const std::vector<Named>& accepted,
                                           const std::vector<Named>& desired) {
    StringMap<size_t> places;
    for (const Named& named : accepted) places.emplace(named.name, places.size());
    if (lineage_ != nullptr) return match_by_lineage(std::move(places), desired);
    std::vector<std::optional<size_t>> earlier(desired.size());
    HashSet<size_t> claimed;

    for (size_t place = 0; place < desired.size(); ++place) {
      const auto& [name, earlier_name, entity] = desired[place];
      if (earlier_name.empty()) continue;
      // A hint may stay in the file after it has been applied.
      const auto same = places.find(name);
      const auto source = places.find(earlier_name);
      if (same != places.end() &&
          (source == places.end() || accepted[same->second].earlier_name == earlier_name)) {
        continue;
      }
      if (source != places.end() && claimed.insert(source->second).second) {
        earlier[place] = source->second;
        continue;
      }
      const std::string_view problem =
          source == places.end() ? "does not exist" : "is being renamed to something else";
      plan_.steps.push_back(unsupported_step(
          entity, fmt::format("the @rename_from of {} names what {}", entity, problem)));
    }
    for (size_t place = 0; place < desired.size(); ++place) {
      const auto same = places.find(desired[place].name);
      if (!earlier[place] && same != places.end() && claimed.insert(same->second).second) {
        earlier[place] = same->second;
      }
    }
    return earlier;
  }

  std::vector<std::optional<size_t>> match_by_lineage(StringMap<size_t> unclaimed,
                                                      const std::vector<Named>& desired) {
    std::vector<std::optional<size_t>> earlier(desired.size());
    for (size_t place = 0; place < desired.size(); ++place) {
      const std::string& entity = desired[place].entity;
      const auto stated = lineage_->earlier_names.find(entity);
      const std::string& name =
          stated == lineage_->earlier_names.end() ? desired[place].name : stated->second;
      if (name.empty()) continue;
      if (const auto source = unclaimed.find(name); source != unclaimed.end()) {
        earlier[place] = source->second;
        unclaimed.erase(source);
      } else {
        plan_.steps.push_back(unsupported_step(entity, "it lacks " + entity));
      }
    }
    return earlier;
  }

  void adopt_properties(const EntityType* old, EntityType& type) {
    std::vector<Rule> rules = rules_of(type);
    std::vector<std::optional<size_t>> earlier(type.properties.size());
    if (old != nullptr) earlier = match(names_of(*old), names_of(type));
    type.next_column = old != nullptr ? old->next_column : kFirstPropertyColumn;

    HashMap<PropertyId, PropertyId> ids = {{kSourceMember, kSourceMember},
                                           {kTargetMember, kTargetMember}};
    for (size_t place = 0; place < type.properties.size(); ++place) {
      Property& property = type.properties[place];
      PropertyId& id = ids[property.id];
      const Property* before = earlier[place] ? &old->properties[*earlier[place]] : nullptr;
      if (before != nullptr) {
        adopt_values(*before, type, property);
      } else {
        property.id = PropertyId{new_id(property.name, std::to_underlying(type.id))};
      }
      if (before != nullptr && keeps_cells(before->type, property.type)) {
        property.column = before->column;
      } else {
        property.column = type.next_column;
        type.next_column = ColumnId{std::to_underlying(type.next_column) + 1};
      }
      id = property.id;
    }
    for (Rule& rule : rules) {
      for (PropertyId& member : rule.members) member = ids.at(member);
    }
    set_rules(type, rules);
    if (old != nullptr && std::ranges::is_permutation(type.key, old->key)) type.key = old->key;

    for (size_t place = 0; lineage_ == nullptr && place < type.properties.size(); ++place) {
      if (!earlier[place]) continue;
      const Property& before = old->properties[*earlier[place]];
      Property& vector = type.properties[place];
      if (vector.conversions == before.conversions &&
          has_outdated_vectors(*old, before, type, place)) {
        vector.conversions.push_back({before.type, vector.type, std::string(kClearingExpression)});
      }
    }
  }

  // Makes `property` the next state of `before`, by a conversion if one is asked for.
  void adopt_values(const Property& before, const EntityType& type, Property& property) {
    property.id = before.id;
    property.first_default = before.first_default;
    property.conversions = before.conversions;
    const std::string entity = type.table_key() + '.' + property.name;
    if (lineage_ != nullptr) {
      const auto stated = lineage_->conversions.find(entity);
      if (stated == lineage_->conversions.end()) return;
      property.conversions.push_back({before.type, property.type, stated->second});
      return;
    }

    // A hint may stay in the file after it has been applied.
    const Annotation* hint = property.annotation("convert_from");
    if (hint == nullptr || before.type == property.type) return;
    const std::string& from = hint->options[0].second.as_string();
    if (from != before.type.text() && is_spent(*hint, before)) return;
    property.conversions.push_back({before.type, property.type, hint->argument.as_string()});
    const Result<CompiledConversion> compiled =
        from == before.type.text()
            ? compile_conversion(property.conversions.back())
            : fail(Reason::kInvalidSchema, "it names {}, but the property is {}", from,
                   before.type.text());
    if (compiled) return;
    plan_.steps.push_back(
        unsupported_step(entity,
                         fmt::format("invalid @convert_from of {}.{}: {}", type.name, property.name,
                                     compiled.error().message()),
                         "OG-MF-106"));
  }

  const Schema& accepted_;
  MigrationPlan& plan_;
  const Lineage* lineage_;
  HashSet<uint64_t> taken_;
};

// The user's text, with @key_order wherever it would otherwise give a key another order.
std::string source_with_key_orders(const Schema& desired, const Schema& result) {
  const auto source = syntax::Source::open(desired.source, {}, syntax::Language::kSchema);
  OG_ASSERT(source.has_value());
  const auto declarations = parse_declarations(*source, syntax::MisspeltAnnotations::kKeep);
  OG_ASSERT(declarations.has_value());

  std::string text;
  size_t copied = 0;
  size_t place = 0;
  for (const syntax::TypeDeclaration& declared : *declarations) {
    if (declared.kind == syntax::TypeDeclaration::Kind::kInterface) continue;
    const std::string order = key_order_text(*result.types[place]);
    if (order == key_order_text(*desired.types[place++])) continue;
    syntax::Span replaced{declared.annotations_end, declared.annotations_end};
    for (const auto& [annotation, span] : declared.annotations) {
      if (annotation.name == "key_order") replaced = span;
    }
    text += source->text().substr(copied, replaced.begin - copied);
    text += replaced.begin == replaced.end ? order : trim(order);
    copied = replaced.end;
  }
  return text += source->text().substr(copied);
}

}  // namespace
}  // namespace migration

Status MigrationPlan::require_supported() const {
  std::string reasons;
  std::string_view code;
  for (const MigrationStep& step : steps) {
    if (step.effect != MigrationStep::Effect::kUnsupported) continue;
    if (code.empty()) code = step.code;
    reasons += step.code.empty() ? "\n  " : fmt::format("\n  [{}] ", step.code);
    reasons += step.text;
  }
  if (reasons.empty()) return {};
  const Json diagnostic =
      Json::object({{"code", code.empty() ? "S003" : code}, {"stage", "migration"}});
  return Failure(make_error(Reason::kInvalidSchema, "this migration is not supported:{}", reasons)
                     .with("diagnostic", diagnostic)
                     .with("steps", steps_json(steps)));
}

MigrationPlan plan_migration(const Schema& accepted, const Schema& desired) {
  MigrationPlan plan;
  Schema result = migration::Adopter(accepted, plan).adopt(desired);
  migration::add_steps(accepted, result, plan);
  if (plan.require_supported()) {
    result.source = migration::source_with_key_orders(desired, result);
    plan.result = std::make_shared<const Schema>(std::move(result));
  }
  return plan;
}

Result<SchemaPtr> replay_migration(const Schema& accepted, const Schema& desired,
                                   std::span<const MigrationStep> steps) {
  const auto diverged = [](std::string_view how) {
    return fail(Reason::kInvalidSchema,
                "this branch's schema is not the one that the commit followed: {}", how);
  };
  const migration::Lineage lineage = migration::lineage_of(steps);
  MigrationPlan unmatched;
  auto result =
      std::make_shared<Schema>(migration::Adopter(accepted, unmatched, &lineage).adopt(desired));
  if (!unmatched.steps.empty()) return diverged(unmatched.steps[0].text);
  if (without_namesakes(result, accepted) != result) {
    return diverged("a key, endpoints or a property's type differs");
  }
  StringSet stated;
  for (const MigrationStep& step : steps) stated.insert(step.text);
  for (const MigrationStep& step : compare_schemas(accepted, *result)) {
    if (step.effect != MigrationStep::Effect::kLosesData || stated.contains(step.text)) continue;
    return diverged("following it would " + step.text);
  }
  result->source = migration::source_with_key_orders(desired, *result);
  return result;
}

}  // namespace omnigraph
