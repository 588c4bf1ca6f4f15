#include "transfer/load/load_source.h"

#include "base/bytes.h"
#include "base/limits.h"
#include "text/text_input.h"

namespace omnigraph {

class LoadSource::Counter final : public ByteSource {
 public:
  Counter(ByteSource& input, uint64_t& count) : input_(input), count_(count) {}

  Result<size_t> read(std::span<char> into) override {
    const size_t got = OG_TRY(input_.read(into));
    count_ += got;
    return got;
  }

 private:
  ByteSource& input_;
  uint64_t& count_;
};

Result<std::unique_ptr<LoadSource>> LoadSource::open(ByteSource& input, const LoadOptions& options,
                                                     bool with_digest) {
  auto source = std::make_unique<LoadSource>();
  source->total_bytes_ = input.size();
  source->counter_ = std::make_unique<Counter>(input, source->input_bytes_);
  source->text_ = OG_TRY(open_text(*source->counter_, options.file, options.charset));
  if (with_digest) source->unhashed_ = bytes_of(Sha256{});
  return source;
}

Result<size_t> LoadSource::read(std::span<char> into) {
  constexpr size_t kHashedPieceBytes = 256 * kKiB;
  const size_t got = OG_TRY(text_->read(into));
  if (!unhashed_) return got;
  unhashed_->append(into.data(), got);
  while (unhashed_->size() >= kHashedPieceBytes) {
    const Sha256 so_far = sha256(std::string_view(*unhashed_).substr(0, kHashedPieceBytes));
    unhashed_->replace(0, kHashedPieceBytes, bytes_of(so_far));
  }
  return got;
}

LoadProgress LoadSource::progress() const { return {.done = input_bytes_, .total = total_bytes_}; }

Sha256 LoadSource::digest(const Sha256& request, const LoadOptions& options) const {
  std::string whole;
  ByteWriter out(whole);
  out.sized("load");
  out.fixed(request);
  out.fixed(sha256(*unhashed_));
  out.fixed(options.mode);
  out.fixed(options.spellings.date_order);
  out.fixed(options.spellings.decimal_mark);
  if (const std::optional<CsvOptions>& csv = options.csv) {
    out.sized(csv->type);
    out.fixed(csv->delimiter.value_or('\0'));
    out.fixed(csv->header);
    out.varint(csv->columns.size());
    for (const std::string& name : csv->columns) out.sized(name);
    for (const std::string& name : csv->ignored_columns) out.sized(name);
    if (csv->skipped_lines > 0) out.varint(csv->skipped_lines);
  }
  return sha256(whole);
}

}  // namespace omnigraph
