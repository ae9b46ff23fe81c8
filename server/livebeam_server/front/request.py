"""What a call asks for each of its texts."""

import math
from dataclasses import dataclass

from livebeam_server.models.card import Pair
from livebeam_server.search.options import SearchOptions
from livebeam_server.search.steering import Steering
from livebeam_server.text.glossary import Glossary

NO_GLOSSARY = Glossary([])
NO_STEERING = Steering()


@dataclass(frozen=True, slots=True)
class Request:
    languages: Pair | None  # None for raw text
    options: SearchOptions
    split: bool = False
    steering: Steering = NO_STEERING  # its prefix and previous are of a whole text
    glossary: Glossary = NO_GLOSSARY
    max_phrases: int = 64  # required ones, for one segment
    watched: bool = False  # there is an update for each step
    traced: bool = False
    update_interval: float = 0.0
    deadline: float = math.inf  # on the monotonic clock
