import html
import re

from hypothesis import given
from hypothesis import strategies as st

from dashboard.evidence import diffs, transcripts
from orchestration.models import Output
from sdd.graph import critical_path
from tests.support.factories import AttemptFactory

DIFF = """diff --git a/my b/a.py b/my b/a.py
index 1..2 100644
--- a/my b/a.py
+++ b/my b/a.py
@@ -7,3 +7,3 @@ def total():
 keep = 1
-return sum(items)  # <b>
+return abs(items)  # <b>
--- not a header
\\ No newline at end of file
diff --git "a/q\\"ü.png" "b/q\\"ü.png"
Binary files differ
diff --git a/old.txt b/much newer.txt
similarity index 100%
rename from old.txt
rename to much newer.txt
"""


def test_a_diff_has_paths_line_numbers_colours_and_changed_words():
    lines = list(diffs.parse(DIFF))
    assert list(dict.fromkeys(line.path for line in lines)) == ["my b/a.py", 'q"ü.png', "much newer.txt"]
    assert [(line.kind, line.old, line.new) for line in lines[1:5]] == [
        ("same", 7, 7),
        ("del", 8, None),
        ("add", None, 8),
        ("del", 9, None),
    ]
    added = diffs.render(lines[:5])[3][1]
    assert added == '<span class="t-k">return</span> <mark>abs</mark>(items)  <span class="t-c"># &lt;b&gt;</span>'


@given(
    st.lists(st.tuples(st.sampled_from(["add", "del", "same"]), st.text().filter(lambda text: "\n" not in text))),
    st.sampled_from(["a.py", "a.html", "a.md", "a"]),
)
def test_highlighting_changes_no_character(rows, path):
    rendered = diffs.render([diffs.Line(path, kind, text) for kind, text in rows]) if rows else []
    assert [html.unescape(re.sub(r"</?(span|mark)[^>]*>", "", shown)) for _, shown in rendered] == [
        text for _, text in rows
    ]


def test_transcript_pages_hold_every_batch_once_in_both_directions(db):
    attempt = AttemptFactory()
    Output.objects.bulk_create(Output(attempt=attempt, entries=[["tool", str(n)]], size=20_000) for n in range(10))

    def numbers(page):
        return [int(text) for _, text in page.attempts[0][1]]

    page = transcripts.page(Output.objects.all())
    backwards = numbers(page)
    while page.earlier:
        page = transcripts.page(Output.objects.all(), before=page.earlier)
        backwards = numbers(page) + backwards
    forwards = numbers(page)
    while page.later:
        page = transcripts.page(Output.objects.all(), after=page.later)
        forwards += numbers(page)
    assert backwards == forwards == list(range(10))


def test_the_critical_path_is_the_longest_chain():
    assert critical_path({"a": ["gone"], "b": [], "c": ["b"], "d": ["a", "c"], "e": ["a"]}) == ["b", "c", "d"]
