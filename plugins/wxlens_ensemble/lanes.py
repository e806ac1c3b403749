"""Steps on `LANES` points at once. Plain loops would work on as few as their widest type allows."""

from functools import partial
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from wxlens.plugin.simd import lanes_at

LANES = 64
_lanes_at = partial(lanes_at, lanes=LANES)


@intrinsic
def compare(typing: Any, errors: Any, counts: Any, one: Any, other: Any) -> Any:
    """For `LANES` points from two indices on, the larger error gains a count and the smaller loses one."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sizes, tallies = (
            [_lanes_at(context, builder, kind, array, index) for index in arguments[2:]]
            for kind, array in zip(signature.args[:2], arguments[:2], strict=True)
        )
        x, y = (builder.load(at, align=1) for at in sizes)
        before = [builder.load(at, align=1) for at in tallies]
        sign = builder.sub(*(builder.zext(builder.fcmp_ordered(way, x, y), before[0].type) for way in "><"))
        builder.store(builder.add(before[0], sign), tallies[0], align=1)
        builder.store(builder.sub(before[1], sign), tallies[1], align=1)

    return types.void(errors, counts, types.intp, types.intp), generate


@intrinsic
def distance(typing: Any, ranks: Any, here: Any, there: Any, step: Any, members: Any, out: Any) -> Any:
    """Σ|rank here − rank there| over the members, which lie `step` apart, for `LANES` pairs."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        array, *starts, stride, count, target = arguments
        wide = ir.VectorType(context.get_value_type(out.dtype), LANES)
        total = cgutils.alloca_once_value(builder, ir.Constant(wide, None))
        with cgutils.for_range(builder, count) as member:
            rows = (builder.add(start, builder.mul(member.index, stride)) for start in starts)
            a, b = (builder.load(_lanes_at(context, builder, ranks, array, row), align=1) for row in rows)
            larger = builder.icmp_unsigned(">", a, b)
            apart = builder.sub(builder.select(larger, a, b), builder.select(larger, b, a))
            builder.store(builder.add(builder.load(total), builder.zext(apart, wide)), total)
        builder.store(builder.load(total), _lanes_at(context, builder, out, target, count.type(0)), align=1)

    return types.void(ranks, *[types.intp] * 4, out), generate
