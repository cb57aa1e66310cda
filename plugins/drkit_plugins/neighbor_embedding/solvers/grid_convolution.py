"""The linear convolution of a 2-D grid with a radial kernel, by FFT, as kernels of the thread pool.

Each SIMD lane holds one line of the grid. Along x, the transform is sampled at the frequencies
2 pi (k + 1/4) / N. The real part of the result then has no periodic images, so N complex values
replace 2 N padded real ones. Along y, the lines are padded to twice their length.

SciPy's FFT takes several times as long on grids of a few hundred cells a side, and needs the GIL
between its blocks.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np
from scipy import fft

from drkit.numerics import Array, KernelCall, jit_inline, jit_kernel, run_blocks, simd
from drkit_plugins.neighbor_embedding.solvers.memory_layout import allocate_aligned

_LANES = simd.VECTOR_WIDTH
_ELEMENT = 2 * _LANES  # Floats in one element of a line: the real parts, then the imaginary ones.
_FORWARD, _CONVOLVE, _INVERSE = range(3)
_BLOCK_CELLS = 2**14  # A heuristic: transforming so many takes longer than dispatching them.
_CACHED_SIZES = 32  # About as many as one growing embedding needs.


def find_transform_size(cell_count: int) -> int:
    """Round up to 4, 5 or 6 times a power of two, which needs few passes of another radix."""
    step = max(_LANES, 1 << max(cell_count.bit_length() - 3, 0))
    multiple = -(-cell_count // step)
    return step * (8 if multiple == 7 else multiple)


class GridConvolution:
    """Convolves the sum of the layers of ``charges`` into ``potential``.

    ``shape`` holds two results of ``find_transform_size``. ``compute_kernel`` takes squared
    distances in cells. The result is deconvolved twice along each axis by ``window``.
    """

    def __init__(
        self,
        shape: tuple[int, int],
        layer_count: int,
        compute_kernel: Callable[[Array], Array],
        window: tuple[float, ...],
    ) -> None:
        height, width = shape
        # A vector may start in any column that a window starts in. Rows fill whole cache lines.
        stride = -(-(width + _LANES - len(window)) // _ELEMENT) * _ELEMENT
        self.charges = allocate_aligned((layer_count, height, stride), np.empty)
        self.potential = allocate_aligned((height, stride), np.empty)
        self.energies = np.zeros(stride // _LANES)
        #: The constant that the convolution omits from the kernel. With it, the gradients in a
        #: small embedding would be lost in float32 round-off.
        self.offset = float(compute_kernel(np.array(height**2)))
        self.extent = np.zeros(2, np.int64)  #: the numbers of rows and columns in use
        arrays = (
            self.charges,
            allocate_aligned((height // _LANES, stride, _ELEMENT), np.empty),
            _compute_spectrum(lambda squares: compute_kernel(squares) - self.offset, shape, window),
            _compute_roots(4 * height),
            self.potential,
            self.energies,
            self.extent,
        )
        x_roots, y_roots = (_compute_roots(size) for size in (height, 2 * width))
        #: They convolve the cells within ``extent``, and add all layers to the first. Along x, a
        #: block has two groups of lines, which share their cache lines.
        self.stages = (
            ([KernelCall(_run_stage, _FORWARD, *arrays, x_roots)], width // _LANES, 2),
            ([KernelCall(_run_stage, _CONVOLVE, *arrays, y_roots)], height // _LANES, 1),
            ([KernelCall(_run_stage, _INVERSE, *arrays, x_roots)], width // _LANES, 2),
        )

    def sum_energies(self) -> float:
        """Return the sum of charge times potential, after ``stages`` have run."""
        return math.fsum(self.energies.tolist())


@lru_cache(_CACHED_SIZES)
def _compute_roots(size: int) -> Array:
    """Return the real and imaginary parts of exp(-2 pi i k / size), interleaved."""
    turns = np.arange(size) / size
    return np.asarray(np.exp(-2j * np.pi * turns).astype(np.complex64).view(np.float32))


@lru_cache(_CACHED_SIZES)
def _compute_inverse_gains(window: tuple[float, ...], size: int) -> Array:
    """Return the factors that undo two convolutions with ``window``, divided by ``size``."""
    return np.asarray(1 / (size * np.abs(fft.rfft(window, size)) ** 2), np.float32)


def _compute_spectrum(
    compute_kernel: Callable[[Array], Array], shape: tuple[int, int], window: tuple[float, ...]
) -> Array:
    """Return the even kernel's spectrum, of shape (height / 8, width + 1, 8), with the scaling."""
    height, width = shape
    x_gains = 4 * _compute_inverse_gains(window, 4 * height)[1::2]
    y_gains = _compute_inverse_gains(window, 2 * width)
    columns = np.empty((width + 1, height), np.float32)
    spectrum = np.empty((height // _LANES, width + 1, _LANES), np.float32)

    def transform_rows(start: int, stop: int) -> None:
        squares = np.add.outer(np.arange(start, stop) ** 2.0, np.arange(width + 1) ** 2.0)
        rows = fft.dct(compute_kernel(squares).astype(np.float32), type=1)
        columns[:, start:stop] = (y_gains * rows).T

    def transform_columns(start: int, stop: int) -> None:
        block = x_gains * fft.dct(columns[start:stop], type=3)
        # Entry q has the frequency 2 pi (2 q + 1) / 4 N. Those above pi are mirror images.
        ordered = np.hstack([block[:, ::2], block[:, ::-2]])
        spectrum[:, start:stop] = ordered.reshape(stop - start, -1, _LANES).swapaxes(0, 1)

    run_blocks(transform_rows, height, _BLOCK_CELLS // width)
    run_blocks(transform_columns, width + 1, _BLOCK_CELLS // height)
    return spectrum


@jit_inline
def _transform_lines(lines: Array, source: int, target: int, roots: Array) -> tuple[int, int]:
    """Run Stockham's FFT between two ranges of ``lines``. Return the result's, then the other."""
    size, stride = len(roots) // 2, 1
    while stride < size:
        length = size // stride
        radix = 4 if length % 4 == 0 else 2 if length % 2 == 0 else length
        part = size // radix
        for first in range(0, part, stride):
            if radix == 4:
                cos1, sin1 = roots[2 * first], roots[2 * first + 1]
                cos2, sin2 = roots[4 * first], roots[4 * first + 1]
                cos3, sin3 = roots[6 * first], roots[6 * first + 1]
                for q in range(stride):
                    i, o = (source + first + q) * _ELEMENT, (target + 4 * first + q) * _ELEMENT
                    step = part * _ELEMENT
                    ar, ai = simd.load(lines, i), simd.load(lines, i + _LANES)
                    br, bi = simd.load(lines, i + step), simd.load(lines, i + step + _LANES)
                    i += 2 * step
                    cr, ci = simd.load(lines, i), simd.load(lines, i + _LANES)
                    dr, di = simd.load(lines, i + step), simd.load(lines, i + step + _LANES)
                    ar, ai, cr, ci = ar + cr, ai + ci, ar - cr, ai - ci
                    br, bi, dr, di = br + dr, bi + di, br - dr, bi - di
                    step = stride * _ELEMENT
                    simd.store(lines, o, ar + br)
                    simd.store(lines, o + _LANES, ai + bi)
                    for real, imag, cos, sin in (
                        (cr + di, ci - dr, cos1, sin1),
                        (ar - br, ai - bi, cos2, sin2),
                        (cr - di, ci + dr, cos3, sin3),
                    ):
                        o += step
                        simd.store(lines, o, real * cos - imag * sin)
                        simd.store(lines, o + _LANES, real * sin + imag * cos)
                continue
            for k in range(radix):
                for j in range(radix):
                    root = 2 * (k * (first + j * part) % size)
                    cos, sin, keep = roots[root], roots[root + 1], j > 0
                    for q in range(stride):
                        i = (source + first + j * part + q) * _ELEMENT
                        o = (target + radix * first + k * stride + q) * _ELEMENT
                        ar, ai = simd.load(lines, i), simd.load(lines, i + _LANES)
                        real, imag = ar * cos - ai * sin, ar * sin + ai * cos
                        if keep:
                            real += simd.load(lines, o)
                            imag += simd.load(lines, o + _LANES)
                        simd.store(lines, o, real)
                        simd.store(lines, o + _LANES, imag)
        source, target, stride = target, source, stride * radix
    return source, target


@jit_kernel
def _run_stage(
    stage: int,
    charges: Array,
    spectra: Array,
    kernel_spectrum: Array,
    twists: Array,
    potential: Array,
    energies: Array,
    extent: Array,
    roots: Array,
    start: int,
    stop: int,
) -> None:
    """Run one stage on groups of eight lines. As one kernel, they compile the FFT only once.

    ``spectra[g, y]`` holds eight frequencies of x. It is conjugated after the second stage, so that
    forward transforms invert it.
    """
    size, stride = len(roots) // 2, potential.shape[1]
    height, width = extent[0], -(-extent[1] // _LANES) * _LANES
    buffer = np.empty((2 * size + 1) * _ELEMENT, np.float32)
    lines = buffer[-(np.int64(buffer.ctypes.data) // 4) % _ELEMENT :]  # Aligned to a cache line.
    for group in range(start, stop):
        column, filled_count = group * _LANES, size
        if stage != _CONVOLVE and column >= width:
            energies[group] = 0
            continue
        if stage == _FORWARD:
            filled_count = height
            for x in range(height):
                total = simd.broadcast_scalar(0.0)
                for layer in range(len(charges)):
                    total += simd.load(charges, layer * potential.size + x * stride + column)
                simd.store(charges, x * stride + column, total)
                simd.store(lines, x * _ELEMENT, total * twists[2 * x])
                simd.store(lines, x * _ELEMENT + _LANES, total * twists[2 * x + 1])
        elif stage == _CONVOLVE:
            filled_count = width
            for offset in range(0, width * _ELEMENT, _LANES):
                simd.store(lines, offset, simd.load(spectra, group * stride * _ELEMENT + offset))
        else:
            for tile in range(size // _LANES * 2):
                inner = tile // 2 * _LANES * _ELEMENT + tile % 2 * _LANES
                outer = (tile // 2 * stride + column) * _ELEMENT + tile % 2 * _LANES
                simd.transpose_tile(spectra, outer, _ELEMENT, lines, inner, _ELEMENT)
        for offset in range(filled_count * _ELEMENT, size * _ELEMENT, _LANES):
            simd.store(lines, offset, 0.0)

        result, scratch = 0, size
        for is_inverse in range(2 if stage == _CONVOLVE else 1):
            for k in range(size if is_inverse else 0):
                frequency = group * kernel_spectrum.shape[1] + min(k, size - k)
                factor, offset = (
                    simd.load(kernel_spectrum, frequency * _LANES),
                    (result + k) * _ELEMENT,
                )
                simd.store(lines, offset, factor * simd.load(lines, offset))
                simd.store(lines, offset + _LANES, 0.0 - factor * simd.load(lines, offset + _LANES))
            result, scratch = _transform_lines(lines, result, scratch, roots)
        result *= _ELEMENT

        if stage == _FORWARD:
            for tile in range(size // _LANES * 2):
                inner = result + tile // 2 * _LANES * _ELEMENT + tile % 2 * _LANES
                outer = (tile // 2 * stride + column) * _ELEMENT + tile % 2 * _LANES
                simd.transpose_tile(lines, inner, _ELEMENT, spectra, outer, _ELEMENT)
        elif stage == _CONVOLVE:
            for offset in range(0, width * _ELEMENT, _LANES):
                simd.store(
                    spectra, group * stride * _ELEMENT + offset, simd.load(lines, result + offset)
                )
        else:
            energy = simd.broadcast_scalar(0.0)
            for x in range(height):
                value = simd.load(lines, result + x * _ELEMENT) * twists[2 * x]
                value -= simd.load(lines, result + x * _ELEMENT + _LANES) * twists[2 * x + 1]
                simd.store(potential, x * stride + column, value)
                energy += value * simd.load(charges, x * stride + column)
            energies[group] = simd.reduce_sum(energy)
