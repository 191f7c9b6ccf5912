"""The commands that put a model to work."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from otl_bench.cli.errors import report_errors, show_log_messages
from otl_bench.cli.examples import format_examples
from otl_bench.errors import DroppedColumnWarning, InputError

if TYPE_CHECKING:
    from otl_bench.deployment.api import Deployment

trust_option = click.option("--trust-code", is_flag=True, help="Import the code that a deployment names.")
_directory_argument = click.argument("directory", metavar="DIR", type=Path)


def _add_file_parameters(command: Callable[..., None]) -> Callable[..., None]:
    decorators = [
        _directory_argument,
        click.argument("path", metavar="FILE", type=Path),
        click.option("--id", "id_name", metavar="COLUMN", help="The column that identifies a row.  [default: id]"),
        click.option("--encoding", metavar="NAME", help="Of a text file, if it is not the study's."),
        click.option("--sheet", metavar="NAME", help="Of an Excel file, if it is not the study's."),
        trust_option,
    ]
    for decorator in reversed(decorators):
        command = decorator(command)
    return command


@click.command("fit", epilog=format_examples("fit my-study.yaml --algorithm StackOTL --out churn-model"))
@click.argument("name", metavar="CONFIG")
@click.option("--algorithm", metavar="NAME", help="One of the config's; needed if it has several.")
@click.option("--task", metavar="NAME", help="Fit as this task's backtest does.  [default: every domain is a source]")
@click.option("--out", "directory", type=Path, required=True, metavar="DIR", help="A new or empty directory.")
def fit_deployment(name: str, algorithm: str | None, task: str | None, directory: Path) -> None:
    """Fit one algorithm of a study, and store it as a deployment."""
    from otl_bench.config.load import load_config

    with _report_problems():
        config = load_config(name)
        from otl_bench.deployment.study import create_from_config

        with create_from_config(directory, config, algorithm, task) as deployment:
            definition = deployment.definition
        sources = ", ".join(map(str, definition.source_names)) or "none"
        click.echo(f"{definition.algorithm} is ready in {directory}. Its sources: {sources}.")


@click.command("predict", epilog=format_examples("predict churn-model rows.csv --id customer_id --out predictions.csv"))
@_add_file_parameters
@click.option("--out", type=Path, metavar="FILE", help="A .csv, .jsonl or .parquet file.  [default: CSV on stdout]")
def predict_rows(
    directory: Path, path: Path, id_name: str | None, trust_code: bool, out: Path | None, **options: Any
) -> None:
    """Predict the rows of FILE, and record them. Rows that were predicted before get the same predictions."""
    from otl_bench.deployment import files

    with _report_problems():
        if out:
            files.check_output_path(out, path)
        with _open_deployment(directory, trust_code) as deployment:
            frame, new_count = files.predict_file(deployment, path, id_name, options)
        if out:
            files.write_predictions(frame, out)
        else:
            click.echo(files.format_predictions(frame), nl=False)
        click.echo(f"Rows: {new_count:,} predicted, {len(frame) - new_count:,} repeated.", err=not out)


@click.command("update", epilog=format_examples("update churn-model labels.csv --id customer_id"))
@_add_file_parameters
@click.option("--label", metavar="COLUMN", help="The labels' column, if it is not the study's.")
def learn_labels(directory: Path, path: Path, id_name: str | None, trust_code: bool, **options: Any) -> None:
    """Learn the labels in FILE by id. A row that was never predicted needs its features too."""
    from otl_bench.deployment.files import update_from_file

    with _report_problems(), _open_deployment(directory, trust_code) as deployment:
        counts = update_from_file(deployment, path, id_name, options)
    click.echo(f"Labels: {counts.learned:,} learned, {counts.repeated:,} repeated, {counts.blank:,} blank.")


@click.command("serve", epilog=format_examples("serve churn-model --port 8080"))
@_directory_argument
@click.option("--host", default="127.0.0.1", show_default=True, metavar="ADDRESS", help="Any other needs a token.")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, metavar="N", help="0 is any.  [default: 8000]")
@click.option("--token", envvar="OTL_BENCH_TOKEN", show_envvar=True, help="Require this bearer token.")
@click.option(
    "--max-request-bytes", type=click.IntRange(1), default=2**22, metavar="N", help="Of a body.  [default: 4 MiB]"
)
@trust_option
def serve_deployment(
    directory: Path, host: str, port: int, token: str | None, max_request_bytes: int, trust_code: bool
) -> None:
    """Serve a deployment over HTTP: POST /predict, POST /labels, GET /metrics and GET /health."""
    with _report_problems():
        try:
            from otl_bench.deployment import service
        except ModuleNotFoundError as error:
            raise InputError(f"serve needs the package {error.name}: run pip install '.[serve]' in the clone") from None
        with service.bind_socket(host, port, token) as listener, _open_deployment(directory, trust_code) as deployment:
            app = service.create_app(deployment, token, max_request_bytes)
            address = f"http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}"
            click.echo(f"Serving {directory} at {address}; {address}/docs describes the API. Ctrl-C stops it.")
            service.run_server(app, listener)


def _open_deployment(directory: Path, trust_code: bool) -> Deployment:
    from otl_bench.deployment.api import Deployment

    return Deployment.open(directory, trust_code=trust_code)


@contextmanager
def _report_problems() -> Iterator[None]:
    """Print progress, warnings and errors as single lines."""
    show_log_messages()
    with report_errors(), warnings.catch_warnings():
        warnings.simplefilter("always", DroppedColumnWarning)
        warnings.showwarning = lambda message, *_, **__: click.echo(f"Warning: {message}", err=True)
        yield
