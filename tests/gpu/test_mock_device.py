"""The mock device finds the faults that it claims to, and records what CUDA would order."""

import numpy as np
import pytest
from support.mock_device.handwritten import kernel, run

import warptypes as wt

pytestmark = pytest.mark.usefixtures("mock")

POISON = 0xCDCDCDCD
LOWER_HALF = "setp.lt.u32 p, lane, 16;"

FAULTS = {
    "ld.u32 r0, [in+4];": "outside every allocation",
    "ld.u32 r0, [in+-4];": "outside every allocation",
    "ld.u32 r0, [in+2];": "misaligned",
    "ld.v2.u32 {r0, r1}, [in];": "misaligned",
    "st.shared.u8 [s+1024], 0;": "outside the 1024 bytes of shared",
    "cvta.shared.u64 a, s; st.u8 [a+1024], 0;": "outside the 1024 bytes of shared",
    ".local .b32 own[4]; st.local.u32 [own+16], 0;": "outside the 16 bytes of local",
    "cp.async.ca.shared.global [s+4], [in], 8;": "misaligned",
    "ldmatrix.sync.aligned.m8n8.x1.shared.b16 {r0}, [s+8];": "misaligned",
    "shfl.sync.idx.b32 r0, i, 0, 31, 0xFFFF;": "not in its own mask",
    f"{LOWER_HALF} @p shfl.sync.idx.b32 r0, i, 16, 31, 0xFFFF;": "outside the mask",
    f"{LOWER_HALF} @p bar.warp.sync -1; bar.sync 0;": "not all lanes of the mask",
    f"{LOWER_HALF} @p vote.sync.any.pred q, p, -1; @!p bar.warp.sync -1;": "not all lanes",
    f"{LOWER_HALF} @p bar.sync 0; @!p bar.sync 0;": "different aligned barriers",
    f"{LOWER_HALF} @p barrier.sync 0; @!p barrier.sync 1;": "not all threads reach",
    f"{LOWER_HALF} @p ldmatrix.sync.aligned.m8n8.x1.shared.b16 {{r0}}, [s];": "needs 32 lanes",
    "again: ld.relaxed.gpu.u32 r0, [in]; setp.eq.u32 p, r0, 0; @p bra again;": "never comes",
    "trap;": "executed trap",
    "wgmma.fence.sync.aligned;": "does not know the instruction wgmma",
    "add.rn.oops.f32 r0, r0, r0;": "does not know the instruction add.rn.oops",
    "prmt.b32.f4e r0, r0, r0, r0;": "does not know the instruction prmt",
    "mov.u32 r0, %clock;": "does not know the name %clock",
    "add.u32 r0, r0;": "does not know 2 operands",
    "ld.v2.u32 {r0}, [in];": "does not know 2 values",
    "bra nowhere;": "does not know the label",
}


@pytest.mark.parametrize("body", FAULTS)
def test_faults_and_unknown_ptx(body):
    with pytest.raises(RuntimeError, match=FAULTS[body]):
        run(body)


def test_lanes_that_do_not_exist_are_not_waited_for():
    body = """setp.eq.u32 p, i, 33; @p exit; bar.sync 0;
        vote.sync.ballot.b32 r0, !p, -1; redux.sync.add.u32 r1, i, -1;
        bar.red.popc.u32 r2, 0, !p; shfl.sync.idx.b32 r3, i, 1, 31, -1;
        st.v4.u32 [out], {r0, r1, r2, r3};"""
    found = run(body, threads=36, words=4)
    assert found[0].tolist() == [2**32 - 1, sum(range(32)), 35, 1]
    assert found[35].tolist() == [0b1101, 32 + 34 + 35, 35, POISON]


def test_a_missing_sync_shows_in_either_direction(mock):
    def read_neighbour(sync, step):
        body = f"""shl.b32 r0, lane, 2; st.shared.u32 [r0+4], 1; {sync}
            ld.shared.u32 r1, [r0+{4 + 4 * step}]; st.u32 [out], r1;"""
        return run(body)[5, 0]

    assert read_neighbour("bar.warp.sync -1;", 1) == 1
    assert read_neighbour("", 1) == POISON
    with mock.backwards():
        assert read_neighbour("", -1) == POISON


def test_a_copy_arrives_at_its_wait():
    body = """shl.b32 r0, lane, 3; st.shared.u64 [r0], 0;
        cp.async.ca.shared.global [r0], [in], 4; cp.async.commit_group;
        cp.async.ca.shared.global [r0+4], [in], 4, 1; cp.async.commit_group;
        cp.async.wait_group 1; ld.shared.v2.u32 {r1, r2}, [r0];
        cp.async.wait_all; ld.shared.v2.u32 {r3, r4}, [r0]; st.v4.u32 [out], {r1, r2, r3, r4};"""
    assert (run(body, np.full(32, 0x1234, "u4"), words=4) == [0x1234, POISON, 0x1234, 0x34]).all()


def test_calls_local_memory_and_constants():
    declarations = """.const .align 4 .b32 squares[4] = {0, 1, 4, 9};
        .func (.param .b32 result) square(.param .b32 n) {
          .reg .b32 x; .reg .b64 at; .local .b32 own;
          ld.param.u32 x, [n]; mad.wide.u32 at, x, 4, squares; ld.const.u32 x, [at];
          st.local.u32 [own], x; bar.warp.sync -1; ld.local.u32 x, [own];
          st.param.u32 [result], x; ret; }"""
    body = """and.b32 r0, i, 3; { .param .b32 given; .param .b32 back; st.param.u32 [given], r0;
        call.uni (back), square, (given); ld.param.u32 r0, [back]; } st.u32 [out], r0;"""
    assert run(body, declarations=declarations).ravel().tolist() == [0, 1, 4, 9] * 8


def test_resident_blocks_take_turns():
    body = """ld.param.u64 a, [p0]; red.add.u32 [a], 1;
        again: ld.acquire.gpu.u32 r0, [a]; setp.lt.u32 p, r0, 96; @p bra again; st.u32 [out], r0;"""
    assert (run(body, blocks=3) == 96).all()


def launch(function, array, **options):
    function((1,), (1,), (array, array), **options)


@pytest.fixture
def increment():
    return kernel("red.add.u32 [out], 1;")


def test_each_function_has_its_own_limit_of_shared_memory(cupy, increment):
    x = cupy.zeros(1, "u4")
    increment.max_dynamic_shared_size_bytes = 60_000
    launch(increment, x, shared_mem=60_000)
    with pytest.raises(RuntimeError, match="over its 49152"):
        launch(kernel(""), x, shared_mem=60_000)
    with pytest.raises(RuntimeError, match="cannot have 300000 bytes"):
        increment.max_dynamic_shared_size_bytes = 300_000


def test_devices_keep_to_their_own(cupy, mock, increment):
    with cupy.cuda.Device(1):
        theirs = cupy.zeros(1, "u4")
    with pytest.raises(RuntimeError, match="uses memory of device 1"):
        launch(increment, np.uint64(theirs.data.ptr))
    with mock.device("sm_75"), pytest.raises(RuntimeError, match="does not run on sm_75"):
        kernel("")


def test_only_events_and_the_default_stream_order_work(cupy, mock, increment):
    x = cupy.zeros(1, "u4")
    a, b, blocking = (cupy.cuda.Stream(non_blocking=flag) for flag in (True, True, False))
    cupy.cuda.Device().synchronize()
    with mock.recording() as recorded:
        with a:
            launch(increment, x)
        b.wait_event(a.record())
        for stream in b, cupy.cuda.Stream.null, blocking:
            with stream:
                launch(increment, x)
    on_a, on_b, on_default, on_blocking = recorded.launches
    assert (on_b.stream, on_b.follows(on_a), on_a.follows(on_b)) == (b.ptr, True, False)
    assert on_blocking.follows(on_default) and not on_default.follows(on_b)
    assert (on_b, on_default) in recorded.hazards and (on_a, on_b) not in recorded.hazards
    assert "cudaStreamWaitEvent" in [call[0] for call in recorded.calls]


def test_a_graph_runs_only_when_it_is_launched(cupy, increment):
    x = cupy.zeros(1, "u4")
    with cupy.cuda.Stream() as stream:
        stream.begin_capture()
        launch(increment, x)
        graph = stream.end_capture()
        assert x.item() == 0
        graph.launch()
        graph.launch()
        assert x.item() == 2
        stream.begin_capture()
        for forbidden in stream.synchronize, stream.end_capture:
            with pytest.raises(RuntimeError):
                forbidden()


def test_other_tests_find_no_gpu(mock):
    assert wt.gpu_available()
    with mock.plugged_in(False):
        assert not wt.gpu_available()
