"""802.11g's rates: how long a frame takes at each, and how likely it is to arrive."""

import math
from typing import Final

MBIT_S: Final = (1, 2, 5.5, 11, 6, 9, 12, 18, 24, 36, 48, 54)
"""In the kernel's order, by which a rate is named everywhere else."""
FIRST_OFDM: Final = 4
SLOT_S, SIFS_S = 9e-6, 10e-6
DIFS_S: Final = SIFS_S + 2 * SLOT_S
CHECKSUM_BYTES, ACK_BYTES = 4, 10
ACK_RATE: Final = (0, 1, 2, 3, 4, 4, 6, 6, 8, 8, 8, 8)
"""The fastest mandatory rate of the same kind."""
_NEEDED_DB: Final = (0, 2, 4.5, 7.5, 4, 5, 7, 9, 12, 16, 20, 21)
"""The signal-to-noise ratio at which one frame of 1,000 bytes in ten is lost. For OFDM it is the
standard's least sensitivity, over noise of -91 dBm, less the 5 dB of its margin."""
_LOSS_PER_BYTE: Final = -math.log(0.9) / 1000


def air_time_s(length: int, rate: int) -> float:
    """Of a frame alone, whose `length` is without its checksum."""
    bits = 8 * (length + CHECKSUM_BYTES)
    if rate < FIRST_OFDM:
        return (192 + bits / MBIT_S[rate]) * 1e-6
    return (26 + 4 * math.ceil((22 + bits) / (4 * MBIT_S[rate]))) * 1e-6


ACKNOWLEDGING_S: Final = tuple(SIFS_S + air_time_s(ACK_BYTES, rate) for rate in ACK_RATE)


def chance(snr_db: float, length: int, rate: int) -> float:
    """That a frame arrives whole. Its bits' errors fall tenfold with each decibel."""
    shortfall_db = min(_NEEDED_DB[rate] - snr_db, 20)
    return math.exp(-_LOSS_PER_BYTE * length * 10**shortfall_db)
