#include <optional>
#include <string>
#include <vector>

#include "cli/shell_input.h"
#include "cli/shell_session.h"
#include "cli/shell_suggestions.h"
#include "fuzz/targets.h"
#include "text/json_parse.h"

namespace omnigraph::fuzz {
namespace {

ShellNames sample_shell_names() {
  const auto types = [] {
    return *parse_json(R"([{"kind": "node", "name": "Doc", "properties": [{"name": "title"}]},
      {"kind": "edge", "name": "Cites", "from": "Doc", "to": "Doc", "properties": []}])");
  };
  const auto names = [] { return std::vector<std::string>{"main", "review/a"}; };
  return {types, names, names, {"n"}, {"use"}};
}

}  // namespace

// The entries do not depend on how the input was cut, and completion works wherever it is cut.
void shell(std::string_view input) {
  ShellInput whole;
  if (!whole.add(input)) return;
  whole.finish();

  ShellInput halves;
  const size_t cut = input.empty() ? 0 : static_cast<uint8_t>(input.back()) % input.size();
  OG_ASSERT(halves.add(input.substr(0, cut)).has_value());
  OG_ASSERT(suggest(halves, input.substr(cut), sample_shell_names()).replaced_bytes <= cut);
  OG_ASSERT(halves.add(input.substr(cut)).has_value());
  halves.finish();

  const ShellSession session{.branch = "review/a", .parameters = Json::object({{"n", 1}})};
  while (const std::optional<ShellEntry> entry = whole.take()) {
    const std::optional<ShellEntry> same = halves.take();
    OG_ASSERT(same && same->text == entry->text && same->line == entry->line);
    if (entry->kind != ShellEntry::Kind::kGq) continue;
    const Result<CommandLine> line = session.line_of_gq(entry->body(), {});
    OG_ASSERT(line || line.error().reason() != Reason::kInternal);
  }
  OG_ASSERT(!halves.take());
}

}  // namespace omnigraph::fuzz
