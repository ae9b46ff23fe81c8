"""An option means the same in the SDK, in the operator's --default and in the server's checks."""

import pytest

from livebeam._requests import decode_request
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
            resolve_options({name: refused}, {}, 512)


def test_an_unspecified_enum_is_unset():
    options = resolve_options({"stop_rule": 0}, {"stop_rule": StopRule.CERTAIN}, 512)
    assert options.stop_rule == StopRule.CERTAIN
