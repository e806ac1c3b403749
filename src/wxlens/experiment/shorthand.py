"""The experiments that `score` and `forecast` stand for, from their arguments."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from wxlens.data.documents import validate
from wxlens.data.remote.addresses import is_url, public_url
from wxlens.data.source_spec import IN_MEMORY
from wxlens.experiment.schema import Experiment, ModelForecast, StoredForecast
from wxlens.plugin import Model
from wxlens.plugin.registry import installed


def forecast_experiment(model: Any, initial: Any, init: Any, lead: Any, origin: str, **options: Any) -> Experiment:
    shared = {key: options.pop(key, None) for key in ("variables", "grid", "catalogs")}
    leads = {"to": lead, "every": options.pop("every", None)}
    forecasts = {getattr(model, "name", model): {"model": model, "initial": initial} | options}
    return validate(Experiment, {"forecasts": forecasts, "inits": init, "leads": leads} | shared, origin)


def score_experiment(forecast: Any, truth: Any, origin: str, **options: Any) -> Experiment:
    several = isinstance(forecast, dict) and not _is_one_forecast(forecast)
    forecasts = dict(forecast) if several else {default_names([forecast])[0]: forecast}
    forecasts = {name: {"model": spec} if names_model(spec) else spec for name, spec in forecasts.items()}
    name = "-".join([*map(str, forecasts), *(["vs", *default_names([truth], "truth")] if truth is not None else [])])
    document = {"name": name, "forecasts": forecasts, "truth": truth}
    return validate(Experiment, document | options, origin)


def _is_one_forecast(spec: dict[str, Any]) -> bool:
    """`{"model": ..., "baseline": ...}` may well be two forecasts by name, so the values decide."""
    if names_model(spec.get("model")) or isinstance(spec.get("model"), Model):
        own = installed().all(Model).get(spec["model"]) if isinstance(spec["model"], str) else None
        others = set(spec) - set(ModelForecast.model_fields) - set(own.model_fields if own else ())
    elif "source" in spec:
        others = set(spec) - set(StoredForecast.model_fields)
    else:
        return False
    return not any(isinstance(spec[key], (*IN_MEMORY, dict, os.PathLike)) or names_model(spec[key]) for key in others)


def names_model(source: Any) -> bool:
    return isinstance(source, str) and source in installed().all(Model) and not Path(source).exists()


def default_names(sources: Sequence[Any], nameless: str = "forecast") -> list[str]:
    """The last part of each source's path that is no pattern, and more parts where those are alike."""

    def parts(source: Any) -> list[str]:
        source = source.get("source", source.get("model")) if isinstance(source, dict) else source
        if not isinstance(source, str | os.PathLike):
            return [source.name if isinstance(source, Model) else nameless]
        text = public_url(source) if isinstance(source, str) and is_url(source) else os.fspath(source)
        plain = [
            part for part in re.split(r"[/\\]|\.ya?ml:", text) if part.strip(".") and not re.search(r"[*?[]", part)
        ]
        return [re.sub(r"\.(nc4?|zarr|gri?b\d?|csv|parquet|zip)(\.gz)?$", "", part) for part in plain] or [nameless]

    paths = [parts(source) for source in sources]
    for depth in range(1, max(map(len, paths), default=0) + 1):
        if len(set(names := ["/".join(path[-depth:]) for path in paths])) == len(paths):
            return names
    return [f"{path[-1]}-{number}" for number, path in enumerate(paths, 1)]
