#include "fleet/downlink.h"

#include <tuple>
#include <utility>

#include "base/exceptions.h"
#include "log/planted_bug.h"

namespace omnigraph {
namespace {

// Room for a hello.
constexpr size_t kMaxStrangerBytes = 256;
// Each takes a thread and a request, and whoever can read the bucket can ask for one.
constexpr uint64_t kMostProofChecks = 32;

}  // namespace

// Guarded by its link's mutex.
class Downlink::ReceivedWrite final : public WriteWitness {
 public:
  ReceivedWrite(std::shared_ptr<Downlink> link, uint64_t number,
                std::shared_ptr<WriteWitness> race_watch)
      : link_(std::move(link)), number_(number), race_watch_(std::move(race_watch)) {}

  Status before_attempt() override {
    const std::lock_guard lock(link_->mutex_);
    if (is_abandoned()) return fail(Reason::kCancelled, "the write goes back to its sender");
    return {};
  }

  void announce(const WriteOutcome& outcome) override {
    const std::string intent = encode_outcome(outcome);
    const std::lock_guard lock(link_->mutex_);
    is_withdrawn_ |= intent.size() > kMaxPassedBytes;
    if (is_withdrawn_) return;
    ++intents_without_consent_;
    // All that a frozen sender can cost the other writes of its branch, once.
    consent_due_ = link_->context_->now() + link_->context_->host.patience * 5 / 16;
    link_->send({MessageKind::kIntent, number_, intent});
  }

  bool consents() override {
    if (is_planted(PlantedBug::kAppendWithoutConsent)) return true;
    const MemberContext& context = *link_->context_;
    std::unique_lock lock(link_->mutex_);
    while (intents_without_consent_ > 0 && !is_abandoned()) {
      const Microseconds left = consent_due_ - context.now();
      is_awaited_ = left > Microseconds(0);
      if (is_awaited_) {
        context.host.scheduler->wait(lock, link_->verdict_came_, left);
      } else {
        link_->is_lagging_ = true;
      }
    }
    is_awaited_ = false;
    is_withdrawn_ |= intents_without_consent_ > 0;
    return !is_withdrawn_;
  }

  void lost_race() override { race_watch_->lost_race(); }
  void waits_for_hold() override { link_->send({MessageKind::kWaiting, number_}); }
  // It would take so long that the sender would give this server up for dead.
  bool allows_large_write() const override { return false; }

  void take_verdict(bool consents) {
    // Consents come in the order of the intents, so only the last one counts.
    if (consents && intents_without_consent_ > 0) --intents_without_consent_;
    is_withdrawn_ |= !consents;
    if (is_awaited_) link_->verdict_came_.notify_all();
  }

 private:
  bool is_abandoned() const { return is_withdrawn_ || link_->is_lagging_ || link_->is_closed_; }

  const std::shared_ptr<Downlink> link_;
  const uint64_t number_;
  const std::shared_ptr<WriteWitness> race_watch_;
  uint32_t intents_without_consent_ = 0;
  Microseconds consent_due_{0};
  bool is_awaited_ = false;
  bool is_withdrawn_ = false;
};

// Takes over the write that a passed request leads to, and hands the request back if there is none.
class Downlink::Arrival final : public WriteRouter {
 public:
  Arrival(std::shared_ptr<Downlink> link, uint64_t number)
      : link_(std::move(link)), number_(number) {}

  ~Arrival() override {
    if (is_taken_on_) return;
    // If even this fails, the sender takes the write back when it is overdue.
    std::ignore = catching([&] {
      link_->send({way_back_, number_});
      return Status();
    });
  }

  // The answer goes to the sender, so the caller gets none.
  Result<WriteOutcome> write(Graph& graph, WriteOptions options, const Prepare& prepare) override {
    if (take_on(options)) link_->answer(number_, graph.write(options, prepare));
    return fail(Reason::kCancelled, "the write was another server's");
  }

  void submit(Graph& graph, WriteOptions options, Prepare prepare, WriteDone /*done*/) override {
    if (!take_on(options)) return;
    graph.submit(std::move(options), std::move(prepare),
                 [link = link_, number = number_](const Result<WriteOutcome>& outcome) {
                   link->answer(number, outcome);
                 });
  }

 private:
  bool take_on(WriteOptions& options) {
    const std::shared_ptr<FleetMember> member = link_->member_.lock();
    if (!member || is_taken_on_) return false;
    if (member->is_following(options.branch)) {
      way_back_ = MessageKind::kMoved;
      return false;
    }
    auto write =
        std::make_shared<ReceivedWrite>(link_, number_, member->race_watch(options.branch));
    options.witness = write;
    const std::lock_guard lock(link_->mutex_);
    if (link_->is_closed_) return false;
    link_->writes_[number_] = std::move(write);
    ++link_->context_->host.counts->received;
    is_taken_on_ = true;
    return true;
  }

  const std::shared_ptr<Downlink> link_;
  const uint64_t number_;
  MessageKind way_back_ = MessageKind::kDeclined;
  bool is_taken_on_ = false;
};

void Downlink::receive(std::string_view bytes) {
  const size_t limit = knows_its_peer() ? kMaxPassedBytes : kMaxStrangerBytes;
  const auto take_each = [this](const PeerMessage& message) { return take(message); };
  if (!reader_.read(bytes, limit, take_each)) channel_->close();
}

void Downlink::closed() {
  const std::lock_guard lock(mutex_);
  is_closed_ = true;
  writes_.clear();
  verdict_came_.notify_all();
}

bool Downlink::knows_its_peer() {
  const std::lock_guard lock(mutex_);
  return proved_at_.has_value();
}

bool Downlink::take(const PeerMessage& message) {
  if (!context_) return message.kind == MessageKind::kHello && take_hello(message);
  if (message.kind == MessageKind::kProved) return take_proof();
  if (!knows_its_peer()) return false;
  switch (message.kind) {
    case MessageKind::kWrite: take_write(message.number, message.body); return true;
    case MessageKind::kConsent: take_verdict(message.number, true); return true;
    case MessageKind::kWithdraw: take_verdict(message.number, false); return true;
    default: return false;
  }
}

bool Downlink::take_hello(const PeerMessage& message) {
  const std::shared_ptr<FleetMember> member = find_member_(ByteReader(message.body).fixed<Ulid>());
  if (!member || message.number != kPeerProtocol) return false;
  member_ = member;
  context_ = member->context();
  const std::lock_guard lock(mutex_);
  challenge_.link = context_->host.environment->new_ulid();
  send_challenge();
  return true;
}

void Downlink::send_challenge() {
  // A second challenge would move `asked_at_`, and make the first one's proof look fresher.
  OG_ASSERT(proof_ == Proof::kNotAsked);
  proof_ = Proof::kAsked;
  asked_at_ = context_->now();
  std::string link;
  ByteWriter(link).fixed(challenge_.link);
  send({MessageKind::kChallenge, ++challenge_.round, link});
}

bool Downlink::take_proof() {
  const std::lock_guard lock(mutex_);
  if (std::exchange(proof_, Proof::kBeingChecked) != Proof::kAsked) return false;
  // A sender that has proved itself before does not compete with strangers.
  std::atomic<uint64_t>& checks = context_->host.counts->proof_checks;
  const auto check = [self = shared_from_this(), challenge = challenge_, &checks] {
    const Status checked = catching([&] {
      self->check_proof(challenge);
      return Status();
    });
    --checks;
    if (!checked) self->channel_->close();
  };
  const bool has_room = ++checks <= kMostProofChecks || proved_at_;
  if (has_room && context_->host.scheduler->try_spawn(check)) return true;
  --checks;
  return false;
}

void Downlink::check_proof(const Challenge& challenge) {
  const std::shared_ptr<Graph> graph = context_->graph.lock();
  if (!graph || !has_proof(graph->objects(), challenge)) return channel_->close();
  const std::lock_guard lock(mutex_);
  OG_ASSERT(proof_ == Proof::kBeingChecked && challenge.round == challenge_.round);
  proof_ = Proof::kNotAsked;
  // The sender may have held its answer back.
  proved_at_ = asked_at_;
  send({MessageKind::kWelcome});
}

// A sender whose right to the bucket is revoked must not keep it through this link. A new proof is
// asked for only while writes come, and early enough that a busy sender never waits for it.
bool Downlink::has_fresh_proof() {
  const std::lock_guard lock(mutex_);
  OG_ASSERT(proved_at_.has_value());
  const Microseconds age = context_->now() - *proved_at_;
  const Microseconds lifetime = context_->host.proof_lifetime;
  if (age > lifetime / 2 && proof_ == Proof::kNotAsked) send_challenge();
  return age <= lifetime;
}

void Downlink::take_write(uint64_t number, std::string_view request) {
  const std::shared_ptr<Graph> graph = context_->graph.lock();
  if (!graph || member_.expired()) return send({MessageKind::kFailing, number});
  if (!has_fresh_proof()) return send({MessageKind::kDeclined, number});
  context_->host.perform(*graph, request, std::make_shared<Arrival>(shared_from_this(), number));
}

void Downlink::take_verdict(uint64_t number, bool consents) {
  const std::lock_guard lock(mutex_);
  is_lagging_ = false;
  if (const auto found = writes_.find(number); found != writes_.end()) {
    found->second->take_verdict(consents);
  }
}

void Downlink::answer(uint64_t number, const Result<WriteOutcome>& outcome) {
  {
    const std::lock_guard lock(mutex_);
    writes_.erase(number);
  }
  if (outcome && outcome->commit && !outcome->replayed) return send({MessageKind::kStored, number});
  if (outcome || is_refusal(outcome.error().reason())) {
    const std::string body = outcome ? encode_outcome(*outcome) : encode_refusal(outcome.error());
    if (body.size() > kMaxPassedBytes) return send({MessageKind::kDeclined, number});
    return send({outcome ? MessageKind::kOutcome : MessageKind::kRefusal, number, body});
  }
  const Reason reason = outcome.error().reason();
  const bool blames_store = reason == Reason::kStorageUnavailable ||
                            reason == Reason::kRecoveryRequired ||
                            reason == Reason::kPermissionDenied;
  send({blames_store ? MessageKind::kFailing : MessageKind::kDeclined, number});
}

}  // namespace omnigraph
