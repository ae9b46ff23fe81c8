"""`livebeam serve`."""

import logging
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

from livebeam_server.common.errors import StartupError
from livebeam_server.common.logs import configure_logging, tell_owner
from livebeam_server.pipelines.engines.launch import launch
from livebeam_server.service.settings import parse_settings


def main() -> int:
    signal.signal(signal.SIGHUP, signal.SIG_IGN)  # until there is something for it to reload
    settings = parse_settings(sys.argv[1:])
    configure_logging(settings.log_level, settings.log_format, text=settings.log_text)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")  # we say ourselves what went wrong
    processes = [launch(engine) for engine in settings.models.values()]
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
