#include <algorithm>
#include <string_view>

#include "fuzz/targets.h"
#include "mcp/page.h"
#include "mcp/page_token.h"
#include "mcp/protocol.h"
#include "text/json_parse.h"

namespace omnigraph::fuzz {

// Whatever the token and the result, a page keeps to its size.
void mcp_page(std::string_view input) {
  const size_t line_end = std::min(input.find('\n'), input.size());
  const PageToken token = PageToken::parse(input.substr(0, line_end)).value_or(PageToken());
  const std::string_view text = input.substr(line_end);
  const Result<Json> value = parse_json(text);
  if (!value) {
    mcp_parse_failure(text, value.error());
    return;
  }
  const Json::Array copies(kPageBytes / value->text().size() + 1, *value);
  ResultPage page("rows", token.place, 100);
  OG_ASSERT(page.finish(Json::object({{"rows", Json::array({*value, copies})}, {"more", copies}})));
  OG_ASSERT(page.json(token.pins).text().size() <= kPageBytes);
}

}  // namespace omnigraph::fuzz
