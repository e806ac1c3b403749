"""From command-line words to the keys of an experiment."""

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from wxlens.data import InputError, SourceSpec
from wxlens.data.yaml_files import parse_yaml
from wxlens.experiment import Experiment, ModelForecast, StoredForecast
from wxlens.experiment.shorthand import default_names, forecast_experiment, names_model, score_experiment
from wxlens.plugin import Model
from wxlens.plugin.registry import installed

_ONLY_OF_MODELS = ModelForecast.model_fields.keys() - StoredForecast.model_fields.keys()


def structured(words: Sequence[str] | None, option: str) -> list[Any] | None:
    """Each word is names with commas between them, or one item in YAML."""
    items: list[Any] = []
    for word in words or ():
        items += [parse_yaml(word, option)] if "{" in word else [name.strip() for name in word.split(",")]
    return items or None


def _selection(text: str | None, option: str, keys: tuple[str, str, str]) -> Any:
    if text is None:
        return None
    if "{" in text:
        return parse_yaml(text, option)
    if text.count("/") in (1, 2) and not re.fullmatch(r"\d{4}/\d\d?/\d\d?", text):
        return {key: word for key, word in zip(keys, text.split("/"), strict=False) if word}
    return text.split(",")


def described(source: str, settings: Sequence[str]) -> dict[str, Any]:
    """A source with settings such as `units.tp=mm`."""
    return _with_settings({"model" if _is_model(source, settings) else "source": source}, settings)


def _is_model(source: str, settings: Sequence[str]) -> bool:
    # A folder of weights may well bear its model's name.
    return names_model(source) or any(_is_option_of(source, each) for each in settings)


def _key(setting: str) -> str:
    return re.split("[.=]", setting)[0]


def _is_option_of(model: str, setting: str) -> bool:
    plugin = installed().all(Model).get(model)
    return plugin is not None and _key(setting) in plugin.model_fields


def _with_settings(spec: dict[str, Any], settings: Sequence[str]) -> dict[str, Any]:
    for setting in settings:
        path, equals, text = setting.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as units.tp=mm, not '{setting}'.")
        key, _, inner = path.partition(".")
        if inner and key == "perturbation" and isinstance(spec.get(key), str):
            spec[key] = {"method": spec[key]}
        if inner and not isinstance(spec.get(key, {}), dict):
            raise InputError(f"--set gives '{key}' both as a whole and in parts. Write each as {key}.NAME=VALUE.")
        value = parse_yaml(text, f"--set {path}") if text[:1] in ("{", "[") and key != "pattern" else text
        if inner:
            spec[key] = spec.get(key, {}) | {inner: value}
        else:
            spec[key] = {"true": True, "false": False}.get(text.lower(), value)
    return spec


def _named(words: Sequence[str]) -> dict[str, str]:
    # A path or URL may hold an equals sign of its own.
    pairs = [
        match.groups()
        if (match := re.fullmatch(r"([^=/\\]+)=(.+)", word)) and not os.path.exists(word)  # noqa: PTH110
        else (None, word)
        for word in words
    ]
    defaults = iter(default_names([source for name, source in pairs if name is None]))
    named = [(name or next(defaults), str(source)) for name, source in pairs]
    if len(dict(named)) < len(named):
        raise InputError("Two forecasts have the same name. Give each its own, as in NAME=SOURCE.")
    return dict(named)


@contextmanager
def with_hints(sources: Sequence[str]) -> Iterator[None]:
    """Adds to an error what only the command line's users need to know."""
    try:
        yield
    except InputError as error:
        # A shell turns an unquoted glob into one forecast per file, which then share nothing.
        if str(error).startswith("Nothing to compare") and sum(map(os.path.isfile, sources)) > 1:
            hint = "Each file named is a forecast. If they are one source, name their folder or quote the glob."
        elif (key := re.search(r"`(\w+): (?:\{(\w+): )?([^`}]+)", str(error))) and key[1] in SourceSpec.model_fields:
            setting = f"{'.'.join(filter(None, key.groups()[:2]))}={key[3]}"
            hint = f"Here that is --set {shlex.quote(setting)}, or for a truth --set {shlex.quote('truth.' + setting)}."
        else:
            raise
        raise InputError(f"{error}\n{hint}") from None


def forecast_from_options(
    model: str,
    initial: str,
    init: str,
    lead: str,
    settings: Sequence[str],
    variables: Sequence[str] | None,
    **options: Any,
) -> Experiment:
    of_source = [each for each in settings if each.startswith("initial.")]
    source = _with_settings({"source": initial}, [each.removeprefix("initial.") for each in of_source])
    given = {key: value for key, value in options.items() if value} | {"variables": structured(variables, "-v")}
    keys = _with_settings(given, [each for each in settings if each not in of_source])
    if taken := [key for key in ("model", "initial", "init", "lead", "origin") if key in keys]:
        raise InputError(f"--set does not take '{taken[0]}'. See wxlens forecast --help.")
    starts = _selection(init, "--init", ("start", "end", "every"))
    return forecast_experiment(model, source, starts, lead, "wxlens forecast", **keys)


def _own_settings(owner: str, settings: Sequence[str]) -> list[str]:
    return [each.removeprefix(f"{owner}.") for each in settings if each.startswith(f"{owner}.")]


def _dealt_out(shared: Sequence[str], named: dict[str, str], settings: Sequence[str]) -> dict[str, list[str]]:
    """Who gets each setting without a name: the models that it is meant for, or else the stored forecasts.

    What nobody else takes goes to all, so that it is used or refused.
    """
    models = [name for name, source in named.items() if _is_model(source, [*shared, *_own_settings(name, settings)])]
    stored, dealt = [name for name in named if name not in models], {name: list[str]() for name in named}
    for each in shared:
        takers = [name for name in models if _key(each) in _ONLY_OF_MODELS or _is_option_of(named[name], each)]
        for name in takers + stored * (not takers or _key(each) == "members") or models:
            dealt[name].append(each)
    return dealt


def experiment_from_options(
    forecasts: Sequence[str],
    truth: str | None,
    settings: Sequence[str],
    inits: str | None,
    leads: str | None,
    **options: Any,
) -> Experiment:
    named = _named(forecasts)
    owners = tuple(f"{owner}." for owner in (*named, "truth", "climatology"))
    dealt = _dealt_out([each for each in settings if not each.startswith(owners)], named, settings)

    def settings_of(owner: str) -> list[str]:
        return dealt.get(owner, []) + _own_settings(owner, settings)

    for owner, source in (("truth", truth), ("climatology", options["climatology"])):
        if not source and owner not in named and settings_of(owner):
            raise InputError(f"--set describes the {owner}, but none is named. Give --{owner} SOURCE.")
    for key, option in (("metrics", "-m"), ("variables", "-v"), ("regions", "-r"), ("reports", "--report")):
        options[key] = structured(options[key], option)
    if options["climatology"]:
        options["climatology"] = described(options["climatology"], settings_of("climatology"))
    return score_experiment(
        {name: described(source, settings_of(name)) for name, source in named.items()},
        None if truth is None else described(truth, settings_of("truth")),
        "wxlens score",
        inits=_selection(inits, "--inits", ("start", "end", "every")),
        leads=_selection(leads, "--leads", ("start", "to", "every")),
        **options,
    )
