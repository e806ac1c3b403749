"""The commands under `wxlens plugins`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Argument

from wxlens.cli.common import reporting_errors

plugins_app = typer.Typer(help="Look at the installed plugins, or start a package of your own.", no_args_is_help=True)


@plugins_app.command("list")
@reporting_errors
def list_plugins() -> None:
    """List the models, metrics, reports, variables and catalogs, with their options, origin and missing extras."""
    from wxlens.cli.terminal import say, show_table
    from wxlens.modelling.extras import how_to_install, missing_extra
    from wxlens.plugin import Metric
    from wxlens.plugin.registry import KINDS, installed

    registry = installed()
    lacking = {plugin: extra for plugin in registry.origins if (extra := missing_extra(plugin))}
    for kind, noun in KINDS.items():
        plugins, shared = registry.all(kind), Metric.model_fields if kind is Metric else ()
        headers = [noun, "summary", "options", "from"]
        if lacking.keys() & plugins.values():
            headers.append("missing extra")
        rows = (
            (
                name,
                plugin.summary(),
                ", ".join(key for key in plugin.model_fields if key not in shared),
                registry.origins[plugin],
                lacking.get(plugin, ""),
            )[: len(headers)]
            for name, plugin in plugins.items()
        )
        show_table(headers, rows)
    for extra in sorted(set(lacking.values())):
        say(f"The extra '{extra}' is missing. {how_to_install(extra)}", "yellow")


@plugins_app.command()
@reporting_errors
def new(name: Annotated[str, Argument(metavar="NAME", help="In lower case, such as my-plugins.")]) -> None:
    """Write a package with a model, a metric, a report, a catalog and their tests into ./NAME."""
    from wxlens.cli.terminal import say
    from wxlens.scaffold import write_package

    write_package(name, Path(name))
    say(f"Wrote the package into {name}. To try it:\n")
    say(f"  cd {name}\n  pip install -e '.[test]'\n  pytest\n  wxlens run experiment.yaml")
