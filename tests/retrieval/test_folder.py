import asyncio

import pytest

from lqc_guard import FolderRetriever, Guard
from lqc_guard.errors import InputError, RetrievalError

FILES = {
    "tower.md": "---\ntags: paris\n---\n# Eiffel Tower\n\nThe Eiffel Tower was completed in 1889.",
    "policies/returns.TXT": "Refunds are paid within 30 days of purchase.",
    "tokyo.txt": "東京タワーは1958年に完成した電波塔です。",
    "kyoto.txt": "京都の東にある寺は古い。",
    "bangkok.txt": "กรุงเทพมหานครเป็นเมืองหลวงของประเทศไทย",
    "helsinki.txt": "Helsinki perustettiin vuonna 1550.",
    "zurich.txt": "Zürich liegt am See.",
    ".private/notes.md": "The password is swordfish.",
    "script.py": "swordfish = 1",
    "empty.md": "",
}


@pytest.fixture
def folder(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text, "utf-8")
    return tmp_path


@pytest.mark.parametrize(
    ("question", "source"),
    [
        ("When was the Eiffel Tower completed?", "tower.md"),
        ("Can I get a refund?", "policies/returns.TXT"),
        ("東京はどこ？", "tokyo.txt"),
        ("เมืองหลวงของไทยคืออะไร", "bangkok.txt"),
        ("Kuka asuu Helsingissä?", "helsinki.txt"),
        ("Where is Zurich?", "zurich.txt"),
    ],
)
def test_the_best_file_comes_first_and_whole(folder, question, source):
    retriever = FolderRetriever(folder)
    best = retriever.invoke(question)[0]
    assert (best.metadata["source"], best.page_content) == (source, FILES[source])
    assert asyncio.run(retriever.ainvoke(question))[0] == best


@pytest.mark.parametrize("question", ["swordfish", "", "?!"])
def test_no_match_gives_nothing(folder, question):
    assert FolderRetriever(str(folder)).invoke(question) == []


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_files_saved_on_windows(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes("# Café\r\nIt opens at nine.".encode(encoding))
    [page] = FolderRetriever(tmp_path).invoke("café")
    assert (page.page_content, page.metadata["title"]) == ("# Café\nIt opens at nine.", "Café")


def test_a_long_file_gives_the_part_that_matters(tmp_path):
    (tmp_path / "log.txt").write_text("Nothing happened on that day. " * 4000 + "The comet appeared in 1910.")
    [page] = FolderRetriever(tmp_path).invoke("comet")
    assert page.page_content.endswith("1910.")
    assert len(page.page_content) <= 50_000


def test_unusable_folders_and_options_are_named(tmp_path):
    with pytest.raises(RetrievalError, match="not a folder"):
        FolderRetriever(tmp_path / "missing")
    with pytest.raises(RetrievalError, match="has no text"):
        FolderRetriever(tmp_path)
    with pytest.raises(InputError, match="k=0"):
        FolderRetriever(tmp_path, k=0)


def test_the_guard_cites_the_file(folder):
    guard = Guard(retriever=FolderRetriever(folder))
    [span] = guard.verify("When was the Eiffel Tower completed?", "The Eiffel Tower was completed in 1950.").spans
    assert (span.text, span.evidence.source, span.evidence.title) == ("1950", "tower.md", "Eiffel Tower")
