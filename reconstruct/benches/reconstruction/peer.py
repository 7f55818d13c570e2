"""Prints the particles a second that torch-projectors inserts, for each case of insertion.rs."""

import json
import math
import statistics
import sys
import time

import torch
from torch_projectors import backproject_2d_to_3d_forw

CASES, REPEATS = json.loads(sys.argv[1])


def rate(side: int, count: int) -> float:
    spectra = torch.randn(1, count, side, side // 2 + 1, dtype=torch.complex64)
    weights = torch.rand(spectra.shape)
    # The axes of a Gaussian matrix's orthogonal factor are evenly spread.
    rotations = torch.linalg.qr(torch.randn(1, count, 3, 3, device="cpu")).Q.contiguous().cuda()
    shifts = 6 * torch.randn(1, count, 2)
    # Half a disc of each spectrum is used. The plane x = 0 is stored twice, hence the wide limit.
    expected = count * math.pi * side**2 / 8 * float(weights.mean())
    times = []
    for _ in range(REPEATS + 1):
        torch.cuda.synchronize()
        started = time.perf_counter()
        _, sums = backproject_2d_to_3d_forw(spectra, rotations, weights, shifts, oversampling=2.0)
        torch.cuda.synchronize()
        times.append(time.perf_counter() - started)
        error = float(sums.sum(dtype=torch.float64)) / expected - 1
        if not abs(error) < 0.05:
            sys.exit(f"the peer's weights are off by {error:.1e}")
    return count / statistics.median(times[1:])


torch.set_default_device("cuda")
for case in CASES:
    print(rate(*case))
    torch.cuda.empty_cache()
