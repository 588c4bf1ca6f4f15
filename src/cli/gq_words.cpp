#include "cli/gq_words.h"

#include <algorithm>

#include "base/json.h"
#include "base/strings.h"

namespace omnigraph {

bool GqWord::is(std::string_view word) const { return equal_ignoring_case(text, word); }

std::vector<GqWord> gq_words(std::string_view text) {
  const auto source = syntax::Source::open(text, {}, syntax::Language::kQuery);
  if (!source) return {};
  const auto tokens = syntax::tokenize(*source);
  if (!tokens) return {};
  std::vector<GqWord> words;
  for (const auto& [kind, span] : *tokens) {
    if (kind == syntax::TokenKind::kEnd) break;
    words.push_back({kind, std::string(source->text(span)), span.end});
  }
  return words;
}

std::string branch_in_gq(const std::string& name) {
  const bool is_word =
      syntax::starts_name(name[0]) && std::ranges::all_of(name, syntax::continues_name);
  return is_word ? name : Json(name).text();
}

}  // namespace omnigraph
