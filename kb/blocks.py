"""Synced blocks: named texts with versions, and agents' proposals to change them."""

import difflib
import re
from collections.abc import Callable

from django.utils.translation import gettext as _

from kb import library, secrets
from kb.markers import PLACEHOLDER, SLUG
from kb.models import Block, Proposal
from sdd.errors import BadInput
from sdd.models import Project
from sdd.text import printable

LONGEST = 20_000


def save(project: Project, slug: str, body: str, author: str, title: str = "") -> Block:
    body, title = checked(slug, body, title), " ".join(printable(title).split())[:200]
    with library.writing(project):
        block = Block.objects.get_or_create(project=project, slug=slug, defaults={"title": slug})[0]
        if body != block.body:
            block.body, block.version = body, block.version + 1
            block.versions.create(version=block.version, body=body, author=author)
        block.title = title or block.title
        block.save()
        library.put(project, {f"block:{slug}": (block.title, body)})
    return block


def remove(block: Block) -> None:
    with library.writing(block.project):
        library.drop(block.project, [f"block:{block.slug}"])
        block.delete()


def propose(project: Project, slug: str, body: str, agent: str) -> Proposal | None:
    """None if it would change nothing, or has been proposed before."""
    body, block = checked(slug, body), Block.objects.filter(project=project, slug=slug).first()
    if block and block.body == body:
        return None
    same = {"project": project, "slug": slug, "body": body, "base_version": block.version if block else 0}
    return None if Proposal.objects.filter(**same).exists() else Proposal.objects.create(**same, agent=agent)


def decide(proposal: Proposal, by: str, *, merge: bool) -> None:
    """A proposal that was made on an older version is not merged, since it would undo what came after."""
    with library.writing(proposal.project):
        proposal.refresh_from_db()
        block = Block.objects.filter(project=proposal.project, slug=proposal.slug).first()
        if proposal.status != Proposal.Status.PROVISIONAL:
            raise BadInput(_("This has been decided already."), "")
        if merge and (block.version if block else 0) != proposal.base_version:
            raise BadInput(
                _("The block has changed since this was proposed."), _("Edit the block by hand, and reject this.")
            )
        if merge:
            save(proposal.project, proposal.slug, proposal.body, f"@{proposal.agent}, merged by {by}")
        proposal.status, proposal.decided_by = Proposal.Status.APPROVED if merge else Proposal.Status.REJECTED, by
        proposal.save()


def difference(proposal: Proposal) -> str:
    now = Block.objects.filter(project=proposal.project_id, slug=proposal.slug).values_list("body", flat=True).first()
    return "\n".join(
        difflib.unified_diff((now or "").splitlines(), proposal.body.splitlines(), "now", "proposed", lineterm="")
    )


def expand(project: Project, text: str, verbatim: Callable[[int], bool] = lambda at: False) -> str:
    """One level deep. A placeholder stays as it is if it names no block, or is at a `verbatim` place."""
    slugs = {slug.lower() for slug in PLACEHOLDER.findall(text)}
    bodies = dict(Block.objects.filter(project=project, slug__in=slugs).values_list("slug", "body")) if slugs else {}
    return PLACEHOLDER.sub(lambda m: m[0] if verbatim(m.start()) else bodies.get(m[1].lower(), m[0]), text)


def checked(slug: str, body: str, title: str = "") -> str:
    body = printable(body).replace("\r\n", "\n").strip()
    if not re.fullmatch(SLUG, slug):
        raise BadInput("A block's name is up to 100 small letters, digits, dashes and underscores.", "Rename it.")
    if not 0 < len(body) <= LONGEST:
        raise BadInput(f"A block has from 1 to {LONGEST:,} characters.", "Put longer texts in the project's documents.")
    secrets.refuse(slug, printable(title), body)
    return body
