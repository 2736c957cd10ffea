"""Every parser's invariant, by its name."""

from tests.properties import answers, conversations, evidence, files, pages
from tests.properties.parser import Parser

PARSERS = {
    name: parser
    for module in (answers, conversations, evidence, files, pages)
    for name, parser in vars(module).items()
    if isinstance(parser, Parser)
}
