#include "lang/schema/declaration_checks.h"

#include <set>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/strings.h"

namespace omnigraph::syntax {
namespace {

bool is_text(const Value& value) { return value.kind() == Value::Kind::kString; }

Status check_annotation(const Source& source, const WrittenAnnotation& written, bool is_on_type) {
  const Annotation& annotation = written.annotation;
  const std::string& name = annotation.name;
  const auto refuse = [&](std::string_view problem) {
    return refuse_schema(source, written.span, fmt::format("@{} {}", name, problem));
  };
  if (is_on_type && is_constraint_word(name)) return refuse("goes in the body of a type");
  if (is_on_type && name == "embed") return refuse("goes on a Vector property");
  if (is_on_type && (name == "default" || name == "convert_from")) {
    return refuse("goes on a property");
  }
  if (!is_on_type && (name == "instruction" || name == "key_order")) {
    return refuse("goes on a type, not on a property");
  }
  const bool takes_text = name == "description" || name == "instruction" || name == "embed" ||
                          name == "rename_from" || name == "key_order";
  if (takes_text &&
      (!is_text(annotation.argument) || trim(annotation.argument.as_string()).empty())) {
    return refuse("needs a string that is not empty");
  }
  for (const auto& [option, value] : annotation.options) {
    const bool is_known = (name == "embed" && option == "model" && is_text(value)) ||
                          (name == "index" && option == "analyzer" && is_text(value));
    if (!is_known && (takes_text || name == "index")) {
      return refuse(fmt::format("has no string option {}", in_quotes(option)));
    }
    if (name == "index" && value != Value("english_v2") && value != Value("english_v1") &&
        value != Value("standard_v1") && value != Value("standard_folded_v1")) {
      return refuse(
          "knows the analyzers english_v2, english_v1, standard_v1 and standard_folded_v1");
    }
  }
  return {};
}

Status check_annotations(const Source& source, const std::vector<WrittenAnnotation>& annotations,
                         bool is_on_type) {
  std::set<std::string_view> seen;
  for (const WrittenAnnotation& written : annotations) {
    OG_TRY(check_annotation(source, written, is_on_type));
    const std::string& name = written.annotation.name;
    const bool is_single = is_constraint_word(name) || name == "description" || name == "embed" ||
                           name == "instruction" || name == "rename_from" || name == "key_order" ||
                           name == "default" || name == "convert_from";
    const bool is_fulltext = name == "index" && !written.annotation.argument.is_null();
    if (is_single && !seen.insert(is_fulltext ? "fulltext" : std::string_view(name)).second) {
      return refuse_schema(source, written.span, fmt::format("@{} is written twice", name));
    }
  }
  return {};
}

// Left in the file, such a hint would convert the values again when the type next changed back.
Status check_conversion_hints(const Source& source, const PropertyDeclaration& property) {
  for (const auto& [hint, span] : property.annotations) {
    if (hint.name != "convert_from" || hint.options[0].second != Value(property.type.text()))
      continue;
    return refuse_schema(source, span, "@convert_from names the type that the property is to have",
                         "remove it, and use a mutation to change values within one type");
  }
  return {};
}

}  // namespace

Status check_declaration(const Source& source, const TypeDeclaration& type) {
  OG_TRY(check_annotations(source, type.annotations, true));
  StringSet names;
  for (const PropertyDeclaration& property : type.properties) {
    const auto& [name, span] = property.name;
    if (!names.insert(name).second) {
      return refuse_schema(source, span,
                           fmt::format("duplicate property {}.{}", type.name.text, name));
    }
    if (type.kind == TypeDeclaration::Kind::kEdge)
      OG_TRY(check_not_an_endpoint(source, name, span));
    OG_TRY(check_conversion_hints(source, property));
    OG_TRY(check_annotations(source, property.annotations, false));
  }
  return {};
}

Status check_not_an_endpoint(const Source& source, const std::string& name, Span span) {
  if (name != "from" && name != "to") return {};
  return refuse_schema(source, span,
                       fmt::format("the name '{}' is reserved for an edge's endpoint", name));
}

Failure refuse_schema(const Source& source, Span span, std::string expected, std::string fix) {
  return source.refuse({"S002", span, std::move(expected), std::move(fix)});
}

bool is_constraint_word(std::string_view name) {
  return name == "key" || name == "unique" || name == "index";
}

}  // namespace omnigraph::syntax
