"""LibreTranslate's API. As there, a field that is unknown is ignored."""

import asyncio
import json
import re
from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

from starlette.requests import Request

from livebeam import AuthenticationError, InvalidRequestError, LivebeamError, TranslateOptions
from livebeam.gateway.adapters import forms
from livebeam.gateway.adapters.fields import (
    Fields,
    Warnings,
    in_the_callers_words,
    language_name,
    text_at_rank,
)
from livebeam.gateway.api import Api
from livebeam.gateway.body import Bodies, Body, joined, parse_object
from livebeam.gateway.relay import Answer
from livebeam.gateway.upstream import Metadata, Upstream
from livebeam.v1.decoding_pb2 import Result, Translation
from livebeam.v1.service_pb2 import DescribeResponse

_TEXTS = ("q", "source", "target", "format", "api_key", "model")
_THEIR_NAMES = {
    **{"text": "q", "texts": "q", "n_best": "alternatives"},
    **{"source_language": "source", "target_language": "target"},
}
_OUR_CODES = {"pb": "pt-BR", "zt": "zh-Hant"}  # for the codes of its own making
_CHINESE = {"zh", "zh-Hans"}  # its older releases have the first, and clients look for either
_ENGLISH, _ANY_LANGUAGE = "en", "mul"
_UNCHECKED_MB = 1
_MARKUP = re.compile("<[^<>]*>")


class _NoKeyError(AuthenticationError):
    pass


class LibreTranslate(Api):
    def __init__(self, upstream: Upstream, bodies: Bodies) -> None:
        super().__init__(upstream, bodies)
        # The token is in the body. So a stranger's is read, but it has little room, and its own.
        remedy = "give the key in the header Authorization, as a bearer token"
        self._unchecked = Bodies(_UNCHECKED_MB, "body", remedy)

    @asynccontextmanager
    async def receive(
        self, request: Request, request_id: str
    ) -> AsyncIterator[tuple[Body, Metadata]]:
        upstream, settings = self.upstream, self.upstream.settings
        if request.method != "POST":  # Mastodon and Weblate ask for the languages without a key
            yield {}, await upstream.admit(request, request_id, settings.own_token)
            return
        scheme = request.headers.get("authorization", "").partition(" ")[0]
        needs_key = settings.checks_tokens and scheme.lower() != "bearer"
        metadata = None if needs_key else await upstream.admit(request, request_id)
        async with self._read(request, self._unchecked if needs_key else self.bodies) as body:
            key = body.pop("api_key", None)
            if needs_key and not (key and isinstance(key, str)):
                raise _NoKeyError("api_key is required: ask the server's operator for one")
            yield body, metadata or await upstream.admit(request, request_id, key)

    @asynccontextmanager
    async def _read(self, request: Request, bodies: Bodies) -> AsyncIterator[Body]:
        query = await forms.urlencoded(request.scope["query_string"], _TEXTS)
        async with bodies.chunks(request) as chunks, AsyncExitStack() as held:
            if forms.is_multipart(request):
                most = self.upstream.settings.max_body_bytes
                body = await held.enter_async_context(
                    forms.multipart(request, chunks, _TEXTS, most)
                )
            elif (data := await joined(chunks))[:1] == b"{" or _says_json(request):
                body = parse_object(data, "body")
            else:
                body = await forms.urlencoded(data, _TEXTS)
            yield query | body

    def status_of(self, error: LivebeamError) -> int:
        if isinstance(error, InvalidRequestError | _NoKeyError):
            return 400
        status = super().status_of(error)
        return {401: 403, 422: 400}.get(status, status)

    def error_json(self, error: LivebeamError, status: int) -> str:
        is_wrong_key = status == 403 and isinstance(error, AuthenticationError)
        return json.dumps({"error": "Invalid API key" if is_wrong_key else error.message})


async def translate(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    fields, is_list = Fields(body), isinstance(body.get("q"), list)
    texts = _texts(fields)
    source, target = (_tag(fields.required(name, str)) for name in ("source", "target"))
    text_format = fields.one_of("format", ("text", "html"))
    alternatives = _alternatives(fields)
    options: Body = {"model": upstream.settings.model, "input_format": text_format}
    options |= fields.own_options(TranslateOptions.__optional_keys__)
    options |= {"source_language": source, "target_language": target}
    # A hypothesis has no markup, so it cannot stand in for a part of a document.
    ranks = range(1, 1 + alternatives * (options["input_format"] == "text"))
    if ranks:
        options["n_best"] = ranks.stop

    translations: Sequence[Translation]
    with in_the_callers_words(_THEIR_NAMES):
        if source == "auto" and len(texts) > 1:  # a poll's answers are too short to tell alone
            words = [_MARKUP.sub(" ", text) for text in texts] if text_format == "html" else texts
            main, *_ = await _languages_of(upstream, words, metadata)
            options.setdefault("likely_language", main["language"])
        if source.lower() == target.lower() != "auto":
            translations = [Translation(text=text) for text in texts]
        else:
            response = await upstream.client.translate_all(texts, metadata=metadata, **options)
            translations = response.translations

    warnings = Warnings(metadata)

    def written() -> str:
        columns: Body = {"translatedText": [one.text for one in translations]}
        if source == "auto":
            columns["detectedLanguage"] = [_main_language(one.results) for one in translations]
        if alternatives:
            columns["alternatives"] = [_others(one, ranks) for one in translations]
        for index, one in enumerate(translations):
            warnings.extend((warning for r in one.results for warning in r.warnings), index=index)
        answer = {name: column if is_list else column[0] for name, column in columns.items()}
        return json.dumps(answer | warnings.report())

    text = await asyncio.to_thread(written)
    yield warnings.headers()
    yield text


async def detect(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    """A list is taken as the parts of one text."""
    with in_the_callers_words(_THEIR_NAMES):
        found = await _languages_of(upstream, _texts(Fields(body)), metadata)
    yield json.dumps(found)


async def languages(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    server = await upstream.client.describe(metadata=metadata)

    def written() -> str:
        pairs = _targets_by_source(server, upstream.settings.model).items()
        return json.dumps([_language(tag) | {"targets": targets} for tag, targets in pairs])

    yield await asyncio.to_thread(written)


async def frontend_settings(upstream: Upstream, body: Body, metadata: Metadata) -> Answer:
    server = await upstream.client.describe(metadata=metadata)
    pairs = await asyncio.to_thread(_targets_by_source, server, upstream.settings.model)
    source = next((tag for tag in (_ENGLISH, *pairs) if pairs.get(tag)), _ENGLISH)
    target = next(iter(pairs.get(source, ())), _ENGLISH)
    settings = {
        "charLimit": server.limits.max_text_length,
        "frontendTimeout": 500,  # the milliseconds that a page waits after a key
        "apiKeys": upstream.settings.checks_tokens,
        "keyRequired": upstream.settings.checks_tokens,
        "suggestions": False,
        "filesTranslation": False,
        "supportedFilesFormat": [],
        "language": {"source": _language(source), "target": _language(target)},
    }
    yield json.dumps(settings)


def _says_json(request: Request) -> bool:
    return "json" in request.headers.get("content-type", "").lower()


def _texts(fields: Fields) -> list[str]:
    if fields.left.get("q", "") in ("", []):
        raise fields.invalid("q", "is required")
    return fields.strings("q")


def _tag(code: str) -> str:
    return "auto" if code.lower() == "auto" else _OUR_CODES.get(code.lower(), code)


def _alternatives(fields: Fields) -> int:
    given = fields.left.get("alternatives")
    if isinstance(given, str) and given.isdecimal() and len(given) < 10:
        return int(given)
    return max(fields.take("alternatives", int) or 0, 0)


def _others(translation: Translation, ranks: range) -> list[str]:
    texts = (text_at_rank(translation.text, translation.results, rank) for rank in ranks)
    return [text for text in dict.fromkeys(texts) if text != translation.text]


async def _languages_of(upstream: Upstream, texts: list[str], metadata: Metadata) -> list[Body]:
    detections = (await upstream.client.detect(texts, metadata=metadata)).detections
    pairs = zip(texts, detections, strict=True)
    return _ranked((one.language, one.probability, len(text)) for text, one in pairs)


def _main_language(results: Sequence[Result]) -> Body:
    return _ranked(
        (one.language, one.language_probability, one.segment.end - one.segment.start)
        for one in results
    )[0]


def _ranked(parts: Iterable[tuple[str, float, int]]) -> list[Body]:
    """Takes the language, its probability and the length of each part of a text.

    The API has no word for an unknown language. It says English, with no confidence.
    """
    evidence: defaultdict[str, float] = defaultdict(float)
    total = 0
    for language, probability, length in parts:
        if language and length:
            evidence[language] += probability * length
            total += length
    return [
        {"language": language, "confidence": round(100 * evidence[language] / total, 1)}
        for language in sorted(evidence, key=evidence.__getitem__, reverse=True)
    ] or [{"language": _ENGLISH, "confidence": 0.0}]


def _language(tag: str) -> Body:
    return {"code": tag, "name": language_name(tag)}


def _targets_by_source(server: DescribeResponse, model: str | None) -> dict[str, list[str]]:
    """With the pairs that go through English. A language that is only a target has none."""
    direct: defaultdict[str, set[str]] = defaultdict(set)
    models = [one for one in server.models if model in (None, one.name, one.catalog)]
    for pairs in (pairs for one in models for pairs in one.language_pairs):
        for source in _with_synonyms(pairs.source_languages):
            direct[source] |= _with_synonyms(pairs.target_languages)
    from_any = direct.pop(_ANY_LANGUAGE, set())
    from_english = direct.get(_ENGLISH, set()) | from_any
    listed = {}
    for source in sorted(from_any.union(direct, *direct.values())):
        targets = direct[source] | from_any
        if _ENGLISH in targets:
            targets |= from_english
        listed[source] = sorted(targets - _with_synonyms([source]))
    return listed


def _with_synonyms(tags: Sequence[str]) -> set[str]:
    return set(tags) if _CHINESE.isdisjoint(tags) else _CHINESE.union(tags)
