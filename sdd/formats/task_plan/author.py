"""Writing a new SDD plan, in that format's own words, for a story that needs several tasks."""

from collections.abc import Collection, Mapping, Sequence

from sdd.drafts import Piece, StorySpec
from sdd.formats.story_file import nested

ENTRY, SPEC = "task_plan.md", "spec_tech.md"


def compose(
    story: StorySpec, spec: str, tasks: Sequence[Piece], companions: Mapping[str, str], existing: Collection[str]
) -> dict[str, str]:
    """The plan's files, by name within its folder. `existing` are the repository's files."""
    rows = [
        _row(task.id, task.title, f"[{task.id}](tasks/{task.id}.md)", ", ".join(task.depends_on) or "—", "A Fazer")
        for task in tasks
    ]
    traces = [
        _row(name, ", ".join(task.id for task in tasks if name in task.user_stories), "Coberta")
        for name in story.user_stories
    ]
    plan = [
        f"# Plano de tasks - {story.title}",
        "## 1. Identificação",
        _fields(
            {"Feature/Projeto": story.title, "Status": "Aprovado"}
            | {label: f"`{path}`" for label, path in companions.items()}
        ),
        "## 4. Lista de Tasks",
        _table(["ID", "Nome da Task", "Arquivo", "Dependências", "Status"], rows),
        "## 5. Rastreabilidade: User Stories → Tasks",
        _table(["User Story", "Tasks Relacionadas", "Status"], traces),
        "## 7. Critérios de Conclusão Geral",
        _boxes(story.criteria),
    ]
    files = {ENTRY: plan, SPEC: [spec], **{f"tasks/{task.id}.md": _task(task, existing) for task in tasks}}
    return {name: "\n\n".join(parts) + "\n" for name, parts in files.items()}


def _task(task: Piece, existing: Collection[str]) -> list[str]:
    fields = {
        "ID": task.id,
        "Nome da Task": task.title,
        "Status": "A Fazer",
        "Dependências": ", ".join(task.depends_on) or "Nenhuma",
        "User Stories Relacionadas": ", ".join(task.user_stories) or "Nenhuma",
    }
    return [
        f"# {task.id} - {task.title}",
        *("## 1. Identificação", _fields(fields)),
        *("## 2. Objetivo da Task", nested(task.title)),
        *("## 3. Descrição Detalhada", nested(task.description)),
        *("## 4. Aceite Técnico", _boxes(task.criteria)),
        "## 5. Arquivos Impactados",
        *("### 5.1 Arquivos a Criar", _paths([path for path in task.paths if path not in existing])),
        *("### 5.2 Arquivos a Modificar", _paths([path for path in task.paths if path in existing])),
        *("## 6. Testes", _paths(task.tests)),
        *("## 8. Checklist Final", _boxes(["Código implementado conforme SPEC_TECH", "Aceite técnico atendido"])),
    ]


def _fields(values: Mapping[str, str]) -> str:
    return "\n".join(f"- **{name}**: {value}" for name, value in values.items())


def _row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def _table(header: list[str], rows: list[str]) -> str:
    return "\n".join([_row(*header), "|---" * len(header) + "|", *rows])


def _boxes(texts: Sequence[str]) -> str:
    return "\n".join(f"- [ ] {text}" for text in texts)


def _paths(paths: Sequence[str]) -> str:
    return "\n".join(f"- `{path}`" for path in paths) or "- Nenhum"
