#include "cli/credentials.h"

#include <algorithm>
#include <cctype>
#include <span>

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/limits.h"
#include "base/strings.h"
#include "base/variables.h"
#include "cli/config.h"
#include "storage/local/directories.h"
#include "storage/local/output_file.h"
#include "text/text_input.h"

namespace omnigraph {
namespace {

// Empty if there is no file.
Result<std::string> read_credentials(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0) return "";
  if ((status.st_mode & 077) != 0) {
    return fail(Reason::kInvalidInput, "others can read or change {}; run chmod 600 on it",
                in_quotes(path));
  }
  return read_text_file(path, kMaxSourceBytes);
}

struct SplitCredentials {
  std::vector<std::string_view> own;  // the lines under [server]
  std::string others;
};

SplitCredentials split_credentials(std::string_view text, std::string_view server) {
  SplitCredentials parts;
  bool inside = false;
  for (const std::string_view line : split(trim(text), '\n')) {
    const std::string_view bare = trim(line);
    if (bare.starts_with('[') && bare.ends_with(']')) {
      inside = trim(bare.substr(1, bare.size() - 2)) == server;
    }
    if (inside) parts.own.push_back(bare);
    if (!inside && !bare.empty()) parts.others.append(line).append(1, '\n');
  }
  return parts;
}

bool is_quoted(std::string_view value) {
  return value.size() >= 2 && value.front() == value.back() &&
         (value.front() == '"' || value.front() == '\'');
}

std::string value_in(std::span<const std::string_view> lines, std::string_view key) {
  for (const std::string_view line : lines) {
    const size_t sign = line.find('=');
    if (sign == std::string_view::npos || trim(line.substr(0, sign)) != key) continue;
    const std::string_view value = trim(line.substr(sign + 1));
    return std::string(is_quoted(value) ? value.substr(1, value.size() - 2) : value);
  }
  return {};
}

// As value_in() reads it back.
Result<std::string> written_value(std::string_view token) {
  const std::string value = OG_TRY(checked_token(token));
  return is_quoted(value) ? '"' + value + '"' : value;
}

Result<std::string> section_of(std::string_view server, const StoredCredential& credential) {
  std::string text =
      fmt::format("[{}]\ntoken = {}\n", server, OG_TRY(written_value(credential.token)));
  if (credential.granted_under.empty()) return text;
  return text + fmt::format(
                    "granted_under = {}\nrenew_at = {}\nexpires_at = {}\nrefresh_token = {}\n",
                    credential.granted_under, credential.renew_at.count(),
                    credential.expires_at.count(), OG_TRY(written_value(credential.refresh_token)));
}

}  // namespace

Result<std::string> checked_token(std::string_view token) {
  token = trim(token);
  if (std::ranges::all_of(token, [](char each) { return each >= ' ' && each <= '~'; })) {
    return std::string(token);
  }
  return fail(Reason::kInvalidInput, "the token holds a character that a header cannot carry");
}

Result<std::string> credentials_path() {
  const std::string directory = config_directory();
  if (directory.empty()) return fail(Reason::kInvalidInput, "set HOME or OMNIGRAPH_HOME");
  return directory + "/credentials";
}

std::string token_of_variable(std::string_view server) {
  std::string variable = "OMNIGRAPH_TOKEN_";
  for (const unsigned char each : server) {
    variable += each == '-' ? '_' : static_cast<char>(std::toupper(each));
  }
  return std::string(trim(process_variable(variable)));
}

StoredCredential credential_in(std::string_view text, std::string_view server) {
  constexpr uint64_t kLatestSecond = uint64_t{1} << 40;  // still fits in microseconds
  const std::vector<std::string_view> lines = split_credentials(text, server).own;
  const auto time = [&](std::string_view key) {
    const uint64_t second = parse_integer<uint64_t>(value_in(lines, key)).value_or(0);
    return std::chrono::seconds(std::min(second, kLatestSecond));
  };
  return {value_in(lines, "token"), value_in(lines, "granted_under"), time("renew_at"),
          time("expires_at"), value_in(lines, "refresh_token")};
}

Result<std::string> with_credential(std::string_view text, std::string_view server,
                                    const std::optional<StoredCredential>& credential) {
  const auto is_odd = [](unsigned char each) { return each <= ' ' || each == '[' || each == ']'; };
  if (std::ranges::any_of(server, is_odd)) {
    return fail(Reason::kInvalidInput, "a server's name holds no space or bracket: {}",
                in_quotes(server));
  }
  std::string changed = split_credentials(text, server).others;
  if (credential) changed += OG_TRY(section_of(server, *credential));
  return changed;
}

Result<StoredCredential> stored_credential(std::string_view server) {
  return credential_in(OG_TRY(read_credentials(OG_TRY(credentials_path()))), server);
}

Result<std::string> find_token(const std::optional<std::string>& server) {
  std::string token = server ? token_of_variable(*server) : "";
  if (server && token.empty()) token = OG_TRY(stored_credential(*server)).token;
  return checked_token(token.empty() ? process_variable("OMNIGRAPH_BEARER_TOKEN") : token);
}

Result<CredentialsWriter> CredentialsWriter::lock(bool waits) {
  CredentialsWriter writer;
  writer.path_ = OG_TRY(credentials_path());
  const std::string directory = parent_directory(writer.path_);
  OG_TRY(make_directories(directory, 0700));
  writer.lock_ = OG_TRY(File::open(directory, O_RDONLY | O_DIRECTORY));
  if (::flock(writer.lock_.descriptor(), waits ? LOCK_EX : LOCK_EX | LOCK_NB) != 0) {
    return file_failure("lock", directory);
  }
  return writer;
}

Status CredentialsWriter::store(std::string_view server,
                                const std::optional<StoredCredential>& credential) const {
  const std::string stored = OG_TRY(read_credentials(path_));
  const std::string text = OG_TRY(with_credential(stored, server, credential));
  if (text == stored) return {};
  const std::unique_ptr<OutputFile> file = OG_TRY(OutputFile::create(path_, 0600));
  OG_TRY(file->write(text));
  return file->finish();
}

}  // namespace omnigraph
