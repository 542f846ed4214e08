import uuid

from django.db import models
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from sdd.models import Epic, Project, Story, Task

TYPES = """
    decision spec issue goal plan architecture business-rule code-change dependency integration bug fix test review vuln
    doc research user-context history command file-structure ui-pattern stack env-config note
""".split()  # noqa: SIM905


class Owned(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", verbose_name=_("project"))
    created_at = models.DateTimeField(_("created at"), default=timezone.now)

    class Meta:
        abstract = True


class Library(models.Model):
    """The state of one project's index. Writers take this row's lock, so versions commit in order."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="library")
    epoch = models.UUIDField(default=uuid.uuid4, help_text="Changes when the chunks are made anew.")
    version = models.PositiveBigIntegerField(default=0)
    size = models.IntegerField(default=0, help_text="Live chunks. An index that counts otherwise is damaged.")
    documents = models.JSONField(default=dict, help_text="The size and time of each indexed file.")
    cursor = models.PositiveBigIntegerField(default=0, help_text="The last event that has been learned from.")
    changed_at = models.DateTimeField(null=True, blank=True, help_text="Of the last entry that awaits curation.")
    curated_at = models.DateTimeField(null=True, blank=True)

    def __str__(self) -> str:
        return str(self.project)


class Chunk(models.Model):
    """A passage as search sees it. It is derived from its source, and can be made again."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    source = models.CharField(max_length=1100, help_text="entry:ID, block:SLUG, doc:PATH or chat:ID")
    title = models.TextField(blank=True)
    text = models.TextField()
    terms = models.BinaryField()
    vector = models.BinaryField(default=b"")
    model = models.CharField(max_length=300, blank=True, help_text="That made the vector.")
    live = models.BooleanField(default=True, help_text="A dropped one stays, so that every process learns of it.")
    version = models.PositiveBigIntegerField()

    class Meta:
        indexes = [
            models.Index(fields=["project", "version"]),
            models.Index(fields=["project", "source"]),
            models.Index(fields=["project", "model"], condition=models.Q(live=True), name="live_chunks_by_model"),
        ]

    def __str__(self) -> str:
        return self.source


class Entry(Owned):
    class Status(models.TextChoices):
        ACTIVE = "active", _("Active")
        SUPERSEDED = "superseded", _("Superseded")
        OBSOLETE = "obsolete", _("Obsolete")
        ARCHIVED = "archived", _("Archived")

    type = models.CharField(_("type"), max_length=20, choices=[(name, name) for name in TYPES], default="note")
    title = models.TextField(_("title"))
    summary = models.TextField(_("summary"), help_text="What agents are shown.")
    body = models.TextField(_("text"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.ACTIVE)
    claimed = models.BooleanField(_("unlanded"), default=False, help_text="Nobody is told until its work has landed.")
    confidence = models.PositiveSmallIntegerField(_("confidence"), default=70)
    hash = models.CharField(max_length=64)
    source = models.CharField(_("source"), max_length=20, help_text="task, chat, import, editor or dera")
    ref = models.CharField("ref", max_length=500, blank=True)
    slot = models.PositiveIntegerField(default=0, help_text="Tells apart the lines of one import that share a ref.")
    agent = models.TextField(_("agent"), blank=True)
    epic = models.ForeignKey(Epic, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("epic"))
    story = models.ForeignKey(Story, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("story"))
    task = models.ForeignKey(Task, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("task"))
    revision = models.PositiveIntegerField(default=0, help_text="Of its task, when it was claimed.")
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, blank=True, related_name="supersedes")
    updated_at = models.DateTimeField(default=timezone.now)

    SERVED = models.Q(status=Status.ACTIVE, claimed=False)

    class Meta:
        verbose_name = _("entry")
        verbose_name_plural = _("entries")
        indexes = [
            models.Index(fields=["project", "hash"]),
            models.Index(fields=["project", "ref"]),
            models.Index(fields=["project", "-updated_at"]),
            models.Index(fields=["project", "status", "claimed", "type"]),
        ]

    def __str__(self) -> str:
        return self.title

    @property
    def key(self) -> str:
        return f"entry:{self.pk}"


class EntryFile(models.Model):
    """A file that an entry is about, as it was then."""

    entry = models.ForeignKey(Entry, models.CASCADE, related_name="files")
    path = models.CharField(max_length=1000, db_index=True)
    blob = models.CharField(max_length=64, blank=True, help_text="Empty if there was no such file.")
    before = models.CharField(max_length=64, blank=True, help_text="Without the change that the entry came from.")

    def __str__(self) -> str:
        return self.path


class Query(Owned):
    class Purpose(models.TextChoices):
        SEARCH = "search", _("Search")
        BRIEF = "brief", _("Brief")
        CONSULT = "consult", _("Consult")

    purpose = models.CharField(_("purpose"), max_length=10, choices=Purpose, default=Purpose.SEARCH)
    asker = models.TextField(_("who"), blank=True)
    task = models.ForeignKey(Task, models.SET_NULL, null=True, blank=True, related_name="+", verbose_name=_("task"))
    text = models.TextField(_("text"))
    mode = models.CharField(_("mode"), max_length=10)
    hits = models.JSONField(default=list)
    sufficient = models.BooleanField(_("sufficient"))

    class Meta:
        verbose_name = _("query")
        verbose_name_plural = _("query log")

    def __str__(self) -> str:
        return self.text[:80]


class Block(Owned):
    """A named text that is written once and stands wherever `{{kb:slug}}` does."""

    slug = models.SlugField(max_length=100)
    title = models.CharField(_("title"), max_length=200)
    body = models.TextField(_("text"))
    version = models.PositiveIntegerField(_("version"), default=0)

    class Meta:
        verbose_name = _("block")
        verbose_name_plural = _("blocks")
        constraints = [models.UniqueConstraint(fields=["project", "slug"], name="one_block_per_slug")]

    def __str__(self) -> str:
        return self.slug


class BlockVersion(models.Model):
    block = models.ForeignKey(Block, models.CASCADE, related_name="versions")
    version = models.PositiveIntegerField(_("version"))
    body = models.TextField(_("text"))
    author = models.TextField(_("who"))
    created_at = models.DateTimeField(_("created at"), auto_now_add=True)

    class Meta:
        verbose_name = _("version")
        verbose_name_plural = _("versions")

    def __str__(self) -> str:
        return f"{self.block} v{self.version}"


class Decided(Owned):
    """Something that an agent has proposed, and that does nothing until a person approves it."""

    class Status(models.TextChoices):
        PROVISIONAL = "provisional", _("Provisional")
        APPROVED = "approved", _("Approved")
        REJECTED = "rejected", _("Rejected")

    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.PROVISIONAL)
    decided_by = models.TextField(_("answered by"), blank=True)

    class Meta:
        abstract = True


class Proposal(Decided):
    slug = models.SlugField(max_length=100)
    body = models.TextField(_("text"))
    base_version = models.PositiveIntegerField(help_text="Of the block that it would replace; 0 for a new one.")
    agent = models.TextField(_("agent"))

    class Meta:
        verbose_name = _("block proposal")
        verbose_name_plural = _("block proposals")

    def __str__(self) -> str:
        return self.slug


class Skill(Decided):
    name = models.SlugField(_("name"), max_length=64)
    role = models.CharField(_("role"), max_length=30)
    trigger = models.TextField(_("when to use it"))
    summary = models.TextField(_("summary"))
    instructions = models.TextField(_("instructions"))

    class Meta:
        verbose_name = _("skill")
        verbose_name_plural = _("skills")
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_skill_per_name")]

    def __str__(self) -> str:
        return self.name


class Curation(Owned):
    changes = models.JSONField(default=list, help_text="Each entry's id, with its fields before and after.")
    gaps = models.JSONField(default=list)
    report = models.TextField(_("report"))
    undone = models.BooleanField(_("undone"), default=False)

    class Meta:
        verbose_name = _("curation")
        verbose_name_plural = _("curations")

    def __str__(self) -> str:
        return "Merged {merged}, retired {retired}, re-summarised {summarised}".format(**self.counts)

    @property
    def counts(self) -> dict[str, int]:
        kinds = [change["kind"] for change in self.changes]
        return {kind: kinds.count(kind) for kind in ("merged", "retired", "summarised")}


class ModelRun(Owned):
    """What one of Vannevar's answers cost. An unknown price is null, never 0."""

    purpose = models.CharField(_("purpose"), max_length=20)
    model = models.TextField(_("model"))
    tokens = models.PositiveBigIntegerField(default=0)
    usd = models.FloatField(null=True, blank=True)

    class Meta:
        verbose_name = _("Vannevar's run")
        verbose_name_plural = _("Vannevar's runs")

    def __str__(self) -> str:
        return f"{self.purpose} by {self.model}"


class Message(Owned):
    """A line of the project's chat with Vannevar."""

    author = models.TextField(_("who"))
    text = models.TextField(_("text"))
    sources = models.JSONField(default=list)
    card = models.JSONField(default=dict, help_text="The overview, if that is the answer.")
    unread = models.BooleanField(default=False, db_index=True, help_text="A notice that nobody has seen.")

    def __str__(self) -> str:
        return self.text[:80]
