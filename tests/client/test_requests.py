"""Keywords on their way to the wire."""

import numpy as np
import pytest

import livebeam
from livebeam.sdk.options import OFF_VALUES
from livebeam.sdk.requests import decode_request
from livebeam.v1 import decoding_pb2, options_pb2


def test_there_is_one_keyword_for_each_field_of_the_contract():
    groups = (options_pb2.TextOptions, options_pb2.SearchOptions, options_pb2.Steering)
    fields = {field.name for group in groups for field in group.DESCRIPTOR.fields}
    assert livebeam.TranslateOptions.__optional_keys__ == fields
    of_streams = {"detail", "update_interval_ms", "start_offset", "shown_hypotheses"}
    assert livebeam.StreamOptions.__optional_keys__ == fields | of_streams


def test_options_that_are_left_out_or_none_stay_unset():
    request = decode_request("Hi", {"beam_width": None, "split": None, "glossary": None})
    assert request == decoding_pb2.DecodeRequest(text="Hi")


def test_each_kind_of_value_reaches_its_field():
    options = {
        "target_language": "de",
        "split": False,
        "beam_width": np.int64(4),
        "max_lag": 0,
        "margin": 2,
        "stop_rule": "certain",
        "banned_phrases": iter(["klein", "groß"]),
        "glossary": {"house": "Heim"},
        "detail": "trace",
    }
    assert decode_request("Hi", options) == decoding_pb2.DecodeRequest(
        text="Hi",
        text_options={"target_language": "de", "split": False},
        search={"beam_width": 4, "max_lag": 0, "margin": 2.0, "stop_rule": "STOP_RULE_CERTAIN"},
        steering={
            "banned_phrases": ["klein", "groß"],
            "glossary": [{"source": "house", "target": "Heim"}],
        },
        detail="DETAIL_TRACE",
    )


def test_off_is_sent_so_that_it_overrides_a_preset():
    search = decode_request("Hi", dict.fromkeys(OFF_VALUES, "off")).search
    assert (search.max_lag, search.margin, search.repetition_penalty) == (-1, -1, 1)
    assert search.HasField("length_penalty") and search.length_penalty == 0
    assert search.preset == "off"  # an empty one would leave the operator's preset in force


def test_off_is_plain_text_where_text_is_wanted():
    assert decode_request("off", {"prefix": "off"}).steering.prefix == "off"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required_phrases": "Haus"}, "required_phrases must be a list"),
        ({"glossary": "terms.csv"}, "glossary must be a list"),
        ({"glossary": ["de", "en"]}, "each item of glossary must be a pair"),
        ({"glossary": [{"en": "house", "de": "Haus"}]}, "must be a pair"),
        ({"glossary": [{"house", "Haus"}]}, "must be a pair"),
        ({"num_beams": 4}, "did you mean 'beam_width'"),
        ({"beam_width": "off"}, "beam_width must be an int, not str"),
        ({"beam_width": 2.5}, "beam_width must be an int"),
        ({"max_lag": False}, 'max_lag must be an int or "off"'),
        ({"split": "no"}, "split must be True or False"),
        ({"beam_size": 4}, "did you mean 'beam_width'"),
    ],
)
def test_a_wrong_type_names_its_option(options, message):
    with pytest.raises(TypeError, match=message):
        decode_request("Hi", options)


@pytest.mark.parametrize(
    ("text", "options", "field", "message"),
    [
        ("caf\udce9", {}, "text", "U\\+DCE9 at offset 3"),
        ("Hi", {"banned_phrases": ["\ud800"]}, "banned_phrases", "surrogate"),
        ("Hi", {"max_tokens": 2**31}, "max_tokens", "out of range"),
        ("Hi", {"margin": 10**400}, "margin", "out of range"),
        ("Hi", {"stop_rule": "never"}, "stop_rule", "count, converged, certain"),
    ],
)
def test_a_value_that_cannot_be_sent_names_its_option(text, options, field, message):
    with pytest.raises(livebeam.InvalidRequestError, match=message) as raised:
        decode_request(text, options)
    assert raised.value.field == field


def test_a_glossary_may_have_the_contracts_own_shape():
    entries = [{"target": "Heim", "source": "house"}]
    assert decode_request("Hi", {"glossary": entries}) == decode_request(
        "Hi", {"glossary": {"house": "Heim"}}
    )
