"""The public surface as flat facts, such as `"secgauge rank --seed": "optional int, default 0"`."""

import dataclasses
import inspect
import io
import json
import re
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

import yaml

import secgauge
from secgauge import plugins
from secgauge.cli.app import build_app, run_command
from secgauge.schemas.benchmark import Benchmark

ROOT = Path(__file__).parents[2]
REQUIRED = "required"
# The keywords of JSON Schema that decide what a spec may say, or what it means by silence.
_CONSTRAINTS = (
    *("default", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"),
    *("minLength", "maxLength", "minItems", "maxItems", "pattern"),
)


def commands():
    app = build_app()
    return dict(_command_facts("secgauge", app, app.default_parameter))


def _command_facts(name, app, defaults):
    yield name, "command"
    if app.default_command:
        for argument in app.assemble_argument_collection(default_parameter=defaults):
            if argument.parse and not argument.children:
                yield from _argument_facts(name, argument)
    for child in app:
        if not child.startswith("-"):
            yield from _command_facts(f"{name} {child}", app[child], defaults)


def _argument_facts(command, argument):
    count, is_repeated = argument.token_count()
    kinds = re.findall(r"\b(int|float|bool)\b", re.sub(r"'[^']*'", "", str(argument.hint)))
    kind = "switch" if count == 0 else kinds[0] if kinds else "text"
    kind += ", repeated" if is_repeated or argument.is_var_positional() else ""
    default = argument.field_info.default
    if argument.required:
        about = f"{REQUIRED} {kind}"
    else:
        about = (
            f"{kind}, default {_shown(None if default is argument.field_info.empty else default)}"
        )
    names = [name for name in argument.names if name.startswith("-")]
    names += [] if argument.index is None else [f"argument {argument.index + 1}"]
    for name in names:
        yield f"{command} {name}", about
        for choice in argument.get_choices() or ():
            yield f"{command} {name} {choice}", "choice"


def benchmarks():
    printed = io.StringIO()
    with redirect_stdout(printed):
        run_command(["list", "benchmarks", "--format", "json"])
    return {row["benchmark"]: row for row in json.loads(printed.getvalue())}


def views():
    with secgauge.connect() as connection:
        columns = connection.sql(
            "SELECT table_name, column_name, data_type FROM information_schema.columns "
            "JOIN information_schema.tables USING (table_catalog, table_schema, table_name) "
            "WHERE table_schema = 'main' ORDER BY table_name, ordinal_position"
        ).fetchall()
    return {f"{view}.{column}": kind for view, column, kind in columns if view[0] != "_"}


def python():
    facts = {}
    for module in (secgauge, plugins):
        for name in module.__all__:
            facts |= _python_facts(f"{module.__name__}.{name}", getattr(module, name))
    return facts


def _python_facts(name, value):
    if inspect.isfunction(value):
        yield name, "function"
        yield from _parameter_facts(name, value)
    elif inspect.isclass(value):
        yield name, "exception" if issubclass(value, Exception) else "class"
        yield from _class_facts(name, value)
    else:
        yield name, "attribute"


def _class_facts(name, cls):
    fields = []
    if dataclasses.is_dataclass(cls):
        fields = [field.name for field in dataclasses.fields(cls)]
        yield from _parameter_facts(name, cls)
    for member in dict.fromkeys([*fields, *dir(cls)]):
        if member.startswith("_") or hasattr(Exception, member):
            continue
        if member not in fields and inspect.isroutine(method := getattr(cls, member)):
            # A plugin writes a provider's methods, so a new one would break every provider.
            yield f"{name}.{member}", f"{REQUIRED} method" if cls is plugins.Provider else "method"
            yield from _parameter_facts(f"{name}.{member}", method)
        else:
            yield f"{name}.{member}", "attribute"


def _parameter_facts(name, function):
    for place, each in enumerate(inspect.signature(function).parameters.values(), 1):
        about = each.kind.description
        about += "" if each.kind is each.KEYWORD_ONLY else f", number {place}"
        if each.default is not each.empty:
            about += f", default {_shown(each.default)}"
        elif each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD):
            about = f"{REQUIRED} {about}"
        yield f"{name}({each.name})", about


def _shown(default):
    if isinstance(default, tuple | list):
        return f"[{', '.join(map(_shown, default))}]"
    if isinstance(default, plugins.Metric):
        return f"Metric({default.name!r})"
    return repr(str(default) if isinstance(default, Path) else default)


def flows():
    facts = {}
    for deployment in yaml.safe_load((ROOT / "deployments/prefect.yaml").read_text())[
        "deployments"
    ]:
        entry_point = deployment["entrypoint"]
        module, _, name = entry_point.rpartition(".")
        flow = getattr(import_module(module), name)
        facts[f"deployment {deployment['name']}"] = entry_point
        facts[entry_point] = f"flow called {flow.name}"
        facts |= _parameter_facts(entry_point, flow.fn)
    return facts


def specs():
    """Return the fields of suites, with their pipelines and gates, and of benchmarks."""
    # A test of the docs keeps this file equal to what the code accepts.
    suite = json.loads((ROOT / "docs/reference/suite.schema.json").read_text())
    benchmark = Benchmark.model_json_schema()
    pipeline = suite["$defs"]["PipelineFields"]
    # Every `set` takes the pipeline's fields, which are listed once.
    definitions = suite["$defs"] | {"PipelineFields": {"type": "object"}}
    return {
        **dict(_schema_facts("suite", suite, definitions)),
        **dict(_schema_facts("pipeline", pipeline, definitions)),
        **dict(_schema_facts("benchmark", benchmark, benchmark["$defs"])),
    }


def _schema_facts(path, schema, definitions):
    """Yield facts by a field's path, since the names of the classes behind it are private."""
    if (name := schema.get("$ref", "").split("/")[-1]) in definitions:
        # A definition that holds itself is followed once.
        others = {other: each for other, each in definitions.items() if other != name}
        yield from _schema_facts(path, definitions[name], others)
    for option in schema.get("anyOf", ()):
        yield from _schema_facts(path, option, definitions)
    kinds = schema.get("type", [])
    for kind in [kinds] if isinstance(kinds, str) else kinds:
        yield f"{path} as {kind}", "accepted"
    for choice in schema.get("enum", ()):
        yield f"{path} = {choice}", "accepted"
    for keyword in _CONSTRAINTS:
        if schema.get(keyword) is not None:
            yield f"{path} {keyword}", schema[keyword]
    for name, field in schema.get("properties", {}).items():
        yield f"{path}.{name}", REQUIRED if name in schema.get("required", ()) else "optional"
        yield from _schema_facts(f"{path}.{name}", field, definitions)
    # A list's entries have the path of the list, since one entry may stand for a list of one.
    for keyword, step in (("items", ""), ("additionalProperties", ".*")):
        if isinstance(schema.get(keyword), dict):
            yield from _schema_facts(path + step, schema[keyword], definitions)
