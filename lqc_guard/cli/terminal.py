"""Writing to the terminal. Text from users and models is shown, never obeyed."""

import re
import sys

# C0 and C1 controls but tab and newline, the marks that reorder text, and lone surrogates.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    """The text with each control character written as its escape, such as `\\x1b`."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text.replace("\r\n", "\n"))


def tell(message: str) -> None:
    """One line on standard error, which leaves standard output to the results."""
    print(visible(" ".join(message.split())), file=sys.stderr)
