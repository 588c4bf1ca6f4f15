#include "lang/migration/steps.h"

#include <algorithm>
#include <iterator>
#include <optional>
#include <set>
#include <utility>

#include <fmt/format.h>

#include "lang/migration/conversion.h"
#include "lang/migration/rules.h"

namespace omnigraph {
namespace migration {
namespace {

using Effect = MigrationStep::Effect;
using Kind = MigrationStep::Kind;

std::string_view kind_word(const EntityType& type) { return type.is_edge() ? "edge" : "node"; }

// Without those that other steps account for.
std::vector<Annotation> metadata_of(std::vector<Annotation> annotations) {
  std::erase_if(annotations, [](const Annotation& annotation) {
    return annotation.name == "rename_from" || annotation.name == "embed" ||
           annotation.name == "index" || is_unprinted(annotation);
  });
  std::ranges::stable_sort(annotations, {}, &Annotation::name);
  return annotations;
}

// Hints do not count, since they may come and go with no effect.
bool are_same_interfaces(const Interface& left, const Interface& right) {
  const auto without_unprinted = [](Property property) {
    std::erase_if(property.annotations, is_unprinted);
    return property;
  };
  return std::ranges::equal(left.properties, right.properties, {}, without_unprinted,
                            without_unprinted);
}

// Whether each value still spells the id that it did, as a member of a key.
bool keeps_ids(const Property& before, const Property& after) {
  return before.conversions == after.conversions &&
         (before.type.scalar == after.type.scalar ||
          (before.type.is_integer() && after.type.is_integer()));
}

std::string cardinality_text(const Cardinality& bounds) {
  return fmt::format("{}..{}", bounds.minimum,
                     bounds.maximum ? std::to_string(*bounds.maximum) : "");
}

constexpr std::string_view kStepsForNewType =
    "To keep the history, add a type that is as you want it, copy the rows with one mutation, then "
    "drop the old type and give the new one its name with @rename_from";

class StepWriter {
 public:
  // Unless `judges`, a change that no migration makes is reported like any other.
  StepWriter(MigrationPlan& plan, bool judges) : plan_(plan), judges_(judges) {}

  void compare(const Schema& before, const Schema& after) {
    compare_interfaces(before, after);
    HashMap<TypeId, const EntityType*> earlier;
    for (const EntityTypePtr& type : before.types) earlier.emplace(type->id, type.get());
    HashSet<TypeId> kept;
    for (const EntityTypePtr& type : after.types) {
      kept.insert(type->id);
      if (const auto found = earlier.find(type->id); found == earlier.end()) {
        add_type(*type, earlier.contains(type->source));
      } else if (found->second != type.get()) {
        compare_types(*found->second, *type);
      }
    }
    for (const EntityTypePtr& type : before.types) {
      if (kept.contains(type->id)) continue;
      add(Kind::kDropType, *type, fmt::format("drop {} type {}", kind_word(*type), type->name));
      mark_loss(type->is_edge() ? "OG-DS-103" : "OG-DS-102");
    }
  }

 private:
  MigrationStep& add(Kind kind, std::string_view type_kind, const std::string& type_name,
                     std::string text) {
    return plan_.steps.emplace_back(MigrationStep{.kind = kind,
                                                  .text = std::move(text),
                                                  .type_kind = std::string(type_kind),
                                                  .type_name = type_name});
  }
  MigrationStep& add(Kind kind, const EntityType& type, std::string text) {
    return add(kind, kind_word(type), type.name, std::move(text));
  }
  MigrationStep& add(Kind kind, const EntityType& type, const Property& property,
                     std::string text) {
    MigrationStep& step = add(kind, type, std::move(text));
    step.property_name = property.name;
    step.property_type = property.type;
    return step;
  }
  void add_rule(Kind kind, const EntityType& type, const Rule& rule,
                const PropertyIndex& properties) {
    const std::string text = rule_text(rule, properties);
    MigrationStep& step =
        add(kind, type,
            kind == Kind::kAddConstraint ? fmt::format("add {} to {}", text, type.name)
                                         : fmt::format("remove {} from {}", text, type.name));
    step.rule = rule;
    step.names = member_names(rule, properties);
  }
  void tag(std::string_view code) { plan_.steps.back().code = code; }
  void mark_loss(std::string_view code) {
    tag(code);
    plan_.steps.back().effect = Effect::kLosesData;
  }
  // Of the step just added.
  void forbid(const EntityType& type, std::string_view property, std::string_view why,
              std::string_view code = {}) {
    if (!judges_) return;
    MigrationStep& step = plan_.steps.back();
    step = unsupported_step(
        fmt::format("{}{}{}", type.table_key(), property.empty() ? "" : ".", property),
        fmt::format("cannot {}: {}", step.text, why), code);
  }
  void forbid_new_ids(const EntityType& type, std::string_view property = {},
                      std::string_view code = {}) {
    forbid(type, property, fmt::format("the key makes each row's id. {}", kStepsForNewType), code);
  }

  // What an interface's properties mean for rows shows in the nodes that implement it.
  void compare_interfaces(const Schema& before, const Schema& after) {
    StringMap<const Interface*> earlier;
    for (const Interface& interface : before.interfaces)
      earlier.emplace(interface.name, &interface);
    for (const Interface& interface : after.interfaces) {
      const auto found = earlier.find(interface.name);
      if (found == earlier.end()) {
        add(Kind::kAddType, "interface", interface.name, "add interface " + interface.name);
        continue;
      }
      if (!are_same_interfaces(*found->second, interface)) {
        add(Kind::kUpdateTypeMetadata, "interface", interface.name,
            "update interface " + interface.name);
      }
      earlier.erase(found);
    }
    for (const Interface& interface : before.interfaces) {
      if (!earlier.contains(interface.name)) continue;
      add(Kind::kDropType, "interface", interface.name, "drop interface " + interface.name);
    }
  }

  void add_type(const EntityType& type, bool has_old_source) {
    add(Kind::kAddType, type, fmt::format("add {} type {}", kind_word(type), type.name));
    if (has_old_source && type.cardinality.minimum > 0) tag("OG-MF-107");
  }

  void compare_types(const EntityType& before, const EntityType& after) {
    if (before.name != after.name) {
      add(Kind::kRenameType, after,
          fmt::format("rename {} type {} to {}", kind_word(after), before.name, after.name))
          .earlier_name = before.name;
    }
    const auto change_part = [&](std::string_view part, std::string_view how) {
      add(Kind::kChangeType, after, fmt::format("change the {} of {}{}", part, after.name, how))
          .part = part;
    };
    if (before.source != after.source || before.target != after.target) {
      change_part("endpoints", "");
      forbid(after, {}, fmt::format("its edges lead to other nodes. {}", kStepsForNewType));
    }
    if (before.cardinality != after.cardinality) {
      change_part("cardinality", " to " + cardinality_text(after.cardinality));
    }
    if (std::set(before.interfaces.begin(), before.interfaces.end()) !=
        std::set(after.interfaces.begin(), after.interfaces.end())) {
      change_part("implemented interfaces", "");
    }

    const PropertyIndex old_properties(before);
    const PropertyIndex new_properties(after);
    for (const Property& property : after.properties) {
      if (const Property* old = old_properties.find(property.id)) {
        compare_properties(before, *old, after, property);
      } else {
        add_property(after, property);
      }
    }
    for (const Property& old : before.properties) {
      if (new_properties.find(old.id) != nullptr) continue;
      add(Kind::kDropProperty, after, old,
          fmt::format("drop property {}.{}", after.name, old.name));
      mark_loss("OG-DS-104");
    }
    compare_rules(before, old_properties, after, new_properties);
    if (metadata_of(before.annotations) != metadata_of(after.annotations)) {
      add(Kind::kUpdateTypeMetadata, after, "update the annotations of " + after.name).annotations =
          metadata_of(after.annotations);
    }
  }

  void add_property(const EntityType& type, const Property& property) {
    add(Kind::kAddProperty, type, property,
        fmt::format("add property {}.{}: {}", type.name, property.name, property.type.text()));
    if (!property.default_value.is_null()) {
      plan_.steps.back().text += fmt::format(" @default({})", default_text(property));
      plan_.steps.back().default_value = property.default_value;
    } else if (property.is_required()) {
      forbid(
          type, property.name,
          "stored rows have no value for it; give it a @default, or add it as nullable, fill it, "
          "then make it required",
          "OG-MF-103");
    }
  }

  void compare_properties(const EntityType& old_type, const Property& before,
                          const EntityType& type, const Property& after) {
    const std::string label = type.name + '.' + after.name;
    if (before.name != after.name) {
      add(Kind::kRenameProperty, type, after,
          fmt::format("rename property {}.{} to {}", type.name, before.name, after.name))
          .earlier_name = before.name;
    }
    if (before.type != after.type || before.conversions != after.conversions) {
      compare_property_types(type, before, after);
    }
    if (compare_values(before.default_value, after.default_value) != 0) {
      add(Kind::kChangeDefault, type, after,
          after.default_value.is_null()
              ? "remove the default of " + label
              : fmt::format("make {} the default of {}", default_text(after), label))
          .default_value = after.default_value;
    }
    if (embedding_of(old_type, before) != embedding_of(type, after) ||
        before.analyzer() != after.analyzer() ||
        metadata_of(before.annotations) != metadata_of(after.annotations)) {
      add(Kind::kUpdatePropertyMetadata, type, after, "update the annotations of " + label)
          .annotations = metadata_of(after.annotations);
    }
  }

  void change_property_type(const EntityType& type, const Property& before, const Property& after) {
    const std::string label = type.name + '.' + after.name;
    add(Kind::kChangePropertyType, type, after,
        fmt::format("change {} from {} to {}", label, before.type.text(), after.type.text()));
    if (std::ranges::count(type.key, after.column) > 0 && !keeps_ids(before, after)) {
      return forbid_new_ids(type, after.name, "OG-MF-106");
    }
    const std::optional<ConversionRoute> route = route_between(before, after);
    if (!route) return forbid(type, after.name, advice_on_conversion(before, after), "OG-MF-106");
    if (route->empty()) return;

    // A replica needs to know that the values were converted, even if it cannot be told how.
    MigrationStep& step = plan_.steps.back();
    const bool is_one_expression = route->undone.empty() && route->applied.size() == 1 &&
                                   !route->applied[0].expression.empty();
    step.conversion = is_one_expression ? route->applied[0].expression : "";
    if (route->clears_values()) {
      const std::string_view values = route->applied.empty() ? "newer values" : "values";
      step.text = before.type == after.type ? fmt::format("clear the {} of {}", values, label)
                                            : fmt::format("{}, clearing its {}", step.text, values);
      mark_loss("OG-DS-105");
    } else if (is_one_expression) {
      step.text += " by " + route->applied[0].expression;
    }
  }

  static std::string advice_on_conversion(const Property& before, const Property& after) {
    if (before.type.is(Scalar::kBlob) || after.type.is(Scalar::kBlob)) {
      return "no expression reads or makes a Blob. Add a property of the new type, load its "
             "values, then drop the old one and give the new one its name with @rename_from";
    }
    const bool may_cast = before.type.shape == Shape::kScalar && after.type.shape == Shape::kScalar;
    return fmt::format("say how to convert its values, with @convert_from({}, {})",
                       before.type.text(),
                       may_cast ? fmt::format("cast($old, {})", scalar_name(after.type.scalar))
                                : "an expression of $old");
  }

  void compare_property_types(const EntityType& type, const Property& before,
                              const Property& after) {
    const std::string label = type.name + '.' + after.name;
    const std::vector<std::string>& old_values = before.type.enum_values;
    const std::vector<std::string>& values = after.type.enum_values;
    // Gaining enum values and becoming required have steps of their own.
    Type reachable = before.type;
    reachable.nullable &= after.type.nullable;
    if (reachable.is_enum() && std::ranges::includes(values, old_values)) {
      reachable.enum_values = values;
    }
    if (reachable != after.type || before.conversions != after.conversions) {
      return change_property_type(type, before, after);
    }
    std::vector<std::string> added;
    std::ranges::set_difference(values, old_values, std::back_inserter(added));
    if (!added.empty()) {
      add(Kind::kExtendEnum, type, after,
          fmt::format("add {} to the enum {}", fmt::join(added, ", "), label))
          .names = added;
    }
    if (before.type.nullable == after.type.nullable) return;
    add(Kind::kRequireProperty, type, after, fmt::format("make {} required", label));
    if (after.is_required()) tag("OG-MF-104");
  }

  void compare_rules(const EntityType& before, const PropertyIndex& old_properties,
                     const EntityType& after, const PropertyIndex& new_properties) {
    const std::vector<Rule> old_rules = rules_of(before);
    const std::vector<Rule> rules = rules_of(after);
    const auto is_dropped = [&](PropertyId member) {
      return old_properties.find(member) != nullptr && new_properties.find(member) == nullptr;
    };
    const auto is_old = [&](PropertyId member) { return old_properties.find(member) != nullptr; };

    for (const Rule& rule : rules_missing_from(old_rules, rules)) {
      const bool is_key = rule.kind == Rule::Kind::kKey;
      if (!is_key && std::ranges::all_of(rule.members, is_dropped)) continue;
      add_rule(Kind::kDropConstraint, after, rule, old_properties);
      if (is_key) forbid_new_ids(after);
    }
    for (const Rule& rule : rules_missing_from(rules, old_rules)) {
      add_rule(Kind::kAddConstraint, after, rule, new_properties);
      if (rule.kind == Rule::Kind::kKey) forbid_new_ids(after);
      if (rule.kind == Rule::Kind::kUnique && std::ranges::all_of(rule.members, is_old)) {
        tag("OG-MF-108");
      }
    }
  }

  MigrationPlan& plan_;
  bool judges_;
};

}  // namespace

MigrationStep unsupported_step(std::string entity, std::string reason, std::string_view code) {
  return {.effect = Effect::kUnsupported,
          .code = std::string(code),
          .text = std::move(reason),
          .part = std::move(entity)};
}

void add_steps(const Schema& accepted, const Schema& desired, MigrationPlan& plan) {
  StepWriter(plan, true).compare(accepted, desired);
}

}  // namespace migration

std::vector<MigrationStep> compare_schemas(const Schema& before, const Schema& after) {
  MigrationPlan plan;
  if (&before != &after) migration::StepWriter(plan, false).compare(before, after);
  return std::move(plan.steps);
}

bool schemas_differ(const Schema& left, const Schema& right) {
  return !compare_schemas(left, right).empty();
}

}  // namespace omnigraph
