"""Every public function of the pure core has an example, which runs with the names that docs/library.md sets up."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import labelsep

MANUAL = (Path(__file__).parents[2] / "docs/library.md").read_text(encoding="utf-8")
SETUP = next(code for code in re.findall(r"```python\n(.*?)```", MANUAL, re.S) if "def rounded" in code)
MODULES = [name for name in labelsep._MODULES if name != "config"]
PUBLIC = {
    f"{name}.{x}": getattr(getattr(labelsep, name), x) for name in MODULES for x in getattr(labelsep, name).__all__
}
DOCSTRINGS = {name: inspect.getdoc(x) or "" for name, x in PUBLIC.items() if callable(x) and not inspect.isclass(x)}
pytestmark = pytest.mark.slow


def examples(name):
    return doctest.DocTestParser().get_doctest(DOCSTRINGS[name], {}, name, None, None)


def test_every_public_function_has_an_example_that_calls_it():
    assert [name for name in DOCSTRINGS if not any(f"{name}(" in x.source for x in examples(name).examples)] == []


@pytest.mark.parametrize("name", DOCSTRINGS)
def test_the_example_prints_what_it_shows(name):
    test, report = examples(name), []
    exec(SETUP, test.globs)
    assert not doctest.DocTestRunner(verbose=False).run(test, out=report.append).failed, "".join(report)
