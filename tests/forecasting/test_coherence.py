import pytest
from hypothesis import given
from hypothesis import strategies as st

from foresay.domain.shape import Basis, Shape, ShapeKind
from foresay.forecasters.panel.pooling import pool
from foresay.forecasting.coherence import apply_floor, fit_prices, project

ONE = Shape(ShapeKind.ONE_WINS, Basis.CALLER)
GUESS = Shape(ShapeKind.ONE_WINS, Basis.WORDING)
FREE = Shape(ShapeKind.INDEPENDENT, Basis.FLAG)


@given(st.lists(st.floats(0, 1), min_size=2, max_size=12), st.sampled_from(ShapeKind), st.data())
def test_projection_never_worsens_brier_when_the_shape_is_right(values, kind, data):
    count = len(values)
    order = tuple(data.draw(st.permutations(range(count))))
    limit = data.draw(st.integers(1, count - 1)) if kind is ShapeKind.AT_MOST else 1
    shape = Shape(kind, Basis.FLAG, limit, order if kind is ShapeKind.LADDER else ())
    most = limit if kind is ShapeKind.AT_MOST else count
    winners = order[: 1 if kind is ShapeKind.ONE_WINS else data.draw(st.integers(0, most))]

    def brier(forecast):
        return sum((p - (at in winners)) ** 2 for at, p in enumerate(forecast))

    projected = project(values, shape)
    assert brier(projected) <= brier(values) + 1e-9
    assert all(0 <= p <= 1 for p in projected)
    assert project(projected, shape) == pytest.approx(projected)


@pytest.mark.parametrize(
    ("values", "shape", "expected"),
    [
        ([0.8, 0.5, 0.05], ONE, [0.65, 0.35, 0]),
        ([0.2, 0.4], ONE, [0.4, 0.6]),
        ([0.9, 0.9, 0.5], Shape(ShapeKind.AT_MOST, Basis.CALLER, 2), [0.8, 0.8, 0.4]),
        ([0.6, 0.5, 0.1], Shape(ShapeKind.AT_MOST, Basis.CALLER, 2), [0.6, 0.5, 0.1]),
        ([0.9, 0.5, 0.7], Shape(ShapeKind.LADDER, Basis.LABELS, order=(0, 1, 2)), [0.9, 0.6, 0.6]),
        ([0.9, 0.8], FREE, [0.9, 0.8]),
        ([0.9, 0.8], GUESS, [0.9, 0.8]),
    ],
)
def test_projection_is_least_squares(values, shape, expected):
    assert project(values, shape) == pytest.approx(expected)


@pytest.mark.parametrize(("count", "floor"), [(3, 0.10), (8, 0.0625), (11, 0.05), (30, 0.05)])
def test_the_longshot_floor_is_not_renormalised(count, floor):
    assert apply_floor([1.0] + [0.0] * (count - 1), "longshot", ONE) == [1.0] + [floor] * (count - 1)


def test_the_floor_on_one_and_two_outcomes():
    assert apply_floor([0.01], "longshot", FREE) == [0.10]
    assert apply_floor([0.98, 0.02], "longshot", ONE) == pytest.approx([0.90, 0.10])
    assert apply_floor([0.98, 0.02], "longshot", GUESS) == pytest.approx([0.90, 0.10])
    assert apply_floor([0.98, 0.95], "longshot", GUESS) == [0.98, 0.95]
    assert apply_floor([0.98, 0.95], "longshot", FREE) == [0.98, 0.95]


def test_a_floor_keeps_a_certain_sum_and_takes_nothing_for_a_guess():
    assert apply_floor([0.7, 0.3, 0], 0.02, ONE) == pytest.approx([0.69, 0.29, 0.02])
    assert apply_floor([0.7, 0.3, 0], 0.02, GUESS) == [0.7, 0.3, 0.02]
    assert apply_floor([0.7, 0.3, 0], 0.5, ONE) == [0.7, 0.5, 0.5]


@pytest.mark.parametrize(
    ("prices", "fitted"),
    [
        ([0.56, 0.48], [0.54, 0.46]),
        ([0.40, 0.32], [0.40, 0.32]),
        ([0.7, 0.5], [0.7, 0.5]),
        ([0.9, 0.8, 0.6], [0.9, 0.8, 0.6]),
    ],
)
def test_a_guess_only_trims_a_few_points_of_overround(prices, fitted):
    assert list(fit_prices(dict(enumerate(prices)), len(prices), GUESS).values()) == pytest.approx(fitted)


def test_trials_are_pooled_by_mean_median_or_log_odds():
    assert pool([[0.5], [0.9]], "logit") == pytest.approx([0.75])
    assert pool([[0.5], [0.9]], "mean") == pytest.approx([0.7])
    assert pool([[0.5], [0.99], [0.6]], "median") == [0.6]
    assert pool([[0.0], [1.0]], "logit") == pytest.approx([0.5])
    assert pool([[0.0, 0.12]] * 3, "logit") == [0.0, 0.12]
