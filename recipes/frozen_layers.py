"""Linear layers whose weights stay as they are, multiplied in eight bits, as they will be when served.

That about doubles the speed of tuning on a processor with AVX2. One with bfloat16 also keeps its states in that.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

Layer = Callable[[Tensor], Tensor]

HAS_BFLOAT16 = torch.cpu._is_avx512_bf16_supported()
PRECISION = torch.bfloat16 if HAS_BFLOAT16 else torch.float32
_LEVELS = 127
_UNSIGNED_ZERO = 128
_UNSATURATED_LEVELS = 63
"""Without VNNI, products are summed in pairs into 16 bits, which seven-bit weights cannot overflow."""


def _row_scales(x: Tensor, levels: int) -> Tensor:
    return x.float().abs().amax(-1, keepdim=True).clamp_min(1e-20) / levels


@torch.compile(dynamic=True)
def _quantised(x: Tensor) -> tuple[Tensor, Tensor]:
    scale = _row_scales(x, _LEVELS)
    return (x.float() * (1 / scale)).round().to(torch.int8), scale


@torch.compile(dynamic=True)
def _rescaled(product: Tensor, by_row: Tensor, by_column: Tensor, bias: Tensor) -> Tensor:
    return (product.float() * by_row * by_column + bias).to(PRECISION)


def _with_vnni(weight: Tensor, bias: Tensor) -> Layer:
    levels, scale = _quantised(weight.to(PRECISION).contiguous())
    by_column = scale.flatten().clone()

    def product(x: Tensor) -> Tensor:
        own_levels, by_row = _quantised(x.detach().contiguous())
        return _rescaled(torch._int_mm(own_levels, levels.T), by_row, by_column, bias)

    return product


def _with_avx2(weight: Tensor, bias: Tensor) -> Layer:
    scale = _row_scales(weight, _UNSATURATED_LEVELS)
    packed = torch.ops.onednn.qlinear_prepack((weight / scale).round().to(torch.int8).contiguous(), None)
    weights = packed, scale.flatten(), torch.zeros(len(weight), dtype=torch.int64)
    plain_output: tuple[object, ...] = None, 1.0, 0, torch.float32, "none", [], ""

    def product(x: Tensor) -> Tensor:
        by_row = _row_scales(x, _LEVELS)
        # The cast rounds down, so half a level is added.
        own_levels = (x / by_row).add_(_UNSIGNED_ZERO + 0.5).to(torch.uint8)
        found: Tensor = torch.ops.onednn.qlinear_pointwise(own_levels, 1.0, _UNSIGNED_ZERO, *weights, *plain_output)
        return found.mul_(by_row).add_(bias)

    return product


class _Product(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, forwards: Layer, backwards: Layer) -> Tensor:
        ctx.backwards = backwards
        return forwards(x)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, None, None]:
        return ctx.backwards(gradient), None, None


@torch.no_grad()
def frozen_layer(weight: Tensor, bias: Tensor) -> Layer:
    """`x @ weight.T + bias` for rows `x`, with a gradient for them alone."""
    if not torch.cpu._is_avx2_supported():
        return partial(functional.linear, weight=weight, bias=bias)
    layer = _with_vnni if HAS_BFLOAT16 else _with_avx2
    forwards, backwards = layer(weight, bias), layer(weight.T, torch.zeros(weight.shape[1]))
    return lambda x: _Product.apply(x, forwards, backwards)  # type: ignore[no-untyped-call]
