"""The entry point of the `otl-bench` command."""

from otl_bench.cli.main import main


def run_cli() -> None:
    main(prog_name="otl-bench")


if __name__ == "__main__":
    run_cli()
