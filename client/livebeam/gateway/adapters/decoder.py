"""The program that decodes one upload. It is run by its path, to import nothing of the gateway.

It reads the upload on standard input, writes the samples to standard output, and ends with a
report in JSON on standard error.
"""

import io
import json
import os
import sys

from livebeam import LivebeamError, MissingExtraError, Sound

_MOST_MEMORY_BYTES = 1 << 30
_PADDING_SECONDS = 0.5  # which an encoder may have added


def _limit_this_process(seconds: int) -> None:
    """The limit on time holds even if the gateway has died."""
    if sys.platform == "linux":
        import resource

        # On one core, FFmpeg starts no threads. Their stacks would count as memory.
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[os.getpid() % len(cores)]])
        for kind, most in (
            (resource.RLIMIT_DATA, _MOST_MEMORY_BYTES),
            (resource.RLIMIT_CPU, seconds),
            (resource.RLIMIT_CORE, 0),
        ):
            if not 0 <= resource.getrlimit(kind)[1] < most:  # the operator's may be lower
                resource.setrlimit(kind, (most, most))


def _decode(extension: str, language: str, most_seconds: int) -> dict[str, object]:
    upload = io.FileIO(sys.stdin.fileno())
    upload.name = f"upload{extension}"
    upload.seek(0)
    try:
        with Sound(upload, language=language or None) as sound:
            for samples in sound:
                if sound.position > most_seconds + _PADDING_SECONDS:
                    return {"is_too_long": True}
                sys.stdout.buffer.write(samples)
    except MissingExtraError as error:
        return {"missing": error.message}
    except LivebeamError as error:
        return {"unusable": error.message}
    return {"damage": sound.damage}


if __name__ == "__main__":
    *job, patience = json.loads(sys.argv[1])
    _limit_this_process(patience)
    print("\n" + json.dumps(_decode(*job)), file=sys.stderr)
