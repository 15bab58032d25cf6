// The calls that go through their data once.
#include <algorithm>
#include <cmath>

#include "base/data_type.hpp"
#include "nn/model/batches.hpp"
#include "train/adapt.hpp"
#include "train/fit.hpp"
#include "train/target_scale.hpp"

namespace neurtran {
namespace {

/// Makes all the samples the trainer's batch.
void take_all(const TrainingJob& job, const Task& task) {
  Reader reader(task.examples, job.host.ranks, {.reads_ahead = false});
  const std::int64_t total = reader.total();
  if (total == 0) invalid("training needs at least one sample, but x has none");
  reader.start({{0, total}, reader.grouping(total, false)});
  reader.fill({0, total}, job.trainer.batch());
}

/// The caller's arrays for the outputs, as batches, each with the place of its output.
std::vector<std::pair<std::size_t, View>> output_batches(const Architecture& architecture, const Examples& examples,
                                                         std::span<const View> outputs) {
  const std::vector<std::string>& names = architecture.output_names;
  if (outputs.size() > names.size())
    invalid("this network has ", names.size(), " outputs, but got arrays for ", outputs.size());
  std::vector<std::pair<std::size_t, View>> found;
  for (const View& output : outputs) {
    const std::size_t place = output.name().empty() ? found.size() : place_of(output.name(), names, "output");
    Batches batches(examples.shapes());
    batches.expect(examples.counts(), "x");
    batches.add_output(output, examples.shapes().outputs[place], names[place]);
    found.emplace_back(place, writable(batches.views()[0]));
  }
  return found;
}

/// Runs `body` on a network whose `Standardize` layers have been fitted, which is undone if it fails.
template <class Body>
Tallies when_adapted(const TrainingJob& job, const Task& task, const FeedLists& data, const Body& body) {
  if (!needs_adapting(job.model)) return body();
  const Array before = copy_of_statistics(job.model);
  job.trainer.adapter().adapt(job.model, {data, task.objective->demands(), job.host.ranks, {.reads_ahead = false}},
                              Adapter::Occasion::step);
  try {
    return body();
  } catch (...) {
    copy(before.view(), job.model.change_statistics());
    throw;
  }
}

Tallies tally_all(const TrainingJob& job, const Task& task, std::int64_t batch_size) {
  require_batch_size(batch_size);
  job.host.ranks.require_same("batch_size", std::to_string(batch_size));
  Reader reader(task.examples, job.host.ranks, {.calls_host = job.calls_host});
  if (reader.total() == 0) invalid("evaluating needs at least one sample, but x has none");
  return tally(job, task, reader, {0, reader.total()}, batch_size);
}

}  // namespace

void require_batch_size(std::int64_t batch_size) {
  if (batch_size < 1) invalid("batch_size must be at least 1, but is ", batch_size);
}

double train_step(const TrainingJob& job, const FeedLists& data, std::span<const View> outputs) {
  Trainer& trainer = job.trainer;
  const Task task = trainer.prepare(job.model, data, job.host,
                                    outputs.empty() ? Trainer::Mode::training : Trainer::Mode::training_with_outputs);
  const auto batches = output_batches(job.model.architecture(), task.examples, outputs);
  if (trainer.state().steps == 0) require_trainable_targets(job.model, trainer, task.examples, job.host.ranks);
  take_all(job, task);
  const Tallies tallies = when_adapted(job, task, data, [&] { return trainer.step(job.model, task, job.host); });
  for (const auto& [place, view] : batches) {
    if (view.size() > 0) job.model.target().copy(trainer.output(task, place), view);
  }
  return trainer.criterion().total_loss(tallies);
}

double compute_gradients(const TrainingJob& job, const FeedLists& data) {
  Trainer& trainer = job.trainer;
  const Task task = trainer.prepare(job.model, data, job.host, Trainer::Mode::training);
  take_all(job, task);
  return trainer.criterion().total_loss(
      when_adapted(job, task, data, [&] { return trainer.differentiate(job.model, task, job.host); }));
}

Tallies tally(const TrainingJob& job, const Task& task, Reader& reader, Range samples, std::int64_t batch_size) {
  const Criterion& criterion = job.trainer.criterion();
  Tallies sums = task.objective->no_tallies(criterion);
  reader.start({samples, reader.grouping(samples.size(), false)});
  for (std::int64_t done = 0; done < samples.size();) {
    const Range positions{done, done + std::min(batch_size, samples.size() - done)};
    reader.fill(positions, job.trainer.batch());
    std::ranges::transform(sums, job.trainer.evaluate(job.model, task, job.host), sums.begin(), std::plus<>());
    if (!std::isfinite(criterion.total_loss(sums))) {
      const Text place = place_of_non_finite(task.examples, job.trainer.batch(), job.host.ranks);
      const bool is_found = !place.str().empty();
      fail(Status::not_finite, "the loss is not finite on the samples from ", Position{samples.begin + done}, " to ",
           Position{samples.begin + positions.end - 1}, is_found ? ": " : "", place);
    }
    done = positions.end;
  }
  reader.finish();
  criterion.require_terms(sums);
  return sums;
}

Scores evaluate(const TrainingJob& job, const FeedLists& data, std::int64_t batch_size) {
  const Task task = job.trainer.prepare(job.model, data, job.host, Trainer::Mode::evaluation);
  return job.trainer.criterion().scores(tally_all(job, task, batch_size), task.objective->summed());
}

ScoresByElement evaluate_elements(const TrainingJob& job, const FeedLists& data, std::optional<std::int64_t> axis,
                                  std::int64_t batch_size) {
  const Task task = job.trainer.prepare(job.model, data, job.host, Trainer::Mode::evaluation_by_element);
  return job.trainer.criterion().element_scores(tally_all(job, task, batch_size), task.objective->summed(), axis);
}

}  // namespace neurtran
