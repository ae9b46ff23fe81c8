"""Starts an engine's process. Imports little, so that models load while the server still does."""

from livebeam_server.common.channel import Child
from livebeam_server.engine.messages import EngineSettings


def launch(settings: EngineSettings) -> Child:
    # Only the float32 back end uses BLAS, whose idle threads would spin against the kernels'.
    blas_threads = settings.threads if settings.precision == "float32" else 1
    environment = {"OPENBLAS_NUM_THREADS": str(blas_threads), "TOKENIZERS_PARALLELISM": "false"}
    child = Child("livebeam_server.engine.worker", environment)
    child.channel.send(settings)
    return child
