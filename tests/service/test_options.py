"""An option means the same in the SDK, in the operator's --default and in the server's checks."""

import pytest

from livebeam.sdk.requests import decode_request
from livebeam_server.common.errors import RequestError
from livebeam_server.search.declared_options import OFF_VALUES, RANGES
from livebeam_server.search.options import SearchOptions, StopRule, resolve_options
from livebeam_server.service.settings import parse_settings

NUMBERS = [name for name in SearchOptions.__slots__ if name in RANGES and name != "stop_rule"]


def in_effect(*defaults, **keywords):
    settings = parse_settings([f"--default={default}" for default in defaults], {})
    sent = decode_request("Hi", keywords).search.ListFields()
    return resolve_options({field.name: value for field, value in sent}, settings.defaults, 512)


def test_a_request_can_turn_off_the_operators_preset():
    assert in_effect("preset=live").max_lag == 6
    assert in_effect("preset=live", preset="off") == SearchOptions()


def test_the_operator_can_turn_off_the_length_penalty():
    assert in_effect("length_penalty=off").length_penalty == 0


@pytest.mark.parametrize("name", [name for name in SearchOptions.__slots__ if name in OFF_VALUES])
def test_off_is_the_same_for_the_operator_and_the_sdk(name):
    assert in_effect(f"{name}=off") == in_effect(**{name: "off"})


def test_the_operator_cannot_turn_off_what_has_no_off(capsys):
    with pytest.raises(SystemExit):
        in_effect("beam_width=off")
    assert "'off' is not a value of beam_width" in capsys.readouterr().err


@pytest.mark.parametrize("name", NUMBERS)
def test_a_range_holds_its_ends_and_no_more(name):
    low, high = RANGES[name]
    high = getattr(SearchOptions(), high, 512) if isinstance(high, str) else high
    for allowed in (low, high):
        assert getattr(resolve_options({name: allowed}, {}, 512), name) == allowed
    for refused in (low - 2, high + 1, float("nan")):
        with pytest.raises(RequestError, match=f"{name} must be from"):
            resolve_options({"beam_width": SearchOptions().beam_width, name: refused}, {}, 512)


def test_n_best_widens_only_a_beam_whose_width_was_not_given():
    widths = [resolve_options({"n_best": n}, {"beam_width": 4}, 512).beam_width for n in (2, 300)]
    assert widths == [4, 300]


def test_an_unspecified_enum_is_unset():
    options = resolve_options({"stop_rule": 0}, {"stop_rule": StopRule.CERTAIN}, 512)
    assert options.stop_rule == StopRule.CERTAIN


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ({"temperature": 0.8}, {"beam_width": 1}),
        ({"top_p": 0.9, "n_best": 8}, {"temperature": 1, "beam_width": 8}),
        ({"temperature": 1, "beam_width": 8}, {"n_best": 1, "beam_width": 8}),
        ({"temperature": "off", "top_k": 5}, {"temperature": 0, "beam_width": 5}),
        ({"beam_groups": 4}, {"beam_width": 8}),
        ({"beam_groups": 3, "n_best": 10}, {"beam_width": 12}),
    ],
)
def test_the_width_fits_samples_and_groups(asked, expected):
    options = in_effect(**asked)
    assert {name: getattr(options, name) for name in expected} == expected


@pytest.mark.parametrize(
    ("asked", "says"),
    [
        ({"temperature": 1, "exhaustive": True}, "temperature cannot be combined with exhaustive"),
        ({"top_k": 5, "beam_groups": 2}, "top_k cannot be combined with beam_groups"),
        ({"beam_groups": 2, "exhaustive": True}, "beam_groups cannot be combined with exhaustive"),
        ({"beam_groups": 2, "preset": "live"}, "beam_groups cannot be combined with preset"),
        ({"temperature": 1, "max_lag": 2}, "temperature cannot be combined with max_lag"),
        ({"beam_groups": 4, "beam_width": 6}, "beam_groups 4 must divide beam_width, which is 6"),
        ({"temperature": 1, "n_best": 1025}, "n_best must be from 1 to 1024"),
    ],
)
def test_kinds_of_search_do_not_mix(asked, says):
    with pytest.raises(RequestError, match=says):
        in_effect(**asked)


def test_the_operators_kind_of_search_gives_way_to_the_requests():
    assert in_effect("preset=live", temperature=1).max_lag == -1
    assert in_effect("temperature=1", exhaustive=True) == SearchOptions(exhaustive=True)
    assert in_effect("beam_groups=4", beam_width=1) == SearchOptions(beam_width=1)
