#include <algorithm>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <string>
#include <string_view>
#include <tuple>
#include <vector>

#include "api/http_binding.h"
#include "api/json_text.h"
#include "api/row_lines.h"
#include "api/streamed_reply.h"
#include "base/hash.h"
#include "base/strings.h"
#include "db/digest.h"
#include "fleet/messages.h"
#include "fuzz/sample.h"
#include "fuzz/targets.h"
#include "history/feed/cursor.h"
#include "server/admitted_request.h"
#include "server/http/contract.h"
#include "server/http/request_parser.h"
#include "transfer/embed/provider_reply.h"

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
    read_as_each_result(read_outcome(in).result.record());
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

// Requests are read one after another, until one is refused or incomplete.
void http_request(std::string_view input) {
  RequestParser parser;
  std::string body;
  for (std::string_view rest = input; !rest.empty();) {
    const bool had_head = parser.has_head();
    const Result<size_t> used = parser.consume(rest, body);
    if (!used && !had_head) contract_of_refusal(parser.head_so_far(), rest);
    if (!used || *used == 0) break;
    rest.remove_prefix(*used);
    if (!had_head && parser.has_head()) {
      const RequestHead head = parser.take_head();
      std::ignore = check_contract(head);
      const Actor ann{"ann"};
      std::ignore = check_conditions(head, &ann);
    }
    if (parser.is_done()) parser.begin_next();
  }
  OG_ASSERT(body.size() <= input.size());
}

// Three lines: the status, the header Retry-After, and the body. The body may hold two vectors of
// three numbers. No error quotes the key.
void embedding_reply(std::string_view input) {
  using Protocol = EmbeddingSettings::Protocol;
  constexpr std::string_view kKey = "sk-0123456789";
  const std::vector<std::string_view> lines = split(input, '\n');
  if (lines.size() < 3) return;
  const HttpResponse response{.status = parse_integer<uint16_t>(lines[0]).value_or(200),
                              .headers = {{"Retry-After", std::string(lines[1])}},
                              .body = std::string(lines[2])};
  const auto pause = requested_pause(response, std::chrono::seconds(1'800'000'000));
  OG_ASSERT(!pause || pause->count() >= 0);
  const ProviderResult<Json> reply = read_provider_reply(response, kKey);
  if (!reply) {
    OG_ASSERT(!reply.error().error.message().contains(kKey));
    return;
  }
  for (const Protocol protocol : {Protocol::kOpenAi, Protocol::kGemini}) {
    for (const size_t count : {1, 2}) {
      const Result<Embeddings> vectors = read_embeddings(*reply, protocol, count, 3);
      if (!vectors) continue;
      OG_ASSERT(vectors->size() == count);
      const auto is_finite = [](float element) { return std::isfinite(element); };
      for (const Result<Value::Vector>& vector : *vectors) {
        OG_ASSERT(!vector || (vector->size() == 3 && std::ranges::all_of(*vector, is_finite)));
      }
    }
  }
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
