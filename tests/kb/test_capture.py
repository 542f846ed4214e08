import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from kb import blocks, entries, graph, jsonl, library
from kb.entries import Fact
from kb.markers import Markers
from kb.models import Entry, Proposal
from sdd.errors import BadInput
from tests.support.factories import EpicFactory, TaskFactory
from tests.support.secrets import TOKEN


def test_the_markers_and_their_rules():
    heard = Markers()
    text = heard.take(
        "A [[remember type=FIX: use items[0]]] b [[REMEMBER type=goal: not a learned type]] [[REMEMBER: short]]"
        "[[CONSULT: how?]][[CONSULT: x]][[KB: indexchat]][[KB: explode]] [[wiki link]] [[REMEMBER left open "
        "[[KB-BLOCK Stack]]\nDjango and Redis\n[[/KB-BLOCK]]"
    )
    assert text == "A  b   [[wiki link]] [[REMEMBER left open "
    assert heard == Markers(
        {"use items[0]": "fix", "not a learned type": "note"}, ["how?"], ["index-chat"], {"stack": "Django and Redis"}
    )


@pytest.mark.parametrize("fact", ["rows is List[List[int]] here", "use [[ -f .env ]] first", "an open [ bracket"])
def test_brackets_stay_in_a_fact(fact):
    heard = Markers()
    assert heard.take(f"[[REMEMBER type=business_rule: {fact}]] and [[Remember me]]") == " and [[Remember me]]"
    assert heard.facts == {fact: "business-rule"}


LINES = st.lists(st.tuples(st.sampled_from("abcde"), st.sampled_from(["", "1", "2", "3"])), max_size=6)


@pytest.fixture
def small_batches(monkeypatch):
    monkeypatch.setattr(library.batches, "__defaults__", (2,))


@pytest.mark.usefixtures("small_batches")
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=60)
@given(st.lists(LINES, max_size=3))
def test_every_text_of_an_import_is_served_once_however_the_file_was_edited(project, add, imports):
    Entry.objects.all().delete()
    for lines in imports:
        add(*(Fact(text, ref=ref) for text, ref in lines))
        served = list(Entry.objects.filter(Entry.SERVED).values_list("body", flat=True))
        assert ({text for text, _ in lines} - set(served), len(served)) == (set(), len(set(served)))


def test_saying_it_again_brings_an_entry_back_but_importing_it_again_does_not(add, found):
    add(Fact("Gliders need wind.", ref="g", files={"a.py": ("1", "1")}))
    entries.shelve(Entry.objects.get(), archived=True)
    assert (add(Fact("Gliders need wind.", ref="g")).duplicates, found("gliders")) == (1, [])
    add(Fact("Gliders need wind.", "decision", files={"a.py": ("2", "2")}), confidence=90)
    assert found("gliders") == ["Gliders need wind."]
    assert list(Entry.objects.values_list("type", "confidence", "files__blob")) == [("decision", 90, "2")]


def test_duplicates_updates_and_refusals(add, found):
    first = add(Fact("The port is 3000.", ref="port"), "The  port is\r\n3000.", Fact(f"Key {TOKEN}", ref="key"))
    assert vars(first) == {"added": 1, "updated": 0, "duplicates": 1, "refused": ["key"]}
    assert add(Fact("The port is 4000.", ref="port")).updated == 1
    assert (found("port"), Entry.objects.count()) == (["The port is 4000."], 1)
    assert add(Fact("One of two.", ref="file"), Fact("Two of two.", ref="file")).added == 2

    add(f"{'t' * 100}\n{'b' * 2000}")
    assert [len(text) for text in Entry.objects.values_list("title", "summary").last()] == [80, 1200]


def test_a_fact_outlives_the_epic_that_said_it_first_if_another_said_it_too(project, add, found):
    tasks = [TaskFactory(story__epic=EpicFactory(project=project)) for _ in range(2)]
    for task in tasks:
        add("Migrations are squashed.", claimed=True, task=task, epic=task.story.epic)
    assert found("migrations") == []
    entries.confirm(project, {entry: {} for entry in Entry.objects.order_by("pk")})
    assert (len(found("migrations")), Entry.objects.filter(Entry.SERVED).get().confidence) == (1, 80)
    for task, left in zip(tasks, (1, 0), strict=True):
        entries.set_status(project, Entry.objects.filter(epic=task.story.epic), "obsolete", restore=True)
        assert len(found("migrations")) == left


def test_the_graph_goes_two_hops_and_shows_only_what_is_served(add):
    near, far = TaskFactory(), TaskFactory()
    add("The seed.", Fact("One hop.", files={"a.py": ("", "")}), task=near)
    add(Fact("Two hops.", files={"a.py": ("", "")}), "Three hops.", task=far)
    add("Unlanded.", task=near, claimed=True)
    related = graph.related([Entry.objects.get(title="The seed.")])
    assert [(each.entry.title, each.link) for each in related[1:]] == [("One hop.", "task"), ("Two hops.", "file")]


def test_blocks_have_versions_and_a_proposal_cannot_undo_a_newer_one(project, found):
    blocks.save(project, "stack", "Django 4", "me")
    proposals = [blocks.propose(project, "stack", text, "dev") for text in ("Django 5 now", "Flask instead")]
    assert (blocks.propose(project, "stack", "Django 5 now", "qa"), found("Flask")) == (None, [])
    blocks.decide(proposals[0], "me", merge=True)
    with pytest.raises(BadInput, match="has changed since"):
        blocks.decide(proposals[1], "me", merge=True)
    assert blocks.expand(project, "Use {{ kb:Stack }}, {{kb:none}}") == "Use Django 5 now, {{kb:none}}"
    assert (found("django"), blocks.save(project, "stack", "Django 5 now", "me").versions.count()) == (
        ["Django 5 now"],
        2,
    )
    for write in (blocks.save, blocks.propose):
        with pytest.raises(BadInput, match="secret"):
            write(project, "keys", TOKEN, "me")
    assert Proposal.objects.count() == 2


def test_an_import_as_people_save_it(tmp_path):
    text = '\ufeff{"text": "a\u2028b", "ref": 7, "type": "Business Rule", "id": 1}\r\n\r\n'
    text += ' \ufeff{"text": "c", "ref": null}'
    (tmp_path / "in").write_bytes(text.encode())
    assert [(f.text, f.ref, f.type) for f in jsonl.facts(tmp_path / "in")] == [
        ("a\u2028b", "7", "business-rule"),
        ("c", "", "note"),
    ]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ('{"text": "cut', "not JSON"),
        ("[" * 100_000, "not JSON"),
        ('{"txt": "a"}', 'no "text"'),
        ('{"text": " "}', "from 1 to"),
        ('{"text": "a", "ref": []}', '"ref"'),
        ('{"text": "a", "type": "decison"}', "Did you mean `decision`"),
    ],
    ids=range(6),
)
def test_a_broken_line_is_named(tmp_path, line, said):
    (tmp_path / "in").write_text(f'{{"text": "fine"}}\n\n{line}\n')
    with pytest.raises(BadInput, match=rf"(?s)in:3: .*{said}"):
        jsonl.facts(tmp_path / "in")
