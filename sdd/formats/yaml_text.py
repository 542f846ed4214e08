"""Changing one value in a YAML file that a person keeps."""

import re

import yaml


def set_value(text: str, path: list[str], value: str) -> str:
    """Set one scalar of a YAML document in place, keeping its comments, quotes and line ends."""
    newline = "\r\n" if "\r\n" in text else "\n"
    node, depth, column = yaml.compose(text), 0, -2
    while depth < len(path) and isinstance(node, yaml.MappingNode):
        entry = next(((key, child) for key, child in node.value if key.value == path[depth]), None)
        if entry is None:
            break
        column, node, depth = entry[0].start_mark.column, entry[1], depth + 1
    if node and depth == len(path):
        style = getattr(node, "style", None)
        quote = style if style in {'"', "'"} and value[0] != '"' else ""
        start, end = node.start_mark.index, len(text[: node.end_mark.index].rstrip())
        gap = " " if start >= end else ""  # The key has no value yet.
        return f"{text[:start]}{gap}{quote}{value}{quote}{text[max(start, end) :]}"
    if isinstance(node, yaml.MappingNode) and node.flow_style:
        for key in reversed(path[depth + 1 :]):
            value = f"{{{key}: {value}}}"
        at = len(text[: node.end_mark.index - 1].rstrip())
        comma = ", " if node.value else ""
        return f"{text[:at]}{comma}{path[depth]}: {value}{text[at:]}"
    indent = node.value[0][0].start_mark.column if isinstance(node, yaml.MappingNode) else column + 2
    if isinstance(node, yaml.ScalarNode):  # `execution: pending` gives way to the mapping
        text, at = text[: node.start_mark.index].rstrip(" ") + text[node.end_mark.index :], node.start_mark.index - 1
    else:
        while isinstance(node, yaml.CollectionNode) and not node.flow_style:
            node = node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]
        at = len(text[: node.end_mark.index].rstrip()) if node else len(text)
    at += len(re.split(r"[\r\n]", text[at:], maxsplit=1)[0])
    lines = [f"{newline}{' ' * (indent + 2 * n)}{key}:" for n, key in enumerate(path[depth:])]
    return f"{text[:at]}{''.join(lines)} {value}{text[at:]}"
