#include "train/fit.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/float_mode.hpp"
#include "base/messages.hpp"
#include "train/adapt.hpp"
#include "train/reporter.hpp"
#include "train/target_scale.hpp"

namespace neurtran {
namespace {

void require_at_least(std::optional<std::int64_t> count, std::int64_t least, std::string_view name) {
  if (count && *count < least) invalid(name, " must be at least ", least, ", but is ", *count);
}

void check(const FitOptions& options, bool has_validation, const Ranks& ranks) {
  require_batch_size(options.batch_size);
  require_at_least(options.epochs, 0, "epochs");
  require_at_least(options.until_epoch, 0, "until_epoch");
  require_at_least(options.patience, 1, "patience");
  require_at_least(options.checkpoint_steps, 1, "checkpoint_steps");
  if (options.epochs && options.until_epoch) invalid("epochs and until_epoch cannot be given together");
  if (options.checkpoint_steps && options.checkpoint.empty()) invalid("checkpoint_steps needs a checkpoint to write");
  if (!(options.min_delta >= 0)) invalid("min_delta cannot be negative, but is ", options.min_delta);
  if (!(options.validation_split >= 0) || options.validation_split >= 1)
    invalid("validation_split must be at least 0 and below 1, but is ", options.validation_split);
  if (has_validation && options.validation_split > 0)
    invalid("validation and validation_split cannot be given together");
  const Text all = Text::of(options.epochs.value_or(-1), " ", options.until_epoch.value_or(-1), " ", options.batch_size,
                            " ", options.validation_split, " ", options.patience.value_or(0), " ", options.min_delta,
                            " ", options.checkpoint_steps.value_or(0), " ", options.buffer_bytes, " ", options.shuffle,
                            options.restore_best, options.checkpoint.empty(), has_validation);
  ranks.require_same("options of fit", all.str());
}

void record(History& history, std::int64_t epoch, const Scores& scores) {
  for (const auto& [name, value] : scores) history.try_emplace(name);
  for (auto& [name, values] : history) {
    values.resize(static_cast<std::size_t>(epoch) + 1, std::numeric_limits<double>::quiet_NaN());
    if (const auto found = scores.find(name); found != scores.end()) values.back() = found->second;
  }
}

/// One call of `fit`. All that must outlast it is in the trainer's state, and is whole after every batch.
class Run {
 public:
  Run(const TrainingJob& job, const FeedLists& data, const FeedLists& validation, const FitOptions& options)
      : job_(job),
        state_(job.trainer.state()),
        options_(options),
        task_(job.trainer.prepare(job.model, data, job.host, Trainer::Mode::training)),
        reader_(task_.examples, job.host.ranks, buffering()),
        samples_(reader_.total()),
        last_(options.until_epoch.value_or(state_.epochs + std::min(options.epochs.value_or(1), max_elements))) {
    if (samples_ == 0) invalid("training needs at least one sample, but x has none");
    if (options.validation_split > 0) {
      samples_ -= std::llround(options.validation_split * static_cast<double>(samples_));
      if (samples_ == 0 || samples_ == reader_.total())
        invalid("a validation_split of ", options.validation_split, " does not divide ", reader_.total(), " samples");
      validation_ = std::make_unique<Validation>(job, data, buffering(), samples_);
    } else if (!validation.x.empty() || !validation.y.empty()) {
      in_context([&] { take_validation(validation, data); }, "validation");
    }
    require_whole_batches();
    task_.examples.check_device_arrays();
    if (validation_) in_context([&] { validation_->task.examples.check_device_arrays(); }, "validation");
    const Ranks& ranks = job.host.ranks;
    const bool may_save_within_epoch = !options.checkpoint.empty() && (options.checkpoint_steps || options.callback);
    signature_ =
        reader_.signature({0, samples_}, ranks, options.patience || may_save_within_epoch || state_.place.done > 0);
    watched_ = signature_;
    if (validation_) {
      const DataSignature own =
          validation_->reader.signature(validation_->samples, ranks, options.patience.has_value());
      watched_ = {own.probes + 1, signature_.digest + 3 * own.digest};
    }
    if (!options.patience) watched_.digest = 0;  // A checkpoint then does not depend on how often it was saved.
    if (state_.epochs < last_ && state_.steps == 0)
      require_trainable_targets(job.model, job.trainer, task_.examples, ranks);
    if (state_.epochs < last_ && needs_adapting(job.model)) {
      Array before = copy_of_statistics(job.model);
      job.trainer.adapter().adapt(job.model, {data, task_.objective->demands(), ranks, buffering(), samples_},
                                  Adapter::Occasion::fit);
      unadapted_ = std::move(before);
    }
  }

  Run(const Run&) = delete;
  Run& operator=(const Run&) = delete;
  ~Run() {
    if (unadapted_) copy(unadapted_->view(), job_.model.change_statistics());
  }

  std::vector<double> train(const std::function<void()>& save) {
    EarlyStopping& stopping = state_.stopping;
    const bool goes_on = options_.until_epoch || stopping.phase == EarlyStopping::open;
    if (!goes_on || !stopping.signature.matches(watched_)) stopping = {.signature = watched_};
    if (watched_.digest != 0) stopping.signature = watched_;
    if (stopping.phase == EarlyStopping::stopped && !options_.patience) stopping.phase = EarlyStopping::open;
    const auto is_over = [&] { return state_.epochs >= last_ || stopping.phase == EarlyStopping::stopped; };
    if (!is_over()) forget_foreign_place();
    Reporter reporter(state_.epochs, last_, state_.place.done, samples_);
    bool is_saved = false;
    for (bool is_started = false, is_stopped = false; !is_over() && !is_stopped;) {
      if (!std::exchange(is_started, true)) start_epoch();
      stopping.phase = EarlyStopping::open;
      const std::int64_t epoch = state_.epochs;
      const std::int64_t steps = state_.steps;
      if (state_.place.done < samples_) take_batch();
      const std::int64_t done = state_.place.done;
      const bool is_epoch_over = done == samples_;
      const Scores scores = is_epoch_over ? end_epoch() : Scores();
      is_started = !is_epoch_over;
      is_stopped = asks_to_stop(epoch, scores);
      if (job_.host.ranks.is_first()) {
        reporter.report(epoch, done, is_stopped || is_over(), [&] {
          return is_epoch_over ? scores : criterion().scores(state_.place.tallies, task_.objective->summed());
        });
      }
      const std::optional<std::int64_t> period = options_.checkpoint_steps;
      is_saved = period ? state_.steps > steps && state_.steps % *period == 0 : is_epoch_over;
      if (is_saved) save_if_finite(save);
    }
    // The callback has left the epoch, which a later call may take up.
    if (state_.place.done > 0 && signature_.digest == 0) {
      reader_.finish();
      state_.place.signature = reader_.signature({0, samples_}, job_.host.ranks, true);
    }
    if (!is_saved) save_if_finite(save);
    if (stopping.phase == EarlyStopping::stopped && job_.host.ranks.is_first()) {
      say(Verbosity::progress, Text::of("stopped early: the best epoch was ", state_.epochs - stopping.waited,
                                        ", with the ", validation_ ? "val_loss " : "loss ", stopping.best)
                                   .str());
    }
    return std::move(losses_);
  }

 private:
  struct Validation {
    Validation(const TrainingJob& job, const FeedLists& data, Buffering buffering, std::int64_t first)
        : task(job.trainer.prepare(job.model, data, job.host, Trainer::Mode::evaluation)),
          reader(task.examples, job.host.ranks, buffering),
          samples{first, reader.total()} {
      if (samples.empty()) invalid("it needs at least one sample, but x has none");
    }

    Task task;
    Reader reader;
    Range samples;
  };

  [[nodiscard]] const Criterion& criterion() const { return job_.trainer.criterion(); }
  [[nodiscard]] Buffering buffering() const { return {.bytes = options_.buffer_bytes, .calls_host = job_.calls_host}; }

  void take_validation(const FeedLists& validation, const FeedLists& data) {
    const auto is_mask_shared = [&](std::size_t output) {
      const std::optional<std::size_t> mask = task_.examples.outputs()[output].mask;
      return mask && task_.examples.fields()[*mask].is_shared;
    };
    validation_ = std::make_unique<Validation>(
        job_, with_shared_masks(job_.model.architecture(), validation, data, is_mask_shared), buffering(), 0);
  }

  /// Nothing says how to cut the arrays of a model that works across its batch.
  void require_whole_batches() const {
    const Specialization& shapes = task_.examples.shapes();
    const auto has_axes = [](const TensorSpec& input) { return !input.extents.empty(); };
    const auto input = std::ranges::find_if(shapes.inputs, has_axes);
    if (shapes.has_samples || input == shapes.inputs.end() || input->extents[0] <= options_.batch_size) return;
    unsupported("this model works across its batch, so fit cannot cut its arrays into batches of ", options_.batch_size,
                "; give batch_size=", input->extents[0], " to take them whole, or call train_step for each batch");
  }

  void save_if_finite(const std::function<void()>& save) const {
    if (options_.checkpoint.empty()) return;
    if (!job_.trainer.updater().vectors().is_finite(job_.model.values(), {}))
      fail(Status::not_finite, "the weights have overflowed at step ", state_.steps, ", so they were not saved");
    save();
  }

  /// An epoch can go on only in the order in which it began.
  void forget_foreign_place() {
    const EpochProgress& place = state_.place;
    const bool fits = !options_.shuffle || place.grouping.window / 4 <= reader_.grouping(samples_, true).window;
    if (place.done == 0 ||
        (place.samples == samples_ && place.signature.matches(signature_) && place.is_shuffled == options_.shuffle &&
         fits && place.tallies.size() == task_.objective->no_tallies(criterion()).size()))
      return;
    if (job_.host.ranks.is_first()) {
      warn("epoch ", state_.epochs + 1, " starts again: it was left after ", place.done, " of ", place.samples,
           " samples, with other data or another way of shuffling");
    }
    state_.place = {};
  }

  void start_epoch() {
    EpochProgress& place = state_.place;
    const Grouping grouping = reader_.grouping(samples_, options_.shuffle);
    if (place.done == 0)
      place = {0, samples_, signature_, options_.shuffle, grouping, task_.objective->no_tallies(criterion())};
    notes_ranges_ = !std::exchange(has_begun_epoch_, has_begun_epoch_ || place.done == 0);
    place.signature = signature_;
    reader_.start({{0, samples_},
                   options_.shuffle ? place.grouping : grouping,
                   options_.shuffle,
                   RandomStream(job_.model.seed(), RandomStream::Use::shuffling, state_.epochs)});
  }

  [[nodiscard]] Range batch_from(std::int64_t first) const {
    return {first, first + std::min(options_.batch_size, samples_ - first)};
  }

  /// A callback may change the data between two batches, so with one nothing is taken ahead.
  void fill_ahead(std::int64_t first) {
    if (first == samples_ || (options_.callback && !options_.is_callback_passive)) return;
    try {
      reader_.fill(batch_from(first), next_, true);
      is_next_ready_ = true;
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it comes again in its turn, after the step before it.
    }
  }

  void take_batch() {
    EpochProgress& place = state_.place;
    const Range positions = batch_from(place.done);
    // A batch that fails may be mended before the next call, and the epoch is then still to go on.
    place.signature.digest = 0;
    if (std::exchange(is_next_ready_, false)) {
      std::swap(next_, job_.trainer.batch());
    } else {
      reader_.fill(positions, job_.trainer.batch());
    }
    rate_ = job_.trainer.updater().rate(state_);
    std::ranges::transform(
        place.tallies,
        job_.trainer.step(job_.model, task_, job_.host, [this, &positions] { fill_ahead(positions.end); }),
        place.tallies.begin(), std::plus<>());
    if (notes_ranges_)
      job_.record.note(job_.model.architecture(), task_.examples, job_.trainer.batch(), job_.host.ranks, false);
    place.signature = signature_;
    place.done = positions.end;
    unadapted_.reset();
  }

  Scores end_epoch() {
    reader_.finish();
    if (!criterion().has_terms(state_.place.tallies))
      criterion().require_terms(std::exchange(state_.place, {}).tallies);
    Scores scores = criterion().scores(state_.place.tallies, task_.objective->summed());
    if (validation_) {
      const auto validate = [&] {
        return criterion().scores(
            tally(job_, validation_->task, validation_->reader, validation_->samples, options_.batch_size),
            validation_->task.objective->summed());
      };
      for (const auto& [name, value] : in_context(validate, "validation")) scores.try_emplace("val_" + name, value);
    }
    Scores figures = scores;
    figures["learning_rate"] = rate_;
    record(state_.history, state_.epochs, figures);
    losses_.push_back(scores.at("loss"));
    state_.place = {};
    ++state_.epochs;
    const double monitored = scores.at(validation_ ? "val_loss" : "loss");
    job_.trainer.updater().schedule().note_epoch(monitored, state_.schedule);
    if (state_.epochs == last_) state_.stopping.phase = EarlyStopping::closed;
    if (options_.patience) note_for_stopping(monitored, *options_.patience);
    return scores;
  }

  void note_for_stopping(double loss, std::int64_t patience) {
    EarlyStopping& seen = state_.stopping;
    if (loss < seen.best - options_.min_delta) {
      seen.best = loss;
      seen.waited = 0;
      seen.best_values.reset();
      if (options_.restore_best) seen.best_values = Array::from(job_.model.values(), job_.model.values().type());
    } else if (++seen.waited >= patience) {
      seen.phase = EarlyStopping::stopped;
      if (options_.restore_best && seen.best_values) copy(seen.best_values->view(), job_.model.change_values());
      seen.best_values.reset();
    }
  }

  /// `scores` are those of an epoch that has just ended, or else empty.
  [[nodiscard]] bool asks_to_stop(std::int64_t epoch, const Scores& scores) const {
    bool is_asked = false;
    if (options_.callback) {
      const bool is_over = !scores.empty();
      const Progress progress{epoch + 1,
                              state_.steps,
                              is_over,
                              is_over ? scores.at("loss") : criterion().total_loss(state_.place.tallies),
                              is_over && validation_ ? std::optional(scores.at("val_loss")) : std::nullopt,
                              rate_};
      const HostFloatMode mode;
      is_asked = options_.callback(progress);
    }
    const Ranks& ranks = job_.host.ranks;
    if (!ranks.is_alone())
      ranks.require_same("learning rates", Text::of(job_.trainer.updater().rule().learning_rate()).str());
    return ranks.maximum(is_asked ? 1 : 0) != 0;
  }

  const TrainingJob& job_;
  TrainingState& state_;
  const FitOptions& options_;
  Task task_;
  Reader reader_;
  std::int64_t samples_;  ///< To train on, of all the ranks.
  std::int64_t last_;     ///< The count of epochs at which to end.
  std::unique_ptr<Validation> validation_;
  double rate_ = job_.trainer.updater().rate(state_);  ///< Of the last batch.
  Batch next_;                                         ///< What the host has filled while the device worked.
  bool is_next_ready_ = false;
  bool has_begun_epoch_ = false;  ///< From its first sample on.
  bool notes_ranges_ = true;      ///< After one whole epoch, the samples hold nothing new.
  std::vector<double> losses_;
  DataSignature signature_;
  DataSignature watched_;
  std::optional<Array> unadapted_;  ///< The statistics to go back to, until a batch has succeeded.
};

}  // namespace

std::vector<double> fit(const TrainingJob& job, const FeedLists& data, const FeedLists& validation,
                        const FitOptions& options, const std::function<void()>& save) {
  check(options, !validation.x.empty() || !validation.y.empty(), job.host.ranks);
  return Run(job, data, validation, options).train(save);
}

}  // namespace neurtran
