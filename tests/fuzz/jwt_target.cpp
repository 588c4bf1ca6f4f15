#include <vector>

#include "base/strings.h"
#include "fuzz/targets.h"
#include "server/oidc/jwt.h"
#include "text/json_parse.h"

namespace omnigraph::fuzz {

// A token on the first line, and a JWK on the second.
void jwt(std::string_view input) {
  const std::vector<std::string_view> lines = split(input, '\n');
  if (lines.size() < 2) return;
  const Result<Jwt> token = Jwt::read(lines[0]);
  const auto key = SigningKey::from_jwk(parse_json(lines[1]).value_or(Json()));
  if (token && key) key->has_signed(*token);
}

}  // namespace omnigraph::fuzz
