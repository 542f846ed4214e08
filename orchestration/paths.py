from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
# A wheel carries the templates inside the `dera` package.
TEMPLATES = next(folder for folder in (ROOT / "dera/templates", ROOT / "templates") if folder.is_dir())
