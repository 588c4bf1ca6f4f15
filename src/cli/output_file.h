#pragma once

#include <memory>
#include <string>

#include "base/file.h"
#include "base/io.h"
#include "cli/terminal.h"

namespace omnigraph {

// Replaces a file whole and durably, or not at all. A device or a pipe is written directly.
class OutputFile final : public ByteSink {
 public:
  static Result<std::unique_ptr<OutputFile>> create(const std::string& path, int mode = 0666);
  OutputFile(File file, std::string path);
  ~OutputFile() override;

  Status write(std::string_view bytes) override { return sink_.write(bytes); }
  Status finish();

 private:
  File file_;
  std::string path_;  // that file_ is yet to be renamed to; else empty
  DescriptorSink sink_;
};

}  // namespace omnigraph
