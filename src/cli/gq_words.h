#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "lang/source/lexer.h"

namespace omnigraph {

struct GqWord {
  syntax::TokenKind kind = syntax::TokenKind::kEnd;
  std::string text;
  size_t end = 0;  // in the source

  // In any case, as keywords may be.
  bool is(std::string_view word) const;
  bool is_variable() const { return kind == syntax::TokenKind::kVariable; }
};

// The tokens of GQ that need not parse. None if it has a character that GQ does not.
std::vector<GqWord> gq_words(std::string_view text);

// A branch's name as a statement takes it: in quotes, unless it is one word in small letters.
std::string branch_in_gq(const std::string& name);

}  // namespace omnigraph
