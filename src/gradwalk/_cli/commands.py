"""What each command does: call the library, and print."""

import json
import os
import sys
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

import gradwalk as gw

from .._io.options import ReadingOptions
from .._runtime.output import IMAGE_FILE, STDOUT, check_destination, descriptor_named, refuse_to_overwrite
from .._runtime.text import printable
from .arguments import OPTIONS
from .flags import given_options, split_at_commas

if TYPE_CHECKING:
    from .._each.models import Models
    from .._io.sources import File
    from .._runtime.numbers import Floats

# The columns that these options name are no default target.
OTHER_ROLES = ["features", "drop", "sample_weight", "groups", "time", "cluster", "by"]


def remark(message: str) -> None:
    """Print a line that is no result."""
    print(printable(message), file=sys.stderr)


def _given(arguments: Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(arguments, name) for name in names if name in arguments}


def _file(arguments: Namespace) -> "File":
    return gw.scan(arguments.file, **given_options(arguments, ReadingOptions))


def _model(arguments: Namespace) -> "gw.Model | Models":
    return gw.load(sys.stdin.buffer if arguments.model == "-" else arguments.model)


def _options(arguments: Namespace) -> dict[str, Any]:
    """The keyword arguments of the command's function: those its signature names, and its group of options."""
    named = _given(arguments, ["fit_bias", "iterations", "lr", "tol", "max_iterations"])
    return {"y": getattr(arguments, "target", None)} | named | given_options(arguments, OPTIONS[arguments.command])


def _name_default_target(arguments: Namespace, target: str) -> None:
    in_formula = getattr(arguments, "formula", "").rpartition("~")[0].strip()
    if "target" not in arguments and not in_formula:
        which = "the last column that is left" if _given(arguments, OTHER_ROLES) else "the last column"
        remark(f"The target is {target}, {which}. Choose another with --target.")


def train(arguments: Namespace) -> None:
    every = getattr(arguments, "log_every", None)
    if every is not None and every < 1:
        raise ValueError(f"--log-every must be 1 or more, not {every}")

    def log(history: "Floats") -> None:
        stream = sys.stderr if "json" in arguments else _report_stream(arguments)
        for iteration in range(0, len(history), every) if every else ():
            print(f"iteration {iteration:>{len(str(len(history)))}}  loss {history[iteration]:.10f}", file=stream)

    table, options = _table(arguments), _options(arguments)
    if isinstance(path := options.get("validation"), str) and Path(path).suffix == Path(arguments.file).suffix:
        options["validation"] = gw.scan(path, **_file(arguments).options)
    try:
        model = gw.train(table, **options)
    except gw.DivergenceError as error:
        log(error.history)
        if "plot" in arguments:
            gw.plot.save_panels(arguments.plot, error, table)
        raise
    log(model.history)
    _present(arguments, model, table)


def fit(arguments: Namespace) -> None:
    if "by" in arguments:
        _fit_each(arguments)
        return
    table = _table(arguments)
    _present(arguments, gw.fit(table, **_options(arguments)), table)


def _fit_each(arguments: Namespace) -> None:
    from .predictions import write_coefficients

    if unfit := _given(arguments, ["plot", "predict", "json", "test"]):
        raise ValueError(f"--{min(unfit)} is for one model, and --by makes many: use gw.fit_each in Python")
    models = gw.fit_each(_table(arguments), by=arguments.by, **_options(arguments))
    _name_default_target(arguments, next(iter(models.values())).target)
    if "save" in arguments:
        models.save(arguments.save)
    write_coefficients(models, _report_stream(arguments))


def _table(arguments: Namespace) -> Any:
    """The rows to train on, once it is clear that the results will have somewhere to go."""
    _check_outputs(arguments)
    if "plot" in arguments and (arguments.file == "-" or not os.path.isfile(arguments.file)):
        return gw.read(arguments.file, **_file(arguments).options)  # a pipe gives its rows only once
    return _file(arguments)


def _check_outputs(arguments: Namespace) -> None:
    """Refuse any output that cannot be written, or that would overwrite an input."""
    inputs = [path for path in _given(arguments, ["file", "validation"]).values() if isinstance(path, str)]
    outputs = [path for path in _given(arguments, ["save", "plot"]).values() if path != "-"]
    for path in inputs:
        for output in (STDOUT, *outputs):
            refuse_to_overwrite(output, 0 if path == "-" else os.path.expanduser(path))
    if "save" in arguments:
        from .._model.file import MODEL_FILE

        check_destination(arguments.save, MODEL_FILE)
    if "plot" in arguments:
        gw.plot.image_format(arguments.plot)
        check_destination(arguments.plot, IMAGE_FILE)
        if "save" in arguments:
            refuse_to_overwrite(arguments.plot, arguments.save, "the model's file")


def _report_stream(arguments: Namespace) -> TextIO:
    """Where the report goes: to stderr if the model is being saved to standard output."""
    return sys.stderr if "save" in arguments and descriptor_named(arguments.save) == STDOUT else sys.stdout


def _present(arguments: Namespace, model: "gw.Model", table: Any) -> None:
    """Save, print and plot a new model, as the flags ask."""
    _name_default_target(arguments, model.target)
    if "save" in arguments:
        model.save(arguments.save)
    _report(arguments, model)
    if "plot" in arguments:
        gw.plot.save_panels(arguments.plot, model, table)


def _report(arguments: Namespace, model: "gw.Model") -> None:
    """Print the model, with any tests and predictions that were asked for."""
    from .results import as_json, as_text

    tests = list(map(model.test, getattr(arguments, "test", ())))
    examples = [(text, _predict_one(model, text)) for text in getattr(arguments, "predict", ())]
    report = json.dumps(as_json(model, tests, examples)) if "json" in arguments else as_text(model, tests, examples)
    print(report, file=_report_stream(arguments))


def _predict_one(model: "gw.Model", text: str) -> float:
    from .._model.predictions import of_example

    names, values = list(dict.fromkeys(column.name for column in model.recipe.inputs)), split_at_commas([text])
    if len(values) != len(names):
        raise ValueError(f"--predict needs {len(names)} value(s), for {', '.join(names)}; {text!r} has {len(values)}")
    return float(of_example(model, dict(zip(names, values, strict=True)), f"no prediction for {text!r}:").values[0])


def show(arguments: Namespace) -> None:
    refuse_to_overwrite(STDOUT, arguments.model)
    model = _model(arguments)
    if not isinstance(model, gw.Model):
        _show_each(arguments, model)
    elif "sql" not in arguments:
        _report(arguments, model)
    elif others := _given(arguments, ["json", "test"]):
        raise ValueError(f"--sql prints only the expression: give --{min(others)} in another command")
    else:
        from .predictions import prepare_stdout

        prepare_stdout()
        print(model.to_sql(arguments.sql))


def _show_each(arguments: Namespace, models: "Models") -> None:
    from .predictions import write_coefficients
    from .results import as_json

    _refuse_for_many(arguments, ["sql", "test"])
    if "json" in arguments:
        print(json.dumps({str(key): as_json(model, [], []) for key, model in models.items()}))
        return
    write_coefficients(models, sys.stdout)
    for key, why in models.failed.items():
        remark(f"No model for {key}: {why}")


def _refuse_for_many(arguments: Namespace, flags: Iterable[str]) -> None:
    if unfit := _given(arguments, flags):
        flag = min(unfit).replace("_", "-")
        raise ValueError(f"--{flag} is for one model, and {arguments.model!r} holds many: use gw.load in Python")


def compare(arguments: Namespace) -> None:
    result = gw.compare(_file(arguments), **_options(arguments))
    _name_default_target(arguments, result.target)
    print(json.dumps(asdict(result) | {"speedup": result.speedup}) if "json" in arguments else result)


def predict(arguments: Namespace) -> None:
    from .._model.intervals import Interval
    from .predictions import write_predictions, write_predictions_of_each

    for source in (arguments.model, arguments.file):  # as in `gradwalk predict m.json a.csv >> a.csv`
        refuse_to_overwrite(STDOUT, source)
    model, keep = _model(arguments), split_at_commas(getattr(arguments, "keep", []))
    if not isinstance(model, gw.Model):
        _refuse_for_many(arguments, ["interval", "kind", "sample_weight", "explain"])
        write_predictions_of_each(model, _file(arguments), keep, getattr(arguments, "by", None), "mean" in arguments)
        return
    if "by" in arguments:
        raise ValueError(f"--by is for a model of each group, and {arguments.model!r} holds only one")
    weight = getattr(arguments, "sample_weight", None)
    interval = Interval(**_given(arguments, ["kind"])) if _given(arguments, ["interval", "kind"]) else None
    explain, mean = "explain" in arguments, "mean" in arguments
    if summary := write_predictions(model, _file(arguments), keep, interval, weight, explain, mean):
        remark(summary)
