#include "storage/s3/settings.h"

#include <algorithm>
#include <cctype>

#include "base/text.h"
#include "storage/object_store.h"
#include "storage/s3/profile.h"

namespace omnigraph {
namespace {

bool is_alphanumeric_or(std::string_view text, std::string_view others) {
  return !text.empty() && std::ranges::all_of(text, [&](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || others.contains(c);
  });
}

Status read_bucket_and_prefix(std::string_view text, S3Settings& settings) {
  const size_t slash = std::min(text.find('/'), text.size());
  settings.bucket = text.substr(0, slash);
  // The text is not repeated, in case it is "key:secret@bucket".
  if (!is_alphanumeric_or(settings.bucket, ".-_") || settings.bucket.starts_with('.')) {
    return fail(Reason::kInvalidInput,
                "an S3 URI is s3://BUCKET/PREFIX, where BUCKET has only letters, digits, '.', '-' "
                "and '_'");
  }
  std::string_view prefix = text.substr(slash);
  while (prefix.starts_with('/')) prefix.remove_prefix(1);
  while (prefix.ends_with('/')) prefix.remove_suffix(1);
  if (prefix.empty()) return {};
  if (!check_key(prefix) || !is_utf8(prefix)) {
    return fail(Reason::kInvalidInput,
                "the S3 prefix {} must be UTF-8 with no empty, '.' or '..' parts",
                in_quotes(prefix));
  }
  settings.prefix = std::string(prefix) + "/";
  return {};
}

Result<ServiceUrl> choose_bucket_url(const S3Settings& settings, const Variables& variables,
                                     const Variables& profile) {
  auto endpoint = variables.first_of({"AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"});
  if (!endpoint) endpoint = profile.text("endpoint_url");
  ServiceUrl url = ServiceUrl::of_aws("s3", settings.region);
  if (endpoint) url = OG_TRY(ServiceUrl::parse(*endpoint, variables));
  // A dot in the bucket would not match the wildcard of AWS's certificate.
  const bool fits_host =
      is_alphanumeric_or(settings.bucket, "-") && settings.bucket == ascii_lower(settings.bucket);
  if (OG_TRY(variables.flag("AWS_S3_FORCE_PATH_STYLE")).value_or(endpoint || !fits_host)) {
    url.path += "/" + settings.bucket;
  } else {
    url.host = settings.bucket + "." + url.host;
  }
  return url;
}

}  // namespace

Result<ServiceUrl> ServiceUrl::parse(std::string_view text, const Variables& variables) {
  const size_t separator = text.find("://");
  ServiceUrl url{.scheme = ascii_lower(text.substr(0, separator))};
  std::string_view rest = separator == std::string_view::npos ? "" : text.substr(separator + 3);
  while (rest.ends_with('/')) rest.remove_suffix(1);
  url.host = ascii_lower(rest.substr(0, rest.find('/')));
  url.path = rest.substr(url.host.size());
  if ((url.scheme != "http" && url.scheme != "https") || !is_alphanumeric_or(url.host, ".-_:[]") ||
      !is_alphanumeric_or(url.path + "/", "/.-_~")) {
    return fail(Reason::kInvalidInput,
                "an AWS endpoint (AWS_ENDPOINT_URL, AWS_ENDPOINT_URL_S3) must look like "
                "https://HOST[:PORT][/PATH], with no user, password or query");
  }
  if (url.host.ends_with(url.scheme == "http" ? ":80" : ":443"))
    url.host.erase(url.host.rfind(':'));
  if (url.scheme == "http" && !OG_TRY(variables.flag("AWS_ALLOW_HTTP")).value_or(false)) {
    return fail(Reason::kInvalidInput,
                "the endpoint {} is not encrypted; set AWS_ALLOW_HTTP=true to use it anyway",
                url.text());
  }
  return url;
}

ServiceUrl ServiceUrl::of_aws(std::string_view service, std::string_view region) {
  const std::string_view suffix = region.starts_with("cn-") ? ".cn" : "";
  return {"https", fmt::format("{}.{}.amazonaws.com{}", service, region, suffix), ""};
}

std::string S3Settings::object_url(std::string_view key) const {
  return fmt::format("{}/{}{}", url.text(), percent_encode(prefix, "/"), percent_encode(key, "/"));
}

std::string S3Settings::location() const {
  std::string text = fmt::format("s3://{}/{}", bucket, prefix);
  text.pop_back();
  return text;
}

Result<S3Settings> read_s3_settings(std::string_view bucket_and_prefix,
                                    const Variables& variables) {
  S3Settings settings;
  OG_TRY(read_bucket_and_prefix(bucket_and_prefix, settings));
  const Variables profile = OG_TRY(read_aws_profile(variables)).settings;
  settings.region = variables.first_of({"AWS_REGION", "AWS_DEFAULT_REGION"})
                        .value_or(profile.text("region").value_or("us-east-1"));
  if (!is_alphanumeric_or(settings.region, "-_")) {
    return fail(Reason::kInvalidInput, "{} is not an AWS region; set AWS_REGION, as in us-east-1",
                in_quotes(settings.region));
  }
  settings.url = OG_TRY(choose_bucket_url(settings, variables, profile));
  settings.ca_file =
      variables.text("AWS_CA_BUNDLE").value_or(profile.text("ca_bundle").value_or(""));
  if (const auto attempts = OG_TRY(variables.number("AWS_MAX_ATTEMPTS", 1, 100))) {
    settings.max_attempts = *attempts;
  }
  if (const auto timeout = OG_TRY(variables.number("OMNIGRAPH_S3_TIMEOUT_MS", 1, 3'600'000))) {
    settings.timeout = std::chrono::milliseconds(*timeout);
  }
  return settings;
}

}  // namespace omnigraph
