#include "server/admitted_request.h"

#include <memory>
#include <utility>

#include "base/bytes.h"
#include "fleet/messages.h"
#include "log/fields.h"
#include "text/json_bytes.h"

namespace omnigraph {
namespace {

void write_identity(ByteWriter& out, const ActorPtr& actor) {
  out.byte(actor ? 1 : 0);
  if (!actor) return;
  out.sized(actor->name);
  out.sized(actor->issuer);
  out.varint(actor->groups.size());
  for (const std::string& group : actor->groups) out.sized(group);
}

ActorPtr read_identity(ByteReader& in) {
  if (in.byte() == 0) return nullptr;
  Actor actor{std::string(in.sized()), std::string(in.sized())};
  for (size_t left = in.count(); left > 0 && in.ok(); --left) actor.groups.emplace_back(in.sized());
  return std::make_shared<const Actor>(std::move(actor));
}

}  // namespace

std::string AdmittedRequest::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.sized(operation);
  write_json_bytes(out, fields, StringBytes::kVerbatim);
  write_identity(out, actor);
  out.byte(may_read ? 1 : 0);
  out.fixed(encoding);
  out.varint(query_memory_bytes);
  write_time(out, query_timeout);
  out.fixed(assumptions);
  return bytes;
}

std::optional<AdmittedRequest> AdmittedRequest::decode(std::string_view bytes) {
  ByteReader in(bytes);
  AdmittedRequest admitted{.operation = std::string(in.sized()),
                           .fields = read_json_bytes(in),
                           .actor = read_identity(in),
                           .may_read = in.byte() != 0,
                           .encoding = in.fixed<Encoding>(),
                           .query_memory_bytes = in.varint(),
                           .query_timeout = read_time(in),
                           .assumptions = in.fixed<uint64_t>()};
  return in.ok() && in.at_end() ? std::optional(std::move(admitted)) : std::nullopt;
}

}  // namespace omnigraph
