"""Which searches a task goes through. To add a kind, write its file and name it here."""

from livebeam_server.search.beam import BeamSearch
from livebeam_server.search.exhaustive import ExhaustiveSearch
from livebeam_server.search.language import LanguageDetection
from livebeam_server.search.prefill import Prefill
from livebeam_server.search.protocol import Search
from livebeam_server.search.task import Task


def searches_for(task: Task) -> list[type[Search]]:
    """In order."""
    searches: list[type[Search]] = [Prefill] if task.opening or len(task.prompt) > 1 else []
    if not task.opening_is_whole:
        searches.append(ExhaustiveSearch if task.options.exhaustive else BeamSearch)
    return [LanguageDetection, *searches] if task.probe else searches
