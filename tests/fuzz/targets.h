#pragma once

#include <string_view>

// Each takes any bytes. It may refuse them, but must not crash, hang or allocate without bound.
namespace omnigraph::fuzz {

// The input is text.
void schema(std::string_view input);
void gq(std::string_view input);
void csv(std::string_view input);
void jsonl(std::string_view input);
void json_value(std::string_view input);
void jwt(std::string_view input);
void policy_file(std::string_view input);
void trust_file(std::string_view input);
void feed(std::string_view input);
void shell(std::string_view input);

// The input is the token of an MCP page, and on further lines JSON.
void mcp_page(std::string_view input);

// The input is a cursor or a page token of a listing of changes, or a digest.
void change_cursor(std::string_view input);

// The input is what a server sends: to a client, and to another server.
void server_reply(std::string_view input);
void peer_messages(std::string_view input);

// The input is a row's write marks, or the record of an idempotency key.
void row_records(std::string_view input);

// The input is an Arrow stream.
void arrow(std::string_view input);

// The input is a retention record, the record of a purge in it or in a feed, or part of an archive.
void rewrite(std::string_view input);

// The input is the name of a hidden branch.
void proposal_name(std::string_view input);

// The input is a list of edits to what a sample graph stores. Checksums are made right again
// afterwards, so that the damage reaches the decoders.
void log_entry(std::string_view input);
void checkpoint(std::string_view input);
void segment(std::string_view input);
void search_index(std::string_view input);
void order_page(std::string_view input);

}  // namespace omnigraph::fuzz
