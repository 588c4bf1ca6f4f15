// The part of a Client that makes proposals, and publishes, drops and reads them.
#include <algorithm>
#include <chrono>
#include <utility>

#include "branch/proposals.h"
#include "history/merge/merge.h"
#include "history/merge/publish.h"
#include "simulation/client.h"

namespace omnigraph::simulation {
namespace {

bool is_unattached(const ProposalFacts& proposal) {
  return proposal.commit.proposal->kind == ProposalKind::kUnattached;
}

bool is_head_needed_by(const ProposalFacts& proposal, const BranchState& head) {
  const ProposalName& name = *proposal.commit.proposal;
  return head.branch_id == name.target_id &&
         head.commit.id == needed_head(name, *proposal.commit.parent);
}

}  // namespace

void Client::handle_proposals() {
  World& world = process_->world();
  Proposals& all = shared_->proposals;
  // Older ones have nearly all expired.
  const size_t recent = std::min<size_t>(all.in_order.size(), 3);
  if (recent > 0 && world.happens(400)) {
    ProposalFacts& known = all.by_id.at(all.in_order.rbegin()[std::ptrdiff_t(world.below(recent))]);
    if (!is_unattached(known) || world.happens(400)) return decide_on(known);
    propose_write({ProposalKind::kUnattached, known.commit.id}, known.commit.branch);
    return;
  }
  const auto kind = world.happens(200) ? ProposalKind::kUnattached : ProposalKind::kUnpublished;
  ProposalFacts* made = world.happens(250) ? propose_merge() : propose_write({kind}, any_branch());
  if (made == nullptr || world.happens(300)) return;
  // The next commit to the target ends it, so a race for it has to begin soon.
  process_->spawn([rival = *this, made]() mutable {
    rival.process_->sleep(rival.process_->world().up_to(std::chrono::milliseconds(400)));
    rival.decide_on(*made);
  });
  if (!is_unattached(*made)) return publish(*made);
  propose_write({ProposalKind::kUnattached, made->commit.id}, made->commit.branch);
}

void Client::decide_on(ProposalFacts& proposal) {
  const uint64_t roll = process_->world().below(10);
  if (roll < 5) return drop(proposal);
  roll < 8 && !is_unattached(proposal) ? publish(proposal) : read_proposal(proposal);
}

ProposalFacts* Client::propose_write(const Proposing& asked, const std::string& target) {
  World& world = process_->world();
  const std::string name = fmt::format("w{}", ++shared_->writes_begun);
  WriteOptions options{.branch = target, .message = name, .proposal = asked};
  if (asked.kind == ProposalKind::kUnpublished && knows_the_time() && world.happens(300)) {
    options.idempotency = {fmt::format("k{}", world.below(3))};
  }
  begin(fmt::format("propose {} for {} on {}", name, target,
                    asked.base ? asked.base->text() : "its head"));
  oracle_->began_proposing(name);
  const Result<WriteOutcome> outcome = send(WriteKind::kPlain, options);
  if (!heard(outcome, {Reason::kNotFound, Reason::kHistoryDropped})) return nullptr;

  const Commit& commit = *outcome->commit;
  oracle_->expect(outcome->replayed || commit.message == name,
                  "a proposal was answered with another's commit");
  const BranchId target_id = commit.proposal->target_id;
  if (options.idempotency) {
    const auto first =
        shared_->proposals.by_key.try_emplace({target_id, options.idempotency->key}, commit.id)
            .first;
    oracle_->expect(first->second == commit.id || shared_->proposals.may_have_lost_keys,
                    "one idempotency key made two proposals");
  }
  std::set<std::string> writes{*commit.message};
  if (!outcome->replayed && !asked.base) writes.merge(writes_before(target_id));
  return &heard_of(commit, std::move(writes));
}

ProposalFacts* Client::propose_merge() {
  const std::string source = process_->world().happens(600) ? "a" : "b";
  const WriteOptions options{.branch = any_branch(),
                             .message = fmt::format("merge{}", ++shared_->writes_begun),
                             .proposal = Proposing()};
  if (source == options.branch) return nullptr;
  begin(fmt::format("propose to merge {} into {}", source, options.branch));
  const auto merged =
      merge_branch(*graph_, source, std::nullopt, {.allow_data_loss = true}, options);
  if (!heard(merged, {Reason::kNotFound, Reason::kHistoryDropped}) || !merged->commit)
    return nullptr;
  const BranchId from = position_of(*merged->commit->merged_parent).branch;
  const bool is_of_source = before_.contains(from) && before_.at(from).name == source;
  return &heard_of(*merged->commit, is_of_source ? writes_before(from) : std::set<std::string>());
}

ProposalFacts& Client::heard_of(const Commit& proposal, std::set<std::string> writes) {
  Proposals& all = shared_->proposals;
  const auto [known, is_new] =
      all.by_id.try_emplace(proposal.id, ProposalFacts{proposal, std::move(writes)});
  if (is_new) all.in_order.push_back(proposal.id);
  return known->second;
}

void Client::publish(ProposalFacts& proposal) {
  const std::string publisher = fmt::format("p{}", ++shared_->writes_begun);
  begin(fmt::format("publish {} as {}", *proposal.commit.message, publisher));
  oracle_->began_publishing(*proposal.commit.message);
  proposal.publishers.insert(publisher);
  const Result<Commit> landed = publish_commit(*graph_, proposal.commit, {.publisher = publisher});
  if (!heard(landed, {Reason::kNotFound, Reason::kPreconditionFailed, Reason::kHistoryDropped})) {
    if (!process_->is_alive()) return;
    note_refusal(proposal, landed.error());
    return expect_ended(proposal, landed.error());
  }
  oracle_->expect(landed->parent == proposal.commit.parent &&
                      landed->merged_parent == proposal.commit.id &&
                      position_of(landed->id).branch == proposal.commit.proposal->target_id,
                  "a proposal was published on another state than it was made on");
  oracle_->expect(proposal.publishers.contains(landed->publisher.value_or("")),
                  "a publication has lost its publisher");
  oracle_->saw_commit(*landed);
  note_publication(proposal, landed->id);
}

void Client::drop(ProposalFacts& proposal) {
  begin("drop " + *proposal.commit.message);
  proposal.is_doomed = true;
  const Status dropped = drop_proposal(*graph_, proposal.commit, {});
  if (heard(dropped, {Reason::kNotFound, Reason::kWrongCommitKind, Reason::kHistoryDropped})) {
    oracle_->expect(!std::exchange(proposal.is_dropped, true), "two drops of a proposal succeeded");
    return note_refusal(proposal, Error(Reason::kNotFound, {}));
  }
  if (!process_->is_alive()) return;
  if (dropped.error().reason() == Reason::kWrongCommitKind)
    note_publication(proposal, std::nullopt);
  note_refusal(proposal, dropped.error());
}

void Client::read_proposal(ProposalFacts& proposal) {
  begin("read proposal " + *proposal.commit.message);
  const bool was_dropped = on_itself_or_a_base(proposal, &ProposalFacts::is_dropped);
  const bool was_published = proposal.is_published;
  const Result<BranchStatePtr> state = graph_->state_at(proposal.commit.id);
  if (!heard(state, {Reason::kNotFound, Reason::kHistoryDropped})) {
    if (!process_->is_alive()) return;
    oracle_->expect(!was_published || state.error().reason() != Reason::kNotFound,
                    "a published proposal was said to have ended");
    return expect_ended(proposal, state.error());
  }
  const std::optional<Ulid>& publication = (*state)->commit.published_as;
  oracle_->expect(!was_dropped, "a dropped proposal was read");
  oracle_->expect(publication || !was_published, "a published proposal was read as an open one");
  if (publication) note_publication(proposal, publication);
  heard(oracle_->check_rows(**state, proposal.writes));
  heard(check_secrets(**state));
}

void Client::note_publication(ProposalFacts& proposal, std::optional<Ulid> id) {
  oracle_->expect(!proposal.is_refused, "a proposal was published after all");
  oracle_->expect(!id || proposal.publication.value_or(*id) == id,
                  "a proposal was published twice");
  if (id) proposal.publication = id;
  proposal.is_published = true;
  const BranchId target = proposal.commit.proposal->target_id;
  oracle_->created(target, proposal.commit.branch);
  oracle_->inherited(target, proposal.writes);
}

// Other errors leave the outcome open.
void Client::note_refusal(ProposalFacts& proposal, const Error& error) {
  if (error.reason() != Reason::kNotFound && error.reason() != Reason::kPreconditionFailed) return;
  oracle_->expect(!proposal.is_published, "a published proposal was said to have ended");
  proposal.is_refused = true;
  oracle_->failed(*proposal.commit.message);
}

// Only a drop or a move of its target ends a proposal. No cleanup does.
void Client::expect_ended(const ProposalFacts& proposal, const Error& error) {
  // A read that a purge overtakes says `history_dropped` too.
  const bool says_ended = error.reason() == Reason::kNotFound ||
                          error.reason() == Reason::kPreconditionFailed ||
                          (error.reason() == Reason::kHistoryDropped && !shared_->has_secrets);
  if (!says_ended || on_itself_or_a_base(proposal, &ProposalFacts::is_doomed)) return;
  begin("read the target of " + *proposal.commit.message);
  const Result<BranchStatePtr> head = graph_->head(proposal.commit.branch);
  if (!heard(head, {Reason::kNotFound})) return;
  oracle_->expect(!is_head_needed_by(proposal, **head),
                  "an open proposal is gone: " + error.message());
}

bool Client::on_itself_or_a_base(const ProposalFacts& proposal, bool ProposalFacts::* fact) const {
  const auto& all = shared_->proposals.by_id;
  const auto base = all.find(*proposal.commit.parent);
  return proposal.*fact || (base != all.end() && on_itself_or_a_base(base->second, fact));
}

void Client::audit_proposals() {
  for (auto& [id, proposal] : shared_->proposals.by_id) {
    begin("list the proposals beside " + *proposal.commit.message);
    const Result<BranchStatePtr> head = graph_->head(proposal.commit.branch);
    if (heard(head, {Reason::kNotFound}) && is_head_needed_by(proposal, **head)) {
      const auto listed = list_proposals(*graph_, **head, proposal.commit.proposal->kind, {});
      if (!heard(listed)) continue;
      const bool is_listed = std::ranges::count(*listed, proposal.commit.id, &Commit::id) > 0;
      oracle_->expect(is_listed ? !on_itself_or_a_base(proposal, &ProposalFacts::is_dropped)
                                : on_itself_or_a_base(proposal, &ProposalFacts::is_doomed),
                      "the list of proposals is wrong");
    }
    is_unattached(proposal) ? read_proposal(proposal) : publish(proposal);
  }
}

}  // namespace omnigraph::simulation
