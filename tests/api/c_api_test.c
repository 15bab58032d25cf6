// The C ABI, from a C compiler.
#include <math.h>

#include "../support/c_checks.h"

static void count_message(int32_t level, const char* text, void* counts) {
  if (text[0] != '\0') ++((int*)counts)[level];
}

static neurtran_network line_fitter(void) {
  static const double one = 1;
  const neurtran_attribute shape[] = {{"shape", "[2]"}};
  const neurtran_attribute units[] = {{"out_features", NULL, &one, 1}};
  const neurtran_description layers[] = {{"Input", shape, 1}, {"Gemm", units, 1}};
  const neurtran_attribute settings[] = {{"dtype", "float64"}, {"seed", "7"}};
  const neurtran_description options = {NULL, settings, 2};
  neurtran_network network = 0;
  CHECK(neurtran_network_create(layers, 2, &options, &network) == NEURTRAN_OK);
  return network;
}

static void a_network_learns_a_plane(void) {
  int counts[3] = {0};
  neurtran_set_message_handler(count_message, counts);
  const neurtran_network network = line_fitter();
  double x[] = {0, 0, 0, 1, 1, 0, 1, 1};
  double y[] = {1, -2, 3, 0};  // 1 + 2 a - 3 b
  const neurtran_view inputs = {x, NEURTRAN_FLOAT64, 2, {4, 2}};
  const neurtran_view targets = {y, NEURTRAN_FLOAT64, 2, {4, 1}};
  const neurtran_attribute rate[] = {{"learning_rate", "0.3"}};
  const neurtran_description optimizer = {"sgd", rate, 1};
  const neurtran_attribute epochs[] = {{"epochs", "400"}};
  const neurtran_description options = {NULL, epochs, 1};
  double loss = 1;
  CHECK(neurtran_network_compile(network, "mse", &optimizer, NULL, NULL) == NEURTRAN_OK);
  CHECK(neurtran_network_fit(network, &inputs, &targets, &options, &loss, NULL) == NEURTRAN_OK);
  CHECK(loss < 1e-20);
  CHECK(counts[NEURTRAN_WARNINGS] == 0 && counts[NEURTRAN_PROGRESS] >= 1);

  float point[] = {5, 7};
  float slopes[2] = {0};
  float value = 0;
  const neurtran_view at = {point, NEURTRAN_FLOAT32, 1, {2}};
  const neurtran_view gradient = {slopes, NEURTRAN_FLOAT32, 1, {2}};
  const neurtran_view result = {&value, NEURTRAN_FLOAT32, 1, {1}};
  CHECK(neurtran_network_predict(network, &at, &result, NULL) == NEURTRAN_OK && fabsf(value + 10) < 1e-5F);
  CHECK(neurtran_network_tangent(network, &at, &at, &result, NULL) == NEURTRAN_OK && fabsf(value + 11) < 1e-5F);
  CHECK(neurtran_network_adjoint(network, &at, &result, &gradient, NULL) == NEURTRAN_OK &&
        fabsf(slopes[1] - 33) < 1e-4F);
  neurtran_network_destroy(network);
}

static void bad_arguments_give_statuses(void) {
  const neurtran_network network = line_fitter();
  float data[4] = {0};
  const neurtran_view x = {data, NEURTRAN_FLOAT32, 1, {2}};
  const neurtran_view y = {data + 2, NEURTRAN_FLOAT32, 1, {1}};
  const neurtran_view no_type = {data, 99, 1, {2}};
  const neurtran_view too_deep = {data, NEURTRAN_FLOAT32, 9};
  const neurtran_view elsewhere = {.data = data, .type = NEURTRAN_FLOAT32, .rank = 1, .extents = {2}, .device = 1};
  neurtran_network other = 5;
  CHECK(fails_with(neurtran_network_predict(network, NULL, &y, NULL), NEURTRAN_INVALID_ARGUMENT, "x is a null"));
  CHECK(fails_with(neurtran_network_predict(network, &no_type, &y, NULL), NEURTRAN_INVALID_ARGUMENT, "99"));
  CHECK(fails_with(neurtran_network_predict(network, &too_deep, &y, NULL), NEURTRAN_UNSUPPORTED, "9"));
  CHECK(fails_with(neurtran_network_predict(network, &elsewhere, &y, NULL), NEURTRAN_INVALID_ARGUMENT, "CUDA memory"));
  CHECK(fails_with(neurtran_network_predict(network, &x, &y, data), NEURTRAN_INVALID_ARGUMENT, "stream"));
  CHECK(fails_with(neurtran_network_load("no such file", NULL, &other), NEURTRAN_FILE_ERROR, "no such file") &&
        other == 5);
  CHECK(fails_with(neurtran_set_num_threads(-1), NEURTRAN_INVALID_ARGUMENT, "-1"));

  neurtran_network_destroy(network);
  other = line_fitter();  // It takes the same slot.
  neurtran_network_destroy(network);
  CHECK(fails_with(neurtran_network_predict(network, &x, &y, NULL), NEURTRAN_STALE_HANDLE, "destroyed"));
  CHECK(fails_with(neurtran_network_predict(UINT64_MAX, &x, &y, NULL), NEURTRAN_STALE_HANDLE, "destroyed"));
  CHECK(neurtran_network_predict(other, &x, &y, NULL) == NEURTRAN_OK);
  neurtran_network_destroy(other);
}

static void pooling_works_on_its_own(void) {
  const neurtran_attribute window[] = {{"kernel_shape", "2"}, {"strides", "2"}};
  const neurtran_description layer = {"MaxPool", window, 2};
  float values[] = {1, 4, 3, 2};
  float maxima[2] = {0};
  int64_t places[2] = {0};
  const neurtran_view x = {values, NEURTRAN_FLOAT32, 1, {4}};
  neurtran_view y = {maxima, NEURTRAN_FLOAT32};
  const neurtran_view indices = {places, NEURTRAN_INT64, 1, {2}};
  CHECK(neurtran_pool_output_shape(&layer, &x, &y) == NEURTRAN_OK && y.rank == 1 && y.extents[0] == 2);
  CHECK(neurtran_pool_forward(&layer, &x, &y, &indices, NULL, NULL) == NEURTRAN_OK);
  CHECK(maxima[0] == 4 && maxima[1] == 3 && places[0] == 1 && places[1] == 2);
  CHECK(neurtran_pool_backward(&layer, &y, &x, &indices, NULL, NULL, NULL) == NEURTRAN_OK);
  CHECK(values[0] == 0 && values[1] == 4 && values[2] == 3 && values[3] == 0);

  uint8_t flags[] = {1, 0, 0, 0};
  const neurtran_view mask = {flags, NEURTRAN_UINT8, 1, {4}};
  const neurtran_cells cells = {&mask, NULL, -9};
  CHECK(neurtran_pool_forward(&layer, &x, &y, &indices, &cells, NULL) == NEURTRAN_OK);
  CHECK(maxima[0] == 0 && maxima[1] == -9 && places[0] == 0 && places[1] == -1);
  maxima[0] = 7;
  CHECK(neurtran_unpool_forward(&layer, &y, &x, &indices, NULL) == NEURTRAN_OK);
  CHECK(values[0] == 7 && values[1] == 0 && values[2] == 0 && values[3] == 0);
  values[0] = 5;
  CHECK(neurtran_unpool_backward(&layer, &x, &y, &indices, NULL) == NEURTRAN_OK && maxima[0] == 5 && maxima[1] == 0);
}

static void a_copy_follows_strides(void) {
  float from[] = {1, 2, 3, 4};
  double to[] = {0, 0, 0};
  const neurtran_view odd = {from, NEURTRAN_FLOAT32, 1, {2}, {2}};
  neurtran_view target = {to, NEURTRAN_FLOAT64, 1, {3}};
  CHECK(fails_with(neurtran_copy(&odd, &target), NEURTRAN_INVALID_ARGUMENT, "must have the shape"));
  target.extents[0] = 2;
  CHECK(neurtran_copy(&odd, &target) == NEURTRAN_OK && to[0] == 1 && to[1] == 3 && to[2] == 0);
}

int main(void) {
  a_network_learns_a_plane();
  neurtran_set_message_handler(NULL, NULL);
  neurtran_set_verbosity(NEURTRAN_SILENT);
  bad_arguments_give_statuses();
  pooling_works_on_its_own();
  a_copy_follows_strides();
  return failures != 0;
}
