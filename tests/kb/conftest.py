import subprocess

import pytest

from kb import entries, model, search
from kb.entries import Fact
from orchestration.knowledge import files
from sdd.models import Project
from tests.support.world import MODEL, MODELS


@pytest.fixture
def project(db, tmp_path, monkeypatch):
    monkeypatch.setattr(files, "LOOK_AGAIN_SECONDS", 0)
    subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    return Project.at(tmp_path)


@pytest.fixture
def add(project):
    return lambda *texts, **fields: entries.add(
        project, [Fact(text) if isinstance(text, str) else text for text in texts], **{"source": "import"} | fields
    )


@pytest.fixture
def found(project):
    return lambda text, **options: [hit.text for hit in search.search(project, text, wait=True, **options).hits]


@pytest.fixture
def with_model(settings, monkeypatch):
    settings.KB_MODEL = MODEL
    monkeypatch.setenv("HF_HOME", str(MODELS))
    model.searcher.stop()
    yield
    model.try_again()
    model.searcher.stop()
