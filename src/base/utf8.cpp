#include "base/utf8.h"

#include <algorithm>

#include <utf8proc.h>

namespace omnigraph {

size_t utf8_sequence_size(std::string_view text) {
  utf8proc_int32_t code_point = 0;
  const utf8proc_ssize_t size =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                       static_cast<utf8proc_ssize_t>(text.size()), &code_point);
  return static_cast<size_t>(std::max<utf8proc_ssize_t>(size, 0));
}

}  // namespace omnigraph
