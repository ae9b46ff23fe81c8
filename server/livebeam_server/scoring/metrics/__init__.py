"""The metrics, by name. A new one is a subclass of `Metric` in its own file, and a line here."""

from collections.abc import Callable
from dataclasses import replace

from livebeam_server.scoring.metrics.accuracy import Accuracy
from livebeam_server.scoring.metrics.base import Metric
from livebeam_server.scoring.metrics.bleu import Bleu
from livebeam_server.scoring.metrics.chrf import Chrf
from livebeam_server.scoring.metrics.prf import Prf
from livebeam_server.scoring.settings import Settings

METRICS: dict[str, Callable[[Settings], Metric]] = {
    "bleu": Bleu,
    "chrf": Chrf,
    "chrf++": lambda settings: Chrf(replace(settings, chrf_word_order=2)),
    "accuracy": Accuracy,
    "prf": Prf,
}
