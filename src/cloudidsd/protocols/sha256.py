"""SHA-256 (FIPS 180-4) for kernels, which cannot call hashlib."""

import math

import numpy as np

from cloudidsd.decode.fields import u32
from cloudidsd.jit import Array, checked_routine, helper

BLOCK, SCRATCH_WORDS = 64, 72
_WORD = 0xFFFFFFFF
_PRIMES = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
_START = np.array([int(math.sqrt(prime) % 1 * 2**32) for prime in _PRIMES[:8]])
_ROUNDS = np.array([int(math.cbrt(prime) % 1 * 2**32) for prime in _PRIMES])


@helper
def _turned(word: int, by: int) -> int:
    return (word >> by | word << 32 - by) & _WORD


@checked_routine
def first_48_bits(message: Array, size: int, scratch: Array) -> int:
    """Of the hash of `message[:size]`, which is padded in place and so needs room for two more blocks."""
    padded = (size + 8) // BLOCK * BLOCK + BLOCK
    for at in range(size, padded):
        message[at] = 0x80 if at == size else 8 * size >> 8 * min(padded - 1 - at, 7) & 0xFF
    w, state = scratch[:BLOCK], scratch[BLOCK:]
    for part in range(8):
        state[part] = _START[part]
    for block in range(0, padded, BLOCK):
        a, b, c, d, e, f, g, h = (
            state[0],
            state[1],
            state[2],
            state[3],
            state[4],
            state[5],
            state[6],
            state[7],
        )
        for t in range(BLOCK):
            if t < 16:
                w[t] = u32(message, block + 4 * t)
            else:
                early, late = w[t - 15], w[t - 2]
                sigmas = _turned(early, 7) ^ _turned(early, 18) ^ early >> 3
                sigmas += _turned(late, 17) ^ _turned(late, 19) ^ late >> 10
                w[t] = w[t - 16] + w[t - 7] + sigmas & _WORD
            first = (
                h + (_turned(e, 6) ^ _turned(e, 11) ^ _turned(e, 25)) + (e & f ^ ~e & g) + _ROUNDS[t] + w[t]
            )
            second = (_turned(a, 2) ^ _turned(a, 13) ^ _turned(a, 22)) + (a & b ^ a & c ^ b & c)
            a, b, c, d, e, f, g, h = first + second & _WORD, a, b, c, d + first & _WORD, e, f, g
        worked = (a, b, c, d, e, f, g, h)
        for part in range(8):
            state[part] = state[part] + worked[part] & _WORD
    return int(state[0] << 16 | state[1] >> 16)
