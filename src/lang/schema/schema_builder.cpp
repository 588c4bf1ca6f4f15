// Makes a schema of its declarations, by resolving the names by which they refer to each other.

#include <map>
#include <memory>
#include <utility>

#include "base/hash_map.h"
#include "base/limits.h"
#include "base/strings.h"
#include "lang/schema/annotations.h"
#include "lang/schema/declaration_checks.h"
#include "lang/schema/schema.h"
#include "lang/schema/type_builder.h"

namespace omnigraph::syntax {
namespace {

using DeclarationKind = TypeDeclaration::Kind;

// Interfaces multiply what is written, so the size of the source alone does not bound this.
constexpr size_t kMaxExpandedBytes = 4 * kMaxSourceBytes;

class SchemaBuilder {
 public:
  SchemaBuilder(const Source& source, Environment& environment)
      : source_(source), environment_(environment) {}

  Result<Schema> build(const std::vector<TypeDeclaration>& declarations) {
    for (const TypeDeclaration& declared : declarations) OG_TRY(declare(declared));
    Schema schema;
    for (const TypeDeclaration& declared : declarations) {
      if (declared.kind == DeclarationKind::kInterface) {
        schema.interfaces.push_back(OG_TRY(build_interface(source_, declared)));
        continue;
      }
      schema.types.push_back(OG_TRY(type_of(declared)));
    }
    schema.source = source_.text();
    schema.format = format_of_declarations(schema);
    return schema;
  }

 private:
  struct Entry {
    const TypeDeclaration* declared;
    TypeId id;
  };

  static std::pair<DeclarationKind, std::string> key_of(const TypeDeclaration& declared) {
    const bool is_edge = declared.kind == DeclarationKind::kEdge;
    return {declared.kind, is_edge ? ascii_lower(declared.name.text) : declared.name.text};
  }

  Status declare(const TypeDeclaration& declared) {
    OG_TRY(check_declaration(source_, declared));
    const TypeId id{environment_.random() | std::to_underlying(kFirstDeclaredType)};
    const auto [entry, is_new] = entries_.try_emplace(key_of(declared), Entry{&declared, id});
    if (is_new) return {};
    const std::string& name = declared.name.text;
    const std::string& earlier = entry->second.declared->name.text;
    return refuse_schema(
        source_, declared.name.span,
        name == earlier ? fmt::format("duplicate type {}", name)
                        : fmt::format("edge names {} and {} differ by case alone", earlier, name));
  }

  Result<Entry> find(DeclarationKind kind, const Name& name) const {
    if (const auto found = entries_.find({kind, name.text}); found != entries_.end()) {
      return found->second;
    }
    if (entries_.contains({DeclarationKind::kInterface, name.text})) {
      return refuse_schema(source_, name.span, "an interface cannot be an endpoint");
    }
    std::vector<std::string> known;
    for (const auto& [key, entry] : entries_) {
      if (key.first == kind) known.push_back(key.second);
    }
    const std::string_view what = kind == DeclarationKind::kNode ? "node type" : "interface";
    return refuse_schema(source_, name.span,
                         fmt::format("unknown {} {}", what, in_quotes(name.text)),
                         suggestion(name.text, known));
  }

  Result<EntityTypePtr> type_of(const TypeDeclaration& declared) {
    auto type = std::make_shared<EntityType>();
    type->id = entries_.at(key_of(declared)).id;
    type->name = declared.name.text;
    if (declared.kind == DeclarationKind::kEdge) {
      type->kind = EntityKind::kEdge;
      type->source = OG_TRY(find(DeclarationKind::kNode, declared.source)).id;
      type->target = OG_TRY(find(DeclarationKind::kNode, declared.target)).id;
      type->cardinality = declared.cardinality;
    }
    std::vector<const TypeDeclaration*> interfaces;
    StringSet implemented;
    for (const Name& name : declared.interfaces) {
      if (!implemented.insert(name.text).second) continue;
      interfaces.push_back(OG_TRY(find(DeclarationKind::kInterface, name)).declared);
      expanded_bytes_ += interfaces.back()->body_bytes;
      if (expanded_bytes_ > kMaxExpandedBytes) {
        return over_limit("bytes copied from interfaces", kMaxExpandedBytes, expanded_bytes_);
      }
    }
    OG_TRY(build_type_body(source_, environment_, declared, interfaces, *type));
    return type;
  }

  const Source& source_;
  Environment& environment_;
  std::map<std::pair<DeclarationKind, std::string>, Entry> entries_;
  size_t expanded_bytes_ = 0;
};

void erase_defaults(std::vector<TypeDeclaration>& declarations) {
  const auto is_default = [](const WrittenAnnotation& written) {
    return written.annotation.name == "default";
  };
  for (TypeDeclaration& type : declarations) {
    std::erase_if(type.annotations, is_default);
    for (PropertyDeclaration& property : type.properties) {
      std::erase_if(property.annotations, is_default);
    }
  }
}

Result<SchemaPtr> read_schema_text(std::string_view source, std::string_view file,
                                   Environment& environment, MisspeltAnnotations misspelt) {
  const Source text = OG_TRY(Source::open(source, file, Language::kSchema));
  std::vector<TypeDeclaration> declarations = OG_TRY(parse_declarations(text, misspelt));
  Result<Schema> schema = SchemaBuilder(text, environment).build(declarations);
  if (!schema && misspelt == MisspeltAnnotations::kKeep) {
    // The text may come from a release in which @default was metadata, and could hold anything.
    erase_defaults(declarations);
    if (Result<Schema> older = SchemaBuilder(text, environment).build(declarations)) {
      schema = std::move(older);
    }
  }
  return std::make_shared<const Schema>(OG_TRY(std::move(schema)));
}

}  // namespace
}  // namespace omnigraph::syntax

namespace omnigraph {

Result<SchemaPtr> parse_schema(std::string_view source, std::string_view file,
                               Environment& environment) {
  return syntax::read_schema_text(source, file, environment, syntax::MisspeltAnnotations::kRefuse);
}

Result<SchemaPtr> parse_stored_schema(std::string_view source, std::string_view file,
                                      Environment& environment) {
  return syntax::read_schema_text(source, file, environment, syntax::MisspeltAnnotations::kKeep);
}

}  // namespace omnigraph
