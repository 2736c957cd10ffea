import subprocess
import sys

import numpy as np
import pytest

from lqc_guard.runtime.arrays import dot_products

# In a process of its own, where no other test has left threads at work.
SHARE_OF_OTHER_THREADS = """
import time
import numpy as np
from lqc_guard.runtime.arrays import Mlp

head = Mlp({"head.0.weight": np.ones((256, 1536), np.float32), "head.0.bias": np.ones(256, np.float32)}, "head")
time.sleep(1)  # The threads of BLAS also spin when they start.
everyone, own = time.process_time(), time.thread_time()
for _ in range(50):
    head(np.ones((200, 1536), np.float32))
print(1 - (time.thread_time() - own) / (time.process_time() - everyone))
"""


@pytest.mark.parametrize("shape", [(7,), (0, 7), (5, 7)])
def test_dot_products_are_the_matrix_product(shape):
    random = np.random.default_rng(0)
    rows, others = random.random(shape, np.float32), random.random((3, 7), np.float32)
    np.testing.assert_allclose(dot_products(rows, others), rows @ others.T, rtol=1e-5, strict=True)


def test_a_head_keeps_no_other_thread_busy():
    share = subprocess.check_output([sys.executable, "-c", SHARE_OF_OTHER_THREADS], text=True)
    assert float(share) < 0.1
