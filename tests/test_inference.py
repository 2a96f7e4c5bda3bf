"""The report's tests, against values worked out on paper and against pure noise."""

import itertools

import numpy as np
import pytest

from report import cells, inference
from report.results import tournament_figures

PAIRS = list(itertools.combinations_with_replacement(range(3), 2))


def test_holm_scales_the_least_p_most_and_counts_tests_that_were_not_run():
    # With two degrees of freedom p = 1 - t / sqrt(2 + t^2). Here t^2 is 300, 192 and 3.
    family = {"b": [-7, -8, -9], "a": [9, 10, 11], "c": [0, 1, 2]}
    p = {key: 1 - (t / (2 + t)) ** 0.5 for key, t in zip("abc", (300, 192, 3), strict=True)}
    found = inference.tested(family)
    assert [found[k].p for k in "abc"] == pytest.approx([3 * p["a"], 2 * p["b"], p["c"]])
    assert {k: found[k].p_alone for k in "abc"} == pytest.approx(p)
    assert [found[k].verdict for k in "abc"] == ["higher", "lower", "undecided"]
    assert found["a"].gap == pytest.approx((10, 7.516, 12.484), abs=1e-3)
    found = inference.tested(family | {"d": []})
    assert "d" not in found and found["a"].p == pytest.approx(4 * p["a"])


def test_a_larger_p_is_never_adjusted_below_a_smaller():
    found = inference.tested({"a": [9, 10, 11], "b": [8.9, 9.9, 10.9]})
    assert found["b"].p == found["a"].p


def test_no_difference_and_one_seed_decide_nothing():
    found = inference.tested({"none": [0, 0, 0], "one": [5]})
    assert [each.verdict for each in found.values()] == ["undecided"] * 2


def test_a_bound_needs_the_whole_interval_within_the_margin():
    # The intervals are 0.5 +- 2.484, its mirror image, and 10 +- 2.484.
    family = {"up": [-0.5, 0.5, 1.5], "down": [0.5, -0.5, -1.5], "large": [9, 10, 11], "one": [0]}
    verdicts = [[f.verdict for f in inference.tested(family, m).values()] for m in (2.9, 3, 20)]
    assert verdicts[0] == ["undecided", "undecided", "higher", "undecided"]
    assert verdicts[1] == verdicts[2] == ["bounded", "bounded", "higher", "undecided"]


def test_the_rank_test_counts_the_orders_that_agree_as_well():
    assert inference.rank_test([1, 2, 3, 40], [0, 5, 6, 7]) == pytest.approx((1, 1 / 24))
    # One swap of neighbours: 1 - 6 * 2 / (4 * 15). Three orders have that, and one does better.
    assert inference.rank_test([2, 1, 3, 4], [1, 2, 3, 4]) == pytest.approx((0.8, 4 / 24))


def test_pairs_follow_the_seeds():
    assert inference.paired({1: 5, 2: 7, 3: 0}, {2: 1, 1: 2}) == [3, 6]


def bred(rng, worth, crossing=0.0):
    """Twenty runs in which parent 0 is the fittest, and a child gains its parents' worth."""
    stages = [{"winner": 0}, {"games": [{"parents": list(pair)} for pair in PAIRS]}]
    means = [worth[a] + worth[b] + crossing * (a != b) for a, b in PAIRS]
    found = inference.heredity([(stages, [[], list(rng.normal(means))]) for _ in range(20)])
    return [found[name].verdict for name in inference.HEREDITY]


def test_pure_noise_seldom_gives_a_finding_on_heredity():
    rng = np.random.default_rng(0)
    assert sum(set(bred(rng, [0, 0, 0])) != {"undecided"} for _ in range(200)) <= 16


def test_real_effects_on_heredity_are_found():
    rng = np.random.default_rng(0)
    assert bred(rng, [0, 2, 0]) == ["higher", "lower", "undecided"]
    assert bred(rng, [2, 0, 0])[1] == "higher"
    assert bred(rng, [0, 0, 0], crossing=2)[2] == "higher"


def test_a_tournament_counts_trained_opponents_alone():
    def side(table):
        return {"matches": [[{"mean_return": x} for x in row] for row in table]}

    sides = {
        "wolf": side([[1, 3, 99], [5, 7, 99], [0, 0, 99]]),
        "sheep": side([[10, 30, 99], [0, 0, 99], [-2, -4, 99]]),
    }
    figures = tournament_figures({"runs": ["a", "b", "random"], "sides": sides})
    assert figures["a"] == {"wolf/mean_return": 2, "sheep/mean_return": 20, "mean_return": 22}
    assert [figures[name]["mean_return"] for name in ("b", "random")] == [6, -3]


def test_cells():
    assert cells.each([0.5, 1.0], "success_rate") == "50, 100"
    assert cells.each([-99.26, -1500], "mean_return") == "\N{MINUS SIGN}99; \N{MINUS SIGN}1,500"
    assert cells.mean([], "x") == cells.finding(None, "x")["verdict"] == "not run"
    found = cells.finding(inference.tested({0: [9, 10, 11]})[0], "mean_return")
    assert found.pop("p") == found.pop("p_alone") == "0.003"
    assert found == {"pairs": "3", "gap": "10.0 [7.5, 12.5]", "verdict": "higher"}
