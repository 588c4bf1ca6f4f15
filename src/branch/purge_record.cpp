#include "branch/purge_record.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/hash.h"
#include "log/fields.h"
#include "log/layout.h"

namespace omnigraph {

IdDigest PurgeRecord::digest_of(std::string_view row_id) const {
  const Sha256 whole = sha256(id.text().append(row_id));
  IdDigest digest{};
  std::copy_n(whole.begin(), digest.size(), digest.begin());
  return digest;
}

std::string PurgeRecord::encode() const {
  std::string bytes;
  ByteWriter out(bytes);
  out.fixed(id);
  write_time(out, time);
  write_optional(out, actor);
  out.fixed(kind);
  for (const auto* names : {&type_names, &property_names}) {
    out.varint(names->size());
    for (const std::string& name : *names) out.sized(name);
  }
  out.byte(leaves_empty ? 1 : 0);
  out.varint(rows.size());
  for (const IdDigest& row : rows) out.fixed(row);
  out.varint(previous);
  return bytes;
}

Result<PurgeRecord> PurgeRecord::decode(std::string_view bytes) {
  ByteReader in(bytes);
  PurgeRecord record{.id = in.fixed<Ulid>(),
                     .time = read_time(in),
                     .actor = read_optional_text(in),
                     .kind = in.fixed<EntityKind>()};
  for (auto* names : {&record.type_names, &record.property_names}) {
    for (size_t left = in.count(); left > 0; --left) names->emplace_back(in.sized());
  }
  record.leaves_empty = in.byte() != 0;
  record.rows.resize(in.count());
  for (IdDigest& row : record.rows) row = in.fixed<IdDigest>();
  record.previous = in.varint();
  if (!in.ok() || !in.at_end() || record.kind > EntityKind::kEdge || record.type_names.empty()) {
    return corrupt(log_prefix(kRetentionLog), "the record of a purge is malformed");
  }
  return record;
}

Status visit_purges(Retention& retention, const RetentionRecord& latest, uint64_t after,
                    const std::function<bool(const PurgeRecord&, const RetentionRecord&)>& visit) {
  for (uint64_t epoch = latest.last_purge; epoch > after;) {
    const RetentionRecord record = OG_TRY(retention.read(epoch));
    const PurgeRecord purge = OG_TRY(PurgeRecord::decode(record.purge));
    if (!visit(purge, record)) break;
    epoch = std::min(purge.previous, epoch - 1);
  }
  return {};
}

}  // namespace omnigraph
