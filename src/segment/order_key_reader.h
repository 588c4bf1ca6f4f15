#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "segment/column.h"
#include "segment/order_key.h"

namespace omnigraph {

// Takes this member off the front of keys that were not cut off. Its texts point into the keys.
// None if a key does not hold its cell as it is: a text with a zero byte, or a float that is zero,
// whose sign is lost.
std::optional<Column> take_member(const OrderMember& member, std::span<std::string_view> keys);

}  // namespace omnigraph
