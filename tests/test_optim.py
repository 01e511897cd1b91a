import numpy as np
import pytest

import autograd as ag
from autograd import nn, optim
from tests.checks import assert_same
from tests.models import Classifier, batch, trainer

GRADS = np.random.default_rng(0).normal(size=(5, 3))
START = np.array([1.0, -2.0, 0.5])


def run(make, grads=GRADS, start=START):
    w = ag.Parameter(start)
    optimiser = make([w])
    for g in grads:
        optimiser.step([g])
    return w.data


def test_sgd_is_its_definition():
    w, v = START, 0
    for g in GRADS:
        v = 0.9 * v + g + 0.2 * w
        w = w - 0.1 * v
    assert_same(run(lambda ws: optim.SGD(ws, 0.1, momentum=0.9, weight_decay=0.2)), w)
    assert_same(run(lambda ws: optim.SGD(ws, 0.1)), START - 0.1 * GRADS.sum(0))


def test_adamw_is_its_definition():
    w, m, v = START, 0, 0
    for t, g in enumerate(GRADS, 1):
        m, v = 0.8 * m + 0.2 * g, 0.9 * v + 0.1 * g * g
        w = w - 0.1 * (m / (1 - 0.8**t) / (np.sqrt(v / (1 - 0.9**t)) + 0.05) + 0.3 * w)
    assert_same(run(lambda ws: optim.AdamW(ws, 0.1, (0.8, 0.9), 0.05, 0.3)), w)


def test_half_precision_keeps_its_dtype_and_its_small_gradients():
    found = run(lambda ws: optim.AdamW(ws, 0.1), (GRADS * 1e-4).astype("f2"), START.astype("f2"))
    assert_same(found, run(lambda ws: optim.AdamW(ws, 0.1)).astype("f2"), 1e-2)


@pytest.mark.parametrize("kind", [optim.SGD, optim.AdamW])
def test_complex_weights_descend(kind):
    z = ag.Parameter(0j)
    optimiser = kind(z, lr=0.1, weight_decay=0)
    for _ in range(20):
        optimiser.step(ag.grad(lambda: abs(z - (1 + 2j)) ** 2, z)())
    assert abs(z - (1 + 2j)) < 0.6


def test_frozen_skipped_and_repeated_weights():
    frozen, late = ag.Parameter(START, requires_grad=False), ag.Parameter(START)
    optimiser = optim.AdamW({"frozen": frozen, "late": late, "again": late}, 0.1)
    for g in [None, None, *GRADS]:
        optimiser.step({"late": g, "again": g, "frozen": GRADS[0]})
    assert_same([frozen, late], [START, run(lambda ws: optim.AdamW(ws, 0.1))])


@pytest.mark.parametrize(
    ("grads", "text"),
    [
        ([START], "1 gradients for 2"),
        ([START, START[:1]], r"shape \(1,\)"),
        ({"a": 1}, "same dict"),
    ],
)
def test_wrong_gradients_change_nothing(grads, text):
    weights = [ag.Parameter(START), ag.Parameter(START)]
    with pytest.raises(ValueError, match=text):
        optim.AdamW(weights).step(grads)
    assert_same(weights, [START, START])


def test_bad_settings():
    w = ag.Parameter(START)
    for settings in ({"lr": -1}, {"lr": np.nan}, {"betas": (0.9, 1)}):
        with pytest.raises(ValueError, match=next(iter(settings))):
            optim.AdamW([w], **settings)
    with pytest.raises(ValueError, match="nothing"):
        optim.SGD(iter([]))
    with pytest.raises(TypeError, match=r"parameters\[0\] is array"):
        optim.SGD([START])


def test_clipping():
    grads = {"a": np.float32([3e30]), "b": (np.float32([[4e30]]), None)}
    assert optim.global_norm(grads) == pytest.approx(5e30)
    clipped = optim.clip_by_global_norm(grads, 1)
    assert_same([clipped["a"], clipped["b"][0]], [np.float32([0.6]), np.float32([[0.8]])])
    for small in ([START], [np.zeros(2)]):
        assert_same(optim.clip_by_global_norm(small, 10), small, 1e-300)
    assert np.isnan(optim.clip_by_global_norm([START, np.nan], 1)[0]).all()


@pytest.mark.parametrize("kind", [optim.AdamW, lambda ws: optim.SGD(ws, momentum=0.9)])
def test_a_whole_step_compiles_once_while_the_learning_rate_changes(kind):
    results = []
    for transform in (lambda f: f, ag.jit):
        model = Classifier()
        optimiser = kind(model.parameters())
        step, losses = transform(trainer(model, optimiser)), []
        for k in range(6):
            optimiser.lr = 0.02 / (k + 1)
            losses.append(step(*batch(k)))
        results.append([losses, model.parameters()])
    assert_same(*results)
    assert step.cache_info() == (5, 1, 0, 1) and optimiser.lr == 0.02 / 6
    model.eval()
    step(*batch(0))
    assert step.cache_info().misses == 2


def test_a_step_may_list_the_weights_and_set_the_rate_itself():
    model = Classifier()
    optimiser = optim.SGD(model.parameters(), lr=0.1)

    @ag.jit
    def step(x):
        optimiser.lr *= 0.5
        optimiser.step(ag.grad(lambda: nn.softmax(model(x))[0, 0], model.parameters())())

    for _ in range(3):
        step(batch(0)[0])
    assert step.cache_info() == (2, 1, 0, 1) and optimiser.lr == 0.0125


def test_a_native_step_equals_an_eager_one_and_spares_what_the_user_holds(native):
    model, twin = Classifier(), Classifier()
    eager, step = (trainer(each, optim.SGD(each.parameters(), 0.1, 0.9)) for each in (model, twin))
    step, held = ag.jit(step), twin.head.weight.data
    assert_same([step(*batch(k)) for k in range(3)], [eager(*batch(k)) for k in range(3)])
    assert_same([twin.parameters(), held], [model.parameters(), Classifier().head.weight])
    assert "native:" in step.explain(*batch(0))


def grouped(kind, **settings):
    groups = [{"params": ag.Parameter(START), "lr": 0.3, **settings}]
    groups += [{"params": [ag.Parameter(START)]} for _ in range(2)]
    return kind(groups, lr=0.1, weight_decay=0.2)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [(optim.SGD, {"momentum": 0.9}), (optim.AdamW, {"betas": (0.5, 0.6), "eps": 0.1})],
)
def test_each_group_steps_as_an_optimiser_with_its_settings(kind, settings):
    optimiser = grouped(kind, weight_decay=0, **settings)
    step = ag.jit(optimiser.step)
    for g in GRADS:
        step([g] * 3)
    own = run(lambda ws: kind(ws, 0.3, weight_decay=0, **settings))
    assert_same(
        optimiser.parameters(), [own, *[run(lambda ws: kind(ws, 0.1, weight_decay=0.2))] * 2]
    )
    optimiser.param_groups[0]["lr"] = optimiser.lr = 0
    step([START] * 3)
    assert step.cache_info()[:3] == (5, 1, 0)
    assert_same(optimiser.parameters()[0], own)
    optimiser.param_groups[1]["weight_decay"] = 0.5
    step([START] * 3)
    assert step.cache_info().misses == 2


def test_the_rates_of_groups_are_scheduled_and_saved(tmp_path):
    optimiser = grouped(optim.AdamW)
    optimiser.lr = 0.2
    for group in optimiser.param_groups:
        group["lr"] *= 0.5
    optimiser.save(tmp_path / "file")
    loaded, restored = grouped(optim.AdamW).load(tmp_path / "file"), grouped(optim.AdamW)
    restored.load_state_dict(optimiser.state_dict())
    for each in (optimiser, loaded, restored):
        assert [group["lr"] for group in each.param_groups] == [0.15, 0.1, 0.1]


def test_bad_groups():
    w = ag.Parameter(START)
    for groups, text in [
        ([{"params": w}, {"params": w}], "each weight in one group"),
        ([{"lr": 0.1}], "'params'"),
        ([{"params": w, "betas": (0, 0)}], "'betas' is not a setting"),
        ([{"params": w, "momentum": 1}], "momentum is 1"),
    ]:
        with pytest.raises(ValueError, match=text):
            optim.SGD(groups)
    with pytest.raises(ValueError, match="param_groups"):
        optim.SGD([{"params": w, "lr": 0.1}]).lr = 0.2


def test_a_schedule_keeps_each_groups_initial_rate_in_the_group():
    optimiser = grouped(optim.AdamW)
    for factor in (0.5, 0.25):
        for group in optimiser.param_groups:
            group.update(lr=group.setdefault("initial_lr", group["lr"]) * factor)
        optimiser.step([START] * 3)
    assert [group["lr"] for group in optimiser.param_groups] == [0.075, 0.025, 0.025]
    with pytest.raises(TypeError, match="cannot be removed"):
        del optimiser.param_groups[0]["lr"]


@pytest.mark.parametrize("wrap", [lambda f: f, ag.jit])
def test_groups_notice_gradients_in_another_order(wrap):
    a, b = ag.Parameter(np.ones(2)), ag.Parameter(np.ones(2))
    optimiser = optim.SGD([{"params": [b]}, {"params": [a]}], lr=1)

    def step(weights):
        optimiser.step(ag.grad(lambda: np.sum(a + 2 * b), weights)())

    with pytest.raises(ag.GradientWarning, match="another order"):
        wrap(lambda: step([a, b]))()
    right = wrap(lambda: step(optimiser.parameters()))
    right(), right(), right()
    np.testing.assert_array_equal([a.data, b.data], [[-2, -2], [-5, -5]])
    assert not hasattr(right, "cache_info") or right.cache_info().hits == 2
