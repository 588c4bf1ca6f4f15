#include "db/wait_plan.h"

#include <utility>

#include "base/bytes.h"
#include "query/query_inputs.h"
#include "write/mutation/mutation.h"

namespace omnigraph {
namespace {

// Whether a mutation finds rows is decided by its matches and limits alone. So agents that differ
// only in what they would write, such as their own names, have one interest.
Interest interest_of(const Script& script, const BoundMutation& bound, const SchemaPtr& schema,
                     const std::optional<std::string>& actor, const Visibility& visible) {
  const ir::Query& query = bound.query->query();
  const QueryInputs inputs = inputs_of_matches(query);
  Interest interest{.schema = schema, .reads_clock = inputs.reads_clock};
  for (const EntityType* type : bound.query->tables()) interest.tables.push_back(type->id);
  ByteWriter key(interest.key);
  // Each waiter keeps its source alive, so no other can have this address meanwhile.
  key.fixed(reinterpret_cast<uintptr_t>(script.source.get()));
  key.varint(*script.query);
  key.fixed(visible.fingerprint());  // which decides the edges of a `*`
  for (const uint32_t place : inputs.parameters) bound.invocation.parameters[place].encode(key);
  if (inputs.reads_actor) (actor ? Value(*actor) : Value()).encode(key);
  return interest;
}

}  // namespace

Result<Waiter> plan_wait(const Database& database, ScriptCall call, WriteOptions write,
                         const MutationOptions& options) {
  OG_TRY(call.script.check_writes());
  OG_TRY(call.script.query_number());
  Environment& clock = database.graph().environment();
  const std::optional<Microseconds> timeout = std::exchange(call.interrupt.timeout, std::nullopt);
  Mutation mutation = database.mutation(call, options);

  Waiter waiter{std::move(write), clock.steady_time() + options.wait, call.interrupt.cancelled};
  waiter.interest = [bind = mutation.bind, script = call.script, actor = waiter.options.actor,
                     visible = waiter.options.rights.visible](
                        const SchemaPtr& schema) -> std::optional<Interest> {
    const Result<BoundMutation> bound = bind(visible.narrow(schema));
    return bound ? std::optional(interest_of(script, *bound, schema, actor, visible))
                 : std::nullopt;
  };
  waiter.plan = [mutation = std::move(mutation), is_allowed = options.is_still_allowed, &clock,
                 timeout, cancelled = waiter.cancelled]() -> Result<Prepare> {
    if (is_allowed) OG_TRY(is_allowed());
    Mutation timed = mutation;
    timed.bind = [bind = mutation.bind, interrupt = Interrupt{&clock, clock.steady_time(), timeout,
                                                              cancelled}](const SchemaPtr& schema) {
      Result<BoundMutation> bound = bind(schema);
      if (bound) bound->invocation.interrupt = interrupt;
      return bound;
    };
    return prepare_mutation(std::move(timed));
  };
  return waiter;
}

}  // namespace omnigraph
