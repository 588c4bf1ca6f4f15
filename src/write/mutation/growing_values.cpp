#include "write/mutation/growing_values.h"

#include <algorithm>
#include <string>
#include <utility>

#include "query/plan/analysis.h"
#include "value/value_size.h"

namespace omnigraph {
namespace {

bool mentions_variable(const ir::Expr& expr, ir::VariableId variable) {
  return std::ranges::count(mentions_of(expr).variables(), variable) > 0;
}

// Whether the expression, unless it or `old` is null, is `old` with something added at that end
// which does not depend on it.
bool only_adds_to(const ir::Expr& expr, ir::VariableId old, bool at_front) {
  using enum ir::Op;
  if (expr.op == kVariable) return expr.index == old;
  const bool joins = expr.op == kConcat || expr.op == kConcatLists;
  if (!joins && expr.op != kCoalesce && expr.op != kIf) return false;
  // After anything but `old` itself, the rest of a coalesce could replace a value that is not null.
  if (expr.op == kCoalesce && expr.arguments[0].op != kVariable) return false;
  const size_t last = expr.arguments.size() - 1;
  for (size_t place = 0; place <= last; ++place) {
    const bool carries_old =
        expr.op == kIf ? place % 2 == 1 || place == last : place == (joins && at_front ? last : 0);
    const ir::Expr& argument = expr.arguments[place];
    if (carries_old ? !only_adds_to(argument, old, at_front) : mentions_variable(argument, old)) {
      return false;
    }
  }
  return true;
}

// The assignment to the property that is read, if no other assignment reads it.
const ir::Assignment* sole_reader(const ir::Statement& upsert, const ir::Let& read) {
  const ir::Assignment* own = nullptr;
  for (const ir::Assignment& assignment : upsert.assignments) {
    if (assignment.property == read.value.property) {
      own = &assignment;
    } else if (mentions_variable(assignment.value, read.variable)) {
      return nullptr;
    }
  }
  return own;
}

Value joined_parts(const std::vector<Value>& parts) {
  if (parts.front().kind() == Value::Kind::kString) {
    std::string text;
    for (const Value& part : parts) text += part.as_string();
    return Value(std::move(text));
  }
  Value::List list;
  for (const Value& part : parts) {
    list.insert(list.end(), part.as_list().begin(), part.as_list().end());
  }
  return Value(std::move(list));
}

}  // namespace

GrowingValues::GrowingValues(const ir::Statement& upsert, const EntityType& type,
                             size_t key_count) {
  for (const ir::Let& read : upsert.row_reads) {
    if (read.value.op != ir::Op::kProperty) continue;
    const size_t index = *type.index_of(read.value.property);
    const Property& property = type.properties[index];
    // A @check is tried on the text that each run gives.
    const bool is_free_text =
        property.type.is(Scalar::kString) &&
        std::ranges::count(type.checks, property.column, &CheckConstraint::column) == 0;
    if (!property.type.is_list() && !is_free_text) continue;
    const ir::Assignment* own = sole_reader(upsert, read);
    if (own == nullptr) continue;
    const bool at_front = !only_adds_to(own->value, read.variable, false);
    if (at_front && !only_adds_to(own->value, read.variable, true)) continue;
    growing_.push_back({index, at_front, std::vector<std::vector<Value>>(key_count)});
  }
}

void GrowingValues::set_aside(size_t key, std::vector<Value>& values) {
  for (Growing& growing : growing_) {
    Value& value = values[growing.property];
    std::vector<Value>& parts = growing.parts[key];
    if (value.is_null()) {
      for (const Value& part : parts) size_bytes_ -= heap_bytes(part);
      parts.clear();
      continue;
    }
    size_bytes_ += heap_bytes(value);
    const bool is_text = value.kind() == Value::Kind::kString;
    parts.push_back(std::exchange(value, is_text ? Value("") : Value(Value::List())));
  }
}

void GrowingValues::restore(size_t key, std::vector<Value>& values) {
  for (Growing& growing : growing_) {
    Value& value = values[growing.property];
    std::vector<Value> parts = std::move(growing.parts[key]);
    if (value.is_null() || parts.empty()) continue;
    parts.push_back(std::move(value));
    if (growing.at_front) std::ranges::reverse(parts);
    value = joined_parts(parts);
  }
}

}  // namespace omnigraph
