"""`livebeam serve`."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import configure_logging, tell_owner
from livebeam_server.engine.processes import EngineProcesses, Started
from livebeam_server.models.checkpoint.catalog import CATALOG, names_a_pair
from livebeam_server.service.settings import Settings, parse_settings


def _start_engines(settings: Settings, processes: EngineProcesses) -> dict[str, Started]:
    """Of the models that always stay, by name."""
    started = {}
    for name, engine in settings.models.items():
        if engine.location != CATALOG and not settings.model_memory_mb:
            is_shared = len(settings.models) > 1 and names_a_pair(engine.location)
            started[name] = processes.start(engine, shared=is_shared)
        elif not (started and settings.private):  # a command may well need no pair
            processes.shared_process(engine)
    return started


def main() -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something for it to reload
    settings = parse_settings(sys.argv[1:])
    configure_logging(settings.log_level, settings.log_format, text=settings.log_text)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we say ourselves what went wrong
    processes = EngineProcesses()
    try:
        started = _start_engines(settings, processes)
        # Imported only now, so that the models load meanwhile.
        from livebeam_server.service.server import serve

        return serve(settings, processes, started)
    except StartupError as error:
        logging.getLogger("livebeam_server").error("%s", error)
        if settings.private:
            tell_owner(f"error: {error}")
        return 1
    except KeyboardInterrupt:
        return 130
    finally:
        processes.stop_all()
        if settings.private and settings.listen.startswith("unix:"):
            path = Path(settings.listen.removeprefix("unix:"))
            with suppress(OSError):
                path.unlink(missing_ok=True)
                path.parent.rmdir()


if __name__ == "__main__":
    sys.exit(main())
