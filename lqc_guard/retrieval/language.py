"""Which Wikipedia a question belongs to."""

import threading
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

# Languages with a sizeable Wikipedia under the same code. Leaving out their small neighbours (Wu, Nigerian Pidgin,
# Luxembourgish) removes most mistakes on short questions.
_LANGUAGES = """
    af ar az be bg bn ca cs cy da de el en es et eu fa fi fr gu he hi hr hu hy id is it ja ka kk km kn ko lo lt lv mk
    ml mn mr ms my ne nl no pa pl pt ro ru si sk sl sq sr sv sw ta te th tl tr uk ur uz vi zh
"""
_ENOUGH_CHARACTERS = 1000
_SURE_FROM = 0.35
_loading = threading.Lock()


@cache
def _identifier() -> LanguageIdentifier:
    identifier = LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
    identifier.set_languages(_LANGUAGES.split())
    return identifier


def detect_language(text: str) -> str:
    """The language's code, or that of English if the text is too short to tell."""
    with _loading:
        identifier = _identifier()
    language, confidence = identifier.classify(text[:_ENOUGH_CHARACTERS].encode(errors="replace"))
    return str(language) if confidence >= _SURE_FROM else "en"
