#include "lang/schema/schema.h"

#include <gtest/gtest.h>

#include <array>
#include <string>
#include <tuple>
#include <vector>

#include "base/limits.h"
#include "lang/migration/migration.h"
#include "support/results.h"

namespace omnigraph {
namespace {

using testing::must;
using testing::must_fail;

Result<SchemaPtr> read_schema(std::string_view text) {
  static const auto environment = seeded_environment(1);
  return parse_schema(text, "s.pg", *environment);
}

SchemaPtr migrated(const SchemaPtr& accepted, std::string_view desired) {
  const MigrationPlan plan = plan_migration(*accepted, *must(read_schema(desired)));
  must(plan.require_supported());
  return plan.result;
}

// The kind of each step, with its code if it has one.
std::string step_kinds(const std::vector<MigrationStep>& steps) {
  std::string kinds;
  for (const MigrationStep& step : steps) {
    kinds += (kinds.empty() ? "" : " ") + std::string(step_kind_name(step.kind));
    if (!step.code.empty()) kinds += ':' + step.code;
  }
  return kinds;
}

constexpr std::string_view kLibrarySchema = R"(
  /* Every construct once. */
  interface Named { name: String @index @description("shown") }
  node Author @description("who \"wrote\"") @audited(true, level=-2.5) implements Named {
    handle: String @key  born: Date? @default(date("1970-01-02"))  mail: String? @unique
    @check(mail, "^[^@]+@\\w+")
  }
  node Book {
    year: I32  code: String  stage: enum(draft, phase-1, 2nd, 1e5)  marks: [F32]? @default([0.1, 2])  cover: Blob?
    blurb: String @index @index(fulltext, analyzer = "standard_v1")
    vector: Vector(3) @embed("blurb", model="m")
    @key(year, code) @range(year, -500..) @range(marks, ..9.5) @index(stage, year)
  }
  edge Wrote: Author -> Book @card(1..) { role: String  @key(role, @dst, @src) @unique(src, role) }
  edge Book: Book -> Book
)";

TEST(Schema, ReadsEveryConstruct) {
  const SchemaPtr schema = must(read_schema("\xef\xbb\xbf" + std::string(kLibrarySchema)));
  const EntityType& author = *schema->find_node("Author");
  const EntityType& book = *schema->find_table("Book");
  const EntityType& wrote = *schema->find_table("edge:WROTE");
  EXPECT_EQ(author.properties.back().name, "name");
  EXPECT_EQ(author.indexes, (std::vector<Members>{{author.properties.back().column}}));
  EXPECT_EQ(book.properties[2].type.text(), "enum(1e5, 2nd, draft, phase-1)");
  EXPECT_FALSE(book.properties[6].is_required());
  EXPECT_EQ(book.ranges[0].minimum, Value(-500));
  EXPECT_EQ(wrote.uniques[0], (Members{kSourceColumn, wrote.properties[0].column}));
  EXPECT_EQ(derive_id(book, std::vector{Value(2024), Value("x\"7")}), R"(["x\"7","2024"])");
  EXPECT_EQ(derive_id(wrote, std::vector{Value("cto")}, "ann", "acme"), R"(["ann","acme","cto"])");
}

TEST(Schema, SpellsKeyMembersAsText) {
  const std::vector<std::tuple<std::string, Value, std::string>> cases = {
      {"F32", Value(double{0.1F}), "0.1"},
      {"F64", Value(1e21), "1000000000000000000000"},
      {"F64", Value(-0.0), "0"},
      {"F64", Value(3.0), "3"},
      {"Bool", Value(true), "true"},
      {"Date", Value(-3), "-3"},
      {"U64", Value(~uint64_t{0}), "18446744073709551615"}};
  for (const auto& [type, value, id] : cases) {
    const SchemaPtr schema = must(read_schema("node N { k: " + type + " @key }"));
    EXPECT_EQ(derive_id(*schema->types[0], std::vector{value}), id);
  }
}

TEST(Schema, RefusalsNameTheirCause) {
  const std::vector<std::pair<std::string, std::string>> cases = {
      {"nod A {}", "did you mean 'node'"},
      {"node A { x: Strng }", "did you mean 'String'"},
      {"node A { x: I32, y: I32 }", "no separator"},
      {"node A { x: I32 x: I32 }", "duplicate property A.x"},
      {"node A {} node A {}", "duplicate type A"},
      {"node A {} edge Ab: A -> A edge AB: A -> A", "by case alone"},
      {"node Person {} edge E: Person -> Persn", "did you mean 'Person'"},
      {"interface I {} edge E: I -> I", "cannot be an endpoint"},
      {"node A {} edge E: A -> A { to: I32 }", "reserved"},
      {"node A {} edge E: A -> A @card(2..1)", "exceeds"},
      {"node A {} edge E: A -> A { x: I32 @key }", "both @src and @dst"},
      {"node A {} edge E: A -> A { @range(@src, 0..1) }", "not an endpoint"},
      {"interface I { to: I32 } node A {} edge E: A -> A implements I", "reserved"},
      {"node A { x: I32 @default(\"many\") }", "invalid @default of x"},
      {"node A { x: I32 @default(3000000000) }", "out of range"},
      {"node A { x: I32 @default }", "takes one value"},
      {"node A { x: I32 @default(1) @default(2) }", "written twice"},
      {"node A { x: I32 @defualt(1) }", "did you mean '@default'"},
      {"node A @default(1) {}", "goes on a property"},
      {"node A { x: String? @default(null) }", "cannot be null"},
      {"node A { x: DateTime @default(now()) }", "is a constant"},
      {"node A { x: enum(a) @default(b) }", "not in enum(a)"},
      {"node A { x: I32 @key @default(1) }", "names its row"},
      {"node A { x: Blob @default(\"base64:\") }", "Blob"},
      {"node A { x: [I32] @default([1, 9]) @range(x, 0..5) }", "outside the property's @range"},
      {"node A { x: String @default(b) @check(x, \"a\") }", "does not match"},
      {"node A { x: I32 @convert_from(I32, $old + 1) }", "is to have"},
      {"node A { x: I32 @convert_from(String, length($old) }", "never closed"},
      {"node A { x: I32? @key }", "cannot be nullable"},
      {"node A { x: [I32] @key }", "a list or a Vector"},
      {"node A { x: I32 @key y: I32 @key }", "more than one @key"},
      {"node A { x: Blob @unique }", "Blob"},
      {"node A { title: I32 @index(titel) }", "did you mean 'title'"},
      {"node A { x: String @range(x, 0..1) }", "numeric"},
      {"node A { x: I32 @range(x, ..) }", "at least one bound"},
      {"node A { x: I32 @range(x, 2..1.5) }", "exceeds"},
      {"node A { x: String @check(x, \"(\") }", "invalid @check pattern"},
      {R"(node A { x: String @check(x, "\d") })", "unsupported escape"},
      {"node A { x: enum(a, b, a) }", "duplicate enum value 'a'"},
      {"node A { x: [Blob] }", "other than Blob"},
      {"node A { x: Vector(0) }", "at least one dimension"},
      {"node A { x: I32 v: Vector(2) @embed(\"x\") }", "needs a String"},
      {"node A { x: I32 @instruction(\"i\") }", "goes on a type"},
      {"node A { x: String @index(fulltext, analyzer=\"x\") }", "english_v1"},
      {"interface I { x: I32 } node A implements I { x: I64 }", "declares it as I32"},
      {"node A @description(\u201cx\u201d) {}", "smart quote"},
      {"node\u00a0A {}", "no-break space"},
      {"node A {} /* x", "never closed"},
      {"node A {} // caf\xe9", "not UTF-8"},
  };
  for (const auto& [text, cause] : cases) {
    const Error error = must_fail(read_schema(text));
    EXPECT_EQ(error.reason(), Reason::kInvalidSchema) << text;
    EXPECT_TRUE(error.message().contains(cause)) << error.message();
  }
  for (const std::string& text :
       {std::string(kMaxSourceBytes + 1, ' '), std::string("node A { v: Vector(65537) }")}) {
    EXPECT_EQ(must_fail(read_schema(text)).reason(), Reason::kResourceLimit);
  }
}

TEST(Schema, AnErrorShowsItsPlaceInCharacters) {
  const Error error = must_fail(read_schema("node A {\r\n  /* é */ x: Strng\r\n}"));
  EXPECT_TRUE(
      error.message().ends_with("at s.pg:2:14\n"
                                "  2 |   /* é */ x: Strng\n"
                                "    |              ^^^^^"))
      << error.message();
  EXPECT_EQ(error.details()["diagnostic"]["position"].text(),
            R"({"line":2,"column":14,"byte":24})");
}

TEST(Schema, SurvivesEncodingAndPrinting) {
  const SchemaPtr schema = must(read_schema(kLibrarySchema));
  const std::string bytes = encode_schema(*schema);
  const SchemaPtr decoded = must(decode_schema(bytes));
  for (size_t place = 0; place < schema->types.size(); ++place) {
    EXPECT_TRUE(*decoded->types[place] == *schema->types[place]);
  }
  EXPECT_EQ(decoded->source, schema->source);
  for (size_t size = 0; size < bytes.size(); size += 7) {
    EXPECT_EQ(must_fail(decode_schema(bytes.substr(0, size))).reason(), Reason::kCorrupt);
  }
  EXPECT_EQ(step_kinds(plan_migration(*schema, *must(read_schema(print_schema(*schema)))).steps),
            "");
}

TEST(Migration, ClassifiesEachChange) {
  const std::vector<std::array<std::string, 3>> cases = {
      {"node A { x: I32 }", "// c\nnode A { x: I32 }", ""},
      {"node A {}", "node A { x: I32? @unique } node B { y: I32 }",
       "add_property add_constraint add_type"},
      {"node A {}", "node A { x: I32 }", "unsupported_change:OG-MF-103"},
      {"node A { x: I32? }", "node A { x: I32 }", "require_property:OG-MF-104"},
      {"node A { x: I32 }", "node A { x: I32? }", "change_property_type"},
      {"node A { x: I32 }", "node A { x: I64 }", "change_property_type"},
      {"node A { x: I32 @key }", "node A { x: I64 @key }", "change_property_type"},
      {"node A { x: F32 @key }", "node A { x: F64 @key }", "unsupported_change:OG-MF-106"},
      {"node A { x: I32 }", "node A { x: Bool }", "unsupported_change:OG-MF-106"},
      {"node A { x: I32 }", "node A { x: Bool @convert_from(I32, $old > 0) }",
       "change_property_type"},
      {"node A { x: I32 }", "node A { x: Bool @convert_from(I32?, $old > 0) }",
       "unsupported_change:OG-MF-106 change_property_type"},
      {"node A { x: I32 }", "node A { x: Bool @convert_from(I32, $old) }",
       "unsupported_change:OG-MF-106 change_property_type"},
      {"node A { x: I32 }", "node A { x: DateTime @convert_from(I32, now()) }",
       "unsupported_change:OG-MF-106 change_property_type"},
      {"node A { x: I32 }", "node A { x: I64 @convert_from(I32, 1 } insert Converted { new: 2) }",
       "unsupported_change:OG-MF-106 change_property_type"},
      {"node A { x: String }", "node A { x: Blob @convert_from(String, $old) }",
       "unsupported_change:OG-MF-106 change_property_type"},
      {"node A { x: I32 @convert_from(String, length($old)) }", "node A { x: I32 }", ""},
      {"node A {}", "node A { x: I32 @default(1) }", "add_property"},
      {"node A { x: I32 @default(1) }", "node A { x: I32 }", "change_default"},
      {"interface I { x: I32 } node A { x: I32 } edge E: A -> A { x: I32 }",
       "interface I { x: I32 } node A implements I {} edge E: A -> A implements I",
       "change_type change_type"},
      {"node A { x: enum(a, b) }", "node A { x: enum(c, b, a) }", "extend_enum"},
      {"node A { x: enum(a, b) }", "node A { x: enum(a) }", "change_property_type"},
      {"node A { x: enum(a) }", "node A { x: String }", "change_property_type"},
      {"node A {}", "node A {} edge E: A -> A @card(1..)", "add_type:OG-MF-107"},
      {"node A {}", "node A {} node B {} edge E: B -> A @card(1..)", "add_type add_type"},
      {"node A { x: I32 }", "node A { x: I32 @unique }", "add_constraint:OG-MF-108"},
      {"node A { x: I32 }", "node A { x: I32 @range(x, 0..) }", "add_constraint"},
      {"node A { x: I32 @index }", "node A { x: I32 }", "drop_constraint"},
      {"node A { x: I32 @unique }", "node A {}", "drop_property:OG-DS-104"},
      {"node A { x: I32 y: I32 @unique(x, y) }", "node A { y: I32 }",
       "drop_property:OG-DS-104 drop_constraint"},
      {"node A { x: I32 @key }", "node A {}", "drop_property:OG-DS-104 unsupported_change"},
      {"node A {} edge E: A -> A", "", "drop_type:OG-DS-102 drop_type:OG-DS-103"},
      {"node A {} edge E: A -> A", "node B @rename_from(\"A\") {} edge E: B -> B", "rename_type"},
      {"node A {} edge E: A -> A", "node A {} edge E: A -> A @card(0..1)", "change_type"},
      {"node A {}", "node A { x: I32? @rename_from(\"y\") }", "unsupported_change add_property"},
      {"node A { x: I32 }", "node A @description(\"d\") { x: I32 @description(\"e\") }",
       "update_property_metadata update_type_metadata"},
      {"node A { t: String v: Vector(2) @embed(\"t\") }",
       "node A { u: String @rename_from(\"t\") v: Vector(2) @embed(\"u\") }", "rename_property"},
      {"node A { t: String v: Vector(2) @embed(\"t\") }",
       "node A { t: String v: Vector(2) @embed(\"t\", model=\"m\") }",
       "change_property_type:OG-DS-105 update_property_metadata"},
      {"node A { t: String v: Vector(2) @embed(\"t\") }", "node A { t: String v: Vector(2) }",
       "update_property_metadata"},
  };
  for (const auto& [accepted, desired, steps] : cases) {
    const MigrationPlan plan =
        plan_migration(*must(read_schema(accepted)), *must(read_schema(desired)));
    EXPECT_EQ(step_kinds(plan.steps), steps) << desired;
    EXPECT_EQ(plan.is_supported(), !steps.contains("unsupported")) << desired;
  }
}

TEST(Migration, ARenamedKeyMemberKeepsEveryId) {
  const std::vector<Value> row = {Value("first"), Value("second")};
  SchemaPtr schema = must(read_schema("node A { a: String b: String @key(b, a) }"));
  for (const std::string_view next : {
           "node A { z: String @rename_from(\"a\") b: String @key(b, z) } // kept",
           "node A { b: String @rename_from(\"z\") z: String @rename_from(\"b\") @key(z, b) }",
           "node A { b: String @rename_from(\"z\") z: String @rename_from(\"b\") @key(z, b) }",
           "node A @key_order(\"c, y\") { y: String @rename_from(\"b\") c: String "
           "@rename_from(\"z\")"
           " @key(y, c) }",
       }) {
    schema = migrated(schema, next);
    EXPECT_EQ(schema->types[0]->properties[0].column, kFirstPropertyColumn) << next;
    for (const SchemaPtr& version : {schema, must(read_schema(schema->source))}) {
      EXPECT_EQ(derive_id(*version->types[0], row), R"(["first","second"])") << schema->source;
    }
  }
}

TEST(Migration, ANameAddedAgainIsNew) {
  const SchemaPtr empty = must(read_schema("node A {}"));
  const SchemaPtr first = migrated(empty, "node A { x: I32? } node B {}");
  const SchemaPtr again = migrated(migrated(first, "node A {}"), first->source);
  EXPECT_NE(again->types[1]->id, first->types[1]->id);
  EXPECT_NE(again->types[0]->properties[0].id, first->types[0]->properties[0].id);
  EXPECT_NE(again->types[0]->properties[0].column, first->types[0]->properties[0].column);
}

TEST(Migration, AHintThatIsLeftInTheFileConvertsOnlyOnce) {
  const std::string hint = " @convert_from(F64, round($old * 100)) }";
  const SchemaPtr cents =
      migrated(must(read_schema("node A { x: F64 }")), "node A { x: I64" + hint);
  const SchemaPtr optional = migrated(cents, "node A { x: I64?" + hint);
  EXPECT_EQ(optional->types[0]->properties[0].conversions.size(), 1U);
  EXPECT_TRUE(*must(decode_schema(encode_schema(*optional)))->types[0] == *optional->types[0]);
}

TEST(Migration, OnlyWhatTheFirstFormatWouldMisreadRaisesIt) {
  const SchemaPtr first = must(read_schema("node A { x: I32 } edge E: A -> A"));
  EXPECT_EQ(migrated(first, "node A { x: I32? @unique } edge E: A -> A")->format, 1U);
  for (const char* next :
       {"node A { x: I64 } edge E: A -> A", "node A { x: I32 @default(0) } edge E: A -> A",
        "node A { x: I32 } edge E: A -> A @card(0..1)"}) {
    EXPECT_EQ(migrated(first, next)->format, 2U) << next;
    EXPECT_EQ(migrated(migrated(first, next), first->source)->format, 2U) << next;
  }
  EXPECT_EQ(migrated(must(read_schema("node A { x: enum(a) }")), "node A { x: String }")->format,
            2U);
}

TEST(SchemaMerge, CombinesCompatibleChangesAndRefusesTheRest) {
  const SchemaPtr base = must(read_schema("node A { e: enum(a)? x: I32 } node B {}"));
  // The source, the target, and the result or what its refusal says.
  const std::vector<std::array<std::string, 3>> cases = {
      {"node A { e: enum(a, b)? x: I32 s: Bool? @index } node B {}",
       "node A { e: enum(a, c) y: I32 @rename_from(\"x\") t: Bool? }",
       "node A { e: enum(a, b, c) y: I32 t: Bool? s: Bool? @index }"},
      {"node A { e: enum(a)? x: I32 n: I64? } node B {} node C { k: I32 @key }",
       "node A { e: enum(a)? x: I32 m: I64? n: I64? } node B {} node C { k: I32 @key }",
       "node A { e: enum(a)? x: I32 m: I64? n: I64? } node B {} node C { k: I32 @key }"},
      {"node A { e: enum(a)? x: I32 n: I64? } node B {}",
       "node A { e: enum(a)? x: I32 n: Bool? } node B {}", "A.n different types"},
      {"node A { e: enum(a)? y: I32 @rename_from(\"x\") } node B {}",
       "node A { e: enum(a)? z: I32 @rename_from(\"x\") } node B {}", "different names"},
      {"node A { e: enum(a)? y: I32 @rename_from(\"x\") } node B {}",
       "node A { e: enum(a)? x: I32 y: I32? } node B {}", "duplicate property A.y"},
      {"node A { x: I32 } node B {}", "node A { e: enum(a, b)? x: I32 } node B {}", "dropped A.e"},
      {"node A { e: enum(a)? } node B {}", "node A { e: enum(a)? x: I32 @index } node B {}",
       "new constraint"},
      {"node A { e: enum(a)? x: I32 }", "node A { e: enum(a)? x: I32 } node B {} edge E: A -> B",
       "endpoint"},
      {"node A { e: String? x: I64 } node B {}",
       "node A { e: enum(a, b) x: I32? @default(1) } node B {}",
       "node A { e: String x: I64? @default(1) } node B {}"},
      {"node A { e: enum(a)? x: I64 } node B {}", "node A { e: enum(a)? x: F64 } node B {}",
       "different types"},
      {"node A { e: enum(a)? x: Bool @convert_from(I32, $old > 0) } node B {}",
       "node A { e: enum(a)? x: I32? } node B {}", "one side converted A.x"},
      {"node A { e: enum(a)? x: Bool @convert_from(I32, $old > 0) } node B {}",
       "node A { e: enum(a)? x: Bool @convert_from(I32, $old > 1) } node B {}",
       "different conversions"},
      {"node A { e: enum(a)? x: I32 @default(9) } node B {}",
       "node A { e: enum(a)? x: I32 @range(x, 0..5) } node B {}", "fit together"},
  };
  for (const auto& [source_text, target_text, expected] : cases) {
    const SchemaPtr source = migrated(base, source_text);
    const SchemaPtr target = migrated(base, target_text);
    for (const auto& [from, into] : {std::pair(source, target), std::pair(target, source)}) {
      const Result<SchemaPtr> merged = merge_schemas(base, from, into);
      if (!expected.starts_with("node")) {
        EXPECT_EQ(must_fail(merged).reason(), Reason::kMergeConflict);
        EXPECT_TRUE(merged.error().message().contains(expected)) << merged.error().message();
        continue;
      }
      const EntityType& type = *must(merged)->types[0];
      EXPECT_EQ(step_kinds(plan_migration(**merged, *must(read_schema(expected))).steps), "");
      for (const Property& property : type.properties) {
        const std::optional<size_t> own = into->types[0]->index_of(property.id);
        EXPECT_TRUE(own ? into->types[0]->properties[*own].column == property.column
                        : property.column >= into->types[0]->next_column);
      }
    }
  }
}

}  // namespace
}  // namespace omnigraph
