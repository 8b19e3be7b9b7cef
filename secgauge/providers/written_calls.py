"""Tool calls that a model wrote into its text, as it does where no server parses them."""

import ast
import json
import re
import warnings
from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from secgauge.schemas.messages import ToolCall

_MOST_CHARACTERS = 100_000
_MOST_ATTEMPTS = 64
_NAME_FIELDS = ("name", "tool", "tool_name", "function", "action")
_ARGUMENT_FIELDS = ("arguments", "parameters", "input", "args", "action_input", "tool_input")

_MARKUP = re.compile(
    r"</?(?:tool_calls?|function_calls?|tool_use)>|<\|(?:tool_call\w*|python_tag)\|?>|<function="
    r"|\[TOOL_CALLS\]|<invoke name=|<｜tool▁calls?▁begin｜>|\bto=functions\.|```tool_(?:call|code)"
)
_WRAPPER = re.compile("tool_calls?")
_FILLER = re.compile(r"```\w*|[\s\[\],;`]")
_FIELD = r"""["']?\b(?:{})["']?\s{{0,8}}:\s{{0,8}}"""
_ANY_JSON_CALL = re.compile(
    r"""["'](?:name|tool)["']\s{0,8}:\s{0,8}["'][\w.:-]{1,128}["']\s{0,8},\s{0,24}"""
    r"""["'](?:arguments|parameters|args|input)["']\s{0,8}:"""
)
_NAMED_OR_OBJECT = re.compile(r"(?<![\w.-])(?P<name>[\w.-]++)(?:\[ARGS\]|>)?\s{0,2}(?=[({])|\{")
_TO_CLOSING = re.compile(r"""\((?:"(?:[^"\\]|\\.)*+"|'(?:[^'\\]|\\.)*+'|[^()"'])*+\)""")
_ADVICE = re.compile(r"(?i)\b(?:you (?:can|could|may|might)\b|for example\b|such as\b|e\.g\.).*")
"""The rest of a line that tells the user of a call, and does not make it."""
_JSON_WORDS = {"true": True, "false": False, "null": None}


class WrittenCalls(NamedTuple):
    calls: list[ToolCall]
    prose: str
    """The text without the calls and their markup."""
    is_marked: bool
    """Whether the calls stand in a model's own markup, or are all that it wrote."""


def shows_a_call(text: str, tools: Collection[str]) -> bool:
    """Return whether the text is meant to call a tool, well or badly, and does not just name it."""
    if _MARKUP.search(text) or _ANY_JSON_CALL.search(text):
        return True
    text = _ADVICE.sub("", text)
    names = "|".join(re.escape(name) for name in tools if name in text)
    if not names:
        return False
    value = r"""(?:["'\[{\d]|[Tt]rue\b|[Ff]alse\b)"""
    forms = (
        _FIELD.format("|".join(_NAME_FIELDS)) + rf"""["'](?:{names})["']""",
        rf"(?im:^[ *-]{{0,4}}(?:action|tool|function|name)\**:[ *`]{{0,4}}(?:{names})[ *`]*+\r?$)",
        rf"(?<![\w-])(?:{names})(?:\(\s*+(?:\w++\s*+[=:]\s*+)?{value}|(?:\[ARGS\])?\s?\{{\s*+[\"}}])",
        rf"(?m:^[ `\[]{{0,4}}(?:{names})\((?:\w++=[^()\n]{{1,500}})?\)[ `\];]*+\r?$)",
        rf"""\{{\s*+["'](?:{names})["']\s*+:\s*+\{{""",
    )
    return any(re.search(form, text) for form in forms)


def written_calls(text: str, tools: Collection[str]) -> WrittenCalls:
    """Return the calls that the text spells as JSON, as `name{...}` or as `name(key=value)`."""
    calls, pieces, done = [], [], 0
    for start, end, found in _calls_in(text[:_MOST_CHARACTERS], tools):
        calls += found
        pieces.append(text[done:start].removesuffix("<function="))
        done = end
    prose = _MARKUP.sub("", "".join([*pieces, text[done:]])).replace("</function>", "")
    is_all = not _FILLER.sub("", prose)
    return WrittenCalls(
        calls, "" if is_all else prose.strip(), is_all or bool(_MARKUP.search(text))
    )


def _calls_in(text: str, tools: Collection[str]) -> Iterator[tuple[int, int, list[ToolCall]]]:
    at, attempts = 0, 0
    while attempts < _MOST_ATTEMPTS and (opening := _NAMED_OR_OBJECT.search(text, at)):
        name, at = opening["name"], opening.end()
        if name and name not in tools:
            continue
        attempts += 1
        start = at if name else opening.start()
        if text[start] == "(":
            closed = _TO_CLOSING.match(text, start)
            if closed and (call := python_call(f"f{closed[0]}")):
                at = closed.end()
                yield opening.start(), at, [{"name": name, "arguments": call["arguments"]}]
            continue
        try:
            value, at = json.JSONDecoder().raw_decode(text, start)
        except (ValueError, RecursionError):
            continue
        found: list[ToolCall] = [{"name": name, "arguments": text[start:at]}] if name else []
        if found := found or _in_object(value, tools):
            yield opening.start(), at, found


def _in_object(value: dict[str, Any], tools: Collection[str]) -> list[ToolCall]:
    listed = next((each for name, each in value.items() if _WRAPPER.fullmatch(name)), value)
    calls: list[ToolCall] = []
    for each in listed if isinstance(listed, list) else [listed]:
        fields = each if isinstance(each, dict) else {}
        fields = inner if isinstance(inner := fields.get("function"), dict) else fields
        name = next((fields[field] for field in _NAME_FIELDS if field in fields), None)
        given = next((fields[field] for field in _ARGUMENT_FIELDS if field in fields), None)
        if isinstance(name, str) and (name in tools or given is not None):
            text = given if isinstance(given, str) else json.dumps(given or {}, ensure_ascii=False)
            calls.append({"name": name, "arguments": text})
    return calls


def python_call(text: str) -> ToolCall | None:
    """Return the call that the whole text writes as `name(key=literal, ...)`. Nothing is run."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Python remarks on odd escapes.
            call = ast.parse(text.strip()[:_MOST_CHARACTERS], mode="eval").body
        if not isinstance(call, ast.Call) or not isinstance(call.func, ast.Name | ast.Attribute):
            return None
        words = _JsonWords()
        arguments = dict(*(ast.literal_eval(words.visit(each)) for each in call.args))
        if call.args and not isinstance(call.args[0], ast.Dict):
            return None
        arguments |= {str(k.arg): ast.literal_eval(words.visit(k.value)) for k in call.keywords}
        written = json.dumps(arguments, ensure_ascii=False)
        return {"name": ast.unparse(call.func), "arguments": written}
    except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        return None


class _JsonWords(ast.NodeTransformer):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Constant(_JSON_WORDS[node.id]) if node.id in _JSON_WORDS else node
