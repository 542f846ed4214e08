"""`dera config`."""

import json
from pathlib import Path

from dera.terminal import put, put_json, say
from orchestration import layers
from orchestration.bob import tree
from sdd.errors import BadInput

PERSONAL = {"user_profile", "educational_mode", "default_language", "default_model"}


def run(folder: Path, key: str, value: str | None, layer: str, *, as_json: bool) -> None:
    root = tree.root_of(folder)
    app = layers.app_of(root, folder)
    if value is not None:
        files = layers.files(root, app)
        layer = layer or ("user" if key in PERSONAL else "project")
        if layer not in files:
            raise BadInput(f"There is no layer {layer} here.", f"The layers are {', '.join(files)}.")
        layers.store(files[layer], {key: value})
    resolved = layers.resolve(root, app)
    values = resolved.config.model_dump()
    for note in resolved.notes:
        say(f"Note: {note}")
    source = resolved.sources.get(key)
    if value and source not in {None, "default", layer}:
        say(f"Note: {key} is set in the {layer} layer, but the {source} layer's value wins.")
    if as_json:
        paths = {name: str(path) for name, path in resolved.files.items()}
        put_json({"values": values, "sources": resolved.sources, "files": paths})
        return
    shown = {name: held for name, held in layers.leaves(values) if not key or f"{name}.".startswith(f"{key}.")}
    if not shown:
        raise BadInput(f"{key}: there is no such setting.", layers.suggest(key, resolved.sources))
    width = max(map(len, shown))
    for name, held in shown.items():
        put(f"{name:<{width}}  {resolved.sources[name]:<9}  {json.dumps(held, ensure_ascii=False)}")
    if not key:
        put("".join(f"\n{name}: {path}" for name, path in resolved.files.items()) or "\nNo settings file exists yet.")
