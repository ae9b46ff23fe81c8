"""`livebeam export`: saves a model as a folder that can be served without PyTorch or a network."""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

from livebeam_server.common.errors import StartupError
from livebeam_server.models.checkpoint.firefox import FirefoxFolder
from livebeam_server.models.checkpoint.folder import SMALL_FILES, ModelFolder
from livebeam_server.models.checkpoint.hub import find_checkpoint
from livebeam_server.models.checkpoint.weights import (
    SAFETENSORS,
    index_of,
    open_weights,
    unpickle,
    weight_files,
)
from livebeam_server.models.families import check_runnable

_EXAMPLES = """examples:
  livebeam export Helsinki-NLP/opus-mt-ko-en ./opus-mt-ko-en
  livebeam serve --model ./opus-mt-ko-en
"""


def export(location: str, destination: Path) -> None:
    if destination.exists() and not (destination.is_dir() and not any(destination.iterdir())):
        raise StartupError(f"{destination} already exists: name a new or empty folder")
    checkpoint = find_checkpoint(location)
    check_runnable(checkpoint)
    destination.mkdir(parents=True, exist_ok=True)
    # Written aside, so that a failure leaves nothing that looks like a model.
    with tempfile.TemporaryDirectory(prefix=".export-", dir=destination) as aside:
        _write(checkpoint, Path(aside))
        for path in list(Path(aside).iterdir()):
            path.rename(destination / path.name)


def _write(checkpoint: ModelFolder, folder: Path) -> None:
    if isinstance(checkpoint, FirefoxFolder):  # which needs no PyTorch as it is
        for path in checkpoint.paths():
            shutil.copyfile(path, folder / path.name)
        return
    paths = [checkpoint.folder / name for name in SMALL_FILES]
    if weights := weight_files(checkpoint.folder, SAFETENSORS):
        open_weights(checkpoint.folder)  # refuses damaged files
        paths += [*weights, checkpoint.folder / index_of(SAFETENSORS)]
    for path in filter(Path.exists, paths):
        shutil.copyfile(path, folder / path.name)
    if not weights:
        tensors = {name: one.contiguous() for name, one in unpickle(checkpoint.folder).items()}
        from safetensors import SafetensorError
        from safetensors.torch import save_file

        try:
            save_file(tensors, folder / SAFETENSORS, {"format": "pt"})
        except SafetensorError as error:  # such as a full disk
            raise OSError(str(error)) from error
        # The library may leave it readable by its owner alone.
        shutil.copymode(folder / "config.json", folder / SAFETENSORS)


def new_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="livebeam export",
        description="Save a model as a safetensors folder, to be served without PyTorch.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("model", metavar="ID|FOLDER", help="a hub id, ID@REVISION, or a folder")
    parser.add_argument("destination", type=Path, help="a new or empty folder")
    return parser


def main() -> int:
    args = new_parser().parse_args()
    try:
        export(args.model, args.destination)
    except (StartupError, OSError) as error:
        print(f"livebeam: error: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main())
