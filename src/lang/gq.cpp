#include "lang/gq.h"

#include <utility>

#include "base/strings.h"
#include "lang/check/checker.h"
#include "lang/syntax/parser.h"

namespace omnigraph {
namespace {

std::string_view branch_verb(BranchStatement::Kind kind) {
  using enum BranchStatement::Kind;
  switch (kind) {
    case kCreate: return "create";
    case kDelete: return "delete";
    case kList: return "list";
    case kMerge: return "merge";
    case kMergeBase: return "merge-base";
    case kDiff: break;
  }
  return "diff";
}

std::string list_of_names(const std::vector<std::string>& names) {
  constexpr size_t kShown = 12;
  std::string text;
  for (size_t place = 0; place < names.size() && place < kShown; ++place) {
    text += (place == 0 ? "" : ", ") + names[place];
  }
  return names.size() > kShown ? text + ", …" : text;
}

}  // namespace

QueryFile::QueryFile(std::shared_ptr<const syntax::ParsedFile> parsed)
    : parsed_(std::move(parsed)) {}

Result<QueryFile> QueryFile::parse(std::string_view source, std::string_view file) {
  syntax::Source text = OG_TRY(syntax::Source::open(source, file, syntax::Language::kQuery));
  auto parsed = std::make_shared<syntax::ParsedFile>(syntax::ParsedFile{.source = std::move(text)});
  OG_TRY(syntax::parse_file(*parsed));
  return QueryFile(std::move(parsed));
}

const std::vector<SettingChange>& QueryFile::settings() const { return parsed_->settings; }
const std::vector<QueryDeclaration>& QueryFile::queries() const { return parsed_->declarations; }
const FileStatement& QueryFile::statement() const { return parsed_->statement; }
bool QueryFile::is_explain() const { return parsed_->is_explain; }
uint64_t QueryFile::size_bytes() const { return parsed_->size_bytes; }

bool QueryFile::statement_writes() const {
  using enum BranchStatement::Kind;
  if (const auto* branch = std::get_if<BranchStatement>(&statement())) {
    if (branch->kind == kMerge) return !branch->dry_run;
    return branch->kind == kCreate || branch->kind == kDelete;
  }
  if (std::holds_alternative<CommitStatement>(statement())) return true;
  return std::holds_alternative<CsvStatement>(statement()) && !is_explain();
}

bool QueryFile::is_dry_run() const {
  const auto* branch = std::get_if<BranchStatement>(&statement());
  return branch != nullptr && branch->dry_run;
}

std::string QueryFile::statement_name() const {
  if (const auto* branch = std::get_if<BranchStatement>(&statement())) {
    return fmt::format("branch {}", branch_verb(branch->kind));
  }
  if (const auto* commit = std::get_if<CommitStatement>(&statement())) {
    return commit->publishes ? "commit publish" : "commit drop";
  }
  if (std::holds_alternative<CsvStatement>(statement())) return "load csv";
  return std::holds_alternative<ShowStatement>(statement()) ? "show" : "";
}

Result<size_t> QueryFile::pick(std::string_view name) const {
  const std::vector<QueryDeclaration>& all = queries();
  for (size_t place = 0; place < all.size(); ++place) {
    if (name.empty() ? all.size() == 1 : all[place].name == name) return place;
  }
  const std::string& file = parsed_->source.file();
  if (all.empty()) return fail(Reason::kInvalidQuery, "{} declares no query", file);
  std::vector<std::string> names;
  for (const QueryDeclaration& query : all) names.push_back(query.name);
  if (name.empty()) {
    return fail(Reason::kInvalidQuery, "{} declares several queries, so name one: {}", file,
                list_of_names(names));
  }
  return fail(Reason::kInvalidQuery, "query {} not found in {}, which declares {}{}",
              in_quotes(name), file, list_of_names(names), did_you_mean(name, names));
}

Result<ir::QueryPtr> QueryFile::compile(size_t query, SchemaPtr schema) const {
  const QueryDeclaration& declared = parsed_->declarations[query];
  const syntax::QueryBody& body = parsed_->bodies[query];
  if (body.shares_name) {
    return parsed_->source.refuse({"Q005", body.name.span, "two queries have this name", {}});
  }
  auto checked = std::make_shared<ir::Query>();
  checked->schema = std::move(schema);
  checked->name = declared.name;
  checked->description = declared.description;
  checked->instruction = declared.instruction;
  checked->parameters = declared.parameters;
  OG_TRY(syntax::Checker(parsed_->source, *checked).check(body));
  // A read may search for any text, and finds nothing.
  if (checked->read) {
    for (ir::Parameter& parameter : checked->parameters) parameter.uses.clear();
  }
  return checked;
}

Result<ir::QueryPtr> compile_query(std::string_view source, SchemaPtr schema,
                                   std::string_view name) {
  const QueryFile file = OG_TRY(QueryFile::parse(source, {}));
  return file.compile(OG_TRY(file.pick(name)), std::move(schema));
}

}  // namespace omnigraph
