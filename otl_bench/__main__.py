"""The entry point of the `otl-bench` command."""

import gc
import sys
import threading
import warnings

from otl_bench.cli.main import main


def run_cli() -> None:
    # Scanning the libraries' objects for cycles, during their import and at exit, takes a fifth of a small study.
    gc.set_threshold(50_000)
    warnings.filterwarnings("ignore", "Image size .* exceeds limit")  # Pillow's; `read_image` refuses such an image
    try:
        main(prog_name="otl-bench")
    finally:
        _join_queue_threads()
        if "torch" not in sys.modules:  # its extension modules would report leaks
            gc.freeze()


def _join_queue_threads() -> None:
    """A stopped process pool's thread releases its semaphores. If the program exits first, loky warns of a leak."""
    for thread in threading.enumerate():
        if thread.name == "QueueFeederThread":
            thread.join(timeout=1)


if __name__ == "__main__":
    run_cli()
