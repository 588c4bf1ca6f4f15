#include "segment/index_file.h"

#include <chrono>
#include <tuple>

#include "base/exceptions.h"
#include "base/hash.h"

namespace omnigraph {
namespace {

constexpr std::string_view kIndexMagic = "OGIDX\x01";
constexpr size_t kChunksVerifiedAtOnce = 64;

std::string data_key(std::string_view key, Ulid id) { return fmt::format("{}-{}", key, id.text()); }

}  // namespace

std::string index_key(const Segment& segment, ColumnId column, std::string_view kind) {
  return fmt::format("{}{}-{}.{}", kIndexesPrefix, segment.ref().id.text(),
                     std::to_underlying(column), kind);
}

void build_if_unclaimed(ObjectStore& objects, Environment& clock, std::string_view key,
                        const std::function<Status()>& build) {
  constexpr auto kClaimLasts = std::chrono::minutes(10);
  const std::string claim = fmt::format("{}{}-{}", kTemporaryPrefix, key.substr(key.rfind('/') + 1),
                                        clock.wall_time() / kClaimLasts);
  if (objects.create(claim, "\n") != CreateOutcome::kCreated) return;
  // After a failure the claim stays, so that not every query pays for another.
  if (catching(build)) std::ignore = objects.remove({&claim, 1});
}

IndexFileWriter::IndexFileWriter(ObjectStore& objects, std::string key, Ulid id)
    : objects_(objects), key_(std::move(key)), id_(id) {}

Status IndexFileWriter::add_chunk(std::string_view payload) {
  if (!data_) data_ = OG_TRY(objects_.open_writer(data_key(key_, id_)));
  std::string chunk(payload);
  ByteWriter(chunk).fixed(chunk_checksum(payload, id_, size_bytes_));
  chunk_sizes_.push_back(chunk.size());
  size_bytes_ += chunk.size();
  return data_->append(chunk);
}

Status IndexFileWriter::finish(std::string_view summary) {
  if (data_) OG_TRY(data_->finish());
  std::string directory(kIndexMagic);
  ByteWriter out(directory);
  out.fixed(id_);
  out.varint(chunk_sizes_.size());
  for (const uint64_t size : chunk_sizes_) out.varint(size);
  out.sized(summary);
  out.fixed(hash64(directory, hash64(key_)));
  return objects_.put(key_, directory);
}

Result<std::unique_ptr<IndexFile>> IndexFile::open(const Segment& segment, std::string key) {
  const Result<std::string> directory = segment.objects().get(key);
  if (!directory) {
    if (directory.error().reason() == Reason::kNotFound) return nullptr;
    return Failure(directory.error());
  }
  std::unique_ptr<IndexFile> file(new IndexFile(segment, std::move(key)));
  ByteReader whole(*directory);
  const std::string_view payload = whole.raw(directory->size() - kChecksumBytes);
  if (whole.fixed<uint64_t>() != hash64(payload, hash64(file->key_))) {
    return corrupt(file->key_, "checksum mismatch; `omnigraph repair` rebuilds the index");
  }
  ByteReader in(payload);
  if (in.raw(kIndexMagic.size()) != kIndexMagic) in.fail();
  file->id_ = in.fixed<Ulid>();
  file->offsets_.resize(in.count() + 1);
  for (size_t i = 1; i < file->offsets_.size(); ++i) {
    file->offsets_[i] = file->offsets_[i - 1] + static_cast<uint32_t>(in.varint());
  }
  file->summary_ = in.sized();
  if (!in.ok() || !in.at_end()) return file->malformed();
  file->slots_ = std::make_unique<PageSlot[]>(file->chunk_count());
  return file;
}

Failure IndexFile::malformed() const {
  return corrupt(key_, "the index is malformed; `omnigraph repair` rebuilds it");
}

ReadRequest IndexFile::request(size_t chunk, bool from_cache) const {
  const ByteRange range{offsets_[chunk], offsets_[chunk + 1] - offsets_[chunk]};
  return {.key = data_key(key_, id_), .range = range, .immutable = from_cache};
}

Result<std::string_view> IndexFile::payload_of(size_t chunk,
                                               const Result<std::string>& reply) const {
  if (!reply && reply.error().reason() != Reason::kNotFound) return Failure(reply.error());
  if (reply) {
    if (const auto payload = checked_payload(*reply, id_, offsets_[chunk])) return *payload;
  }
  return corrupt(data_key(key_, id_), fmt::format("{}; `omnigraph repair` rebuilds the index",
                                                  reply ? "checksum mismatch" : "it is missing"));
}

Result<std::vector<std::shared_ptr<const void>>> IndexFile::read(std::span<const size_t> chunks,
                                                                 const Decoder& decode) const {
  std::vector<std::shared_ptr<const void>> decoded;
  std::vector<ReadRequest> requests;
  for (const size_t chunk : chunks) {
    decoded.push_back(slots_[chunk].get());
    if (!decoded.back()) requests.push_back(request(chunk, true));
  }
  if (requests.empty()) return decoded;

  const auto replies = segment_.objects().read_many(requests);
  for (size_t i = 0, reply = 0; i < chunks.size(); ++i) {
    if (decoded[i]) continue;
    const std::string_view payload = OG_TRY(payload_of(chunks[i], replies[reply++]));
    const Decoded fresh = OG_TRY(decode(chunks[i], payload));
    if (!fresh.chunk) return malformed();
    segment_.cache().insert(slots_[chunks[i]], fresh.chunk, fresh.size_bytes);
    decoded[i] = fresh.chunk;
  }
  return decoded;
}

Status IndexFile::verify() const {
  for (size_t first = 0; first < chunk_count(); first += kChunksVerifiedAtOnce) {
    std::vector<ReadRequest> requests;
    for (size_t i = first; i < std::min(first + kChunksVerifiedAtOnce, chunk_count()); ++i) {
      requests.push_back(request(i, false));
    }
    const auto replies = segment_.objects().read_many(requests);
    for (size_t i = 0; i < replies.size(); ++i) OG_TRY(payload_of(first + i, replies[i]));
  }
  return {};
}

}  // namespace omnigraph
