"""`livebeam serve`."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from livebeam_server.common.channel import Child
from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import configure_logging, tell_owner
from livebeam_server.engine.messages import EngineSettings
from livebeam_server.service.settings import parse_settings


def _launch_engine(settings: EngineSettings) -> Child:
    # Only the float32 back end uses BLAS, whose idle threads would spin against the kernels'.
    blas_threads = settings.threads if settings.precision == "float32" else 1
    environment = {"OPENBLAS_NUM_THREADS": str(blas_threads), "TOKENIZERS_PARALLELISM": "false"}
    child = Child("livebeam_server.engine.worker", environment)
    child.channel.send(settings)
    return child


def main() -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something for it to reload
    settings = parse_settings(sys.argv[1:])
    configure_logging(settings.log_level, settings.log_format, text=settings.log_text)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we say ourselves what went wrong
    processes = [_launch_engine(engine) for engine in settings.models.values()]
    try:
        # Imported only now, so that the models load meanwhile.
        from livebeam_server.service.server import serve

        return serve(settings, processes)
    except StartupError as error:
        logging.getLogger("livebeam_server").error("%s", error)
        if settings.private:
            tell_owner(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        for process in processes:
            process.stop()
        if settings.private and settings.listen.startswith("unix:"):
            path = Path(settings.listen.removeprefix("unix:"))
            with suppress(OSError):
                path.unlink(missing_ok=True)
                path.parent.rmdir()


if __name__ == "__main__":
    sys.exit(main())
