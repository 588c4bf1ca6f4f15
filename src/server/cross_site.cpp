#include "server/cross_site.h"

#include <algorithm>

#include "base/strings.h"

namespace omnigraph {
namespace {

// Addresses, names of one label and the reserved suffixes are in nobody's public DNS zone.
bool is_private_host(std::string_view name) {
  return name.starts_with('[') || name.find_first_not_of("0123456789.") == std::string_view::npos ||
         !name.contains('.') || name.ends_with(".localhost") || name.ends_with(".local") ||
         name.ends_with(".internal");
}

bool is_origin_of_host(std::string_view origin, const std::string& host) {
  return equal_ignoring_case(origin, "http://" + host) ||
         equal_ignoring_case(origin, "https://" + host);
}

}  // namespace

Status refuse_foreign_origin(const RequestHead& request, std::span<const std::string> allowed) {
  const std::optional<std::string> origin = request.header("Origin");
  if (!origin) return {};
  const std::string host = ascii_lower(request.header("Host").value_or(""));
  const auto is_origin_of = [&](std::string_view url) {
    return equal_ignoring_case(*origin, url.substr(0, url.find('/', url.find("://") + 3)));
  };
  if (std::ranges::any_of(allowed, is_origin_of) ||
      (is_origin_of_host(*origin, host) && is_private_host(host.substr(0, host.find(':'))))) {
    return {};
  }
  return fail(Reason::kForbidden, "a web page at {} may call /mcp only with --allow-origin",
              in_quotes(*origin));
}

Status refuse_cross_site(const RequestHead& request, std::span<const std::string> allowed_hosts) {
  const std::string host = ascii_lower(request.header("Host").value_or(""));
  const std::string_view name = std::string_view(host).substr(0, host.find(':'));
  const auto is_name = [&](const std::string& each) { return equal_ignoring_case(each, name); };
  if (!is_private_host(name) && std::ranges::none_of(allowed_hosts, is_name)) {
    return fail(Reason::kForbidden,
                "a server without tokens answers under the name {} only with --allow-host",
                in_quotes(name));
  }
  const std::optional<std::string> site = request.header("Sec-Fetch-Site");
  const std::optional<std::string> origin = request.header("Origin");
  const bool is_other_origin = origin && !is_origin_of_host(*origin, host);
  if (is_other_origin || (site && *site != "same-origin" && *site != "none")) {
    return fail(Reason::kForbidden, "a server without tokens refuses cross-site browser requests");
  }
  return {};
}

}  // namespace omnigraph
