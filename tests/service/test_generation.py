"""Language models, through a real server, the SDK and the commands."""

import pytest

import livebeam
from livebeam.cli import main
from livebeam.sdk.errors import InvalidRequestError
from tests.models import tiny
from tests.models.tiny_language import CONTEXT, save_llama
from tests.servers import running_server

SPACED = "  a\n\n\tb \\ "


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    with running_server(
        *("--threads", 1, "--model", f"marian={tiny.save_marian(folder / 'marian')}"),
        *("--model", f"chat={save_llama(folder / 'chat')}"),
        *("--model", f"base={save_llama(folder / 'base', chat=None)}"),
        *("--translation-languages", "base=en:fr"),
        *("--translation-prompt", r"base={source}: {text}\n{target}:"),
    ) as server:
        yield server.address


@pytest.fixture(scope="module")
def client(address):
    with livebeam.Client(address) as client:
        yield client


def best(translation):
    return translation.results[0].hypotheses[0]


def test_describe_says_which_models_generate(client):
    facts = [(m.generates, m.chat, len(m.language_pairs)) for m in client.describe().models]
    assert facts == [(False, False, 1), (True, True, 0), (True, False, 1)]


def test_a_chat_is_its_template_written_out(client):
    chat = client.generate("The cat", system="Be brief.")
    raw = client.generate("<s>system\nBe brief.</s><s>user\nThe cat</s><s>assistant\n", raw=True)
    assert best(chat) == best(raw) != best(client.generate("The cat"))
    used = chat.results[0].text_options
    assert (used.model, used.generate, used.raw, used.system) == ("chat", True, False, "Be brief.")
    assert chat.results[0].source_token_count == raw.results[0].source_token_count > 30


@pytest.mark.parametrize(
    "options",
    [{}, {"preset": "live"}, {"required_phrases": ["cat"]}, {"no_repeat_ngram_size": 1}],
)
def test_a_stream_keeps_white_space_and_its_promises(client, options):
    with client.stream("One.\nTwo.", generate=True, prefix=SPACED, detail="trace", **options) as s:
        updates = list(s)
    (result,) = [update.result for update in updates if update.result]
    winner = result.hypotheses[0]
    assert winner.text.startswith(SPACED) and all(
        p in winner.text for p in options.get("required_phrases", [])
    )
    assert "".join(update.settled for update in updates) == winner.text
    assert "".join(token.text for token in winner.tokens) == winner.text
    assert "".join(update.settled for update in updates[:-1]).startswith("  a\n\n\tb")
    assert [s.step for u in updates for s in u.message.trace] == [*range(1, result.step_count + 1)]


def test_likelihood_agrees_with_the_search(client):
    found = best(client.generate("The cat", system="Hm."))
    scored = client.likelihood("The cat", [token.id for token in found.tokens], system="Hm.")
    assert scored.tokens == found.tokens
    spelled = client.likelihood("The cat", SPACED, generate=True)
    assert "".join(token.text for token in spelled.tokens) == SPACED


def test_an_output_is_cut_where_the_context_ends(client):
    answer = client.generate("x" * (CONTEXT - 5), raw=True, min_tokens=5)
    assert len(best(answer).tokens) == 5 and best(answer).truncated


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("x" * CONTEXT, {}, "tokens in one segment"),
        ("x" * (CONTEXT - 5), {"raw": True, "min_tokens": 6}, "leaves room for 5"),
        ("x", {"model": "marian"}, "marian is not a language model"),
        ("x", {"model": "base", "system": "y"}, "no system text, as it has no chat template"),
        ("x", {"raw": True, "system": "y"}, "only one of them"),
        ("x", {"target_language": "fr"}, "name no language"),
    ],
    ids=range(6),
)
def test_refusals(client, text, options, message):
    with pytest.raises(InvalidRequestError, match=message):
        client.generate(text, **options)


def test_a_translation_prompt_makes_a_translator(client):
    options = {"target_language": "fr", "protect": False, "beam_width": 1, "max_tokens": 4}
    translation = client.translate("The cat. The hat.", **options)
    raw = client.generate("English: The hat.\nFrench:", model="base", beam_width=1, max_tokens=4)
    ids = [
        [token.id for token in one.tokens]
        for one in (translation.results[1].hypotheses[0], best(raw))
    ]
    assert ids[0] == ids[1]
    assert client.translate("The cat.", prefix="Le chat", **options).text.startswith("Le chat")


def test_the_command_gives_a_file_a_line_for_each_prompt(address, client, tmp_path, capsys):
    (path := tmp_path / "prompts.md").write_text("One\n\n# Two\n")
    flags = ["generate", "--server", address, "--beam-width", "2"]
    assert main([*flags, "--prefix", SPACED, "One"]) == 0
    assert capsys.readouterr().out.startswith(SPACED)
    assert main([*flags, "--prefix", SPACED, "-i", str(path)]) == 0
    lines = capsys.readouterr().out.split("\n")
    assert [line.startswith(r"  a\n\n\tb \\ ") for line in lines] == [True, False, True, False]


def test_a_translation_prompt_serves_a_live_session(client):
    with client.live(target_languages=["fr"], max_tokens=4) as session:
        session.write("The cat. The hat.")
        session.finish()
        settled = "".join(update.settled for update in session)
    assert settled.strip() and settled == session.texts["fr"]


def test_a_seed_fixes_a_sample_whether_or_not_its_prompt_is_shared(client):
    options = {"system": "Sample.", "temperature": 1.0, "seed": 3, "n_best": 2}
    first, again = (client.generate("A hat", **options).results[0] for _ in range(2))
    assert first.hypotheses == again.hypotheses and len(first.hypotheses) == 2
