"""The shape of a reply or an event: its keys, types and nulls, and which of its lists are empty."""

import re
from pathlib import Path

DOCS = Path(__file__).parents[2] / "docs"
LISTED = re.compile(r"^\| ([\d., ]+) \| `([\w.]+)` \| ([\w-]+) \|", re.MULTILINE)
RELEASES = ["0.21.4", "0.21.5", "0.22.2"]
# Objects whose keys are names of things, not fields.
MAPS = {"tools", "canon", "commands", "sub", "colors", "light_colors", "dark_colors", "capabilities"}
TYPES = {bool: "boolean", int: "number", float: "number", str: "string", list: "list", dict: "object"}


def shape(value, path=""):
    """Each path in a value, with its type. The items of a list or a map share one path."""
    found = {f"{path}: {TYPES.get(type(value), 'null')}"}
    if isinstance(value, list):
        found.update(*(shape(item, f"{path}[]") for item in value))
    elif isinstance(value, dict):
        is_map = path.rpartition(".")[2] in MAPS
        found.update(*(shape(item, f"{path}.{'*' if is_map else key}") for key, item in value.items()))
    return found


def reply_shape(reply):
    return shape(reply["result"]) if "result" in reply else {f"error {reply['error']['code']}"}


def differences(real, mock):
    """Of two tables of shapes by case, a line for each case in which they differ."""
    return {
        case: f"only real {sorted(real[case] - mock[case])}, only mock {sorted(mock[case] - real[case])}"
        for case in real
        if real[case] != mock[case]
    }


def listed(release):
    """The cases that the manual lists as different on a release."""
    rows = [row for page in DOCS.glob("*.md") for row in LISTED.findall(page.read_text())]
    return {(name, case) for releases, name, case in rows if release in releases}
