#include "transfer/stream/stream_line.h"

#include <algorithm>
#include <array>
#include <bit>
#include <span>
#include <utility>

#include "base/strings.h"
#include "branch/write_rights.h"
#include "value/value_size.h"

namespace omnigraph {
namespace {

// A line's verdict and its acknowledgement, less the id and the error that they quote.
constexpr size_t kAcknowledgementBytes = 512;

Result<WriteId> read_write_id(const StreamMember& member) {
  if (const auto id = parse_uuid(member.text)) return *id;
  return fail(Reason::kInvalidInput,
              "$stream.{} must be a UUID, such as \"0198c0de-0000-7000-8000-000000000001\"",
              member.name);
}

Result<Sha256> read_predecessor_token(std::string_view text) {
  if (const auto token = parse_token(text)) return *token;
  return fail(Reason::kInvalidInput,
              "$stream.predecessor_token must be null, or \"sha256:\" and 64 hexadecimal digits");
}

Result<StreamMode> read_stream_mode(std::string_view name) {
  if (name == "replace") return StreamMode::kReplace;
  if (name == "patch") return StreamMode::kPatch;
  if (name == "create") return StreamMode::kCreate;
  return fail(Reason::kInvalidInput, R"($stream.mode must be "replace", "patch" or "create")");
}

Status read_stream_object(std::span<const StreamMember> members, StreamLine& line) {
  const auto write_id = std::ranges::find(members, "write_id", &StreamMember::name);
  if (write_id == members.end()) {
    return fail(Reason::kInvalidInput,
                "the line needs a \"$stream\" object with write_id and predecessor_token");
  }
  line.write_id = OG_TRY(read_write_id(*write_id));
  size_t predecessors = 0;
  for (const StreamMember& member : members) {
    if (&*std::ranges::find(members, member.name, &StreamMember::name) != &member) {
      return fail(Reason::kInvalidInput, "$stream repeats its member {}", in_quotes(member.name));
    }
    if (member.name == "predecessor_token") {
      ++predecessors;
      if (!member.is_null) line.predecessor_token = OG_TRY(read_predecessor_token(member.text));
    } else if (member.name == "predecessor_write_id") {
      ++predecessors;
      if (!member.is_null) line.predecessor_write_id = OG_TRY(read_write_id(member));
    } else if (member.name == "mode") {
      line.mode = OG_TRY(read_stream_mode(member.text));
    } else if (member.name != "write_id") {
      return fail(
          Reason::kInvalidInput, "$stream has an unknown member {}{}", in_quotes(member.name),
          member.name == "contributor" ? ": the contributor is always the authenticated actor"
                                       : "");
    }
  }
  if (predecessors == 1) return {};
  return fail(Reason::kInvalidInput,
              "$stream needs exactly one of predecessor_token and predecessor_write_id; the token "
              "of a key that was never streamed is null");
}

// A node with neither key nor id is named after its write, so that a retry finds it again.
std::string id_from_write(const WriteId& write_id) {
  const auto halves = std::bit_cast<std::array<uint64_t, 2>>(write_id);
  return Ulid{std::byteswap(halves[0]), std::byteswap(halves[1])}.text();
}

}  // namespace

size_t StreamChunk::size_bytes() const {
  size_t bytes = text.size();
  for (const StreamLine& line : lines) {
    bytes += sizeof line + kAcknowledgementBytes + 2 * line.row.id.size() + line.source_id.size() +
             line.target_id.size();
    for (const Value& value : line.row.values) bytes += sizeof value + heap_bytes(value);
  }
  return bytes;
}

StreamParser::StreamParser(const Snapshot& snapshot, WriteOptions write)
    : schema_(snapshot.shared_schema()),
      write_(std::move(write)),
      writable_(write_.rights.writable.of(schema_)),
      parser_(as_seen_by_caller(snapshot, write_), LineGrammar::kStream) {}

Result<StreamChunk> StreamParser::parse(std::string text) {
  StreamChunk chunk{.text = std::move(text), .schema = schema_};
  const std::vector<std::string_view> texts = split(chunk.text, '\n');
  chunk.lines.reserve(texts.size());
  for (const std::string_view line_text : texts) {
    if (trim(line_text).empty()) continue;
    StreamLine& line = chunk.lines.emplace_back();
    Status parsed = parse_line(line_text, line);
    if (parsed) continue;
    if (parsed.error().reason() == Reason::kStorageUnavailable) return Failure(parsed.error());
    line.malformed = std::move(parsed).error();
  }
  return chunk;
}

Status StreamParser::parse_line(std::string_view text, StreamLine& line) {
  const Status parsed = parser_.parse(text, parsed_);
  // Even a bad line's acknowledgement should say which write it was.
  const Status named = read_stream_object(parsed_.stream, line);
  line.type = parsed_.type;
  if (line.type != nullptr && writable_.schema() != schema_) {
    line.type = schema_->find(line.type->id);
    // A token is a hash of the whole row, so even a patch could test guesses at hidden values.
    if (!writable_.shows_all_of(*line.type)) return unwritable(write_, schema_, *line.type);
  }
  OG_TRY(parsed);
  line.row.id = std::move(parsed_.entity.id);
  OG_TRY(named);

  const EntityType& type = *line.type;
  if (parsed_.is_delete) {
    if (line.mode != StreamMode::kReplace) {
      return fail(Reason::kInvalidInput, "a deletion takes no $stream.mode");
    }
    // It would be acknowledged, and the row that was meant would stay.
    if (!is_possible_id(type, line.row.id)) {
      return fail(Reason::kInvalidInput,
                  "no {} can have the id {}; spell it as `export` and @id do", type.name,
                  in_quotes(line.row.id));
    }
    line.mode = StreamMode::kDelete;
  } else {
    if (line.row.id.empty() && type.key.empty()) {
      if (type.is_edge()) {
        return fail(Reason::kInvalidInput, "a streamed edge needs an \"id\", since {} has no @key",
                    type.name);
      }
      line.row.id = id_from_write(*line.write_id);
    }
    line.row.values = std::move(parsed_.entity.values);
    line.source_id = std::move(parsed_.entity.source_id);
    line.target_id = std::move(parsed_.entity.target_id);
  }

  TypeTools& tools = tools_.try_emplace(type.id, type).first->second;
  line.payload_digest = tools.hasher.digest(line.mode, line.source_id, line.target_id,
                                            line.row.values, parsed_.given);
  // After the digest, so that a retry survives a change of the defaults.
  fill_defaults(type, line.row.values, [&](size_t place) -> bool { return parsed_.given[place]; });
  if (line.mode == StreamMode::kPatch) {
    line.given = parsed_.given;
  } else if (line.mode != StreamMode::kDelete) {
    if (Status checked = tools.checker.check(line.row.values); !checked) {
      line.violation = std::move(checked).error();
    }
  }
  if (line.mode == StreamMode::kDelete || type.checks.empty()) return {};
  for (size_t index = 0; index < line.row.values.size() && !line.violation; ++index) {
    Status checked = refuse_outdated_matches(type, index, {&line.row.values[index], 1});
    if (!checked) line.violation = std::move(checked).error();
  }
  return {};
}

}  // namespace omnigraph
