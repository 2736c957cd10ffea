import pytest
import torch


@pytest.fixture(scope="module", autouse=True)
def uncompiled():
    """On a processor with bfloat16, compiling would take longer than all of these tests."""
    with torch.compiler.set_stance("force_eager"):
        yield
