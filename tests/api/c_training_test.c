// Training through the C ABI, from a C compiler.
#include <float.h>
#include <math.h>

#include "../support/c_checks.h"

static double x_values[] = {0, 1, 2, -1, 3, 5, -2, 4};
static double y_values[] = {1, -2, 3, 0};
static const neurtran_view x = {x_values, NEURTRAN_FLOAT64, 2, {4, 2}};
static const neurtran_view y = {y_values, NEURTRAN_FLOAT64, 2, {4, 1}};
static const neurtran_samples inputs = {&x};
static const neurtran_samples targets = {&y};
static const neurtran_data data = {{&inputs, 1}, {&targets, 1}};
static const neurtran_attribute rate[] = {{"learning_rate", "0.01"}};
static const neurtran_description sgd = {"sgd", rate, 1};

static double prediction(neurtran_network network) {
  double value = NAN;
  const neurtran_view sample = {x_values + 2, NEURTRAN_FLOAT64, 1, {2}};
  const neurtran_view result = {&value, NEURTRAN_FLOAT64, 1, {1}};
  CHECK(neurtran_network_predict(network, &sample, &result, NULL) == NEURTRAN_OK);
  return value;
}

static void weights_and_masks_count_and_a_step_has_halves(void) {
  const neurtran_network whole = plane("1");
  const neurtran_network halved = plane("1");
  const neurtran_attribute metrics[] = {{"metrics", "mae"}};
  const neurtran_description options = {NULL, metrics, 1};
  CHECK(neurtran_network_compile(whole, "mse", &sgd, NULL, &options) == NEURTRAN_OK);
  CHECK(neurtran_network_compile(halved, "mse", &sgd, NULL, NULL) == NEURTRAN_OK);
  float factors[] = {1, 2, 3, 4};
  uint8_t flags[] = {1, 1, 0, 1};
  double p[4] = {0};
  const neurtran_view views[] = {{factors, NEURTRAN_FLOAT32, 1, {4}}, {flags, NEURTRAN_UINT8, 2, {4, 1}}};
  const neurtran_view outputs = {p, NEURTRAN_FLOAT64, 2, {4, 1}};
  const neurtran_samples entries[] = {{views}, {views + 1}};
  const neurtran_data weighted = {data.x, data.y, {entries, 1}, {entries + 1, 1}};
  neurtran_scores scores = {0};
  double loss = 0;
  double other = 0;
  CHECK(neurtran_network_evaluate(whole, &weighted, NULL, &scores, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_train_step_many(whole, &weighted, &outputs, 1, &loss, NULL) == NEURTRAN_OK);
  CHECK(fabs(loss - (pow(p[0] - 1, 2) + 2 * pow(p[1] + 2, 2) + 4 * pow(p[3], 2)) / 7) < 1e-13);
  CHECK(scores.count == 2 && strcmp(scores.names[1], "mae") == 0 && fabs(scores.values[0] - loss) < 1e-13 &&
        fabs(scores.values[1] - (fabs(p[0] - 1) + 2 * fabs(p[1] + 2) + 4 * fabs(p[3])) / 7) < 1e-13);
  CHECK(neurtran_network_compute_gradients(halved, &weighted, &other, NULL) == NEURTRAN_OK && other == loss);
  CHECK(prediction(halved) != prediction(whole));
  CHECK(neurtran_network_apply_gradients(halved, NULL) == NEURTRAN_OK);
  CHECK(prediction(halved) == prediction(whole));
  neurtran_network_destroy(whole);
  neurtran_network_destroy(halved);
}

static const char* squares(const neurtran_loss_batch* batch, void* complaint) {
  CHECK(batch->samples == 4 && batch->output_size == 1 && batch->target_size == 1);
  for (int64_t i = 0; i < batch->samples; ++i) {
    batch->gradient[i] = 2 * (batch->outputs[i] - batch->targets[i]);
    batch->losses[i] = pow(batch->outputs[i] - batch->targets[i], 2);
  }
  return complaint;
}

static void the_hosts_loss_trains_and_may_fail(void) {
  const neurtran_network own = plane("2");
  const neurtran_network named = plane("2");
  char complaint[] = "no such physics";
  CHECK(neurtran_network_compile(own, "custom", &sgd, NULL, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_compile(named, "mse", &sgd, NULL, NULL) == NEURTRAN_OK);
  CHECK(fails_with(neurtran_network_set_loss(own, NULL, NULL), NEURTRAN_INVALID_ARGUMENT, "null"));
  CHECK(neurtran_network_set_loss(own, squares, complaint) == NEURTRAN_OK);
  CHECK(fails_with(neurtran_network_train_step(own, &x, &y, NULL, NULL), NEURTRAN_INVALID_ARGUMENT, complaint));
  CHECK(neurtran_network_set_loss(own, squares, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_train_step(own, &x, &y, NULL, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_train_step(named, &x, &y, NULL, NULL) == NEURTRAN_OK);
  CHECK(fabs(prediction(own) - prediction(named)) < 1e-14);
  neurtran_network_destroy(own);
  neurtran_network_destroy(named);
}

static int32_t stop_at_five(const neurtran_progress* progress, void* calls) {
  CHECK(progress->steps == ++*(int*)calls && progress->epoch == (progress->steps + 1) / 2);
  CHECK(progress->is_epoch_over == (progress->steps % 2 == 0));
  CHECK(progress->has_validation_loss == progress->is_epoch_over);
  CHECK((progress->validation_loss == DBL_MAX) == !progress->is_epoch_over);
  return progress->steps == 5;
}

static int32_t destroy(const neurtran_progress* progress, void* network) {
  if (progress->is_epoch_over) neurtran_network_destroy(*(neurtran_network*)network);
  return 0;
}

static void fit_has_a_callback_and_a_history(void) {
  neurtran_network network = plane("3");
  const neurtran_attribute halving[] = {{"steps", "5"}, {"factor", "0.5"}};
  const neurtran_attribute settings[] = {{"epochs", "9"}, {"batch_size", "2"}};
  const neurtran_description schedule = {"step", halving, 2};
  const neurtran_description options = {NULL, settings, 2};
  int calls = 0;
  int64_t number = 0;
  size_t count = 9;
  double value = 0;
  const double* figures = NULL;
  const char* name = NULL;
  CHECK(neurtran_network_compile(network, "mse", &sgd, &schedule, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_history(network, "loss", &figures, &count) == NEURTRAN_OK && count == 0);
  CHECK(neurtran_network_fit_many(network, &data, &data, &options, stop_at_five, &calls, NULL, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_steps(network, &number) == NEURTRAN_OK && number == 5);
  CHECK(neurtran_network_epochs(network, &number) == NEURTRAN_OK && number == 2);
  CHECK(neurtran_network_history(network, "val_loss", &figures, &count) == NEURTRAN_OK && count == 2 &&
        figures[1] < figures[0]);
  CHECK(fails_with(neurtran_network_history(network, "mae", &figures, &count), NEURTRAN_INVALID_ARGUMENT, "'loss'"));
  CHECK(neurtran_network_history_name(network, 2, &name) == NEURTRAN_OK && name && strcmp(name, "val_loss") == 0);
  CHECK(neurtran_network_history_name(network, 3, &name) == NEURTRAN_OK && name == NULL);
  CHECK(neurtran_network_set_learning_rate(network, 0.004) == NEURTRAN_OK);
  CHECK(neurtran_network_learning_rate(network, &value) == NEURTRAN_OK && value == 0.002);

  CHECK(fails_with(neurtran_network_fit_many(network, &data, NULL, &options, destroy, &network, NULL, NULL),
                   NEURTRAN_INVALID_ARGUMENT, "destroyed"));
  CHECK(fails_with(neurtran_network_steps(network, &number), NEURTRAN_STALE_HANDLE, "destroyed"));
}

typedef struct Link {
  const char* failure;
  int releases;
} Link;

// The other rank has no samples, and fails whenever this one does.
static const char* reduce(void* values, size_t count, int32_t type, int32_t reduction, void* context) {
  CHECK((count == 0 || values != NULL) && type != 0 && (reduction == NEURTRAN_SUM || reduction == NEURTRAN_MAXIMUM));
  return ((Link*)context)->failure;
}

// NOLINTNEXTLINE(readability-non-const-parameter): the ABI's type.
static const char* broadcast(char* bytes, size_t count, int32_t root, void* context) {
  CHECK(root == 0 && (count == 0 || bytes != NULL));
  return ((Link*)context)->failure;
}

static void release(void* context) { ++((Link*)context)->releases; }

static void a_communicator_may_fail_and_is_released_once(void) {
  const neurtran_network network = plane("4");
  Link cable = {0};
  neurtran_communicator ranks = {2, 2, reduce, broadcast, release, &cable};
  CHECK(neurtran_network_compile(network, "mse", &sgd, NULL, NULL) == NEURTRAN_OK);
  CHECK(fails_with(neurtran_network_distribute(network, &ranks), NEURTRAN_INVALID_ARGUMENT, "no rank 2"));
  ranks.rank = 0;
  CHECK(fails_with(neurtran_network_distribute(0, &ranks), NEURTRAN_STALE_HANDLE, "empty"));
  CHECK(neurtran_network_distribute(network, &ranks) == NEURTRAN_OK && cable.releases == 2);
  CHECK(fails_with(neurtran_network_refuse(network, "my own"), NEURTRAN_INVALID_ARGUMENT, "my own"));
  cable.failure = "the cable is cut";
  CHECK(fails_with(neurtran_network_train_step(network, &x, &y, NULL, NULL), NEURTRAN_INTERNAL_ERROR, cable.failure));
  CHECK(neurtran_network_distribute(network, NULL) == NEURTRAN_OK && cable.releases == 3);
  CHECK(neurtran_network_train_step(network, &x, &y, NULL, NULL) == NEURTRAN_OK);
  neurtran_network_destroy(network);
}

static void bad_data_gives_statuses(void) {
  const neurtran_network network = plane("5");
  const neurtran_samples missing = {NULL, "missing.nc", "t"};
  const neurtran_data from_file = {{&missing, 1}, data.y};
  const neurtran_data no_entries = {{NULL, 1}, data.y};
  CHECK(neurtran_network_compile(network, "mse", &sgd, NULL, NULL) == NEURTRAN_OK);
  CHECK(fails_with(neurtran_network_adapt(network, NULL, NULL), NEURTRAN_INVALID_ARGUMENT, "null"));
  CHECK(fails_with(neurtran_network_adapt(network, &no_entries, NULL), NEURTRAN_INVALID_ARGUMENT, "x is a null"));
  CHECK(fails_with(neurtran_network_fit(network, &x, NULL, NULL, NULL, NULL), NEURTRAN_INVALID_ARGUMENT, "y needs"));
  CHECK(fails_with(neurtran_network_compute_gradients(network, &from_file, NULL, NULL), NEURTRAN_FILE_ERROR,
                   "missing.nc"));
  neurtran_network_destroy(network);
}

static void the_calls_of_a_coupled_model(void) {
  const neurtran_network network = plane("1");
  double beyond[] = {8, 1};  // The first elements of `x` lie between -2 and 3.
  double distance = 0;
  double drawn = 0;
  double one = 1;
  int64_t number = 17;
  const neurtran_view far = {beyond, NEURTRAN_FLOAT64, 1, {2}};
  const neurtran_view sample = {x_values + 2, NEURTRAN_FLOAT64, 1, {2}};
  const neurtran_view views[] = {{&distance, NEURTRAN_FLOAT64, 0},
                                 {&drawn, NEURTRAN_FLOAT64, 1, {1}},
                                 {&one, NEURTRAN_FLOAT64, 1, {1}},
                                 {&number, NEURTRAN_INT64, 1, {1}}};
  const neurtran_attribute accumulate[] = {{"accumulate", "true"}};
  const neurtran_description options = {NULL, accumulate, 1};
  CHECK(neurtran_network_adapt_with(network, &data, &options, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_extrapolation(network, &far, 1, views, NULL) == NEURTRAN_OK && distance == 1);
  CHECK(fails_with(neurtran_network_sample(network, &sample, 1, views + 1, 1, 0, views + 3, NULL, NULL),
                   NEURTRAN_INVALID_ARGUMENT, "no dropout"));
  drawn = prediction(network);
  CHECK(neurtran_network_compile(network, "adjoint", &sgd, NULL, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_accumulate_gradients(network, &sample, 1, views + 2, 1, NULL, 0, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_apply_gradients(network, NULL) == NEURTRAN_OK);
  CHECK(fabs(drawn - prediction(network) - 0.01 * (2 * 2 + 1 + 1)) < 1e-6);
  neurtran_network_destroy(network);
}

int main(void) {
  neurtran_set_verbosity(NEURTRAN_WARNINGS);
  weights_and_masks_count_and_a_step_has_halves();
  the_hosts_loss_trains_and_may_fail();
  fit_has_a_callback_and_a_history();
  a_communicator_may_fail_and_is_released_once();
  the_calls_of_a_coupled_model();
  bad_data_gives_statuses();
  return failures != 0;
}
