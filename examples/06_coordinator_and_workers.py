"""Roles: one lane coordinates, and the others work.

A Role is a set of lanes with a name, known when compiling. Here the coordinator draws the next job
from a queue that all warps share. The workers then add up that job's row.
"""

import numpy as np

import warptypes as wt
from warptypes import Buffer, PerLane, Role, Warp, i32

COORDINATOR = Role.lane(0, "coordinator")


@wt.kernel
def work_off(warp: Warp, jobs: Buffer[i32], next_job: Buffer[i32], totals: Buffer[i32]) -> None:
    workers = COORDINATOR.complement(warp.width)
    while True:
        ticket = PerLane(0)  # every lane hands a value to `broadcast`, so every lane needs one
        with warp.only(COORDINATOR):
            ticket = next_job.atomic_add(0, 1)
        job = warp.broadcast(ticket, 0)
        if job >= jobs.shape[0]:
            break  # `job` is Uniform, so the lanes leave together

        with warp.only(workers) as team:
            # A Group numbers its members from 0: lane 1 has rank 0.
            part = PerLane(0)
            for column in wt.range(team.rank, jobs.shape[1], team.size):
                part += jobs[job, column]
            total = team.sum(part)
            if team.rank == 0:
                totals[job] = total


print(COORDINATOR)
print(COORDINATOR.complement(32))

jobs = np.random.default_rng(6).integers(0, 10, (11, 200), dtype=i32)
totals = np.zeros(len(jobs), i32)
work_off[2, 64](jobs, np.zeros(1, i32), totals)
np.testing.assert_array_equal(totals, jobs.sum(axis=1))
print(f"4 warps did {len(jobs)} jobs:", totals)
