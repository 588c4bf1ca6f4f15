#include "api/oauth.h"

#include <arpa/inet.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/limits.h"
#include "base/strings.h"
#include "text/json_parse.h"

namespace omnigraph {
namespace {

constexpr auto kProviderTimeout = std::chrono::seconds(10);

std::string_view authority_of(std::string_view url) {
  const size_t scheme_end = url.find("://");
  if (scheme_end == std::string_view::npos) return {};
  url.remove_prefix(scheme_end + 3);
  return url.substr(0, url.find_first_of("/?#"));
}

bool is_loopback_url(std::string_view url) {
  const std::string_view authority = authority_of(url);
  const std::string host(authority.substr(0, authority.find(':')));
  in_addr address{};
  return host == "localhost" || authority.starts_with("[::1]") ||
         (host.starts_with("127.") && ::inet_pton(AF_INET, host.c_str(), &address) == 1);
}

bool is_description(const ProviderReply& reply) {
  return reply.status == 200 && reply.body.as_object() != nullptr;
}

}  // namespace

Status check_provider_url(std::string_view url) {
  const std::string_view authority = authority_of(url);
  if (authority.contains('@')) return fail(Reason::kInvalidInput, "the URL may hold no password");
  const auto is_plain = [](char each) { return each > ' ' && each <= '~' && each != '\\'; };
  if (!authority.empty() && std::ranges::all_of(url, is_plain) &&
      (url.starts_with("https://") || (url.starts_with("http://") && is_loopback_url(url)))) {
    return {};
  }
  return fail(Reason::kInvalidInput, "{} is not an https:// URL; http:// is only for localhost",
              in_quotes(url));
}

Result<ProviderReply> ask_provider(HttpClient& client, HttpRequest request) {
  request.headers.push_back({"Accept", "application/json"});
  request.timeout = kProviderTimeout;
  request.max_response_bytes = kMiB;
  request.bypass_proxy = is_loopback_url(request.url);
  const HttpResult response = client.send(request);
  if (!response) {
    return fail(Reason::kStorageUnavailable, "the identity provider cannot be reached: {}",
                response.error().error.message());
  }
  if (response->status >= 500 || response->status == 429) {
    return fail(Reason::kStorageUnavailable, "the identity provider answers {} at {}",
                response->status, in_quotes(request.url));
  }
  return ProviderReply{response->status, parse_json(response->body).value_or(Json())};
}

Result<Json> discover_issuer(HttpClient& client, const std::string& issuer) {
  const std::string base = issuer.substr(0, issuer.find_last_not_of('/') + 1);
  const std::string openid_url = base + "/.well-known/openid-configuration";
  ProviderReply reply = OG_TRY(ask_provider(client, {.url = openid_url}));
  // An unknown path may also get a redirect, a refusal or a web page.
  if (!is_description(reply)) {
    std::string oauth_url = base;
    oauth_url.insert(base.find("://") + 3 + authority_of(base).size(),
                     "/.well-known/oauth-authorization-server");
    reply = OG_TRY(ask_provider(client, {.url = oauth_url}));
  }
  if (!is_description(reply)) {
    return fail(Reason::kInvalidInput, "{} does not describe an issuer (status {})",
                in_quotes(openid_url, kKiB), reply.status);
  }
  if (reply.body["issuer"] != Json(issuer)) {
    return fail(Reason::kInvalidInput, "the issuer calls itself {}, not {}",
                in_quotes(plain(reply.body["issuer"])), in_quotes(issuer));
  }
  return std::move(reply.body);
}

Result<std::string> issuer_endpoint(const Json& description, std::string_view name) {
  std::string url = plain(description[name]);
  if (url.empty()) return fail(Reason::kInvalidInput, "the issuer has no {}", name);
  const bool is_downgrade =
      plain(description["issuer"]).starts_with("https://") && !url.starts_with("https://");
  if (is_downgrade || !check_provider_url(url)) {
    return fail(Reason::kInvalidInput, "the issuer's {} is not an https:// URL", name);
  }
  return url;
}

}  // namespace omnigraph
