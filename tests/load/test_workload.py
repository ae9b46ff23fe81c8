import statistics
from collections import Counter
from itertools import islice, pairwise

import pytest

from livebeam.load_testing.workload import Rate, Reader, Workload


def test_arrivals_are_a_poisson_process():
    times = list(islice(Rate(50).arrivals(seed=1), 20_000))
    gaps = [later - earlier for earlier, later in pairwise(times)]
    # Only an exponential distribution's deviation equals its mean. Even spacing has none.
    assert statistics.fmean(gaps) == pytest.approx(1 / 50, rel=0.03)
    assert statistics.stdev(gaps) == pytest.approx(1 / 50, rel=0.03)


def test_the_seed_decides_times_and_widths():
    def plan(seed):
        script = Workload(["a"], {}, beam_widths=[1, 2, 3], requests=30, seed=seed).script()
        return list(islice(Rate(5).arrivals(seed), 30)), list(script)

    assert plan(1) == plan(1)
    assert all(one != other for one, other in zip(plan(1), plan(2), strict=True))


def test_widths_have_equal_shares_and_do_not_stick_to_sources():
    script = list(Workload(["a", "b"], {}, beam_widths=[1, 4], requests=40).script())
    assert Counter(request.options["beam_width"] for request in script) == {1: 20, 4: 20}
    assert len({(request.source, request.options["beam_width"]) for request in script}) == 4


@pytest.mark.parametrize(
    ("cancel", "slow"), [(0, 0), (0.1, 0), (0, 0.25), (0.3, 0.2), (0.7, 0.3), (1, 0), (0, 1)]
)
def test_a_short_run_gets_its_shares(cancel, slow):
    workload = Workload(["a"], {}, requests=20, cancel_share=cancel, slow_share=slow)
    readers = Counter(request.reader for request in workload.script())
    assert (readers[Reader.CANCELLING], readers[Reader.SLOW]) == (20 * cancel, 20 * slow)
