#include "api/changes/blob_lines.h"

#include <cstdint>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <utility>

#include "base/limits.h"
#include "base/strings.h"
#include "blob/blob_value.h"
#include "branch/states_read.h"

namespace omnigraph {
namespace {

constexpr size_t kCarriedPieceBytes = 256 * kKiB;

class BlobPieceSink final : public ByteSink {
 public:
  BlobPieceSink(const Blob& blob, ByteSink& out)
      : piece_(Json::object({{"etag", blob.etag()}, {"size", blob.size()}})), out_(out) {}

  Status write(std::string_view bytes) override {
    while (!bytes.empty()) {
      const std::string_view some = bytes.substr(0, kCarriedPieceBytes);
      piece_.set("offset", offset_).set("data", to_base64(some));
      OG_TRY(out_.write(Json::object({{"blob", piece_}}).text() + '\n'));
      offset_ += some.size();
      bytes.remove_prefix(some.size());
    }
    return {};
  }

 private:
  Json piece_;
  ByteSink& out_;
  uint64_t offset_ = 0;
};

class BlobPieceSource final : public ByteSource {
 public:
  BlobPieceSource(Json first_line, const std::function<Result<Json>()>& next_line)
      : etag_(plain(first_line["blob"]["etag"])),
        size_(first_line["blob"]["size"].as_uint().value_or(0)),
        first_line_(std::move(first_line)),
        next_line_(next_line) {}

  const std::string& etag() const { return etag_; }

  Result<size_t> read(std::span<char> into) override {
    if (unread_.empty() && offset_ == 0) OG_TRY(take(first_line_["blob"]));
    if (unread_.empty() && offset_ < size_) {
      const Json line = OG_TRY(next_line_());
      OG_TRY(take(line["blob"]));
    }
    const size_t count = unread_.copy(into.data(), into.size());
    unread_.remove_prefix(count);
    return count;
  }

 private:
  Status take(const Json& piece) {
    bytes_ = from_base64(plain(piece["data"])).value_or("");
    if (plain(piece["etag"]) != etag_ || piece["offset"].as_uint() != offset_ || bytes_.empty()) {
      return fail(Reason::kInvalidInput, "the input lacks the piece at byte {} of the Blob {}",
                  offset_, in_quotes(etag_));
    }
    offset_ += bytes_.size();
    unread_ = bytes_;
    return {};
  }

  std::string etag_;
  uint64_t size_;
  Json first_line_;
  const std::function<Result<Json>()>& next_line_;
  uint64_t offset_ = 0;
  std::string bytes_;
  std::string_view unread_;
};

// The Blob that a change brings to a property without listing its content, if any.
std::optional<BlobObject> new_large_blob(const RowChange& change, size_t place) {
  const Property& property = change.after->type->properties[place];
  const Value& value = change.after->row.values[place];
  if (!property.type.is(Scalar::kBlob) || value.is_null()) return std::nullopt;
  const auto old = change.before ? change.before->type->index_of(property.name) : std::nullopt;
  if (old && has_same_content(value, change.before->row.values[*old])) return std::nullopt;
  return blob_object_of(value.as_string());
}

}  // namespace

Status write_blob_lines(Graph& graph, std::span<const ChangeBlock> blocks, ByteSink& out,
                        const Interrupt& interrupt) {
  std::set<Sha256> written;
  for (const ChangeBlock& block : blocks) {
    for (const RowChange& change : block.changes) {
      for (size_t place = 0; change.after && place < change.after->row.values.size(); ++place) {
        const Blob blob{.object = new_large_blob(change, place)};
        if (!blob.object || !written.insert(blob.object->digest).second) continue;
        // A purge or a cleanup may remove the content once the page has been read.
        StatesRead states(graph);
        states.add(OG_TRY(graph.state_at(block.commit.id)));
        BlobPieceSink pieces(blob, out);
        OG_TRY(states.explain(blob.read(graph.objects(), {0, blob.size()}, pieces, interrupt)));
      }
    }
  }
  return {};
}

Status read_blob_lines(Json first_line, const std::function<Result<Json>()>& next_line,
                       CarriedBlobs& into) {
  BlobPieceSource content(std::move(first_line), next_line);
  return into.receive(content, content.etag());
}

}  // namespace omnigraph
