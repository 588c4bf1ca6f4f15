#include "deploy/branch_pattern.h"

#include <algorithm>

#include <fmt/format.h>

#include "base/strings.h"
#include "branch/graph.h"

namespace omnigraph {
namespace {

constexpr std::string_view kActorPlaceholder = "{actor}";

// `rest` follows the character in the actor's name.
bool needs_escape(std::string_view character, std::string_view rest) {
  const auto first = static_cast<unsigned char>(character.front());
  if (first >= 0x80) return !check_branch_name(character);
  if (first == '.') return rest.empty() || rest.starts_with('.');
  return first <= ' ' || first == 0x7f || std::string_view("/%^~").contains(character.front());
}

std::string as_part_of_path(std::string_view actor) {
  const auto continues_character = [](char byte) { return (byte & 0xc0) == 0x80; };
  std::string part;
  while (!actor.empty()) {
    const std::string_view character(
        actor.begin(), std::find_if_not(actor.begin() + 1, actor.end(), continues_character));
    actor.remove_prefix(character.size());
    if (!needs_escape(character, actor)) {
      part += character;
      continue;
    }
    for (const unsigned char byte : character) part += fmt::format("%{:02X}", byte);
  }
  return part;
}

// Taking each literal piece at its first occurrence leaves the most room for those after it.
bool matches_wildcards(std::string_view pattern, std::string_view text) {
  size_t star = pattern.find('*');
  if (star == std::string_view::npos) return text == pattern;
  if (!text.starts_with(pattern.substr(0, star))) return false;
  text.remove_prefix(star);
  while (true) {
    pattern.remove_prefix(star + 1);
    star = pattern.find('*');
    if (star == std::string_view::npos) return text.ends_with(pattern);
    const size_t found = text.find(pattern.substr(0, star));
    if (found == std::string_view::npos) return false;
    text.remove_prefix(found + star);
  }
}

}  // namespace

Result<BranchPattern> BranchPattern::parse(std::string_view text) {
  BranchPattern pattern;
  const size_t actor_at = text.find(kActorPlaceholder);
  pattern.has_actor_ = actor_at != std::string_view::npos;
  if (pattern.has_actor_) pattern.before_actor_ = text.substr(0, actor_at);
  pattern.rest_ = text.substr(pattern.has_actor_ ? actor_at + kActorPlaceholder.size() : 0);

  const auto refuse = [&](std::string_view cause) {
    return fail(Reason::kInvalidInput, "the pattern {} {}", in_quotes(text), cause);
  };
  if ((pattern.before_actor_ + pattern.rest_).find_first_of("{}") != std::string::npos) {
    return refuse("has braces other than one {actor}");
  }
  if (text == kActorPlaceholder) return refuse("would give main to an actor of that name");
  if (pattern.has_actor_ &&
      (pattern.before_actor_.contains('*') || pattern.rest_.find('*') < pattern.rest_.find('/'))) {
    return refuse("could match the branches of other actors: a '*' must follow {actor} and a '/'");
  }
  return pattern;
}

bool BranchPattern::matches(std::string_view branch, std::string_view actor) const {
  if (has_actor_) {
    const std::string start = before_actor_ + as_part_of_path(actor);
    if (!branch.starts_with(start)) return false;
    branch.remove_prefix(start.size());
  }
  return matches_wildcards(rest_, branch);
}

std::string BranchPattern::text_for(std::string_view actor) const {
  return has_actor_ ? before_actor_ + as_part_of_path(actor) + rest_ : rest_;
}

}  // namespace omnigraph
