#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "lang/schema/schema.h"
#include "value/type.h"
#include "value/value.h"

// A query as the checker leaves it: names resolved, expressions typed, and the dialects' surface
// forms reduced to one. Whoever consumes it may rely on every rule stated here, and on a nesting
// depth within a small multiple of kMaxNesting. Types are pointers into Query::schema.
namespace omnigraph::ir {

// A place in Query::variables. Every declaration has its own, whatever its scope, so a variable
// that a block or a relation uses without binding it is an outer one.
using VariableId = uint32_t;

struct Variable {
  enum class Kind : uint8_t { kNode, kEdge, kValue };
  Kind kind = Kind::kNode;
  std::string name;  // without the '$'; empty if anonymous
  // A node's one type, or an edge's possible types in order of name (none for an empty `*`).
  std::vector<const EntityType*> types;
  Type type;  // a value's; of a node or an edge only `nullable` counts, which `optional` sets
  std::string spelling;  // of an anonymous part of a path, as a query reads it: "length($p)"

  bool is_entity() const { return kind != Kind::kValue; }
};

// Unless stated, a null argument gives null. Arguments keep their own types: the executor compares
// numbers of any two types exactly, and converts those of arithmetic, kIf, kCase, kCoalesce and
// kList to the expression's type.
enum class Op : uint8_t {
  kLiteral,    // `value`, of the kind that `type` has; may be null
  kParameter,  // Query::parameters[index]
  kNow,
  kActor,
  kList,  // of the arguments, when they are not all literals

  // Of the variable `index`.
  // A bare node or edge has the type String, and appears only as an output, an order key, or an
  // argument of kCount, kIsNull, kEntityValue, or kEqual or kNotEqual with another of its kind.
  kVariable,
  kProperty,  // named `property`, which each of the variable's types has
  kId,
  kSourceId,
  kTargetId,
  kTypeName,

  kAnd,  // two or more arguments, which guard from left to right
  kOr,   // the same
  kNot,
  kIsNull,  // `is not null` is kNot of this
  kEqual,
  kNotEqual,
  kLess,
  kLessEqual,
  kGreater,
  kGreaterEqual,
  kIn,        // (element, list); also `list contains element`
  kContains,  // (text, part)
  kStartsWith,
  kEndsWith,

  kNegate,
  kAdd,       // two numbers, or a DateTime and a kDuration in either order
  kSubtract,  // the same, in that order; or two Dates or DateTimes, giving I64 days or milliseconds
  kMultiply,
  kDivide,
  kRemainder,
  kDuration,  // (ISO 8601 text), giving I64 milliseconds

  kIf,    // (condition, value, [condition, value, ...] otherwise); lazy; also `case when`
  kCase,  // (subject, candidate, value, [candidate, value, ...] otherwise); as lazy
  kCoalesce,
  kConcat,  // any number of Strings; also `||`
  kLower,
  kUpper,
  kTrim,
  kLeftTrim,
  kRightTrim,
  kLength,
  kLeft,
  kRight,
  kSubstring,  // (text, from [, length])
  kAbs,
  kFloor,
  kCeil,
  kRound,  // (number [, digits])
  kSqrt,
  kExp,
  kLn,
  kLog10,
  kPower,
  kSize,
  kMatchesPattern,  // (text, a CheckPattern)
  kSplit,           // (text, separator)
  kReplace,         // (text, part, replacement)
  kJoin,            // (list, separator)
  kElement,         // (list, integer): from 0, or from -1 at the end; null past either end
  kSlice,           // (list, first, end): counted as in kElement, without `end`; bounds are clamped
  kConcatLists,     // any number of lists, whose elements are converted as kList's are
  kDistinct,        // (list): the first of each element
  kSort,            // (list): ascending, nulls first; nodes and edges by id
  kReverse,         // (list)
  kRemove,          // (list, an element or a list of them)
  kEntityValue,     // (a bare node or edge), as a value: see entity_values.h
  kMember,          // (a node, an edge or an object as a value, or a list of them); the field is
                    // `property`, where a meta-field keeps its '@'
  kJsonPart,        // (Json, a member's name or a kElement's index); null if there is no such part
  kJsonType,        // (Json)
  kJsonItems,       // (Json), as a list of Json; null if it is no array
  kJsonEqual,       // two values, at least one a Json; false if they are of different kinds
  kJsonOrder,       // the same, giving -1, 0 or 1; null if they are of different kinds
  kDatePart,        // (the name of a TimeUnit, a Date or a DateTime)
  kDateTrunc,       // the same
  kCast,            // to `type`

  // (a node's kProperty, query text, edits allowed); never null. `search` and `match_text` are
  // kMatchAny with 0 edits. Null edits are an error.
  kMatchAny,
  kMatchAll,
  kMatchPhrase,  // with 0 edits

  kExists,  // whether `block` has a match; `not {…}` is kNot of this

  // Aggregates. With a `block` they run over its matches, for each outer row, and may appear
  // anywhere. Without one they run over a group of a Read. May be `distinct`.
  kCount,  // with no argument, of the rows
  kSum,    // an F64; but under a cast of integers to an integer, an exact I64 or U64
  kAverage,
  kMinimum,
  kMaximum,
  kCollect,
  kStandardDeviation,
  kPercentile,  // (number, fraction); the fraction uses no variable
};
inline bool is_text_match(Op op) { return op >= Op::kMatchAny && op <= Op::kMatchPhrase; }
inline bool is_aggregate(Op op) { return op >= Op::kCount; }

// The comparison that holds with its sides exchanged.
inline Op mirrored(Op comparison) {
  using enum Op;
  switch (comparison) {
    case kLess: return kGreater;
    case kLessEqual: return kGreaterEqual;
    case kGreater: return kLess;
    case kGreaterEqual: return kLessEqual;
    default: return comparison;
  }
}

struct Pattern;

struct Expr {
  Op op = Op::kLiteral;
  Type type;
  std::vector<Expr> arguments;
  Value value;
  uint32_t index = 0;
  std::string property;
  bool distinct = false;
  std::shared_ptr<const Pattern> block;

  // Blocks are equal only if they are the same object.
  bool operator==(const Expr&) const = default;
};

// `$x: T`: ranges over the variable's one type, of nodes or of edges. If the variable is bound
// already, this only drops the rows where it is null. Braces become Filters.
struct Bind {
  VariableId variable = 0;
};

// One edge type in one direction. A forward hop leads from an edge's source to its target.
struct Hop {
  const EntityType* edge = nullptr;
  bool backward = false;
  bool operator==(const Hop&) const = default;
};

// Binds whichever of its ends are not yet bound; they may be one variable.
struct Traverse {
  VariableId from = 0;
  VariableId to = 0;
  std::optional<VariableId> edge;  // fresh; only with a single hop
  // The ways from `from` to `to`, without repeats; maybe none. `<e>` is `e` in both directions.
  std::vector<Hop> hops;
  uint32_t minimum = 1;  // both are 1 except in a Path, where larger bounds are clamped
  uint32_t maximum = 1;
};

inline constexpr uint32_t kAnyHops = UINT32_MAX;

// A traversal of several hops, whose ends have one type. If they are one variable, a path is a
// cycle. Otherwise the first three choices lead from a node to itself only by no hop or a
// self-loop.
struct Path {
  // The first three choose among the paths of at most `maximum` hops, and leave out a pair of ends
  // whose choice has fewer than `minimum`. The others give every path within the bounds.
  enum class Choice : uint8_t { kShortest, kAllShortest, kCheapest, kWalks, kTrails, kAcyclic };
  struct Parts {
    VariableId length = 0;  // fresh values, all four
    VariableId cost = 0;    // read only of kCheapest
    VariableId nodes = 0;
    VariableId edges = 0;
  };

  Choice choice = Choice::kShortest;
  Traverse traverse;  // without `edge`
  // Integer parameters, if any, to take in place of the traversal's bounds.
  std::shared_ptr<const Expr> minimum;
  std::shared_ptr<const Expr> maximum;
  std::optional<Parts> parts;

  // Each edge and each node of the way, which only the expressions below use.
  VariableId edge = 0;
  VariableId node = 0;
  std::shared_ptr<const Expr> edge_condition;
  std::shared_ptr<const Expr> node_condition;
  std::shared_ptr<const Expr> weight;  // of kCheapest: a number that uses no outer variable

  bool lists_every_path() const { return choice >= Choice::kWalks; }
  bool is_cycle() const { return traverse.from == traverse.to; }
  bool is_undirected() const { return !traverse.hops.empty() && traverse.hops.back().backward; }
  // Whether `traverse` says all that there is to say.
  bool is_plain() const {
    return choice == Choice::kShortest && !parts && expressions().empty() && !is_cycle() &&
           traverse.minimum > 0;
  }
  std::vector<const Expr*> expressions() const {
    std::vector<const Expr*> all{minimum.get(), maximum.get(), edge_condition.get(),
                                 node_condition.get(), weight.get()};
    std::erase(all, nullptr);
    return all;
  }
};

struct Filter {
  Expr condition;
};

struct Let {
  VariableId variable = 0;  // fresh, and a value: another name for a node or an edge is no Let
  Expr value;
};

struct Optional {
  std::shared_ptr<const Pattern> pattern;
};

struct Relation;
using RelationPtr = std::shared_ptr<const Relation>;

// Joins a relation's rows. A relation named by `let` is shared by the Froms that use it.
struct From {
  RelationPtr relation;
  // One for each column. A variable that is bound already must equal its column.
  std::vector<VariableId> columns;
};

using Clause = std::variant<Bind, Traverse, Path, Filter, Let, Optional, From>;

// Clauses in written order, `where` last. An expression uses only variables bound before it.
struct Pattern {
  std::vector<Clause> clauses;
};

struct Output {
  std::string name;
  Expr value;
};

struct OrderKey {
  Expr value;  // an alias is replaced by a copy of its output's expression
  bool descending = false;
  bool nulls_first = true;  // of the result, whatever the direction; by default !descending
};

// One `nearest`, `distance` or `bm25` call.
struct Ranker {
  enum class Kind : uint8_t { kNearest, kDistance, kBm25 };
  Kind kind = Kind::kNearest;
  VariableId node = 0;
  std::string property;
  Expr query;  // a String, a Vector or a list of numbers; uses no variable of the ranked pattern
};

// Drops the rows that have no score and sorts the rest, best first, ahead of the order keys.
struct Ranking {
  std::vector<Ranker> rankers;   // one, or the arms of `rrf` as an order key
  std::optional<Expr> fusion_k;  // of `rrf`; 60 if left out
  VariableId score = 0;          // a value, F32 or F64; a call repeated in `return` reads this
};

// A ranking used as a relation, `nearest($pop, $d.v, $q, k: 5)`, is the Read `match { from $pop }`
// with that ranking and `k` as its limit, which returns the population's columns, then the score.
struct Read {
  Pattern pattern;
  std::optional<Ranking> ranking;
  // If any holds an aggregate without a block, those that hold none are the group key, and the
  // others use the pattern's variables only inside aggregates.
  std::vector<Output> outputs;
  bool distinct = false;
  // As written, less the ranking; the planner adds the tie-breaks. In a grouped or distinct read a
  // key equals an output, or has one value in all the rows of a group.
  std::vector<OrderKey> order;
  std::optional<Expr> limit;   // an integer that uses no variable
  std::optional<Expr> offset;  // the same: rows to leave out before the limit counts
};

// The arms have the same columns in the same order, and node columns the same type.
struct Union {
  std::vector<RelationPtr> arms;
};

// `rrf` as a relation. It has two columns: the node and its F64 score.
struct Fusion {
  // Each is a Read with one Ranker that returns the ranked node, of one type in all arms, and
  // last the score; or a Read that returns such a node first, in order; or another Fusion.
  std::vector<RelationPtr> arms;
  std::optional<Expr> k;
  std::optional<Expr> weights;  // a list of numbers
};

// A row for each element of a list, in order. The first column is the element, which may be a node
// or an edge. An object's fields follow it.
struct Unnest {
  Expr list;
};

// Runs on the graph of a population's nodes and the links between them. It has two columns: each of
// those nodes, and its F64 rank or the node of least id in its component.
struct Algorithm {
  enum class Kind : uint8_t { kPageRank, kWeakComponents, kStrongComponents };
  Kind kind = Kind::kPageRank;
  // The columns of each From are fresh.
  From population;
  VariableId node = 0;  // one of the population's columns
  // The links: each pair of nodes that these types join, once; or the rows of a source, a target
  // and perhaps a numeric weight.
  std::vector<const EntityType*> edges;
  std::optional<From> links;

  // Of kPageRank.
  std::optional<From> seeds;  // a node, and perhaps a numeric weight
  std::optional<Expr> damping;
  std::optional<Expr> tolerance;
  std::optional<Expr> iterations;

  std::vector<const From*> inputs() const {
    std::vector<const From*> all{&population};
    if (links) all.push_back(&*links);
    if (seeds) all.push_back(&*seeds);
    return all;
  }
};

struct Relation {
  std::variant<Read, Unnest, Union, Fusion, Algorithm> body;
};

struct Assignment {
  std::string property;
  Expr value;
};

// Runs once for each row of its Write's match.
struct Statement {
  enum class Kind : uint8_t { kInsert, kUpsert, kReplace, kUpdate, kDelete };
  Kind kind = Kind::kInsert;
  // For an update or a delete, a variable of the match, which may be an edge of several types.
  // Otherwise a fresh variable of the type written, which `as` names and `returning` reads.
  VariableId target = 0;
  std::vector<Assignment> assignments;
  std::optional<Expr> source_id;  // of a new edge: Strings
  std::optional<Expr> target_id;
  bool if_absent = false;
  // The fields of `target` that an upsert's assignments read, which they do through these
  // variables. The row may be in no table yet, so whoever runs the statement binds them.
  std::vector<Let> row_reads;
  std::optional<Expr> guard;
  std::vector<std::string> guard_properties;  // those of the target that the guard names
  std::vector<OrderKey> order;
  std::optional<Expr> limit;
  std::vector<Output> returning;

  // Whether it brings its own row, as an upsert does too, rather than finding some.
  bool is_insert() const { return kind != Kind::kUpdate && kind != Kind::kDelete; }
  bool states_a_condition() const { return guard || limit || if_absent; }
};

// `update T … where c` and `delete T where c` are Writes of their own, whose match binds one
// anonymous variable and filters it. An insert outside a `match` has an empty match, which gives
// one row, and only its target stays in scope for later Writes.
struct Write {
  Pattern match;
  std::vector<Statement> statements;
};

// A place in a write that not every value of a parameter's type suits.
struct ParameterUse {
  enum class Kind : uint8_t {
    kNeeded,    // null would leave a required property or an endpoint without a value
    kAssigned,  // a value must be in the enum `type`, or in the range of its numbers
    kCompared,  // a value must be in the enum `type`
  };
  Kind kind = Kind::kNeeded;
  std::string owner;  // for messages: "Task.status"
  std::shared_ptr<const Type> type;
};

struct Parameter {
  std::string name;  // without the '$'
  Type type;
  std::optional<Value> default_value;
  bool is_declared = true;  // Classic lets a binding's braces use one that is not
  std::vector<ParameterUse> uses;
  bool goes_to_duration = false;  // so a client's own type for a duration will do
};

struct Query {
  SchemaPtr schema;
  std::string name;
  std::optional<std::string> description;
  std::optional<std::string> instruction;
  std::vector<Parameter> parameters;
  std::vector<Variable> variables;
  std::optional<Read> read;  // or else there are writes
  std::vector<Write> writes;
  bool uses_wildcard = false;  // has a `*` traversal, which a historical snapshot refuses
  uint64_t size_bytes = 0;     // about what all this holds, without the schema
};
using QueryPtr = std::shared_ptr<const Query>;

}  // namespace omnigraph::ir
