import math

from runner.schedule.search import largest


def test_the_largest_fit_is_found_within_the_bound_and_no_probe_is_far_too_big():
    for size in (1, 2, 3, 5, 8, 100, 512):
        for answer in range(-1, size):
            asked = []
            assert largest(lambda p, a=answer, log=asked: log.append(p) or p <= a, size) == answer
            assert len(asked) + 1 <= 2 * math.log2(size) + 2
            assert max(asked) <= 2 * answer + 2
