from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import binomtest

from gramrun.intervals import student_t, wilson
from gramrun.measures import Measure, mean_over_seeds, paired_difference
from gramrun.trials import pairs


def share(solved):
    solved = np.asarray(solved, int)
    return Measure.ratio("set", solved, np.ones_like(solved), wilson(solved.mean(), len(solved)))


def test_student_quantiles_match_the_tables():
    quantiles = [student_t(freedom) for freedom in (1, 2, 9, 30, 1000)]
    assert quantiles == pytest.approx([12.706, 4.303, 2.262, 2.042, 1.962], abs=5e-4)


def test_one_seed_gives_the_textbook_interval_for_paired_shares():
    both, ours, theirs, n = 300, 60, 40, 500  # only the discordant cases count
    first = share([1] * both + [1] * ours + [0] * (n - both - ours))
    second = share([1] * both + [0] * ours + [1] * theirs + [0] * (n - both - ours - theirs))
    difference = paired_difference({0: first}, {0: second})
    error = np.sqrt(ours + theirs - (ours - theirs) ** 2 / n) / n
    assert (difference.low, difference.high) == pytest.approx(
        (0.04 - 1.96 * error, 0.04 + 1.96 * error), abs=1e-5
    )


@pytest.mark.parametrize(("seed_spread", "case_spread"), [(0.08, 0), (0, 0.3), (0.03, 0.2)])
def test_intervals_cover_the_truth_whether_seeds_or_cases_vary(seed_spread, case_spread):
    random, covered = np.random.default_rng(0), []
    for _ in range(300):
        arms = []
        for truth in (0.55, 0.45):
            ease = truth + random.uniform(-case_spread, case_spread, 200)  # shared by the arm's seeds
            arms.append(
                {seed: share(random.random(200) < ease + random.normal(0, seed_spread)) for seed in range(3)}
            )
        mean, difference = mean_over_seeds(list(arms[0].values())), paired_difference(*arms)
        covered.append([mean.low < 0.55 < mean.high, difference.low < 0.1 < difference.high])
    assert (np.mean(covered, 0) >= 0.94).all()


def test_no_interval_is_empty_when_nothing_is_solved():
    nothing = {seed: share([0] * 100) for seed in range(3)}
    assert mean_over_seeds(list(nothing.values())).high == wilson(0, 100).high
    assert paired_difference(nothing, nothing).high == pytest.approx(wilson(0, 100).high)
    gaps = [measure - measure for measure in nothing.values()]
    assert mean_over_seeds(gaps).high == wilson(0, 100).high
    assert paired_difference(nothing, {7: nothing[0]}) is None


def test_no_interval_leaves_the_range_of_its_figure():
    wild = {0: share([1] * 50), 1: share([0] * 49 + [1])}  # Student's factor is 12.7
    nothing = {seed: share([0] * 50) for seed in wild}
    mean, difference = mean_over_seeds(list(wild.values())), paired_difference(wild, nothing)
    assert (mean.low, mean.high, difference.low, difference.high) == (0, 1, -1, 1)
    losses = mean_over_seeds([Measure(1.0), Measure(3.0)])
    assert losses.high == pytest.approx(2 + 12.706, abs=1e-3)


def test_a_baseline_is_matched_within_each_other_setting():
    labels = [(arm, net) for arm in ("arm=p", "arm=q") for net in ("net=a", "net=b")]
    assert (
        pairs(labels, ["q"]) == pairs(labels, ["arm=q"]) == [(labels[0], labels[2]), (labels[1], labels[3])]
    )


def test_two_baselines_are_compared_once():
    assert pairs([("arm=p",), ("arm=q",)], ["p", "q"]) == [(("arm=q",), ("arm=p",))]


def test_figures_from_reports_count_as_independent_samples():
    ours, theirs = ({seed: Measure.share(wilson(value, 200)) for seed in range(3)} for value in (0.5, 0.4))
    difference = paired_difference(ours, theirs)
    assert difference.high - difference.value == pytest.approx(1.96 * np.sqrt(0.49 / 200), rel=0.05)


def test_runs_on_different_samples_are_not_compared():
    ours = share([0, 1, 1])
    assert paired_difference({0: ours}, {0: replace(ours, errors={"other": ours.errors["set"]})}) is None


@pytest.mark.parametrize("successes", [0, 1, 3])
def test_a_binary_outcome_gets_a_binomial_interval_over_seeds(successes):
    measures = [Measure(int(seed < successes), bounds=(0, 1), is_binary=True) for seed in range(3)]
    estimate, expected = mean_over_seeds(measures), binomtest(successes, 3).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-12)


def test_a_difference_of_binary_outcomes_matches_newcombe():
    # Statistics in Medicine 17 (1998), 873-890, table II, method 10: 9/10 minus 3/10.
    ours, theirs = (
        {seed: Measure(int(seed < successes), bounds=(0, 1), is_binary=True) for seed in range(10)}
        for successes in (9, 3)
    )
    difference = paired_difference(ours, theirs)
    assert (difference.low, difference.high) == pytest.approx((0.1705, 0.8090), abs=5e-5)


def test_identical_seeds_leave_the_binomial_interval_of_the_cases():
    estimate = mean_over_seeds(3 * [share([1] * 199 + [0])])
    expected = binomtest(199, 200).proportion_ci(method="wilson")
    assert (estimate.low, estimate.high) == pytest.approx(expected, abs=1e-6)
