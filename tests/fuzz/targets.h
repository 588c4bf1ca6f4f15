#pragma once

#include <string_view>

// Each takes any bytes. It may refuse them, but must not crash, hang or allocate without bound.
// None opens a connection. The folder seeds/NAME has sample inputs.
namespace omnigraph::fuzz {

// The input is text, or an Arrow stream.
void schema(std::string_view input);
void gq(std::string_view input);
void csv(std::string_view input);
void jsonl(std::string_view input);
void arrow(std::string_view input);
void json_value(std::string_view input);
void search_terms(std::string_view input);
void feed(std::string_view input);
void shell(std::string_view input);

// The input is what says who a caller is, or what it may do.
void jwt(std::string_view input);
void key_set(std::string_view input);
void issuer_description(std::string_view input);
void credentials(std::string_view input);
void trust_file(std::string_view input);
void policy_file(std::string_view input);

// The input is what a client sends.
void http_request(std::string_view input);
void transaction_steps(std::string_view input);
void merge_choices(std::string_view input);
void change_cursor(std::string_view input);
void mcp_page(std::string_view input);

// The input is what a server sends.
void server_reply(std::string_view input);
void peer_messages(std::string_view input);
void embedding_reply(std::string_view input);

// The input is something stored. If that has a checksum, the target adds the right one.
void format_stamp(std::string_view input);
void log_record(std::string_view input);
void retention_record(std::string_view input);
void purge_record(std::string_view input);
void archive(std::string_view input);
void backup_record(std::string_view input);
void term_notice(std::string_view input);
void proposal_name(std::string_view input);
void table_changes(std::string_view input);
void write_marks(std::string_view input);
void idempotency_record(std::string_view input);
void age_notes(std::string_view input);
void replica_position(std::string_view input);

// The input is a list of edits to what a sample graph stores. Checksums are made right again
// afterwards, so that the damage reaches the decoders.
void log_entry(std::string_view input);
void checkpoint(std::string_view input);
void segment(std::string_view input);
void search_index(std::string_view input);
void order_page(std::string_view input);
void stored_order(std::string_view input);

// The input is rows that pass through a temporary file.
void spill(std::string_view input);

}  // namespace omnigraph::fuzz
