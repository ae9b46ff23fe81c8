"""The metrics, by name. A new one is a subclass of `Metric` in its own file, and a line here."""

from collections.abc import Callable
from dataclasses import replace

from livebeam_server.scoring.metrics.accuracy import Accuracy
from livebeam_server.scoring.metrics.base import Metric
from livebeam_server.scoring.metrics.bleu import Bleu
from livebeam_server.scoring.metrics.chrf import Chrf
from livebeam_server.scoring.metrics.prf import Prf
from livebeam_server.scoring.metrics.ter import Ter
from livebeam_server.scoring.metrics.wer import Wer
from livebeam_server.scoring.options import ScoreOptions

METRICS: dict[str, Callable[[ScoreOptions], Metric]] = {
    "bleu": Bleu,
    "chrf": Chrf,
    "chrf++": lambda options: Chrf(replace(options, chrf_word_order=2)),
    "accuracy": Accuracy,
    "prf": Prf,
    "ter": Ter,
    "wer": Wer,
}
# Those that come with every explanation.
EXPLAINED_METRICS = ("bleu", "chrf", "chrf++", "accuracy", "prf")
