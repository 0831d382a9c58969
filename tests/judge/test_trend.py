import math
import random

import pytest

from runner.judge.trend import trend


def verdicts(curve, size, noise, memory=0.0, wanted="falls"):
    """Over 200 seeded series. `memory` makes the noise slow, as a real loss's is."""
    found = []
    for seed in range(200):
        rng, error, series = random.Random(seed), 0.0, []
        for step in range(size):
            error = memory * error + rng.gauss(0, noise)
            series.append(curve(step / size) + error)
        found.append(trend("loss", series, wanted).verdict)
    return found


@pytest.mark.parametrize(("size", "memory"), [(8, 0), (30, 0), (360, 0), (360, 0.9)])
def test_a_flat_noisy_curve_fails(size, memory):
    assert verdicts(lambda _: 5, size, 0.3, memory).count("pass") <= 3


@pytest.mark.parametrize("size", [10, 150, 360])
@pytest.mark.parametrize("curve", [lambda t: 11 - 8 * t, lambda t: 3 + 8 * math.exp(-12 * t)])
def test_a_learning_curve_passes_one_way_only(curve, size):
    assert set(verdicts(curve, size, 0.2)) == {"pass"}
    assert set(verdicts(curve, size, 0.2, wanted="rises")) == {"fail"}


@pytest.mark.parametrize("end", [7, 10, 1e6])
def test_a_curve_that_diverges_fails_even_if_it_ends_below_its_start(end):
    def curve(t):
        return 11 - 12 * t if t < 0.7 else 2.6 + (end - 2.6) * (t - 0.7) / 0.3

    assert set(verdicts(curve, 360, 0.2)) == {"fail"}


def test_one_low_last_point_is_not_a_trend():
    assert trend("loss", [5.0] * 99 + [4.0], "falls").verdict == "fail"


def test_a_constant_fails_and_too_few_values_say_nothing():
    assert trend("loss", [5.0] * 50, "falls").verdict == "fail"
    assert trend("loss", [3, 2, 1], "falls").verdict == "inconclusive"


@pytest.mark.parametrize(
    "series", [[10, 3, 2, 1.8, 1.7], [5, 4, 4.2, 3, 3.1, 2, 2.2, 1.5, 1.4, 1.2]]
)
def test_a_short_curve_that_plainly_falls_passes(series):
    assert trend("loss", series, "falls").verdict == "pass"
