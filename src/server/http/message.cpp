#include "server/http/message.h"

#include <algorithm>

#include "api/errors.h"
#include "api/http_binding.h"
#include "base/strings.h"
#include "server/http/request_parser.h"

namespace omnigraph {
namespace {

void write_header_line(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value);
  const auto is_control = [](char each) { return static_cast<unsigned char>(each) < ' '; };
  std::replace_if(out.end() - std::ssize(value), out.end(), is_control, ' ');
  out += "\r\n";
}

}  // namespace

std::optional<std::string> find_header(const HeaderList& headers, std::string_view name) {
  std::optional<std::string> joined;
  for (const auto& [key, value] : headers) {
    if (key.size() != name.size() || !equal_ignoring_case(key, name)) continue;
    joined = joined ? *joined + ", " + value : value;
  }
  return joined;
}

std::string_view RequestHead::sole_header(std::string_view name) const {
  const std::string* found = nullptr;
  for (const auto& [key, value] : headers) {
    if (key.size() != name.size() || !equal_ignoring_case(key, name)) continue;
    if (found != nullptr) return {};
    found = &value;
  }
  return found != nullptr ? *found : std::string_view();
}

std::string_view RequestHead::path() const {
  return std::string_view(target).substr(0, target.find('?'));
}

std::string_view RequestHead::query() const {
  return std::string_view(target).substr(std::min(path().size() + 1, target.size()));
}

Reply error_reply(const Error& error) {
  Reply reply{.status = http_status(error.reason()), .body = error_body(error).text()};
  if (reply.status == 401) reply.headers.emplace_back("WWW-Authenticate", "Bearer");
  if (reply.status == 429) reply.headers.emplace_back("Retry-After", "1");
  if (const std::string* methods = error.details()["allow"].as_string()) {
    reply.headers.emplace_back("Allow", *methods);
  }
  return reply;
}

void write_reply_head(std::string& out, const Reply& reply, std::string_view contract) {
  out.append("HTTP/1.1 ").append(std::to_string(reply.status)).append(" ");
  out.append(status_phrase(reply.status)).append("\r\n");
  write_header_line(out, kHttpApiHeader, contract);
  if (!reply.media_type.empty() && !find_header(reply.headers, "Content-Type")) {
    write_header_line(out, "Content-Type", reply.media_type);
  }
  for (const auto& [name, value] : reply.headers) write_header_line(out, name, value);
}

}  // namespace omnigraph
