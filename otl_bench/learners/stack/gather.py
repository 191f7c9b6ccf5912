"""Copy scattered rows of a float32 table into the columns of a buffer, with SIMD shuffles."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from otl_bench._numeric.jit import compile_vectorized_inline
from otl_bench._numeric.primitives import prefetch
from otl_bench._numeric.rows import Array

TILE_SIZE = 8
_PREFETCH_DISTANCE = 48


@intrinsic
def _generate_tile_copy(_: Any, table: Any, rows: Any, field: Any, buffer: Any, position: Any) -> Any:
    """buffer[field + a, position + b] = table[rows[b], field + a] for a and b below TILE_SIZE, without bounds checks.

    numba compiles the plain loop to scalar copies, which then take half the time of a pass over a text stream.
    """

    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        table_array, rows_array, buffer_array = (
            context.make_array(signature.args[index])(context, builder, arguments[index]) for index in (0, 1, 3)
        )
        vector_type = ir.VectorType(ir.FloatType(), TILE_SIZE)
        offsets = [context.get_constant(types.intp, offset) for offset in range(TILE_SIZE)]

        def get_vector_pointer(array_type: Any, array: Any, indices: list[Any]) -> Any:
            pointer = cgutils.get_item_pointer(context, builder, array_type, array, indices)
            return builder.bitcast(pointer, vector_type.as_pointer())

        vectors = []
        for offset in offsets:
            row = builder.load(cgutils.get_item_pointer(context, builder, rows, rows_array, [offset]))
            pointer = get_vector_pointer(table, table_array, [builder.zext(row, offset.type), arguments[2]])
            vectors.append(builder.load(pointer, align=4, typ=vector_type))
        half = TILE_SIZE // 2
        mask_type = ir.VectorType(ir.IntType(32), TILE_SIZE)
        masks = [
            mask_type([first + lane // 2 + lane % 2 * TILE_SIZE for lane in range(TILE_SIZE)]) for first in (0, half)
        ]
        for _ in range(3):  # log2(TILE_SIZE) perfect shuffles are a transposition
            vectors = [
                builder.shuffle_vector(vectors[a], vectors[a + half], mask) for a in range(half) for mask in masks
            ]
        for offset, vector in zip(offsets, vectors, strict=True):
            pointer = get_vector_pointer(buffer, buffer_array, [builder.add(arguments[2], offset), arguments[4]])
            builder.store(vector, pointer, align=4)

    return types.void(table, rows, types.intp, buffer, types.intp), generate_code


_copy_tile: Any = _generate_tile_copy


@compile_vectorized_inline
def gather_rows(table: Array, rows: Array, n_rows: int, buffer: Array) -> None:
    """Copy table[rows[:n_rows]].T into the buffer, and prefetch the rows that follow.

    `rows` is of int32. `n_rows` and the table's width are multiples of TILE_SIZE.
    """
    for position in range(0, n_rows, TILE_SIZE):
        for upcoming in rows[position + _PREFETCH_DISTANCE : position + _PREFETCH_DISTANCE + TILE_SIZE]:
            prefetch(table, (np.intp(upcoming), 0))
            prefetch(table, (np.intp(upcoming), table.shape[1] - 1))  # a row may end in the next cache line
        for field in range(0, table.shape[1], TILE_SIZE):
            _copy_tile(table, rows[position:], field, buffer, position)
