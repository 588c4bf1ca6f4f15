#include <algorithm>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "base/hash_map.h"
#include "base/memory_budget.h"
#include "base/strings.h"
#include "lang/syntax/parser.h"

namespace omnigraph::syntax {
namespace {

// Settings, statements, and the order in which a file may have them.
class FileParser {
 public:
  FileParser(ParsedFile& file, std::vector<Token> tokens)
      : file_(file), in_(file.source, std::move(tokens)) {}

  Status run() {
    in_.use_syntax_code("Q003");
    while (at_setting()) OG_TRY(setting());
    if (!file_.settings.empty() && in_.at(TokenKind::kEnd)) {
      return in_.unexpected("a query or a statement: a setting lasts only for its file");
    }
    if (!at_statement()) return queries();
    in_.use_syntax_code("Q004");
    OG_TRY(statement());
    in_.use_syntax_code("Q004");
    if (in_.at(TokenKind::kEnd)) return {};
    return in_.unexpected("the end of the text: a statement is alone in its file");
  }

 private:
  bool at_setting() const { return in_.at("set") || in_.at("reset"); }
  bool at_statement() const {
    return in_.at("branch") || in_.at("commit") || in_.at("load") || in_.at("explain") ||
           in_.at("show");
  }
  Failure malformed(Span span, std::string expected) const {
    return file_.source.refuse({"Q004", span, std::move(expected), {}});
  }

  Status queries() {
    StringMap<size_t> places;
    while (!in_.at(TokenKind::kEnd)) {
      if (at_statement()) return malformed(in_.peek().span, "a statement is alone in its file");
      in_.use_syntax_code(at_setting() ? "Q003" : "Q001");
      if (at_setting()) return in_.unexpected("`query`: settings go at the top of the file");
      if (!in_.at("query")) {
        return in_.unexpected("`query name(…) {…}` or a statement",
                              {"query", "branch", "commit", "load", "explain", "show"});
      }
      OG_TRY(query());
      const size_t last = file_.bodies.size() - 1;
      const size_t first = places.try_emplace(file_.bodies[last].name.text, last).first->second;
      file_.bodies[first].shares_name = file_.bodies[last].shares_name = first != last;
    }
    return {};
  }

  Status query() {
    in_.use_syntax_code("Q001");
    return QueryParser(in_).query(file_.declarations.emplace_back(), file_.bodies.emplace_back());
  }

  Result<std::string> setting_name(bool may_be_all) {
    if (may_be_all && in_.accept("all")) return "all";
    const Name name = OG_TRY(in_.expect_name(TokenKind::kName, "the name of a setting"));
    const std::vector<std::string> known = Settings::names();
    if (std::ranges::find(known, name.text) != known.end()) return name.text;
    return file_.source.refuse({"Q003", name.span,
                                fmt::format("unknown setting {}", in_quotes(name.text)),
                                suggestion(name.text, known)});
  }

  Status setting() {
    const bool is_reset = in_.at("reset");
    const Span first = in_.advance();
    SettingChange& change = file_.settings.emplace_back();
    change.name = OG_TRY(setting_name(is_reset));
    if (!is_reset) {
      OG_TRY(in_.expect("="));
      if (in_.at(TokenKind::kInteger) || in_.at(TokenKind::kName)) {
        change.value = in_.take_name().text;
      } else if (in_.at(TokenKind::kString)) {
        change.value = OG_TRY(in_.expect_string());
      } else {
        return in_.unexpected("a number, a word or a string");
      }
      const Status checked = Settings().set(change.name, *change.value, SettingSource::kFile);
      if (!checked) {
        const std::string* problem =
            checked.error().details()["diagnostic"]["expected"].as_string();
        return file_.source.refuse({"Q003", in_.since(first), *problem, {}});
      }
    }
    return in_.expect(";");
  }

  Status statement() {
    file_.is_explain = in_.accept("explain");
    if (file_.is_explain && in_.at("query")) return query();
    if (file_.is_explain && !in_.at("load")) return in_.unexpected("`query` or `load csv`");
    if (in_.accept("show")) {
      file_.statement = ShowStatement{OG_TRY(setting_name(true))};
      return in_.expect(";");
    }
    if (in_.accept("branch")) {
      file_.statement = OG_TRY(branch());
    } else if (in_.accept("commit")) {
      file_.statement = OG_TRY(commit());
    } else {
      file_.statement = OG_TRY(csv());
    }
    in_.accept(";");
    return {};
  }

  Result<std::string> branch_name() {
    if (in_.at(TokenKind::kString)) return in_.expect_string();
    const bool is_cut_short = in_.peek(1).span.begin == in_.peek().span.end &&
                              (in_.at("-", 1) || in_.at("/", 1) || in_.at(".", 1));
    if (in_.at(TokenKind::kName) && !is_cut_short) return in_.take_name().text;
    return in_.unexpected("a branch name, in quotes unless it is one word in small letters");
  }

  Result<BranchStatement::Kind> branch_verb() {
    using enum BranchStatement::Kind;
    if (in_.accept("create")) return kCreate;
    if (in_.accept("delete")) return kDelete;
    if (in_.accept("list")) return kList;
    if (in_.accept("diff")) return kDiff;
    if (!in_.accept("merge")) {
      return in_.unexpected("`create`, `delete`, `list`, `merge`, `merge-base` or `diff`",
                            {"create", "delete", "list", "merge", "diff"});
    }
    if (!in_.accept("-")) return kMerge;
    OG_TRY(in_.expect("base"));
    return kMergeBase;
  }

  Result<BranchStatement> branch() {
    using enum BranchStatement::Kind;
    BranchStatement parsed;
    parsed.kind = OG_TRY(branch_verb());
    if (parsed.kind == kList) return parsed;
    parsed.branch = OG_TRY(branch_name());
    if (parsed.kind == kDelete) return parsed;

    parsed.compares_points = parsed.kind == kDiff && in_.accept("to");
    const bool names_other =
        parsed.compares_points || in_.accept(parsed.kind == kCreate ? "from" : "into");
    if (names_other && parsed.kind == kCreate && in_.at("commit") &&
        in_.at(TokenKind::kString, 1)) {
      in_.advance();
      parsed.from_commit = OG_TRY(in_.expect_string());
    } else if (names_other) {
      parsed.other = OG_TRY(branch_name());
    }
    parsed.as_commit = parsed.kind == kMerge && in_.accept("as");
    if (parsed.as_commit) OG_TRY(in_.expect("commit"));
    parsed.dry_run = parsed.kind == kMerge && in_.accept("dry");
    if (parsed.dry_run) OG_TRY(in_.expect("run"));
    if (parsed.kind == kDiff) OG_TRY(diff_page(parsed));
    return parsed;
  }

  Status diff_page(BranchStatement& parsed) {
    if (in_.accept("after")) {
      OG_TRY(in_.expect("page"));
      parsed.page_token = OG_TRY(in_.expect_string());
    }
    if (in_.accept("limit")) parsed.limit = OG_TRY(in_.expect_unsigned("a number of changes"));
    return {};
  }

  Result<CommitStatement> commit() {
    CommitStatement parsed{.publishes = in_.accept("publish")};
    if (!parsed.publishes && !in_.accept("drop")) {
      return in_.unexpected("`publish` or `drop`", {"publish", "drop"});
    }
    if (!in_.at(TokenKind::kString)) return in_.unexpected("a commit's id, in quotes");
    parsed.id = OG_TRY(in_.expect_string());
    return parsed;
  }

  Result<CsvStatement> csv() {
    const Span first = in_.advance();
    CsvStatement parsed;
    OG_TRY(in_.expect("csv"));
    parsed.uri = OG_TRY(in_.expect_string());
    OG_TRY(in_.expect("into"));
    if (!in_.at("node") && !in_.at("edge")) return in_.unexpected("`node:Type` or `edge:Type`");
    parsed.kind = in_.at("node") ? EntityKind::kNode : EntityKind::kEdge;
    in_.advance();
    OG_TRY(in_.expect(":"));
    parsed.type = OG_TRY(in_.expect_name(TokenKind::kTypeName, "a type name")).text;

    StringSet given;
    while (in_.at("mode") || in_.at("delimiter") || in_.at("header") || in_.at("columns")) {
      const Name option = in_.take_name();
      const std::string name = ascii_lower(option.text);
      if (!given.insert(name).second) {
        return malformed(option.span, fmt::format("`{}` is given twice", name));
      }
      OG_TRY(csv_option(name, parsed));
    }
    if (parsed.mode.empty()) return malformed(in_.since(first), "`load csv` needs a `mode`");
    if (!parsed.header && parsed.columns.empty()) {
      return malformed(in_.since(first), "`load csv` needs `header` or `columns (…)`");
    }
    return parsed;
  }

  Status csv_option(std::string_view option, CsvStatement& parsed) {
    if (option == "header") {
      parsed.header = true;
    } else if (option == "mode") {
      if (in_.at("append") || in_.at("insert")) parsed.mode = "append";
      if (in_.at("merge") || in_.at("replace")) parsed.mode = "merge";
      if (in_.at("upsert") || in_.at("overwrite")) parsed.mode = ascii_lower(in_.text());
      if (parsed.mode.empty()) return in_.unexpected("`append`, `merge`, `upsert` or `overwrite`");
      in_.advance();
    } else if (option == "delimiter") {
      const Span span = in_.peek().span;
      const std::string text = OG_TRY(in_.expect_string());
      if (text.size() != 1 || text[0] == '"' || text[0] < ' ' || text[0] > '~') {
        return malformed(span, "a delimiter is one printable ASCII character other than a quote");
      }
      parsed.delimiter = text[0];
    } else {
      OG_TRY(in_.expect("("));
      do {
        parsed.columns.push_back(OG_TRY(in_.expect_name(TokenKind::kName, "a column name")).text);
      } while (in_.accept(","));
      OG_TRY(in_.expect(")"));
    }
    return {};
  }

  ParsedFile& file_;
  Cursor in_;
};

// No node is larger than an expression with its place in an array, and each has a token of its own
// that is not mere punctuation. The text is kept whole, by query, and in names and literals.
uint64_t most_tree_bytes(const Source& source, const std::vector<Token>& tokens) {
  const uint64_t nodes = std::ranges::count_if(tokens, [&](const Token& token) {
    return token.kind != TokenKind::kSymbol ||
           !std::string_view(",.:(){}]").contains(source.text(token.span).front());
  });
  return nodes * (sizeof(Expression) + 4 * sizeof(void*)) + 3 * source.text().size();
}

}  // namespace

Status parse_file(ParsedFile& file) {
  MemoryReservation memory;
  OG_TRY(memory.cover(file.source.text().size() * sizeof(Token)));
  std::vector<Token> tokens = OG_TRY(tokenize(file.source));
  file.size_bytes = most_tree_bytes(file.source, tokens);
  OG_TRY(memory.cover(file.size_bytes));
  return FileParser(file, std::move(tokens)).run();
}

}  // namespace omnigraph::syntax
