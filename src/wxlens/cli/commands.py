"""The commands and their options."""

from enum import StrEnum, auto
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from wxlens.cli.catalogs import catalog_app
from wxlens.cli.common import (
    Catalogs,
    DryRun,
    Output,
    Reports,
    Scheduler,
    Settings,
    demo_names,
    plugin_names,
    reporting_errors,
)
from wxlens.cli.plugins import plugins_app

app = typer.Typer(
    help="Evaluate AI weather and climate models.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.add_typer(catalog_app, name="catalog")
app.add_typer(plugins_app, name="plugins")


def _show_version(asked: bool) -> None:
    if asked:
        import wxlens

        print(f"wxlens {wxlens.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


@app.command()
@reporting_errors
def score(
    forecasts: Annotated[
        list[str],
        Argument(metavar="[NAME=]SOURCE...", help="Catalog entries, files, folders, quoted globs, URLs or models."),
    ],
    truth: Annotated[str | None, Option("--truth", "-t", metavar="SOURCE", help="What to score against.")] = None,
    metric: Annotated[
        list[str] | None,
        Option(
            "--metric",
            "-m",
            metavar="METRIC",
            help="A name, or 'NAME: {OPTION: VALUE}'.",
            autocompletion=plugin_names("metric"),
        ),
    ] = None,
    variable: Annotated[
        list[str] | None,
        Option("--variable", "-v", metavar="VARIABLE", help="Such as t2m or z500; by default all that are shared."),
    ] = None,
    region: Annotated[
        list[str] | None,
        Option(
            "--region",
            "-r",
            metavar="REGION",
            help="A name, a mask or GeoJSON file, or '{name: N, lat: [S, N], lon: [W, E]}'.",
        ),
    ] = None,
    inits: Annotated[
        str | None, Option(metavar="TIMES", help="Starts: a list with commas, FIRST/LAST, or FIRST/LAST/EVERY.")
    ] = None,
    leads: Annotated[
        str | None, Option(metavar="DURATIONS", help="Leads: a list with commas, FIRST/LAST, or FIRST/LAST/EVERY.")
    ] = None,
    baseline: Annotated[
        str | None, Option(metavar="NAME", help="The forecast that the others are compared with.")
    ] = None,
    climatology: Annotated[
        str | None, Option(metavar="SOURCE", help="For acc and the like; 'truth' builds one from its past.")
    ] = None,
    grid: Annotated[
        str | None, Option(metavar="DEGREES|NAME", help="The grid to score on; by default the coarsest.")
    ] = None,
    season: Annotated[str | None, Option(metavar="MONTHS", help="Score these valid times only, such as DJF.")] = None,
    group_by: Annotated[
        str | None, Option(metavar="start|hour|month|season", help="Score groups of starts apart.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option(
            "--set",
            metavar="[NAME.]KEY=VALUE",
            help="Describe a source, as in truth.units.rain=mm. Without NAME, every forecast.",
        ),
    ] = None,
    catalog: Catalogs = None,
    output: Output = None,
    report: Reports = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Score forecasts against a truth."""
    from wxlens.cli.arguments import experiment_from_options, with_hints
    from wxlens.cli.running import run_experiment

    experiment = experiment_from_options(
        forecasts, truth, settings or [], inits=inits, leads=leads, metrics=metric, variables=variable, regions=region,
        reports=report, baseline=baseline, climatology=climatology, grid=grid, season=season, group_by=group_by,
        catalogs=catalog,
    )  # fmt: skip
    with with_hints(forecasts):
        run_experiment(experiment, output, dry_run, scheduler)


@app.command()
@reporting_errors
def run(
    experiment: Annotated[Path, Argument(metavar="EXPERIMENT.yaml")],
    output: Output = None,
    scheduler: Scheduler = None,
    dry_run: DryRun = False,
) -> None:
    """Run an experiment file."""
    from wxlens.cli.running import run_experiment
    from wxlens.experiment import load_experiment

    run_experiment(load_experiment(experiment), output, dry_run, scheduler)


@app.command()
@reporting_errors
def forecast(
    model: Annotated[
        str, Argument(metavar="MODEL", help="One of `wxlens plugins list`.", autocompletion=plugin_names("model"))
    ],
    initial: Annotated[str, Option(metavar="SOURCE", help="The initial states.")],
    init: Annotated[str, Option(metavar="TIME", help="The start, a list with commas, or FIRST/LAST/EVERY.")],
    lead: Annotated[str, Option(metavar="DURATION", help="The last lead, such as 10d.")],
    output: Annotated[Path, Option("--output", "-o", metavar="FILE.nc|FILE.zarr")],
    checkpoint: Annotated[
        list[str] | None, Option(metavar="PATH", help="A file, a quoted glob or a published name.")
    ] = None,
    every: Annotated[
        str | None, Option(metavar="DURATION", help="The leads to write; by default each of the model's steps.")
    ] = None,
    variable: Annotated[
        list[str] | None, Option("--variable", "-v", metavar="VARIABLE", help="What to write; by default all.")
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="KEY=VALUE", help="Such as members=10, perturbation=noise or initial.units.tp=mm."),
    ] = None,
    catalog: Catalogs = None,
) -> None:
    """Run a model, and write its forecast."""
    from wxlens.cli.arguments import forecast_from_options
    from wxlens.cli.running import run_forecast

    experiment = forecast_from_options(
        model, initial, init, lead, settings or [], variable, checkpoint=checkpoint, every=every, catalogs=catalog
    )
    run_forecast(experiment, output)


@app.command()
@reporting_errors
def train(training: Annotated[Path, Argument(metavar="TRAINING.yaml")], output: Output = None) -> None:
    """Train or fine-tune a model. Run it again to resume."""
    from wxlens.cli.running import run_training
    from wxlens.experiment import load_training

    run_training(load_training(training), output)


@app.command()
@reporting_errors
def demo(
    name: Annotated[str, Argument(help="Which demo.", autocompletion=demo_names)] = "ensemble",
    output: Output = None,
    dry_run: DryRun = False,
) -> None:
    """Run an example on simulated weather, offline."""
    from wxlens.cli.running import run_experiment
    from wxlens.experiment import load_demo

    run_experiment(load_demo(name), output, dry_run)


@app.command()
@reporting_errors
def report(folder: Annotated[Path, Argument(metavar="DIR")], report: Reports = None) -> None:
    """Draw the reports of an output folder again, without recomputing."""
    from wxlens.api import redraw
    from wxlens.cli.arguments import structured
    from wxlens.cli.terminal import show_files

    show_files(redraw(folder, structured(report, "--report")))


@app.command()
@reporting_errors
def inspect(
    source: Annotated[str, Argument(metavar="SOURCE")], settings: Settings = None, catalog: Catalogs = None
) -> None:
    """Show what wxlens finds in a source."""
    from wxlens.api import open_source
    from wxlens.cli.arguments import described
    from wxlens.cli.listings import show_source

    show_source(open_source(described(source, settings or []), catalog or []))


class _Document(StrEnum):
    experiment = auto()
    training = auto()


@app.command()
@reporting_errors
def schema(of: Annotated[_Document, Argument(help="Which kind of file.")] = _Document.experiment) -> None:
    """Print the JSON schema of experiment or training files, for editors."""
    import json

    from wxlens.experiment import Experiment, Training
    from wxlens.experiment.editors import json_schema

    print(json.dumps(json_schema(Training if of == "training" else Experiment), indent=2))
