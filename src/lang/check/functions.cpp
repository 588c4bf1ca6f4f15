#include <algorithm>
#include <array>
#include <limits>

#include "base/strings.h"
#include "lang/check/checker.h"
#include "lang/check/constant_uses.h"
#include "lang/check/function_names.h"
#include "lang/schema/check_pattern.h"
#include "lang/source/habits.h"
#include "text/json_document.h"
#include "value/calendar.h"
#include "value/time_units.h"

namespace omnigraph::syntax {
namespace {

constexpr size_t kAnyNumber = std::numeric_limits<size_t>::max();

struct Signature {
  std::string_view name;
  ir::Op op;
  std::string_view parameters;   // a letter each: String, Integer, Number, Time, List, Words (a
                                 // list of Strings), Json or Any
  std::optional<Scalar> result;  // or else the type of the number, the time or the list
  size_t required = parameters.size();
  size_t most = parameters.size();  // arguments past the letters are like the last
};

constexpr std::array kSignatures = std::to_array<Signature>({
    {"now", ir::Op::kNow, "", Scalar::kDateTime},
    {"actor", ir::Op::kActor, "", Scalar::kString},
    {"duration", ir::Op::kDuration, "S", Scalar::kI64},
    {"concat", ir::Op::kConcat, "S", Scalar::kString, 1, kAnyNumber},
    {"lower", ir::Op::kLower, "S", Scalar::kString},
    {"upper", ir::Op::kUpper, "S", Scalar::kString},
    {"trim", ir::Op::kTrim, "S", Scalar::kString},
    {"ltrim", ir::Op::kLeftTrim, "S", Scalar::kString},
    {"rtrim", ir::Op::kRightTrim, "S", Scalar::kString},
    {"length", ir::Op::kLength, "S", Scalar::kI64},
    {"left", ir::Op::kLeft, "SI", Scalar::kString},
    {"right", ir::Op::kRight, "SI", Scalar::kString},
    {"substring", ir::Op::kSubstring, "SII", Scalar::kString, 2},
    {"contains", ir::Op::kContains, "SS", Scalar::kBool},
    {"starts_with", ir::Op::kStartsWith, "SS", Scalar::kBool},
    {"ends_with", ir::Op::kEndsWith, "SS", Scalar::kBool},
    {"matches", ir::Op::kMatchesPattern, "SS", Scalar::kBool},
    {"split", ir::Op::kSplit, "SS", Scalar::kString},
    {"replace", ir::Op::kReplace, "SSS", Scalar::kString},
    {"join", ir::Op::kJoin, "WS", Scalar::kString},
    {"date_trunc", ir::Op::kDateTrunc, "ST", std::nullopt},
    {"date_part", ir::Op::kDatePart, "ST", Scalar::kI64},
    {"year", ir::Op::kDatePart, "T", Scalar::kI64},
    {"month", ir::Op::kDatePart, "T", Scalar::kI64},
    {"day", ir::Op::kDatePart, "T", Scalar::kI64},
    {"hour", ir::Op::kDatePart, "T", Scalar::kI64},
    {"minute", ir::Op::kDatePart, "T", Scalar::kI64},
    {"second", ir::Op::kDatePart, "T", Scalar::kI64},
    {"abs", ir::Op::kAbs, "N", std::nullopt},
    {"floor", ir::Op::kFloor, "N", std::nullopt},
    {"ceil", ir::Op::kCeil, "N", std::nullopt},
    {"round", ir::Op::kRound, "NI", std::nullopt, 1},
    {"sqrt", ir::Op::kSqrt, "N", Scalar::kF64},
    {"exp", ir::Op::kExp, "N", Scalar::kF64},
    {"ln", ir::Op::kLn, "N", Scalar::kF64},
    {"log10", ir::Op::kLog10, "N", Scalar::kF64},
    {"power", ir::Op::kPower, "NN", Scalar::kF64},
    {"size", ir::Op::kSize, "L", Scalar::kI64},
    {"distinct", ir::Op::kDistinct, "L", std::nullopt},
    {"sort", ir::Op::kSort, "L", std::nullopt},
    {"reverse", ir::Op::kReverse, "L", std::nullopt},
    {"remove", ir::Op::kRemove, "LA", std::nullopt},
    {"json_type", ir::Op::kJsonType, "J", Scalar::kString},
});

// What a parameter wants, if the type is not that.
std::optional<std::string_view> unmet_parameter(char letter, const Type& type) {
  if (letter == 'S' && !type.is(Scalar::kString)) return "a String";
  if (letter == 'I' && !type.is_integer()) return "an integer";
  if (letter == 'N' && !type.is_numeric()) return "a number";
  if (letter == 'L' && !type.is_list()) return "a list";
  if (letter == 'J' && !type.is(Scalar::kJson)) return "a Json";
  if (letter == 'T' && !is_time(type)) return "a Date or a DateTime";
  if (letter == 'W' && !(type.is_list() && type.scalar == Scalar::kString))
    return "a list of Strings";
  return std::nullopt;
}

// Refuses a literal duration or unit that would fail for every row.
Status check_literal_argument(ir::Op op, const std::vector<ir::Expr>& given) {
  using enum ir::Op;
  if ((op != kDuration && op != kDatePart && op != kDateTrunc) || given[0].op != kLiteral)
    return {};
  const std::string& text = given[0].value.as_string();
  if (op == kDuration) {
    OG_TRY(parse_duration(text));
  } else {
    OG_TRY(parse_time_unit(text, op == kDateTrunc));
  }
  return {};
}

void note_duration_parameters(ir::Query& query, const ir::Expr& text) {
  if (text.op == ir::Op::kParameter && text.type.is(Scalar::kString)) {
    query.parameters[text.index].goes_to_duration = true;
  }
  for (const ir::Expr& argument : text.arguments) note_duration_parameters(query, argument);
}

bool is_castable(const Type& from, const Type& to) {
  if (from.is(Scalar::kJson)) return !to.is(Scalar::kBlob);
  if (to.is(Scalar::kJson)) return !from.is(Scalar::kBlob) && !from.holds_entities();
  if (!from.is_plain() || !to.is_plain()) return false;
  return from.is(Scalar::kString) || to.is(Scalar::kString) || is_time(from) == is_time(to);
}

}  // namespace

std::vector<std::string> function_names() {
  std::vector<std::string> names = {
      "if",     "coalesce",   "cast",     "date",       "datetime",   "count",
      "sum",    "avg",        "min",      "max",        "collect",    "stddev",
      "search", "percentile", "fuzzy",    "match_text", "nearest",    "match_terms",
      "bm25",   "rrf",        "phrase",   "nodes",      "edges",      "cost",
      "unnest", "union",      "distance", "pagerank",   "components", "strong_components"};
  for (const Signature& signature : kSignatures) names.emplace_back(signature.name);
  return names;
}

Result<ir::Expr> Checker::call(const Expression& written, const Context& context) {
  const std::string& name = written.name.text;
  if (name == "exists" && written.block) return block(written, Op::kExists, context);
  if (const std::optional<Op> op = aggregate_named(name)) return aggregate(written, *op, context);
  if (written.distinct) return refuse("T57", written.span, "`{}` takes no `distinct`", name);
  if (is_search_filter(written) || is_ranking(written)) {
    if (context.in_write() || context.place == Context::Place::kBraces) {
      return refuse("T44", written.span, "`{}` cannot be used in a write or in braces", name);
    }
    return is_ranking(written) ? returned_score(written, context) : search_filter(written, context);
  }
  if (is_path_function(written)) return path_function(written);
  if (is_relation(written)) {
    return refuse("T7", written.span, "`{}` is a relation, not a value: use it with `from`", name);
  }
  for (const ExpressionPtr& argument : written.arguments) {
    const Name& label = argument->label;
    const bool is_digits =
        name == "round" && label.text == "digits" && argument != written.arguments.front();
    if (label.text.empty() || is_digits) continue;
    return refuse("T7", label.span, "`{}` has no argument named `{}`", name, label.text);
  }
  if (name == "if") {
    OG_TRY(check_arity(written, 3, 3, "T7"));
    return choice(written, OG_TRY(arguments(written, context)));
  }
  if (name == "coalesce") {
    OG_TRY(check_arity(written, 1, kAnyNumber, "T7"));
    return coalesce(written, OG_TRY(arguments(written, context)));
  }
  if (std::ranges::find(kSignatures, name, &Signature::name) == kSignatures.end()) {
    std::string fix = foreign_function_fix(name);
    return source_.refuse({"Q001", written.name.span,
                           fmt::format("unknown function {}", in_quotes(name)),
                           fix.empty() ? suggestion(name, function_names()) : std::move(fix)});
  }
  Expr checked = OG_TRY(function(written, name, OG_TRY(arguments(written, context))));
  if (checked.op == Op::kMatchesPattern && checked.arguments[1].op == Op::kLiteral) {
    OG_TRY(check_literal_pattern(written, checked.arguments[1].value.as_string()));
  }
  return checked;
}

Status Checker::check_literal_pattern(const Expression& written, const std::string& text) {
  const CheckPattern compiled(text);
  if (const std::string error = compiled.error(); !error.empty()) {
    return refuse("T3", written.span, "invalid pattern: {}", in_quotes(error));
  }
  pattern_instructions_ += compiled.instructions();
  if (pattern_instructions_ <= kMostPatternInstructions) return {};
  return over_limit("instructions of patterns", kMostPatternInstructions, pattern_instructions_);
}

Status Checker::check_arity(const Expression& written, size_t least, size_t most,
                            std::string_view code) const {
  const size_t given = written.arguments.size();
  if (given >= least && given <= most) return {};
  const size_t bound = given < least ? least : most;
  const std::string_view side = given < least ? "at least " : "at most ";
  return refuse(code, written.span, "`{}` takes {}{} argument{}, not {}", written.name.text,
                least == most ? "" : side, bound, bound == 1 ? "" : "s", given);
}

Result<ir::Expr> Checker::function(const Expression& written, std::string_view name,
                                   std::vector<Expr> given) const {
  const Signature& signature = *std::ranges::find(kSignatures, name, &Signature::name);
  OG_TRY(check_arity(written, signature.required, signature.most, "T7"));
  if (signature.op == Op::kContains && given[0].type.is_list()) {
    return membership(written, std::move(given[1]), std::move(given[0]));
  }
  const auto is_list = [](const Expr& argument) { return argument.type.is_list(); };
  if (signature.op == Op::kConcat && std::ranges::any_of(given, is_list)) {
    return concatenation(written, std::move(given));
  }
  for (size_t place = 0; place < given.size(); ++place) {
    const char letter = signature.parameters[std::min(place, signature.parameters.size() - 1)];
    const std::optional<std::string_view> wanted = unmet_parameter(letter, given[place].type);
    if (!wanted && (letter == 'A' || entity_of(given[place]) == nullptr)) continue;
    return refuse("T7", written.arguments[place]->span, "`{}` needs {}, but this is {}{}",
                  written.name.text, wanted.value_or("a String"), type_text(given[place]),
                  given[place].type.is(Scalar::kJson) ? "; cast it to what it holds" : "");
  }
  if (signature.op >= Op::kDistinct && signature.op <= Op::kRemove) {
    return list_function(written, signature.op, std::move(given));
  }
  if (signature.parameters == "T") {
    given.insert(given.begin(),
                 make_literal(Value(std::string(name)), scalar_type(Scalar::kString)));
  }
  if (const Status checked = check_literal_argument(signature.op, given); !checked) {
    return refuse("T3", written.span, "{}", checked.error().message());
  }
  if (signature.op == Op::kDuration) note_duration_parameters(query_, given[0]);
  const size_t subject = signature.op == Op::kDateTrunc ? 1 : 0;
  Type type = scalar_type(signature.result ? *signature.result : given[subject].type.scalar,
                          signature.op == Op::kActor);
  if (signature.op == Op::kSplit) type.shape = Shape::kList;
  return make_expr(signature.op, std::move(type), std::move(given));
}

// The branches are conditions and values in turn, and then perhaps the value for when none holds.
Result<ir::Expr> Checker::choice(const Expression& written, std::vector<Expr> branches) const {
  for (size_t place = 0; place + 1 < branches.size(); place += 2) {
    if (branches[place].type.is(Scalar::kBool)) continue;
    return refuse("T41", written.arguments[place]->span, "a condition must be Bool, but this is {}",
                  type_text(branches[place]));
  }
  return conditional(written, Op::kIf, std::move(branches));
}

// Gives a kIf or a kCase the type of its values, and a null for `otherwise` if it has none.
Result<ir::Expr> Checker::conditional(const Expression& written, Op op,
                                      std::vector<Expr> parts) const {
  const size_t first_test = op == Op::kCase ? 1 : 0;
  const bool has_otherwise = (parts.size() - first_test) % 2 == 1;
  std::vector<Expr*> values;
  for (size_t place = first_test + 1; place < parts.size(); place += 2) {
    values.push_back(&parts[place]);
  }
  if (has_otherwise) values.push_back(&parts.back());
  Type type = OG_TRY(unify(written, values));
  if (!has_otherwise) {
    parts.push_back(make_literal(Value(), type));
    type.nullable = true;
  }
  return Expr{.op = op, .type = std::move(type), .arguments = std::move(parts)};
}

Result<ir::Expr> Checker::coalesce(const Expression& written, std::vector<Expr> values) const {
  std::vector<Expr*> unified;
  for (Expr& value : values) unified.push_back(&value);
  Type type = OG_TRY(unify(written, unified));
  type.nullable =
      std::ranges::all_of(values, [](const Expr& value) { return value.type.nullable; });
  return Expr{.op = Op::kCoalesce, .type = std::move(type), .arguments = std::move(values)};
}

Result<ir::Expr> Checker::case_with_subject(const Expression& written, const Context& context) {
  std::vector<Expr> parts = OG_TRY(arguments(written, context));
  const Expr& subject = parts.front();
  for (size_t place = 1; place + 1 < parts.size(); place += 2) {
    const Expr& candidate = parts[place];
    if (entity_of(subject) != nullptr || entity_of(candidate) != nullptr ||
        !are_comparable(subject.type, candidate.type)) {
      return refuse("T7", written.arguments[place]->span, "`case` cannot compare {} with {}",
                    type_text(subject), type_text(candidate));
    }
    OG_TRY(
        check_enum_candidate(source_, query_, subject, candidate, written.arguments[place]->span));
  }
  return conditional(written, Op::kCase, std::move(parts));
}

Result<ir::Expr> Checker::cast(const Expression& written, const Context& context) {
  Expr value = OG_TRY(expression(*written.arguments.front(), context));
  if (entity_of(value) != nullptr || !is_castable(value.type, written.type)) {
    return refuse("T7", written.span, "cannot cast {} to {}", type_text(value),
                  written.type.text());
  }
  if (value.op == Op::kSum && value.arguments[0].type.is_integer() && written.type.is_integer()) {
    value.type.scalar = written.type.is(Scalar::kU64) ? Scalar::kU64 : Scalar::kI64;
  }
  Type type = written.type;
  // A String is parsed, and may be `null`.
  type.nullable = type.is(Scalar::kJson) && value.type.is(Scalar::kString);
  if (type.nullable && value.op == Op::kLiteral && !value.value.is_null()) {
    Result<Value> document = parse_json_document(value.value.as_string());
    if (!document) return refuse("T3", written.span, "{}", document.error().message());
    return make_literal(*std::move(document), type);
  }
  return make_expr(Op::kCast, std::move(type), std::move(value));
}

}  // namespace omnigraph::syntax
