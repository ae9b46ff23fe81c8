"""Shorthands and strategies that the scorer's tests share."""

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st

from livebeam.sdk.scoring import Scores
from livebeam.v1 import scoring_pb2
from livebeam_server.planning.limits import Limits
from livebeam_server.service.score_worker import respond

seeded = settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=list(HealthCheck),
)

# Few enough to repeat and match, and each a known trap for some tokenizer.
PIECES = [
    *("a", "b", "The", "the", " ", " ", " ", " ", "3", "14", ".", ",", "..", "-", "'", "(", "$"),
    *("&amp;", "&quot;", "&lt;", "&amp;gt;", "<skipped>", "-\n", "\n", "\t", "\r", "\x1c", "\x85"),
    *("\xa0", "\u2028", "\u200b", "\u3000", "\ufeff", "é", "e\u0301", "İ", "Σ", "ß", "٣", "½", "„"),
    *(
        "—",
        "€",
        "中",
        "文",
        "。",
        "，",
        "の",
        "猫が",
        "한국어",
        "는",
        "\U00020000",
        "😀",
        "\U0001fae8",
    ),
]
texts = st.lists(st.sampled_from(PIECES), max_size=14).map("".join)
segments = st.lists(
    st.tuples(texts, st.lists(texts, min_size=1, max_size=3)), min_size=1, max_size=4
)


def request_for(systems, references, **fields) -> scoring_pb2.ScoreRequest:
    own = {
        name: fields.pop(name)
        for name in list(fields)
        if name in scoring_pb2.ScoreRequest.DESCRIPTOR.fields_by_name
    }
    return scoring_pb2.ScoreRequest(
        systems=[{"candidates": candidates} for candidates in systems],
        references=[{"texts": texts} for texts in references],
        options=fields,
        **own,
    )


def compare(systems, references, **fields) -> list[Scores]:
    """What a worker answers, in this process."""
    request = request_for(systems, references, **fields)
    serialized = respond(request.SerializeToString(), Limits())
    return [Scores(system) for system in scoring_pb2.ScoreResponse.FromString(serialized).systems]


def score(candidates, references, **fields) -> Scores:
    return compare([candidates], references, **fields)[0]


def reasons(scores: Scores) -> list[str]:
    return [warning.reason for warning in scores.warnings]


def present(references: list[str]) -> list[str]:
    return [text for text in references if text.strip()] or [""]


def streams(references: list[list[str]]) -> list[list[str | None]]:
    """References as sacreBLEU takes them: by file, with None for an absent one."""
    kept = [present(texts) for texts in references]
    width = max(map(len, kept))
    return [[texts[i] if i < len(texts) else None for texts in kept] for i in range(width)]
