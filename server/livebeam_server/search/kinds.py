"""Which searches a task goes through. To add a kind, write its file and name it here."""

from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.exhaustive import ExhaustiveSearch
from livebeam_server.search.groups import GroupSearch
from livebeam_server.search.language import LanguageDetection
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.prefill import Prefill
from livebeam_server.search.protocol import Search
from livebeam_server.search.sampling import Sampling
from livebeam_server.search.task import Task


def searches_for(task: Task) -> list[type[Search]]:
    """In order."""
    searches: list[type[Search]] = [Prefill] if task.opening or len(task.prompt) > 1 else []
    if not task.opening_is_whole:
        searches.append(_kind(task.options))
    return [LanguageDetection, *searches] if task.probe else searches


def _kind(options: SearchOptions) -> type[Search]:
    if options.exhaustive:
        return ExhaustiveSearch
    if options.temperature:
        return Sampling
    return GroupSearch if options.beam_groups > 1 else BeamSearch
