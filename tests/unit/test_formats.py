import json
import shutil
import unicodedata
from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from orchestration.engine import tasklist
from sdd.errors import BadInput
from sdd.formats import read_plan, write_progress
from sdd.formats.task_plan.dependencies import Ids
from sdd.models import Story
from sdd.plan import Mark, Progress
from sdd.text import fold

SAMPLES = Path(__file__).parent.parent / "fixtures/sdd"


def pytest_generate_tests(metafunc):
    if "labelled" in metafunc.fixturenames:
        public = metafunc.config.getoption("plans")
        found = sorted(
            [*SAMPLES.glob("*/expected.json"), *(public.glob("taskmaster/*/expected.json") if public else [])]
        )
        metafunc.parametrize("labelled", found, ids=lambda path: path.parent.name)


def marked(plan, **progress):
    def read(name):
        file = plan.path.parent / name
        return file.read_bytes().decode() if file.exists() else None

    sources = {task.id: task.source for task in plan.tasks}
    return write_progress(plan.format, read, plan.path.name, plan.tag, Progress(sources=sources, **progress))


def essence(plan):
    return [
        (t.id, fold(t.title), t.mark, t.depends_on, t.files, [fold(c) for c in t.criteria + t.checklist])
        for t in plan.tasks
    ]


@pytest.fixture
def sample(tmp_path):
    return Path(shutil.copytree(SAMPLES / "encurtador", tmp_path / "v1"))


def edit(file, old, new):
    assert old in file.read_text()
    file.write_text(file.read_text().replace(old, new))


def test_a_labelled_plan_is_read_as_its_labels_say(labelled):
    expected = json.loads(labelled.read_text())
    for tag, tasks in {"": expected["tasks"], **expected.get("other_tags", {})}.items():
        plan = read_plan(labelled.parent / expected["entry"], tag)
        assert [(t.id, t.mark == Mark.DONE, set(t.depends_on)) for t in plan.tasks] == [
            (t["id"], t["done"], set(t["depends_on"])) for t in tasks
        ]


def test_the_later_form_has_file_tables_a_missing_spec_and_its_state_elsewhere():
    plan = read_plan(SAMPLES / "hand-edited")
    assert plan.tasks[0].title == "Validação de URLs (http|https)"
    assert plan.tasks[3].files == ["links/cli.py", "tests/test_cli.py", "links/__init__.py"]
    assert "tech_spec.md was not found" in plan.notes[0]
    files = marked(plan, done=frozenset(["T3"]), completed=2, total=5)
    assert set(files) == {"task_plan.md", "tasks/T3.md", "_run/sdd_state.yaml"}
    before = plan.path.read_text()
    assert files["task_plan.md"] == before.replace("T1 | Não | sonnet | A Fazer", "T1 | Não | sonnet | Concluído")


def test_a_tasks_model_goes_only_to_the_cli_that_knows_it(tmp_path):
    assert [task.model for task in read_plan(SAMPLES / "hand-edited").tasks] == [*["sonnet"] * 4, "haiku"]
    models = ["gpt-5-codex", "Claude Opus", "inherit", "llama"]
    (tmp_path / "tasks.json").write_text(json.dumps({"tasks": [{"id": name, "model": name} for name in models]}))
    plan = read_plan(tmp_path)
    tasks = tasklist.from_plan(plan, Story(), {})
    assert [task.model_for("codex") for task in tasks] == ["gpt-5-codex", "", "", ""]
    assert [task.model_for("claude") for task in tasks] == ["", "opus", "", ""]
    assert ["tasks.json:1: llama is no model" in note for note in plan.notes] == [True]


@pytest.mark.parametrize(("field", "agent"), [("auto-fixer", "auto-fixer"), ("", "ux"), ("Nenhum", "")])
def test_a_task_files_agent_wins_over_the_tables_unless_it_is_left_empty(tmp_path, field, agent):
    (tmp_path / "tasks").mkdir()
    (tmp_path / "task_plan.md").write_text("| ID | Nome | Agente |\n|-|-|-|\n| T1 | Draw | ux |\n")
    (tmp_path / "tasks/T1.md").write_text(f"# T1\n- **Agente**: {field}\n")
    assert read_plan(tmp_path).tasks[0].agent == agent


def test_taskmaster_may_list_its_agents(tmp_path):
    (tmp_path / "tasks.json").write_text('{"tasks": [{"id": 1, "agent": [" @ux", {}], "assignee": "none"}]}')
    assert read_plan(tmp_path).tasks[0].mentions == ["ux"]


SAVED_AS = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "decomposed": lambda text: unicodedata.normalize("NFD", text),
    "no accents": lambda text: unicodedata.normalize("NFD", text.replace("—", "-")).encode("ascii", "ignore").decode(),
    "stars": lambda text: text.replace("\n- ", "\n* "),
    "tabs": lambda text: text.replace(" | ", "\t|\t"),
    "blank rows": lambda text: text.replace("\n| T3", "\n\n| | | | | | |\n| T3"),
    "no final newline": str.rstrip,
    "title above": lambda text: f"Exported notes\n\n{text}" if text.startswith("#") else text,
    "bold": lambda text: text.replace("| T2 |", "| **T2** |").replace("| A Fazer", "| **A Fazer**"),
    "example in a fence": lambda text: text.replace("## 5. Ras", "```\n| T9 | x | x | T1 | x | x |\n```\n## 5. Ras"),
}


@pytest.mark.parametrize("variant", SAVED_AS)
def test_files_as_people_save_them_read_and_write_alike(sample, variant):
    clean = essence(read_plan(sample))
    for file in [*sample.rglob("*.md"), sample / "sdd_state.yaml"]:
        file.write_bytes(SAVED_AS[variant](file.read_text()).encode())
    plan = read_plan(sample)
    assert essence(plan) == clean

    files = marked(plan, done=frozenset(["T3"]), completed=1, total=5)
    for name in ("task_plan.md", "tasks/T3.md"):
        undone = files[name].replace("Concluído", "A Fazer").replace("Conclui\u0301do", "A Fazer").replace("[x]", "[ ]")
        assert undone.encode() == (sample / name).read_bytes() != files[name].encode()
    assert yaml.safe_load(files["sdd_state.yaml"])["steps"]["execution"]["tasks_completed"] == 1
    assert (
        ("\r" in files["sdd_state.yaml"])
        == ("\n" not in files["sdd_state.yaml"].replace("\r\n", ""))
        == (variant == "crlf")
    )


def test_a_block_is_written_and_later_cleared_without_a_trace(sample):
    plan = read_plan(sample)
    done = marked(plan, done=frozenset(["T1"]))
    for name, text in marked(plan, blocked={"T1": "Dera's checks"}).items():
        (sample / name).write_text(text)
    assert "| Bloqueado (Dera: Dera's checks) |" in plan.path.read_text()
    assert marked(plan, done=frozenset(["T1"])) == done


def test_a_state_file_is_never_created(sample):
    (sample / "sdd_state.yaml").unlink()
    assert set(marked(read_plan(sample), done=frozenset(["T1"]))) == {"task_plan.md", "tasks/T1.md"}


@pytest.mark.parametrize(
    "state",
    [
        "",
        "feature: x # kept",
        "steps:\nfeature: x # kept\n",
        "steps: {}  # kept\n",
        "steps:\n    execution: pending # kept\n    later: 1\n",
        "steps:\n  execution: {status: pending} # kept\n",
        "steps:\n  execution:\n    status:\n    summary: >\n      old\n      text\n# kept\nlast: [a]\n",
        "---\nsteps:\n  prd:\n    notes:\n      - one\n      - two # kept\n\nlast: 1\n",
    ],
)
def test_any_state_file_takes_the_counters_and_keeps_the_rest(sample, state):
    (sample / "sdd_state.yaml").write_text(state)
    written = marked(read_plan(sample), completed=5, total=5, ended=True)["sdd_state.yaml"]
    before, after = yaml.safe_load(state) or {}, yaml.safe_load(written)
    execution = {"status": "completed", "tasks_completed": 5, "tasks_total": 5, "summary": "5/5 tasks concluidas."}
    assert after == before | {
        "current_step": "execution",
        "steps": (before.get("steps") or {}) | {"execution": execution},
    }
    assert ("# kept" in written) == ("# kept" in state)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("—", []),
        ("Nenhuma (colide com T2)", []),
        ("**T1**, `t02` e T10", ["T1", "T2", "T10"]),
        ("T1 (não T3)", ["T1"]),
        ("T2–T10", ["T2", "T3", "T10"]),
        ("T1 a T3  # todas", ["T1", "T2", "T3"]),
        ("T1/T3", ["T1", "T3"]),
        ("T1<br>T2", ["T1", "T2"]),
        ("(T1, T2)", ["T1", "T2"]),
        ("No fim de T2", ["T2"]),
        ("Todas as anteriores", ["T1", "T2", "T3", "T10"]),
        ("T1, X7", ["T1", "X7"]),
        ("a base pronta", None),
    ],
)
def test_dependency_cells(cell, expected):
    assert Ids(["T1", "T2", "T3", "T10", "T11"]).dependencies(cell, "T11") == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "where", "said"),
    [
        ("tasks/T3.md", "**Dependências**: T1", "**Dependências**: T8", "T3.md:7", "depends on T8"),
        ("tasks/T1.md", "Nenhuma\n- **User", "T5\n- **User", "T1.md:7", "cycle: T1 -> T5 -> T4 -> T3 -> T1"),
        ("tasks/T1.md", "`links/codes.py`", "`../../etc/x`", "T1.md:22", "outside the repository"),
        ("task_plan.md", "| T1 | Não", "| o banco | Não", "task_plan.md:14", "name no task"),
        ("task_plan.md", "| T2 | Val", "|  | Val", "task_plan.md:13", "has no id"),
        ("task_plan.md", "de URLs", "de http|https", "task_plan.md:13", "7 cells"),
    ],
)
def test_a_mistake_is_named_by_file_and_line(sample, name, old, new, where, said):
    edit(sample / name, old, new)
    with pytest.raises(BadInput, match=f"{where}: .*{said}"):
        read_plan(sample)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (b'{"tasks": [\n{"id": 1,}]}', "json:2: This is not valid JSON"),
        (b'{"tasks": [\n{"id": 1},\n{"id": "1"}]}', "json:3: The id 1 is repeated"),
        (b'{"tasks": [\n{"title": "x"}]}', "json:2: This task's id"),
        (b'{"tasks": [\n{"id": 1, "dependencies": [1]}]}', "json:2: .* cycle: 1 -> 1"),
        (b'{"tasks": [{"id": 1, "dependencies": [7]}]}', "depends on 7"),
        (b'{"tasks": []}', "no tasks"),
        (b'{"a": {"tasks": [{"id": 1}]}, "b": {"tasks": [{"id": 1}]}}', "one of: a, b"),
        (b"[1]", "no task list"),
        (b'{\n"caf\xe9": 1}', "json:2: This file is not UTF-8"),
        (b"[" * 100_000, "nested too deeply"),
        (b" " * 10_000_001, "larger than 10 MB"),
        (json.dumps({"tasks": [{"id": n} for n in range(5001)]}).encode(), "more than 5,000"),
    ],
    ids=range(12),
)
def test_a_bad_taskmaster_file(tmp_path, content, said):
    (tmp_path / "tasks.json").write_bytes(content)
    with pytest.raises(BadInput, match=said):
        read_plan(tmp_path)


def test_taskmaster_ids_keep_their_spelling_and_a_subtask_stands_for_its_task(tmp_path):
    (tmp_path / "tasks.json").write_text(
        '{"tasks": [{"id": 2.10}, {"id": 3}, {"id": 4, "dependencies": [2.10, "3.1", "4.2"]}]}'
    )
    assert read_plan(tmp_path).tasks[2].depends_on == ["2.10", "3"]


@given(
    titles=st.lists(st.text() | st.just('"status": "pending"'), min_size=1, max_size=5),
    style=st.fixed_dictionaries(
        {"indent": st.sampled_from([None, 2, "\t"]), "ensure_ascii": st.booleans(), "sort_keys": st.booleans()}
    ),
    data=st.data(),
)
def test_taskmaster_write_back_changes_statuses_and_no_other_byte(tmp_path_factory, titles, style, data):
    def text(done):
        def tasks(done):
            return [
                {"title": title, "id": n, "status": "done" if str(n) in done else "pending"}
                for n, title in enumerate(titles)
            ]

        return "\ufeff" + json.dumps({"other": {"tasks": tasks([])}, "master": {"tasks": tasks(done)}}, **style)

    file = tmp_path_factory.getbasetemp() / "tasks.json"
    file.write_text(text([]))
    done = data.draw(st.frozensets(st.sampled_from([str(n) for n in range(len(titles))])))
    assert marked(read_plan(file), done=done) == {"tasks.json": text(done)}


@pytest.mark.parametrize(
    ("name", "old", "new"),
    [
        ("task_plan.md", "\n| T3", "\n\n**Fase 2**\n| T3"),
        (
            "task_plan.md",
            "\n| T3",
            "\n\n## Fase 2\n| ID | Nome | Arquivo | Depende de | P | Status |\n|-|-|-|-|-|-|\n| T3",
        ),
        ("task_plan.md", "Dependências", "Bloqueada por"),
        ("task_plan.md", "A Fazer", "Concluído parcialmente"),
        ("task_plan.md", "A Fazer", "Feito 50%"),
        ("tasks/T1.md", "- **Dependências**", "- **Dependentes**: T3\n- **Dependências**"),
    ],
)
def test_other_ways_to_say_the_same(sample, name, old, new):
    (sample / "tasks/T4.md").write_text("# T4\nOnly the table says what this follows.\n")
    clean = essence(read_plan(sample))
    edit(sample / name, old, new)
    assert essence(read_plan(sample)) == clean


def test_a_dependency_section_counts_and_an_empty_task_file_is_refused(sample):
    edit(
        sample / "tasks/T2.md",
        "## 6. Testes",
        "## Dependências\n- T1: os códigos, não T5\n- Bloqueia T4\n\n## 6. Testes",
    )
    assert read_plan(sample).tasks[1].depends_on == ["T1"]
    (sample / "tasks/T2.md").write_text("\n")
    with pytest.raises(BadInput, match="is empty"):
        read_plan(sample)
