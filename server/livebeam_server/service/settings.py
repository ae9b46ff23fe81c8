"""The server's settings, from its command line and its environment."""

import argparse
import ipaddress
import json
import os
import re
import shlex
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from itertools import product
from pathlib import Path
from typing import Any, NoReturn

from configargparse import ArgumentParser

import livebeam
from livebeam.gateway.settings import Settings as GatewaySettings
from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import tell_owner
from livebeam_server.engine.messages import ChoiceFile, EngineSettings
from livebeam_server.models.card import Pair
from livebeam_server.models.chat.translation_prompt import TranslationPrompt
from livebeam_server.planning.limits import Limits
from livebeam_server.search.options import CHOICE_SEPARATOR
from livebeam_server.service.flags import DEFAULT_MODEL, add_flags

_EPILOG = """\
Each flag is also an environment variable: --max-rows is LIVEBEAM_MAX_ROWS. The flag wins.

examples:
  livebeam serve
  livebeam serve --listen 127.0.0.1:6000 --model small=google-t5/t5-small --model ./my-model
  livebeam serve --model firefox --model-memory-mb 1024
  livebeam serve --default beam_width=4 --default preset=live
  livebeam serve --listen 0.0.0.0:50051 --tls-cert cert.pem --tls-key key.pem --token-file tokens
  livebeam serve --http-listen 127.0.0.1:8050
"""
_TAGS = r"[A-Za-z][\w-]*(?:,[A-Za-z][\w-]*)*"
_LONGEST_LIST = 1_000_000
_REPEATED = (
    "model",
    "default",
    "http-allow-host",
    "http-allow-origin",
    "translation_languages",
    "choice-list",
)


@dataclass(frozen=True)
class Settings:
    models: dict[str, EngineSettings]  # by name
    defaults: dict[str, Any]
    limits: Limits
    tokens: list[str] = field(repr=False)
    translation_prompts: dict[str, TranslationPrompt]  # by the model's name
    tls: "livebeam.TLS | None"
    gateway: GatewaySettings | None
    # The rest are the flags of the same names.
    model_memory_mb: int | None
    listen: str
    token_file: Path | None
    share_prompt_cache: bool
    message_memory_mb: int
    stall_timeout: float
    idle_timeout: float
    engine_timeout: float
    keepalive: float
    max_connection_age: float
    drain_delay: float
    grace_period: float
    admin_listen: str | None
    log_format: str
    log_level: str
    log_text: bool
    private: bool


class _Parser(ArgumentParser):
    private = False
    reads_variables = False

    def error(self, message: str) -> NoReturn:
        if self.private:
            tell_owner(f"error: {message}")
        if self.reads_variables:  # the flags have passed already
            message = re.sub(r"^argument --([\w-]+)", lambda flag: _variable(flag[1]), message)
        self.exit(2, f"livebeam: error: {message} (see `livebeam serve --help`)\n")


def parse_settings(
    arguments: Sequence[str], environment: Mapping[str, str] = os.environ
) -> Settings:
    parser = _Parser(
        prog="livebeam serve",
        usage="%(prog)s [options]",
        description="Serve beam search and scoring over gRPC.",
        epilog=_EPILOG,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
        auto_env_var_prefix=_variable(""),
        add_env_var_help=False,
    )
    add_flags(parser)
    parser.private = "--private" in arguments
    if parser.private:
        environment = {}  # what is set there is meant for a shared server, or for its clients
    parser.parse_args(arguments, env_vars={})
    parser.reads_variables = True
    args = parser.parse_args(arguments, env_vars=_variables(parser, environment))

    tokens = _tokens(parser, args.token_file, environment)
    _check_access(parser, args, tokens)
    # A private server shares its owner's terminal.
    args.log_format = args.log_format or ("brief" if args.private else "text")
    args.log_level = args.log_level or ("warning" if args.private else "info")
    args.log_text |= args.log_format == "brief"
    limits = Limits(**{limit.name: getattr(args, limit.name) for limit in fields(Limits)})
    plain = {each.name: getattr(args, each.name) for each in fields(Settings) if each.name in args}
    models = _models(parser, args)
    prompts = _translation_prompts(parser, args, list(models))
    tls = args.tls_cert and livebeam.TLS(
        ca=args.tls_client_ca, cert=args.tls_cert, key=args.tls_key
    )
    shares = bool(tokens or args.tls_client_ca or args.share_prompt_cache)
    gateway = args.http_listen and GatewaySettings.from_flags(
        args, "--http-", shares_cache=shares, checks_tokens=bool(tokens), tls=tls
    )
    return Settings(models, dict(args.default), limits, tokens, prompts, tls, gateway, **plain)


def is_loopback(address: str) -> bool:
    host = address.rpartition(":")[0].strip("[]")
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return address.startswith("unix:") or host.lower() == "localhost"


def _variable(flag: str) -> str:
    return "LIVEBEAM_" + flag.upper().replace("-", "_")


def _variables(parser: _Parser, environment: Mapping[str, str]) -> dict[str, str]:
    """As the parser takes them: an empty one is unset, and a list is in JSON."""
    variables = {name: value for name, value in environment.items() if value}
    variables.pop(_variable("private"), None)
    for name in variables.keys() & map(_variable, ("translation_prompt", "raw_translation_prompt")):
        variables[name] = json.dumps([variables[name]])  # one text, whatever it holds
    for name in variables.keys() & set(map(_variable, _REPEATED)):
        try:
            variables[name] = json.dumps(shlex.split(variables[name]))
        except ValueError as error:
            parser.error(f"{name}: {str(error).lower()}")
    return variables


def _models(parser: _Parser, args: argparse.Namespace) -> dict[str, EngineSettings]:
    precision = args.precision or ("int8" if args.device == "cpu" else "")  # the card decides
    if precision == "int8" and args.device != "cpu":
        parser.error(f"--precision int8 runs only on the CPU, not on {args.device}")
    if args.kernels and precision != "int8":
        parser.error(f"--kernels is for int8, not {precision or args.device}")
    models, choice_lists = {}, _choice_lists(parser, args.choice_list)
    for given in [] if args.no_model else args.model or [DEFAULT_MODEL]:
        name, named, location = given.partition("=")
        if not named or Path(given).exists():
            name = location = given
        if not (name and location) or name in models:
            parser.error(f"--model {given}: each model needs a name of its own, and a location")
        models[name] = EngineSettings(
            location,
            precision,
            args.threads,
            args.cache_mb << 20,
            args.max_rows,
            args.device,
            args.kernels or "",
            not args.no_screen,
            choice_lists,
            catalog=args.firefox_catalog or "",
        )
    return models


def _choice_lists(parser: _Parser, given: Sequence[str]) -> tuple[ChoiceFile, ...]:
    """Each engine reads them again."""
    files: dict[str, ChoiceFile] = {}
    for one in given:
        name, _, path = one.partition("=")
        if not name or name in files or not Path(path).is_file():
            parser.error(f"--choice-list {one}: each list needs a name of its own, and a file")
        file = ChoiceFile(name, Path(path).absolute())
        try:
            files[name] = file._replace(size=file.read().count(CHOICE_SEPARATOR) + 1)
        except ValueError as error:
            parser.error(str(error))
        if (size := files[name].size) > _LONGEST_LIST:
            parser.error(
                f"--choice-list {one}: it has {size} choices, and may have {_LONGEST_LIST}"
            )
    return tuple(files.values())


def _translation_prompts(
    parser: _Parser, args: argparse.Namespace, models: Sequence[str]
) -> dict[str, TranslationPrompt]:
    """By the model's name."""
    pairs: dict[str, list[Pair]] = defaultdict(list)
    for given in args.translation_languages:
        name, value = _named(parser, "--translation-languages", given, models)
        if not (found := re.fullmatch(f"({_TAGS}):({_TAGS})", value, re.ASCII)):
            parser.error(f"--translation-languages: {value!r} is not FROM:TO, as en:de,fr is")
        every = product(found[1].split(","), found[2].split(","))
        pairs[name] += [(source, target) for source, target in every if source != target]
    prompts = {}
    for raw, texts in ((False, args.translation_prompt), (True, args.raw_translation_prompt)):
        flag = "--raw-translation-prompt" if raw else "--translation-prompt"
        for name, text in (_named(parser, flag, given, models) for given in texts):
            if text.count("{text}") != 1:
                parser.error(f"{flag} must have {{text}} once, where the source goes")
            if name in prompts:
                parser.error(f"{flag}: {name} has a translation prompt already")
            if not pairs[name]:
                parser.error(f"{flag} needs --translation-languages, such as en:de")
            if len({target for _, target in pairs[name]}) > 1 and not re.search(r"\{target", text):
                parser.error(f"{flag} must have {{target}} or {{target_code}}, to say which")
            prompts[name] = TranslationPrompt(text.replace("\\n", "\n"), tuple(pairs[name]), raw)
    if pairs.keys() - prompts.keys():
        parser.error("--translation-languages needs a --translation-prompt for its model")
    return prompts


def _named(parser: _Parser, flag: str, given: str, models: Sequence[str]) -> tuple[str, str]:
    for name in models:
        if given.startswith(f"{name}="):
            return name, given.removeprefix(f"{name}=")
    if len(models) != 1:
        parser.error(f"{flag} must start with a model's name and =, unless there is one model")
    return models[0], given


def read_tokens(path: Path) -> list[str]:
    try:
        text = path.read_text("utf-8-sig", errors="replace")
    except OSError as error:
        raise StartupError(f"--token-file {path}: {error.strerror}") from None
    return _split_tokens(text, f"--token-file {path}")


def _split_tokens(text: str, source: str) -> list[str]:
    tokens = [line.strip() for line in text.splitlines() if line.strip()]
    # An empty secret must not open the server.
    if not tokens or not all(re.fullmatch(r"[!-~]+", token) for token in tokens):
        raise StartupError(
            f"{source} must hold a token on each line, of printable ASCII without spaces"
        )
    return tokens


def _tokens(parser: _Parser, path: Path | None, environment: Mapping[str, str]) -> list[str]:
    text = environment.get("LIVEBEAM_TOKEN")
    try:
        if path:
            return read_tokens(path)
        return [] if text is None else _split_tokens(text, "LIVEBEAM_TOKEN")
    except StartupError as error:
        parser.error(str(error))


def _check_access(parser: _Parser, args: argparse.Namespace, tokens: list[str]) -> None:
    if bool(args.tls_cert) != bool(args.tls_key) or (args.tls_client_ca and not args.tls_cert):
        parser.error("TLS needs both --tls-cert and --tls-key")
    for address in filter(None, (args.listen, args.http_listen)):
        if not (tokens or args.tls_client_ca or args.allow_unauthenticated or is_loopback(address)):
            parser.error(
                f"anybody who can reach {address} could use the server: give --token-file or"
                " --tls-client-ca, or else --allow-unauthenticated"
            )
