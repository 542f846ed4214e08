"""The chat with Vannevar: sourced answers, the overview, and a few commands."""

import re
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _
from pydantic import Field

from kb import blocks, health, markers, secrets, words
from kb.entries import Fact
from kb.models import Message, Query
from kb.oracle import Unavailable
from orchestration.knowledge import curating, service
from orchestration.knowledge.vannevar import Vannevar
from sdd.drafts import Shape, Text
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import fold, printable

LONGEST = 20_000
# A question about the knowledge base itself has one of the first words, and nothing beyond the second.
ABOUT_ITSELF = re.compile(
    r"status|overview|health|know|entries|kb|knowledge|estado|visao|saude|sabe|entradas|conhecimento"
)
AROUND = re.compile(
    r"an?|are|base|big|do|does|doing|give|have|how|in|is|its?|many|me|much|of|s|show|the|there|this|we|what|your?"
    r"|anda|como|d[ae]|e|esta|existem|geral|ha|mostre|na|o|qual|quantas|que|tem|temos|voce"
)


class Answer(Shape):
    answer: Text = Field(description="A few sentences. Empty if the passages do not answer the question.")
    sources: list[int] = Field([], description="The numbers of the passages that it rests on.")


def say(project: Project, author: str, text: str) -> list[Message]:
    """Gives Vannevar's replies."""
    text, heard = printable(text).replace("\r\n", "\n").strip(), markers.Markers()
    if not 0 < len(text) <= LONGEST:
        raise BadInput(_("Write a message of up to %(count)s characters.") % {"count": LONGEST}, "")
    if plain := secrets.scrub(heard.take(text).strip()):
        Message.objects.create(project=project, author=author, text=plain)
    replies = _act(project, author, heard)
    if plain and (not heard or plain.startswith("/")):
        replies.append(_reply(project, author, plain))
    replies = replies or [{"text": _("That is too short to keep or to look up.")}]
    return [Message.objects.create(project=project, author=service.VANNEVAR, **reply) for reply in replies]


def _act(project: Project, author: str, heard: markers.Markers) -> list[dict[str, Any]]:
    said = []
    for text, kind in heard.facts.items():
        outcome = service.add(project, [Fact(text, kind)], source="chat", by=author)
        refused, kept = _("That holds what looks like a secret, so it is not kept."), _("Remembered: %(text)s")
        said.append(refused if outcome.refused else kept % {"text": text[:200]})
    for slug, body in heard.blocks.items():
        try:
            blocks.propose(project, slug, body, author)
            said.append(_("Proposed for the block %(name)s.") % {"name": slug})
        except BadInput as error:
            said.append(error.problem)
    said += [service.TOOLS[tool](project) for tool in heard.tools]
    return [*({"text": text} for text in said), *(_answer(project, author, text) for text in heard.questions[:5])]


def _reply(project: Project, author: str, text: str) -> dict[str, Any]:
    command, *rest = text.split(maxsplit=1)
    try:
        match command.lower():
            case "/curate":
                return {"text": curating.curate(project).report}
            case "/reindex":
                return {"text": service.reindex(project)}
            case "/skills":
                return {"text": _("Skills proposed: %(count)s.") % {"count": len(curating.propose_skills(project))}}
            case "/kb":
                text = "".join(rest) or "status"
            case unknown if unknown.startswith("/") and unknown[1:].isalpha():
                return {"text": _("The commands are /kb, /curate, /reindex and /skills.")}
    except Unavailable as reason:
        return {"text": str(reason)}
    telling = [word for word in fold(text).split() if not AROUND.fullmatch(word)]
    if telling and all(map(ABOUT_ITSELF.fullmatch, telling)):
        card = service.overview(project)
        return {"text": health.summary(card), "card": card}
    return _answer(project, author, text)


def _answer(project: Project, author: str, question: str) -> dict[str, Any]:
    """A model writes the answer only from what was found. Without one, the sources themselves are the answer."""
    found = service.find(project, question, author, wait=True, purpose=Query.Purpose.CONSULT)
    unknown = {"text": _("The knowledge base has nothing on this yet.")}
    if not found.sufficient:
        return unknown
    hits = [hit for hit in found.hits if hit.on_topic]
    text = "\n\n".join([_("No model gave a sourced answer. This is the closest that is known:"), hits[0].text])
    with suppress(Unavailable):
        passages = [{"type": hit.kind, "text": markers.inert(hit.text), "stale": bool(hit.stale)} for hit in found.hits]
        written, own = Vannevar(project)("answer", Answer, question=question, passages=passages), markers.Markers()
        cited = [hit for number, hit in enumerate(found.hits, 1) if number in written.sources]
        if not written.answer:
            return unknown
        answer = secrets.scrub(own.take(written.answer).strip())
        if sources := [hit for hit in cited if words.shared(answer, hit.text)]:  # Else it rests on nothing.
            text, hits = answer, sources
    return {"text": text, "sources": [hit.as_json() for hit in hits]}
