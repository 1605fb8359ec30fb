"""What all of numba's loops share."""

import numba

from .peer import Peer

peer = Peer()
serial = numba.njit(fastmath=True, error_model="numpy", cache=True)
parallel = numba.njit(fastmath=True, error_model="numpy", cache=True, parallel=True)
THREADS = numba.get_num_threads()


@serial
def share(thread: int, threads: int, size: int) -> tuple[int, int]:
    return thread * size // threads, (thread + 1) * size // threads
