"""docs/reference.md covers the public names, and agrees with the code."""

import inspect
import re
import tomllib

import pytest
from langchain_core.retrievers import BaseRetriever

import lqc_guard
import lqc_guard.audit
from lqc_guard import errors, limits
from lqc_guard.adapters import graph
from lqc_guard.adapters.runnable import GuardedRunnable
from lqc_guard.server.app import create_app
from lqc_guard.verify.protocol import Verifier
from tests.manual import PAGES, ROOT, first_column

REFERENCE = PAGES["docs/reference.md"]
PUBLIC = {name: getattr(package, name) for package in (lqc_guard, lqc_guard.audit) for name in package.__all__}
NAMES = {**vars(graph), **PUBLIC, "create_app": create_app, "Verifier": Verifier}
SIGNATURES = {
    name: parameters
    for block in REFERENCE.fenced("signature")
    for name, parameters in re.findall(r"^([\w.]+)\((.*?)\)(?: -> [^\n]+)?$", block.content, re.DOTALL | re.MULTILINE)
}
RESULTS = ("Verdict", "Decision", "Verification", "Span", "Passage")


def real_parameters(name):
    """Without those that a caller does not pass, or that every LangChain retriever has."""
    owner, _, method = name.partition(".")
    function, hidden = getattr(NAMES[owner], method) if method else NAMES[owner], {"self"}
    if name == "Guard.wrap":
        function, hidden = GuardedRunnable, {"guard"}
    elif name.endswith("Retriever"):
        hidden = set(BaseRetriever.model_fields)
    return [parameter for parameter in inspect.signature(function).parameters.values() if parameter.name not in hidden]


def test_every_public_name_is_described():
    described = {name.partition(".")[0] for name in SIGNATURES} | set(RESULTS)
    in_prose = {"GuardError", "PAPER_GUIDANCE", "Summary"}
    assert set(PUBLIC) - described == in_prose
    assert in_prose <= set(REFERENCE.code_spans)


def test_every_method_of_the_guard_is_described():
    for name, method in inspect.getmembers(lqc_guard.Guard, inspect.isfunction):
        if inspect.iscoroutinefunction(method):
            assert name in REFERENCE.code_spans
            assert list(inspect.signature(method).parameters)[1:] == [
                p.name for p in real_parameters(f"Guard.{name[1:]}")
            ]
        elif not name.startswith("_"):
            assert f"Guard.{name}" in SIGNATURES


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_is_the_real_one(name):
    shown = inspect.signature(eval(f"(lambda {SIGNATURES[name]}: None)")).parameters.values()
    real = real_parameters(name)
    assert [(parameter.name, parameter.kind) for parameter in shown] == [(p.name, p.kind) for p in real]
    for parameter, original in zip(shown, real):
        assert parameter.default is ... or parameter.default == original.default, parameter.name


@pytest.mark.parametrize(
    "name", [name for name in SIGNATURES if name in PUBLIC or name in ("Guard.wrap", "create_app")]
)
def test_every_option_has_its_meaning(name):
    _, _, following = REFERENCE.text.partition(f"\n{name}(")
    table = re.search(r"(^\|.*\n)+", following, re.MULTILINE)[0]
    assert {parameter.name for parameter in real_parameters(name)} <= first_column(table)


@pytest.mark.parametrize("name", RESULTS)
def test_a_results_fields_are_the_real_ones(name):
    assert first_column(REFERENCE.section(f"`{name}`")) == set(PUBLIC[name].model_fields)


def test_the_errors_are_the_real_ones():
    classes = inspect.getmembers(errors, lambda value: inspect.isclass(value) and issubclass(value, errors.GuardError))
    assert first_column(REFERENCE.section("Errors")) | {"GuardError"} == {name for name, _ in classes}


def test_the_limits_are_the_real_ones():
    shown = re.findall(r"\| ([\d,]+) \|", REFERENCE.section("Limits"))
    assert shown == [f"{limit:,}" for name, limit in vars(limits).items() if name.isupper()]


def test_the_variables_are_the_real_ones():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "lqc_guard").rglob("*.py"))
    shown = {name for name in first_column(REFERENCE.section("Environment variables")) if name.startswith("LQC_GUARD_")}
    assert shown == set(re.findall(r"\bLQC_GUARD_[A-Z_]+", source))


def test_the_extras_are_the_real_ones():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert first_column(REFERENCE.section("Extras")) == set(project["optional-dependencies"])
