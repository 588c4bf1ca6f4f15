#include "cli/shell_session.h"

#include <algorithm>
#include <set>
#include <utility>
#include <variant>

#include <fmt/format.h>

#include "base/strings.h"
#include "cli/gq_words.h"
#include "cli/shell_input.h"
#include "lang/gq.h"
#include "lang/syntax/bound_names.h"

namespace omnigraph {
namespace {

bool is_query_body(std::string_view gq) {
  const std::string word = first_word(gq);
  return std::ranges::count(split("match insert upsert replace update delete", ' '), word) > 0;
}

// The head shares the body's first line, so that errors give the lines as they were typed.
std::string declared_query(std::string_view gq, const Json& parameters) {
  const bool explains = first_word(gq) == "explain";
  const std::string_view body = explains ? trim(gq.substr(first_word(gq).size())) : gq;
  if (!is_query_body(body)) return std::string(gq);
  const auto with_head = [&](const std::set<std::string>& declarations) {
    return fmt::format("{}query shell({}) {{ {}\n}}", explains ? "explain " : "",
                       fmt::join(declarations, ", "), body);
  };
  if (parameters == Json::object()) return with_head({});
  // A parameter would hide the query's own variable of that name.
  const std::set<std::string> own = syntax::bound_names(with_head({}));
  std::set<std::string> declarations;
  for (const GqWord& word : gq_words(body)) {
    if (!word.is_variable() || own.contains(word.text.substr(1))) continue;
    if (const Json* value = parameters.find(word.text.substr(1))) {
      declarations.insert(fmt::format("{}: {}", word.text, inferred_type(*value)));
    }
  }
  return with_head(declarations);
}

// A statement that names no second branch means main, but in a shell people mean the current one.
void name_current_branch(std::string& gq, const BranchStatement& statement,
                         const std::string& branch) {
  using enum BranchStatement::Kind;
  const BranchStatement::Kind kind = statement.kind;
  if (kind != kCreate && kind != kMerge && kind != kMergeBase && kind != kDiff) return;
  const std::vector<GqWord> words = gq_words(gq);
  const size_t name = kind == kMergeBase ? 4 : 2;  // `merge-base` is three words
  OG_ASSERT(name < words.size());
  if (name + 1 < words.size()) {
    const GqWord& next = words[name + 1];
    if (next.is("from") || next.is("into") || next.is("to")) return;
  }
  gq.insert(words[name].end,
            fmt::format(" {} {}", kind == kCreate ? "from" : "into", branch_in_gq(branch)));
}

bool is_settled(const CommandLine& line, const Field& field) {
  return std::ranges::any_of(line.operation->fields, [&](const Field& other) {
    return line.fields.find(other.name) != nullptr &&
           (&other == &field || std::ranges::count(other.excludes, field.name) > 0 ||
            std::ranges::count(field.excludes, other.name) > 0);
  });
}

void default_to_branch(CommandLine& line, const std::string& branch) {
  for (const Field& field : line.operation->fields) {
    if (field.fallback == Json("main") && !is_settled(line, field)) {
      line.fields.set(field.name, branch);
    }
  }
}

// Those that the line itself gives win.
void add_parameters(CommandLine& line, Json parameters) {
  if (parameters == Json::object() || line.operation->find_field("params") == nullptr) return;
  if (const Json::Object* given = line.fields["params"].as_object()) {
    for (const auto& [name, value] : *given) parameters.set(name, value);
  }
  line.fields.set("params", std::move(parameters));
}

void add_settings(CommandLine& line, const std::map<std::string, std::string>& settings) {
  if (settings.empty() || line.operation->find_field("set") == nullptr) return;
  Json all = Json::array();
  for (const auto& [name, value] : settings) all.push(fmt::format("{}={}", name, value));
  for (const Json& given : items_of(line.fields["set"])) all.push(given);
  line.fields.set("set", std::move(all));
}

Status check_for_shell(const CommandLine& line) {
  if (!runs_in_shell(*line.operation)) {
    return fail(Reason::kUsage, "'{}' does not work on an open graph; run it outside the shell",
                line.words);
  }
  if (line.has("positional")) {
    return fail(Reason::kUsage, "unexpected argument {}", in_quotes(line.text("positional")));
  }
  for (const std::string_view flag :
       split("store uri server target cluster graph profile as stats", ' ')) {
    if (line.has(flag)) return fail(Reason::kUsage, "--{} is given when the shell starts", flag);
  }
  return {};
}

// All but the branch and the parameters.
Result<CommandLine> session_line(const ShellSession& session, std::vector<std::string> words) {
  for (const std::string& word : words) {
    if (word == "-" || (word.starts_with("--") && word.ends_with("=-"))) {
      return fail(Reason::kUsage, "standard input is the shell's own; name a file in place of '-'");
    }
  }
  CommandLine line = OG_TRY(parse_command_line(std::move(words)));
  if (line.has("help")) return line;
  OG_TRY(check_for_shell(line));
  for (const auto& [name, value] : *session.general.as_object()) {
    const bool has_own_format = line.has("json") || !line.operation->output_media_type.empty();
    if (!line.has(name) && (name != "format" || !has_own_format)) line.general.set(name, value);
  }
  add_settings(line, session.settings);
  return line;
}

}  // namespace

bool runs_in_shell(const Operation& operation) {
  return operation.scope == Scope::kGraph && operation.run != nullptr;
}

std::string inferred_type(const Json& parameter) {
  if (parameter.is_null()) return "String?";
  if (parameter.as_string() != nullptr) return "String";
  if (parameter.as_bool()) return "Bool";
  if (parameter.as_int()) return "I64";
  if (parameter.as_uint()) return "U64";
  if (parameter.as_number()) return "F64";
  if (parameter.as_array() == nullptr) return "Json";
  std::set<std::string> types;
  for (const Json& item : items_of(parameter)) {
    types.insert(item.is_null() || item.as_array() != nullptr ? "Json" : inferred_type(item));
  }
  if (types.contains("F64")) types.erase("I64");
  if (types.size() > 1 || types.contains("Json")) return "Json";
  return fmt::format("[{}]", types.empty() ? "String" : *types.begin());
}

Result<CommandLine> ShellSession::line_of_gq(std::string_view gq,
                                             std::vector<std::string> flags) const {
  std::string source = declared_query(gq, parameters);
  const QueryFile file = OG_TRY(QueryFile::parse(source, "query"));
  const auto* on_branches = std::get_if<BranchStatement>(&file.statement());
  if (on_branches != nullptr) name_current_branch(source, *on_branches, branch);

  bool writes = file.statement_writes();
  Json used = Json::object();
  for (const QueryDeclaration& query : file.queries()) {
    writes = query.is_mutation && !file.is_explain();
    for (const ir::Parameter& declared : query.parameters) {
      if (const Json* value = parameters.find(declared.name)) used.set(declared.name, *value);
    }
  }
  flags.insert(flags.begin(), {writes ? "mutate" : "query", "-e", std::move(source)});
  CommandLine line = OG_TRY(session_line(*this, std::move(flags)));
  if (on_branches == nullptr) default_to_branch(line, branch);
  add_parameters(line, std::move(used));
  return line;
}

Result<CommandLine> ShellSession::line_of_command(std::vector<std::string> words) const {
  CommandLine line = OG_TRY(session_line(*this, std::move(words)));
  if (line.has("help")) return line;
  default_to_branch(line, branch);
  add_parameters(line, parameters);
  return line;
}

Status ShellSession::change_setting(std::string_view gq) {
  // In GQ a setting cannot stand alone.
  const QueryFile file = OG_TRY(QueryFile::parse(fmt::format("{}\n; show all;", gq), "query"));
  for (const auto& [name, value] : file.settings()) {
    if (value) {
      OG_TRY(Settings().set(name, *value, SettingSource::kRequest));
      settings[name] = *value;
    } else if (name == "all") {
      settings.clear();
    } else {
      settings.erase(name);
    }
  }
  return {};
}

}  // namespace omnigraph
