#include "lang/schema/type_builder.h"

#include <algorithm>
#include <set>
#include <string>
#include <utility>

#include "base/hash_map.h"
#include "base/strings.h"
#include "lang/schema/annotations.h"
#include "lang/schema/check_pattern.h"
#include "lang/schema/declaration_checks.h"
#include "lang/schema/defaults.h"

namespace omnigraph::syntax {
namespace {

Failure refuse_default(const Source& source, Span span, const Property& property,
                       const Error& cause) {
  return refuse_schema(source, span,
                       fmt::format("invalid @default of {}: {}", property.name, cause.message()));
}

Status add_annotation(const Source& source, const WrittenAnnotation& written, Property& property) {
  if (written.annotation.name != "default") {
    property.annotations.push_back(written.annotation);
    return {};
  }
  Result<Value> value = read_default(written.annotation, property);
  if (!value) return refuse_default(source, written.span, property, value.error());
  property.default_value = *std::move(value);
  return {};
}

class TypeBuilder {
 public:
  TypeBuilder(const Source& source, Environment& environment, const TypeDeclaration& declared,
              EntityType& type)
      : source_(source), environment_(environment), declared_(declared), type_(type) {}

  Status build(const std::vector<const TypeDeclaration*>& interfaces) {
    for (const PropertyDeclaration& property : declared_.properties) add_property(property);
    for (const TypeDeclaration* interface : interfaces) OG_TRY(implement(*interface));
    for (const auto& [name, written] : annotated_) OG_TRY(annotate(*name, *written));
    for (const ConstraintDeclaration& constraint : declared_.constraints) {
      OG_TRY(constrain(constraint));
    }
    for (const WrittenAnnotation& written : declared_.annotations) {
      if (written.annotation.name == "key_order") {
        OG_TRY(reorder_key(written));
      } else {
        type_.annotations.push_back(written.annotation);
      }
    }
    for (const auto& [column, span] : defaults_) {
      const Status allowed = check_default(type_, property_at(column));
      if (!allowed) return refuse_default(source_, span, property_at(column), allowed.error());
    }
    return {};
  }

 private:
  template <typename... Args>
  Failure refuse(Span span, fmt::format_string<Args...> message, Args&&... args) const {
    return refuse_schema(source_, span, fmt::format(message, std::forward<Args>(args)...));
  }

  Property& property_at(ColumnId column) {
    return type_.properties[std::to_underlying(column) - std::to_underlying(kFirstPropertyColumn)];
  }

  void add_property(const PropertyDeclaration& declared) {
    if (columns_.try_emplace(declared.name.text, type_.next_column).second) {
      type_.properties.push_back({.id = PropertyId{environment_.random()},
                                  .column = type_.next_column,
                                  .name = declared.name.text,
                                  .type = declared.type,
                                  .annotations = {}});
      type_.next_column = ColumnId{std::to_underlying(type_.next_column) + 1};
    }
    for (const WrittenAnnotation& written : declared.annotations) {
      annotated_.emplace_back(&declared, &written);
    }
  }

  Status implement(const TypeDeclaration& interface) {
    type_.interfaces.push_back(interface.name.text);
    for (const PropertyDeclaration& inherited : interface.properties) {
      if (type_.is_edge()) {
        OG_TRY(check_not_an_endpoint(source_, inherited.name.text, declared_.name.span));
      }
      add_property(inherited);
      const Property& property = property_at(columns_.at(inherited.name.text));
      if (property.type != inherited.type) {
        return refuse(declared_.name.span, "{}.{} is {}, but interface {} declares it as {}",
                      type_.name, property.name, property.type.text(), interface.name.text,
                      inherited.type.text());
      }
    }
    return {};
  }

  Status annotate(const PropertyDeclaration& declared, const WrittenAnnotation& written) {
    const Annotation& annotation = written.annotation;
    Property& property = property_at(columns_.at(declared.name.text));
    if (is_constraint_word(annotation.name)) {
      ConstraintDeclaration constraint;
      constraint.kind = {annotation.name, written.span};
      constraint.members = {{property.name, written.span}};
      OG_TRY(constrain(constraint));
      if (annotation.argument.is_null()) return {};
      if (!property.type.is(Scalar::kString)) {
        return refuse(written.span, "a full-text index needs a String property");
      }
    }
    if (annotation.name == "embed") OG_TRY(check_embed(property, written));
    // The type's own annotation comes first, and prevails over an interface's.
    const auto [first, is_new] =
        annotation_owners_.try_emplace(property.name + '@' + annotation.name, &declared);
    if (!is_new && first->second != &declared) return {};
    if (annotation.name == "default") defaults_.emplace_back(property.column, written.span);
    OG_TRY(add_annotation(source_, written, property));
    property.first_default = property.default_value;
    return {};
  }

  Status check_embed(const Property& vector, const WrittenAnnotation& written) {
    if (!vector.type.is_vector()) return refuse(written.span, "@embed goes on a Vector property");
    const Name text{written.annotation.argument.as_string(), written.span};
    if (!property_at(OG_TRY(resolve(text))).type.is(Scalar::kString)) {
      return refuse(written.span, "@embed needs a String property, which {}.{} is not", type_.name,
                    text.text);
    }
    return {};
  }

  Result<ColumnId> resolve(const Name& member) const {
    if (const auto found = columns_.find(member.text); found != columns_.end()) {
      return found->second;
    }
    if (type_.is_edge() && (member.text == "@src" || member.text == "src")) return kSourceColumn;
    if (type_.is_edge() && (member.text == "@dst" || member.text == "dst")) return kTargetColumn;
    std::vector<std::string> known;
    for (const Property& property : type_.properties) known.push_back(property.name);
    return refuse_schema(source_, member.span,
                         fmt::format("{} has no property {}", type_.name, in_quotes(member.text)),
                         suggestion(member.text, known));
  }

  Status constrain(const ConstraintDeclaration& constraint) {
    const auto& [kind, span] = constraint.kind;
    Members members;
    std::set<ColumnId> distinct;
    for (const Name& member : constraint.members) {
      const ColumnId column = OG_TRY(resolve(member));
      if (!distinct.insert(column).second) {
        return refuse(member.span, "@{} names '{}' twice", kind, member.text);
      }
      if (column >= kFirstPropertyColumn && property_at(column).type.scalar >= Scalar::kBlob) {
        return refuse(member.span, "@{} is not supported on {} property {}.{}", kind,
                      scalar_name(property_at(column).type.scalar), type_.name, member.text);
      }
      members.push_back(column);
    }
    if (kind == "key") return add_key(std::move(members), span);
    if (is_constraint_word(kind)) {
      if (kind == "unique") members.assign(distinct.begin(), distinct.end());
      if (!constraints_.emplace(kind, members).second) return {};
      (kind == "unique" ? type_.uniques : type_.indexes).push_back(std::move(members));
      return {};
    }
    if (members.front() < kFirstPropertyColumn) {
      return refuse(span, "@{} needs a property, not an endpoint", kind);
    }
    const Property& property = property_at(members.front());
    return kind == "range" ? add_range(property, constraint) : add_check(property, constraint);
  }

  Status add_key(Members members, Span span) {
    std::ranges::sort(members, [&](ColumnId left, ColumnId right) {
      if (std::min(left, right) < kFirstPropertyColumn) return left < right;
      return property_at(left).name < property_at(right).name;
    });
    if (type_.is_edge() && (members.size() < 2 || members[1] != kTargetColumn)) {
      return refuse(span, "an edge's key goes in its body and holds both @src and @dst");
    }
    for (const ColumnId column : members) {
      if (column < kFirstPropertyColumn) continue;
      const Property& property = property_at(column);
      if (property.type.nullable || property.type.shape != Shape::kScalar) {
        return refuse(span, "@key property {}.{} cannot be {}", type_.name, property.name,
                      property.type.nullable ? "nullable" : "a list or a Vector");
      }
    }
    if (!type_.key.empty() && type_.key != members) {
      return refuse_schema(source_, span, fmt::format("{} has more than one @key", type_.name),
                           "a key of several properties is written @key(a, b)");
    }
    type_.key = std::move(members);
    return {};
  }

  Status reorder_key(const WrittenAnnotation& written) {
    Members order;
    if (type_.is_edge()) order = {kSourceColumn, kTargetColumn};
    for (const std::string_view name : split(written.annotation.argument.as_string(), ',')) {
      order.push_back(OG_TRY(resolve({std::string(trim(name)), written.span})));
    }
    if (std::multiset(order.begin(), order.end()) !=
        std::multiset(type_.key.begin(), type_.key.end())) {
      return refuse(written.span, "@key_order must name each property of the key once");
    }
    type_.key = std::move(order);
    return {};
  }

  Status add_range(const Property& property, const ConstraintDeclaration& range) {
    const Span span = range.kind.span;
    if (property.type.is_vector() || !property.type.element().is_numeric()) {
      return refuse(span, "@range needs a numeric property, but {}.{} is {}", type_.name,
                    property.name, property.type.text());
    }
    if (range.minimum.is_null() && range.maximum.is_null()) {
      return refuse(span, "@range needs at least one bound");
    }
    if (!range.maximum.is_null() && compare_values(range.minimum, range.maximum) > 0) {
      return refuse(span, "the minimum of @range exceeds its maximum");
    }
    type_.ranges.push_back({property.column, range.minimum, range.maximum});
    return {};
  }

  Status add_check(const Property& property, const ConstraintDeclaration& check) {
    if (!property.type.is(Scalar::kString)) {
      return refuse(check.kind.span, "@check needs a String property, but {}.{} is {}", type_.name,
                    property.name, property.type.text());
    }
    if (const std::string error = CheckPattern(check.pattern).error(); !error.empty()) {
      return refuse(check.kind.span, "invalid @check pattern: {}", in_quotes(error));
    }
    type_.checks.push_back({property.column, check.pattern});
    return {};
  }

  const Source& source_;
  Environment& environment_;
  const TypeDeclaration& declared_;
  EntityType& type_;
  StringMap<ColumnId> columns_;
  std::vector<std::pair<const PropertyDeclaration*, const WrittenAnnotation*>> annotated_;
  StringMap<const PropertyDeclaration*> annotation_owners_;
  std::vector<std::pair<ColumnId, Span>> defaults_;
  std::set<std::pair<std::string, Members>> constraints_;
};

}  // namespace

Status build_type_body(const Source& source, Environment& environment,
                       const TypeDeclaration& declared,
                       const std::vector<const TypeDeclaration*>& interfaces, EntityType& type) {
  return TypeBuilder(source, environment, declared, type).build(interfaces);
}

Result<Interface> build_interface(const Source& source, const TypeDeclaration& declared) {
  Interface interface{.name = declared.name.text, .properties = {}};
  for (const PropertyDeclaration& written : declared.properties) {
    Property& property = interface.properties.emplace_back();
    property.name = written.name.text;
    property.type = written.type;
    for (const WrittenAnnotation& annotation : written.annotations) {
      OG_TRY(add_annotation(source, annotation, property));
    }
  }
  return interface;
}

}  // namespace omnigraph::syntax
