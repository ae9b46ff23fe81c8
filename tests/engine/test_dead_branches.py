import numpy as np

from livebeam_server.common.source import TokenSource
from livebeam_server.engine.cache import CacheManager


def test_only_what_no_live_state_grew_from_is_freed():
    cache = CacheManager(100, 1)
    swept, other = cache.allocate([TokenSource((1, 2, 3))] * 2, [50, 50]).roots

    def extend(*states):
        return cache.extend(np.array(states, np.int32))[0].last.tolist()

    kept, dropped, untouched = extend(swept, swept, other)
    live, sibling, nephew = extend(kept, kept, dropped)
    cache.free_dead_branches(np.array([live], np.int32))
    assert cache.used == 6 + 3
    assert set(extend(live, live, untouched)) == {dropped, sibling, nephew}
    for root in (swept, other):
        cache.free(root)
    assert cache.used == 0
