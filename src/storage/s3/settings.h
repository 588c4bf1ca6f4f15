#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "base/error.h"
#include "base/variables.h"

namespace omnigraph {

// An http or https URL with no credentials, query or fragment.
struct ServiceUrl {
  std::string scheme;
  std::string host;  // with the port, unless it is the scheme's own
  std::string path;  // empty, or starting and not ending with '/'

  // Plain http needs AWS_ALLOW_HTTP. A failure never repeats the text, which may hold a secret.
  static Result<ServiceUrl> parse(std::string_view text, const Variables& variables);
  // Where AWS has `service` in `region`.
  static ServiceUrl of_aws(std::string_view service, std::string_view region);

  std::string text() const { return scheme + "://" + host + path; }
};

struct S3Settings {
  std::string bucket;
  std::string prefix;  // empty, or ending with '/'
  std::string region;
  ServiceUrl url;  // of the bucket
  std::string ca_file;
  size_t max_attempts = 8;
  std::chrono::milliseconds timeout{10'000};  // to connect, and between bytes

  std::string bucket_url() const { return url.text(); }
  std::string object_url(std::string_view key) const;
  // "s3://bucket/prefix"
  std::string location() const;
};

// `bucket_and_prefix` is what follows "s3://".
Result<S3Settings> read_s3_settings(std::string_view bucket_and_prefix, const Variables& variables);

}  // namespace omnigraph
