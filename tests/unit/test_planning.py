import json
import subprocess
from itertools import permutations

import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestration.agents import replies
from orchestration.bob import destructive, drafts, shapes, surface, tree
from orchestration.bob.steps import STEPS, Work
from orchestration.bob.surface import Signal
from orchestration.models import Session
from sdd.drafts import Piece, StorySpec, graph_faults, story_faults
from sdd.errors import BadInput
from sdd.formats import story_file
from sdd.formats.task_plan import author
from sdd.verdicts import Unreadable
from tests.support.bob import story

SETTINGS = ".dera-core/project-config.yaml"


def spec(key="S1", after=(), **fields):
    return StorySpec(**story(key, after, **fields)).assigned()


@pytest.mark.parametrize(
    ("files", "path"),
    [
        ([], "greenfield"),
        (["README.md", "LICENSE", ".gitignore", SETTINGS, "docs/prd/PRD.md"], "greenfield"),
        (["requirements.txt"], "onboarding"),
        (["src/Main.hs", "ARCHITECTURE.md"], "onboarding"),
        (["handbook/intro.md"], "onboarding"),
        (["main.zig", SETTINGS], "brownfield"),
        (["a.js", "stories/Button.stories.tsx", "docs/guide.md", ".dera-core/local-config.yaml"], "brownfield"),
        (["a.go", SETTINGS, "ARCHITECTURE.md"], "enhancement"),
        (["a.go", SETTINGS, "docs/architecture.md"], "enhancement"),
        (["a.go", SETTINGS, "docs/stories/1.1.story.md"], "enhancement"),
        ([SETTINGS, "docs/ARCHITECTURE/ARCHITECTURE.md"], "enhancement"),
    ],
)
@pytest.mark.parametrize("repository", [False, True])
def test_the_decision_tree(tmp_path, files, path, repository):
    if repository:
        subprocess.run(["git", "init", "-q"], cwd=tmp_path, check=True)
    for name in files:
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    assert tree.detect(tmp_path).path == path


def test_the_first_criterion_wins_whatever_the_order_of_the_signals():
    order = ["C005", "C002", "C004", "C001", "C006", "C003", "C007"]
    for kinds in permutations(order):
        assert [s.kind for s in surface.unanswered(Session(), [Signal(k, k, "") for k in kinds])] == order
    assert [s.kind for s in surface.unanswered(Session(granted=["C005"]), [Signal(k, k, "") for k in order])] == order[
        1:
    ]
    assert {"C003", "C004", "C005", "C007", "blocked"}.isdisjoint(surface.ROUTINE)


@pytest.mark.parametrize(
    ("path", "text", "destroys"),
    [
        ("db/2.sql", "drop table users;", True),
        ("db/2.sql", "DELETE FROM users;", True),
        ("app/migrations/0002.py", "migrations.RemoveField(model_name='a', name='b')", True),
        ("deploy.sh", 'rm -rf "$TARGET"/*', True),
        ("release.sh", "git push origin main --force", True),
        ("db/2.sql", "TRUNCATE users;", True),
        ("db/2.sql", "alter table users drop email;", True),
        ("app.py", 'cursor.execute("drop table users")', True),
        ("app.py", "User.objects.all().delete()", True),
        ("db/2.sql", "ALTER TABLE users DROP CONSTRAINT c;", False),
        ("run.sh", """trap 'rm -rf "$tmp"' EXIT; rm -rf $(BUILD) /root/.cache *.egg-info""", False),
        ("grid.js", "// DROP TABLE here\nfunction dropColumn(e) {}\n<p>Drag and drop column headers</p>", False),
        ("db/2.sql", "DELETE FROM users WHERE id = ?;", False),
        ("db/2.down.sql", "DROP TABLE tokens;", False),
        (
            "alembic/versions/a.py",
            "def upgrade():\n op.create_table('t')\ndef downgrade():\n op.drop_table('t')",
            False,
        ),
        ("Makefile", "rm -rf build dist", False),
        ("Dockerfile", "RUN rm -rf /var/lib/apt/lists/*", False),
    ],
)
def test_what_counts_as_destructive(path, text, destroys):
    assert any(destructive.lines_in(path, text.split("\n"))) == destroys


@pytest.mark.parametrize(
    ("stories", "said"),
    [
        ([], "between 1 and 500"),
        ([spec("S 1")], "not up to 20 letters"),
        ([spec("../x")], "not up to 20 letters"),
        ([spec("S1"), spec("s1")], "used twice"),
        ([spec("S1", ["S2"]), spec("S2", ["S1"])], "cycle: S1 -> S2 -> S1"),
        ([spec("S1", ["S7"])], "S7, which is not in the plan"),
        ([spec("S1")], "Nothing covers the user story US-01"),
    ],
)
def test_faults_of_a_plan(stories, said):
    assert said in " ".join(graph_faults(stories, ["US-01"]))


@pytest.mark.parametrize(
    ("fields", "kind", "said"),
    [
        ({"criteria": [" "]}, "new_feature", "no acceptance criteria"),
        ({"files": [], "tests": []}, "new_feature", "no files"),
        ({"tests": []}, "tech_debt", "no test file"),
        ({"files": ["/etc/hosts"]}, "new_feature", "no agent may write"),
        ({"files": [SETTINGS]}, "new_feature", "no agent may write"),
        ({"executor": "@Architect"}, "new_feature", "both executor and quality gate"),
        ({"size": "large"}, "bug_fix", "has to be small"),
        ({"tests": ["src/lib.rs"]}, "bug_fix", "test file of its own"),
    ],
)
def test_the_checklist(fields, kind, said):
    assert said in " ".join(story_faults(spec(**fields), kind))
    assert story_faults(spec(), kind) == story_faults(spec(files=["README.md"], tests=[]), kind) == []


PIECES = [
    "## Acceptance criteria",
    "## 4. Aceite Técnico",
    "- [ ] x",
    "```",
    "---",
    "<!--",
    "| a | b |",
    "é",
    "\n",
    "\n\n",
    "a: b",
    "word ",
]
PROSE = st.lists(st.sampled_from(PIECES), max_size=8).map("".join)
LINE = st.lists(st.sampled_from(["a", " | ", "`b`", ": ", "#", "é", " ", "'"]), max_size=5).map(
    lambda p: "Do " + "".join(p) + "it"
)


@given(LINE, PROSE, st.lists(LINE, min_size=1, max_size=3))
def test_what_planners_write_cannot_change_what_their_files_ask_for(title, description, criteria):
    written = spec(title=title, description=description, criteria=criteria, destructive=[title])
    read = story_file.read(story_file.write(written), "S1.story.md")
    assert read.model_dump(exclude={"description"}) == written.model_dump(exclude={"description"})

    tasks = [
        Piece(**story(f"S1.T{n}", ["S1.T1"] * (n > 1), title=title, description=description, criteria=criteria))
        for n in (1, 2)
    ]
    plan = drafts.read_task_plan(author.compose(written, description, tasks, {}, []), "")
    assert [(t.id, t.criteria, t.files, t.depends_on) for t in plan.tasks] == [
        (t.id, t.criteria, t.paths, t.depends_on) for t in tasks
    ]


def test_a_story_file_as_a_person_edits_it():
    text = "---\nID: 7.4\nType: UI\nFiles: src\\a.js\ndepends-on:\ntests:\n  - t/a.test.js\n---\n\n#  Log in\nAbout.\n"
    text += "### CRITÉRIOS DE ACEITAÇÃO\n* [X] One,\n  wrapped\n\n1. Two\n\n## Notes\nKeep this.\n"
    read = story_file.read(text, "")
    assert (read.id, read.executor, read.paths) == ("7.4", "yoko", ["src/a.js", "t/a.test.js"])
    assert (read.criteria, "Keep this." in read.description) == (["One, wrapped", "Two"], True)
    with pytest.raises(BadInput, match="Did you mean `files`"):
        story_file.read(text.replace("Files", "fils"), "")


def test_every_schema_is_strict():
    def check(schema):
        assert not {"default", "minLength"} & schema.keys()
        assert "$ref" not in schema or len(schema) == 1
        if "properties" in schema:
            assert (schema["required"], schema["additionalProperties"]) == (list(schema["properties"]), False)
        inner = [*schema.get("properties", {}).values(), *schema.get("$defs", {}).values(), *schema.get("anyOf", [])]
        for each in [*inner, *filter(None, [schema.get("items")])]:
            check(each)

    for shape in [shapes.Redraft, *(step.shape for step in STEPS.values() if isinstance(step, Work))]:
        check(replies.schema_of(shape))


def test_an_answer_is_the_last_whole_object():
    answer = json.dumps({"stories": [story("S1")]}, indent=2)
    assert replies.parse(f'{{"log": 1}}\nHere:\n```json\n{answer}\n```', shapes.Stories).stories[0].id == "S1"
    for broken in ["Sure!", answer[:-8], '{"stories": [{"id": "S1"}]}']:
        with pytest.raises(Unreadable):
            replies.parse(broken, shapes.Stories)


def test_only_the_end_of_an_executors_text_can_be_a_question():
    asked = '{"question": {"kind": "access", "text": "A key?"}}'
    assert replies.question_in(f"I cannot.\n```json\n{asked}\n```\n").kind == "access"
    for text in [
        f"{asked}\nI settled it myself.",
        '{"question": {"kind": "choice" | "access"}}',
        '{"question": "x"}',
        "",
    ]:
        assert replies.question_in(text) is None


@pytest.mark.parametrize(
    ("line", "allowed"),
    [("ALTER TABLE users DROP COLUMN email;", True), ("DROP TABLE users;", False), ("DROP TABLE orders;", False)],
)
def test_an_allowed_action_covers_only_what_it_names(line, allowed):
    raised = list(destructive.lines_in("2.sql", [line], ["Drops the email column of users."]))
    assert bool(raised) != allowed
    assert spec(destructive=["None", "n/a"]).destructive == []
