"""Kingfisher's rules, offline. A finding is never tried against its service."""

from functools import cache

from kingfisher_sdk import Rules, Scanner

from kb.sidecars import serve


class Service:
    def scan(self, texts: list[str], folder: str) -> list[list[tuple[str, str]]]:
        """For each text, its rules and secrets."""
        found = (_scanner(folder).scan(text) for text in texts)
        return [[(each.rule_id.rpartition(".")[2], each.secret) for each in some if each.visible] for some in found]


@cache
def _scanner(folder: str) -> Scanner:
    return Scanner(Rules(cache_dir=folder))


if __name__ == "__main__":
    serve(Service())
