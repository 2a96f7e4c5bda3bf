"""The report's tests, against values worked out on paper and against pure noise."""

import numpy as np
import pytest

from report import cells
from report.findings import overall
from report.inference import Finding, by_ranks, by_siblings, by_spread, with_holm


def test_ranks_by_hand():
    # Of the 252 ways to part ten ranks in halves, two are this extreme. Winning at most 2 of the 25
    # pairs has a p of 8 / 252, and at most 3 of 14 / 252, so the third gaps are the limits.
    found = by_ranks([100, 110, 120, 130, 1000], [0, 1, 2, 3, 4])
    assert (found.gap, found.interval) == (118, (98, 998))
    assert found.p == pytest.approx(2 / 252)


def test_three_runs_a_side_decide_nothing():
    found = by_ranks([1, 2, 3], [11, 12, 13])
    assert found.p == pytest.approx(0.1) and found.verdict(5) == "undecided"


def test_the_interval_agrees_with_the_test_and_noise_seldom_gives_an_effect():
    rng = np.random.default_rng(0)
    found = [by_ranks(rng.standard_cauchy(6), rng.standard_cauchy(5)) for _ in range(200)]
    effects = [each.p < 0.05 for each in found]
    assert effects == [not each.interval[0] <= 0 <= each.interval[1] for each in found]
    assert 0 < sum(effects) <= 16


def test_a_smaller_spread_is_found_whatever_the_means_and_only_where_it_is():
    rng = np.random.default_rng(0)
    tasks = [(rng.normal(100, 1, 5), rng.normal(0, 5, 15)) for _ in range(3)]
    ratios, found = by_spread(tasks)
    assert ratios[0] == pytest.approx(np.log(tasks[0][1].std() / tasks[0][0].std()), abs=0.2)
    assert found.p < 0.05 and by_spread([task[::-1] for task in tasks])[1].p > 0.95


def test_siblings_are_alike_beyond_their_parents_score_only_if_they_inherit_more():
    rng = np.random.default_rng(0)
    parents, hidden, first, second = rng.normal(size=(4, 30))
    plain = parents, 5 * parents + first, 5 * parents + second
    gifted = parents, plain[1] + 2 * hidden, plain[2] + 2 * hidden
    assert by_siblings([plain])[1].p > 0.05 > by_siblings([gifted])[1].p
    assert by_siblings([(parents, plain[1], plain[1])])[0] == [pytest.approx(1)]


def test_holm_scales_the_least_p_most_and_keeps_their_order():
    family = {"b": 0.012, "a": 0.01, "c": 0.04}
    found = with_holm({name: Finding(1, p) for name, p in family.items()})
    assert [found[name].p for name in "abc"] == pytest.approx([0.03, 0.03, 0.04])


def test_no_gain_needs_the_whole_interval_below_the_margin():
    verdicts = [
        Finding(gap, p, interval).verdict(5)
        for gap, p, interval in [
            (1, 0.5, (-9, 4)),
            (1, 0.5, (-1, 6)),
            (2, 0.01, (1, 3)),
            (-2, 0.01, (-3, -1)),
        ]
    ]
    assert verdicts == ["no gain", "undecided", "higher", "lower"]
    assert overall(["higher"] * 2) == "holds" and overall(["higher", "lower"]) == "mixed"
    assert overall(["higher", "no gain"]) == "holds in part"
    assert overall(["undecided"] * 2) == "undecided" != overall(["undecided", "no gain"])


def test_cells():
    numbers = [cells.number(x) for x in (-1500.2, 99.96, 12.34, -0.001)]
    assert numbers == ["\N{MINUS SIGN}1,500", "100", "12.3", "0.00"]
    assert cells.count([True, False]) == "1 of 2"
