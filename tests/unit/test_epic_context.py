from hypothesis import given
from hypothesis import strategies as st

from orchestration.bob.epic_context import Earlier, accumulate, tokens


def earlier(number, executor="dev", files=(), notes="Notes.", criteria=("It works.",)):
    return Earlier(f"S{number}", "Title", executor, "kisuke", "done", [*criteria], [f"f{number}.py", *files], notes)


def fields(stories, limit=8000):
    lines = accumulate(stories, "bulma", ["db/"], limit).splitlines()
    return [[part.partition(":")[0] for part in line.split(" | ")] for line in lines]


ONLY = ["id", "executor", "status"]
WITH_FILES = ["id", "title", "executor", "status", "files_modified"]
FULL = list(Earlier._fields)


def test_three_levels_and_both_exceptions():
    stories = [earlier(1, "bulma"), earlier(2), earlier(3, files=["db/a.sql"]), *map(earlier, range(4, 11))]
    assert fields(stories) == [WITH_FILES, ONLY, WITH_FILES, ONLY, *[WITH_FILES] * 3, *[FULL] * 3]


def test_the_cascade_takes_its_four_steps_in_order_and_no_more_than_it_needs():
    stories = [earlier(number, "bulma", notes="n" * 900) for number in range(1, 9)]
    seen, limit = [], 8000
    while "left out" not in (text := accumulate(stories, "bulma", [], limit)):
        lines = text.splitlines()
        seen.append(
            (
                sum("title" not in line for line in lines[:2]),
                sum("files_modified" not in line for line in lines[2:5]),
                sum(line.endswith("…") for line in lines[5:]),
                sum("acceptance_criteria" not in line for line in lines[5:]),
            )
        )
        limit = tokens(text) - 1
    assert seen == [
        *[(n, 0, 0, 0) for n in range(3)],
        *[(2, n, 0, 0) for n in range(1, 4)],
        *[(2, 3, n, 0) for n in range(1, 4)],
        *[(2, 3, 3, n) for n in range(1, 4)],
    ]


LONG = st.builds(str.__mul__, st.text(max_size=6), st.sampled_from([1, 40, 900]))
STORY = st.builds(
    earlier,
    st.integers(1, 10**6),
    st.sampled_from(["dev", "bulma"]),
    st.lists(LONG, max_size=3),
    LONG,
    st.lists(LONG, max_size=3),
)


@given(st.lists(STORY, max_size=8), st.sampled_from([1, 5, 60, 150]))
def test_no_story_exceeds_600_tokens_and_no_context_8000(stories, times):
    text = accumulate(stories * times, "bulma", [])
    lines = text.split("\n")[:-1]
    assert tokens(text) <= 8000
    assert all(tokens(f"{line}\n") <= 600 for line in lines)
    assert len(lines) == len(stories * times) or "left out" in lines[0]
    assert not stories or lines[-1].startswith(f"id: {stories[-1].id} |")
