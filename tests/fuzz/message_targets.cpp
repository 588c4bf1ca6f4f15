#include <cstdint>
#include <string>
#include <string_view>

#include "api/http_binding.h"
#include "api/json_text.h"
#include "api/row_lines.h"
#include "api/streamed_reply.h"
#include "base/hash.h"
#include "base/strings.h"
#include "db/digest.h"
#include "fleet/messages.h"
#include "fuzz/targets.h"
#include "history/feed/cursor.h"
#include "server/admitted_request.h"

namespace omnigraph::fuzz {
namespace {

// What is read from a body must be readable when it is sent on.
bool read_peer_body(const PeerMessage& message) {
  ByteReader in(message.body);
  if (message.kind == MessageKind::kWrite) {
    const auto request = AdmittedRequest::decode(message.body);
    OG_ASSERT(!request || AdmittedRequest::decode(request->encode()));
  } else if (message.kind == MessageKind::kRefusal) {
    const Error refusal = read_refusal(in);
    OG_ASSERT(!in.ok() || is_refusal(refusal.reason()));
  } else {
    read_outcome(in).result.text();
  }
  return true;
}

struct IgnoredRows final : RowSink {
  Status begin(const Json& /*result*/) override { return {}; }
  Status add(const Json& /*row*/) override { return {}; }
  bool reads_members() const override { return false; }
};

}  // namespace

// The messages are exactly the bytes that came, however those were cut.
void peer_messages(std::string_view input) {
  std::string taken;
  const auto take = [&](const PeerMessage& message) {
    taken += message.encode();
    return read_peer_body(message);
  };
  MessageReader reader;
  reader.read(input.substr(0, input.size() / 2), kMaxPassedBytes, take);
  reader.read(input.substr(input.size() / 2), kMaxPassedBytes, take);
  OG_ASSERT(input.starts_with(taken));
}

// A client passes on no byte that the server did not send.
void server_reply(std::string_view input) {
  IgnoredRows ignored;
  RowLinesReader rows(ignored, input.size());
  StringSink output;
  StreamedReply lines(kLinesMediaType, &output);
  const HttpResponse head{.status = 200};
  bool has_rows = true;
  for (const auto part : {input.substr(0, input.size() / 2), input.substr(input.size() / 2)}) {
    has_rows = has_rows && rows.receive(part);
    OG_ASSERT(lines.receive(head, part));
  }
  if (has_rows && rows.is_in_lines()) {
    const Result<Json> result = rows.finish();
    OG_ASSERT(result || result.error().reason() == Reason::kStorageUnavailable);
  }
  OG_ASSERT(input.starts_with(output.text));
  OG_ASSERT(!lines.check_whole(head) || (output.text == input && !lines.failure()));
  json_indented(read_json_text(input));
}

// The input is tried as text, and as the bytes of a cursor whose checksum is right.
void change_cursor(std::string_view input) {
  if (const auto digest = Digest::parse(input)) OG_ASSERT(Digest::parse(digest->text()) == *digest);
  std::string bytes(input);
  ByteWriter(bytes).fixed(hash64(input));
  for (const auto purpose :
       {Cursor::Purpose::kFeed, Cursor::Purpose::kFeedPage, Cursor::Purpose::kCommitPage,
        Cursor::Purpose::kBranchDiffPage, Cursor::Purpose::kPointDiffPage}) {
    for (const std::string& text : {std::string(input), to_hex(bytes)}) {
      const Result<FilteredCursor> read = read_any_cursor(text, purpose);
      if (!read) continue;
      const ChangeFilter filter{.visibility = read->visibility};
      const std::string written = read->cursor.encode(filter);
      const Result<Cursor> again = Cursor::decode(written, purpose, filter);
      OG_ASSERT(again && again->encode(filter) == written);
    }
  }
}

}  // namespace omnigraph::fuzz
