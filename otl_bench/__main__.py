"""`python -m otl_bench`."""

from otl_bench.cli.main import main

if __name__ == "__main__":
    main(prog_name="otl-bench")
