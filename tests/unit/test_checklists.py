"""Spec Kit, Kiro, OpenSpec and BMAD. With `--plans`, the public plans in that folder too."""

import json
import re
import unicodedata

import pytest

from sdd.errors import BadInput
from sdd.formats import read_plan, write_progress
from sdd.plan import Mark, Progress
from tests.support.plans import PLANS, SPECKIT, STORY

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "nbsp": lambda text: re.sub(r"(?m)^(##+) ", "\\1\xa0", text),
    "bom": lambda text: f"\ufeff{text}",
    "stars": lambda text: re.sub(r"(?m)^( *)- ", r"\1* ", text),
    "tabs": lambda text: re.sub(r"(?m)^(  )+(?=- )", lambda indent: "\t" * (len(indent[0]) // 2), text),
    "spaced": lambda text: re.sub(r"(?m)^( *- \[.*)$", r"\1  ", text).replace("\n#", "\n\n\n#"),
}


@pytest.fixture
def plan(tmp_path):
    def make(files, saved=str):
        for name, text in ({"tasks.md": files} if isinstance(files, str) else files).items():
            (tmp_path / name).write_bytes(saved(text).encode())
        return read_plan(tmp_path)

    return make


def order(tasks):
    return {task.id: " ".join(task.depends_on) for task in tasks}


def written(plan, keys):
    steps = {unit.id: [name for name, mark in unit.steps.items() if mark == Mark.OPEN] for unit in plan.units}
    progress = Progress(frozenset(keys), sources={unit.id: unit.source for unit in plan.units}, steps=steps)
    texts = {file.name: file.read_bytes().decode() for file in plan.files}
    return write_progress(plan.format, texts.get, plan.path.name, "", progress)


def test_spec_kit_keeps_stories_parallel_and_tests_with_their_code(plan):
    read = plan(SPECKIT)
    assert order(read.tasks) == {
        "T001": "",
        "T002": "T001",
        "T003": "T001",
        "T004": "T002 T003",
        "T005": "T002 T003 T004",
        "T005a": "T005",
        "T006": "T002 T003",
        "T007": "T005a",
        "T008": "T005a T006 T007",
    }
    assert order(read.units) == {
        "T001-T003": "",
        "T004-T005a": "T001-T003",
        "T006": "T001-T003",
        "T007": "T004-T005a",
        "T008": "T004-T005a T006 T007",
    }
    setup, lending = read.units[:2]
    assert (read.format, setup.files, lending.user_stories) == ("speckit", ["shelf/load.py", "shelf/save.py"], ["US1"])
    assert [name in lending.description for name in ("T004", "T005 ", "T005a")] == [True, True, False]


def test_a_phase_of_failing_tests_lands_with_the_phases_that_satisfy_it(plan):
    phases = ["Setup", "Tests First (TDD)", "Core", "Integration", "Polish"]
    steps = ["Make it", "Contract test in tests/test_a.py", "Write a/b.py", "Connect it", "Tidy up"]
    text = "".join(
        f"## Phase 3.{n}: {a}\n- [ ] T00{n} {b}\n" for n, (a, b) in enumerate(zip(phases, steps, strict=True))
    )
    assert [unit.id for unit in plan(text).units] == ["T000", "T001-T003", "T004"]


def test_kiro_follows_its_waves(plan):
    read = plan(PLANS["kiro"])
    assert order(read.tasks) == {
        "1": "1.1 1.2 1.10",
        "1.1": "",
        "1.2": "",
        "1.10": "1.1 1.2",
        "2": "1.10",
        "3": "3.1 3.2",
        "3.1": "2",
        "3.2": "2",
    }
    assert (read.format, [task.id for task in read.tasks if task.optional]) == ("kiro", ["1.10"])
    assert "- 1 Catalogue\n- 1.2 Author model\n  - Keep both names" in read.units[0].description


def test_openspec_numbers_bare_boxes_and_a_stated_order_beats_position(plan):
    read = plan(PLANS["openspec"])
    assert order(read.tasks) == {"1.1": "1.2 1.2.1", "1.2": "1.2.1", "1.2.1": "", "2.1": "1.1", "2.2": "2.1"}
    assert (read.format, [unit.id for unit in read.units]) == ("openspec", ["1.2.1-1.1", "2.1-2.2"])


def test_bmad_goes_by_number_and_writes_its_own_words(plan):
    read = plan(PLANS["bmad"])
    assert order(read.tasks) == {"1.1": "", "1.2": "1.1", "1.10": "1.2"}
    assert read.tasks[1].criteria == ["It lists books - by title", "It counts them"]
    assert "1 stories have no file yet" in read.notes[0]
    files = written(read, ["1.2", "1.10"])
    assert ("Status: done\n" in files["1-2-count.md"], "| 🔄 Done |" in files["1-10-sort.md"]) == (True, True)
    assert ("[x] Write it" in files["1-2-count.md"], "[ ] Some day" in files["1-2-count.md"]) == (True, True)
    assert "1-2-count: done  # next\n  1-3-lend: backlog" in files["sprint-status.yaml"]


def test_a_heading_for_each_task_makes_its_boxes_criteria(plan):
    read = plan(PLANS["headed"])
    assert (order(read.tasks), read.tasks[1].criteria) == ({"SH-001": "", "SH-002": "SH-001"}, ["A book can be lent"])
    assert written(read, ["SH-002"])["tasks.md"].endswith(
        "Complete\n- **Dependencies**: SH-001\n- [x] A book can be lent\n"
    )


def test_steps_that_are_headings_are_grouped_like_any_and_marked_where_they_can_be(plan):
    text = "## Phase 1: Setup\n### T001 Make it ✅\n## Phase 2\n### T002 [P] [RED]: Lending\n**File**: `tests/a.py`\n"
    text += "## Phase 3: Core\n### T003 - Lend\n**Status**: Pending\n### T004 Remind\n- [ ] It is sent\n"
    read = plan(text)
    assert [(unit.id, unit.mark, unit.files) for unit in read.units] == [
        ("T001", "done", []),
        ("T002-T004", "open", ["tests/a.py"]),
    ]
    done = written(read, ["T002-T004"])["tasks.md"]
    assert done == text.replace("Lending", "Lending ✅").replace("Pending", "Done").replace("[ ]", "[x]")
    assert [(task.mark, task.digest) for task in plan(done).tasks] == [("done", task.digest) for task in read.tasks]


def test_a_status_that_was_left_empty_is_written_on_its_own_line(plan):
    read = plan(PLANS["headed"]["tasks.md"].replace(" In Progress", ""))
    assert "- **Status**: Complete\n- **Dependencies**: SH-001" in written(read, ["SH-002"])["tasks.md"]


def test_an_open_unit_is_still_waited_for_behind_a_finished_one(plan):
    assert order(plan("## 1. A\n- [ ] 1.1 a\n## 2. B\n- [x] 2.1 b\n## 3. C\n- [ ] 3.1 c\n").units)["3.1"] == "1.1"


@pytest.mark.parametrize("saved", SAVED)
@pytest.mark.parametrize("name", PLANS)
def test_a_file_as_people_save_it_reads_and_is_written_like_the_clean_one(plan, name, saved):
    def facts(read):
        return [(task.id, task.title, task.mark, task.depends_on, task.criteria) for task in read.tasks + read.units]

    clean = plan(PLANS[name])
    done = written(clean, keys := [unit.id for unit in clean.units if unit.mark == Mark.OPEN])
    other = plan(PLANS[name], SAVED[saved])
    assert facts(other) == facts(clean)
    assert written(other, keys) == {file: SAVED[saved](text) for file, text in done.items()}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("- [ ] T001 a\n- [ ] T001 b\n", "tasks.md:2: The id T001 is repeated"),
        ("- [ ] T001 a, depends on T002\n- [ ] T002 b, depends on T001\n", r"tasks.md:\d: .* cycle"),
        ("## A\n- [ ] T001 a\n- [ ] T002 b\n## B\n- [ ] T002 c\n", "tasks.md:5: The id T002 is repeated"),
        ("- [ ] T1 a\n" * 100_001, "more than 100,000 lines"),
        ("# Notes\nNothing here.\n", "Spec Kit, Kiro and OpenSpec"),
        ("".join(f"- [ ] T{n} a\n" for n in range(5001)), "more than 5,000"),
    ],
    ids=range(6),
)
def test_what_cannot_be_run_is_refused(plan, text, said):
    with pytest.raises(BadInput, match=said):
        plan(text)


@pytest.mark.parametrize(
    "said",
    [
        "Setup → US1 → US2",
        "User Story 2: not blocked by US3, depends on User Stories 1 and 7",
        "Phase 3: needs Phase 2",
        "\nUS1\n ↓\nUS2\n ↓\nUS3 (parallel)",
        "\nSetup\n├─> US1\n│   └─> US2\n└─> US3",
    ],
)
def test_a_stated_order_of_stories_is_kept(plan, said):
    text = "".join(f"## Phase {n + 1}: User Story {n}\n- [ ] T00{n} Do it\n" for n in (1, 2, 3))
    assert order(plan(f"{text}## Dependencies\n- {said}\n").units) == {"T001": "", "T002": "T001", "T003": ""}


def test_an_approval_comes_before_the_unit_that_it_stood_in_and_a_red_test_stays_with_its_fix(plan):
    text = "## Phase 1\n- [ ] 1. Explore the bug\n  - This test MUST FAIL on unfixed code\n"
    text += "## Phase 2\n- [ ] 2. Get legal approval\n- [ ] 3. Fix src/a.py\n- [ ] 4. Manual cross-browser check\n"
    units = plan(f"{text}- [ ] 5. Ask the LLM in src/b.py\n").units
    assert [(u.id, u.by_hand, u.depends_on[-1:]) for u in units] == [
        ("2", True, []),
        ("1-5", False, ["2"]),
        ("4", True, ["1-5"]),
    ]


def test_a_parent_is_judged_with_its_last_step_and_any_box_or_line_below_counts(plan):
    read = plan("# Implementation Plan\n- [ ] 1. Logout\n  - [!] 1.1 Test it\n\n**Port**: 80\n- [ x] 2. Login\n")
    assert (read.units[0].criteria[-1], read.tasks[2].mark) == ("Step 1 is done: Logout", Mark.DONE)
    assert "**Port**: 80" in read.units[0].description


def test_a_story_is_one_whatever_its_name_and_done_only_if_it_says_just_that(plan):
    story = STORY.format(id="1.1", status="Status: Complete rewrite needed\nDependencies: None (blocks 1.2)")
    read = plan(
        {"1-1-sales-report.md": story.replace("- by title", "AC1 of old"), "1-2.md": STORY.format(id="1.2", status="")}
    )
    assert (order(read.tasks), read.tasks[0].mark, len(read.tasks[0].criteria)) == (
        {"1.1": "", "1.2": "1.1"},
        "open",
        2,
    )


def test_a_step_differs_by_its_heading_and_by_who_does_it(plan):
    texts = [
        "## 1. A\n- [ ] 1.1 Test",
        "## 2. A\n- [ ] 2.1 Test",
        "## 1. B\n- [ ] 1.1 Test",
        "## 1. A\n- [ ] 1.1 [manual] Test",
    ]
    digests = [plan(text).tasks[0].digest for text in texts]
    assert [digests.index(digest) for digest in digests] == [0, 0, 2, 3]


def test_a_box_is_read_however_it_is_typed_or_else_it_is_a_doubt(plan):
    read = plan("-[ ] T001 a\n• [✅] T002 b\n- [  ] T003 c\n\n> [ ] T004 d\n")
    assert [task.mark for task in read.tasks] == ["open", "done", "open"]
    assert "do not begin a list item will not run, on line 5" in read.notes[0]
    assert written(read, ["T001-T003"])["tasks.md"].startswith("-[x] T001 a\n• [✅] T002 b\n- [x] T003 c")


def test_letter_case_plays_no_part_and_a_folder_names_the_plans_below_it(plan, tmp_path):
    read = plan({"TASKS.md": "- [ ] t001 [p] a, DEPENDS ON T002\n- [ ] t002 [p] b\n"})
    assert order(read.tasks) == {"t001": "t002", "t002": ""}
    (tmp_path / "specs/001-shelf").mkdir(parents=True)
    read.path.rename(tmp_path / "specs/001-shelf/tasks.md")
    with pytest.raises(BadInput, match="below it: 001-shelf"):
        read_plan(tmp_path / "specs")


def test_ids_of_any_depth_end_in_a_doubt(plan):
    read = plan("".join(f"- [ ] T1{'.1' * n} a\n" for n in range(80)))
    assert (len(read.tasks), "no id will not run, on line 11" in read.notes[0]) == (10, True)


def test_doubts_are_told(plan):
    notes = plan(
        "- [ ] T001 a, which depends on T009\n- [ ] Some day\n## Phase 2 (DEFERRED)\n- [ ] T002 b\n```\nx\n"
    ).notes
    assert [said in "".join(notes) for said in ("on line 2", "T001 names T009", "T002 is left out", "never ends")] == [
        True
    ] * 4


def test_numbering_that_starts_again_is_told_apart_and_a_closing_checklist_is_no_step(plan):
    part = "## {}\n- [ ] 1. Model\n  - [ ] 1.1 Fields\n- [ ] 2. Page, depends on 1.1\n".format
    text = f"# Implementation Plan\n{part('Books')}{part('Loans')}## Validation Checklist\n- [ ] 2. Page opens\n"
    read = plan(text)
    assert order(read.tasks) == {"1": "1.1", "1.1": "", "2": "1.1", "1_2": "1.1_2", "1.1_2": "2", "2_2": "1.1_2"}
    assert [said in "".join(read.notes) for said in ("step will not run, on line 11", ":7: the numbering")] == [
        True
    ] * 2
    done = written(read, [read.units[1].id])["tasks.md"]
    assert done == text.replace(part("Loans"), part("Loans").replace("[ ]", "[x]"))
    assert order(plan("- [ ] T001 Add it\n## Done when\n- [ ] T001 has tests\n").tasks) == {"T001": ""}


@pytest.mark.parametrize(
    ("title", "by_hand"),
    [
        ("Testar manualmente o login", True),
        ("Realizar teste manual no celular", True),
        (unicodedata.normalize("NFD", "Obter aprovação do jurídico"), True),
        ("Após o deploy, olhar as métricas", True),
        ("VALIDACAO MANUAL do fluxo", True),
        ("Escrever o manual do usuário", False),
        ("Revisão do manual", False),
        ("Permitir editar o preço manualmente", False),
    ],
)
def test_a_step_for_a_person_is_known_in_portuguese(plan, title, by_hand):
    assert plan(f"- [ ] T001 {title}\n").units[0].by_hand == by_hand


def test_a_portuguese_plan_keeps_red_tests_with_their_code_and_its_stories_parallel(plan):
    phases = {
        "Testes primeiro": "Criar teste de contrato",
        "Núcleo": "Criar src/a.py",
        "História de Usuário 1": "Listar",
        "História de Usuário 2": "Buscar",
        "História de Usuário 3": "Lembrar",
    }
    text = "".join(f"## Fase {n}: {a}\n- [ ] T00{n} {b}\n" for n, (a, b) in enumerate(phases.items(), 1))
    read = plan(f"{text}## Dependências\n- US2: não depende de US1\n- História 3: depende da História 1\n")
    assert order(read.units) == {"T001-T002": "", "T003": "T001-T002", "T004": "T001-T002", "T005": "T003"}


def test_steps_with_another_agent_or_model_make_a_unit_of_their_own(plan):
    read = plan("- [ ] T001 [haiku] a\n- [ ] T002 b\n  - Model: haiku\n- [ ] T003 [@ux] c\n  - Model: Book\n")
    assert [(u.id, u.model, u.mentions) for u in read.units] == [("T001-T002", "haiku", []), ("T003", "", ["ux"])]


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("- [ ] T001 [agent: ux] [P] Draw it", ["ux"]),
        ("- [ ] T001 Draw it [@ux]", ["ux"]),
        ("- [ ] [@ux] Draw it", ["ux"]),
        ("### SH-001 [@ux] Draw it\n- [ ] It is drawn", ["ux"]),
        ("- [ ] T001 Draw it\n  - **Agent**: `ux.v2` (the new one)", ["ux.v2"]),
        ("- [ ] T001 Draw it\n  - Agent: auto-fixer", ["auto-fixer"]),
        ("- [ ] T001 Draw it\n  - Agent: None", []),
        ("- [ ] T001 Thank [@ana](people/ana.md)", []),
        (STORY.format(id="1.1", status="Agente: default-dev"), ["default-dev"]),
    ],
)
def test_an_agent_is_read_wherever_a_task_states_it(plan, text, names):
    assert plan(text).units[0].mentions == names


def stories(**sections):
    """By the number after `1.`, each with this section at its end."""
    return {
        f"1.{n[1:]}.md": STORY.format(id=f"1.{n[1:]}", status="Blocked By: -") + text for n, text in sections.items()
    }


@pytest.mark.parametrize(
    ("said", "edges"),
    [
        ("- Story 1.1 must be complete", {"1.2": "1.1"}),
        ("- **Depends on:** story-1-3\n- **Blocks:** Story 1.1", {"1.2": "1.3", "1.1": "1.2"}),
        ("```\n1.1 (Base) → 1.2 (this story) → 1.3\n```", {"1.2": "1.1", "1.3": "1.2"}),
        ("### Blocks\n- Story 1.1", {"1.1": "1.2"}),
        ("Story 1.3 depends on this one", {"1.3": "1.2"}),
        ("- Depende da História 1.3", {"1.2": "1.3"}),
        ("Story 1.1 is NOT a dependency. Story 1.3 reuses it.\n- chalk 1.1, ora (^1.1)", {}),
    ],
)
def test_a_storys_section_on_dependencies_is_read(plan, said, edges):
    read = plan(stories(s1="", s2=f"## Dependencies\n{said}\n", s3=""))
    assert {name: others for name, others in order(read.tasks).items() if others} == edges


def test_an_index_orders_stories_by_wave_and_gets_their_marks(plan):
    table = "| Story | Status | Blocked By |\n|---|---|---|\n"
    index = f"## Wave 1\n{table}| [1.3](1.3.md) | Draft | - |\n| 1.4 | Done | |\n\n"
    index += f"## Wave 2\n{table}| 1.1 | Draft | 1.2 |\n"
    files = stories(s1="", s2="## Dependencies\n- Requires Story 1.1\n", s3="", s4="", s5="")
    read = plan(files | {"INDEX.md": f"{index}\n- Story 1.2\n"})
    assert order(read.tasks) == {"1.1": "1.3 1.4", "1.2": "1.1 1.3 1.4", "1.3": "", "1.4": "", "1.5": "1.1 1.2"}
    doubts = ("own files count: 1.4", "INDEX.md:10: 1.1 cannot follow 1.2", "no wave has 1.5")
    assert [said in "".join(read.notes) for said in doubts] == [True] * 3
    assert written(read, ["1.3"])["INDEX.md"].startswith(index.replace("md) | Draft", "md) | Done"))


@pytest.mark.parametrize("name", ["debt.1", "EP-11.2", "T2-NO-MOTOR-1", "US0004", "468"])
def test_a_story_keeps_its_id_agents_and_model(plan, name):
    fields = (
        '---\nexecutor: "@dev + @ux"\nquality_gate: qa\nquality_gate_tools:\n- `npm test`\n- lint\nmodel: Opus\n---\n'
    )
    [task] = plan({"1.md": fields + STORY.format(id=name, status="")}).tasks
    assert (task.id, task.mentions, task.model) == (name, ["dev", "ux"], "opus")
    assert (task.gate, task.gate_tools) == (["qa"], ["npm test", "lint"])


def test_labelled_plans_are_read_as_their_labels_say(request, plan):
    folder = request.config.getoption("plans")
    cases = [(plan(PLANS["headed"]), "speckit", [{"id": "SH-001", "done": True}, {"id": "SH-002", "done": False}])]
    for file in (file for name in PLANS for file in (folder.glob(f"{name}/*/expected.json") if folder else [])):
        cases.append((read_plan(file.parent), file.parts[-3], json.loads(file.read_text())["tasks"]))
    for read, name, labels in cases:
        found = [(task.id, task.mark == Mark.DONE) for task in read.tasks]
        assert (read.format, found) == (name, [(label["id"], label["done"]) for label in labels]), read.path
        for task, label in zip(read.tasks, labels, strict=True):
            assert set(label.get("depends_on", [])) <= set(task.depends_on), (read.path, task.id)
