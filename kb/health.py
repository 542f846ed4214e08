"""The overview of a project's knowledge, from real counts."""

from typing import Any

from django.db.models import Count, Sum
from django.utils import timezone

from kb import library, model
from kb.models import Block, Curation, Entry, ModelRun, Proposal, Query, Skill
from sdd.models import Project

UNANSWERED = 5


def overview(project: Project) -> dict[str, Any]:
    known, state = Entry.objects.filter(project=project), library.of(project)
    rows = list(known.values_list("status", "claimed", "type").annotate(number=Count("pk")).order_by("-number"))
    last = Curation.objects.filter(project=project).order_by("pk").last()
    asked = Query.objects.filter(project=project).exclude(purpose=Query.Purpose.BRIEF).order_by("-pk")
    unanswered = dict.fromkeys(query.text[:200] for query in asked[:200] if query.text and not query.sufficient)
    why_not = model.fault() if model.name() else "DERA_KB_MODEL is none"
    return {
        "states": {
            name: sum(n for s, claimed, _, n in rows if s == name and not claimed) for name in Entry.Status.values
        },
        "unlanded": sum(n for status, claimed, _, n in rows if claimed and status == Entry.Status.ACTIVE),
        "types": {kind: n for status, claimed, kind, n in rows if status == Entry.Status.ACTIVE and not claimed},
        "documents": len(state.documents),
        "blocks": Block.objects.filter(project=project).count(),
        "chunks": state.size,
        "mode": "keywords" if why_not else "hybrid",
        "model": model.name() or None,
        "without_model": why_not or None,
        "awaiting_vectors": library.unembedded(project).count(),
        "proposals": Proposal.objects.filter(project=project, status=Proposal.Status.PROVISIONAL).count(),
        "provisional_skills": Skill.objects.filter(project=project, status=Skill.Status.PROVISIONAL).count(),
        "unanswered": list(unanswered)[:UNANSWERED],
        "curated_at": last and last.created_at.isoformat(),
        "gaps": last.gaps if last else [],
        "today": spent_today(project),
    }


def spent_today(project: Project) -> dict[str, Any]:
    runs = ModelRun.objects.filter(project=project, created_at__date=timezone.localdate())
    return runs.aggregate(runs=Count("pk"), priced=Count("usd"), usd=Sum("usd", default=0))


def summary(facts: dict[str, Any]) -> str:
    states = ", ".join(f"{count} {name}" for name, count in facts["states"].items() if count or name == "active")
    search = (
        f"keywords alone ({facts['without_model']})" if facts["without_model"] else f"keywords and {facts['model']}"
    )
    return (
        f"Entries: {states}; {facts['unlanded']} unlanded. "
        f"Documents: {facts['documents']}. Blocks: {facts['blocks']}.\n"
        f"Search: {search}, over {facts['chunks']} passage(s), of which {facts['awaiting_vectors']} await a vector."
    )
