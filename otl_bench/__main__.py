"""The entry point of the `otl-bench` command."""

import gc
import sys

from otl_bench._utils.startup import configure_process
from otl_bench.cli.main import main


def run_cli() -> None:
    configure_process()
    try:
        main(prog_name="otl-bench")
    finally:
        # Freezing skips the collection at exit, which PyTorch's extension modules would report as leaks.
        if "torch" not in sys.modules:
            gc.freeze()


if __name__ == "__main__":
    run_cli()
