# The sample project. `develop`, `fix` and `repair` are the files that the scripted executor writes.
# Under `qa` and `review`, the scripted reviewer rejects until the file holds what it `wants`.
files:
  README.md: |
    # Tally

    Counts the words in a text. A sample project, written by a scripted agent.
  tally/__init__.py: |
    __all__ = []
  tests/__init__.py: ""
  tests/test_package.py: |
    import unittest

    import tally


    class Package(unittest.TestCase):
        def test_exports_exist(self):
            self.assertEqual([name for name in tally.__all__ if not hasattr(tally, name)], [])
tasks:
  T1:
    title: Split a text into words
    after: []
    criterion: Words are lower-cased, and punctuation is dropped.
    develop:
      tally/split.py: |
        import re


        def words(text):
            return re.findall(r"\w+", text.lower())
      tally/__init__.py: |
        from tally.split import words

        __all__ = ["words"]
      tests/test_split.py: |
        import unittest

        from tally import words


        class Words(unittest.TestCase):
            def test_case_and_punctuation(self):
                self.assertEqual(words("To be, or not"), ["to", "be", "or", "not"])
    repair: &both
      tally/__init__.py: |
        from tally.chart import bar
        from tally.split import words

        __all__ = ["bar", "words"]
  T2:
    title: Draw a bar
    after: []
    criterion: A bar's length is its share of the largest count.
    develop:
      tally/chart.py: |
        def bar(count, largest, width=20):
            return "#" * (width * count // largest)
      tally/__init__.py: |
        from tally.chart import bar

        __all__ = ["bar"]
      tests/test_chart.py: |
        import unittest

        from tally import bar


        class Bar(unittest.TestCase):
            def test_half(self):
                self.assertEqual(bar(1, 2, width=4), "##")
    repair: *both
  T3:
    title: Rank the words
    after: [T1]
    criterion: The commonest words come first, and ties are in alphabetical order.
    develop:
      tally/rank.py: |
        from collections import Counter

        from tally.split import words


        def rank(text):
            return Counter(words(text)).most_common()
      tests/test_rank.py: |
        import unittest

        from tally.rank import rank


        class Rank(unittest.TestCase):
            def test_commonest_first(self):
                self.assertEqual(rank("a b b"), [("b", 2), ("a", 1)])
    qa:
      wants: sorted(
      finding:
        severity: critical
        title: Ties keep the order of the text
        description: rank("b a") gives b before a.
        file: tally/rank.py
        line: 7
        fix: Sort by count, then by word.
    fix:
      tally/rank.py: |
        from collections import Counter

        from tally.split import words


        def rank(text):
            return sorted(Counter(words(text)).items(), key=lambda pair: (-pair[1], pair[0]))
  T4:
    title: Command line
    after: [T2, T3]
    criterion: "`python -m tally` charts its standard input."
    develop:
      tally/__main__.py: |
        import sys

        from tally.rank import rank

        ranked = rank(sys.stdin.read())
        for word, count in ranked:
            print(word, "#" * (20 * count // ranked[0][1]))
      tests/test_main.py: |
        import subprocess
        import sys
        import unittest


        class Main(unittest.TestCase):
            def test_chart(self):
                shown = subprocess.check_output([sys.executable, "-m", "tally"], input="hi", text=True)
                self.assertEqual(shown, "hi " + "#" * 20 + "\n")
    review:
      wants: bar(
      finding:
        severity: high
        title: The bar is drawn a second time
        description: tally.chart already does this.
        file: tally/__main__.py
        line: 7
        fix: Call tally.chart.bar.
    fix:
      tally/__main__.py: |
        import sys

        from tally.chart import bar
        from tally.rank import rank

        ranked = rank(sys.stdin.read())
        for word, count in ranked:
            print(word, bar(count, ranked[0][1]))
  T5:
    title: Write the manual
    after: [T1]
    criterion: The manual has an example.
    develop:
      docs/manual.md: |
        # Manual

            python -m tally < book.txt
