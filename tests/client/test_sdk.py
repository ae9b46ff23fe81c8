"""Both clients against a real server."""

import subprocess
import sys

import pytest

import livebeam

HOUSE, HAUS = "The house is small.", "Das Haus ist klein."


def test_translate_gives_the_text_and_each_segments_result(client):
    translation = client.translate(f"{HOUSE}\n\n{HOUSE}", target_language="de", n_best=2)
    assert translation.text == f"{HAUS}\n\n{HAUS}"
    assert [len(result.hypotheses) for result in translation.results] == [2, 2]
    assert translation.warnings == []


def test_a_stream_adds_up_to_the_translation(client):
    with client.stream(HOUSE, target_language="de", detail="trace") as stream:
        updates = list(stream)
    assert "".join(update.settled for update in updates) == updates[-1].text == HAUS
    assert updates[-1].result.hypotheses[0].text == HAUS
    assert sum(len(update.trace) for update in updates) == updates[-1].step


async def test_the_async_client_is_its_twin(client, server_address):
    async def texts():
        for text in (HOUSE, "", "Thank you."):
            yield text

    async with livebeam.AsyncClient(server_address) as twin:
        many = [each.text async for each in twin.translate_many(texts(), target_language="de")]
        async with twin.stream(HOUSE, target_language="de") as stream:
            settled = [update.settled async for update in stream]
        likelihood = await twin.likelihood(HOUSE, HAUS, target_language="de")
        weighed = twin.likelihood_many([(HOUSE, HAUS)], target_language="de")
        assert [each async for each in weighed] == [likelihood]
        assert (await twin.describe()).limits == client.describe().limits
    assert many == [HAUS, "", client.translate("Thank you.", target_language="de").text]
    assert "".join(settled) == HAUS
    assert likelihood == client.likelihood(HOUSE, HAUS, target_language="de")


def test_likelihood_takes_text_or_token_ids(client):
    best = client.translate(HOUSE, target_language="de").results[0].hypotheses[0]
    ids = [token.id for token in best.tokens]
    pairs = [(HOUSE, HAUS), (HOUSE, ids), (HOUSE, "Der Hund ist groß.")]
    by_text, by_ids, wrong = client.likelihood_many(pairs, target_language="de")
    assert by_text.log_probability == pytest.approx(best.log_probability, abs=0.01)
    assert by_ids.log_probability == pytest.approx(best.log_probability, abs=0.01)
    assert wrong.log_probability < best.log_probability - 5


def test_the_server_takes_every_off_value(client):
    off = dict.fromkeys(livebeam.sdk.options.OFF_VALUES, "off") | {"preset": "live"}
    with client.stream(HOUSE, target_language="de", **off) as stream:
        search = list(stream)[-1].result.search
    assert (search.max_lag, search.margin, search.length_penalty) == (-1, -1, 0)


@pytest.mark.parametrize(
    ("options", "kind", "field"),
    [
        ({"target_language": "ko"}, livebeam.UnknownLanguageError, "target_language"),
        ({"model": "absent"}, livebeam.UnknownModelError, "model"),
        ({"beam_width": 0}, livebeam.InvalidRequestError, "beam_width"),
        (
            {"required_phrases": ["Haus"], "banned_phrases": ["Haus"]},
            livebeam.UnsatisfiableError,
            "",
        ),
    ],
)
def test_a_refusal_becomes_the_exception_for_its_reason(client, options, kind, field):
    options = {"target_language": "de", **options}
    with pytest.raises(kind) as unary:
        client.translate(HOUSE, **options)
    with pytest.raises(kind) as streamed, client.stream(HOUSE, **options) as stream:
        list(stream)
    assert unary.value.field.endswith(field) and streamed.value.field.endswith(field)


def test_every_public_name_loads():
    assert all(getattr(livebeam, name).__name__ == name for name in livebeam.__all__)


def test_a_command_can_start_its_server_before_loading_anything_heavy():
    code = (
        "import sys, livebeam.cli, livebeam.commands.translate, livebeam.commands.likelihood;"
        "print(*{'grpc', 'google', 'rich', 'asyncio', 'livebeam_server'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "\n"
