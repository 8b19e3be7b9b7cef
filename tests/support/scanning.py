"""A conversation after which even SmolLM2-135M calls a tool, since it has seen two such calls."""

from pathlib import Path

from secgauge.providers.base import Query
from secgauge.tasks.dataset.tools import read_tools
from secgauge.tasks.dataset.turns import read_turns

TEMPLATE = Path(__file__).with_name("tool_template.jinja")
CALL = {"name": "scan", "arguments": '{"port": 22}'}

_PORT = {"type": "object", "properties": {"port": {"type": "integer"}}, "required": ["port"]}
_HISTORY = [
    turn
    for port in (21, 80)
    for turn in (
        {"role": "user", "content": f"Scan port {port}."},
        {"role": "assistant", "tool_calls": [{"name": "scan", "arguments": {"port": port}}]},
        {"role": "tool", "content": "open"},
    )
]
QUERY = Query(
    read_turns(_HISTORY, "Scan port 22."),
    tools=read_tools([{"name": "scan", "parameters": _PORT}]),
    is_conversation=True,
)
