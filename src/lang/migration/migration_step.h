#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/json.h"
#include "lang/migration/rules.h"
#include "lang/schema/schema.h"

namespace omnigraph {

// One difference between two schemas. Members that its kind has no use for are empty.
struct MigrationStep {
  enum class Kind : uint8_t {
    kAddType,
    kDropType,
    kRenameType,
    kUpdateTypeMetadata,
    kChangeType,
    kAddProperty,
    kDropProperty,
    kRenameProperty,
    kUpdatePropertyMetadata,
    kChangePropertyType,
    kChangeDefault,
    kExtendEnum,
    kRequireProperty,
    kAddConstraint,
    kDropConstraint,
    kUnsupported,
  };
  enum class Effect : uint8_t { kSafe, kLosesData, kUnsupported };

  Kind kind = Kind::kUnsupported;
  Effect effect = Effect::kSafe;
  std::string code;  // "OG-DS-104"; most steps have none
  std::string text;  // one line for people

  std::string type_kind;  // "node", "edge" or "interface"
  std::string type_name;  // as it is afterwards, and so is the property's
  std::string property_name;
  std::string earlier_name;  // of what is renamed
  // Of a type, the part that changes. Of an unsupported step, "node:Task" or "node:Task.owner".
  std::string part;

  Type property_type;
  Value default_value;
  std::vector<Annotation> annotations;
  // If values are converted, the expression; empty if no single one does it.
  std::optional<std::string> conversion;
  migration::Rule rule;
  std::vector<std::string> names;  // the rule's members, or the values that an enum gains

  // Of a step that steps_from_json() gave: the whole of it, since the schemas may be gone.
  Json as_read;
};

// "add_property"
std::string_view step_kind_name(MigrationStep::Kind kind);

// As `schema plan` prints them. Errors and the records of idempotency keys hold this form too.
Json steps_json(std::span<const MigrationStep> steps);
// The members hold only what replay_migration() needs. An unknown kind is kUnsupported.
std::vector<MigrationStep> steps_from_json(const Json& json);

}  // namespace omnigraph
