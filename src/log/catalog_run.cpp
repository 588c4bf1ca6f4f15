#include "log/catalog_run.h"

#include <algorithm>
#include <utility>

#include "base/hash.h"
#include "log/fields.h"
#include "log/layout.h"

namespace omnigraph {
namespace {

constexpr uint64_t kRecordsPerPage = 8;

uint64_t page_of_name(const CatalogRun& run, std::string_view name) {
  return hash64(name, run.id.low) % run.page_count;
}

std::string page_name(const CatalogRun& run, uint64_t page) {
  return fmt::format("{}#{}", run.key(), page);
}

}  // namespace

void BranchRecord::encode(ByteWriter& out) const {
  out.sized(name);
  out.varint(std::to_underlying(id));
  out.byte(std::to_underlying(state));
  origin.encode(out);
  out.fixed(created_from);
  out.varint(used_version);
  out.varint(epoch);
  write_optional(out, actor);
}

BranchRecord BranchRecord::decode(ByteReader& in) {
  BranchRecord record;
  record.name = in.sized();
  record.id = static_cast<BranchId>(in.varint());
  record.state = static_cast<State>(in.byte());
  record.origin = CommitPosition::decode(in);
  record.created_from = in.fixed<Ulid>();
  record.used_version = in.varint();
  record.epoch = in.varint();
  record.actor = read_optional_text(in);
  if (record.state > State::kDeleted || record.id >= kRetentionLog ||
      record.origin.branch >= record.id || record.origin.slot == 0) {
    in.fail();
  }
  return record;
}

Result<CatalogRun> CatalogRun::write(ObjectStore& store, Ulid id,
                                     const std::vector<BranchRecord>& records) {
  CatalogRun run{id, records.size(), records.size() / kRecordsPerPage + 1};
  std::vector<std::string> pages(run.page_count);
  size_t fullest = 0;
  for (const BranchRecord& record : records) {
    std::string& page = pages[page_of_name(run, record.name)];
    ByteWriter out(page);
    record.encode(out);
    fullest = std::max(fullest, page.size());
  }
  std::string bytes;
  for (uint64_t page = 0; page < run.page_count; ++page) {
    pages[page].resize(fullest);
    bytes += with_checksum(std::move(pages[page]), page_name(run, page));
  }
  run.page_bytes = bytes.size() / run.page_count;
  OG_TRY(store.put(run.key(), bytes));
  return run;
}

std::string CatalogRun::key() const { return std::string(kCatalogRunsPrefix) + id.text(); }

ReadRequest CatalogRun::request_for(std::string_view name) const {
  return {key(), ByteRange{page_of_name(*this, name) * page_bytes, page_bytes}};
}

Result<std::vector<BranchRecord>> CatalogRun::decode(const ReadRequest& request,
                                                     Result<std::string> bytes) const {
  if (!bytes && bytes.error().reason() == Reason::kNotFound) return corrupt(key(), "it is missing");
  const std::string pages = OG_TRY(std::move(bytes));
  const ByteRange range = request.range.value_or(ByteRange{0, page_count * page_bytes});
  if (pages.size() != range.size) return corrupt(key(), "it has the wrong size");

  std::vector<BranchRecord> records;
  for (uint64_t offset = 0; offset < range.size; offset += page_bytes) {
    const auto page = without_checksum(std::string_view(pages).substr(offset, page_bytes),
                                       page_name(*this, (range.offset + offset) / page_bytes));
    if (!page) return corrupt(key(), "a page does not match its checksum");
    ByteReader in(*page);
    // No name is empty, so a zero where a record would start is padding.
    while (!in.at_end() && in.rest().front() != '\0') records.push_back(BranchRecord::decode(in));
    if (!in.ok()) return corrupt(key(), "a page is malformed");
  }
  return records;
}

}  // namespace omnigraph
