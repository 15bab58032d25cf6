#include "distributed/ranks.hpp"

#include <algorithm>
#include <array>
#include <functional>
#include <new>
#include <numeric>
#include <utility>
#include <vector>

namespace neurtran {
namespace {

std::int64_t hash_of(std::string_view text) { return static_cast<std::int64_t>(std::hash<std::string_view>()(text)); }

Error refusal(const std::string& message) { return {Status::invalid_argument, message, message}; }

Error exception_in_flight() {
  try {
    throw;
  } catch (const Error& error) {
    return error;
  } catch (const std::bad_alloc&) {
    return {Status::out_of_memory, "out of memory", "out of memory"};
  } catch (const std::exception& error) {
    return refusal(error.what());
  } catch (...) {
    return refusal("an unknown exception");
  }
}

}  // namespace

Ranks::Ranks(std::shared_ptr<Communicator> communicator) {
  if (!communicator) return;
  if (!Range{0, std::max(0, communicator->size())}.contains(communicator->rank()))
    invalid("a communicator of ", communicator->size(), " ranks has no rank ", communicator->rank());
  link_ = std::make_shared<Link>(Link{std::move(communicator)});
}

void Ranks::raise_shared(const Error& error) const {
  link_->is_error_shared = true;
  ++link_->shared_errors;
  throw Error(error);
}

// A communicator that fails has left the ranks in an unknown state.
void Ranks::communicate(const std::function<void()>& body) const {
  if (link_->is_lost)
    raise_shared(
        refusal("the ranks have been out of step since an earlier error; call distribute again, or decompose if the "
                "field was split"));
  try {
    body();
  } catch (...) {
    link_->is_lost = true;
    raise_shared(exception_in_flight());
  }
}

void Ranks::reduce(const View& values, Communicator::Reduction reduction) const {
  View line(values.mutable_data(), values.type(), std::array{values.size()});
  line.set_device(values.device());
  communicate([&] { link_->communicator->all_reduce(line, reduction); });
}

void Ranks::pass_on(std::string& bytes, int root) const {
  std::int64_t size = link_->communicator->rank() == root ? std::ssize(bytes) : 0;
  reduce({&size, {1}}, Communicator::Reduction::maximum);
  communicate([&] {
    bytes.resize(static_cast<std::size_t>(size));
    link_->communicator->broadcast(bytes, root);
  });
}

// The greatest of `-1 - x` gives the least `x`, and cannot overflow.
std::pair<std::int64_t, std::int64_t> Ranks::call_roll(std::string_view thing, std::int64_t value,
                                                       const Error* failure) const {
  const int ranks = link_->communicator->size();
  const std::int64_t kind = hash_of(thing);
  const std::int64_t lead = failure != nullptr ? ranks - link_->communicator->rank() : 0;
  std::array<std::int64_t, 6> answers{lead, kind, -1 - kind, value, -1 - value, failure == nullptr ? 1 : 0};
  reduce({answers.data(), {std::ssize(answers)}}, Communicator::Reduction::maximum);
  const bool is_in_step = answers[1] == -1 - answers[2];
  // All the ranks have posted the same exchanges, whose buffers an error would give up.
  if (answers[0] > 0 || !is_in_step) wait();
  if (answers[0] > 0) {
    const int first = ranks - static_cast<int>(answers[0]);
    std::string report;
    if (failure != nullptr)
      report = static_cast<char>(failure->status()) + std::string(failure->what()) + '\0' + failure->what_in_fortran();
    pass_on(report, first);
    const std::string where = answers[5] == 0 ? "" : Text::of("on rank ", first, ": ").str();
    const std::size_t end = report.find('\0', 1);
    raise_shared({static_cast<Status>(report[0]), where + report.substr(1, end - 1), where + report.substr(end + 1)});
  }
  if (!is_in_step) {
    link_->is_lost = true;
    raise_shared(refusal("the ranks are not making the same calls in the same order"));
  }
  return {-1 - answers[4], answers[3]};
}

void Ranks::require_equal(std::string_view thing, std::int64_t value) const {
  if (const auto [least, greatest] = call_roll(thing, value); least == greatest) return;
  wait();
  raise_shared(refusal("the ranks differ in their " + std::string(thing)));
}

void Ranks::announce_failure() const {
  const Error error = exception_in_flight();
  try {
    call_roll({}, 0, &error);
  } catch (...) {
    link_->is_error_shared = false;
    throw;
  }
  fail(Status::internal_error, "the ranks missed an error");
}

void Ranks::require_same(std::string_view thing, std::string_view value) const {
  if (!is_alone()) require_equal(thing, hash_of(value));
}

void Ranks::sum(const View& values) const {
  if (is_alone()) return;
  require_equal("networks", values.size() * 16 + static_cast<std::int64_t>(values.type()));
  reduce(values, Communicator::Reduction::sum);
}

std::int64_t Ranks::maximum(std::int64_t value) const {
  return is_alone() ? value : call_roll("maximum", value).second;
}

void Ranks::maximum(const View& values) const {
  if (is_alone()) return;
  require_equal("ranges", values.size());
  reduce(values, Communicator::Reduction::maximum);
}

bool Ranks::all_have(std::string_view value) const {
  if (is_alone()) return true;
  const auto [least, greatest] = call_roll("comparison", hash_of(value));
  return least == greatest;
}

void Ranks::post(std::string_view thing, std::span<const Communicator::Message> sent,
                 std::span<const Communicator::Message> received) const {
  using Messages = std::vector<Communicator::Message>;
  const auto sorted_out = [&](std::span<const Communicator::Message> all) {
    std::pair<Messages, Messages> found;
    for (const Communicator::Message& message : all) {
      if (!message.bytes.empty()) (message.rank == rank() ? found.first : found.second).push_back(message);
    }
    return found;
  };
  const auto outgoing = sorted_out(sent);
  const auto incoming = sorted_out(received);
  for (std::size_t i = 0; i < outgoing.first.size(); ++i)
    std::ranges::copy(outgoing.first[i].bytes, incoming.first[i].bytes.begin());
  if (is_alone()) return;
  call_roll(thing, 0);
  communicate([&] { link_->communicator->post(outgoing.second, incoming.second); });
}

void Ranks::wait() const {
  if (!is_alone()) communicate([&] { link_->communicator->wait(); });
}

Share Ranks::share_of(std::string_view stamp) const {
  return all_have(stamp) && !stamp.empty() ? Share{rank(), size()} : Share{};
}

std::string Ranks::broadcast(std::string bytes) const {
  if (is_alone()) return bytes;
  call_roll("broadcast", 0);
  pass_on(bytes, 0);
  return bytes;
}

Ranks::Census Ranks::count(std::int64_t own) const {
  std::vector<std::int64_t> starts(static_cast<std::size_t>(size()) + 1);
  const auto place = static_cast<std::size_t>(rank());
  starts[place + 1] = own;
  sum({starts.data(), {std::ssize(starts)}});
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return {{starts[place], starts[place + 1]}, starts};
}

}  // namespace neurtran
