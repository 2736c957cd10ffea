"""The manual's programs run and print what it shows, and its commands, links and file names exist."""

import re
import shlex
import tomllib
from contextlib import ExitStack

import pytest
import uvicorn

from lqc_guard.cli.main import build_parser, main
from lqc_guard.server.app import create_app
from tests.adapters.cases import ASK, BAD, EVIDENCE, TOWER, VAGUE
from tests.fake_llm import FakeLLM
from tests.fake_wikipedia import FakeWikipedia
from tests.manual import PAGES, ROOT, first_column
from tests.server.hosting import hosted

UPSTREAM_URL, PROXY_URL = "http://127.0.0.1:11434/v1", "http://127.0.0.1:8000"
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
SCORE = re.compile(r"\d\.\d\d\b|\d+%")
SOURCE_FOLDERS = ("lqc_guard/", "tests/", "recipes/", "benchmarks/", "integrations/", "examples/")


def pages_with(*languages):
    return pytest.mark.parametrize("name", [name for name, page in PAGES.items() if page.fenced(*languages)])


def reply_to(request):
    return ASK if VAGUE in request["messages"][-1]["content"] else "Shakespeare wrote it."


@pytest.fixture
def stand_ins(guard, tmp_path, monkeypatch):
    """Provides the files and services that the programs name, and gives the URLs that replace theirs."""
    monkeypatch.chdir(tmp_path)
    for folder, file, text in [
        ("handbook", "tower.md", EVIDENCE),
        ("logs", "turns.csv", f"question,answer,evidence\n{TOWER},{BAD},{EVIDENCE}\n"),
    ]:
        (tmp_path / folder).mkdir()
        (tmp_path / folder / file).write_text(text)
    with ExitStack() as running:
        llm, wiki = running.enter_context(FakeLLM(reply_to)), running.enter_context(FakeWikipedia([]))
        for variable, value in {**llm.env, "LQC_GUARD_WIKI_ENDPOINT": wiki.endpoint}.items():
            monkeypatch.setenv(variable, value)
        monkeypatch.setattr(uvicorn, "run", lambda app: running.enter_context(hosted(app)))
        yield {UPSTREAM_URL: llm.url, PROXY_URL: running.enter_context(hosted(create_app(guard, llm.url)))}


@pages_with("python")
def test_a_pages_programs_run_in_order_and_print_what_it_shows(name, stand_ins, capsys):
    variables, printed = {}, None
    for block in PAGES[name].fenced("python", "output"):
        if block.info == "output":
            assert printed == block.content
            continue
        source = re.sub(r"https?://[^\s\"']+", lambda url: on_loopback(url[0], stand_ins), block.content)
        exec(compile("\n" * (block.map[0] + 1) + source, PAGES[name].path, "exec"), variables)
        printed = capsys.readouterr().out


def on_loopback(url, stand_ins):
    for shown, stand_in in stand_ins.items():
        if url.startswith(shown):
            return stand_in + url.removeprefix(shown)
    pytest.fail(f"{url} has no stand-in.")


def commands_in(block):
    """The arguments of each `lqc-guard` line, without comments and redirections."""
    lines = re.findall(r"^(?:\$ )?lqc-guard (.*)", block.content.replace("\\\n", ""), re.MULTILINE)
    return [shlex.split(line.partition(" > ")[0], comments=True) for line in lines]


@pages_with("console")
def test_a_command_prints_what_its_page_shows_but_for_the_scores(name, capsys, monkeypatch):
    """Scores differ a little between processors."""
    monkeypatch.delenv("FORCE_COLOR", raising=False)
    for block in PAGES[name].fenced("console"):
        (arguments,) = commands_in(block)
        main(arguments)
        _, _, shown = block.content.replace("\\\n", "").partition("\n")
        assert SCORE.sub("#", capsys.readouterr().out) == SCORE.sub("#", shown)


@pages_with("sh")
def test_shell_commands_parse(name):
    for block in PAGES[name].fenced("sh"):
        for arguments in commands_in(block):
            build_parser().parse_args(arguments)


def test_every_flag_that_is_named_exists():
    programs = [path for folder in ("lqc_guard/cli", "recipes", "benchmarks") for path in (ROOT / folder).rglob("*.py")]
    defined = {flag for path in programs for flag in FLAG.findall(path.read_text(encoding="utf-8"))}
    named = {flag for page in PAGES.values() for code in page.code_spans for flag in FLAG.findall(code)}
    assert named - defined == set()


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_somewhere(name):
    pages = {page.path: page for page in PAGES.values()}
    for link in PAGES[name].links:
        if not link.startswith("https://"):
            file, _, anchor = link.partition("#")
            target = (PAGES[name].path.parent / file).resolve() if file else PAGES[name].path
            assert target.exists(), link
            assert not anchor or anchor in pages[target].anchors, link


@pytest.mark.parametrize("name", PAGES)
def test_named_files_modules_and_extras_exist(name):
    page = PAGES[name]
    for path in (code for code in page.code_spans if code.startswith(SOURCE_FOLDERS) and " " not in code):
        assert (ROOT / path).exists(), path
    for module in re.findall(r"python -m ([\w.]+)", page.text):
        path = ROOT / module.replace(".", "/")
        assert path.with_suffix(".py").exists() or (path / "__main__.py").exists(), module
    extras = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]
    for listed in re.findall(r"pip install '\.\[(.*?)\]'", page.text):
        assert set(listed.split(",")) <= set(extras)


def test_the_architecture_names_real_layers():
    table = PAGES["docs/architecture.md"].section("The layers")
    layers = {name for name in first_column(table) if name != "lqc_guard/"}
    packages = {f"{path.parent.name}/" for path in (ROOT / "lqc_guard").glob("*/__init__.py")}
    modules = {path.name for path in (ROOT / "lqc_guard").glob("*.py")}
    assert packages <= layers <= packages | modules


def test_the_readme_leads_to_every_page():
    assert set(PAGES) - {"README.md"} <= set(PAGES["README.md"].links)
