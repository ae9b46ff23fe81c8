from hypothesis import strategies as st

from livebeam_server.search.options import StopRule

seeds = st.integers(0, 10_000)
sources = st.text("xyz", min_size=1, max_size=3)


@st.composite
def plain_options(draw):
    width, max_tokens = draw(st.integers(1, 14)), draw(st.integers(1, 14))
    return {
        "source": draw(sources),
        "beam_width": width,
        "n_best": draw(st.integers(1, width)),
        "max_tokens": max_tokens,
        "min_tokens": draw(st.integers(0, min(max_tokens, 4))),
        "length_penalty": draw(st.sampled_from([-0.5, 0.0, 0.6, 1.0, 2.0])),
        "stop_rule": draw(st.sampled_from(StopRule)),
        "stop_count": draw(st.integers(0, 6)),
        "allow_empty": draw(st.booleans()),
    }


# Each of these can be met together with the others, in the 12 tokens that they allow.
steered_options = st.fixed_dictionaries(
    {"source": sources, "beam_width": st.integers(1, 6), "max_tokens": st.just(12)},
    optional={
        "max_lag": st.integers(0, 4),
        "margin": st.sampled_from([0.0, 1.0, 3.0]),
        "margin_taper": st.just(0.5),
        "repetition_penalty": st.sampled_from([0.8, 1.5]),
        "prefix": st.sampled_from(["a", "ab a", "a ", "a.b"]),
        "previous": st.sampled_from(["a ab", "ab ba a."]),
        "source_incomplete": st.booleans(),
        "required_phrases": st.sampled_from([("ba",), ("ä", "ab"), ("a ab",)]),
        "banned_phrases": st.sampled_from([("bb",), ("aa", "B b")]),
    },
)
exhaustive_options = st.fixed_dictionaries(
    {"source": sources, "exhaustive": st.just(True), "exhaustive_budget": st.integers(1, 60)}
)
kinds_of_variety = st.one_of(
    st.fixed_dictionaries(
        {"temperature": st.sampled_from([0.5, 1.0]), "seed": seeds},
        optional={"top_k": st.integers(1, 5), "top_p": st.just(0.8)},
    ),
    st.fixed_dictionaries(
        {
            "beam_groups": st.sampled_from([2, 3, 6]),
            "diversity_penalty": st.sampled_from([0.0, 0.7, 5.0]),
        }
    ),
)


@st.composite
def varied_options(draw):
    """Sampling or groups, with any steering."""
    steered = draw(steered_options) | {"max_lag": -1, "margin": -1.0}
    return steered | {"beam_width": 6, "n_best": 6} | draw(kinds_of_variety)


any_options = st.one_of(plain_options(), steered_options, exhaustive_options, varied_options())
