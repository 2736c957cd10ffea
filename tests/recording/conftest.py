import json

import pytest
from opentelemetry._logs import set_logger_provider
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import InMemoryLogRecordExporter, SimpleLogRecordProcessor


@pytest.fixture(scope="session")
def exporter():
    """A process can set its provider only once."""
    exporter, provider = InMemoryLogRecordExporter(), LoggerProvider()
    provider.add_log_record_processor(SimpleLogRecordProcessor(exporter))
    set_logger_provider(provider)
    return exporter


@pytest.fixture
def events(exporter):
    exporter.clear()
    return lambda: [found.log_record for found in exporter.get_finished_logs()]


@pytest.fixture
def log(tmp_path):
    return tmp_path / "verdicts.jsonl"


@pytest.fixture
def rows(log):
    return lambda: [json.loads(line) for line in log.read_text().splitlines()]
