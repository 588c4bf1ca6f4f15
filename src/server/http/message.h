#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.h"

namespace omnigraph {

using HeaderList = std::vector<std::pair<std::string, std::string>>;

// The value of a header, with its repetitions joined by commas.
std::optional<std::string> find_header(const HeaderList& headers, std::string_view name);

struct RequestHead {
  std::string method;
  std::string target;
  HeaderList headers;
  std::optional<uint64_t> body_bytes;  // unknown for a chunked body
  bool is_http_1_0 = false;
  bool keeps_alive = true;

  // Still percent-encoded.
  std::string_view path() const;
  std::string_view query() const;
  std::optional<std::string> header(std::string_view name) const {
    return find_header(headers, name);
  }
  // Without a copy. Empty unless the header is there exactly once.
  std::string_view sole_header(std::string_view name) const;
};

struct Reply {
  int status = 200;
  std::string_view media_type = "application/json";  // unless `headers` has a Content-Type
  HeaderList headers;
  std::string body;
};

// The error's status and JSON body, with the headers that the status calls for.
Reply error_reply(const Error& error);

// Appends the status line and the headers, but not the empty line after them. Characters that a
// header cannot hold become spaces. `contract` is the value of Omnigraph-Http-Api.
void write_reply_head(std::string& out, const Reply& reply, std::string_view contract);

}  // namespace omnigraph
