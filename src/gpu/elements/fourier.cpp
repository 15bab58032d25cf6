// A group transforms a few lines in its own memory, by Stockham's method, which goes back and forth between two
// buffers.
#include <algorithm>
#include <bit>
#include <complex>
#include <string>
#include <vector>

#include "gpu/elements/loops.hpp"
#include "gpu/lowerings.hpp"

namespace neurtran::gpu {
namespace {

/// Runs the statements for each `line` of the group and each `j` below `count`. Neighbouring threads take what
/// neighbours in the arrays.
std::string for_each_position(std::int64_t count, const std::string& statements) {
  return cat("for (int e = THREAD; e < LINES * ", count, "; e += GROUP_SIZE) {\nconst int line = ALONG ? e / ", count,
             " : e % LINES, j = ALONG ? e % ", count, " : e / LINES;\n", statements, "}\n");
}

/// The statement that adds `term` times `factor` to `sum`.
std::string added_term(std::string_view sum, const std::string& term, double factor, DataType type) {
  if (factor == 0) return {};
  if (factor == 1 || factor == -1) return cat(sum, factor > 0 ? " += " : " -= ", term, ";\n");
  return cat(sum, " = fma(", term, ", ", literal(factor, type), ", ", sum, ");\n");
}

/// Joins each `radix` transforms of the length `done` in one buffer into one in the other.
std::string fourier_pass(const ops::FourierForm& form, DataType type, std::int64_t radix, std::int64_t done,
                         int buffer) {
  const std::int64_t length = form.length.fixed();
  std::string text = cat("const int k = j % ", done, ";\nREAL re, im, c, s;\n");
  for (std::int64_t r = 0; r < radix; ++r) {
    const std::string at = cat("(", buffer, ", line, j + ", r * (length / radix), ")");
    text += cat("re = RE", at, ", im = IM", at, ";\n");
    if (r == 0 || done == 1) {
      text += cat("const REAL re", r, " = re, im", r, " = im;\n");
      continue;
    }
    const std::int64_t step = 2 * r * (length / (done * radix));
    text += cat("c = ROOT(k * ", step, "), s = ROOT(k * ", step, " + 1);\nconst REAL re", r,
                " = fma(-im, s, re * c), im", r, " = fma(re, s, im * c);\n");
  }
  for (std::int64_t q = 0; q < radix; ++q) {
    text += "re = re0, im = im0;\n";
    for (std::int64_t r = 1; r < radix; ++r) {
      const std::complex<double> root = ops::root_of_unity(q * r, radix, form.is_inverse);
      text += added_term("re", cat("re", r), root.real(), type) + added_term("re", cat("im", r), -root.imag(), type) +
              added_term("im", cat("im", r), root.real(), type) + added_term("im", cat("re", r), root.imag(), type);
    }
    const std::string at = cat("(", 1 - buffer, ", line, (j - k) * ", radix, " + k + ", q * done, ")");
    text += cat("RE", at, " = re, IM", at, " = im;\n");
  }
  return for_each_position(length / radix, text) + "BARRIER();\n";
}

/// Copies between the arrays of one side and a buffer.
std::string copy_of_side(const ops::FourierSide& side, std::int64_t length, bool is_input, int buffer) {
  std::string entry;
  std::int64_t done = 0;
  for (const ops::Interval& place : side.places) {
    const Range range = place.fixed();
    entry += cat("j >= ", range.begin, " && j < ", range.end, " ? j - ", range.begin - done, " : ");
    done += range.size();
  }
  std::string text = cat("const int entry = ", entry, "-1;\nconst usize own = (usize)GROUP * LINES + line;\n",
                         "const bool exists = entry >= 0 && own < ALL_LINES;\nconst usize at = (own / INNER * ", done,
                         " + entry) * INNER + own % INNER;\nconst REAL weight = ", side.has_twins,
                         " && j != 0 && 2 * j != ", length, " ? 2 : 1;\n");
  const std::string at = cat("(", buffer, ", line, j)");
  if (is_input) {
    text += cat("RE", at, " = exists ? weight * in0[at] : 0;\nIM", at, " = ",
                side.is_complex ? "exists ? weight * in1[at] : " : "", "0;\n");
  } else {
    for (std::int64_t part = 0; part < side.parts(); ++part)
      text += cat("if (exists) out", part, "[at] = weight * ", part == 0 ? "RE" : "IM", at, ";\n");
  }
  return for_each_position(length, text);
}

/// The bits of both parts of each power of the transform's root of unity.
std::vector<std::int64_t> table_of_roots(const ops::FourierForm& form, DataType type) {
  std::vector<std::int64_t> bits;
  for (std::int64_t power = 0; power < form.length.fixed(); ++power) {
    const std::complex<double> root = ops::root_of_unity(power, form.length.fixed(), form.is_inverse);
    for (const double part : {root.real(), root.imag()}) {
      bits.push_back(type == DataType::float32 ? std::bit_cast<std::int32_t>(static_cast<float>(part))
                                               : std::bit_cast<std::int64_t>(part));
    }
  }
  return bits;
}

}  // namespace

// `factor_fourier` has left only lengths that the kernel takes.
void lower(const ops::Fourier& op, const Node& node, const Emitter& emitter) {
  const ops::FourierForm& form = op.form;
  const auto [type, shape] = emitter.type_of(node.inputs[0]);
  const std::int64_t length = form.length.fixed();
  const Extent inner = product(shape, form.axis + 1);
  const Extent all_lines = product(shape, 0, form.axis) * inner;
  // Lines that lie side by side need company to be read in whole sectors. Others leave room for more groups.
  const std::int64_t lines =
      std::clamp<std::int64_t>(ops::longest_fourier_kernel(type) / (inner == 1 ? 2 : 1) / length, 1, 64);
  KernelWriter step(emitter);
  for (std::size_t i = 0; i < node.inputs.size(); ++i) step.read(cat("in", i), node.inputs[i]);
  for (std::size_t i = 0; i < node.outputs.size(); ++i) step.write(cat("out", i), node.outputs[i]);
  step.add_table("roots", table_of_roots(form, type));
  step.count_to(all_lines * length);
  Source& source = step.source;
  source.group_size = group_size_for(emitter.traits());
  source.define("REAL", type);
  source.define("ROOT(at)", "as_", type, type == DataType::float32 ? "((u32)roots[at])" : "(roots[at])");
  source.define("LINES", lines);
  source.define("ALL_LINES", as_usize(all_lines));
  source.define("INNER", as_usize(inner));
  source.define("ALONG", inner == 1);
  source.define("PART(part, line, j)", "buffers[(part) * ", lines * length, " + (ALONG ? (line) * ", length,
                " + (j) : (j) * LINES + (line))]");
  source.define("RE(buffer, line, j)", "PART(2 * buffer, line, j)");
  source.define("IM(buffer, line, j)", "PART(2 * buffer + 1, line, j)");
  source.body =
      cat("SHARED REAL buffers[", 4 * lines * length, "];\n", copy_of_side(form.from, length, true, 0), "BARRIER();\n");
  int buffer = 0;
  for (std::int64_t done = 1; const std::int64_t radix : ops::radices_of(length)) {
    source.body += fourier_pass(form, type, radix, done, buffer);
    buffer = 1 - buffer;
    done *= radix;
  }
  source.body += copy_of_side(form.to, length, false, buffer);
  step.emit([=](const SymbolValues& symbols) { return ceil_divide(all_lines.at(symbols), lines); });
}

}  // namespace neurtran::gpu
