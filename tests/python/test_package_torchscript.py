"""The language of TorchScript, in archives that are written here. The expected results come from NumPy."""

import pickle
import zipfile

import h5py
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from torch_scripts import Raw, write_script

import neurtran as nt

X = np.random.default_rng(0).normal(size=(5, 6))
END = 9223372036854775807


@pytest.fixture
def script(tmp_path):
    def load(body, *more, options=None, **attributes):
        return nt.load(write_script(tmp_path / "model.pt", body, *more, **attributes), **options or {})

    return load


def keeps_samples_apart(net, x):
    """Only then can it take the samples of a batch in other groups."""
    net.compile("mse", nt.SGD(0.0))
    return np.isfinite(net.fit(x, net.predict(x), epochs=1, batch_size=2)["loss"]).all()


def test_writes_through_views_reach_their_base_but_not_the_callers_array(script):
    net = script(f"""
        every_other = torch.slice(torch.slice(x, 0, 0, {END}), 1, 1, {END}, 2)
        pairs = torch.view(x, [-1, 3, 2])
        _0 = torch.mul_(every_other, 10)
        _1 = torch.copy_(torch.select(torch.select(pairs, 1, -1), 1, 0), torch.select(x, 1, 1))
        _2 = torch.zero_(torch.reshape(torch.transpose(pairs, 1, 2), [-1, 6]))
        return torch.add(x, torch.flatten(pairs, 1))
    """)
    x, expected = X.copy(), X.copy()
    expected[:, 1::2] *= 10
    expected[:, 4] = expected[:, 1]
    assert_array_equal(net.predict(x), 2 * expected)
    assert_array_equal(x, X)


@pytest.mark.parametrize("seed", range(30))
def test_random_writes_through_chains_of_views(script, seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(3, 4, 5, 6))
    views, lines = {"x": x.copy()}, []
    for step in range(10):
        name = random.choice(list(views))
        base, new = views[name], f"v{step}"
        axis, other = (int(one) for one in random.integers(1, max(base.ndim, 2), 2))
        kind = random.integers(4) if base.ndim > 1 and base.size > 0 else 3
        before = (slice(None),) * axis
        if kind == 0:
            start, stride = int(random.integers(-3, 2)), int(random.integers(1, 3))
            views[new] = base[(*before, slice(start, None, stride))]
            lines.append(f"{new} = torch.slice({name}, {axis}, {start}, None, {stride})")
        elif kind == 1:
            views[new] = base[(*before, -1)]
            lines.append(f"{new} = torch.select({name}, {axis}, -1)")
        elif kind == 2:
            views[new] = base.swapaxes(axis, other)
            lines.append(f"{new} = torch.transpose({name}, {axis}, {other})")
        else:
            base[...] = 2 * base + step
            lines.append(f"_ = torch.add_(torch.mul_({name}, 2), {step})")
    net = script("\n".join([*lines, f"return ({', '.join(views)},)"]), "x: Tensor", "Any")
    found = net.predict(x)
    for ours, expected in zip(found if len(views) > 1 else [found], views.values(), strict=True):
        assert_array_equal(ours, expected)


def test_loops_lists_and_branches_follow_the_shapes_of_each_call(script):
    net = script(
        """
        parts = annotate(List[Tensor], [])
        total = torch.zeros_like(torch.select(x, -1, 0))
        i = 0
        _0 = torch.lt(i, torch.size(x, -1))
        while _0:
          if torch.eq(torch.remainder(i, 2), self.parity):
            term = __torch__.scaled(torch.select(x, -1, i), self.factors["odd"], )
          else:
            term = torch.select(x, -1, i)
          total0 = torch.add(total, term)
          _1 = torch.append(parts, total0)
          _0, total, i = torch.lt(torch.add(i, 1), torch.size(x, -1)), total0, torch.add(i, 1)
        return torch.stack(parts, -1)
        """,
        more="""
        def scaled(x: Tensor, factor: float, shift: Optional[Tensor]=None) -> Tensor:
          if torch.__isnot__(shift, None):
            y = torch.unheard_of(x, shift)
          else:
            y = torch.mul(x, factor)
          return y
        """,
        parity=1,
        factors={"odd": -2.0},
    )
    for x in (X, X[:2, :3], X[0], X[0], X.reshape(5, 2, 3), X[:1], X):
        assert_allclose(net.predict(x), np.cumsum(x * np.where(np.arange(x.shape[-1]) % 2, -2, 1), -1), 1e-12)


def test_a_model_that_mixes_its_samples_is_exact_at_each_size(script):
    net = script("return torch.div(torch.sub(x, torch.mean(x, [0])), torch.size(x, 0))")
    for x in (X, X[:3], X[:1]):
        assert_allclose(net.predict(x), (x - x.mean(0)) / len(x), 1e-12)


def test_a_squeeze_drops_the_axis_of_one_sample_as_in_pytorch(script):
    net = script("return torch.sum(torch.squeeze(x), [1])")
    x = X.reshape(5, 2, 3)
    assert_allclose(net.predict(x), x.sum(1))
    assert_allclose(net.predict(x[:1]), x[0].sum(1))


def test_a_branch_on_the_data_takes_either_way_and_has_a_finite_adjoint(script):
    net = script("""
        y = torch.clone(x)
        if bool(torch.gt(torch.min(x), 0)):
          z = torch.log(x)
        else:
          _0 = torch.neg_(y)
          z = x
        if bool(torch.any(torch.isnan(z))):
          ops.prim.RaiseException("not a number", "builtins.ValueError")
        else:
          pass
        return torch.add(z, torch.mul(y, 2))
    """)
    assert_allclose(net.predict(abs(X)), np.log(abs(X)) + 2 * abs(X))
    assert_allclose(net.predict(X), -X)
    assert_allclose(net.adjoint(X * (X > 0), np.ones_like(X)), -np.ones_like(X))


def test_a_mask_that_is_only_written_back_keeps_the_samples_apart(script):
    body = """
        y = torch.mul(x, self.gain)
        _0 = annotate(List[Optional[Tensor]], [torch.gt(y, 0)])
        return torch.index_put_(y, _0, torch.log(torch.index(y, _0)))
    """
    net = script(body, "x: Tensor", "Tensor", ["gain"], gain=np.full(6, 2.0))
    assert_allclose(net.predict(X), np.where(X > 0, np.log(2 * abs(X)), 2 * X))
    assert keeps_samples_apart(net, X)
    net = script("return torch.cumsum(torch.index(x, [torch.gt(x, 0)]), 0)")
    assert_allclose(net.predict(X), X[X > 0].cumsum())


def test_lists_dictionaries_and_numbers_as_arguments_and_results(script):
    body = """
        a, b, = fields
        return {"sum": torch.add(a, b, alpha=count), "rest": (torch.mul(more["t"], step), None)}
    """
    arguments = "fields: List[Tensor], more: Dict[str, Tensor], step: float, count: int=3"
    net = script(body, arguments, "Dict[str, Any]")
    assert (net.input_names, net.output_names) == (["fields_0", "fields_1", "t", "step"], ["sum", "output"])
    found = net.predict((X, 2 * X, X[:, :2], np.array(0.5)))
    assert_allclose(found[0], 7 * X)
    assert_allclose(found[1], X[:, :2] / 2)


def test_a_list_of_any_length_needs_the_shapes(script):
    with pytest.raises(nt.Error, match=r"how many tensors.*input_shapes"):
        script("return torch.cat(x, 1)", "x: List[Tensor]")
    net = script("return torch.cat(x, 1)", "x: List[Tensor]", options={"input_shapes": [(-1, 6), (-1, 2)]})
    assert net.output_shape() == (8,)
    assert_array_equal(net.predict((X, X[:, :2])), np.hstack([X, X[:, :2]]))


def test_with_shapes_an_input_that_serves_as_indices_holds_integers(script):
    options = {"input_shapes": (-1, 2)}
    net = script("return torch.embedding(self.table, x)", options=options, table=X)
    assert_array_equal(net.predict(np.array([[4, 0], [1, 1]])), X[[[4, 0], [1, 1]]])


def test_forces_from_autograd(script):
    net = script("""
        point = torch.requires_grad_(torch.detach(x))
        energy = torch.sum(torch.sin(point), [1])
        _0 = annotate(List[Optional[Tensor]], [torch.ones_like(energy)])
        return unchecked_cast(Tensor, (torch.autograd.grad([energy], [point], _0, None, True))[0])
    """)
    assert_allclose(net.predict(X), np.cos(X))


def test_the_types_of_storages(script):
    arrays = {name: (3 * X[0]).astype(name) for name in ("float16", "int16", "bool", "float64")}
    net = script(f"return ({', '.join(f'torch.mul(x, self.{name})' for name in arrays)})", "x: Tensor", "Any", **arrays)
    for found, array in zip(net.predict(X), arrays.values(), strict=True):
        assert_allclose(found, X * array, 1e-6)


def test_random_numbers_are_new_in_each_call_and_go_on_after_a_restart(script, tmp_path):
    body = "return torch.add(x, torch.t(torch.randn([3, torch.size(x, 0)], dtype=None, layout=None, device=None)))"
    net, zeros = script(body, options={"seed": 1}), np.zeros((4000, 3))
    first, second = net.predict(zeros), net.predict(zeros)
    assert abs(first.mean()) < 0.05 and abs(first.std() - 1) < 0.05
    assert abs(np.corrcoef([*first.T, *second.T]) - np.eye(6)).max() < 0.06
    net.save(tmp_path / "saved.h5")
    assert_array_equal(nt.load(tmp_path / "saved.h5").predict(zeros), net.predict(zeros))
    assert_array_equal(script(body, options={"seed": 1}).predict(zeros[:7]), first[:7])
    assert not np.allclose(script(body, options={"seed": 2}).predict(zeros), first)


def test_a_derivative_is_taken_at_the_random_numbers_of_the_last_prediction(script):
    net = script("return torch.mul(x, torch.rand_like(x))")
    y = net.predict(X)
    assert_allclose(net.adjoint(X, X), y)
    assert_allclose(net.tangent(X, X), y)


def test_a_dropout_drops_only_in_training(script):
    body = "return torch.dropout(torch.mul(x, self.gain), 0.25, self.training)"
    ones = np.ones((500, 40))
    for is_training, loss in ((True, 0.25 / 0.75), (False, 0)):
        net = script(body, "x: Tensor", "Tensor", ["gain"], gain=np.ones(40), training=is_training)
        assert_array_equal(net.predict(ones), ones)
        net.compile("mse", nt.SGD(0.1))
        assert net.train_step(ones, ones) == pytest.approx(loss, 0.05)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("return torch.mul(x, torch.add_(self.state, 1))", "changes its own array 'state'"),
        ("y = torch.add(x, self.state)\nself.state = y\nreturn y", "reads and then sets its attribute 'state'"),
        ("return torch.zero_(torch.expand(torch.sum(x, [1], True), [-1, 2]))", "elements may overlap"),
        ("y = torch.neg(torch.t(x))\n_ = torch.zero_(torch.contiguous(y))\nreturn y", "may or may not share"),
        ("return torch.matmul(x, x)", "line 5 of 'Net.forward': matmul: cannot multiply"),
        ("return torch.select(x, 1, 6)", "index 6 lies outside"),
        (
            'if torch.gt(torch.dim(x), 1):\n  ops.prim.RaiseException("too wide")\nreturn x',
            "raises the error 'too wide'",
        ),
        ("if torch.gt(torch.dim(x), 1):\n  x = torch.twirl(torch.swirl(x))\nreturn x", "'swirl' at line 6.*'twirl' at"),
        ("for i in range(torch.pow(torch.size(x, 1), 12)):\n  pass\nreturn x", "at most 4000000 steps"),
    ],
)
def test_what_a_call_refuses(script, body, message):
    net = script(body, state=np.ones(6))
    with pytest.raises(nt.Error, match=message):
        net.predict(X)


def test_a_cache_that_no_later_call_reads_is_no_state(script):
    net = script(
        "self.last = x\nreturn torch.mul(torch.copy_(self.room, self.gain), x)", last=None, room=np.ones(6), gain=X[0]
    )
    assert_array_equal(net.predict(X), X * X[0])


def tensor_with(offset, shape, strides):
    storage = Raw(b"(X\x07\0\0\0storagectorch\nDoubleStorage\nX\x01\0\0\0000X\x03\0\0\0cpuK\x06tQ")
    numbers = [
        b"(" + b"".join(b"\x8a\x08" + n.to_bytes(8, "little", signed=True) for n in one) + b"t"
        for one in (shape, strides)
    ]
    return Raw(b"ctorch._utils\n_rebuild_tensor\n(%sK%c%stR" % (storage, offset, b"".join(numbers)))


def test_a_tensor_may_be_any_view_of_its_storage(script):
    net = script("return torch.mul(x, self.view)", first=X[0], view=tensor_with(1, (2, 3), (0, 2)))
    assert_array_equal(net.predict(np.ones((1, 2, 3)))[0], [X[0, 1::2]] * 2)


@pytest.mark.parametrize(
    ("body", "attribute", "message"),
    [
        ("return torch.our_layer(torch.spin(x))", None, "'our_layer' at line 5 of 'Net.forward'; 'spin' at line 5"),
        ("return x +", None, "where TorchScript has none"),
        ("return " + "(" * 200 + "x" + ")" * 200, None, "nest at most 100 deep"),
        ("return (self).forward(x)", None, "nest at most 400 deep"),
        ("for i in range(10000000000):\n  pass\nreturn x", None, "at most 4000000 steps"),
        ("y = torch.mul([x], 10000000000)\nreturn x", None, "at most 4000000 steps"),
        ("return x", Raw(b"]" * 200 + b"a" * 199), "at most 100 deep"),
        ("return x", Raw(b"]q\0h\0a"), "at most 100 deep"),
        ("return x", Raw(b"cos\nsystem\n"), "names 'os.system'.*nothing in a file is run"),
        ("return x", Raw(b"h\x07"), "pickle is damaged"),
        ("return x", tensor_with(1, (6,), (1,)), "reaches to the element 7"),
        ("return x", tensor_with(0, (2,), (-1,)), "tensor 'odd'"),
        ("return x", tensor_with(0, (1 << 40,), (0,)), "repeat their storages too often"),
    ],
    ids=range(13),
)
def test_what_load_refuses(script, body, attribute, message):
    with pytest.raises(nt.Error, match=message):
        script(body, first=X[0], odd=attribute)


def test_no_pickle_is_run(tmp_path):
    class Touch:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    with zipfile.ZipFile(tmp_path / "state.pt", "w") as archive:
        archive.writestr("state/data.pkl", pickle.dumps({"fc.weight": Touch()}, protocol=2))
    with pytest.raises(nt.Error, match=r"names '_?io.open'"):
        nt.Network([nt.input(2), nt.dense(2, name="fc")]).load_weights(tmp_path / "state.pt")
    assert not (tmp_path / "touched").exists()


def test_a_check_of_the_whole_batch_leaves_the_samples_apart(script):
    net = script(
        """
        if bool(torch.any(torch.isnan(x))):
          ops.prim.RaiseException("NaN")
        return torch.mul(x, self.gain)""",
        "x: Tensor",
        "Tensor",
        ["gain"],
        gain=X[0],
    )
    assert_array_equal(net.predict(X), X * X[0])
    assert keeps_samples_apart(net, X)
    assert_allclose(script("return torch.div(x, torch.max(x))").predict(X), X / X.max())


def test_a_check_of_the_batchs_size_is_made(script):
    net = script('if torch.gt(torch.size(x, 0), 4):\n  ops.prim.RaiseException("too many")\nreturn x')
    assert_array_equal(net.predict(X[:4]), X[:4])
    with pytest.raises(nt.Error, match="too many"):
        net.predict(X)


def test_a_member_of_an_enumeration_chooses_a_branch(script):
    body = "if torch.eq(self.kind, __torch__.Kind.A):\n  x = torch.neg(x)\nreturn torch.mul(x, (self.kind).value)"
    for value, factor in ((2, -2), (3, 3)):
        member = Raw(b"c__torch__\nKind\nK%cR" % value)
        net = script(body, more="class Kind(Enum):\n  A = 2\n  B = 3\n", kind=member)
        assert_array_equal(net.predict(X), X * factor)


def test_numbers_that_are_inputs_keep_their_precision_and_count_steps(script):
    body = "for i in range(steps):\n  x = torch.mul(x, torch.div(dt, 3))\nreturn x"
    net = script(body, "x: Tensor, dt: float, steps: int")
    for steps in (1, 3):
        assert_allclose(net.predict((X, 0.1, steps)), X * (0.1 / 3) ** steps, 1e-15)


def test_the_rows_outside_a_mask_give_no_nan_to_the_parameters(script):
    net = script(
        """
        mask = torch.gt(torch.select(x, 1, 0), 1.5)
        y = torch.zeros_like(x)
        part = torch.div(self.gain, torch.log(torch.index(x, [mask])))
        return torch.index_put_(y, [mask], part)""",
        "x: Tensor",
        "Tensor",
        ["gain"],
        gain=X[0],
    )
    x = np.abs(X) + 1.1
    expected = (1 / np.log(x[x[:, 0] > 1.5])).sum(0)
    assert_allclose(np.ravel(net.adjoint(x, np.ones_like(x), by="parameters")), expected)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("y = torch.mul(x, int(self.step))\n_0 = torch.add_(self.step, 1)\nreturn y", "changes its own array 'step'"),
        ("_0 = torch.append(self.seen, 1)\nreturn torch.mul(x, torch.len(self.seen))", "changes a list"),
    ],
)
def test_counters_and_lists_are_state_too(script, body, message):
    with pytest.raises(nt.Error, match=message):
        script(body, step=np.array(1), seen=[]).predict(X)


def test_bytes_are_truth_values_or_an_error(script):
    net = script("return torch.masked_fill(x, mask, 0.)", "x: Tensor, mask: Tensor")
    assert_array_equal(net.predict((X, X > 0)), np.minimum(X, 0))
    with pytest.raises(nt.Error, match="stand for truth values"):
        net.predict((X, np.full(X.shape, 200, "uint8")))


def test_an_imaginary_literal(script):
    net = script("return torch.imag(torch.exp(torch.mul(x, 0.-0.5j)))")
    assert_allclose(net.predict(X), np.sin(-X / 2), atol=1e-7)


def test_forces_from_a_total_energy_have_a_gradient(script):
    body = """
        x0 = torch.requires_grad_(x)
        energy = torch.sum(torch.sin(torch.mul(x0, self.gain)))
        slopes = torch.autograd.grad([energy], [x0], None, None, True)
        return torch.neg(unchecked_cast(Tensor, slopes[0]))"""
    net, gain = script(body, "x: Tensor", "Tensor", ["gain"], gain=X[0]), X[0]
    assert_allclose(net.predict(X), -gain * np.cos(X * gain))
    expected = (X * gain * np.sin(X * gain) - np.cos(X * gain)).sum(0)
    assert_allclose(np.ravel(net.adjoint(X, np.ones_like(X), by="parameters")), expected)


def test_a_program_of_any_length_goes_into_a_checkpoint(script, tmp_path):
    steps = [f"x{i + 1} = torch.add(x{i}, {i % 3})" for i in range(2400)]
    net = script("\n".join([*steps, "return x2400"]), "x0: Tensor")
    for _ in range(2):  # The second time, it replaces the first file.
        net.save(tmp_path / "long.h5")
    with h5py.File(tmp_path / "long.h5") as file:
        assert max(len(layer.get("attribute_source", ())) for layer in file["layers"].values()) > 60_000
    assert_allclose(nt.load(tmp_path / "long.h5").predict(X), X + 2400, 1e-5)


@pytest.mark.parametrize("place", ["i", "torch.sub(699, i)", "torch.remainder(torch.mul(i, 3), 700)"])
def test_a_tensor_is_filled_one_level_at_a_time(script, place):
    net = script(
        f"""
        y = torch.zeros_like(x)
        last = 0
        for i in range(700):
          at = {place}
          _0 = torch.copy_(torch.select(y, 1, at), torch.add(torch.select(y, 1, last), torch.select(x, 1, at)))
          last = at
        return y
        """
    )
    order = {"i": np.arange(700), "torch.sub(699, i)": np.arange(700)[::-1]}.get(place, np.arange(700) * 3 % 700)
    x = np.random.default_rng(0).integers(-9, 9, (3, 700)).astype("f")
    assert_array_equal(net.predict(x)[:, order], x[:, order].cumsum(1))
    assert_array_equal(net.adjoint(x, np.ones_like(x))[0, order], np.arange(700, 0, -1))
