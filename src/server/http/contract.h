#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "base/error.h"
#include "deploy/actor.h"
#include "server/http/message.h"

// The headers with which Omnigraph's clients make sure of whom they talk to, and as whom.
namespace omnigraph {

// The value of Omnigraph-Http-Api in the reply to a request that has this one: the same if it is
// supported, and otherwise the newest that is.
std::string_view contract_of_reply(const std::optional<std::string>& asked);
// The same for a request that was refused before all of its head was parsed.
std::string_view contract_of_refusal(const RequestHead& parsed, std::string_view unparsed);

// kInvalidInput for a version of the contract that is not supported. None at all is fine.
Status check_contract(const RequestHead& request);

// Decides Omnigraph-If-Actor. A condition that nothing would decide is refused, since ignoring it
// would turn a conditional write into a plain one. `actor` is null on an open server.
Status check_conditions(const RequestHead& request, const Actor* actor);

}  // namespace omnigraph
