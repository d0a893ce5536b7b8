"""`resources`, against the toolkit's own occupancy calculator."""

import itertools
import subprocess
import sys
from pathlib import Path

import pytest

import warptypes as wt
from warptypes import Buffer, Warp, f32
from warptypes._backends.cuda import toolchain
from warptypes._backends.cuda.resources import MULTIPROCESSORS, block_limits

pytest.importorskip("cuda.pathfinder")

CALCULATOR = r"""
#include <cstdio>
#include <iostream>
#include <cuda_occupancy.h>
int main() {
  int sm, sm_threads, sm_shared, threads, registers, shared;
  while (std::cin >> sm >> sm_threads >> sm_shared >> threads >> registers >> shared) {
    cudaOccDeviceProp device;
    device.computeMajor = sm / 10, device.computeMinor = sm % 10;
    device.maxThreadsPerBlock = 1024, device.maxThreadsPerMultiprocessor = sm_threads;
    device.regsPerBlock = device.regsPerMultiprocessor = 65536;
    device.warpSize = 32, device.numSms = 1;
    device.reservedSharedMemPerBlock = sm >= 80 ? 1024 : 0;
    device.sharedMemPerBlock = 49152, device.sharedMemPerMultiprocessor = sm_shared;
    device.sharedMemPerBlockOptin = sm_shared - device.reservedSharedMemPerBlock;
    cudaOccFuncAttributes kernel;
    kernel.maxThreadsPerBlock = 1024, kernel.numRegs = registers, kernel.numBlockBarriers = 1;
    kernel.shmemLimitConfig = FUNC_SHMEM_LIMIT_OPTIN, kernel.maxDynamicSharedSizeBytes = shared;
    cudaOccDeviceState state;
    cudaOccResult r;
    int failed =
        cudaOccMaxActiveBlocksPerMultiprocessor(&r, &device, &kernel, &state, threads, shared);
    printf("%d %u\n", failed ? -1 : r.activeBlocksPerMultiprocessor, r.limitingFactors);
  }
}
"""
FACTORS = {"threads": 1, "registers": 2, "shared": 4, "blocks": 8}


def test_occupancy_is_the_toolkits(tmp_path):
    pattern = "nvidia/*/include/cuda_occupancy.h"
    header = next(path for root in sys.path for path in Path(root).glob(pattern))
    command = ["g++", "-x", "c++", "-", f"-I{header.parent}", "-o", tmp_path / "calculator"]
    subprocess.run(command, input=CALCULATOR, text=True, check=True)
    cases = list(
        itertools.product(
            MULTIPROCESSORS.keys() - {101, 103, 110, 121},  # not in every toolkit's header
            (1, 32, 64, 96, 180, 256, 416, 1024),
            (8, 32, 33, 41, 64, 65, 96, 168, 255),
            (0, 1, 3000, 6145, 40960, 49152, 65536, 101376, 101377, 232448),
        )
    )
    lines = "".join(
        f"{sm} {MULTIPROCESSORS[sm].threads} {1024 * MULTIPROCESSORS[sm].shared_kib} {t} {r} {s}\n"
        for sm, t, r, s in cases
    )
    answers = subprocess.check_output([tmp_path / "calculator"], input=lines, text=True)
    for case, answer in zip(cases, answers.splitlines(), strict=True):
        (blocks, factors), limits = map(int, answer.split()), block_limits(*case)
        limit = min(limits, key=limits.get)
        assert limits[limit] == blocks and FACTORS[limit] & factors, case


@wt.kernel
def staged(warp: Warp, x: Buffer[f32], size: int) -> None:
    room, t = warp.block.shared(f32, size), warp.block.thread
    room[x[t].astype(wt.i32)] = x[t]
    warp.block.sync()
    x[t] = room[t]


@wt.kernel
def hungry(warp: Warp, x: Buffer[f32]) -> None:
    values = [x[warp.grid.thread + 4096 * n] for n in range(64)]
    warp.block.sync()
    for n, value in enumerate(values):
        x[warp.grid.thread + 4096 * (63 - n)] = value


@pytest.mark.parametrize(
    ("size", "arch", "blocks", "limit"),
    [
        (128, "sm_90", 16, "threads"),
        (10240, "sm_90", 5, "shared"),
        (20000, "sm_80", 2, "shared"),
        (20000, "sm_75", 0, "shared"),
    ],
)
def test_static_and_dynamic_shared_memory(size, arch, blocks, limit):
    found = staged.using(arch=arch)[1, 128].resources(wt.like(f32, 128), size)
    assert (found.shared_bytes, found.blocks_per_sm, found.limited_by) == (4 * size, blocks, limit)
    assert found.occupancy == blocks * 128 / MULTIPROCESSORS[int(arch[3:])].threads
    assert f"limited by {limit}" in str(found)


def test_min_blocks_trades_spills_for_occupancy():
    x = wt.like(f32, 2**18)
    free, bound = (k[1, 256].resources(x) for k in (hungry, hungry.using(min_blocks=8)))
    assert free.registers > 64 and (free.spill_bytes, free.limited_by) == (0, "registers")
    assert (bound.registers, bound.occupancy) == (32, 1)
    assert bound.local_bytes >= bound.spill_bytes // 2 > 0


@pytest.mark.parametrize("arch", ["gfx90a", "sm_61"])
def test_an_unknown_multiprocessor(arch):
    with pytest.raises(wt.LaunchError, match="use one of sm_70"):
        hungry[1, 32].resources(wt.like(f32, 1), arch=arch)


def test_a_device_that_nvrtc_does_not_know():
    known = toolchain.compiler_for("cuda").architectures
    assert toolchain.loadable_arch("sm_90") == "sm_90"
    assert toolchain.loadable_arch("sm_990") == f"compute_{known[-1]}"
    assert toolchain.loadable_arch("sm_95") == "compute_90"
    with pytest.raises(wt.LaunchError, match=f"sm_{known[0]} and later"):
        toolchain.loadable_arch("sm_35")
