"""The command line. It parses, calls and prints; numerical libraries are imported only after the input is checked."""

import sys
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import click

from otl_bench import __version__
from otl_bench.cli.deployment import fit_deployment, learn_labels, predict_rows, serve_deployment, trust_option
from otl_bench.cli.errors import ErrorCollector, report_errors, show_log_messages
from otl_bench.cli.examples import format_examples
from otl_bench.config.bundled import list_bundled_configs
from otl_bench.datasets.names import DATASETS, DOWNLOADS
from otl_bench.errors import DroppedColumnWarning, format_unknown_name_error
from otl_bench.limits import MAX_RUNS
from otl_bench.registry import ComponentSpec, find_plugins, get_components

if TYPE_CHECKING:
    from otl_bench.config.load import Config
    from otl_bench.config.selection import Selection


@click.group(
    commands=[fit_deployment, predict_rows, learn_labels, serve_deployment],
    epilog=format_examples("run digits", "init", "run --help"),
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__)
def main() -> None:
    """Online transfer learning: reproduce Wu et al. (TKDE 2017), or run the same study on your own data."""
    if hasattr(sys.stdout, "reconfigure"):
        sys.stdout.reconfigure(errors="replace")


@main.command("run", epilog=format_examples("run digits", "run my-study.yaml --task north --replicates 3"))
@click.argument("names", metavar="CONFIG...", nargs=-1, required=True)
@click.option(
    "--out",
    "output_directory",
    type=Path,
    default="results",
    metavar="DIR",
    help="Write to DIR/<name>/.  [default: results]",
)
@click.option("--task", "tasks", multiple=True, metavar="NAME", help="Only this task; may be repeated.")
@click.option("--algorithm", "algorithms", multiple=True, metavar="NAME", help="Only this algorithm; may be repeated.")
@click.option("--replicates", type=click.IntRange(1, MAX_RUNS), metavar="N", help="Permutations of each target.")
@click.option("--seed", type=int, metavar="N", help="The seed from which all others derive.")
@click.option("--jobs", "n_jobs", type=click.IntRange(1), metavar="N", help="Concurrent runs.  [default: all cores]")
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask scheduler.")
def run_configs(
    names: tuple[str, ...],
    output_directory: Path,
    tasks: tuple[str, ...],
    algorithms: tuple[str, ...],
    replicates: int | None,
    seed: int | None,
    n_jobs: int | None,
    scheduler: str | None,
) -> None:
    """Run experiments and write their reports. CONFIG is a YAML file or a bundled config's name.

    Stored runs are reused, so the same command continues an interrupted one.
    """
    from otl_bench.config.selection import Selection

    selection = Selection(tasks, algorithms, replicates, seed)
    configs = _load_configs(names, selection)
    from otl_bench.experiment.api import check_failures, execute_experiment, open_drawing_pool, plan_experiment
    from otl_bench.report.data_tables import list_data_notices

    show_log_messages()
    warnings.simplefilter("ignore", DroppedColumnWarning)  # the summary of the data lists them
    errors = ErrorCollector()
    with open_drawing_pool(configs, output_directory, n_jobs) as map_charts:
        for config in configs:
            with errors.capture_errors():
                plan = plan_experiment(config, selection)
                for notice in list_data_notices(plan.manifest):
                    click.echo(notice)
                _print_report(*execute_experiment(config, plan, output_directory, n_jobs, scheduler, map_charts))
                check_failures(config, plan.manifest)
    errors.raise_errors()


@main.command("fetch", epilog=format_examples("fetch newsgroups sentiment"))
@click.argument("names", metavar="[DATASET]...", nargs=-1)
def fetch_datasets(names: tuple[str, ...]) -> None:
    """Download and parse data sets (all by default), and nothing else."""
    for name in names:
        if name not in DOWNLOADS:
            raise click.ClickException(format_unknown_name_error("data set to download", name, DOWNLOADS))
    from otl_bench.datasets import fetch_dataset

    show_log_messages()
    errors = ErrorCollector()
    for name in names or DOWNLOADS:
        with errors.capture_errors():
            click.echo(f"{name} is ready in {fetch_dataset(name)}")
    errors.raise_errors()


@main.command("report", epilog=format_examples("report results --metric balanced_accuracy", "report churn-model"))
@click.argument("directory", metavar="DIR", type=Path)
@click.option("--metric", "metrics", multiple=True, metavar="NAME", help="Replace the config's; may be repeated.")
@trust_option
def write_reports(directory: Path, metrics: tuple[str, ...], trust_code: bool) -> None:
    """Write the tables, figures and pages again from the runs stored in DIR, or those of the deployment in DIR."""
    from otl_bench.deployment.journal import JOURNAL
    from otl_bench.report.write import rewrite_reports

    show_log_messages()
    with report_errors():
        if (directory / JOURNAL).exists():
            from otl_bench.report.deployment import write_deployment_report

            text, report_directory = write_deployment_report(directory, metrics, trust_code)
            click.echo(f"{text}\nTables and figures: {report_directory / 'index.html'}")
            return
        for text, report_directory in rewrite_reports(directory, metrics):
            _print_report(text, report_directory)


@main.command(
    "compare", epilog=format_examples("compare results/heart results/wine --out comparison --control StackOTL")
)
@click.argument("directories", metavar="DIR...", type=Path, nargs=-1, required=True)
@click.option("--out", "output_directory", type=Path, required=True, metavar="DIR", help="Write the comparison here.")
@click.option("--metric", metavar="NAME", help="The metric by which to rank.  [default: the first config's]")
@click.option("--control", metavar="NAME", help="Test only this algorithm against each other one.")
def compare_experiments(
    directories: tuple[Path, ...], output_directory: Path, metric: str | None, control: str | None
) -> None:
    """Rank the algorithms across experiments, with significance tests and a critical-difference diagram.

    Each DIR is the directory of one experiment, or holds several.
    """
    from otl_bench.report.compare import write_comparison

    show_log_messages()
    with report_errors():
        click.echo(write_comparison(directories, output_directory, metric, control))
        click.echo(f"Tables and figures: {output_directory / 'index.html'}")


@main.command("list", epilog=format_examples("list"))
def list_names() -> None:
    """List the data sets, algorithms, steps, bundled configs and metrics."""
    from otl_bench.evaluation.metrics import METRICS

    first_lines = {name: path.read_text("utf-8").partition("\n")[0] for name, path in list_bundled_configs().items()}
    sections = {
        "Data sets": DATASETS,
        "Algorithms": _describe_components(get_components("algorithm")) | find_plugins(),
        "Algorithms for numeric labels": _describe_components(get_components("regressor")),
        "Feature steps": _describe_components(get_components("step")),
        "Adaptation methods": _describe_components(get_components("method")),
        "Rating predictors": _describe_components(get_components("predictor")),
        "Bundled configs": {name: line.lstrip("# ") for name, line in first_lines.items()},
    }
    for title, descriptions in sections.items():
        name_width = max(map(len, descriptions), default=0)
        lines = [f"  {name:{name_width}}  {description}" for name, description in descriptions.items()]
        click.echo("\n".join([f"{title}:", *lines, ""]))
    click.echo(f"Metrics: {', '.join(METRICS)}")


@main.command("init", epilog=format_examples("init my-project"))
@click.argument("directory", metavar="[DIR]", type=Path, default=".")
def initialize_project(directory: Path) -> None:
    """Write a config template for your own files, with example data on which it runs."""
    from otl_bench.cli.template import write_project_template

    with report_errors():
        click.echo(f"Now try: otl-bench run {write_project_template(directory)}")


def _load_configs(names: tuple[str, ...], selection: Selection) -> list[Config]:
    """Check every config before any work starts."""
    from otl_bench.config.load import load_config

    configs: dict[str, Config] = {}
    errors = ErrorCollector()
    for name in dict.fromkeys(names):
        with errors.capture_errors():
            config = load_config(name)
            selection.check_config(config)
            first_config = configs.setdefault(config.experiment.output_name.casefold(), config)
            if first_config is not config:
                message = f"{first_config.document.display_name} writes to the same directory"
                raise config.document.create_error(("name",), message)
    errors.raise_errors()
    return list(configs.values())


def _describe_components(components: dict[str, ComponentSpec]) -> dict[str, str]:
    return {
        name: f"{spec.summary} [{', '.join(spec.constraints)}]" if spec.constraints else spec.summary
        for name, spec in components.items()
    }


def _print_report(terminal_text: str, directory: Path) -> None:
    click.echo(terminal_text)
    click.echo(f"All tables and figures: {directory / 'index.html'}\n")
