"""Patched models of `transformers` against unpatched ones."""

import copy
import pickle

import pytest
import torch
from cases import RecordOps, assert_accurate, assert_identical, distance, random

import act_mlir.torch as act

transformers = pytest.importorskip("transformers")

SMALL = {
    "hidden_size": 32,
    "intermediate_size": 48,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    # Large enough for activations to leave their nearly linear part.
    "initializer_range": 0.2,
}
DECODER = SMALL | {"vocab_size": 64, "num_key_value_heads": 2, "head_dim": 16}
EXPERTS = {"num_local_experts": 4, "num_experts_per_tok": 2}
# The configuration of each family, and what its MLP then calls.
FAMILIES = {
    "gpt2": (SMALL | {"vocab_size": 64}, "gelu_tanh"),
    "bert": (SMALL | {"vocab_size": 64}, "gelu"),
    "vit": (SMALL | {"image_size": 8, "patch_size": 4}, "gelu"),
    "llama": (DECODER, "silu_mul"),
    "mistral": (DECODER, "silu_mul"),
    "qwen2": (DECODER, "silu_mul"),
    "qwen3": (DECODER, "silu_mul"),
    "gemma": (DECODER, "gelu_tanh_mul"),
    "gemma2": (DECODER, "gelu_tanh_mul"),
    "gemma3_text": (DECODER, "gelu_tanh_mul"),
    "gpt_oss": (DECODER | EXPERTS, "swigluoai_and_mul"),
}


@pytest.fixture(autouse=True)
def convolve_in_f32(monkeypatch):
    """cuDNN would embed ViT's patches in TF32."""
    monkeypatch.setattr(torch.backends.cudnn, "enabled", False)


def make_model(family, device):
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(family, **FAMILIES[family][0])
    options = {"experts_implementation": "eager"} if family == "gpt_oss" else {}
    model = transformers.AutoModel.from_config(
        config, attn_implementation="eager", **options
    )
    return model.to(device).eval()


def make_input(model):
    if model.main_input_name == "pixel_values":
        return random((2, 3, 8, 8), model.device)
    return torch.arange(3, 17, device=model.device).view(2, 7)


def output_and_gradients(model):
    output = model(make_input(model))[0]
    cotangent = random(output.shape, output.device)
    parameters = list(model.parameters())
    gradients = torch.autograd.grad(output, parameters, cotangent, allow_unused=True)
    return output.detach(), [each for each in gradients if each is not None]


def assert_patch_is_within_rounding(model):
    """The patch may move results by a few times what f32 has already moved them."""
    exact_output, exact_gradients = output_and_gradients(copy.deepcopy(model).double())
    output, gradients = output_and_gradients(model)
    output_error = distance([output], [exact_output])
    gradient_error = distance(gradients, exact_gradients)

    report = act.patch(model)
    output, gradients = output_and_gradients(model)
    assert distance([output], [exact_output]) <= 4 * output_error < 1e-4
    assert distance(gradients, exact_gradients) <= 4 * gradient_error < 1e-3
    return report


@pytest.mark.parametrize("family", FAMILIES)
def test_family(family, device):
    model = make_model(family, device)
    state = copy.deepcopy(model.state_dict())
    before = model(make_input(model))[0]

    report = assert_patch_is_within_rounding(model)
    assert FAMILIES[family][1] in report.values()
    assert_identical(model.state_dict(), state)
    with RecordOps() as recorded:
        model(make_input(model))
    assert recorded.of_act()

    assert act.unpatch(model) == list(report)
    with RecordOps() as recorded:
        model(make_input(model))
    assert not recorded.of_act()
    assert_identical(model(make_input(model))[0], before)


@pytest.mark.parametrize(
    ("name", "function", "layers"),
    [
        ("openai-community/gpt2", "gelu_tanh", 12),
        ("HuggingFaceTB/SmolLM2-135M-Instruct", "silu_mul", 30),
    ],
)
def test_pretrained(name, function, layers, device):
    import huggingface_hub

    try:
        # Unlike from_pretrained, this gives up at once without a network.
        huggingface_hub.model_info(name, timeout=10)
    except Exception as error:
        pytest.skip(f"cannot reach {name}: {type(error).__name__}")
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.float32)
    report = assert_patch_is_within_rounding(model.to(device).eval())
    assert list(report.values()).count(function) == layers


@pytest.mark.parametrize(
    "name",
    [
        "gelu",
        "gelu_accurate",
        "gelu_fast",
        "gelu_new",
        "gelu_pytorch_tanh",
        "silu",
        "swish",
    ],
)
def test_activation_is_replaced_by_its_equal(name, device):
    from transformers.activations import get_activation

    module, x = get_activation(name), random((64,), device)
    expected = module(x.cpu().double())
    assert list(act.patch(module)) == [""]
    assert_accurate(module(x), expected)


def test_eager_rounding_reaches_the_gate(device):
    mlp = make_model("llama", device).bfloat16().layers[0].mlp
    x = random((16, 32), device, torch.bfloat16)
    expected = mlp.down_proj(act.silu(mlp.gate_proj(x)) * mlp.up_proj(x))
    act.patch(mlp)
    assert not torch.equal(mlp(x), expected)
    act.patch(mlp, rounding="eager")
    assert_identical(mlp(x), expected)


@pytest.mark.parametrize(
    "clone", [copy.deepcopy, lambda mlp: pickle.loads(pickle.dumps(mlp))]
)
def test_copy_of_a_patched_module_uses_its_own_weights(clone):
    mlp = make_model("llama", "cpu").layers[0].mlp
    report = act.patch(mlp)
    x = random((2, 32), "cpu")
    expected, copied = mlp(x), clone(mlp)
    torch.nn.init.zeros_(mlp.up_proj.weight)
    assert_identical(copied(x), expected)
    assert act.unpatch(copied) == list(report)


@pytest.mark.parametrize("family", ["gpt2", "llama"])
def test_patched_model_compiles(family, device):
    model = make_model(family, device)
    act.patch(model)
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    mlp = next(each for name, each in model.named_modules() if name.endswith("mlp"))
    x = random((2, 32), device)
    assert_identical(torch.compile(mlp, fullgraph=True, backend=backend)(x), mlp(x))
    assert "torch.ops.act.call" in graphs[0].code


def test_leaves_what_it_does_not_know():
    class GELU(torch.nn.GELU):
        pass

    model = torch.nn.Sequential(
        GELU(), torch.nn.SiLU(inplace=True), torch.nn.GELU(), torch.nn.GELU("tanh")
    )
    model[2].forward = torch.relu
    with pytest.warns(UserWarning, match="leaves '2' alone"):
        assert act.patch(model) == {"3": "gelu_tanh"}
    act.unpatch(model)
    assert model[2].forward is torch.relu
    with pytest.warns(UserWarning, match="nothing to change"):
        assert act.patch(torch.nn.ReLU()) == {}
