"""Put into a worker through PYTHONPATH: its briefs wait for the knowledge base, however busy the machine is."""

import sys

if "dera.worker" in sys.orig_argv:
    import django

    def setup(*args, original=django.setup, **kwargs):
        django.setup = original
        original(*args, **kwargs)
        from orchestration.knowledge import briefing

        briefing.WAIT_SECONDS *= 60

    django.setup = setup
