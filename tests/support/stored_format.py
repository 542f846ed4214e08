"""Prints a small database, with a row in each of Dera's tables, as SQL: a fixture for tests/fixtures/formats/."""

import os
import uuid

import django


def populate():
    from django.apps import apps
    from django.db import models
    from django.utils import timezone

    from orchestration.engine import setbacks
    from orchestration.engine.feedback import Feedback
    from orchestration.models import Notifier
    from sdd.cases import Case
    from tests.support.factories import AttemptFactory, CheckRunFactory, TaskFactory, VerdictFactory

    done = TaskFactory(key="T1", title="Migração", status="done", commit="b" * 40, criteria=["It works."], revision=1)
    for gate in ("qa", "review"):
        VerdictFactory(task=done, gate=gate, reply={"verdict": "approved", "summary": "Fine.", "findings": []})
    run = CheckRunFactory(story=done.story, task=done, cases=[Case("test_a.py", "test_a", "test_it", "passed")])
    done.landed_checks.add(run)
    AttemptFactory(task=done, ended_at=timezone.now(), outcome="passed")
    blocked = TaskFactory(key="T2", story=done.story, status="running", phase="qa", corrections=3, depends_on=["T1"])
    setbacks.correct(done.story.epic.session, blocked, Feedback(gate="QA", summary="It does not work."))
    Notifier.objects.create(name="sample", service="JSON", sealed="sealed under another key")

    samples = {
        models.DateTimeField: timezone.now(),
        models.JSONField: [],
        models.UUIDField: uuid.UUID(int=1),
        models.BinaryField: b"\1\0\0\0",
        (models.CharField, models.TextField): "sample",
        (models.IntegerField, models.FloatField, models.BooleanField): 1,
    }

    def one(model):
        required = [f for f in model._meta.concrete_fields if not (f.has_default() or f.null or f.auto_created)]
        return model.objects.first() or model.objects.create(**{field.name: value(field) for field in required})

    def value(field):
        if field.related_model:
            return one(field.related_model)
        return (
            field.choices[0][0] if field.choices else next(v for kind, v in samples.items() if isinstance(field, kind))
        )

    for app in ("sdd", "kb", "orchestration", "dashboard"):
        for model in apps.get_app_config(app).get_models():
            one(model)


if __name__ == "__main__":
    os.environ["DJANGO_SETTINGS_MODULE"] = "tests.settings"
    django.setup()
    from django.db import connection

    from dera.data.database import migrate

    migrate("default")
    populate()
    print(*connection.connection.iterdump(), sep="\n")
