"""Other projects' APIs, so that programs which were written for those can use livebeam."""

from functools import partial

from starlette.routing import Route

from livebeam.gateway.adapters import audio, completions, libretranslate, openai
from livebeam.gateway.adapters.recordings import Recordings
from livebeam.gateway.body import Bodies
from livebeam.gateway.relay import Relay
from livebeam.gateway.upstream import Upstream


def routes(upstream: Upstream, bodies: Bodies) -> list[Route]:
    settings = upstream.settings
    uploads = Bodies(settings.max_upload_mb, "upload", settings.raising("max-upload-mb"))
    recordings = Recordings(settings)
    text, sound = openai.OpenAi(upstream, bodies), audio.OpenAiAudio(upstream, uploads)
    libre = libretranslate.LibreTranslate(upstream, bodies)
    table = (
        ("GET", "/v1/models", text, openai.models),
        ("GET", "/v1/models/{model:path}", text, openai.models),
        ("POST", "/v1/chat/completions", text, completions.chat),
        ("POST", "/v1/completions", text, completions.complete),
        ("POST", "/v1/audio/transcriptions", sound, partial(audio.transcribe, recordings)),
        ("POST", "/v1/audio/translations", sound, partial(audio.translate, recordings)),
        ("POST", "/translate", libre, libretranslate.translate),
        ("POST", "/detect", libre, libretranslate.detect),
        ("GET", "/languages", libre, libretranslate.languages),
        ("GET", "/frontend/settings", libre, libretranslate.frontend_settings),
    )
    return [Route(path, Relay(api, call), methods=[method]) for method, path, api, call in table]
