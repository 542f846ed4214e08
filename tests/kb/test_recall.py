import random
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kb import entries, health, library, model, search
from kb.entries import Fact
from kb.models import Chunk, Entry, Query
from orchestration.knowledge import service
from tests.support.factories import ProjectFactory
from tests.support.secrets import TOKEN

KNOWN = [
    "The file watcher is debounced by 400 ms.",
    "parseHttpHeader lives in the API client and needs a JWT.",
    "As migrações do banco são reversíveis.",
    "Invoices are rounded half up, in cents.",
    "部署前必须运行数据库迁移",
]


@pytest.mark.parametrize(
    ("question", "answer"),
    [
        ("debouncing watchers", 0),
        ("http header parsing", 1),
        ("jwt", 1),
        ("migracao reversivel?", 2),
        ("数据库迁移", 4),
    ],
)
def test_keywords_know_stems_code_accents_and_short_words(add, found, question, answer):
    add(*KNOWN)
    assert found(question)[0] == KNOWN[answer]


def test_the_model_finds_what_shares_no_word_and_sufficient_is_honest(project, add, with_model):
    add(*KNOWN)
    assert library.embed(project, wait=True) == len(KNOWN)
    result = search.search(project, "how do we treat fractions of money on bills", wait=True)
    assert (result.hits[0].text, result.mode) == (KNOWN[3], "hybrid")
    assert search.search(project, "How is the file watcher configured?").sufficient
    off_topic = search.search(project, "Who won the football world cup in 1970?")
    assert (bool(off_topic.hits), off_topic.sufficient) == (True, False)

    add("Zeppelins are docked by the harbour module.")  # It has no vector yet.
    assert search.search(project, "zeppelin docking").hits[0].text.startswith("Zeppelins")


def test_without_its_model_keywords_work_and_health_says_why(project, add, found, settings, with_model, tmp_path):
    settings.KB_MODEL = str(tmp_path / "no-model")
    add(*KNOWN)
    assert found("watcher") == [KNOWN[0]]
    facts = health.overview(project)
    assert (facts["mode"], "keywords alone (" in health.summary(facts), bool(model.fault())) == ("keywords", True, True)


def test_only_that_projects_active_knowledge_surfaces(project, add, found):
    entries.add(ProjectFactory(), [Fact("Elsewhere the watcher polls.")], source="import")
    add(KNOWN[0])
    for status in ("superseded", "obsolete", "archived", "active"):
        entries.set_status(project, Entry.objects.all(), status)
        assert found("watcher") == [KNOWN[0]] * (status == "active")


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)
@given(text=st.text(st.characters()) | st.sampled_from(['"', "a AND (b", "%_\\", "\0\ud800", "the of", "x " * 50_000]))
def test_any_text_is_a_query(project, add, text):
    add(*KNOWN)
    assert all(hit.text in KNOWN for hit in service.find(project, text, "me").hits)


def test_an_index_that_grew_one_entry_at_a_time_ranks_like_one_built_at_once(project, add):
    draw, vocabulary = random.Random(1), [f"word{letter}" for letter in "bcdfghjklmnp"]
    for number in range(40):
        add(Fact(" ".join(draw.choices(vocabulary, k=draw.randint(2, 9))), ref=str(number % 25)))
        search.search(project, "wordb")

    def ranking():
        return sorted(
            (-round(hit.score, 5), hit.ref) for hit in search.search(project, "wordb wordc wordp", limit=30).hits
        )

    grown = ranking()
    library.rebuild(project)
    assert len(grown) > 10
    assert ranking() == grown


@pytest.mark.parametrize(
    "damage",
    [
        lambda chunks: chunks.delete(),
        lambda chunks: chunks.update(terms=b"abc"),
        lambda chunks: chunks.update(vector=b"abcd"),
        lambda chunks: chunks.update(vector=b"\xff" * 4 * 384),
    ],
)
def test_a_damaged_index_is_rebuilt_from_the_entries(project, add, found, with_model, damage):
    add(*KNOWN)
    library.embed(project, wait=True)
    damage(Chunk.objects.filter(text=KNOWN[0]))
    assert found("watcher")[0] == KNOWN[0]


def test_documents_are_indexed_as_they_change_without_their_secrets(project):
    def refs(text):
        return [(hit.ref, hit.text) for hit in service.find(project, text, "me").hits]

    root = Path(project.path)
    (root / ".gitignore").write_text("private.md\n")
    for name in ("guide.md", "private.md", "CLAUDE.md"):
        (root / name).write_text(f"Deploy with rsync, key {TOKEN}")
    (root / "link.md").symlink_to("private.md")
    assert refs("rsync") == [("guide.md", "Deploy with rsync, key [secret]")]
    (root / "guide.md").write_text(
        "# Guide\n\n" + "Filler words here. " * 200 + "\n\n## Deploying\n\nUse the helm chart."
    )
    assert (refs("rsync"), refs("helm")[0][1].endswith("Use the helm chart.")) == ([], True)
    (root / "guide.md").unlink()
    assert refs(f"helm {TOKEN}") == []
    assert Query.objects.values_list("text", "sufficient").last() == ("helm [secret]", False)


def test_an_entry_whose_file_has_changed_is_flagged(project):
    (file := Path(project.path) / "app.py").write_text("PORT = 1\n")
    service.add(project, [Fact("The port is set in app.py.")], source="import", by="me")
    assert service.find(project, "port", "me").hits[0].stale == []
    file.write_text("PORT = 2\n")
    assert service.find(project, "port", "me").hits[0].stale == ["app.py"]


@given(st.lists(st.sampled_from(["word", " ", ". ", "\n", "\n\n", "\n# ", "y" * 700]), max_size=40).map("".join))
def test_passages_fit_and_lose_nothing(text):
    parts = library.passages(text)
    assert all(0 < len(part) <= library.PASSAGE for part in parts)
    assert "".join("".join(parts).split()) == "".join(text.split())
