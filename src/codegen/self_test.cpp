#include "codegen/self_test.hpp"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/random.hpp"
#include "codegen/lowering.hpp"

namespace neurtran::codegen {
namespace {

std::vector<double> numbers_of(const Tensor& tensor) {
  std::vector<double> numbers(static_cast<std::size_t>(tensor.size()));
  copy(tensor.view(), {numbers.data(), DataType::float64, span_of(tensor.shape)});
  return numbers;
}

double epsilon_of(DataType type) {
  return type == DataType::float32 ? 0x1p-23 : type == DataType::float64 ? 0x1p-52 : 0;
}

/// Where the real inputs lie, unless the network knows where they do.
struct Spread {
  double least;
  double most;
};

Tensor drawn(const TensorType& type, const std::function<double(std::size_t, double)>& value, std::size_t stream) {
  const Extents shape = extents_of(type);
  const RandomStream random(0, RandomStream::Use::noise, static_cast<std::int64_t>(stream));
  std::vector<double> numbers;
  while (std::ssize(numbers) < checked_product(span_of(shape)))
    numbers.push_back(value(numbers.size(), random.uniform(std::ssize(numbers))));
  return Tensor::known(Array::from({numbers.data(), DataType::float64, span_of(shape)}, type.type).view());
}

Tensors drawn_inputs(const Network& network, Spread spread, double whole) {
  Tensors inputs;
  for (const Argument& input : network.inputs) {
    const auto& range = network.ranges[inputs.size()];
    const auto value = [&](std::size_t i, double chance) {
      if (input.is_logical) return i == 0 || chance < 0.75 ? 1.0 : 0.0;
      if (!input.is_real())
        return input.id_count > 0 ? std::floor(chance * static_cast<double>(input.id_count)) : whole;
      const bool is_known = std::ssize(range.first) == input.size() && range.first[i] <= range.second[i];
      return is_known ? std::lerp(range.first[i], range.second[i], 0.25 + chance / 2)
                      : std::lerp(spread.least, spread.most, chance);
    };
    inputs.push_back(drawn(network.graph.types[network.graph.inputs[inputs.size()]], value, inputs.size()));
  }
  return inputs;
}

/// The same real numbers, but for their last few bits.
Tensor nudged(const Tensor& tensor, std::size_t stream) {
  if (!is_real(tensor.type())) return tensor;
  const std::vector<double> numbers = numbers_of(tensor);
  const double step = 8 * epsilon_of(tensor.type());
  const auto value = [&](std::size_t i, double chance) { return numbers[i] * (1 + step * (2 * chance - 1)); };
  return drawn({tensor.type(), Shape(tensor.shape.begin(), tensor.shape.end())}, value, stream);
}

/// The arguments of a routine, with its right results.
struct Trial {
  Trial(const Graph& graph, const Tensors& inputs, const Tensors& weights) : given(inputs) {
    Tensors all = inputs;
    all.insert(all.end(), weights.begin(), weights.end());
    while (all.size() < graph.inputs.size()) {
      const auto seed = [](std::size_t /*i*/, double chance) { return 2 * chance - 1; };
      given.push_back(all.emplace_back(drawn(graph.types[graph.inputs[all.size()]], seed, all.size())));
    }
    expected = evaluate(graph, all);
    noise.resize(expected.size());
    for (std::size_t round = 0; round < 4; ++round) {
      Tensors near = all;
      for (std::size_t i = 0; i < given.size(); ++i)
        near[i < inputs.size() ? i : i + weights.size()] = nudged(given[i], all.size() * (round + 1) + i);
      add_noise(evaluate(graph, near));
    }
  }

  void add_noise(const Tensors& results) {
    for (std::size_t k = 0; k < results.size(); ++k) {
      const std::vector<double> before = numbers_of(expected[k]);
      const std::vector<double> after = numbers_of(results[k]);
      for (std::size_t i = 0; i < before.size(); ++i) {
        if (std::isfinite(before[i]) && std::isfinite(after[i]))
          noise[k] = std::max(noise[k], std::abs(after[i] - before[i]));
      }
    }
  }

  [[nodiscard]] bool is_finite() const {
    return std::ranges::all_of(expected, [](const Tensor& one) {
      return std::ranges::all_of(numbers_of(one), [](double value) { return std::isfinite(value); });
    });
  }

  Tensors given;
  Tensors expected;
  std::vector<double> noise;  ///< What rounding does to each result. Where terms cancel, that may be all of it.
};

/// The first inputs for which the network has finite results, or else the last for which it has any.
std::vector<Trial> trials_for(const Network& network, std::span<const TestedRoutine> tested, const Tensors& weights) {
  constexpr std::array<Spread, 4> spreads{{{-1, 1}, {0.1, 0.9}, {1.5, 2.5}, {200, 300}}};
  std::vector<Trial> trials;
  Text reason;
  for (const double whole : {1, 0}) {
    for (const Spread spread : spreads) {
      try {
        const Tensors inputs = drawn_inputs(network, spread, whole);
        std::vector<Trial> found;
        for (const TestedRoutine& one : tested) found.emplace_back(one.graph, inputs, weights);
        trials = std::move(found);
      } catch (const Error& error) {
        if (error.status() != Status::invalid_argument) throw;
        reason = Text::of(error);
      }
      if (!trials.empty() && std::ranges::all_of(trials, &Trial::is_finite)) return trials;
    }
  }
  if (trials.empty()) unsupported("no inputs for a self-test could be found: ", reason);
  return trials;
}

/// Where the library's result is not finite, anything passes.
void compare(const Tensor& found, const Tensor& expected, double noise, const Tensor& failures, Writer& writer) {
  const DataType type = found.type();
  const Language& language = writer.language;
  std::vector<double> numbers = numbers_of(expected);
  double largest = 0;
  for (const double number : numbers) largest = std::isfinite(number) ? std::max(largest, std::abs(number)) : largest;
  const double share = type == DataType::float32 ? 1e-3 : 1e-9;
  const double rounding = 32 * (largest > 0 || noise > 0 ? noise : epsilon_of(type));
  const double tolerance = is_real(type) ? std::max(share * largest, rounding) : 0;
  const bool is_finite = std::ranges::all_of(numbers, [](double number) { return std::isfinite(number); });
  for (double& number : numbers) number = std::isfinite(number) ? 1 : 0;
  const Tensor counts =
      Tensor::known(Array::from({numbers.data(), DataType::float64, span_of(expected.shape)}, DataType::int32).view());
  writer.for_each({found, expected, counts}, [&](const Tensors& at) {
    const auto count = [&] {
      const std::string wanted = writer.let(type, writer.read(at[1]));
      const std::string is_close = spell(language.call("abs", type, spell(writer.read(at[0]), " - ", wanted)),
                                         " <= ", writer.number(tolerance, type));
      writer.write(failures, spell(writer.read(failures), " + ", language.select(is_close, "0", "1")));
    };
    is_finite ? count() : writer.when(spell(writer.read(at[2]), " > 0"), count);
  });
}

}  // namespace

Routine self_test_of(const Network& network, std::span<const TestedRoutine> tested, const Tensors& weights,
                     Language& language, Tables& tables) {
  Writer writer(language, tables, "count_failures", 1);
  const Tensor failures = writer.parameter("failures", DataType::int32, {}, true);
  writer.write(failures, "0");
  const std::vector<Trial> trials = trials_for(network, tested, weights);
  for (std::size_t i = 0; i < trials.size(); ++i) {
    const auto& [given, expected, noise] = trials[i];
    writer.heading("");
    Tensors arguments;
    for (const Tensor& one : given) arguments.push_back(one.size() > 0 ? one : writer.array(one.type(), {}));
    for (const Tensor& one : expected) arguments.push_back(writer.array(one.type(), one.shape));
    writer.invoke(*tested[i].routine, arguments);
    for (std::size_t k = 0; k < expected.size(); ++k)
      compare(arguments[given.size() + k], expected[k], noise[k], failures, writer);
  }
  return writer.finish();
}

}  // namespace neurtran::codegen
