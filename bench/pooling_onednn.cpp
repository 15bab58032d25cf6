#include <oneapi/dnnl/dnnl.hpp>

#include "pooling_job.hpp"

namespace {

using Tag = dnnl::memory::format_tag;

Tag tag_for(const Job& job, bool blocked) {
  const auto axes = static_cast<std::size_t>(job.rank - 1);
  if (!blocked)
    return job.channels_last != 0 ? std::array{Tag::nwc, Tag::nhwc, Tag::ndhwc}[axes]
                                  : std::array{Tag::ncw, Tag::nchw, Tag::ncdhw}[axes];
  const bool wide =
      (static_cast<unsigned>(dnnl::get_effective_cpu_isa()) & static_cast<unsigned>(dnnl::cpu_isa::avx512_core)) ==
      static_cast<unsigned>(dnnl::cpu_isa::avx512_core);
  return wide ? std::array{Tag::nCw16c, Tag::nChw16c, Tag::nCdhw16c}[axes]
              : std::array{Tag::nCw8c, Tag::nChw8c, Tag::nCdhw8c}[axes];
}

/// Primitives that run one after another.
class Sequence {
 public:
  void add(const dnnl::primitive& primitive, const std::unordered_map<int, dnnl::memory>& arguments) {
    steps_.emplace_back(primitive, arguments);
  }

  void add_reorder(const dnnl::memory& from, const dnnl::memory& to) {
    if (from != to) add(dnnl::reorder(from, to), {{DNNL_ARG_FROM, from}, {DNNL_ARG_TO, to}});
  }

  [[nodiscard]] Pass on(const dnnl::engine& engine) const {
    return [engine, stream = dnnl::stream(engine), steps = steps_]() mutable {
      for (const auto& [primitive, arguments] : steps) primitive.execute(stream, arguments);
      stream.wait();
    };
  }

 private:
  std::vector<std::pair<dnnl::primitive, std::unordered_map<int, dnnl::memory>>> steps_;
};

}  // namespace

Pass onednn_pass(const Job& job, bool blocked) {
  if (job.element_size != 4) return {};
  const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  const auto described = [&](const std::array<std::int64_t, 3>& extents, bool in_blocks) {
    return dnnl::memory::desc(job.shape(extents, false), dnnl::memory::data_type::f32, tag_for(job, in_blocks));
  };
  const dnnl::memory::desc input = described(job.input_extents, blocked);
  const dnnl::memory::desc output = described(job.output_extents, blocked);
  const dnnl::memory given_input(described(job.input_extents, false), engine, job.x);
  const dnnl::memory given_output(described(job.output_extents, false), engine, job.y);
  const dnnl::memory x = blocked ? dnnl::memory(input, engine) : given_input;
  const dnnl::memory y = blocked ? dnnl::memory(output, engine) : given_output;

  const auto average = job.counts_padding != 0 ? dnnl::algorithm::pooling_avg_include_padding
                                               : dnnl::algorithm::pooling_avg_exclude_padding;
  const auto algorithm = job.is_max != 0 ? dnnl::algorithm::pooling_max : average;
  const auto purpose = job.backward != 0 ? dnnl::prop_kind::forward_training : dnnl::prop_kind::forward_inference;
  const dnnl::pooling_forward::primitive_desc forward(engine, purpose, algorithm, input, output,
                                                      job.per_axis(job.stride), job.per_axis(job.kernel),
                                                      job.per_axis({}), job.per_axis(job.pad), job.per_axis(job.pad));
  const dnnl::memory places(forward.workspace_desc(), engine);
  Sequence there;
  there.add_reorder(given_input, x);
  there.add(dnnl::pooling_forward(forward), {{DNNL_ARG_SRC, x}, {DNNL_ARG_DST, y}, {DNNL_ARG_WORKSPACE, places}});
  there.add_reorder(y, given_output);
  if (job.backward == 0) return there.on(engine);

  there.on(engine)();
  const dnnl::pooling_backward::primitive_desc backward(engine, algorithm, input, output, job.per_axis(job.stride),
                                                        job.per_axis(job.kernel), job.per_axis({}),
                                                        job.per_axis(job.pad), job.per_axis(job.pad), forward);
  const dnnl::memory given_dy(given_output.get_desc(), engine, job.dy);
  const dnnl::memory given_dx(given_input.get_desc(), engine, job.dx);
  Sequence back;
  back.add_reorder(given_dy, blocked ? y : given_dy);
  back.add(dnnl::pooling_backward(backward), {{DNNL_ARG_DIFF_DST, blocked ? y : given_dy},
                                              {DNNL_ARG_DIFF_SRC, blocked ? x : given_dx},
                                              {DNNL_ARG_WORKSPACE, places}});
  back.add_reorder(blocked ? x : given_dx, given_dx);
  return back.on(engine);
}
