"""What the commands of `dera kb` and `dera mcp` do and print."""

import getpass
import json
import sys
import textwrap
from pathlib import Path
from typing import Any, TypeVar

from django.db.models import Model
from django.utils.text import Truncator
from rich.console import Console
from rich.progress import Progress

from dera.terminal import put, put_json, say
from kb import blocks, curation, entries, graph, health, jsonl, library, model
from kb.entries import Fact, Outcome
from kb.models import Block, Curation, Entry, Message, Proposal, Skill
from orchestration.bob import tree
from orchestration.knowledge import chat, curating, mcp, service
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import printable, read_text

Row = TypeVar("Row", bound=Model)
LISTED = ["id", "type", "title", "status", "claimed", "confidence", "ref"]


class Shelf:
    def __init__(self, folder: Path, *, as_json: bool) -> None:
        self.project = Project.at(tree.root_of(folder))
        self.user = getpass.getuser()
        self.as_json = as_json

    def add(self, file: Path) -> None:
        self._add(jsonl.facts(file))

    def remember(self, text: str, kind: str) -> None:
        if self._add([jsonl.fact({"text": text, "type": kind}, "", 0)]).refused:
            raise SystemExit(1)

    def search(self, words: list[str] | None, batch: Path | None, limit: int) -> None:
        if (words is None) == (batch is None):
            raise BadInput("This takes either a question or --batch FILE.", 'For example: dera kb search "test setup"')
        questions = [record["text"] for _, record in jsonl.lines(batch)] if batch else [" ".join(words or [])]
        service.refresh(self.project)
        self._embed()
        for question in questions:
            found = service.find(self.project, question, self.user, limit=limit, wait=True)
            if self.as_json or batch:
                put(json.dumps(found.as_json()))
                continue
            if not found.sufficient:
                put("Nothing here is clearly about this." + (" The nearest:" if found.hits else ""))
            for hit in found.hits:
                stale = f"  possibly stale: {', '.join(hit.stale)}" if hit.stale else ""
                text = Truncator(" ".join(hit.text.split())).chars(300)
                put(f"{hit.score:.2f}  [{hit.kind}] {hit.ref}{stale}\n      {text}")

    def ask(self, text: str) -> None:
        replies = chat.say(self.project, self.user, text)
        sourced = [
            each.text + "".join(f"\nSource: {hit['ref']}, {hit['title']}" for hit in each.sources) for each in replies
        ]
        self._print({"replies": [{"text": each.text, "sources": each.sources} for each in replies]}, "\n".join(sourced))

    def entries(self, kind: str, status: str, limit: int) -> None:
        chosen = Entry.objects.filter(project=self.project)
        if kind:
            chosen = chosen.filter(type=jsonl.type_of(kind))
        if status:
            chosen = chosen.filter(status=status)
        service.refresh(self.project)
        rows = list(chosen.order_by("-updated_at", "-pk").values(*LISTED)[:limit])
        shown = [row | {"status": "unlanded"} if row["claimed"] and row["status"] == "active" else row for row in rows]
        lines = ["{id:>6}  {status:<10} {type:<14} {title}".format(**row) for row in shown]
        self._print({"entries": rows}, "\n".join(lines) or "There are no such entries.")

    def show(self, number: int) -> None:
        service.refresh(self.project)
        entry = self._one(Entry, pk=number)
        related = graph.by_type(graph.related([entry])[1:])
        facts = {name: getattr(entry, name) for name in [*LISTED, "summary", "body"]}
        facts |= {"paths": [file.path for file in entry.files.all()], "related": related}
        lines = [
            f"{each['id']:>6}  {kind:<14} {each['title']} ({each['link']})"
            for kind, some in related.items()
            for each in some
        ]
        self._print(
            facts, "\n".join([f"[{entry.type}] {entry.status}, confidence {entry.confidence}", entry.body, "", *lines])
        )

    def archive(self, number: int, *, archived: bool) -> None:
        entries.shelve(self._one(Entry, pk=number), archived=archived)
        say(f"Entry {number} is {'archived' if archived else 'active'}.")

    def health(self) -> None:
        model.ready(wait=True)
        facts = service.overview(self.project)
        notices = Message.objects.filter(project=self.project, unread=True)
        lines = [
            health.summary(facts),
            f"Waiting for you: {facts['proposals']} block proposal(s), {facts['provisional_skills']} skill(s).",
            "Vannevar today: {runs} run(s), ${usd:.2f} over the {priced} with a price.".format(**facts["today"]),
            *(f"Gap: {text}" for text in facts["gaps"]),
            *(f"Unanswered: {text}" for text in facts["unanswered"]),
            *(f"Notice: {notice.text}" for notice in notices),
        ]
        self._print(facts, "\n".join(lines))

    def reindex(self) -> None:
        said = service.reindex(self.project)
        self._embed()
        self._print(service.overview(self.project), said)

    def curate(self) -> None:
        done = curating.curate(self.project)
        facts = {"id": done.pk, **done.counts, "gaps": done.gaps, "report": str(curating.report_file(self.project))}
        undo = f"\nTo undo it: dera kb undo {done.pk}" if done.changes else ""
        self._print(facts, done.report + undo)

    def undo(self, number: int) -> None:
        say(f"Entries put back: {curation.undo(self._one(Curation, pk=number))}.")

    def block(self, slug: str, file: Path | None, title: str) -> None:
        if file or title:
            body = read_text(file) if file else self._one(Block, slug=printable(slug)).body
            blocks.save(self.project, slug, body, self.user, title)
        chosen = [self._one(Block, slug=printable(slug))] if slug else list(Block.objects.filter(project=self.project))
        lines = [
            block.body if slug and not file else f"{block.slug}  v{block.version}  {block.title}" for block in chosen
        ]
        rows = [{"slug": each.slug, "title": each.title, "version": each.version, "body": each.body} for each in chosen]
        self._print({"blocks": rows}, "\n".join(lines) or "There are no blocks.")

    def proposals(self, action: str, number: int | None) -> None:
        if action:
            blocks.decide(self._one(Proposal, pk=number), self.user, merge=action == "merge")
        waiting = Proposal.objects.filter(project=self.project, status=Proposal.Status.PROVISIONAL)
        lines = [f"{each.pk}: {each.slug}, by @{each.agent}\n{blocks.difference(each)}" for each in waiting]
        self._print(
            {"proposals": list(waiting.values("id", "slug", "agent", "body"))}, "\n\n".join(lines) or "None waits."
        )

    def skills(self, action: str, name: str) -> None:
        if action == "propose":
            say(f"Skills proposed: {len(curating.propose_skills(self.project))}.")
        elif action:
            skill = self._one(Skill, name=printable(name))
            if branch := curating.decide_skill(skill, self.user, approve=action == "approve"):
                say(f"The files are on the branch {branch}.")
        rows = list(
            Skill.objects.filter(project=self.project).values("name", "role", "status", "trigger", "instructions")
        )
        lines = [
            "{name} ({status}, for @{role}): {trigger}\n".format(**row) + textwrap.indent(row["instructions"], "    ")
            for row in rows
        ]
        self._print({"skills": rows}, "\n".join(lines) or "There are no skills.")

    def serve(self) -> None:
        """MCP on standard input and output, until the editor closes them."""
        tools = mcp.for_editor(self.project, self.user)
        for line in sys.stdin.buffer:
            if line.strip() and (response := mcp.respond(line, tools)):
                put(json.dumps(response))

    def _add(self, facts: list[Fact]) -> Outcome:
        outcome = service.add(self.project, facts, source="import", by=self.user)
        self._embed()
        text = f"Added {outcome.added}, updated {outcome.updated}, duplicates {outcome.duplicates}."
        if outcome.refused:
            text += f" Refused, for holding a secret: {', '.join(outcome.refused)}."
        self._print(vars(outcome), text)
        return outcome

    def _embed(self) -> None:
        if (left := library.unembedded(self.project).count()) and model.ready(wait=True):
            with Progress(console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()) as progress:
                bar = progress.add_task("Embedding", total=left)
                library.embed(self.project, wait=True, progress=lambda done: progress.advance(bar, done))
        elif left:
            say(f"Note: keywords alone are used, since the model is not there. {model.fault()}")

    def _one(self, kind: type[Row], **which: Any) -> Row:
        if found := kind._default_manager.filter(project=self.project, **which).first():
            return found
        raise BadInput(
            f"This project has no {kind._meta.model_name} {next(iter(which.values()))}.",
            "`dera kb --help` says how to list them.",
        )

    def _print(self, facts: dict[str, Any], text: str) -> None:
        if self.as_json:
            put_json(facts)
        else:
            put(text.rstrip())
