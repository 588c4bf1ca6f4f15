#include "cli/shell_suggestions.h"

#include <algorithm>
#include <utility>

#include <fmt/format.h>

#include "base/strings.h"
#include "cli/commands.h"
#include "cli/gq_words.h"
#include "cli/shell_session.h"
#include "lang/check/function_names.h"
#include "value/type.h"

namespace omnigraph {
namespace {

constexpr std::string_view kWriteKeywords = "insert upsert replace update delete";
constexpr std::string_view kStartingKeywords =
    "match query explain branch commit load show set reset";
constexpr std::string_view kKeywordsInQuery =
    "match query where return returning order limit offset distinct as asc desc nulls first last "
    "let from optional not exists and or is null in true false case when then else end contains "
    "starts_with ends_with set if absent all shortest cheapest";

// Keeps the words that start, in any case, with what has been typed.
class Offers {
 public:
  explicit Offers(std::string_view typed) : typed_(typed) {}

  std::string_view typed() const { return typed_; }
  bool fits(std::string_view word) const {
    return equal_ignoring_case(word.substr(0, typed_.size()), typed_);
  }
  void add(std::string word) {
    if (fits(word)) add_anyway(std::move(word));
  }
  void add_anyway(std::string word) { words_.push_back(std::move(word)); }
  void add_all(const auto& words, std::string_view suffix = "") {
    for (const auto& word : words) add(fmt::format("{}{}", word, suffix));
  }
  void add_keywords(std::string_view keywords) { add_all(split(keywords, ' '), " "); }

  Suggestions take() {
    std::ranges::sort(words_);
    words_.erase(std::ranges::unique(words_).begin(), words_.end());
    return {typed_.size(), std::move(words_)};
  }

 private:
  std::string_view typed_;
  std::vector<std::string> words_;
};

std::string_view last_blank_free(std::string_view text) {
  return text.substr(text.find_last_of(" \t\n") + 1);
}

void offer_type_names(Offers& offers, const Json& types, std::string_view suffix = "") {
  for (const Json& type : items_of(types)) offers.add(plain(type["name"]).append(suffix));
}

bool takes_branch(const Operation& operation, const Field& field) {
  return field.value_name == "BRANCH" ||
         (field.positional && operation.command.starts_with("branch ") &&
          operation.name != "branch_create");
}

void offer_arguments(Offers& offers, const Operation& operation, std::string_view previous,
                     const ShellNames& names) {
  const std::vector<const Field*> positionals = positionals_of(operation);
  const Field* field = positionals.empty() ? nullptr : positionals.front();
  for (const Flag& flag : flags_of(operation)) {
    if (offers.typed().starts_with('-') &&
        (flag.role != Flag::Role::kGeneral || flag.name == "format")) {
      offers.add("--" + flag.name + ' ');
    }
    if (previous == "--" + flag.name && flag.takes_value()) field = flag.field;
  }
  if (field == nullptr || offers.typed().starts_with('-')) return;
  offers.add_all(field->choices);
  if (takes_branch(operation, *field)) offers.add_all(names.branches());
  if (operation.runs_gq && field->positional) offers.add_all(names.stored_queries());
}

void offer_command_words(Offers& offers, const std::string& words) {
  const std::string prefix = words.empty() ? "" : words + ' ';
  for (const Operation* operation : commands()) {
    if (!runs_in_shell(*operation) || !operation->command.starts_with(prefix)) continue;
    offers.add(fmt::format("{} ", split(operation->command.substr(prefix.size()), ' ').front()));
  }
}

Suggestions suggest_in_command(std::string_view command, const ShellNames& names) {
  Offers offers(last_blank_free(command));
  std::vector<std::string_view> words =
      split(command.substr(0, command.size() - offers.typed().size()), ' ');
  std::erase(words, "");
  const std::string first(words.empty() ? "" : words.front());
  if (first.empty()) offers.add_all(names.own_commands, " ");
  if (first == "use" || first == "c") offers.add_all(names.branches());
  if (first == "set" || first == "unset") offers.add_all(names.parameters);
  if (first == "d") offer_type_names(offers, names.types());
  if (first == "timing") offers.add_all(split("on off", ' '));
  if (first == "format") {
    offers.add_all(std::ranges::find(general_fields(), "format", &Field::name)->choices);
  }
  if (first == "help") words.erase(words.begin());
  offer_command_words(offers, fmt::to_string(fmt::join(words, " ")));

  const Operation* operation = find_command(first == "again" ? "query" : first);
  if (words.size() > 1 && operation == nullptr) {
    operation = find_command(fmt::format("{} {}", first, words[1]));
  }
  if (operation != nullptr) offer_arguments(offers, *operation, words.back(), names);
  return offers.take();
}

Suggestions suggest_in_branch_statement(std::string_view text, const ShellNames& names) {
  Offers offers(last_blank_free(text));
  const std::vector<GqWord> words = gq_words(text.substr(0, text.size() - offers.typed().size()));
  if (words.size() == 1) offers.add_keywords("create delete list merge merge-base diff");
  if (words.size() < 2) return offers.take();
  const auto follows = [&](std::string_view word) { return words.back().is(word); };
  if (std::ranges::any_of(split("delete merge base diff from into to", ' '), follows)) {
    for (const std::string& name : names.branches()) {
      if (offers.fits(name) || offers.fits('"' + name)) offers.add_anyway(branch_in_gq(name));
    }
  } else if (words.size() > 2) {
    offers.add_keywords(words[1].is("create") ? "from" : "into");
  }
  return offers.take();
}

// Completes a query. Since that is unfinished and cannot be parsed, it goes by the nearby words.
class QuerySuggester {
 public:
  QuerySuggester(std::string_view before, std::string_view after, const ShellNames& names)
      : names_(names), offers_(typed_word(before)) {
    before.remove_suffix(offers_.typed().size());
    words_ = gq_words(before);
    cursor_ = words_.size();
    for (GqWord& word : gq_words(after)) words_.push_back(std::move(word));
  }

  Suggestions run() {
    if (cursor_ == 0) {
      offers_.add_keywords(kStartingKeywords);
      offers_.add_keywords(kWriteKeywords);
    } else if (offers_.typed().starts_with('$')) {
      offer_variables();
    } else {
      types_ = names_.types();
      offer_names();
    }
    return offers_.take();
  }

 private:
  static std::string_view typed_word(std::string_view text) {
    size_t start = text.size();
    while (start > 0 && syntax::continues_name(text[start - 1])) --start;
    if (start > 0 && (text[start - 1] == '$' || text[start - 1] == '@')) --start;
    return text.substr(start);
  }

  // A place before the first word wraps around, and so is past the last.
  const GqWord& at(size_t place) const { return place < words_.size() ? words_[place] : nothing_; }
  const GqWord& back(size_t count) const { return at(cursor_ - count); }

  static bool starts_write(const GqWord& word) {
    return std::ranges::count(split(kWriteKeywords, ' '), ascii_lower(word.text)) > 0;
  }
  static bool is_edge(const Json& type) { return type["kind"] == Json("edge"); }

  // Null if there is none. A pattern spells an edge type with a small letter.
  const Json* type_named(const GqWord& word) const {
    for (const Json& type : items_of(types_)) {
      if (type["name"] == Json(word.text)) return &type;
    }
    return edge_named(word);
  }

  const Json* edge_named(const GqWord& word) const {
    for (const Json& type : items_of(types_)) {
      if (is_edge(type) && word.is(plain(type["name"]))) return &type;
    }
    return nullptr;
  }

  const Json* type_of(const std::string& variable) const {
    for (size_t place = 0; place < words_.size(); ++place) {
      if (at(place).text != variable) continue;
      const Json* bound = at(place + 1).is(":") ? type_named(at(place + 2)) : nullptr;
      if (bound == nullptr && at(place - 1).is("as")) bound = written_type(place);
      if (bound != nullptr) return bound;
    }
    return type_at_an_edge(variable);
  }

  // For `$a edge $b`, which may also be `$a $e:edge $b` or have a range of hops.
  const Json* type_at_an_edge(const std::string& variable) const {
    for (size_t place = 0; place < words_.size(); ++place) {
      const Json* edge = at(place - 1).is(".") ? nullptr : edge_named(at(place));
      if (edge == nullptr) continue;
      size_t left = at(place - 1).is("<") ? place - 2 : place - 1;
      if (at(left).is(":")) left -= 2;
      size_t right = at(place + 1).is(">") ? place + 2 : place + 1;
      if (at(right).is("{")) {
        while (right < words_.size() && !at(right).is("}")) ++right;
        ++right;
      }
      if (at(left).text != variable && at(right).text != variable) continue;
      const bool is_left = at(left).text == variable;
      // An edge is walked backwards if the other end has the type that this one would have.
      const bool is_source =
          is_left != is_bound_to(at(is_left ? right : left), (*edge)[is_left ? "from" : "to"]);
      return type_named({.text = plain((*edge)[is_source ? "from" : "to"])});
    }
    return nullptr;
  }

  bool is_bound_to(const GqWord& variable, const Json& type_name) const {
    for (size_t place = 0; place < words_.size(); ++place) {
      if (at(place).text == variable.text && at(place + 1).is(":")) {
        return Json(at(place + 2).text) == type_name;
      }
    }
    return false;
  }

  // The type that the last write statement before `end` names.
  const Json* written_type(size_t end) const {
    while (end > 0 && !starts_write(at(end - 1))) --end;
    return end > 0 ? type_named(at(end)) : nullptr;
  }

  // The place of the innermost bracket that is open at the cursor; else past the last word.
  size_t open_bracket() const {
    size_t closed = 0;
    for (size_t place = cursor_; place-- > 0;) {
      if (at(place).is("}") || at(place).is(")") || at(place).is("]")) ++closed;
      const bool opens = at(place).is("{") || at(place).is("(") || at(place).is("[");
      if (opens && closed-- == 0) return place;
    }
    return words_.size();
  }

  // The type whose properties the braces around the cursor give values to.
  const Json* type_of_braces() const {
    const size_t brace = open_bracket();
    if (!at(brace).is("{")) return nullptr;
    if (!at(brace - 1).is("set")) return type_named(at(brace - 1));
    const GqWord& target = at(brace - 2);
    return target.is_variable() ? type_of(target.text) : type_named(target);
  }

  void offer_properties(const Json* type, std::string_view suffix = "") {
    if (type == nullptr) return;
    for (const Json& property : items_of((*type)["properties"])) {
      offers_.add(plain(property["name"]).append(suffix));
    }
  }

  void offer_edges() {
    for (const Json& type : items_of(types_)) {
      std::string name = plain(type["name"]);
      if (is_edge(type)) offers_.add(name.replace(0, 1, ascii_lower(name.substr(0, 1))) + ' ');
    }
  }

  void offer_variables() {
    for (const std::string& name : names_.parameters) offers_.add('$' + name);
    for (const GqWord& word : words_) {
      if (word.is_variable()) offers_.add(word.text);
    }
  }

  void offer_types_of_variable() {
    const size_t bracket = open_bracket();
    if (at(bracket).is("(") && at(bracket - 2).is("query")) {
      for (uint8_t scalar = 0; scalar <= std::to_underlying(Scalar::kJson); ++scalar) {
        offers_.add(std::string(scalar_name(Scalar{scalar})));
      }
    } else if (back(3).is_variable() && !back(4).is(":") && edge_named(back(4)) == nullptr) {
      offer_edges();
    } else {
      offer_type_names(offers_, types_);
    }
  }

  void offer_names() {
    if (back(1).is(".")) {
      const Json* type = type_of(back(2).text);
      offer_properties(type);
      if (type != nullptr) offers_.add_all(split(is_edge(*type) ? "@id @src @dst" : "@id", ' '));
      return;
    }
    if (back(1).is(":") && back(2).is_variable()) return offer_types_of_variable();
    if (starts_write(back(1))) return offer_type_names(offers_, types_, " ");
    if (const Json* type = type_of_braces();
        type != nullptr && (back(1).is("{") || back(1).is(","))) {
      if (is_edge(*type)) offers_.add_all(split("from to", ' '), ": ");
      return offer_properties(type, ": ");
    }
    if (back(1).is_variable() || (back(1).is("<") && back(2).is_variable())) {
      offer_edges();
      // Of all that may follow a variable, only edges are hard to remember.
      if (offers_.typed().empty()) return;
    }
    offer_properties(written_type(cursor_));
    offers_.add_keywords(kKeywordsInQuery);
    if (!at(0).is("explain")) offers_.add_keywords(kWriteKeywords);
    offers_.add_all(syntax::function_names(), "(");
  }

  const ShellNames& names_;
  Offers offers_;
  std::vector<GqWord> words_;  // without the one that is being typed
  size_t cursor_ = 0;          // how many of them come before that
  const GqWord nothing_;
  Json types_;
};

}  // namespace

Suggestions suggest(const ShellInput& input, std::string_view after, const ShellNames& names) {
  const std::string_view text = input.unfinished().text;
  if (input.unfinished().kind == ShellEntry::Kind::kCommand) {
    return suggest_in_command(text.substr(1), names);
  }
  if (first_word(text) == "branch" && last_blank_free(text).size() < text.size()) {
    return suggest_in_branch_statement(text, names);
  }
  if (input.is_in_string_or_comment()) return {};
  return QuerySuggester(text, after, names).run();
}

}  // namespace omnigraph
