"""What XLA does with a call: donation, graphs, threads, its cache, and export."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import references
import support
from references import CASES, assert_close, in_f64, sample, with_gradients

import act_mlir
import act_mlir.jax as act

UNCHECKED = [jax.export.DisabledSafetyCheck.custom_call("act_mlir")]


def test_donated_arrays_are_written_over(devices):
    function, reference, shapes = CASES["add_rms_norm"]
    arrays = sample(*shapes)
    x, residual, weight = map(jnp.array, arrays)
    addresses = [each.unsafe_buffer_pointer() for each in (x, residual)]
    donating = jax.jit(function, donate_argnums=(0, 1))
    compiled = donating.lower(x, residual, weight).compile()
    results = compiled(x, residual, weight)
    assert_close(results, in_f64(reference, *arrays))
    assert [each.unsafe_buffer_pointer() for each in results] == addresses
    assert " copy(" not in compiled.as_text()


def test_a_donated_array_may_be_used_again(devices):
    arrays = sample((6, 16))
    again = lambda gate: lambda x: gate(x, x) + x  # noqa: E731
    found = jax.jit(again(act.silu_mul), donate_argnums=0)(jnp.array(arrays[0]))
    assert_close(
        found, in_f64(again(CASES["silu_mul"].reference), *arrays), roundings=2
    )


def test_a_donated_array_is_kept_while_the_kernel_reads_it(devices):
    transpose = act_mlir.compile("""
    !t = tensor<8x8xf32>
    func.func @f(%x: !t) -> !t {
      %e = tensor.empty() : !t
      %y = linalg.transpose ins(%x : !t) outs(%e : !t) permutation = [1, 0]
      return %y : !t
    }""").f
    (x,) = sample((8, 8))
    found = jax.jit(transpose, donate_argnums=0)(jnp.array(x))
    np.testing.assert_array_equal(found, x.T)


def test_no_call_goes_back_to_python(devices):
    lowered = jax.jit(with_gradients(act.rms_norm)).lower(*sample((6, 16), (16,)))
    calls = [each for each in lowered.as_text().splitlines() if "custom_call" in each]
    assert len(calls) == 2 and all("custom_call @act_mlir" in each for each in calls)


@pytest.mark.parametrize("device", ["cuda"], indirect=True)
def test_first_calls_inside_a_cuda_graph(devices):
    def chain(norm):
        return with_gradients(lambda x, w: norm(norm(x, w, eps=0.25), w, eps=0.75))

    options = {
        "xla_gpu_enable_command_buffer": "FUSION,CUSTOM_CALL",
        "xla_gpu_graph_min_graph_size": 1,
    }
    step = jax.jit(chain(act.rms_norm), compiler_options=options)
    # Each replay has other addresses.
    calls = [sample((4096, 256), (256,), seed=seed) for seed in range(4)]
    for arrays, found in [(arrays, step(*arrays)) for arrays in calls]:
        assert_close(found, in_f64(chain(references.rms_norm), *arrays), roundings=4)
    assert "@act_mlir_planned" in step.lower(*calls[0]).as_text()


def test_threads_make_their_first_calls_together(devices):
    function = jax.jit(lambda x: act.rms_norm(x, eps=0.125))

    def run(seed):
        (x,) = sample((1024, 256), seed=seed)
        return x, function(jax.device_put(x, devices[seed % len(devices)]))

    with ThreadPoolExecutor(8) as pool:
        for x, found in pool.map(run, range(8)):
            x = x.astype(np.float64)
            assert_close(found, x / np.sqrt((x * x).mean(-1, keepdims=True) + 0.125))


def export_with_any_batch(function):
    shapes = jax.export.symbolic_shape("rows, 256"), (256,)
    return jax.export.export(
        jax.jit(function), platforms=["cpu", "cuda"], disabled_checks=UNCHECKED
    )(*(jax.ShapeDtypeStruct(each, jnp.float32) for each in shapes))


def test_an_export_finds_its_workspace_at_each_call(devices):
    differentiate = lambda f: jax.grad(lambda x, w: f(x, w).sum(), 1)  # noqa: E731
    exported = export_with_any_batch(differentiate(act.rms_norm))
    for rows in (3, 2000):
        arrays = sample((rows, 256), (256,))
        expected = in_f64(differentiate(references.rms_norm), *arrays)
        assert_close(exported.call(*arrays), expected)


def test_a_chunked_loss_is_exported_with_any_batch(devices):
    labels = lambda x: jnp.arange(x.shape[0]) % 3  # noqa: E731
    heads = lambda w: w.reshape(1, -1) * np.float32([[0.25], [0], [-0.125]])  # noqa: E731

    def loss(x, w):
        return act.linear_cross_entropy(x, heads(w), labels(x), chunk_size=4)

    def reference(x, w):
        return references.cross_entropy(x @ heads(w).T, labels(x))

    arrays = sample((7, 256), (256,))
    found = export_with_any_batch(jax.grad(loss)).call(*arrays)
    assert_close(found, in_f64(jax.grad(reference), *arrays), roundings=3)


def test_an_export_runs_in_another_process_without_pytorch(tmp_path):
    pytest.importorskip("flatbuffers", reason="JAX needs flatbuffers to serialize")
    exported = export_with_any_batch(lambda x, w: act.silu_mul(x, act.gelu(w)))
    (tmp_path / "gate").write_bytes(exported.serialize())
    code = f"""
        import jax, act_mlir.jax
        gate = jax.export.deserialize(bytearray(open("{tmp_path}/gate", "rb").read()))
        x = sample(3, 256)
        assert_close(np.asarray(gate.call(x, x[0])), silu(x) * gelu(x[0]))
        assert "torch" not in sys.modules
    """
    support.run(code, JAX_PLATFORMS="cpu")


def test_another_platform_is_refused():
    with pytest.raises(NotImplementedError, match="not on tpu"):
        jax.jit(act.gelu).trace(1.0).lower(lowering_platforms=("tpu",))


def test_the_persistent_cache_tells_programs_apart(tmp_path):
    """Each function has the same name and shapes, whole and sharded."""
    code = """
        import jax, act_mlir.jax as act
        hits = []
        jax.monitoring.register_event_listener(lambda name, **_: hits.append(name))
        x = sample(8, 16)
        mesh = jax.sharding.Mesh(jax.devices(), "data")
        rows = jax.NamedSharding(mesh, jax.P("data"))
        for name in os.environ["NAMES"].split():
            for each in (x, jax.device_put(x, rows)):
                found = jax.jit(lambda x: getattr(act, name)(x))(each)
                assert_close(np.asarray(found), globals()[name](x))
        print(hits.count("/jax/compilation_cache/cache_hits"))
    """
    settings = {
        "JAX_PLATFORMS": "cpu",
        "JAX_COMPILATION_CACHE_DIR": tmp_path,
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
        "JAX_REMOVE_CUSTOM_PARTITIONING_PTR_FROM_CACHE_KEY": 1,
    }
    assert support.run(code, NAMES="gelu", **settings) == "0"
    assert support.run(code, NAMES="silu gelu", **settings) == "2"


def test_a_process_may_end_while_a_call_compiles():
    code = """
        import jax, act_mlir.jax as act
        x = jax.numpy.ones((2048, 1024))
        jax.jit(jax.grad(lambda x: act.layer_norm(x, eps=0.375).sum()))(x)
        print("dispatched")
    """
    assert support.run(code, JAX_PLATFORMS="cpu", ACT_CACHE_SIZE=0) == "dispatched"


def test_a_custom_call_that_does_not_fit_is_refused(devices):
    (x,) = sample((2, 16))
    call = jax.ffi.ffi_call("act_mlir", jax.ShapeDtypeStruct((1, 16), jnp.float32))
    given = {"source": support.SOURCE, "options": ""}
    for attributes, message in [
        (given, "lacks the string entry"),
        ({**given, "entry": "modulate"}, "too few operands"),
        ({**given, "entry": "gelu"}, "result 0 of 'gelu' has shape"),
    ]:
        with pytest.raises((ValueError, RuntimeError), match=message):
            call(x, **attributes).block_until_ready()


def test_lowering_for_a_gpu_plans_the_workspace(tmp_path):
    support.build_library("FakeDriver.c", tmp_path / "libcuda.so.1")
    code = """
        import re, types, jax, act_mlir.jax as act
        def lower(rows):
            mesh = jax.make_mesh((2,), ("data",), (jax.sharding.AxisType.Auto,))
            specs = {"in_specs": (jax.P("data"), jax.P()), "out_specs": jax.P("data")}
            norm = jax.shard_map(act.rms_norm, mesh=mesh, **specs)
            step = jax.jit(jax.grad(lambda x, w: norm(x, w).sum(), 1))
            traced = step.trace(sample(rows, 256), sample(256))
            text = traced.lower(lowering_platforms=("cuda",)).as_text()
            return re.findall(r"custom_call @(\\w+)", text), "xui8>" in text
        assert lower(4096) == (["act_mlir"], False)
        gpu = types.SimpleNamespace(local_hardware_id=1)
        real = jax.local_devices
        jax.local_devices = lambda backend: [gpu] if backend == "cuda" else real()
        assert lower(4096) == (["act_mlir_planned"], True)
        assert lower(0)[1] is False
    """
    support.run(code, JAX_PLATFORMS="cpu", LD_LIBRARY_PATH=tmp_path)


def test_the_handlers_for_gpus_against_a_driver_that_runs_nothing(tmp_path):
    support.build_library("FakeDriver.c", tmp_path / "libcuda.so.1")
    source = Path(__file__).with_name("FakeXla.c")
    support.build_library(source, tmp_path / "xla.so", "-I", jax.ffi.include_dir())
    support.run(
        """
        from ctypes import *
        from act_mlir import _native
        driver, xla = CDLL("libcuda.so.1"), CDLL("xla.so")
        pythonapi.PyCapsule_GetPointer.restype = c_void_p
        _, portable, planned = (
            c_void_p(pythonapi.PyCapsule_GetPointer(py_object(each), None))
            for each in _native.get_xla_handlers()
        )
        assert xla.mayBeCaptured(planned) and not xla.mayBeCaptured(portable)

        whole, row = ("float32", (800, 64)), ("float32", (1, 64))
        request = SOURCE, "modulate_vjp", "", (whole, whole, row)
        results, size = _native.plan_xla_call(*request, 1)
        assert results == [whole, row] and size > 0

        context, stream = c_void_p(), c_void_p.in_dll(xla, "fakeStream")
        assert driver.cuCtxCreate_v2(byref(context), 0, 1) == 0
        assert driver.cuStreamCreate(byref(stream), 0) == 0
        assert driver.cuCtxPopCurrent_v2(byref(c_void_p())) == 0
        c_int.in_dll(xla, "fakeOrdinal").value = 1
        xla.run.argtypes = [c_void_p, c_char_p, *[c_int64] * 3]
        xla.run.restype = c_char_p
        run = lambda handler, size: xla.run(handler, SOURCE.encode(), 800, 64, size)
        count = lambda name: c_int.in_dll(driver, name).value
        borrowed = lambda: [
            c_size_t.in_dll(xla, "fakeBytes" + each).value
            for each in ("Allocated", "Freed")
        ]

        c_int.in_dll(driver, "fakeIsCapturing").value = 1
        assert run(planned, size) is None and borrowed() == [0, 0]
        assert c_void_p.in_dll(driver, "fakeLastContext").value == context.value
        c_int.in_dll(driver, "fakeIsCapturing").value = 0
        assert b"needs a workspace" in run(planned, size - 1)
        assert run(portable, 0) is None and borrowed() == [size, size]
        assert (count("fakeNumLaunches"), count("fakeNumWaits")) == (4, 0)
        """,
        LD_LIBRARY_PATH=tmp_path,
    )
