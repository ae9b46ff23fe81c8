"""Steering with characters that SentencePiece folds, and in a script without spaces."""

import pytest

from livebeam_server.pipelines.engines.lane import Lane
from livebeam_server.text.protection.glossary import Glossary
from tests.engines import engine_of, text_with
from tests.models import tiny

CHINESE = ["你好,世界!房子很小(但是花园很大)...", "我们走到车站:火车还没有开?ガラス X1 m2 fi"]
SOURCE = "The house is small, and the garden is quiet."


@pytest.fixture(scope="module")
def loaded(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiny, "OTHERS", CHINESE)
        return tiny.loaded_from(tiny.save_marian(tmp_path_factory.mktemp("zh"), "en", "zh"))


@pytest.fixture(params=[True, False], ids=["protected", "unprotected"])
def translate(request, loaded):
    async def translate(language="zh", **settings):
        settings = {"max_tokens": 16, "protect": request.param, "watched": True} | settings
        text = text_with(SOURCE, ("en", language), **settings)
        async with engine_of(loaded) as engine:
            with Lane(engine, 5) as lane:
                async with text.updates(lane) as stream:
                    updates = [update async for update in stream]
        best = updates[-1].result.hypotheses[0]
        assert "".join(update.settled for update in updates) == best.text
        assert "".join(best.token_texts) == best.text
        return best

    return translate


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("你好，世界！", "你好,世界!"),
        ("房子（很小）…我", "房子(很小)...我"),
        ("ｶﾞラス，m²", "ガラス,m2"),
        ("你好\u3000世界\xa0？", "你好 世界 ?"),
        ("你\u200b好，", "你 好,"),
    ],
)
async def test_a_prefix_is_forced_as_it_is_folded_and_comes_back_as_given(
    translate, given, written
):
    ours, plain = await translate(prefix=given), await translate(prefix=written)
    assert ours.tokens == plain.tokens
    assert ours.text == given + plain.text.removeprefix(written)


@pytest.mark.parametrize("phrase", ["你好，世界", "（花园）", "车站：火车？", "很大…"])
async def test_a_required_phrase_comes_back_as_given(translate, phrase):
    assert phrase in (await translate(required_phrases=(phrase,))).text


async def test_so_does_a_glossarys_term(translate):
    assert "房子（很小）" in (await translate(glossary=Glossary([("house", "房子（很小）")]))).text


async def test_a_ban_holds_for_the_folded_form(translate):
    with pytest.raises(Exception, match="is banned, but the prefix"):
        await translate(prefix="你好,世界", banned_phrases=("好，世",))


@pytest.mark.parametrize("phrase", ["世界", "你好", "火车"])
async def test_a_forced_phrase_has_no_space_before_it(translate, loaded, phrase):
    size = len(loaded.tokenizer.encode_target(phrase))
    best = await translate(prefix="房子", required_phrases=(phrase,), max_tokens=size, beam_width=1)
    assert phrase in best.text and f" {phrase}" not in best.text
